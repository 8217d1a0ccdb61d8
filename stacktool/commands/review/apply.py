"""`apply`: fold suggested changes into the commits that they were made for.

As in `absorb`, the very lines are replaced in that commit and in each one above, so nothing needs
a merge, and only the edits of a hook can conflict.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Literal

from stacktool.errors import Denied, NotYet, Refused
from stacktool.review.comment_positions import Origin, Place, PositionFinder, checked_place
from stacktool.review.line_ranges import LineRange, has_replaced, occurrences, with_replaced
from stacktool.review.shown_revisions import ReviewNotes
from stacktool.review.threads import (
    NamedThread,
    find_threads,
    present_paths,
    read_changes,
    threads_of,
    with_discussions,
)
from stacktool.rewrite.editors import editor_for
from stacktool.stack import trailers
from stacktool.stack.commits import decode, encode
from stacktool.stack.credits import credits_in
from stacktool.stack.model import Change, Stack
from stacktool.stack.pulls import can_write
from stacktool.stack.rewrites import RewriteResult, Step, check_straight, in_place
from stacktool.stack.threads import Remark, last_suggestion
from stacktool.values import Value, asdict, replace
from stacktool.workspace.context import Context

WhyLeft = Literal[
    "applied-before",
    "no-suggestion",
    "several",
    "not-new-lines",
    "not-in-branch",
    "outsider",
    "changed",
    "changed-above",
    "overlaps",
]


class Suggested(Value, frozen=True):
    id: str
    number: int
    author: str
    path: str
    reason: WhyLeft | None
    """Why it was left. None if it was applied."""
    commit: str | None = None
    """The commit that took it, by its id before the command."""


class ApplyResult(RewriteResult, frozen=True):
    suggestions: tuple[Suggested, ...] = ()


class _Suggestion(Value, frozen=True):
    """A thread's last suggestion: the comment that makes it, and its blocks of new lines."""

    named: NamedThread
    by: Remark
    blocks: Sequence[Sequence[str]]


def apply(context: Context, names: Sequence[str], *, dry_run: bool = False) -> ApplyResult:
    """Amend the local commits with the changes suggested in the named threads.

    Without `names`, take all unresolved suggestions from people who have write access. The threads
    are remembered, for the next submit to resolve. If a named one cannot be applied, it raises
    after applying the rest.
    """
    editor = editor_for(context, dry_run=dry_run)
    start = editor.start()
    stack, changes = read_changes(with_discussions(context), None)
    check_straight(stack.commits, f"{context.transport.name}/{stack.trunk}")
    everything = [one for c in changes for one in threads_of(c.pull) if not one.thread.resolved]
    found = find_threads(context, names, stack.view) if names else everything
    offers = {
        id_: offer for id_, offer in _last_suggestions(found).items() if names or offer.blocks
    }
    outsiders = set() if names else _outsiders(context, stack, offers.values())
    left = {
        id_: why for id_, offer in offers.items() if (why := _why_unfit(offer, stack, outsiders))
    }
    spots = _locate_in_commits(
        context, stack, {i: o for i, o in offers.items() if i not in left}, left
    )
    taken = {id_: offer for id_, offer in offers.items() if id_ not in left}
    levels = list(zip(stack.local, spots, strict=True))
    homes = {id_: next(c.commit.sha for c, level in levels if id_ in level) for id_ in taken}
    steps = _steps(context, stack, spots, taken, homes)
    if taken and not dry_run:
        _remember(context, list(taken.values()))
    paths = present_paths(context, stack, [offer.named for offer in offers.values()])
    suggestions = tuple(
        Suggested(id_, o.named.pull.number, o.by.author, paths[id_], left.get(id_), homes.get(id_))
        for id_, o in offers.items()
    )
    try:
        done = editor.edit(in_place("apply", start, stack.merge_base, steps))
    except NotYet as conflict:
        assert isinstance(conflict.result, RewriteResult)
        conflict.result = ApplyResult(**asdict(conflict.result), suggestions=suggestions)
        raise
    result = ApplyResult(**asdict(done), suggestions=suggestions)
    if names and (refused := [id_ for id_, why in left.items() if why != "applied-before"]):
        error = Refused(
            f"{', '.join(refused)} could not be applied",
            hint="Make the edit by hand, `git add` it, and run `stacktool absorb`.",
        )
        error.result = result
        raise error
    return result


def applicable(context: Context, stack: Stack, threads: Sequence[NamedThread]) -> set[str]:
    """Return the ids of the threads whose suggestion `apply ID` would take."""
    offers = {
        i: offer
        for i, offer in _last_suggestions(threads).items()
        if not _why_unfit(offer, stack, set())
    }
    left: dict[str, WhyLeft] = {}
    if offers:
        _locate_in_commits(context, stack, offers, left)
    return {id_ for id_ in offers if left.get(id_) in (None, "overlaps")}


def _last_suggestions(threads: Sequence[NamedThread]) -> dict[str, _Suggestion]:
    """Return each thread's last suggestion by the thread's id, with no blocks if it has none."""
    return {
        one.id: _Suggestion(one, *(last_suggestion(one.thread) or (one.thread.remarks[0], [])))
        for one in threads
    }


def _outsiders(context: Context, stack: Stack, offers: Iterable[_Suggestion]) -> set[str]:
    """Return the authors of suggestions, other than the user, who may lack write access.

    Where a comment does not say, the forge is asked, which answers only a user who can write.
    """
    unknown = {offer.by.author for offer in offers if not offer.by.by_writer} - {stack.view.viewer}
    with suppress(Denied):
        return {login for login in unknown if not can_write(context.forge.permission(login))}
    return unknown


def _why_unfit(offer: _Suggestion, stack: Stack, outsiders: set[str]) -> WhyLeft | None:
    """Return why a suggestion cannot be applied whatever the files hold, or None."""
    anchor = offer.named.thread.anchor
    if len(offer.blocks) != 1:
        return "several" if offer.blocks else "no-suggestion"
    if not anchor.lines or "old" in (anchor.side, anchor.first_side):
        return "not-new-lines"
    if not any(c.remote and c.remote.number == offer.named.pull.number for c in stack.local):
        return "not-in-branch"
    return "outsider" if offer.by.author in outsiders else None


def _locate_in_commits(
    context: Context, stack: Stack, offers: Mapping[str, _Suggestion], left: dict[str, WhyLeft]
) -> list[dict[str, LineRange]]:
    """Return, for each local commit, where the lines of each suggestion are in it.

    Suggestions that cannot be applied are added to `left`. A suggestion goes into its pull
    request's commit or, if its lines were moved out of that, into the first one above that has
    them.
    """
    finder = PositionFinder(context, stack)
    origins = finder.origins(
        {i: (stack.known[o.named.pull.number], o.named.thread.anchor) for i, o in offers.items()}
    )
    left |= dict.fromkeys(offers.keys() - origins.keys(), "changed")
    levels: list[dict[str, LineRange]] = []
    homeless: dict[str, Origin] = {}

    def placed(spots: Mapping[str, LineRange], sha: str) -> dict[str, Place]:
        return {
            id_: checked_place(Place(spot, finder.text(sha, spot.path), False, origins[id_]))
            for id_, spot in spots.items()
        }

    for change in stack.local:
        sha = change.commit.sha
        carried = finder.carry(levels[-1], change.commit.parents[0], sha) if levels else {}
        spots = {id_: place.spot for id_, place in placed(carried, sha).items()}
        for id_ in (id_ for id_, spot in spots.items() if not spot.is_intact):
            left.setdefault(id_, "changed-above")
        number = change.link.number
        homeless |= {i: o for i, o in origins.items() if offers[i].named.pull.number == number}
        for id_, place in placed(finder.into(homeless, sha), sha).items():
            why = _why_stale(place, offers[id_].blocks[0])
            if why != "changed":
                del homeless[id_]
            if why == "applied-before":
                left[id_] = why
            elif not why:
                spots[id_] = place.spot
        levels.append(spots)
    left |= dict.fromkeys(homeless, "changed")
    free: list[LineRange] = []
    for id_ in (id_ for id_ in offers if id_ not in left):
        if any(levels[-1][id_].overlaps(other) for other in free):
            left[id_] = "overlaps"
        else:
            free.append(levels[-1][id_])
    return levels


def _why_stale(place: Place, new: Sequence[str]) -> WhyLeft | None:
    """Return whether a suggestion was applied before or its lines changed, or else None.

    A suggestion that only adds lines leaves the old ones in place, and would apply for ever.
    """
    origin, spot, text = place.origin, place.spot, place.text
    if text is None:
        return "changed"
    old = origin.spot.of(origin.text)
    is_there = spot.is_intact and spot.of(text) == old
    if (not is_there or occurrences(old, new)) and has_replaced(origin.text, text, old, new):
        return "applied-before"
    return None if is_there else "changed"


def _steps(
    context: Context,
    stack: Stack,
    levels: Sequence[Mapping[str, LineRange]],
    taken: Mapping[str, _Suggestion],
    homes: Mapping[str, str],
) -> list[Step]:
    """Return a rewrite step for each local commit, whose tree has the suggested lines."""
    objects = context.repo.objects
    steps, below = [], objects.tree(stack.merge_base)
    for change, spots in zip(stack.local, levels, strict=True):
        commit, edits = change.commit, defaultdict(list)
        for id_ in spots.keys() & taken.keys():
            edits[spots[id_].path].append((spots[id_].lines, taken[id_].blocks[0]))
        files = {
            p: encode(with_replaced(decode(objects.file(commit.sha, p) or b""), edits[p]))
            for p in edits
        }
        tree = objects.trees.with_files(commit.tree, files)
        step = Step(commit.sha, ((below, tree),), number=change.link.number)
        if own := [offer.by for id_, offer in taken.items() if homes[id_] == commit.sha]:
            step = replace(step, action="amended", message=_credited(change, own))
        steps.append(step)
        below = tree
    return steps


def _credited(change: Change, remarks: Sequence[Remark]) -> str:
    """Return the commit's message with `Co-authored-by` trailers for the suggesters."""
    author = change.pull.author if change.pull else ""
    lines = (
        f"Co-authored-by: {r.author} <{r.email}>" for r in remarks if r.email and r.author != author
    )
    missing = credits_in("\n".join(dict.fromkeys(lines)), unless_in=change.commit.text)
    return trailers.append(change.commit.message, missing)


def _remember(context: Context, offers: Sequence[_Suggestion]) -> None:
    """Record the threads whose suggestions were applied, for the next `submit`.

    `submit` checks that each is really in the commit, so `undo` need not erase the record.
    """
    notes = ReviewNotes(context.repo)
    for offer in offers:
        keys = notes.value.applied.setdefault(offer.named.pull.url, [])
        keys += {offer.named.thread.key}.difference(keys)
    notes.save()
