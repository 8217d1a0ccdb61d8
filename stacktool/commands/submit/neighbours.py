"""What this clone knows of the pull requests that the stack's tables list and its commits lack."""

from collections.abc import Mapping, Sequence

from stacktool.errors import Refused
from stacktool.landing.messages import comment_once
from stacktool.read.branches import read_branches
from stacktool.read.folds import open_reviews
from stacktool.read.offline import numbers_in
from stacktool.stack.branches import branches_of
from stacktool.stack.folds import folds_in
from stacktool.stack.links import link_url
from stacktool.stack.pulls import PullRequest
from stacktool.stack.rewrites import Ending
from stacktool.stack.submit.plan import SubmitPlan
from stacktool.stack.submit.snapshot import Entry, SubmitSnapshot
from stacktool.values import replace
from stacktool.workspace.context import Context


def with_neighbours(context: Context, snapshot: SubmitSnapshot) -> SubmitSnapshot:
    view, seen, decided = snapshot.view, context.memory.seen, context.memory.decided
    own = {entry.pull.number for entry in snapshot.entries if entry.pull}
    later = {link_url(commit.text) for commit in snapshot.later}
    others = {n: pull for n, pull in view.pulls.items() if pull.is_open and n not in own}
    heirs = {
        number: heir
        for number, pull in view.pulls.items()
        if (ending := decided[number].ending) and number not in own and pull.url not in later
        if (heir := _survivor(snapshot, pull, ending))
    }
    snapshot = replace(snapshot, inherited=_inherited(context, snapshot, heirs))
    if not others:
        return snapshot
    held, carrying = _in_other_branches(context, own)
    closing: dict[int, Entry | None] = {}
    for number, pull in others.items():
        ending, heir = decided[number].ending, heirs.get(number)
        if not ending or number in carrying or pull.url in later:
            continue
        if (heir or not ending.into) and (
            branches_of(pull).is_submitted_by(view.viewer) or decided[number].adopted
        ):
            closing[number] = heir
    return replace(
        snapshot,
        elsewhere=frozenset(n for n in others if n in held or decided[n].left_out),
        unseen=frozenset(n for n in others if not seen.pull(n).text),
        closing=closing,
    )


def _survivor(snapshot: SubmitSnapshot, pull: PullRequest, ending: Ending) -> Entry | None:
    """The change that `pull` was folded into, if this submit covers it."""
    entries = {entry.commit.sha: entry for entry in snapshot.entries}
    found = ending.survivors([*(entry.commit for entry in snapshot.entries), *snapshot.later])
    if len(found) > 1 and pull.is_open:
        command = f"stacktool abandon {pull.number}"
        raise Refused(
            f"#{pull.number} was folded into one of these commits, and nothing tells which",
            details=[commit.label for commit in found],
            hint=f"Take the fold back with `stacktool undo`, or close it with `{command}`.",
            command=command,
        )
    entry = entries.get(found[0].sha) if len(found) == 1 else None
    return entry if entry and entry.selected else None


def _inherited(
    context: Context, snapshot: SubmitSnapshot, heirs: Mapping[int, Entry]
) -> dict[int, Entry]:
    """A folded pull request passes on its unfinished review, and any that it had inherited."""
    sources = dict(heirs)
    for number, heir in heirs.items():
        sources |= {fold.number: heir for fold in folds_in(snapshot.view.pulls[number].body)}
    return {review.number: sources[review.number] for review in open_reviews(context, sources)}


def _in_other_branches(context: Context, own: set[int]) -> tuple[set[int], set[int]]:
    """The pull requests on the sides of forks, and those that other work stands on.

    A branch that has one of this stack's own changes above them is only an older copy of it.
    """
    held: set[int] = set()
    carrying: set[int] = set()
    for stack in read_branches(context.repo, context.memory).stacks.values():
        numbers = numbers_in(stack.local)
        side = numbers[: next((at for at, n in enumerate(numbers) if n in own), len(numbers))]
        held.update(side)
        top = stack.local[-1].link.number if stack.local else None
        if not (top and (top in own or context.memory.decided[top].ending)):
            carrying.update(side)
    return held, carrying


def close_ended(context: Context, plan: SubmitPlan, pulls: Sequence[PullRequest]) -> None:
    """Last, once no pull request of the stack targets one of these."""
    view, decided = plan.snapshot.view, context.memory.decided
    for number, heir in plan.snapshot.closing.items():
        if heir:
            into = pulls[plan.snapshot.entries.index(heir)].number
            text = f"Folded into #{into}, where this work and its review go on."
        else:
            text = f"Dropped from the stack, which goes on without it in #{pulls[-1].number}."
        comment_once(context, view.viewer, number, text)
        context.forge.close_pull(view.pulls[number])
    ended = (n for n, pull in view.pulls.items() if not pull.is_open)
    for number in (*plan.snapshot.closing, *ended, *(pull.number for pull in pulls)):
        decided[number].ending = None
