"""The local side of a submit: trailers on the commits, their copies in `orig`, and the memory."""

from collections.abc import Mapping, Sequence

from stacktool.rewrite.editors import editor_for
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import commit_text
from stacktool.stack.links import read_link, with_change_id, with_link, without_link
from stacktool.stack.pulls import PullRequest
from stacktool.stack.scope import Update
from stacktool.stack.submit.plan import SubmitPlan
from stacktool.workspace.context import Context


def link(context: Context, plan: SubmitPlan, pulls: Sequence[PullRequest | None]) -> dict[str, str]:
    """Rewrite the local commits with their trailers, and return the new id of each that moved."""
    number_of = context.number_in(plan.inputs.view.project)
    rewritten: dict[str, str] = {}

    def rewrite(commit: Commit, message: str | None = None) -> None:
        parents = [rewritten.get(parent, parent) for parent in commit.parents]
        sha = context.repo.objects.rewrite(commit, parents=parents, message=message)
        if sha != commit.sha:
            rewritten[commit.sha] = sha

    shas = (step.placed.change.commit.sha for step in plan.steps)
    change_ids = context.repo.frontend.change_ids(shas)
    for step, pull in zip(plan.steps, pulls, strict=True):
        change = step.placed.change
        commit, message = change.commit, change.commit.message
        if read_link(commit.text, number_of).number != change.link.number:
            message = without_link(message)
        if pull and step.placed.is_submitted:
            message = with_link(message, pull.url, commit.tree, number_of)
            if change_id := change_ids.get(commit.sha):
                message = with_change_id(message, change_id)
        elif pull and change.orig and not change.link.number:
            message = with_link(message, pull.url, change.orig.tree, number_of)
        rewrite(commit, message)
    for commit in plan.inputs.later:
        rewrite(commit)
    return rewritten


def orig_updates(
    context: Context,
    plan: SubmitPlan,
    rewritten: Mapping[str, str],
    pushed: Mapping[str, str | None] | None = None,
) -> list[Update | None]:
    """For each step, the push of `orig` that it needs."""
    objects, tips = context.repo.objects, {**plan.inputs.stack.tips, **(pushed or {})}

    def essence(sha: str) -> object:
        commit = objects.commit(sha)
        parents = [objects.commit(parent) for parent in commit.parents]
        return [(each.tree, each.message, each.author) for each in (commit, *parents)]

    updates: list[Update | None] = []
    for step in plan.steps:
        slot, local = step.placed.slot, step.placed.change.commit.sha
        if not slot or not step.placed.is_submitted:
            updates.append(None)
            continue
        old, new = tips.get(slot.orig), rewritten.get(local, local)
        # Another clone's copy of the same commit has another id, which is no reason to push.
        has_news = any(updates) or (step.placed.updates and not pushed)
        is_current = old == new or (old and not has_news and essence(old) == essence(new))
        updates.append(None if is_current else Update(slot.orig, old, new))
    return updates


def remember_attempt(context: Context, plan: SubmitPlan) -> None:
    """If the run is cut short after its push, the next must not take that for someone else's."""
    for step in plan.steps:
        change = step.placed.change
        if change.pull and step.placed.updates:
            seen = context.memory.seen.pull(change.pull.number)
            seen.unconfirmed = [*seen.unconfirmed, change.commit.tree]
    context.memory.save()


def follow(
    context: Context, plan: SubmitPlan, pulls: Sequence[PullRequest], rewritten: Mapping[str, str]
) -> Mapping[str, str]:
    """Move the local branches to the linked commits, and note what was submitted.

    Returns the id that each commit has now. Under jj, those in `rewritten` are only copies.
    """
    rewritten = editor_for(context, dry_run=False).relink(rewritten)
    for step, pull in zip(plan.steps, pulls, strict=True):
        seen = context.memory.seen.pull(pull.number)
        seen.head, seen.trunk = pull.head, plan.inputs.view.trunk
        seen.related = sorted({*seen.related, *(other.number for other in pulls)} - {pull.number})
        if step.placed.is_submitted:
            seen.source, seen.unconfirmed = step.placed.change.commit.tree, []
            context.memory.decided[pull.number].native = plan.inputs.preferences.native
    remember_texts(context, plan, pulls, only_new=True)
    return rewritten


def remember_texts(
    context: Context, plan: SubmitPlan, pulls: Sequence[PullRequest], *, only_new: bool = False
) -> None:
    for step, pull in zip(plan.steps, pulls, strict=True):
        change = step.placed.change
        if step.placed.is_ours and not step.diverged and not (only_new and change.pull):
            context.memory.seen.pull(pull.number).text = commit_text(change.commit)
    context.memory.save()
