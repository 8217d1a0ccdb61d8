"""Builds the snapshot of a submit: each local commit beside what the forge has of it."""

from collections.abc import Sequence

from stacktool.stack.commits import Commit
from stacktool.stack.submit.refusals import check_commits, check_size
from stacktool.stack.submit.snapshot import Entry, SubmitOptions, SubmitSnapshot
from stacktool.stack.table import read_rows
from stacktool.values import replace
from stacktool.workflows import reading
from stacktool.workflows.context import Context
from stacktool.workflows.landed import find_landed, holds
from stacktool.workflows.purged import purged_among
from stacktool.workflows.submit.entries import read_entries
from stacktool.workflows.submit.holders import find_holders
from stacktool.workflows.submit.preferences import weigh_preferences
from stacktool.workflows.submit.selection import Selection, select, selected
from stacktool.workflows.submit.survey import Survey, newest_slot, survey


def read_snapshot(context: Context, options: SubmitOptions) -> SubmitSnapshot:
    context.progress.step("Reading the stack")
    selection = select(context.repo, options)
    found = survey(context, selection.top, options)
    view, upstream = found.view, f"{context.transport.name}/{found.view.trunk}"
    check_size(found.size, upstream)
    check_commits(found.stack, found.locator.graph, upstream)
    entries = _with_origins(context, found, read_entries(context, found))
    if options.revisions or not options.whole_stack:
        chosen = selected(context.repo, selection, found.trunk_tip, options.whole_stack)
        entries = [replace(entry, selected=entry.commit.sha in chosen) for entry in entries]
    landed = _landed(context, found, entries)
    seen = context.memory.seen
    seen.branch_prefix = found.policy.submit.branch_prefix
    reading.remember(seen, view, (e.pull.number for e in entries if e.pull), found.query.pulls)
    newest = newest_slot(view)
    return SubmitSnapshot(
        entries=tuple(replace(e, landed=bool(e.pull and e.pull.number in landed)) for e in entries),
        later=_later(context, selection),
        viewer=view.viewer,
        project=view.project,
        trunk=view.trunk,
        trunk_tip=found.trunk_tip,
        graph=found.locator.graph,
        branches=found.locator.branches,
        pulls=view.pulls,
        landed=landed,
        absorbed=_absorbed(context, found, entries),
        highest_slot=newest.number if newest else 0,
        template=view.template,
        preferences=weigh_preferences(context, found, entries, options),
        fork=found.home.fork.url if found.home.fork else None,
    )


def _with_origins(context: Context, found: Survey, entries: Sequence[Entry]) -> list[Entry]:
    """Mark the commits that would pass for new work, but come from trunk or a pull request."""
    new = [e.commit for e in entries if not (e.link.unlinked or _is_under_review(e))]
    floors = (e.revisions[-1].base for e in entries if e.revisions and not e.below)
    purged = purged_among(context, found.view.trunk, found.trunk_tip, new, floors)
    holders = find_holders(context, found, [e.commit for e in entries if _is_unclaimed(e)])
    return [
        replace(
            entry,
            is_purged=entry.commit.sha in purged,
            holder=holders.get(entry.commit.sha),
            has_jj_conflict=context.repo.objects.has_jj_conflict(entry.commit.sha),
        )
        for entry in entries
    ]


def _is_under_review(entry: Entry) -> bool:
    return entry.pull.is_open if entry.pull else bool(entry.slot)


def _is_unclaimed(entry: Entry) -> bool:
    return not (entry.slot or entry.link.number or entry.link.unlinked)


def _absorbed(context: Context, found: Survey, entries: Sequence[Entry]) -> frozenset[int]:
    top, own = entries[-1], {entry.pull.number for entry in entries if entry.pull}
    rows = (row.number for row in read_rows(top.pull.body)) if top.pull else ()
    others = (found.view.pulls.get(number) for number in rows if number not in own)
    return frozenset(
        pull.number
        for pull in others
        if pull and pull.is_open and (revisions := found.locator.revisions(pull))
        if holds(context.repo.objects, top.commit.sha, revisions[-1].patch)
    )


def _landed(context: Context, found: Survey, entries: Sequence[Entry]) -> frozenset[int]:
    """Those of the stack, and of its tables' rows that are not marked yet, that trunk has."""
    graph, pulls = found.locator.graph, found.view.pulls
    own = [entry.pull for entry in entries if entry.pull]
    rows = {row.number for pull in own for row in read_rows(pull.body) if not row.landed}
    doubtful = [pulls[number] for number in rows.union(p.number for p in own) if number in pulls]
    starts = [entry.revisions[0].sha for entry in entries if entry.revisions]
    since = graph.oldest(filter(None, map(graph.floor, [entries[0].commit.sha, *starts])))
    landed = find_landed(context, found.view, doubtful, trunk_tip=found.trunk_tip, since=since)
    merging = (p.number for p in own if p.is_open and graph.on_trunk(p.head_sha))
    return frozenset({*landed, *merging})


def _later(context: Context, selection: Selection) -> tuple[Commit, ...]:
    history, top, head = context.repo.history, selection.top, selection.head
    if head and head != top and history.is_ancestor(top, head):
        return tuple(history.commits(top, head))
    return ()
