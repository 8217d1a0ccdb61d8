"""Carries out a backport: submits a stack for each branch, and links to it from the originals.

The commits are built in memory, so it works in a bare clone and never disturbs a checkout.
"""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from stacktool.commands.backport.earlier import Links, link_to, read_links
from stacktool.commands.backport.originals import Original, read_originals
from stacktool.commands.backport.plan import BranchPlan, plan_branch, read_tips
from stacktool.errors import Denied, NotYet, Refused, StacktoolError
from stacktool.git import heads
from stacktool.policy.verdicts import listing
from stacktool.progress import Silent
from stacktool.rewrite.building import build_whole
from stacktool.rewrite.editors import editor_for, git_only
from stacktool.stack.rewrites import RewriteResult
from stacktool.submit.inputs import SubmitOptions
from stacktool.submit.run import submit
from stacktool.values import Value, replace
from stacktool.workspace.context import Context

BackportStatus = Literal[
    "planned", "opened", "already-open", "already-there", "conflict", "waiting"
]


class BackportedChange(Value, frozen=True):
    """One landed change, and how it stands with one branch."""

    number: int
    url: str
    title: str
    status: BackportStatus
    """`waiting` is for a change that is held up by the conflict of another."""
    backport_number: int | None = None
    backport_url: str | None = None


class BackportTarget(Value, frozen=True):
    """What a backport did for one branch."""

    branch: str
    changes: tuple[BackportedChange, ...]
    """In the order in which they landed."""
    conflicts: tuple[str, ...] = ()
    """The paths at which a change does not apply. Nothing is opened for the branch then."""
    command: str | None = None
    """The command that checks the conflict out, to be resolved."""


class BackportResult(Value, frozen=True):
    """What a backport did, or would do. The field names are those of `--json`."""

    targets: tuple[BackportTarget, ...]


def backport(
    context: Context, numbers: Sequence[int], branches: Sequence[str], *, dry_run: bool = False
) -> BackportResult:
    """Open a stack of these landed changes on each branch, and link to it from the originals.

    Raises `NotYet` at the end if a branch conflicts. An error carries the result so far.
    """
    plans, links = plan_backport(context, numbers, branches)
    targets: list[BackportTarget] = []
    try:
        for plan in plans:
            targets.append(open_stack(context, plan, dry_run=dry_run))
            if not dry_run:
                _link_from_originals(context, plan.originals, targets[-1], links)
        if stuck := [target for target in targets if target.conflicts]:
            raise conflict_error(stuck, NotYet)
    except StacktoolError as error:
        error.result = BackportResult(tuple(targets))
        raise
    return BackportResult(tuple(targets))


def plan_backport(
    context: Context, numbers: Sequence[int], branches: Sequence[str], asker: str | None = None
) -> tuple[list[BranchPlan], dict[int, Links]]:
    """Return the plan for each branch, and the links that each original has so far.

    `asker` is the person for whom the bot does this.
    """
    context.progress.step("Reading what has landed")
    tips = read_tips(context, branches)
    originals = read_originals(context, numbers)
    links = {one.number: read_links(context, one) for one in originals}
    return [plan_branch(context, originals, links, *pair, asker) for pair in tips.items()], links


def open_stack(context: Context, plan: BranchPlan, *, dry_run: bool = False) -> BackportTarget:
    """Submit the commits of a plan that has no conflict, and return how each change stands.

    That also finishes the user's earlier backports to the branch, if one was cut short.
    """
    target = _described(plan)
    is_new = any(change.status == "planned" for change in target.changes)
    named = (plan.open.get(one.number) for one in plan.originals)
    is_unfinished = any(one and one.is_own and not one.is_linked for one in named)
    if target.conflicts or not (is_new or is_unfinished):
        return target
    objects, history = context.repo.objects, context.repo.history
    build = plan.trial if dry_run else build_whole(objects, plan.rewrite, Silent(), dry_run=False)
    own = (one.commit.sha for one in plan.open.values() if one.commit and one.is_own)
    commits = [*(sha for sha in own if history.is_ancestor(sha, build.tip)), *build.line]
    if not commits:
        return target
    options = SubmitOptions(revisions=tuple(commits), whole_stack=False, base=plan.branch, new=True)
    submitted = submit(context.without_checkout(), options, dry_run=dry_run).changes
    if dry_run:
        return target
    new = iter(submitted[len(submitted) - len(build.line) :])
    changes = (
        replace(change, status="opened", backport_number=pull.number, backport_url=pull.url)
        if change.status == "planned" and (pull := next(new))
        else change
        for change in target.changes
    )
    return replace(target, changes=tuple(changes))


def _described(plan: BranchPlan) -> BackportTarget:
    """Return how each change stands with the plan's branch, before anything is opened."""
    trial, missing = plan.trial, [one.number for one in plan.missing]
    statuses: dict[int, BackportStatus] = {}
    for at, number in enumerate(missing):
        if at < len(trial.done) and not trial.done[at].after:
            statuses[number] = "already-there"
        elif trial.conflicts:
            statuses[number] = "conflict" if at == len(trial.done) else "waiting"
        else:
            statuses[number] = "planned"

    def row(original: Original) -> BackportedChange:
        """Return the row of the result for one change."""
        number, pull = original.number, original.pull
        change = BackportedChange(
            number, pull.url, pull.title, statuses.get(number, "already-there")
        )
        if not (earlier := plan.open.get(number)):
            return change
        copy = earlier.change.pull
        return replace(
            change, status="already-open", backport_number=copy.number, backport_url=copy.url
        )

    command = f"{_command_line(plan)} --checkout" if trial.conflicts else None
    return BackportTarget(plan.branch, tuple(map(row, plan.originals)), trial.conflicts, command)


def _command_line(plan: BranchPlan) -> str:
    """Return the command that backports the plan's changes to its branch alone."""
    numbers = " ".join(str(one.number) for one in plan.originals)
    return f"stacktool backport {numbers} --onto {shlex.quote(plan.branch)}"


def conflict_error(targets: Sequence[BackportTarget], kind: type[StacktoolError]) -> StacktoolError:
    """Return the error that names each branch with a conflict, and the command to resolve it."""

    def line(target: BackportTarget) -> str:
        """Return the sentences on one branch."""
        number = next(one.number for one in target.changes if one.status == "conflict")
        return f"#{number} conflicts in {listing(target.conflicts)}. Run `{target.command}`."

    return kind(
        f"the backport conflicts with {listing([target.branch for target in targets])}",
        details=map(line, targets),
        hint="Nothing was opened there. If it needs an earlier change, backport that one too.",
    )


def _link_from_originals(
    context: Context,
    originals: Iterable[Original],
    target: BackportTarget,
    links: Mapping[int, Links],
) -> None:
    """Comment on each original with a link to its backport, unless it has that link.

    A refused comment is only a notice.
    """
    for original, change in zip(originals, target.changes, strict=True):
        number = change.backport_number
        if not number or number in links[original.number]:
            continue
        context.admit([original.pull])
        try:
            context.forge.add_comment(original.number, link_to(target.branch, number))
        except (Refused, Denied) as refusal:
            # A conversation may be locked, and the backport is open all the same.
            context.progress.notice(
                f"#{original.number} has no link to #{number}: {refusal.message}."
            )


def check_out(
    context: Context, numbers: Sequence[int], branch: str, *, dry_run: bool = False
) -> RewriteResult:
    """Make the backport's commits on a new local branch, and stop there at a conflict.

    The branch tracks `branch`. Refuses if its name is taken, or nothing is left to backport.
    """
    repo, editor = context.repo, git_only(editor_for(context, dry_run=dry_run), "backport")
    editor.guard_against_hooks("backport")
    start = editor.start()
    [plan], _ = plan_backport(context, numbers, [branch])
    if not (plan.trial.line or plan.trial.conflicts):
        raise Refused(
            f"there is nothing left to backport to {branch}",
            hint=f"`{_command_line(plan)}` shows where each change is.",
        )
    name = f"backport-{plan.missing[0].number}-to-{branch.replace('/', '-')}"
    ref = heads.branch_ref(repo, name)
    if repo.resolve(ref):
        raise Refused(
            f"there is a branch {name} already",
            hint=f"Run `{heads.command_to_reach(repo, name)}` to go on, or delete it.",
        )
    if not dry_run:
        # Nothing else may tell the submit which trunk the new branch was cut from.
        heads.set_upstream(repo, ref, context.transport.name, branch)
    note = f"Run `stacktool submit`. Then `{_command_line(plan)}` links the originals to it."
    on_branch = replace(plan.rewrite, start=start, branch=ref, replaces=None)
    return editor.run(replace(on_branch, trunk=branch, notes=(note,)))
