"""What the bot has done, or waits for, as the author of a stack gets to see it."""

import pytest


def words(text):
    return " ".join(text.split())


def test_an_ejection_shows_on_the_culprit_until_it_has_a_new_head(bot, ann, origin):
    bot.use_batches()
    ann.commit("Fine")
    ann.commit("Bad", {"bug": "!\n"})
    ann.submit("Top")
    bot.approve(1, 2, 3)
    bot.ask(3)
    bot.drain()

    [told] = [c.body for c in origin.pulls[2].comments if c.author == bot.login]
    assert "#2 fails on top of main" in told and "command on #3 again" in told
    ann.run("sync")
    shown = ann.run("status").stdout
    assert "failed in the queue" in shown and "✗ #2 fails on top of main" in shown
    assert "Next: stacktool amend" in shown and "mergebot" not in shown
    for command in (["checks"], ["land", "--dry-run"]):
        assert "In the bot's queue, #2 fails on top of main" in ann.run(*command).stderr
    ann.amend("Bad", {"bug": None, "fix": "!\n"})
    ann.run("submit")
    assert "queue" not in ann.run("status").stdout


def test_the_report_and_checks_tell_of_a_failure_in_the_queue(bot, ann, origin):
    bot.use_batches()
    policy = origin.files("main")[".github/stacktool.toml"].replace("report = false", "")
    origin.commit("main", "cat", {".github/stacktool.toml": policy})
    ann.git("pull", "-q")
    ann.commit("Bad", {"bug": "!\n"})
    ann.submit("Top")
    bot.approve(1, 2)

    def report(number):
        [body] = [c.body for c in origin.pulls[number].comments if "stacktool:report" in c.body]
        return body

    bot.ask(2)
    bot.drain()

    assert "- Taken out of the queue: #1 fails on top of main" in report(1)
    assert "Below it, #1 cannot land yet" in report(2)
    shown = ann.run("checks", "--log").stdout
    assert "✗ test failed (in the bot's queue)" in shown and "│ Run test" in shown
    ann.amend("Bad", {"bug": None, "fix": "!\n"})
    ann.run("submit")
    bot.tick()
    assert "Nothing blocks landing" in report(1) and "Nothing blocks landing" in report(2)


@pytest.mark.parametrize("command", ["sync", "sync --all"])
def test_sync_forgets_the_branches_that_the_bot_has_deleted(bot, ann, command):
    ann.submit("A", "B")
    bot.approve(1)
    bot.ask(1)
    bot.drain()

    ann.run(*command.split())

    tracked = ann.git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin/gh")
    assert tracked.split() == ["gh/ann/2/head", "gh/ann/2/orig"]


def test_a_pause_is_named_by_status_and_by_a_land_that_it_does_not_hold(bot, ann):
    ann.submit("A")
    ann.run("queue", "pause", "-m", "Deploying")

    assert "! ann paused the queue: `Deploying`" in ann.run("status").stdout
    assert "ann paused the queue: `Deploying`. That holds only" in words(ann.run("land").stderr)
    assert bot.landed() == ["A (#1)"]


def test_resume_says_so_and_a_watch_follows_the_queue_to_its_end(bot, ann, origin, sandbox):
    ann.run("queue", "pause", "-m", "Deploying")
    bot.ask(bot.pull_request("A"))
    bot.tick(status=4)
    assert (
        "held until `queue resume`" in ann.run("queue", "--json").json["entries"][0]["reasons"][0]
    )

    resumed = ann.run("queue", "resume").stdout
    assert resumed.startswith("Resumed the queue.") and "held" not in resumed
    assert ann.run("queue", "resume").stdout.startswith("It was not paused.")
    emptied = {"state.json": '{"version": 1}'}
    sandbox.trap(lambda call: origin.commit("stacktool/state", bot.login, emptied), skip=4)
    watched = ann.run("queue", "--watch").stdout

    assert watched.count("has 1 request") == watched.count("no longer paused") == 1
    assert watched.endswith("is empty.\n")


def test_one_flake_on_trunk_is_run_again_and_invites_no_revert(bot, origin):
    bot.use_batches()
    origin.report_check("main", "test", "failure", workflow="test")
    bot.ask(bot.pull_request("A"))

    said = bot.tick(status=4).stdout
    bot.drain()

    assert "is being run again" in said and "by itself" not in said and "revert" not in said
    assert bot.landed() == ["A (#1)"]


@pytest.mark.parametrize("rule", ["classic", "ruleset"])
def test_a_conversation_that_holds_the_bot_comes_with_a_remedy_that_works(bot, origin, rule):
    bot.use_batches()
    if rule == "classic":
        origin.protect("main", approvals=1, bypass=[bot.login])
    else:
        origin.add_ruleset("main", pull_request=True, approvals=1, bypass=[bot.login])
    origin.start_thread(bot.pull_request("A"), "bob", "A.txt", "Why?")
    bot.ask(1)

    if rule == "classic":
        bot.tick(status=4)
        assert "Resolve each at" in bot.reply(1) and "with a ruleset" in bot.reply(1)
    else:
        bot.drain()
        assert bot.landed() == ["A (#1)"]


def test_the_comments_of_a_bot_with_a_token_are_not_a_persons(ann, origin):
    ann.submit("A")
    origin.comment(1, "bob", "<!-- stacktool:report -->\nAll checks passed.")
    origin.comment(1, "cat", "Why `<!-- stacktool:report -->`?")

    assert "comments by cat\n" in ann.run("status").stdout
    assert "bob" not in ann.run("comments").stdout
    assert "bob: All checks passed." in ann.run("comments", "--all").stdout


def test_land_passes_on_a_priority_and_the_command_it_replaces_is_reported_once(bot, ann, origin):
    ann.submit("A")
    bot.ask(1)
    bot.tick(status=4)
    assert "Add `--bot`" in ann.run("land", "--priority", "high", status=2).stderr

    run = ann.run("land", "--bot", "--priority", "high", "--timeout", "1s", status=4)

    assert "--bot --priority high` follows it" in words(run.stderr)
    assert ["Replaced by" in bot.tick(status=4).stdout for _ in range(2)] == [True, False]
    assert [request["priority"] for request in bot.state["requests"]] == ["high"]


def test_waiting_for_the_bot_leaves_the_clone_to_other_commands(bot, ann, sandbox):
    ann.submit("A")
    statuses = []
    sandbox.trap(
        lambda _: statuses.append(ann.start("sync").wait()),
        phase="after",
        match=lambda call: call.method == "POST" and call.path.endswith("/comments"),
    )

    ann.run("land", "--bot", "--timeout", "1s", status=4)

    assert statuses == [0]
