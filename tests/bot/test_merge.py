"""`merge` and its flags, in the direct queue unless a test takes both."""

import pytest

from tests.sandbox.contract import check_traffic


@pytest.mark.parametrize(
    ("queue", "layout"),
    [("direct", "chain"), ("direct", "isolated"), ("batch", "isolated")],
    indirect=True,
)
def test_a_comment_lands_the_stack_and_one_reply_tells_the_story(bot, queue, layout, ann, origin):
    ann.submit("A", "B", "C")
    bot.approve(1)
    command = bot.ask(2)

    bot.tick(status=4)
    assert [reaction.content for reaction in command.reactions] == ["+1"]
    assert bot.reply(2).startswith("Merge is waiting")
    assert "Place in the queue: 1." in bot.reply(2)
    assert "* #2: It needs 1 approval and has none." in bot.reply(2)
    bot.tick(status=4)
    assert bot.wrote_nothing()

    bot.approve(2)
    bot.drain()
    assert bot.landed() == ["A (#1)", "B (#2)"]
    assert [pull.state for pull in origin.pulls.values()] == ["merged", "merged", "open"]
    [reply] = bot.replies(2)
    assert f"* #2 B landed as {origin.tip('main')[:12]}" in reply
    assert origin.history.contains(origin.tip("gh/ann/3/head"), origin.tip("main"))
    assert bot.trials() == []


def test_it_sends_only_what_github_accepts(bot, sandbox, origin):
    bot.configure(bot='freeze_label = "freeze"')
    origin.add_labels("bug")
    bot.ask(bot.pull_request("A"), "label bug")
    bot.ask(1)

    bot.tick()

    check_traffic(sandbox.traffic)


def test_each_change_waits_for_its_checks_at_its_turn(bot, ann, origin):
    origin.add_ruleset("main", pull_request=True, checks=["test"])
    origin.add_workflow("test", branches=["main"], pending=True)
    ann.submit("A", "B")
    bot.approve(1, 2)
    bot.ask(2)

    bot.tick(status=4)
    origin.finish_runs()
    bot.tick(status=4)
    assert "* #1 has landed.\n* #2: The check `test` has not finished." in bot.reply(2)
    origin.finish_runs()
    bot.tick()

    assert bot.landed() == ["A (#1)", "B (#2)"]
    assert "#1 A landed as" in bot.reply(2)


def test_a_failed_check_ends_the_request_with_the_remedy(bot, origin):
    origin.report_check(origin.pulls[bot.pull_request("A")].head_sha, "lint", "failure")
    bot.ask(1)

    [request] = bot.tick("--json").json["requests"]

    assert request["status"] == "refused"
    assert f"The check `lint` failed. Fix it or run it again: <{origin.url}/" in bot.reply(1)
    assert "`merge -i`" in bot.reply(1)


def test_ignoring_excuses_only_what_failed_then_by_change_and_check(bot, ann, origin):
    ann.submit("A", "B")
    bot.approve(1, 2)
    lower, upper = (pull.head_sha for pull in origin.pulls.values())
    origin.report_check(lower, "lint", "failure")
    origin.report_check(upper, "lint", None)
    bot.ask(2, "merge -i")
    bot.tick(status=4)

    origin.report_check(upper, "lint", "failure")
    bot.tick()
    assert "#2: The check `lint` failed." in bot.reply(2)
    assert "#1" not in bot.reply(2)

    bot.ask(2, "merge -i")
    bot.tick()
    assert bot.landed() == ["A (#1)", "B (#2)"]
    assert "The check lint was excused" in origin.pulls[1].comments[0].body


def test_forcing_skips_checks_queue_and_freeze_but_not_approvals(bot, queue, origin):
    bot.configure('required_checks = ["test"]', f'queue = "{queue}"\nfreeze_label = "freeze"')
    bot.ask(bot.pull_request("Ordinary"))
    origin.report_check(origin.pulls[bot.pull_request("Fix", approved=False)].head_sha, "x", None)
    origin.open_issue("cat", "Release day", labels=["freeze"])
    bot.ask(2, 'merge -f "the site is down"')

    bot.tick(status=4)
    assert "held until the freeze in #3 is closed. Place in the queue: 2." in bot.reply(1)
    assert bot.landed() == []
    bot.approve(2)
    bot.tick(status=4)
    assert bot.landed() == ["Fix (#2)"]
    assert "bob skipped the checks: the site is down" in bot.reply(2)

    origin.close(3, "cat")
    origin.report_check(origin.pulls[1].head_sha, "test")
    bot.drain()
    assert bot.landed() == ["Fix (#2)", "Ordinary (#1)"]


def test_rebasing_first_has_ci_run_on_trunks_tip(bot, ann, origin):
    origin.add_workflow("test", pending=True)
    ann.submit("A")
    origin.finish_runs()
    bot.approve(1)
    news = origin.commit("main", "cat", {"news.txt": "news\n"}, "News")
    bot.ask(1, "merge -r")

    bot.tick(status=4)
    assert origin.history.contains(origin.runs[-1].sha, news)
    origin.finish_runs()
    bot.tick()

    assert bot.landed() == ["News", "A (#1)"]


def test_branches_that_may_not_be_deleted_do_not_turn_a_landing_into_a_failure(bot, ann, origin):
    ann.submit("A")
    origin.add_ruleset("gh/**")
    bot.approve(1)
    bot.ask(1)

    bot.tick()

    assert bot.reply(1).startswith("Merged into main.")
    assert "could not be tidied up" in bot.reply(1)


def test_a_request_that_never_turns_green_times_out(bot, sandbox):
    bot.configure(bot='timeout = "1h"')
    bot.ask(bot.pull_request("A", approved=False))
    bot.tick(status=4)

    sandbox.clock.advance(3601)
    bot.tick()

    assert bot.reply(1).startswith("Merge timed out after 1h")
    bot.approve(1)
    bot.tick()
    assert bot.landed() == []


def test_a_pull_request_from_a_fork_is_a_stack_of_one(bot, queue, sandbox, origin):
    sandbox.fork(origin, "dan").commit("fix", "dan", {"fix.txt": "fix\n"}, "Fix")
    origin.open_pull("dan", "dan:fix", title="Fix")
    bot.approve(1)
    bot.ask(1)

    bot.drain()

    assert bot.landed() == ["Fix (#1)"]
    assert origin.pulls[1].state == "merged"


def test_it_lands_through_githubs_own_queue(bot, ann, origin):
    origin.add_ruleset("main", pull_request=True, merge_queue="squash")
    ann.commit("A", {"a.txt": "one\n"})
    ann.commit("B", {"a.txt": "two\n"})
    ann.run("submit")
    ann.amend("B", {"a.txt": "three\n"})
    ann.run("submit")
    bot.approve(1, 2)
    origin.settings.queue_paused = True
    bot.ask(2)

    for _ in range(2):
        bot.tick(status=4)
        assert "is in the merge queue" in bot.reply(2)
        origin.settings.queue_paused = False
        origin.settle()
        origin.settings.queue_paused = True
    bot.tick()

    assert bot.landed() == ["A (#1)", "B (#2)"]


def test_in_a_clone_it_leaves_the_clone_alone_and_may_have_the_commenters_token(bot, ann, origin):
    ann.submit("A")
    bot.approve(1)
    bot.ask(1, who="ann")
    ann.write({"draft.txt": "unfinished\n"})
    before = ann.git("for-each-ref"), ann.git("status", "--porcelain")

    assert "Would take up" in ann.run("bot", "run", "--dry-run").stdout
    assert ann.wrote_nothing()
    ann.run("bot", "run")

    assert bot.landed() == ["A (#1)"]
    assert (ann.git("for-each-ref"), ann.git("status", "--porcelain")) == before


def test_outside_a_clone_it_asks_for_a_repository(bot):
    for options in ((), ("--repo", "widgets"), ("--repo", f"{bot.origin.url}-typo")):
        assert "Give `--repo https://" in bot.run("bot", "run", *options, status=2).stderr


def test_an_idle_tick_reads_little_and_writes_nothing(bot, sandbox, origin):
    bot.pull_request("A")
    for _ in range(120):
        origin.comment(1, "bob", "Looks fine.")
    sandbox.clock.advance(3600)
    bot.tick()

    assert "Nothing to do" in bot.tick().stdout
    assert len(sandbox.traffic.calls) <= 5
    assert bot.wrote_nothing()
