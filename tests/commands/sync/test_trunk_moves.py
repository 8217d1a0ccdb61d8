"""Trunk does not only grow, and does not always keep its name."""

import pytest

from stacktool.sandbox import DROP

POLICY = ".github/stacktool.toml"


def stand_on_a_commit_to_be_purged(developer, origin):
    """Returns where trunk was before that commit."""
    clean = origin.tip("main")
    origin.commit("main", "bob", {"password.txt": "hunter2\n"}, "Add the password by mistake")
    developer.git("pull", "-q")
    developer.git("switch", "-q", "-c", "work")
    return clean


def squash_the_top_two(developer):
    developer.git("reset", "-q", "--soft", "HEAD~1")
    developer.git("commit", "-q", "--amend", "--no-edit")


def test_land_does_not_bring_back_a_commit_that_was_purged_from_trunk(ann, origin):
    origin.commit(
        "main", "bob", {POLICY: '[land]\napprovals = 1\napprovals_cover = "same-patch"\n'}
    )
    clean = stand_on_a_commit_to_be_purged(ann, origin)
    ann.submit("A")
    origin.review(1, "bob")
    origin.set_branch("main", "bob", clean)

    ann.run("land", status=None)

    assert "password.txt" not in origin.files()


def test_sync_does_not_make_a_change_of_a_commit_that_was_purged_from_trunk(ann, origin, layout):
    clean = stand_on_a_commit_to_be_purged(ann, origin)
    ann.submit("A")
    origin.set_branch("main", "bob", clean)
    origin.commit("main", "bob", {"other.txt": "other\n"})

    ann.run("sync", "--submit", status=None)

    assert [pull.title for pull in origin.pulls.values()] == ["A"]


def test_a_change_that_trunk_was_reset_past_has_not_landed(ann, origin):
    before = origin.tip("main")
    ann.submit("A", "B")
    ann.run("land", 1)
    origin.set_branch("main", "cat", before)
    ann.run("land", 2, status=None)
    files = origin.files("main")
    assert "b.txt" not in files or "a.txt" in files


def test_a_stack_survives_the_renaming_of_the_default_branch(ann, origin, layout):
    ann.submit("A", "B")
    origin.set_branch("trunk", "bob", "main")
    origin.default_branch = "trunk"
    for pull in origin.open_pulls():
        if pull.base == "main":
            origin.edit(pull.number, "bob", base="trunk")
    origin.delete_branch("main", "bob")
    ann.git("fetch", "-q", "origin")

    ann.run("sync", "--submit", "--base", "trunk")
    ann.run("land")

    assert ann.trunk_log() == ["A (#1)", "B (#2)"]


def test_land_refuses_a_base_that_is_not_the_stacks_trunk(ann, origin, layout):
    origin.commit("release", "bob", {"version.txt": "1\n"})
    ann.submit("A")

    run = ann.run("land", "--base", "release", status=None)

    assert "a.txt" not in origin.files("main"), "it was told release, and landed on main"
    assert run.status in (2, 3)


def test_sync_keeps_submitted_edits_when_only_an_older_revision_reached_trunk(ann, bob, layout):
    ann.git("switch", "-q", "-c", "work")
    ann.submit("A")
    bob.run("checkout", 1)
    ann.amend("A", {"fix.txt": "asked for in review\n"})
    ann.run("submit")
    bob.git("push", "-q", "origin", "HEAD:main")

    ann.run("sync", status=None)

    assert (ann.path / "fix.txt").exists()


@pytest.mark.parametrize("later", ["edited", "reverted"])
def test_sync_drops_a_commit_whose_patch_trunk_took_and_then_changed(ann, origin, later):
    original = origin.files("main")["README.md"]
    ann.commit("Fix", {"README.md": "fixed\n"})
    ann.commit("B")
    origin.commit("main", "bob", {"README.md": "fixed\n"}, "Fix")
    origin.commit("main", "bob", {"README.md": "better\n" if later == "edited" else original})

    ann.run("sync")

    assert ann.titles() == ["B"]


def test_a_top_change_that_was_squashed_away_is_reported(ann, layout):
    ann.submit("A", "B")
    squash_the_top_two(ann)

    assert "#2" in ann.run("submit").output


def test_a_change_with_nothing_left_in_it_does_not_land_as_an_empty_commit(ann):
    ann.submit("A", "B")
    squash_the_top_two(ann)
    ann.run("submit")
    ann.run("land")

    ann.run("land", "2", status=None)

    assert ann.trunk_log() == ["A (#1)"]


def next_step(developer, *args):
    return developer.run("status", *args, "--json").json["stacks"][0]["next"]["command"]


@pytest.mark.parametrize("method", ["merge", "push"])
@pytest.mark.parametrize("titles", [["A"], ["A", "B"]])
def test_after_a_purge_the_stack_lands_without_it_and_keeps_its_approvals(
    ann, clone, origin, layout, method, titles
):
    policy = '[land]\napprovals = 1\napprovals_cover = "same-patch"\n'
    origin.commit("main", "bob", {POLICY: policy}, "Set up")
    clean = stand_on_a_commit_to_be_purged(ann, origin)
    ann.submit(*titles)
    for number in origin.pulls:
        origin.review(number, "cat")
    ann.sandbox.clock.advance(2)
    origin.set_branch("main", "bob", clean)

    assert "untrusted-base" in clone("cat").run("land", 1, "--json", status=3).stdout
    assert "was taken off main" in ann.run("submit", status=3).stderr
    assert next_step(ann) == "stacktool sync"
    assert "no longer has 1 commit" in ann.run("sync", "--submit").output
    ann.run("land", "--method", method)

    assert "password.txt" not in origin.files() and "a.txt" in origin.files()
    assert "Co-authored-by" not in ann.remote_git("log", "main")


def test_an_ordinary_pull_request_does_not_bring_a_purged_commit_back(bot, queue, clone, origin):
    clean = origin.tip("main")
    origin.commit("main", "bob", {"password.txt": "hunter2\n"}, "Add the password by mistake")
    origin.commit("topic", "ann", {"topic.txt": "topic\n"}, "Add topic")
    origin.commit("main", "bob", {"later.txt": "later\n"})
    origin.set_branch("main", "bob", clean)
    origin.open_pull("ann", "topic")
    bot.approve(1)
    bot.ask(1)

    bot.drain()
    run = clone("cat").run("land", 1, status=3)

    assert "Add the password by mistake" in bot.reply(1) and "taken off main" in run.stderr
    assert origin.tip("main") == clean


def test_update_branch_does_not_launder_a_purged_commit(ann, clone, origin):
    clean = stand_on_a_commit_to_be_purged(ann, origin)
    ann.submit("A")
    origin.set_branch("main", "bob", clean)
    origin.commit("main", "bob", {"other.txt": "other\n"})
    origin.update_branch(1, "cat")

    clone("cat").run("land", 1, status=3)
    ann.run("sync")
    ann.run("submit", "--force")
    ann.run("land")

    assert "password.txt" not in origin.files() and "a.txt" in origin.files()


@pytest.mark.parametrize("state", ["as-it-was", "rebased", "no-reflog"])
def test_a_purged_commit_is_not_submitted_as_new_work(ann, origin, state):
    clean = stand_on_a_commit_to_be_purged(ann, origin)
    ann.stack("A")
    origin.set_branch("main", "bob", clean)
    origin.commit("main", "bob", {"other.txt": "other\n"})
    if state == "rebased":
        ann.rebase()
    elif state == "no-reflog":
        ann.git("fetch", "-q")
        ann.git("reflog", "expire", "--expire=now", "--all")

    assert "was taken off main" in ann.run("submit", status=3).stderr
    ann.run("sync", "--submit")

    assert ann.open_pull_requests() == ["#1 A"]


def test_a_commit_pushed_to_trunk_by_mistake_can_be_proposed_again(ann, origin):
    before = origin.tip("main")
    ann.stack("A")
    ann.git("push", "-q")
    origin.set_branch("main", "ann", before)

    ann.run("sync")
    assert ann.titles() == []
    ann.run("undo")
    ann.run("unlink", "HEAD")
    ann.run("submit")
    ann.run("land")

    assert ann.trunk_log() == ["A (#1)"]


def test_a_change_that_trunk_was_reset_past_is_not_shown_as_landed(ann, origin, layout):
    before = origin.tip("main")
    ann.submit("A")
    ann.run("land", "--method", "merge")
    origin.set_branch("main", "cat", before)

    assert "has been taken off main since" in ann.run("land", status=3).stderr
    assert "has not landed" in ann.run("revert", 1, "-m", "No", status=3).stderr
    ann.run("sync")
    assert ann.titles() == ["A"]


def test_a_merge_is_found_again_after_trunks_history_was_rewritten(ann, bob, origin):
    ann.git("switch", "-q", "-c", "work")
    ann.submit("A", "B")
    origin.merge(1, "bob", body="")
    bob.git("pull", "-q")
    bob.git("commit", "-q", "--amend", "--no-edit", "--reset-author")
    bob.git("push", "-q", "--force")

    ann.run("sync")

    assert ann.titles() == ["B"]


def test_a_renamed_default_branch_is_followed_unasked(ann, origin, layout):
    ann.submit("A", "B")
    origin.rename_branch("main", "trunk", "bob")

    assert ann.run("status", "--json").json["stacks"][0]["trunk"] == "trunk"
    ann.run("submit")
    assert "On trunk:" in ann.run("land").stdout

    assert (ann.trunk_log(), len(origin.pulls)) == (["A (#1)", "B (#2)"], 2)


def test_the_bot_follows_a_renamed_trunk(bot, ann, origin, layout):
    ann.rebase()
    ann.submit("A", "B")
    origin.rename_branch("main", "trunk", "bob")
    bot.approve(1, 2)
    bot.ask(2)

    bot.drain()

    assert ann.trunk_log()[-2:] == ["A (#1)", "B (#2)"]


@pytest.mark.parametrize("method", ["merge", "squash"])
def test_a_stack_follows_its_trunk_into_the_branch_that_it_was_merged_into(
    clone, origin, layout, method
):
    origin.commit("feature", "bob", {"feature.txt": "1\n"}, "Begin")
    origin.commit("feature", "bob", {"feature.txt": "2\n"}, "Go on")
    origin.open_pull("bob", "feature", title="Feature")
    ann = clone("ann", "--branch", "feature")
    ann.stack("A", "B")
    ann.run("submit", "--base", "feature")
    origin.merge(1, "bob", method, delete_branch=True)
    ann.git("fetch", "-q", "--prune")

    ann.run("sync", "--submit")
    ann.run("land")

    assert ann.trunk_log()[-2:] == ["A (#2)", "B (#3)"]


def test_a_stack_whose_trunk_was_deleted_is_not_sent_elsewhere_by_a_guess(ann, origin):
    origin.set_branch("stable", "bob", "main")
    ann.stack("A")
    ann.run("submit", "--base", "stable", "--layout", "isolated")
    origin.delete_branch("stable", "bob")

    assert "`stacktool sync --submit --base main`" in ann.run("land", status=2).stderr
    ann.run("sync", "--submit", "--base", "main")
    ann.run("land")

    assert ann.trunk_log() == ["A (#1)"]


def test_what_stands_on_edits_that_did_not_land_is_held_back(ann, bob, origin, layout):
    ann.git("switch", "-q", "-c", "work")
    ann.submit("A", "B")
    bob.run("checkout", 1)
    ann.amend("A", {"fix.txt": "asked for in review\n"})
    ann.run("submit")
    bob.git("push", "-q", "origin", "HEAD:main")

    assert "did not land with it" in ann.run("land", 2, status=3).stderr
    assert next_step(ann) == "stacktool sync --keep-edits"
    ann.run("sync", "--keep-edits", "--submit")
    ann.run("land")

    assert {"a.txt", "fix.txt", "b.txt"} <= origin.files().keys()


def test_sync_keeps_a_commit_that_differs_from_trunks_only_in_indentation(ann, origin):
    ann.commit("Fix", {"app.py": "if a:\n    b()\n    c()\n"})
    origin.commit("main", "bob", {"app.py": "if a:\n    b()\nc()\n"}, "Fix")
    origin.commit("main", "bob", {"app.py": None})

    ann.run("sync")

    assert ann.titles() == ["Fix"]


def test_a_change_that_landed_and_stayed_open_does_not_land_again_after_a_revert(ann, bob, origin):
    ann.submit("A")
    bob.run("checkout", 1)
    bob.git("commit", "-q", "--amend", "--no-edit", "--reset-author")
    bob.git("revert", "--no-edit", "HEAD")
    bob.git("push", "-q", "origin", "HEAD:main")

    ann.run("land")

    assert "a.txt" not in origin.files() and origin.pulls[1].state != "open"


@pytest.mark.parametrize("also", [None, {"a.txt": "A\nmore\n"}], ids=["alone", "with-an-edit"])
def test_a_new_title_after_an_interrupted_first_submit_opens_no_duplicate(
    sandbox, ann, layout, also
):
    ann.stack("A")

    def cut(call):
        sandbox.trap(DROP, times=float("inf"))
        return DROP

    sandbox.trap(cut, phase="after", match=lambda call: "createPullRequest" in call.names)
    ann.run("submit", status=1)
    sandbox.reset()
    ann.amend("A", also, message="A better title")

    ann.run("submit")

    assert ann.open_pull_requests() == ["#1 A better title"]


def test_sync_after_trunk_was_renamed_and_purged(ann, origin):
    clean = origin.tip("main")
    origin.commit("main", "cat", {"password": "hunter2\n"})
    ann.git("pull", "-q")
    ann.submit("A")
    origin.rename_branch("main", "trunk", "cat")
    ann.run("land")
    origin.set_branch("trunk", "cat", clean)
    origin.commit("trunk", "cat", {"a.txt": "A\n"}, f"A (#1)\n\nPull-Request: {origin.url}/pull/1")

    ann.run("sync")

    assert not (ann.path / "password").exists()


def test_unlinking_the_whole_stack_does_not_propose_a_purged_commit(ann, origin):
    clean = stand_on_a_commit_to_be_purged(ann, origin)
    ann.submit("A")
    origin.set_branch("main", "bob", clean)
    ann.git("fetch", "-q")

    ann.run("unlink")

    assert "was taken off main" in ann.run("submit", status=3).stderr


def test_sync_keeps_only_your_own_part_of_a_purged_commit_that_you_amended(ann, origin):
    clean = stand_on_a_commit_to_be_purged(ann, origin)
    origin.set_branch("main", "bob", clean)
    ann.write({"mine.txt": "mine\n"})
    ann.git("commit", "-q", "--amend", "-m", "Mine")

    assert "was taken off main" in ann.run("submit", status=3).stderr
    ann.run("sync", "--submit")

    assert ann.git("diff", "--name-only", "origin/main") == "mine.txt"


def test_a_purge_leaves_no_false_word_behind(ann, bob, origin):
    clean = stand_on_a_commit_to_be_purged(ann, origin)
    ann.submit("A")
    origin.review(1, "bob")
    bob.run("checkout", 1)
    origin.set_branch("main", "bob", clean)
    assert "until ann rebases #1" in bob.run("status", 1).stdout
    ann.run("sync", "--submit")
    assert "changed since" not in ann.run("status").stdout

    ann.run("land")

    notes = [revision["note"] for revision in bob.run("log", 1, "--json").json["revisions"]]
    assert "Add the password by mistake" not in notes
    assert "hunter2" not in bob.run("diff", 1, "--since-review").stdout
