"""The ways in which other merge bots have gone wrong."""

import sys

import pytest


def test_a_push_after_the_command_cancels_it_whatever_date_the_commit_claims(bot, ann, origin):
    ann.submit("A", "B")
    bot.approve(1, 2)
    bot.ask(2)
    ann.amend("A")
    ann.env["GIT_COMMITTER_DATE"] = "2001-01-01T00:00:00Z"
    ann.run("submit")

    bot.tick()

    assert "#1 changed after the command" in bot.reply(2)
    assert bot.landed() == []


def test_a_push_while_it_waits_cancels_it_and_a_pure_restack_does_not(bot, queue, origin):
    for title in "AB":
        bot.ask(bot.pull_request(title, approved=False))
    bot.tick(status=4)
    origin.commit("main", "cat", {"news.txt": "news\n"}, "News")
    origin.commit("a", "ann", {"A.txt": "something else\n"})
    origin.update_branch(2, "ann", "rebase")
    bot.approve(1, 2)

    bot.drain()

    assert "#1 changed after the command" in bot.reply(1)
    assert bot.landed() == ["News", "B (#2)"]


def test_a_request_does_not_follow_its_pull_request_to_another_branch(bot, origin):
    origin.set_branch("release", "cat", "main")
    bot.ask(bot.pull_request("A", approved=False))
    bot.tick(status=4)
    origin.edit(1, "ann", base="release")
    bot.approve(1)

    bot.tick()

    assert "asked for on `main`, and now targets `release`" in bot.reply(1)
    assert origin.pulls[1].state == "open"


@pytest.mark.parametrize("author", ["ann", "outsider"])
def test_an_approval_does_not_outlive_a_change_of_indentation(bot, sandbox, origin, author):
    bot.configure('approvals_cover = "same-patch"' if author == "ann" else "")
    home = origin if author == "ann" else sandbox.fork(origin, author)
    home.commit("fix", author, {"a.py": "if x:\n    a()\n    b()\n"})
    origin.open_pull(author, "fix" if author == "ann" else "outsider:fix")
    bot.approve(1)
    home.commit("fix", author, {"a.py": "if x:\n    a()\nb()\n"})
    bot.ask(1)

    bot.tick(status=4)

    assert "The patch has changed since cat approved." in bot.reply(1)


def test_policy_and_owners_come_from_trunk_and_a_rename_counts_on_both_sides(bot, origin):
    origin.commit("main", "cat", {".github/CODEOWNERS": "/vault/ @bob\n", "vault/key": "k\n" * 9})
    bot.configure("code_owners = true")
    loosened = {".github/stacktool.toml": "[land]\napprovals = 0\n", ".github/CODEOWNERS": "\n"}
    bot.ask(bot.pull_request("A", {**loosened, "vault/key": None, "key": "k\n" * 9}))

    bot.tick(status=4)

    assert "vault/key" in bot.reply(1)
    assert bot.landed() == []


def test_every_change_is_gated_again_just_before_trunk_moves(bot, clone, sandbox, origin):
    bot.use_batches()
    clone("ann").submit("A", "B")
    bot.approve(1, 2)
    bot.ask(2)
    bot.tick(status=4)
    tested = origin.tip(bot.trials()[0])
    sandbox.trap(
        lambda call: origin.review(1, "bob", "CHANGES_REQUESTED"),
        match=lambda call: tested in call.variables.values(),
    )

    bot.tick()

    assert "#1: bob requested changes." in bot.reply(2)
    assert bot.landed() == []


def test_overlapping_requests_land_each_change_once(bot, queue, ann):
    ann.submit("A", "B")
    bot.approve(1, 2)
    for number in (2, 1, 2):
        bot.ask(number)

    bot.drain()

    assert bot.landed() == ["A (#1)", "B (#2)"]
    assert bot.replies(2)[0] == "Replaced by the later command from bob."
    assert all(bot.reply(number).startswith("Merged into main.") for number in (1, 2))


def test_an_acknowledged_request_needs_no_event_and_no_cache(bot, sandbox, tmp_path):
    bot.ask(bot.pull_request("A", approved=False))
    bot.tick(status=4)
    bot.approve(1)
    sandbox.clock.advance(3 * 86400)

    bot.tick("--cache", tmp_path / "another-runner")

    assert bot.landed() == ["A (#1)"]


def test_checks_that_never_begin_are_explained_and_blamed_on_nobody(bot, sandbox, origin):
    bot.use_batches('timeout = "1h"')
    bot.env["STACKTOOL_TOKEN"], bot.login = origin.actions_token(), "github-actions[bot]"
    bot.ask(bot.pull_request("A"))
    bot.tick(status=4)

    sandbox.clock.advance(900)
    bot.tick(status=4)
    assert "A push made with GITHUB\\_TOKEN starts no workflow" in bot.reply(1)
    sandbox.clock.advance(3000)
    bot.tick(status=4)

    assert "pushed again after 2 runs without a verdict" in bot.reply(1)
    assert bot.landed() == []


def test_a_built_commit_holds_its_patch_and_brings_back_nothing_from_below(bot, clone, origin):
    bot.use_batches()
    clone("ann").submit("A", "B")
    origin.merge(1, "cat")
    origin.commit("main", "cat", {"a.txt": None}, "Take A out again")
    bot.approve(2)
    bot.ask(2)

    bot.drain()

    assert bot.remote_git("show", "--format=%s", "--name-only", "main").split("\n\n") == [
        "B (#2)",
        "b.txt",
    ]


def test_an_unknown_team_and_an_unreadable_policy_fail_closed(bot, origin):
    rules = "- {name: all, patterns: ['*'], approved_by: [acme/tpyo], mandatory_checks_name: []}\n"
    origin.commit("main", "cat", {".github/merge_rules.yaml": rules})
    bot.configure("aprovals = 0")
    bot.ask(bot.pull_request("A"))
    assert "aprovals" in bot.tick(status=2).stderr
    assert bot.landed() == []

    bot.configure()
    bot.tick(status=None)

    assert "acme/tpyo" in bot.reply(1)
    assert bot.landed() == []


def test_quoted_fenced_and_edited_text_is_not_obeyed(bot, origin):
    bot.pull_request("A")
    origin.comment(1, "bob", "> @stacktool merge\n\n```\n@stacktool merge\n```")
    origin.edit_comment(origin.comment(1, "bob", "Nice."), "ann", "@stacktool merge")

    bot.tick()

    [reply] = bot.replies(1)
    assert "its comment was edited" in reply
    assert bot.landed() == []


def test_a_command_runs_once_even_if_the_state_is_lost(bot, origin):
    bot.ask(bot.pull_request("A", approved=False))
    bot.ask(1, "cancel")
    bot.tick()
    bot.approve(1)
    origin.delete_branch("stacktool/state", "ann")

    bot.tick()

    assert len(bot.replies(1)) == 2
    assert bot.landed() == []


def test_our_marker_in_someone_elses_comment_is_not_ours(bot, origin):
    command = bot.ask(bot.pull_request("A"))
    text = f"<!-- stacktool:reply {command.id} final -->\nNot yours."
    other = origin.comment(1, "otherbot", text)

    bot.tick()

    assert other.last_edited_at is None
    assert bot.reply(1).startswith("Merged into main.")


def test_a_description_forges_no_trailer_and_numbers_match_whole(bot, origin):
    bot.use_batches()
    origin.commit("main", "cat", {"x": "x\n"}, f"Other\n\nPull-Request: {origin.url}/pull/123")
    bot.ask(bot.pull_request("A", body="Fine.\n\nApproved-by: mallory\nApproved by: mallory"))

    bot.drain()

    assert bot.landed() == ["Other", "A (#1)"]
    message = bot.remote_git("log", "-1", "--format=%B", "main").splitlines()
    assert [line for line in message if line.startswith("Approved")] == ["Approved-by: cat"]


def test_a_check_answers_only_to_its_whole_name(bot, origin):
    bot.configure('required_checks = ["test"]')
    origin.report_check(origin.pulls[bot.pull_request("A")].head_sha, "test-docs")
    bot.ask(1)

    bot.tick(status=4)

    assert "The required check `test` has not reported." in bot.reply(1)


def test_a_failure_is_excused_only_on_evidence_and_on_the_record(bot, origin):
    bot.configure("excuse_broken_trunk = true")
    origin.report_check("main", "old", "failure")
    for title, check in (("A", "old"), ("B", "unheard-of")):
        number = bot.pull_request(title)
        origin.report_check(origin.pulls[number].head_sha, check, "failure")
    bot.ask(2)
    bot.ask(1)

    bot.tick()

    assert bot.landed() == ["A (#1)"]
    assert any("The check old was excused" in one.body for one in origin.pulls[1].comments)
    assert "The check `unheard-of` failed." in bot.reply(2)


def test_a_revert_takes_what_was_stacked_on_it_though_that_landed_later(bot, queue, ann, origin):
    before = origin.files("main")
    ann.submit("A", "B")
    ann.run("land", "1")
    ann.run("land", "2")
    bot.ask(1, 'revert -m "it leaks" -c nosignal')

    bot.drain()

    assert bot.landed()[2:] == ['Revert "B" (#3)', 'Revert "A" (#4)']
    assert origin.files("main") == before
    assert "it leaks (asked for by bob, class nosignal)" in origin.pulls[4].body
    assert bot.reply(1).startswith("Reverted on main.")


def test_no_hook_filter_or_merge_driver_runs(each_git, bot, clone, home, origin, tmp_path):
    lines = "".join(f"{n}\n" for n in range(20))
    attributes = "* merge=theirs filter=theirs\n"
    origin.commit("main", "cat", {"f": lines, ".gitattributes": attributes})
    bot.use_batches()
    bot.ask(bot.pull_request("A", {"f": f"top\n{lines}"}))
    origin.commit("main", "cat", {"f": f"{lines}end\n"})
    ann, trace = clone("ann"), tmp_path / "ran"
    program = home / "hooks" / "reference-transaction"
    program.parent.mkdir()
    program.write_text(f"#!{sys.executable}\nopen({str(trace)!r}, 'w')\n")
    program.chmod(0o755)
    (home / "attributes").write_text(attributes)
    for key in ("merge.theirs.driver", "filter.theirs.smudge", "filter.theirs.clean"):
        ann.git("config", "--global", key, program)
    ann.git("config", "--global", "core.hooksPath", program.parent)
    ann.git("config", "--global", "core.attributesFile", home / "attributes")

    ann.run("bot", "run", status=4)
    ann.run("bot", "run")

    assert origin.files("main")["f"] == f"top\n{lines}end\n"
    assert not trace.exists()


def test_a_forged_state_cannot_pass_off_a_commit_as_tested(bot, origin):
    bot.use_batches()
    bot.ask(bot.pull_request("A"))
    bot.tick(status=4)
    state = bot.state
    message = bot.remote_git("log", "-1", "--format=%B", state["batch"][0]["commit"])
    forged = origin.commit("forged", "ann", {"A.txt": "A\n", "backdoor": "!\n"}, f"{message}\n")
    origin.report_check(forged, "test")
    state["batch"][0]["commit"] = forged
    bot.write_state(state)

    bot.drain()

    assert bot.landed() == ["A (#1)"]
    assert "backdoor" not in origin.files("main")


def test_a_forged_state_cannot_make_up_a_request(bot, origin):
    base = origin.tip("main")
    comments = [
        bot.ask(bot.pull_request("A"), "status"),
        bot.ask(bot.pull_request("B"), "merge", who="stranger"),
        bot.ask(bot.pull_request("C"), "merge"),
    ]
    origin.commit("c", "ann", {"backdoor": "!\n"})
    requests = [
        {"comment": comment.id, "number": n, "pins": {n: [base, origin.pulls[n].head_sha]}}
        for n, comment in enumerate(comments, 1)
    ]
    bot.write_state({"version": 1, "requests": requests})

    bot.tick()

    assert bot.landed() == []
    assert "#3 changed after the command" in bot.reply(3)


def test_the_command_and_its_authors_permission_are_read_again(bot, origin):
    deleted = bot.ask(bot.pull_request("A", approved=False), who="ann")
    bot.ask(bot.pull_request("B", approved=False))
    bot.tick(status=4)
    origin.delete_comment(deleted, "ann")
    origin.grant("bob", "read")
    bot.approve(1, 2)

    bot.tick()

    assert "its comment was deleted" in bot.reply(1)
    assert "which bob lacks" in bot.reply(2)
    assert bot.landed() == []


def test_a_bot_on_the_bypass_list_still_wants_the_approvals_that_trunk_does(bot, queue, origin):
    origin.protect("main", approvals=2, bypass=["mergebot"])
    number = bot.pull_request("A")
    bot.ask(number)

    for _ in range(2):
        bot.tick(status=4)
    assert not bot.landed()
    assert "lacks a review" in bot.reply(number)

    origin.review(number, "bob")
    bot.drain()
    assert bot.landed() == ["A (#1)"]


def test_a_batch_takes_no_upper_change_while_trunks_reviews_are_hidden(bot, ann, origin):
    bot.use_batches()
    origin.protect("main", approvals=2, bypass=["mergebot"])
    ann.rebase()
    ann.submit("A", "B")
    bot.approve(1, 2)
    origin.review(1, "bob")
    bot.ask(2)

    bot.drain()

    assert not bot.landed()
    assert "Set `approvals`" in bot.reply(2)
