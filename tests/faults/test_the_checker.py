"""Each check of the promise checker can fail: here a command breaks the promise on purpose."""

import pytest

from tests.harness.developer import Run
from tests.harness.promises import keeping_promises


def sneak_a_file_in(ann, origin):
    ann.git("checkout", "-q", "origin/gh/ann/2/head")
    ann.commit("Update\n\nStack-Base: unknown", {"more.txt": "more\n"})
    ann.git("push", "-q", "origin", "HEAD:gh/ann/2/head")


def widen_a_change_that_a_colleague_added_to(ann, origin):
    origin.edit(3, "ann", base="main")


def leave_an_edit_out(ann, origin):
    ann.amend("B", {"more.txt": "more\n"})


def leave_a_pushed_edit_out(ann, origin):
    ann.amend("B")
    ann.git("push", "-q", "origin", "HEAD:refs/heads/elsewhere")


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
        ("land", land_more_than_was_shown, "#1 landed what nobody reviewed"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_broken_promise_is_caught(ann, origin, command, misdeed, complaint):
    ann.submit("A", "B", "C")
    origin.commit("gh/ann/3/head", "bob", {"suggestion.txt": "better\n"})
    ann.reorder("A", "B")

    with pytest.raises(AssertionError, match=complaint), keeping_promises(ann, [command]) as ran:
        misdeed(ann, origin)
        ran(Run(0, "", ""))
