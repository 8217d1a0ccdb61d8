"""The whole week, on a real Gitea."""

from tests.day.week import play_the_week


class GiteaWeb:
    def __init__(self, origin):
        self.origin = origin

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


def test_a_week_of_review_ends_with_the_right_trunk_and_no_branch(ann, bob, clone, origin, layout):
    play_the_week(ann, bob, clone, GiteaWeb(origin), layout)
