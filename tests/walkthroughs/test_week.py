"""Whole weeks of work, on the sandbox."""

import pytest

from tools.harness.fortnight import play_the_fortnight
from tools.harness.jujutsu import Jj
from tools.harness.week import play_the_week
from tools.harness.week_of_switching import WithGit, WithJj, play_the_week_of_switching


class SandboxWeb:
    def __init__(self, origin):
        self.origin, self.tested = origin, set()

    def open(self, login, head, base, title):
        return self.origin.open_pull(login, head, base, title).number

    def approve(self, number, login):
        self.origin.review(number, login)

    def suggest(self, number, login, files):
        head = self.origin.pulls[number].head
        self.origin.commit(head, login, files, "Apply suggestion from review")

    def merge(self, number, login):
        title = f"{self.origin.pulls[number].title} (#{number})"
        self.origin.merge(number, login, "squash", title=title)

    def branches(self):
        return self.origin.branches()

    def states(self):
        return [pull.state for pull in self.origin.pulls.values()]

    def commit(self, branch, files):
        self.origin.commit(branch, "cat", files)

    def cut(self, branch):
        self.origin.set_branch(branch, "cat", "main")

    def files(self, branch):
        return self.origin.files(branch)

    def open_pulls(self):
        return {pull.number: (pull.title, pull.base) for pull in self.origin.open_pulls()}

    def run_ci(self):
        for head in {pull.head_sha for pull in self.origin.open_pulls()} - self.tested:
            self.origin.report_check(head, "test", "success")
            self.tested.add(head)


def test_a_teams_fortnight(clone, origin):
    play_the_fortnight(clone, SandboxWeb(origin))


def test_a_week_of_review_ends_with_the_right_trunk_and_no_branch(ann, bob, clone, origin, layout):
    play_the_week(ann, bob, clone, SandboxWeb(origin), layout)


@pytest.mark.parametrize("kind", ["fine-grained", "app", "actions"])
def test_the_week_under_each_other_kind_of_token(sandbox, bob, clone, origin, kind):
    login = "ann"
    if kind == "fine-grained":
        token = sandbox.fine_grained_token(login)
    elif kind == "actions":
        origin.settings.actions_open_pulls = True
        login, token = "github-actions[bot]", origin.actions_token()
    else:
        app = sandbox.add_app("weekly")
        app.install(origin)
        login, token = app.login, app.issue_token()

    def new_clone(_):
        developer = clone(login)
        developer.env["STACKTOOL_TOKEN"] = token
        return developer

    play_the_week(new_clone(login), bob, new_clone, SandboxWeb(origin), "chain")


def test_a_week_that_begins_with_branch_pull_requests(ann, origin):
    play_the_week_of_switching(ann, ann, SandboxWeb(origin), WithGit(ann))


@pytest.mark.parametrize("kind", ["colocated", "plain"])
def test_that_week_with_jj(ann, clone, origin, tools, kind):
    jj = Jj(ann, tools, kind)

    play_the_week_of_switching(ann, clone("ann"), SandboxWeb(origin), WithJj(jj))

    jj.assert_healthy()
