"""The commands that look at every local branch start no git process for one that needs nothing."""

import pytest

from tools.harness.costs import git_commands, import_commits
from tools.harness.screen import use_ui


@pytest.fixture
def ann(clone, origin, tmp_path):
    """Ann's clone has a release branch, a colleague's branch and a second worktree."""
    origin.commit("release/1", "cat", {"version": "1\n"})
    origin.commit("topic", "cat", {"topic.txt": "topic\n"})
    for number in range(8):
        origin.commit("main", "cat", {"news.txt": f"{number}\n"})
    ann = clone("ann")
    ann.git("worktree", "add", "-q", "--detach", tmp_path / "second")
    ann.run("status")
    return ann


def add_branches(ann, numbers, start):
    import_commits(ann, [(f"old-{n}", start.format(n), f"Old {n}") for n in numbers])


@pytest.mark.parametrize(
    ("command", "start"),
    [
        ("status --all", "origin/main~{}"),
        ("status --all --offline", "origin/main~{}"),
        ("sync --all", "origin/main"),
        ("sync --all", "origin/release/1"),
    ],
)
def test_more_branches_start_no_more_processes(ann, command, start):
    add_branches(ann, range(3), start)
    few = git_commands(ann, *command.split())
    add_branches(ann, range(3, 7), start)

    assert len(git_commands(ann, *command.split())) <= len(few)


def test_more_branches_start_no_more_processes_in_the_ui(ann, monkeypatch, tmp_path):
    def count(numbers):
        import_commits(ann, [(f"old-{n}", f"origin/main~{n % 7}", f"Old {n}") for n in numbers])
        trace = tmp_path / f"trace-{numbers.stop}"
        with monkeypatch.context() as patch:
            patch.setenv("GIT_TRACE", str(trace))
            assert "Old " in use_ui(ann).screens[0]
        return trace.read_text().count("trace: built-in: git")

    few = count(range(3))

    # The screen is drawn once or twice more, depending on when the server's answer arrives.
    assert count(range(3, 43)) < few + 20


def test_each_branch_is_as_far_behind_as_git_counts(ann, origin):
    ann.git("merge", "-q", "--no-edit", "origin/topic")
    ann.git("push", "-q", "origin", "main")
    starts = {"old-0": "main", "old-1": "main~1", "old-2": "main~5", "old-3": "main^2"}
    import_commits(ann, [(name, ann.git("rev-parse", s), name) for name, s in starts.items()])

    stacks = ann.run("status", "--all", "--json").json["stacks"]

    assert {stack["branch"]: stack["behind"] for stack in stacks} == {
        name: int(ann.git("rev-list", "--count", f"{name}..main")) for name in starts
    }
