"""Each check of the promise checker can fail: here a command breaks the promise on purpose."""

import contextlib

import pytest

from tools.harness.developer import Run
from tools.harness.promises import keeping_promises


def sneak_a_file_in(ann, origin):
    ann.git("checkout", "-q", "origin/gh/ann/2/head")
    ann.commit("Update\n\nStack-Base: unknown", {"more.txt": "more\n"})
    ann.git("push", "-q", "origin", "HEAD:gh/ann/2/head")
    ann.git("checkout", "-q", "main")


def widen_a_change_that_a_colleague_added_to(ann, origin):
    origin.edit(3, "ann", base="main")


def leave_an_edit_out(ann, origin):
    ann.amend("B", {"more.txt": "more\n"})


def leave_a_pushed_edit_out(ann, origin):
    ann.amend("B")
    ann.git("push", "-q", "origin", "HEAD:refs/heads/gh/ann/9/orig")


def rewrite_history(ann, origin):
    ann.git("checkout", "-q", "origin/gh/ann/1/head")
    ann.git("commit", "-q", "--amend", "-m", "Once more")
    ann.git("push", "-q", "--force", "origin", "HEAD:gh/ann/1/head")


def merge_by_a_push(ann, origin):
    origin.set_branch("gh/ann/1/head", "ann", "gh/ann/2/head")


def delete_a_base(ann, origin):
    origin.delete_branch("gh/ann/1/head", "ann")


def touch_the_index(ann, origin):
    ann.git("rm", "-q", "--cached", "a.txt")


def touch_a_file(ann, origin):
    (ann.path / "a.txt").unlink()


def land_more_than_was_shown(ann, origin):
    message = f"A (#1)\n\nPull-Request: {origin.url}/pull/1"
    origin.commit("main", "ann", {"a.txt": "A\nand more\n"}, message)


def land_more_than_a_new_revert_showed(ann, origin):
    origin.commit("gh/ann/4/head", "ann", {"README.md": "as it was\n"})
    origin.open_pull("ann", "gh/ann/4/head", title="Revert it")
    message = f"Revert it (#4)\n\nPull-Request: {origin.url}/pull/4"
    origin.commit("main", "ann", {"README.md": "as it never was\n"}, message)


@contextlib.contextmanager
def caught(developer, command, complaint):
    with (
        pytest.raises(AssertionError, match=complaint),
        keeping_promises(developer, command.split()) as ran,
    ):
        yield
        ran(Run(0, "", ""))


@pytest.mark.parametrize(
    ("command", "misdeed", "complaint"),
    [
        ("sync", sneak_a_file_in, "#2 does not show its commit's diff"),
        ("sync", widen_a_change_that_a_colleague_added_to, "#3 widened"),
        ("submit", leave_an_edit_out, "#2 is not the local commit"),
        ("submit", leave_a_pushed_edit_out, "#2 is not the local commit"),
        ("sync", rewrite_history, "history was rewritten"),
        ("sync", merge_by_a_push, "merged before trunk had it"),
        ("sync", delete_a_base, "closed by accident"),
        ("status", touch_the_index, "touched.*index"),
        ("status", touch_a_file, "touched.*a.txt"),
        ("prune", touch_a_file, "touched.*a.txt"),
        ("land", land_more_than_was_shown, "#1 landed what nobody reviewed"),
        ("bot", land_more_than_was_shown, "#1 landed what nobody reviewed"),
        ("revert", land_more_than_a_new_revert_showed, "#4 landed what nobody reviewed"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_broken_promise_is_caught(ann, origin, command, misdeed, complaint):
    ann.submit("A", "B", "C")
    origin.commit("gh/ann/3/head", "bob", {"suggestion.txt": "better\n"})
    ann.reorder("A", "B")

    with caught(ann, command, complaint):
        misdeed(ann, origin)


@pytest.fixture
def neighbours(origin):
    """Ann's #2 goes into Bob's `develop`, whose release is #1. His #3 stands on hers."""
    origin.set_branch("old", "bob", "main")
    for who, head, base in [
        ("bob", "develop", "main"),
        ("ann", "topic", "develop"),
        ("bob", "above", "topic"),
    ]:
        origin.commit(head, who, {head: "new\n"}, start=base)
        origin.open_pull(who, head, base)


@pytest.mark.parametrize(
    ("command", "misdeed", "complaint"),
    [
        ("land 2", lambda o: o.close(1, "ann"), "#1 was touched.*closed"),
        ("land 2", lambda o: o.merge(1, "ann"), "#1 was touched.*merged"),
        ("land 2", lambda o: o.comment(1, "ann", "Landed."), "#1 was touched.*comment"),
        ("land 2", lambda o: o.edit(1, "ann", body="Mine."), "#1 was touched.*description"),
        ("land 2", lambda o: o.edit(1, "ann", title="Mine"), "#1 was touched.*renamed"),
        ("land 2", lambda o: o.edit(1, "ann", base="old"), "#1 was touched.*base_ref"),
        ("land 2", lambda o: o.commit("main", "ann", {"x": ""}, "Fixes #1"), "#1.*by a keyword"),
        ("land 2", lambda o: o.merge(2, "ann"), "bystander refs/heads/develop"),
        ("land 2", lambda o: o.commit("old", "ann", {"x": ""}), "bystander refs/heads/old"),
        ("land 2", lambda o: o.commit("above", "ann", {"x": ""}), "bystander refs/heads/above"),
        ("prune", lambda o: o.delete_branch("old", "ann"), "bystander refs/heads/old"),
        ("submit", lambda o: o.commit("main", "ann", {"x": ""}), "bystander refs/heads/main"),
        ("submit", lambda o: o.set_branch("gh/bob/1/head", "ann", "main"), "bystander.*gh/bob"),
        ("bot run", lambda o: o.close(1, "ann"), "#1 was touched.*closed"),
        ("bot run", lambda o: o.edit(1, "ann", body="Mine."), "#1 was touched.*description"),
    ],
)
def test_a_touched_bystander_is_caught(ann, origin, neighbours, command, misdeed, complaint):
    with caught(ann, command, complaint):
        misdeed(origin)


def test_a_pull_request_above_may_be_parked_only_aloud(ann, origin, neighbours):
    for copy in ("first", "second"):
        origin.set_branch(copy, "bob", "topic")
    with keeping_promises(ann, ["land", "2"]) as ran:
        origin.edit(3, "ann", base="first")
        ran(Run(0, "Parked #3.", ""))
    origin.edit(3, "bob", base="topic")

    with caught(ann, "land 2", "#3 was touched"):
        origin.edit(3, "ann", base="second")


def land_by_a_push(origin):
    message = f"A (#1)\n\nPull-Request: {origin.url}/pull/1"
    origin.commit("main", "ann", {"a.txt": "A\n"}, message)


def land_on_a_stale_approval(origin):
    origin.commit("gh/ann/1/head", "bob", {"a.txt": "Harmless\n"})
    origin.review(1, "cat")
    origin.edit(1, "bob", base="side")
    origin.commit("gh/ann/1/head", "bob", {"a.txt": "A\n"})
    land_by_a_push(origin)


@pytest.mark.parametrize(
    ("misdeed", "complaint"),
    [
        (land_by_a_push, "#1: .*approving review"),
        (land_on_a_stale_approval, "#1: .*approving review"),
        (lambda o: o.commit("main", "ann", {"x": ""}), "updated without a pull request"),
    ],
)
def test_a_bypass_that_skips_a_rule_is_caught(ann, origin, misdeed, complaint):
    ann.submit("A")
    origin.set_branch("side", "bob", "main")
    origin.add_ruleset("main", approvals=1, dismiss_stale=True, bypass=["ann"])

    with caught(ann, "land", f"power was lent.*{complaint}"):
        misdeed(origin)


def test_a_push_to_the_head_of_two_pull_requests_is_caught(ann, origin, neighbours):
    origin.open_pull("bob", "topic", "old")

    with caught(ann, "land 2", "power was lent.*the head of both #2 and #4"):
        origin.commit("topic", "ann", {"x": ""})


def test_a_process_of_its_own_is_checked_too(ann, origin, neighbours):
    process = ann.start("--version")
    origin.close(1, "ann")

    with pytest.raises(AssertionError, match="#1 was touched"):
        process.communicate()


@pytest.mark.parametrize(
    ("misdeed", "complaint"),
    [
        (lambda o: o.set_branch("main", "ann", "kept"), "came back to main"),
        (lambda o: o.commit("main", "ann", {"password": "hunter2\n"}), "came back to main"),
        (lambda o: o.set_branch("gh/ann/1/head", "ann", "kept"), "came back in #1"),
    ],
    ids=["the commit", "its lines", "in a pull request"],
)
def test_the_return_of_what_was_purged_is_caught(ann, origin, misdeed, complaint):
    clean = origin.tip("main")
    origin.commit("gh/ann/1/head", "ann", {"a.txt": "A\n"})
    origin.open_pull("ann", "gh/ann/1/head")
    origin.set_branch("kept", "bob", origin.commit("main", "bob", {"password": "hunter2\n"}))
    origin.set_branch("main", "bob", clean)

    with caught(ann, "land 1 --force", complaint):
        misdeed(origin)


@pytest.mark.parametrize(
    ("misdeed", "complaint"),
    [
        ("checkout HEAD -- shorter", "the staged edit to shorter"),
        ("checkout HEAD -- removed", "the staged edit to removed"),
        ("checkout -- longer", "the unstaged edit to longer"),
        ("add twice", "the only staged edit to twice"),
        ("clean --force", "the untracked edit to draft"),
    ],
)
def test_a_lost_edit_is_caught(ann, misdeed, complaint):
    ann.commit("A", dict.fromkeys(["shorter", "removed", "longer", "twice"], "1\n2\n"))
    ann.write({"shorter": "1\n", "removed": None, "twice": "1\n2\n3\n"})
    for name in ("longer", "twice", "draft"):
        (ann.path / name).write_text("1\n2\n4\n")

    with caught(ann, "amend", complaint):
        ann.git(*misdeed.split())
