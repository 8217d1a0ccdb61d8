"""`sync` drops what has landed, however it landed, and rebases the rest."""

import pytest

from tools.harness.looking import actions


@pytest.mark.parametrize("method", ["squash", "merge", "rebase"])
def test_a_change_merged_by_the_button_is_dropped(ann, origin, method):
    ann.submit(*"ABC")
    ann.amend("A")
    ann.run("submit")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    ann.run("sync")
    origin.merge(1, "bob", method=method)
    origin.commit("main", "bob", {"a.txt": "rewritten since\n"})

    run = ann.run("sync", "--json")

    assert actions(run) == [("A", "landed"), ("B", "rebased"), ("C", "rebased")]
    assert ann.wrote_nothing()
    assert ann.git("rev-parse", "HEAD~2", "origin/main").split() == [origin.tip("main")] * 2
    assert (ann.path / "a.txt").read_text() == "rewritten since\n"
    assert ann.git("status", "--porcelain") == ""


def test_after_a_colleague_lands_the_bottom_sync_goes_on_to_submit(ann, bob, origin, layout):
    ann.submit(*"ABC")
    bob.run("land", "1")
    ann.amend("C")

    run = ann.run("sync", "--submit", "--json")

    assert [change["action"] for change in run.json["submit"]["changes"]] == [
        "unchanged",
        "updated",
    ]
    assert run.json["after"] == ann.git("rev-parse", "HEAD")
    bob.run("land", "3")
    ann.run("sync", "--submit")
    assert ann.git("rev-parse", "HEAD") == origin.tip("main")


def test_with_nothing_to_do_it_asks_once_and_writes_nothing(ann, sandbox):
    ann.submit("A", "B")
    head = ann.git("rev-parse", "HEAD")

    assert "already up to date" in ann.run("sync").stdout

    assert (len(sandbox.traffic.requests), sandbox.traffic.git_connections) == (1, [])
    assert ann.git("rev-parse", "HEAD") == head
    assert "nothing to undo" in ann.run("undo", status=3).stderr


@pytest.mark.parametrize(
    ("method", "races"), [("merge", False), ("merge", True), ("squash", True)], ids=str
)
def test_edits_that_missed_the_landing_stop_it(sandbox, ann, origin, method, races):
    def merge(call=None):
        origin.merge(1, "bob", method=method)

    ann.submit("A", "B")
    ann.amend("A")
    if races:
        sandbox.trap(merge, match=lambda call: call.kind == "push")
        ann.run("submit")
    else:
        merge()
    head = ann.git("rev-parse", "HEAD")

    assert "#1 has landed, and its commit holds edits" in ann.run("sync", status=3).stderr
    assert ann.git("rev-parse", "HEAD") == head

    ann.run("sync", "--keep-edits")
    assert ann.git("diff", "--numstat", "origin/main", "HEAD~") == "1\t0\ta.txt"
    assert "Pull-Request" not in ann.message("HEAD~")

    ann.run("undo")
    ann.run("sync", "--force")
    assert ann.titles() == ["B"]


def test_a_head_flattened_for_the_merge_queue_is_no_edit_and_loses_none(sandbox, ann, origin):
    origin.add_ruleset("main", merge_queue="squash")
    origin.settings.queue_paused = True
    ann.submit("A", "B")
    ann.amend("A")
    ann.run("submit")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    ann.run("land", 1, status=4)
    assert ann.remote_git("rev-list", "--count", "main..gh/ann/1/head") == "1"
    ann.amend("A", {"late.txt": "late\n"})

    assert "pulled" not in dict(actions(ann.run("pull", "--json"))).values()
    origin.settings.queue_paused = False
    sandbox.clock.advance(10)
    origin.settle()
    ann.run("sync", status=3)
    ann.run("sync", "--keep-edits")

    assert ann.git("diff", "--name-only", "origin/main", "HEAD~") == "late.txt"


def test_what_trunk_lacks_stays_whatever_the_forge_calls_it(ann, origin):
    ann.submit(*"ABC")
    before = origin.tip("main")
    origin.merge(3, "bob", method="squash")
    origin.close(2, "bob")
    origin.merge(1, "bob", method="squash")
    origin.set_branch("main", "bob", before)

    run = ann.run("sync")

    assert ann.titles() == ["A", "B", "C"]
    assert "#3 was merged into gh/ann/2/head, and main does not have it" in run.stderr


def test_a_commit_that_trunk_has_under_another_name_is_dropped(ann, origin):
    ann.stack("A", "B")
    origin.commit("main", "bob", {"a.txt": "A\n"})

    assert actions(ann.run("sync", "--json")) == [("A", "emptied"), ("B", "rebased")]


def test_a_stack_keeps_its_own_trunk(origin, clone):
    origin.commit("release", "bob", {"version.txt": "1\n"})
    ann = clone("ann", "--branch", "release")
    ann.commit("Fix")
    ann.run("submit")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    origin.commit("release", "bob", {"version.txt": "2\n"})
    ann.forget()

    assert (
        "headed for release, and not for main" in ann.run("sync", "--base", "main", status=3).stderr
    )
    ann.run("sync")

    assert ann.git("rev-parse", "HEAD~", "origin/release").split() == [origin.tip("release")] * 2


def test_a_shallow_clone_is_synced(origin, clone):
    origin.commit("main", "bob", {"old.txt": "old\n"})
    ann = clone("ann", "--depth=1")
    ann.commit("A")
    origin.commit("main", "bob", {"news.txt": "news\n"})

    ann.run("sync")

    assert ann.git("rev-parse", "HEAD~") == origin.tip("main")


def test_a_merge_commit_is_refused(ann, origin):
    ann.commit("A")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    ann.git("pull", "--no-rebase")

    assert "git rebase origin/main" in ann.run("sync", status=3).stderr


def test_landed_changes_are_not_compared_with_each_other(ann):
    ann.submit(*"ABCD")
    ann.run("land", 3, "--method", "push")

    assert ann.run("sync", "--verbose").stderr.count(" merge-tree ") <= 1
    assert ann.titles() == ["D"]
