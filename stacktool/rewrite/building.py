"""Builds a plan's commits in memory, as far as the first conflict."""

from collections.abc import Callable

from stacktool.errors import Refused
from stacktool.git.objects import Conflict, Objects
from stacktool.progress import Progress
from stacktool.stack.commits import Commit, short
from stacktool.stack.model import Change
from stacktool.stack.rewrites import (
    Build,
    Patch,
    Rewrite,
    RewriteAction,
    RewrittenChange,
    Step,
    branch_name,
)
from stacktool.values import replace

Check = Callable[[Step, Build], tuple[Step, Build]]
"""Sees each commit just before it is written, and can change its message and its tree."""


def own_patch(objects: Objects, commit: Commit) -> Patch:
    """Return a commit's patch: its parent's tree, and its own."""
    return objects.tree(commit.parents[0]), commit.tree


def restacked(objects: Objects, change: Change) -> Step:
    """Return the step that only moves a change's commit onto whatever is built below it."""
    return Step(change.commit.sha, (own_patch(objects, change.commit),), number=change.link.number)


def build_whole(objects: Objects, plan: Rewrite, progress: Progress, *, dry_run: bool) -> Build:
    """Build a plan's commits from its first step, as far as the first conflict."""
    start = Build(plan.onto, objects.tree(plan.onto))
    return advance(objects, plan, start, progress, dry_run=dry_run)


def advance(
    objects: Objects,
    plan: Rewrite,
    build: Build,
    progress: Progress,
    *,
    dry_run: bool,
    check: Check | None = None,
) -> Build:
    """Go on with a build from where it stands, to the end of the plan or to the next conflict.

    `check` sees each commit just before it is written. A dry run writes unsigned stand-ins.
    """
    for step in plan.steps[len(build.done) :]:
        progress.step(f"Rewriting {len(build.done) + 1} of {len(plan.steps)}")
        if step.to and not build.applied:
            build = replace(build, tip=step.to.onto, tree=objects.tree(step.to.onto))
        _check_resolved(objects, step, build)
        for base, theirs in step.patches[build.applied :]:
            tree = objects.merge(base, build.tree, theirs)
            if isinstance(tree, Conflict):
                return replace(build, conflicts=tree.paths)
            build = replace(build, tree=tree, applied=build.applied + 1)
        if check and step.patches and not _is_emptied(objects, step, build):
            build = _commit(objects, *check(step, build), dry_run)
        else:
            build = _commit(objects, step, build, dry_run)
        if step.to:
            tip = [plan.onto, *build.line][-1]
            build = replace(build, tip=tip, tree=objects.tree(tip))
    return build


def rows(
    objects: Objects, plan: Rewrite, build: Build, *, dry_run: bool
) -> tuple[RewrittenChange, ...]:
    """Return a row of the result for every step, also for those that a conflict holds up.

    A dry run's rows have no new ids, since those of its stand-ins are of no use to anyone.
    """
    done = tuple(
        replace(row, after=None) if dry_run and row.after != step.source else row
        for step, row in zip(plan.steps, build.done, strict=False)
    )
    rest = plan.steps[len(build.done) :]
    return done + tuple(
        _row(objects, step, "waiting" if at else "conflict", None) for at, step in enumerate(rest)
    )


def draft_of(objects: Objects, step: Step) -> Commit:
    """Return the commit that a step starts from, with the message that it is to have."""
    source = objects.commit(step.source)
    if step.message is None:
        return source
    return replace(source, message=step.message, encoding=None if step.is_utf8 else source.encoding)


def _check_resolved(objects: Objects, step: Step, build: Build) -> None:
    """Refuse to rebase a commit with a Jujutsu conflict, to whose tree no patch applies."""
    source = objects.commit(step.source)
    keeps_its_tree = step.patches in ((), ((build.tree, source.tree),))
    if "jj:trees" in dict(source.headers) and not keeps_its_tree:
        raise Refused(
            f"{source.label} has an unresolved Jujutsu conflict",
            hint=f"Run `jj resolve -r {short(source.sha)}`, and try again.",
        )


def _is_emptied(objects: Objects, step: Step, build: Build) -> bool:
    """Return whether a step that had changes has none left on its new parent."""
    was_empty = all(base == theirs for base, theirs in step.patches)
    return build.tree == objects.tree(build.tip) and not was_empty


def _commit(objects: Objects, step: Step, build: Build, dry_run: bool) -> Build:
    """Finish a step: write its commit, reuse the old one, or leave it out. Return the new build."""
    source, draft, tip = objects.commit(step.source), draft_of(objects, step), build.tip
    action: RewriteAction = step.action
    after = None
    if _is_emptied(objects, step, build):
        action = "emptied"
    elif step.patches and replace(draft, tree=build.tree, parents=(tip,)) == source:
        after = tip = source.sha
        action = "unchanged" if step.is_local and not step.to else action
    elif step.patches:
        after = tip = (objects.draft if dry_run else objects.recreate)(draft, build.tree, [tip])
    return Build(tip, objects.tree(tip), done=(*build.done, _row(objects, step, action, after)))


def _row(objects: Objects, step: Step, action: RewriteAction, after: str | None) -> RewrittenChange:
    """Return the row of the result that says what became of one step."""
    before = next(iter(step.olds), None) if step.is_local or step.action != "added" else None
    title, to = draft_of(objects, step).title, branch_name(step.to.branch) if step.to else None
    return RewrittenChange(action, step.number, title, before, after, to)
