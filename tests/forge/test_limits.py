"""GitHub's limits and faults: every write happens once, and every wait has an end."""

import pytest

from stacktool import clock
from stacktool.errors import StacktoolError, UsageError
from stacktool.forge.protocol import DirectMerge, NewPull, PullEdit, Query
from stacktool.sandbox import (
    BAD_GATEWAY,
    DROP,
    GATEWAY_TIMEOUT,
    GRAPHQL_TIMEOUT,
    Fault,
    Latency,
    Limits,
    secondary_limit,
)
from tools.harness.hosts import chain


def titles(github):
    return [pull.title for pull in github.repo.pulls.values()]


def numbered(text, count):
    return [f"{text} {number}" for number in range(1, count + 1)]


@pytest.mark.parametrize("phase", ["before", "after"])
@pytest.mark.parametrize("fault", [DROP, BAD_GATEWAY, GRAPHQL_TIMEOUT], ids=["drop", "502", "slow"])
def test_each_write_happens_once_though_its_reply_is_lost(github, fault, phase):
    forge, repo = github.forge(), github.repo

    def despite_a_fault(write, *arguments, **options):
        def struck(call):
            return call.writes and (fault.status != 200 or call.kind == "graphql")

        github.sandbox.interceptors.clear()
        github.sandbox.trap(fault, phase=phase, match=struck)
        return write(*arguments, **options)

    one, two, three = despite_a_fault(forge.create_pulls, chain(github, 3))
    assert titles(github) == numbered("Change", 3)
    despite_a_fault(forge.edit_pulls, [PullEdit(two, "New", base="trunk", draft=True)])
    assert (repo.pulls[2].title, repo.pulls[2].base, repo.pulls[2].draft) == ("New", "trunk", True)
    posted = [despite_a_fault(forge.add_comment, 1, "Same words") for _ in range(2)]
    assert forge.comments(1) == posted
    despite_a_fault(forge.close_pull, three)
    assert repo.pulls[3].state == "closed"
    before, how = repo.tip("trunk"), DirectMerge("squash", "Change 1", "")
    commit = despite_a_fault(forge.merge_pull, one, head=one.head_sha, how=how)
    assert [one.sha for one in repo.history.between([before], repo.tip("trunk"))] == [commit]
    assert len(github.progress.waits) == (3 if fault.status == 200 else 6)


@pytest.mark.parametrize(
    "limits",
    [Limits(pulls_per_minute=2), Limits(creations_per_minute=2), Limits(mutations_per_request=2)],
    ids=["too quickly", "secondary", "resources"],
)
def test_a_batch_that_is_cut_short_goes_on_in_order(github, limits):
    wanted = chain(github, 23)
    github.sandbox.limits = limits
    assert [pull.number for pull in github.forge().create_pulls(wanted)] == list(range(1, 24))
    assert titles(github) == numbered("Change", 23)
    assert github.progress.waits


def test_only_the_edits_that_failed_are_sent_again_and_one_request_at_a_time(github):
    forge, sandbox = github.forge(), github.sandbox
    pulls = forge.create_pulls(chain(github, 12))
    sandbox.limits = Limits(mutations_per_request=2)
    sandbox.traffic.clear()
    forge.edit_pulls([PullEdit(pull, f"New {pull.number}") for pull in pulls])
    assert titles(github) == numbered("New", 12)
    assert [call.writes for call in sandbox.traffic] == [3, 3, 3, 3, 1, 1, 1, 1]
    sandbox.traffic.clear()
    sandbox.limits, sandbox.latency = Limits(), Latency(request=0.05)
    forge.edit_pulls([PullEdit(pull, body="") for pull in pulls])
    assert sandbox.traffic.most_at_once == 1


def test_creations_stay_under_eighty_a_minute_unasked(github):
    sha = github.commit("topic", {"a": "b"})
    for index in range(85):
        github.repo.set_branch(f"b{index}", "ann", sha)
    github.sandbox.limits = Limits(creations_per_minute=79)
    github.forge().create_pulls([NewPull(f"b{index}", "trunk", "Title", "") for index in range(85)])
    assert github.sandbox.traffic.write_count == len(github.repo.pulls) == 85
    assert github.progress.waits == [60]


@pytest.mark.parametrize("ask", [lambda f: f.read(Query()), lambda f: f.permission("bob")])
def test_the_primary_limit_is_awaited_unless_its_reset_is_far_off(github, ask):
    forge = github.forge()
    github.sandbox.limits = Limits(requests_per_hour=1)
    answer = ask(forge)
    with pytest.raises(StacktoolError, match="rate limit") as caught:
        ask(forge)
    assert "same command again in 61 min" in caught.value.hint
    assert github.progress.waits == []
    clock.sleep(3500)
    assert ask(forge) == answer
    assert github.progress.waits == [pytest.approx(101, abs=1)]


@pytest.mark.parametrize(
    ("fault", "waits"),
    [
        (secondary_limit(7), [7] * 8),
        (secondary_limit(7, status=429), [7] * 8),
        (secondary_limit(None, status=200), [60, 120, 240, 480]),
        (Fault(200, {"errors": [{"type": "RATE_LIMIT", "message": "No"}]}), [60, 120, 240, 480]),
        (BAD_GATEWAY, [1, 1, 2, 4, 8]),
        (DROP, [1, 2, 4, 8]),
    ],
)
def test_trouble_that_lasts_is_waited_for_as_told_and_then_given_up(github, fault, waits):
    github.sandbox.trap(fault, times=99)
    with pytest.raises(StacktoolError) as caught:
        github.forge().read(Query())
    assert (caught.value.exit_status, github.progress.waits) == (1, waits)
    assert "Run the same command again" in caught.value.hint


@pytest.mark.parametrize("fault", [GATEWAY_TIMEOUT, GRAPHQL_TIMEOUT])
def test_a_short_stack_whose_checks_time_out_is_read_in_halves(github, fault):
    forge = github.forge()
    forge.create_pulls(chain(github, 4))
    query = Query(pulls=frozenset(range(1, 5)), verdicts=True)
    whole = forge.read(query)
    github.sandbox.trap(fault, match=lambda call: call.document.count("...Verdicts") > 1, times=99)
    assert forge.read(query) == whole
    assert github.progress.waits == [1]


def test_an_apps_token_gets_some_seconds_to_become_known_and_no_more(github):
    app = github.sandbox.add_app("newcomer")
    app.install(github.repo)
    app.token_lag = 2
    assert github.forge(token=app.issue_token()).read(Query()).viewer == "newcomer[bot]"
    assert github.progress.waits == [1, 2]
    with pytest.raises(UsageError, match="does not accept the token"):
        github.forge(token="ghs_revoked").read(Query())
    assert github.progress.waits[2:] == [1, 2, 4]


def test_a_read_that_is_too_big_is_halved(github):
    forge = github.forge()
    forge.create_pulls(chain(github, 5))
    query = Query(pulls=frozenset(range(1, 6)), verdicts=True)
    whole = forge.read(query)
    too_big = Fault(200, {"errors": [{"type": "RESOURCE_LIMITS_EXCEEDED", "message": "Too much"}]})
    github.sandbox.trap(too_big, match=lambda call: call.document.count("(number:") > 2, times=99)
    assert forge.read(query) == whole
    assert github.progress.waits == []


def test_a_permission_403_is_not_retried(github):
    [wanted], forge = chain(github, 1), github.forge("eve")
    [pull] = github.forge().create_pulls([wanted])
    github.sandbox.traffic.clear()
    with pytest.raises(UsageError, match="may not edit #1"):
        forge.edit_pulls([PullEdit(pull, "Mine")])
    with pytest.raises(UsageError, match="may not label #1"):
        forge.add_labels(1, ["bug"])
    assert (len(github.sandbox.traffic.requests), github.progress.waits) == (2, [])


def test_a_branch_named_timeout_is_no_time_out(github):
    github.repo.set_branch("timeout", "ann", "trunk")
    with pytest.raises(StacktoolError, match="would not open"):
        github.forge().create_pulls([NewPull("timeout", "trunk", "Empty", "")])
    assert github.progress.waits == []
