"""Carries out a plan through jj's own commands, so that every change keeps its change id."""

from collections.abc import Mapping
from itertools import pairwise
from uuid import uuid4

from stacktool.errors import NotYet, Refused
from stacktool.git import heads
from stacktool.git.jujutsu import Jujutsu
from stacktool.git.objects import Objects
from stacktool.git.repository import Repository
from stacktool.rewrite.building import draft_of
from stacktool.stack.rewrites import (
    Build,
    Rewrite,
    RewriteResult,
    RewrittenChange,
    Step,
    branch_name,
)
from stacktool.values import replace

_PASSING = "refs/heads/stacktool-passing"

_INSTEAD = {
    "amend": "jj squash --into CHANGE",
    "absorb": "jj absorb",
    "move": "jj rebase -r CHANGE --insert-after OTHER",
    "fold": "jj squash -r CHANGE",
    "drop": "jj abandon CHANGE",
    "split": "jj split -r CHANGE",
    "restack": "jj log",
    "run --fix": "jj fix",
    "ui": "jj log",
    "up": "jj next --edit",
    "down": "jj prev --edit",
    "top": "jj new 'heads(@::)'",
    "bottom": "jj edit 'roots(trunk()..@)'",
    "goto": "jj edit CHANGE",
    "undo": "jj undo",
    "undo --list": "jj op log",
    "redo": "jj redo",
    "continue": "jj resolve",
    "abort": "jj undo",
}


def leave_to_jj(command: str) -> None:
    if instead := _INSTEAD.get(command):
        raise Refused(
            "jj edits the commits of this repository",
            hint=f"Use `{instead}`. To work with git here, run `git config stacktool.jj false`.",
            command=instead,
        )


def describe_as(jj: Jujutsu, objects: Objects, copies: Mapping[str, str]) -> dict[str, str]:
    """Give each commit the message of its copy, and return the id that it has then."""
    changes = jj.change_ids(copies)
    for old, copy in copies.items():
        if objects.commit(copy).text != objects.commit(old).text:
            jj.describe(changes[old], objects.commit(copy).text)
    now = jj.commits(changes.values())
    return {old: now[change] for old, change in changes.items()}


def run_with_jj(repo: Repository, jj: Jujutsu, plan: Rewrite, build: Build | None) -> RewriteResult:
    """`build` is None for a sync, which is jj's to work out, conflicts and all."""
    if build and build.conflicts:
        raise Refused(
            "the edits on the remote conflict with the commits here",
            details=build.conflicts,
            hint="Nothing was changed. `stacktool checkout PR` gets theirs beside yours.",
        )
    if build and plan.is_switch:
        return _switch(repo, jj, plan, build)
    _check_in_place(repo, plan)
    objects, changes = repo.objects, jj.change_ids(step.source for step in plan.steps)
    emptied = {row.before for row in build.done if not row.after} if build else set()
    kept = [step for step in plan.steps if step.patches and step.source not in emptied]
    jj.import_refs()
    jj.rebase(changes[plan.steps[0].source] if plan.steps else "@", plan.onto)
    jj.abandon(changes[step.source] for step in plan.steps if step not in kept)
    if build:
        trees = {
            changes[r.before]: objects.tree(r.after) for r in build.done if r.before and r.after
        }
        _set_trees(repo, jj, trees)
    for step in kept:
        if step.message not in (None, objects.commit(step.source).message):
            jj.describe(changes[step.source], draft_of(objects, step).text)
    now = jj.commits(changes[step.source] for step in kept)
    rows = tuple(_row(objects, step, now.get(changes[step.source])) for step in plan.steps)
    result = RewriteResult(None, plan.start.commit, jj.top, plan.trunk, rows, notes=plan.notes)
    if row := next((row for row in rows if row.action == "conflict"), None):
        paths = tuple(jj.conflicts(row.after or ""))
        error = NotYet(
            f'"{row.title}" conflicts with {plan.trunk}',
            details=paths,
            hint=f"The rebase is done. Run `jj resolve -r {changes[row.before or ''][:8]}`.",
        )
        error.result = replace(result, conflicts=paths)
        raise error
    return result


def _switch(repo: Repository, jj: Jujutsu, plan: Rewrite, build: Build) -> RewriteResult:
    ref = plan.branch or _PASSING
    heads.force_ref(repo, ref, build.tip)
    jj.import_refs()
    jj.new(build.tip)
    if not plan.branch:
        _forget_passing(repo, jj)
    name = branch_name(plan.branch)
    return RewriteResult(
        name, plan.start.commit, build.tip, plan.trunk, build.done, notes=plan.notes
    )


def _check_in_place(repo: Repository, plan: Rewrite) -> None:
    sources = [repo.objects.commit(step.source) for step in plan.steps]
    is_in_order = all(upper.parents == (lower.sha,) for lower, upper in pairwise(sources))
    if not (is_in_order and all(step.is_local for step in plan.steps)):
        raise Refused(
            "this would add changes to the stack or reorder it, which is jj's job",
            hint="Run `stacktool checkout PR` to get them, and place them with `jj rebase`.",
        )
    if plan.command == "sync" and (
        step := next((s for s in plan.steps if s.action == "amended"), None)
    ):
        raise Refused(
            f"{repo.objects.commit(step.source).label} holds work that was taken off {plan.trunk}",
            hint="Part your own edits from it with `jj split`, and sync again.",
        )


def _set_trees(repo: Repository, jj: Jujutsu, trees: Mapping[str, str]) -> None:
    """Bottom first. jj restores only from commits that it knows, so it sees these for a moment."""
    objects, now = repo.objects, jj.commits(trees)
    if all(objects.tree(now[change]) == tree for change, tree in trees.items()):
        return
    sources = {change: objects.scratch(tree, message=uuid4().hex) for change, tree in trees.items()}
    holder = objects.scratch(objects.tree(jj.top), *sources.values())
    heads.force_ref(repo, _PASSING, holder)
    jj.import_refs()
    for change, source in sources.items():
        jj.restore(change, source)
    _forget_passing(repo, jj)


def _forget_passing(repo: Repository, jj: Jujutsu) -> None:
    """jj abandons the commits that only this ref had."""
    heads.force_ref(repo, _PASSING, None)
    jj.import_refs()


def _row(objects: Objects, step: Step, after: str | None) -> RewrittenChange:
    action = "unchanged" if after == step.source else step.action
    if after and objects.has_jj_conflict(after):
        action = "conflict"
    elif step.patches and not after:
        action = "emptied"
    return RewrittenChange(action, step.number, draft_of(objects, step).title, step.source, after)
