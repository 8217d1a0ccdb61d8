"""Real input: this project's own commits."""

from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[3]


def test_ten_of_our_own_commits_amended_reordered_and_landed(ann, origin, layout):
    log = ann.git("-C", PROJECT, "rev-list", "--reverse", "--first-parent", "HEAD", check=False)
    if len(log.split()) < 11:
        pytest.skip("needs a clone of this project with its history")
    first, *ten = log.split()[:11]
    ann.git("fetch", "-q", PROJECT, "HEAD")
    ann.git("read-tree", "-u", "--reset", first)
    ann.git("commit", "-q", "-m", "Start from the first commit")
    ann.git("push", "-q", "origin", "HEAD:main")
    ann.git("cherry-pick", *ten)
    ann.run("submit")

    titles = ann.titles()
    ann.amend(titles[4], {"NOTES.md": "An afterthought.\n"})
    ann.run("submit")

    def paths(title):
        return set(ann.git("show", "--format=", "--name-only", ann.sha(title)).splitlines())

    at = next(at for at in range(9) if not paths(titles[at]) & paths(titles[at + 1]))
    titles[at : at + 2] = titles[at + 1], titles[at]
    ann.reorder(*titles)
    ann.run("submit")
    ann.run("land")

    assert ann.trunk_tree() == ann.tree()
    assert [title.rpartition(" (#")[0] for title in ann.trunk_log()[1:]] == titles
    assert {pull.state for pull in origin.pulls.values()} == {"merged"}
