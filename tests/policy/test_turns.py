"""The steps of a landing, without git or a server."""

import pytest
from msgspec.structs import replace

from stacktool.errors import Refused
from stacktool.policy.backoff import Backoff
from stacktool.policy.config import LandPolicy
from stacktool.policy.merge_steps import (
    Attempts,
    GiveUp,
    Halt,
    InNativeStack,
    Rebase,
    Refusal,
    Turn,
    next_step,
)
from stacktool.policy.routes import WAKE_NOTE, Route, TrunkFacts
from stacktool.policy.verdicts import Reason, Verdict
from stacktool.stack.commits import Commit, Identity
from stacktool.stack.model import Submitted
from stacktool.stack.pulls import Project, PullRequest, TrunkRules
from stacktool.stack.revisions import Record, Revision

ANN = Identity("Ann", "ann@example.com", "1 +0000")
HEAD = "gh/ann/2/head"
UNAPPROVED, SILENT, FAILED = (
    Reason(kind, "", "") for kind in ("approvals", "check-missing", "check-failed")
)


def turn(*reasons, method="merge", strict=False, pull=(), change=(), **facts):
    """By default, of a change that stands on an older commit of trunk, and is ready."""
    project = Project("acme/app", "", "main", "write", frozenset({"squash"}), False, 2)
    rules = TrunkRules(strict=strict)
    trunk = TrunkFacts("main", "tip", project, rules, LandPolicy(), "ann", signs=False)
    request = PullRequest(2, "id", "url", "open", "B", "", "ann", "main", HEAD, "head")
    submitted = Submitted(replace(request, **dict(pull)), "head", "old", None, "chain", ANN)
    submitted = replace(submitted, **{"base_is_on_trunk": True, **dict(change)})
    return Turn(submitted, Route(trunk, method, "", "squash"), verdict=Verdict(reasons), **facts)


RETARGETED = {
    "revisions": (
        Revision(
            Commit("head", "tree", ("old",), ANN, "Update\n"),
            "old",
            Record(HEAD, "old", "gh/ann/1/head", "main"),
        ),
    )
}
STACKED = {"pull": {"base": "gh/ann/1/head"}, "change": {"base_is_on_trunk": False}}


@pytest.mark.parametrize(
    ("state", "step"),
    [
        (turn(), "merge"),
        (turn(FAILED, change={"landed": "tip"}), "done"),
        (turn(pull={"queued": True}), "await-queue"),
        (turn(attempts=Attempts(was_queued=True)), "await-queue-result"),
        (turn(FAILED, pull={"head_sha": "older"}), "await-head"),
        (turn(placement=InNativeStack(), **STACKED), "await-head"),
        (turn(pull={"draft": True}), "mark-ready"),
        (turn(FAILED, **STACKED), Halt((FAILED,))),
        (turn(UNAPPROVED), Halt((UNAPPROVED,))),
        (turn(UNAPPROVED, attempts=Attempts(writes=1)), Halt((UNAPPROVED,), approvals_lapsed=True)),
        (turn(SILENT, **STACKED), Rebase("tip")),
        (turn(squashes_exactly=True, change={"base_is_on_trunk": False}), "merge"),
        (turn(strict=True), Rebase("tip")),
        (turn(method="queue"), Rebase("old", flatten=True)),
        (turn(method="queue", is_flat=True), "merge"),
        (turn(placement=InNativeStack(is_linear=False)), Rebase("tip")),
        (turn(SILENT), "await-checks"),
        (turn(SILENT, change=RETARGETED), Rebase("old", note=WAKE_NOTE)),
        (turn(SILENT, has_new_head=True), "await-ci"),
        (turn(endangers_others=True), "park-others"),
    ],
)
def test_the_next_step(state, step):
    assert next_step(state) == step


def test_an_ordinary_branch_in_a_fork_is_not_brought_up_to_date_for_its_author():
    step = next_step(turn(strict=True, pull={"head": "fix", "fork": "eve/app"}))

    assert [reason.kind for reason in step.reasons] == ["behind"]


def refused(*, trunk_tip="tip", was_behind=False, had_new_head=False):
    return Attempts(1, refusal=Refusal(Refused("no"), trunk_tip, was_behind, had_new_head))


@pytest.mark.parametrize(
    ("state", "step"),
    [
        (turn(attempts=refused()), GiveUp("merge")),
        (turn(attempts=refused(trunk_tip="older")), "merge"),
        (turn(attempts=refused(), change={"landed": "tip"}), "done"),
        (turn(attempts=refused(was_behind=True), strict=None), "assume-strict"),
        (turn(attempts=refused(had_new_head=True)), "await-mergeable"),
        (turn(attempts=Attempts(writes=20)), GiveUp("merge")),
        (turn(SILENT, patience=None), GiveUp("await-checks")),
        (turn(SILENT, patience=Backoff(60, began=0), now=61), GiveUp("await-checks")),
    ],
)
def test_whether_to_try_again(state, step):
    assert next_step(state) == step


@pytest.mark.parametrize(
    ("state", "wait", "seconds", "then"),
    [
        (turn(pull={"head_sha": "older"}), "await-head", 90, GiveUp("await-head")),
        (turn(SILENT, has_new_head=True), "await-ci", 30, "await-checks"),
        (
            turn(attempts=Attempts(was_queued=True)),
            "await-queue-result",
            7,
            GiveUp("await-queue-result"),
        ),
    ],
)
def test_each_wait_for_the_forge_comes_to_an_end(state, wait, seconds, then):
    while (step := next_step(state)) == wait:
        attempts = state.attempts.after(step, state.now)
        state = replace(state, attempts=attempts, now=state.now + state.pause(step))

    assert (state.now, step) == (pytest.approx(seconds), then)
