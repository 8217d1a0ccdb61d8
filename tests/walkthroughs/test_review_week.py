"""The author's and the reviewer's week, on the sandbox."""

from types import SimpleNamespace

from tools.harness.review_week import play_the_review


def test_a_review_from_request_to_trunk_without_a_browser(ann, bob, origin, layout):
    def report(number, passed):
        origin.report_check(origin.pulls[number].head, "test", "success" if passed else "failure")

    origin.add_ruleset("main", approvals=1, resolve_threads=True)
    play_the_review(ann, bob, SimpleNamespace(report=report), resolves=True)
