"""Carries out a plan through jj's own commands, so that every change keeps its change id."""

from collections.abc import Mapping
from itertools import pairwise
from uuid import uuid4

from stacktool.errors import NotYet, Refused
from stacktool.git import heads
from stacktool.git.jujutsu import Jujutsu
from stacktool.git.objects import Objects
from stacktool.git.repository import Repository
from stacktool.review.shown_revisions import note_shown
from stacktool.rewrite.building import build_whole, draft_of
from stacktool.rewrite.editor import Editor
from stacktool.stack.rewrites import (
    Build,
    Position,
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
    "backport": "jj duplicate COMMIT -d BRANCH@origin",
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


def left_to_jj(command: str) -> Refused:
    """Return the refusal of a command that jj has its own way to do, which the hint names."""
    if command == "sync --all":
        return Refused(
            "jj rebases all your stacks by itself",
            hint="Run `jj git fetch` and `jj rebase -b 'mutable()' -d 'trunk()' --skip-emptied`.",
        )
    instead = _INSTEAD[command]
    return Refused(
        "jj edits the commits of this repository",
        hint=f"Use `{instead}`. To work with git here, run `git config stacktool.jj false`.",
        command=instead,
    )


class JujutsuEditor(Editor, frozen=True, kw_only=True):
    """The editor of a jj workspace. It builds copies with git, and has jj match them."""

    jj: Jujutsu

    def start(self, *, is_restacked: bool = True) -> Position:
        return heads.position(self.repo)

    def run(self, plan: Rewrite) -> RewriteResult:
        objects, is_built = self.repo.objects, self.dry_run or plan.command != "sync"
        build = (
            build_whole(objects, plan, self.progress, dry_run=self.dry_run) if is_built else None
        )
        if build and self.dry_run:
            return self._describe(plan, build)
        result = _carry_out(self.repo, self.jj, plan, build)
        if build:
            self._entry(plan, build, plan.start, {}).remember(self.memory)
            note_shown(self.repo, plan.shown)
        return result

    def with_resolutions(self, plan: Rewrite) -> Rewrite:
        """Return the plan as it is. jj keeps one version of each change, so there are none."""
        return plan

    def relink(self, rewritten: Mapping[str, str]) -> Mapping[str, str]:
        """Give each commit the message of its copy with `jj describe`, and return its new id."""
        objects, changes = self.repo.objects, self.jj.change_ids(rewritten)
        for old, copy in rewritten.items():
            if objects.commit(copy).text != objects.commit(old).text:
                self.jj.describe(changes[old], objects.commit(copy).text)
        now = self.jj.commits(changes.values())
        return {old: now[change] for old, change in changes.items()}

    def has_arrived(self) -> bool:
        """Return False. Only jj's operation log knows how far its commands have got."""
        return False


def _carry_out(repo: Repository, jj: Jujutsu, plan: Rewrite, build: Build | None) -> RewriteResult:
    """Have jj rewrite its commits to match `build`.

    A sync has none: jj rebases it by itself. Raises `NotYet` if the finished rebase leaves a
    conflict.
    """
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
    """Start a jj working copy on top of commits that `checkout` or `import` has built."""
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
    """Refuse a plan that adds, reorders or cuts up changes, which the user must do with jj."""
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
            hint="Separate your own edits from it with `jj split`, and sync again.",
        )


def _set_trees(repo: Repository, jj: Jujutsu, trees: Mapping[str, str]) -> None:
    """Give each jj change the tree that was built for it, bottom first.

    jj restores only from commits that it knows, so it is shown throwaway commits for a moment.
    """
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
    """Delete the temporary branch, upon which jj abandons the commits that only it had."""
    heads.force_ref(repo, _PASSING, None)
    jj.import_refs()


def _row(objects: Objects, step: Step, after: str | None) -> RewrittenChange:
    """Return the row of the result for a step, given the commit that jj has made of it, if any."""
    action = "unchanged" if after == step.source else step.action
    if after and objects.has_jj_conflict(after):
        action = "conflict"
    elif step.patches and not after:
        action = "emptied"
    return RewrittenChange(action, step.number, draft_of(objects, step).title, step.source, after)
