"""`sync --all`: every local stack in one go, without checking any of them out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from shlex import quote
from typing import Literal

from stacktool.commands.sync import (
    SyncOptions,
    forget_landed,
    note_trunk,
    plan_sync,
)
from stacktool.errors import NotYet, Refused
from stacktool.git.heads import OtherWorktrees, command_to_reach
from stacktool.policy.verdicts import listing
from stacktool.read.landed import holds
from stacktool.read.local import read_local_stacks
from stacktool.read.pairing import with_commits
from stacktool.read.purged import TrunkPast
from stacktool.read.trunk_candidates import RemoteBranches
from stacktool.read.trunk_evidence import trunks_among
from stacktool.read.versions import DETACHED, Versions, read_versions
from stacktool.rewrite.building import build_whole, rows
from stacktool.rewrite.dependents import with_resolutions
from stacktool.rewrite.editors import editor_for, git_only
from stacktool.rewrite.git_editor import GitEditor
from stacktool.stack.locating import pull_from
from stacktool.stack.model import Stack
from stacktool.stack.pulls import View
from stacktool.stack.rewrites import (
    BranchMove,
    Position,
    Rewrite,
    RewrittenChange,
    branch_name,
    in_place,
    successors,
)
from stacktool.stack.trunk_evidence import TrunkEvidence
from stacktool.values import Value, field, replace
from stacktool.workspace.context import Context

Outcome = Literal[
    "rebased", "fast-forwarded", "unchanged", "deleted", "landed", "conflict", "skipped"
]


class SyncedBranch(Value, frozen=True):
    branch: str
    outcome: Outcome
    """One that has wholly landed is `deleted`, or else stays as it was."""
    before: str
    after: str | None
    """None if it was deleted, and in a dry run that would make new commits."""
    trunk: str | None = None
    changes: tuple[RewrittenChange, ...] = ()
    conflicts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class SyncAllResult(Value, frozen=True):
    branches: tuple[SyncedBranch, ...]


class _Planned(Value, frozen=True):
    """What `sync --all` will report for one branch, and the rewrite to carry out, if any."""

    shown: SyncedBranch
    plan: Rewrite | None = None
    tip: str | None = None
    rewritten: dict[str, str] = field(default_factory=dict)


def sync_all(
    context: Context,
    options: SyncOptions,
    *,
    dry_run: bool,
    may_delete: Callable[[Sequence[str]], bool],
) -> SyncAllResult:
    """Rebase every local stack onto its trunk, and report what became of each branch.

    `may_delete` is asked whether to delete the branches that have wholly landed. A branch that
    conflicts stays as it is, and `NotYet` is raised once the others have moved.
    """
    editor = git_only(editor_for(context, dry_run=dry_run, update_refs=False), "sync --all")
    start = editor.start()
    context.progress.step("Reading the stacks")
    planned = dict(_plan(context, start, options, dry_run))
    landed = [ref for ref, one in planned.items() if one.shown.outcome == "landed"]
    if landed and may_delete([branch_name(ref) or "" for ref in landed]):
        for ref in landed:
            planned[ref] = _Planned(replace(planned[ref].shown, outcome="deleted", after=None))
    _apply(editor, start, planned)
    result = SyncAllResult(tuple(one.shown for one in planned.values()))
    if (stuck := [one.branch for one in result.branches if one.conflicts]) and not dry_run:
        way = command_to_reach(context.repo, stuck[0])
        error = NotYet(
            f"{listing(stuck)} could not be rebased without conflicts",
            hint=f"To resolve them, run `{way}` and `stacktool sync`.",
        )
        error.result = result
        raise error
    return result


def _plan(
    context: Context, start: Position, options: SyncOptions, dry_run: bool
) -> Iterator[tuple[str, _Planned]]:
    """Read all local stacks from the forge, and yield each branch's ref with its plan.

    Unless it is a dry run, the clone also forgets what has landed, and notes each trunk.
    """
    repo, versions = context.repo, read_versions(context.repo, context.memory, start)
    own = {ref: stack for ref, stack in versions.stacks.items() if stack.local and ref != DETACHED}
    others, tips = versions.branches.others, repo.branches()
    names = [branch_name(ref) or "" for ref in others if ref != DETACHED]
    stacks, usual = read_local_stacks(context, own, trunk=options.base, heads=names)
    trunks = {f"refs/heads/{stack.trunk}": stack for stack in (*stacks.values(), usual)}
    if not dry_run:
        forget_landed(context, stacks.values())
        for stack in trunks.values():
            note_trunk(context, stack)
    read = stacks | {
        ref: with_commits(
            context,
            replace(stack, top=None, ambiguous_trunk=None, trunk_evidence=TrunkEvidence()),
            tips[ref],
        )
        for ref, stack in trunks.items()
        if ref in tips and ref not in own and ref not in others
    }
    worktrees, past = OtherWorktrees(repo), TrunkPast(context)
    for ref, tip in tips.items():
        shown = SyncedBranch(branch_name(ref) or "", "skipped", tip, tip)
        if ref not in read and ref not in others:
            continue
        if obstacle := worktrees.why_not_free(ref):
            yield ref, _Planned(replace(shown, notes=(f"{obstacle[0].upper()}{obstacle[1:]}.",)))
        elif ref in others:
            has_landed = ref not in (start.branch, *trunks) and _was_merged(
                context, usual.view, shown
            )
            why = replace(shown, notes=(f"It {others[ref]}.",))
            yield ref, _Planned(replace(shown, outcome="landed") if has_landed else why)
        else:
            here = start if ref == start.branch else Position(ref, tip)
            stays = ref in (start.branch, *trunks)
            yield (
                ref,
                _plan_branch(
                    context,
                    versions,
                    past,
                    here,
                    read[ref],
                    options,
                    shown,
                    stays=stays,
                    dry_run=dry_run,
                ),
            )


def _plan_branch(
    context: Context,
    versions: Versions,
    past: TrunkPast,
    here: Position,
    stack: Stack,
    options: SyncOptions,
    shown: SyncedBranch,
    *,
    stays: bool,
    dry_run: bool,
) -> _Planned:
    """Rebase one branch in memory, and return the outcome without moving any ref.

    A branch that `stays` is never marked as landed, and so is never deleted.
    """
    objects = context.repo.objects
    try:
        plan = with_resolutions(plan_sync(context, here, stack, options, past), versions)
        build = build_whole(objects, plan, context.progress, dry_run=dry_run)
    except Refused as refusal:
        ways = refusal.details if stack.trunk_evidence.rival or stack.ambiguous_trunk else ()
        why = f"{refusal.sentence} Switch to it. {' '.join(ways) or refusal.hint}"
        return _Planned(replace(shown, notes=(why,)))
    shown = replace(shown, trunk=stack.trunk, changes=rows(objects, plan, build, dry_run=dry_run))
    if build.conflicts:
        return _Planned(replace(shown, outcome="conflict", changes=(), conflicts=build.conflicts))
    if (
        build.tip == plan.onto
        and not options.base
        and (release := _possible_backport_trunk(context, stack))
    ):
        why = (
            f"{stack.trunk} has its work, but it was never submitted, and may be a backport. "
            f"Switch to it, and run `stacktool submit --base {quote(release)}` or `stacktool sync`."
        )
        return _Planned(replace(shown, trunk=None, changes=(), notes=(why,)))
    shown = replace(shown, notes=plan.notes)
    if build.tip == plan.onto and not stays:
        return _Planned(replace(shown, outcome="landed"))
    if build.tip == here.commit:
        return _Planned(replace(shown, outcome="unchanged"))
    after = None if dry_run and build.tip != plan.onto else build.tip
    shown = replace(shown, outcome="rebased" if plan.steps else "fast-forwarded", after=after)
    return _Planned(shown, plan, build.tip, successors(plan, build))


def _possible_backport_trunk(context: Context, stack: Stack) -> str | None:
    """Return another trunk that an unsubmitted stack may be a backport for, or None.

    Such a trunk has the commit under the stack, and lacks the stack's work.
    """
    if all(change.link.source for change in stack.local):
        return None
    repo, tips = context.repo, RemoteBranches(context.repo, context.memory).tips
    names = tips.keys() & repo.history.remote_branches_with(stack.merge_base)
    patch = stack.merge_base, stack.commits[-1].sha
    lacking = [
        name
        for name in names - {stack.trunk, stack.view.project.default_branch}
        if not holds(repo.objects, tips[name], patch)
    ]
    return min(trunks_among(context, lacking)[1], default=None) if lacking else None


def _was_merged(context: Context, view: View, branch: SyncedBranch) -> bool:
    """Return whether all of an ordinary branch went to trunk with its merged pull request.

    A trunk can have such a pull request too, as `develop` has after a release, and does not count.
    """
    pull, history = pull_from(branch.branch, view.pulls), context.repo.history
    if not (pull and view.trunk_tip and pull.state == "merged" and pull.merge_commit):
        return False
    if context.repo.objects.missing([pull.head_sha]):
        return False
    is_on_trunk = not history.outside(view.trunk_tip, [pull.merge_commit])
    if not (is_on_trunk and history.is_ancestor(branch.before, pull.head_sha)):
        return False
    return not trunks_among(context, [branch.branch])[1]


def _apply(editor: GitEditor, start: Position, planned: dict[str, _Planned]) -> None:
    """Move and delete all planned branches as one rewrite.

    If the user's files are in the way of the current branch, only that branch is skipped. Its entry
    in `planned` is then replaced.
    """
    others = {ref: one for ref, one in planned.items() if ref != start.branch}
    moves: Mapping[str, BranchMove] = {
        ref: (one.shown.before, one.tip)
        for ref, one in others.items()
        if one.tip or one.shown.outcome == "deleted"
    }
    rest = replace(in_place("sync", start, start.commit, []), others={**moves})
    own = planned.get(start.branch or "")
    try:
        editor.run(replace(own.plan, others=rest.others) if own and own.plan else rest)
    except Refused as refusal:
        if not (own and own.plan and start.branch):
            raise
        why = (refusal.sentence, *refusal.details)
        planned[start.branch] = _Planned(
            SyncedBranch(start.name, "skipped", start.commit, start.commit, notes=why)
        )
        editor.run(rest)
    if not editor.dry_run:
        editor.repo.announce(
            {old: new for one in others.values() for old, new in one.rewritten.items()}
        )
