"""`restack`: put what plain git has left behind back on top, in this branch and in the others."""

from stacktool.git import heads
from stacktool.policy.verdicts import listing
from stacktool.progress import Silent
from stacktool.read.branches import stack_of
from stacktool.read.offline import numbers_in, read_offline_stack
from stacktool.read.trunk_candidates import trunk_tips
from stacktool.read.versions import DETACHED, Versions, read_versions
from stacktool.rewrite.building import build_whole
from stacktool.rewrite.dependents import Followed, is_copy, moved_onto, staying
from stacktool.rewrite.edit_list import EditList
from stacktool.rewrite.git_editor import GitEditor
from stacktool.stack.commits import short
from stacktool.stack.model import Stack
from stacktool.stack.rewrites import (
    Position,
    Rewrite,
    RewriteResult,
    branch_name,
    check_straight,
    in_place,
)
from stacktool.values import replace


def restack(editor: GitEditor) -> RewriteResult:
    """Do the first of these that is due: rejoin the branch, squash fixups, or catch up.

    To catch up is to move branches onto the newest versions of the changes that they stand on.
    """
    start = editor.start(is_restacked=False)
    if plan := plan_rejoining(editor):
        return editor.edit(replace(plan, restacks_others=True))
    versions = read_versions(editor.repo, editor.memory, start)
    stack = versions.stacks.get(versions.current, Stack(()))
    editing = EditList.of(editor.repo.objects, start, stack, editor.memory)
    editing.autosquash()
    for stray in editing.stray_fixups():
        editor.progress.notice(
            f"{stray.label} names no change of this stack. Run `stacktool fold {short(stray.sha)} "
            f"--into OTHER`, or `stacktool amend {short(stray.sha)} --title TITLE`."
        )
    if len(editing.live) < len(editing.steps):
        return editor.edit(replace(editing.plan("restack"), restacks_others=True))
    return editor.edit(_catching_up(editor, start, versions))


def plan_rejoining(editor: GitEditor) -> Rewrite | None:
    """Plan to rebase the rest of the branch onto a `HEAD` that git has moved in mid-stack.

    Return None if git has not moved it.
    """
    repo = editor.repo
    start = heads.place(repo)
    if not (left_at := start.left):
        return None
    stack = read_offline_stack(repo, editor.memory, start)
    lost = set(repo.history.between([start.head], [left_at]))
    upper = repo.history.between([left_at], [start.commit])
    lower = repo.history.between([stack.merge_base, *trunk_tips(repo, editor.memory)], [start.head])
    joined = stack_of(repo, [*lower, *upper], start.commit)
    check_straight(joined.commits[: len(lower)], start.name)
    editing = EditList.of(repo.objects, start, joined, editor.memory)
    if not lower:
        editing.onto = start.head
    for old in (commit for commit in stack.commits if commit.sha in lost and lower):
        alike = [c for c in map(repo.objects.commit, lower) if c.author == old.author]
        # A script makes many commits in one second, so the title has to tell those apart.
        heirs = [c for c in alike if c.title == old.title] or (alike if len(alike) == 1 else [])
        if heir := lower[-1] if old.sha == left_at else next((c.sha for c in heirs), None):
            editing.stand_in(heir, old.sha)
    editing.autosquash()
    kept = numbers_in(joined.local)
    gone = [f"#{number}" for number in reversed(numbers_in(stack.local)) if number not in kept]
    notes = (f"{start.name} no longer has {listing(gone)}.",) if gone else ()
    plan = editing.plan("restack")
    return replace(plan, notes=(*plan.notes, *notes))


def _catching_up(editor: GitEditor, start: Position, versions: Versions) -> Rewrite:
    """Plan to move each related branch onto the newest versions of the changes it shares.

    Each move can make another branch out of date, so it goes on until none is.
    """
    repo, current = editor.repo, versions.current
    related = [current, *versions.sharing(current)]
    refs = related if versions.stacks.get(current, Stack(())).local else [*versions.stacks]
    plan, followed, stuck = in_place("restack", start, start.commit, []), Followed(), set()
    copies = []
    for _ in range(len(refs) * max((len(s.local) for s in versions.stacks.values()), default=0)):
        behind = ((ref, versions.catch_up(ref)) for ref in refs if ref not in stuck)
        ref, move = next(((ref, move) for ref, move in behind if move), ("", None))
        if not move:
            break
        old, onto = versions.stacks[ref], move.onto.commit.sha
        if ref == current:
            # Its lower commits are not rebuilt, so whoever stood on one goes to the top.
            is_kept = any(change.commit.sha == start.at for change in move.own)
            plan = replace(moved_onto(repo, start, onto, move.own), to_top=not is_kept)
            build = build_whole(repo.objects, plan, Silent(), dry_run=editor.dry_run)
            tip = None if build.conflicts else build.tip
        elif not editor.updates_refs and (not move.own or is_copy(repo, ref, old, ())):
            copies.append(branch_name(ref) or "")
            tip = None
        else:
            moved = moved_onto(repo, Position(ref, old.tip or ""), onto, move.own)
            tip = None if ref == DETACHED else followed.rebuild(repo, moved, dry_run=editor.dry_run)
        if tip:
            shas = repo.history.between(versions.branches.trunks, [tip])
            versions.move(ref, stack_of(repo, shas, tip))
        else:
            stuck.add(ref)
    notes = (*followed.notes, *staying(copies), *_divergences(versions))
    return replace(plan, others=followed.moves, notes=notes)


def _divergences(versions: Versions) -> list[str]:
    """Return a note for each change that was edited both in this branch and in another."""
    found = versions.diverged(versions.current) if versions.current in versions.stacks else ()
    return [
        f'"{change.commit.title}" was edited both here and in {branch_name(other)}. '
        "Each keeps its version, until you make the two alike with `stacktool amend`."
        for change, other in found
    ]
