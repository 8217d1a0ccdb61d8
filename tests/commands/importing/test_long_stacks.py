"""An import takes about as many requests and git processes for many pull requests as for few."""

import pytest

from stacktool.commands import importing
from tools.harness.costs import git_commands


def stack_by_hand(origin, numbers):
    for number in numbers:
        below = f"part-{number - 1}" if number > 1 else "main"
        origin.commit(f"part-{number}", "ann", {f"{number}.txt": "text\n"}, start=below)
        origin.open_pull("ann", f"part-{number}", below)


def test_more_pull_requests_take_no_more_requests_or_processes(clone, origin, sandbox):
    def cost(top):
        processes = git_commands(clone("ann"), "import", top)
        return len(sandbox.traffic.requests), len(processes)

    stack_by_hand(origin, range(1, 7))
    few = cost(6)
    stack_by_hand(origin, range(7, 13))

    assert cost(12) == few and few[0] <= 15


@pytest.mark.parametrize("is_busy", [False, True])
def test_a_commit_that_a_lower_branch_has_dropped_is_left_out(clone, origin, is_busy):
    stack_by_hand(origin, range(1, 3))
    clean = origin.tip("part-2")
    origin.commit("part-2", "ann", {"debug.env": "oops\n"}, "Debug")
    stack_by_hand(origin, range(3, 7))
    origin.set_branch("part-2", "ann", clean)
    for number in range(100 * is_busy):
        origin.set_branch(f"other-{number}", "cat", "main")
    ann = clone("ann", "--single-branch")

    assert "Debug is left out of #3" in " ".join(ann.run("import", 6).output.split())
    assert not (ann.path / "debug.env").exists()


def test_more_pull_requests_than_a_stack_may_have_are_refused(ann, origin, monkeypatch):
    monkeypatch.setattr(importing, "MAX_CHANGES", 2)
    stack_by_hand(origin, range(1, 4))

    run = ann.run("import", 3, status=3)

    assert "3 pull requests, and the limit is 2" in run.stderr and "import 2`" in run.stderr
    assert ann.git("branch", "--show-current") == "main"
