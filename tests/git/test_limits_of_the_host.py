"""What a user sees when the host caps pushes, renames the repository or limits requests."""

from stacktool.sandbox import Fault, Limits, primary_limit, secondary_limit
from tests.git.road import prepare, travel


def test_the_lowest_cap_on_the_refs_of_a_push(origin, clone, layout):
    prepare(origin)
    origin.settings.max_refs_per_push, origin.settings.head_lag = 2, 1

    travel(clone("ann"))


def test_a_renamed_repository_keeps_its_stacks(ann, origin):
    ann.submit("A", "B")
    origin.rename(f"{origin.full_name}-renamed")
    ann.amend("A")

    ann.submit("C")
    assert ann.open_pull_requests() == ["#1 A", "#2 B", "#3 C"]

    ann.git("remote", "set-url", "origin", origin.clone_url)
    ann.amend("B")
    ann.run("submit")
    assert ann.open_pull_requests() == ["#1 A", "#2 B", "#3 C"]
    ann.run("land")
    assert ann.trunk_log() == ["A (#1)", "B (#2)", "C (#3)"]


def test_landing_under_the_old_name(ann, origin):
    ann.submit("A", "B")
    origin.rename(f"{origin.full_name}-renamed")

    ann.run("land")

    assert ann.trunk_log() == ["A (#1)", "B (#2)"]


def test_a_rate_limit_is_waited_out_in_plain_sight(sandbox, ann):
    sandbox.trap(secondary_limit(retry_after=45), match=lambda call: call.is_api and call.writes)

    said = ann.submit("A", "B").stderr

    assert said == "GitHub asks to slow down (45 s)\n"
    assert ann.open_pull_requests() == ["#1 A", "#2 B"]


def test_pull_requests_that_come_too_quickly_still_open_in_order(sandbox, ann):
    sandbox.limits = Limits(pulls_per_minute=2)

    ann.submit(*"ABCDE")

    assert ann.open_pull_requests() == ["#1 A", "#2 B", "#3 C", "#4 D", "#5 E"]


def test_a_long_limit_ends_with_the_way_to_resume(sandbox, ann):
    ann.stack("A", "B")
    limit = primary_limit(sandbox.clock.now() + 3000, graphql=True)
    sandbox.trap(limit, match=lambda call: "updatePullRequest" in call.names, times=float("inf"))

    said = ann.run("submit", status=1).stderr

    assert "Run the same command again in 5" in said
    sandbox.reset()
    ann.run("submit")
    assert ann.table(1) == ["#2", "__->__ #1"]


def test_git_tries_again_while_an_apps_token_is_too_new(ann, origin, sandbox):
    origin.settings.actions_open_pulls = True
    ann.env["STACKTOOL_TOKEN"] = origin.actions_token()
    refusal = Fault(401, "Invalid token", {"www-authenticate": 'Basic realm="GitHub"'})
    trap = sandbox.trap(refusal, match=lambda call: call.kind == "push")

    ann.submit("A")

    assert trap.sprung
    assert ann.open_pull_requests() == ["#1 A"]
