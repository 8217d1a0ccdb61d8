"""Whole weeks of work, on a real Gitea."""

import pytest

from tools.harness.fortnight import play_the_fortnight
from tools.harness.week import play_the_week
from tools.harness.week_of_switching import WithGit, play_the_week_of_switching


class GiteaWeb:
    def __init__(self, origin):
        self.origin, self.tested = origin, {None}

    def open(self, login, head, base, title):
        pull = {"head": head, "base": base, "title": title}
        return self.origin.call("POST", "pulls", pull, login=login).json()["number"]

    def approve(self, number, login):
        self.origin.review(number, login)

    def suggest(self, number, login, files):
        self.origin.commit(self.origin.pull(number).head, login, files)

    def merge(self, number, login):
        self.origin.merge(number, login)

    def branches(self):
        return self.origin.branches()

    def states(self):
        return [pull.state for pull in self.origin.pulls.values()]

    def commit(self, branch, files):
        self.origin.commit(branch, "cat", files)

    def cut(self, branch):
        self.origin.call("POST", "branches", {"new_branch_name": branch, "old_ref_name": "main"})

    def files(self, branch):
        paths = self.origin.git("ls-tree", "-r", "--name-only", branch).split()
        return {path: self.origin.git("show", f"{branch}:{path}") + "\n" for path in paths}

    def open_pulls(self):
        return {pull.number: (pull.title, pull.base) for pull in self.origin.open_pulls()}

    def run_ci(self):
        tips = self.origin.branches()
        for head in {tips.get(pull.head) for pull in self.origin.open_pulls()} - self.tested:
            self.origin.report_status(head, "test")
            self.tested.add(head)


def test_a_teams_fortnight(clone, origin):
    play_the_fortnight(clone, GiteaWeb(origin))


@pytest.mark.long
def test_a_week_of_review_ends_with_the_right_trunk_and_no_branch(ann, bob, clone, origin, layout):
    play_the_week(ann, bob, clone, GiteaWeb(origin), layout)


@pytest.mark.long
def test_a_week_that_begins_with_branch_pull_requests(ann, origin):
    play_the_week_of_switching(ann, ann, GiteaWeb(origin), WithGit(ann))
