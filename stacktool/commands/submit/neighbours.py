"""What this clone knows of the pull requests that the stack's tables list and its commits lack."""

from collections.abc import Collection, Mapping, Sequence

from stacktool.errors import Refused
from stacktool.landing.messages import comment_once
from stacktool.read.branches import read_branches
from stacktool.read.folds import open_reviews
from stacktool.read.landed import holds
from stacktool.read.offline import numbers_in
from stacktool.stack.branches import branches_of
from stacktool.stack.commits import Commit
from stacktool.stack.folds import folds_in
from stacktool.stack.links import link_url
from stacktool.stack.model import Change, Stack
from stacktool.stack.pulls import PullRequest, View
from stacktool.stack.rewrites import PendingClose
from stacktool.stack.submit.plan import SubmitPlan
from stacktool.stack.submit.snapshot import Neighbours
from stacktool.stack.table import read_rows
from stacktool.workspace.context import Context


def read_neighbours(
    context: Context, stack: Stack, later: Sequence[Commit], selected: Collection[str]
) -> Neighbours:
    """Work out what has become of the pull requests around the stack that no commit of it names.

    `later` are the local commits above the stack, and `selected` those that are to be submitted.
    """
    view, seen, decided = stack.view, context.memory.seen, context.memory.decided
    own = {change.pull.number for change in stack.local if change.pull}
    named_later = {link_url(commit.text) for commit in later}
    others = {n: pull for n, pull in view.pulls.items() if pull.is_open and n not in own}
    heirs = {
        number: heir
        for number, pull in view.pulls.items()
        if (ending := decided[number].ending) and number not in own and pull.url not in named_later
        if (heir := _survivor(stack, later, pull, ending)) and heir.commit.sha in selected
    }
    inherited = _inherited(context, view, heirs)
    if not others:
        return Neighbours(inherited=inherited)
    held, carrying = _in_other_branches(context, own)
    closing: dict[int, Change | None] = {}
    for number, pull in others.items():
        ending, heir = decided[number].ending, heirs.get(number)
        if not ending or number in carrying or pull.url in named_later:
            continue
        may_close = branches_of(pull).is_submitted_by(view.viewer) or decided[number].adopted
        if may_close and (heir or not ending.into):
            closing[number] = heir
    return Neighbours(
        elsewhere=frozenset(n for n in others if n in held or decided[n].left_out),
        unseen=frozenset(n for n in others if not seen.pull(n).text),
        absorbed=_absorbed(context, stack, others),
        closing=closing,
        inherited=inherited,
    )


def _survivor(
    stack: Stack, later: Sequence[Commit], pull: PullRequest, ending: PendingClose
) -> Change | None:
    """Return the change of `stack` that `pull` was folded into. Refuse if several could be it."""
    found = ending.survivors([*stack.commits, *later])
    if len(found) > 1 and pull.is_open:
        command = f"stacktool abandon {pull.number}"
        raise Refused(
            f"#{pull.number} was folded into one of these commits, and nothing tells which",
            details=[commit.label for commit in found],
            hint=f"Take the fold back with `stacktool undo`, or close it with `{command}`.",
            command=command,
        )
    return next((change for change in stack.local if [change.commit] == [*found]), None)


def _inherited(context: Context, view: View, heirs: Mapping[int, Change]) -> dict[int, Change]:
    """Return the folded pull requests whose review is unfinished, each with the change it goes to.

    `heirs` has the change that each was folded into. It also inherits what that one had inherited.
    """
    sources = dict(heirs)
    for number, heir in heirs.items():
        sources |= {fold.number: heir for fold in folds_in(view.pulls[number].body)}
    return {review.number: sources[review.number] for review in open_reviews(context, sources)}


def _absorbed(context: Context, stack: Stack, others: Collection[int]) -> frozenset[int]:
    """Return those of `others` that the top's table lists, and whose patch the top commit holds."""
    top = stack.local[-1]
    rows = read_rows(top.pull.body) if top.pull else []
    listed = (stack.known.get(row.number) for row in rows if row.number in others)
    return frozenset(
        other.number
        for other in listed
        if other and other.revisions
        if holds(context.repo.objects, top.commit.sha, other.revisions[-1].patch)
    )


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
    view, decided = plan.inputs.view, context.memory.decided
    for number, heir in plan.inputs.neighbours.closing.items():
        if heir:
            into = pulls[plan.inputs.stack.local.index(heir)].number
            text = f"Folded into #{into}, where this work and its review go on."
        else:
            text = f"Dropped from the stack, which goes on without it in #{pulls[-1].number}."
        comment_once(context, view.viewer, number, text)
        context.forge.close_pull(view.pulls[number])
    ended = (n for n, pull in view.pulls.items() if not pull.is_open)
    for number in (*plan.inputs.neighbours.closing, *ended, *(pull.number for pull in pulls)):
        decided[number].ending = None
