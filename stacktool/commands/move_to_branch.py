"""`move --to`: take a change out of this stack, and put it on top of another local branch.

The commit keeps its trailers, and so its pull request. A submit of each branch does the rest.
"""

from shlex import quote

from stacktool.errors import Refused, UsageError
from stacktool.git import heads
from stacktool.read.branches import read_branches
from stacktool.read.landed import holds
from stacktool.read.naming import find_change
from stacktool.read.offline import offline_trunks, read_offline_stack
from stacktool.read.trunk_candidates import RemoteBranches, usual_trunk
from stacktool.rewrite.edit_list import EditList
from stacktool.rewrite.editor import Editor
from stacktool.stack.commits import short
from stacktool.stack.model import Change, Stack
from stacktool.stack.rewrites import Destination, Position, RewriteResult, branch_name
from stacktool.values import replace
from stacktool.workspace.settings import read_settings


def move_to_branch(editor: Editor, name: str, branch: str) -> RewriteResult:
    """Move a change to the top of the local `branch`, which is made on trunk if there is none.

    A new branch tracks that trunk, unless it is the usual one.
    """
    repo, start = editor.repo, editor.start()
    stack = read_offline_stack(repo, editor.memory, start)
    change, ref = find_change(repo, stack, name), heads.branch_ref(repo, branch)
    if ref == start.branch:
        raise UsageError(
            f"the change is in {branch} already", hint="Name another branch, or use `--top`."
        )
    trunk, tips = _trunk_of(editor, start, stack), repo.branches()
    if ref in tips:
        to = _onto_branch(editor, change, Position(ref, tips[ref]), trunk)
    else:
        _check_can_create(editor, branch, [*tips])
        to = Destination(ref, None, stack.merge_base)
    editing = EditList.of(repo.objects, start, stack, editor.memory)
    editing.send(change.commit.sha, to)
    plan = editing.plan("move")
    if change.link.number:
        here = "here and " if editing.live else ""
        note = f"#{change.link.number} follows when you run `stacktool submit` {here}in {branch}."
        plan = replace(plan, notes=(*plan.notes, note))
    if trunk and trunk != usual_trunk(repo, editor.memory) and not (to.tip or editor.dry_run):
        # Nothing else may tell a later submit which trunk the new branch was cut from.
        heads.set_upstream(repo, ref, read_settings(repo.config).remote, trunk)
    return editor.edit(plan)


def _trunk_of(editor: Editor, place: Position, stack: Stack) -> str | None:
    """Return a stack's trunk: that of its pull requests as last seen, or else the likeliest.

    None if the clone knows of no trunk.
    """
    return offline_trunks(editor.repo, editor.memory, [(place, stack.commits)])[0]


def _check_can_create(editor: Editor, branch: str, existing: list[str]) -> None:
    """Refuse a new branch whose name the remote has, or that git cannot keep beside `existing`."""
    repo, ref = editor.repo, f"refs/heads/{branch}"
    remote = read_settings(repo.config).remote
    if branch.removeprefix(f"{remote}/") in RemoteBranches(repo, editor.memory).tips:
        raise UsageError(
            f"{branch} is a branch of {remote}, and not one of your stacks",
            hint="Name a local branch. A new name puts the change on trunk by itself.",
        )
    for other in existing:
        if other.startswith(f"{ref}/") or ref.startswith(f"{other}/"):
            raise UsageError(
                f"git cannot make a branch {branch} while there is one called {branch_name(other)}",
                hint="Choose another name.",
            )


def _onto_branch(editor: Editor, change: Change, there: Position, trunk: str | None) -> Destination:
    """Return the top of an existing branch as the place for `change`, or refuse that branch.

    If that top is already an exact copy of the change, the place is its parent.
    """
    repo, ref, commit = editor.repo, there.branch or "", change.commit
    heads.check_free(repo, ref)
    if obstacle := heads.OtherWorktrees(repo).why_not_free(ref):
        raise Refused(f"{there.name} cannot be moved: {obstacle}", hint="Finish or abort that.")
    found = read_branches(repo, editor.memory, {ref: there.commit}, own=ref)
    if ref in found.others:
        raise Refused(
            f"{there.name} is no stack: it {found.others[ref]}", hint="Name another branch."
        )
    other = found.stacks[ref]
    if not other.local and there.name in RemoteBranches(repo, editor.memory).tips:
        raise Refused(
            f"{there.name} is your copy of the remote's branch, and has no stack",
            hint="To put the change on trunk by itself, give `--to` a new name.",
        )
    if (theirs := _trunk_of(editor, there, other)) != trunk and theirs and change.link.number:
        raise Refused(
            f"#{change.link.number} is headed for {trunk}, and {there.name} for {theirs}",
            hint="Once it has landed, "
            f"`stacktool backport {change.link.number} --onto {quote(theirs)}` copies it there.",
        )
    patch = commit.parents[0], commit.sha
    copies = [one.commit for one in other.local if _is_copy(one, change)]
    if copies == other.commits[-1:] != [] and copies[0].message == commit.message:
        # A move that was killed halfway has left the change on both branches.
        top = copies[0]
        if repo.objects.same_patch(patch, (top.parents[0], top.sha)):
            return Destination(ref, there.commit, top.parents[0])
    if copies or (
        holds(repo.objects, there.commit, patch) and not holds(repo.objects, patch[0], patch)
    ):
        raise Refused(
            f'{there.name} already has "{commit.title}"',
            details=[copy.label for copy in copies],
            hint="Name another branch. To take the change out of this one only, "
            f"run `git rebase --onto {short(patch[0])} {short(commit.sha)}`.",
        )
    return Destination(ref, there.commit, there.commit)


def _is_copy(one: Change, other: Change) -> bool:
    """Return whether two local commits are versions of one change."""
    if one.link.number and other.link.number:
        return one.link.number == other.link.number
    return one.is_version_of(other)
