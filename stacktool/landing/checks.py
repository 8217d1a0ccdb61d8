"""Gathers the evidence about a change's checks: which are still to come, and why others failed.

`policy/expected_checks.py` and `policy/triage.py` weigh it, for the gate, `status` and the bot
alike. A stack whose checks have all passed costs no request here.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from stacktool import clock
from stacktool.errors import Denied
from stacktool.policy.checks import is_named
from stacktool.policy.config import LandPolicy
from stacktool.policy.expected_checks import (
    PATIENCE,
    Expected,
    from_workflow,
    may_run,
    unanswered,
    usual_checks,
)
from stacktool.policy.triage import (
    Evidence,
    Failure,
    Tested,
    broken_on_trunk,
    failed_alike,
    suspects,
    triage,
)
from stacktool.policy.workflow_triggers import Workflow
from stacktool.stack.commits import short
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import Check, LandedChecks
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.workflows import read_workflow, workflow_files

_EARLIER_REVISIONS = 2
"""How many former heads to read the checks of. The last may have been replaced before its CI ran.
"""


def silent_checks(
    context: Context, stack: Stack, changes: Sequence[Submitted], *, on_trunk: bool = True
) -> dict[int, tuple[Expected, ...]]:
    """Return, by pull request, the checks that are expected and have not reported.

    With `on_trunk`, each is judged as if it targeted trunk, and otherwise by its present base.
    """
    pending, seen = [change for change in changes if change.is_pending], context.ci.checks
    if unread := {sha for change in pending for sha in _revisions_to_read(context, change)}:
        seen |= context.forge.past.checks(unread)
    seen |= {pull.head_sha: pull.checks for pull in stack.pulls if pull.checks}
    seen |= {change.pull.head_sha: change.pull.checks for change in pending}
    return {
        change.number: _Expectations(context, stack, change, on_trunk=on_trunk).silent()
        for change in pending
    }


def needs_trunk(
    context: Context, stack: Stack, changes: Sequence[Submitted], policy: LandPolicy
) -> bool:
    """Tell whether a workflow will run for one of `changes` only once that targets trunk."""
    found = (one for silent in silent_checks(context, stack, changes).values() for one in silent)
    awaited = (one for one in found if not is_named(policy.unstable_checks, one.as_check))
    return any(one.needs_trunk and one.is_certain for one in awaited)


def _earlier_revisions(change: Submitted) -> list[str]:
    """Return the ids of the last few revisions before the head, oldest first."""
    return [revision.sha for revision in change.revisions[-1 - _EARLIER_REVISIONS : -1]]


def _revisions_to_read(context: Context, change: Submitted) -> list[str]:
    """Return the earlier revisions whose checks the forge should be asked for.

    There are none if the head has long had checks, or if this command has seen those of one
    already.
    """
    shas = _earlier_revisions(change)
    has_settled = _has_had_checks_for(change, PATIENCE)
    return [] if has_settled or any(sha in context.ci.checks for sha in shas) else shas


def _has_had_checks_for(change: Submitted, seconds: float) -> bool:
    """Tell whether a check on the change's head started at least `seconds` ago."""
    starts = (check.order[0] for check in current_checks(change) if not check.skipped)
    return any(0 < start <= clock.now() - seconds for start in starts)


class _Expectations:
    """Works out which checks one change is going to get, from workflow files and from history."""

    def __init__(
        self, context: Context, stack: Stack, change: Submitted, *, on_trunk: bool
    ) -> None:
        self._context, self._stack, self._change = context, stack, change
        self._base = stack.trunk if on_trunk else change.pull.base
        self._checks = current_checks(change)
        self._objects, project = context.repo.objects, stack.view.project
        self._trunks_files = workflow_files(self._objects, stack.trunk_tip, project)
        self._own_files = workflow_files(self._objects, change.head, project)

    def silent(self) -> tuple[Expected, ...]:
        """Return the checks that the change is expected to get, and that have not reported."""
        found: dict[str, Expected] = {}
        for one in (*self._by_workflows(), *self._by_history()):
            found.setdefault(one.name, one)
        is_late = not all(one.is_certain for one in found.values()) and not self._is_young()
        return tuple(
            replace(one, is_overdue=is_late and not one.is_certain) for one in found.values()
        )

    @cached_property
    def _paths(self) -> list[str]:
        """The files that the change's patch touches."""
        return self._objects.changed_paths(*self._change.patch)

    @cached_property
    def _workflows(self) -> list[tuple[Workflow, Expected | None]]:
        """The workflows on trunk and in the change, each with the run to expect from it."""
        found = []
        for path, blob in (self._own_files | self._trunks_files).items():
            own, trunks = self._own_files.get(path), self._trunks_files.get(path)
            is_edited = own != trunks and path in self._paths
            workflow = read_workflow(self._objects, path, (own if is_edited else None) or blob)
            if workflow and is_edited:
                is_likely = own and may_run(workflow)
                found.append((workflow, Expected(workflow.name, False) if is_likely else None))
            elif workflow and trunks:
                found.append(
                    (workflow, self._expected_from_trunks(workflow, is_in_head=own == trunks))
                )
        return found

    def _expected_from_trunks(self, workflow: Workflow, *, is_in_head: bool) -> Expected | None:
        """Return the run that one of trunk's workflows is expected to give, or None if none.

        `is_in_head` says that the head has trunk's version of the file. Otherwise the head may have
        been pushed before that version landed, and the run is only likely.
        """
        is_filtered = not all(trigger.paths.is_open for trigger in workflow.triggers.values())
        paths = self._paths if is_filtered else ()
        expected = from_workflow(workflow, self._change.pull, self._base, paths)
        if expected and not (is_in_head or expected.needs_trunk):
            return replace(expected, is_certain=False)
        return expected

    def _by_workflows(self) -> list[Expected]:
        """Return the runs that workflow files promise, and that have not reported."""
        silent = [
            (workflow, expected)
            for workflow, expected in self._workflows
            if expected and not any(map(workflow.owns, self._checks))
        ]
        # Runs whose workflows the token may not see can only be counted.
        hidden = {check.source for check in self._checks if check.is_workflow_hidden}
        if sum(not expected.needs_trunk for _, expected in silent) <= len(hidden):
            silent = [(workflow, expected) for workflow, expected in silent if expected.needs_trunk]
        if not silent:
            return []
        disabled = self._context.ci.disabled_workflows(self._context.forge)
        return [
            replace(expected, is_certain=expected.is_certain and self._is_certain(workflow))
            for workflow, expected in silent
            if workflow.file not in (disabled or ())
        ]

    def _is_certain(self, workflow: Workflow) -> bool:
        """Tell whether a workflow will really run: it, or all CI, may be switched off."""
        landed = self._context.ci.lately_landed or ()
        earlier = [check for one in landed for check in one.checks]
        if self._context.ci.disabled_workflows(self._context.forge) is None:
            return any(map(workflow.owns, earlier))
        return not landed or any(check.workflow for check in earlier)

    def _by_history(self) -> Iterator[Expected]:
        """Yield the checks that other pull requests or earlier revisions got, and this head has
        not.
        """
        ci, stack = self._context.ci, self._stack
        # CI that runs only for trunk shows on the lowest change alone.
        others = (one.pull for one in stack.known.values() if one.number != self._change.number)
        on_trunk = (pull for pull in others if pull.base == stack.trunk)
        samples = [LandedChecks(p.base, (*ci.checks.get(p.head_sha, ()),)) for p in on_trunk]
        earlier = usual_checks([*(ci.lately_landed or ()), *samples], stack.trunk)
        earlier += (c for sha in _earlier_revisions(self._change) for c in ci.checks.get(sha, ()))
        return unanswered(filter(self._may_recur, earlier), self._checks)

    def _may_recur(self, check: Check) -> bool:
        """Tell whether an earlier check can run here too. Its workflow file decides, if any."""
        owners = [(one, expected) for one, expected in self._workflows if one.owns(check)]
        return not owners or any(expected for _, expected in owners)

    def _is_young(self) -> bool:
        """Tell whether the pull request was pushed to, opened or made ready within `PATIENCE`."""
        change, pull, then = self._change, self._change.pull, clock.now() - PATIENCE
        if pull.head_sha != change.head or pull.revised > then:
            return True
        if pull.updated <= then or _has_had_checks_for(change, PATIENCE):
            return False
        return self._context.forge.head_at(pull, then) != change.head


# Why checks have failed.
#
# A failed check costs one request for trunk's checks, and one more for the annotations if the
# same check has also failed further down.


def triage_changes(
    context: Context, stack: Stack, changes: Sequence[Submitted], policy: LandPolicy
) -> dict[int, tuple[Failure, ...]]:
    """Return, by pull request, each failed check with whose fault it is.

    The stack must have been read with `verdicts`.
    """
    unstable = policy.unstable_checks
    failing = {change.number: suspects(current_checks(change), unstable) for change in changes}
    merge_bases = {c.number: trunk_commit(stack, c) for c in changes if failing[c.number]}
    trunks = {sha: _checks_on(context, sha) for sha in set(merge_bases.values()) if sha}
    lower: dict[int, list[Tested]] = {}
    compared: set[str] = set()
    for change in changes:
        merge_base = merge_bases.get(change.number)
        trunk = [Tested(None, merge_base, trunks[merge_base])] if merge_base else []
        below = (Tested(c.number, c.head, current_checks(c)) for c in stack.path_to(change)[:-1])
        lower[change.number] = [*trunk, *below]
        for tested in lower[change.number]:
            if any(c.kind == "run" and failed_alike(c, tested) for c in failing[change.number]):
                compared |= {change.head, tested.sha}
    evidence = _read_failure_evidence(context, compared)
    return {
        change.number: triage(current_checks(change), lower[change.number], unstable, evidence)
        for change in changes
    }


def trunk_excuses(
    context: Context, stack: Stack, changes: Sequence[Submitted], policy: LandPolicy
) -> dict[tuple[int, str], str]:
    """Return an excuse, by pull request and check name, for each check that trunk fails alike.

    There are none unless the policy sets `excuse_broken_trunk`.
    """
    if not policy.excuse_broken_trunk:
        return {}
    failures = triage_changes(context, stack, changes, policy)
    return {
        (change.number, name): f"broken on trunk at {short(trunk_commit(stack, change) or '')}"
        for change in changes
        for name in broken_on_trunk(failures[change.number])
    }


def trunk_commit(stack: Stack, change: Submitted) -> str | None:
    """Return the trunk commit that the change's head is based on, if that is known."""
    return stack.graph.merge_base_with_trunk(change.head) if change.head in stack.graph else None


def current_checks(change: Submitted) -> tuple[Check, ...]:
    """Return the checks on the head of an open change that has not landed, and otherwise none.

    A pull request that trails its branch has none, since it shows those of an older revision.
    """
    is_current = change.is_pending and change.pull.head_sha == change.head
    return change.pull.checks if is_current else ()


def _checks_on(context: Context, sha: str) -> list[Check]:
    """Ask the forge for the checks on a commit. Return none if the token may not see them."""
    try:
        return context.forge.commit_checks(sha)
    except Denied:
        return []


def _read_failure_evidence(context: Context, commits: set[str]) -> Mapping[int, Evidence]:
    """Ask the forge what the failed runs on these commits say about themselves, by run id."""
    return context.forge.evidence(commits) if commits else {}
