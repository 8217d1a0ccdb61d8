"""Builds the snapshot of a submit: each local commit beside what the forge has of it."""

from collections.abc import Sequence
from dataclasses import replace

from stacktool.stack.changes import slot_of
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import commit_text
from stacktool.stack.links import Link, read_link
from stacktool.stack.locating import pull_from
from stacktool.stack.pulls import PullRequest
from stacktool.stack.revisions import Revision, layout_of, read_revisions
from stacktool.stack.slots import Layout, Slot
from stacktool.stack.submit.refusals import check_commits, check_size
from stacktool.stack.submit.snapshot import Entry, Preferences, SubmitOptions, SubmitSnapshot
from stacktool.stack.table import read_rows
from stacktool.workflows import reading
from stacktool.workflows.context import Context
from stacktool.workflows.landed import find_landed
from stacktool.workflows.memory import SeenPull
from stacktool.workflows.standing import compare
from stacktool.workflows.submit.native import can_be_native, was_native
from stacktool.workflows.submit.selection import Selection, select, selected
from stacktool.workflows.submit.survey import GHSTACK_DIRECT, Survey, newest_slot, survey


def read_snapshot(context: Context, options: SubmitOptions) -> SubmitSnapshot:
    context.progress.step("Reading the stack")
    selection = select(context.repo, options)
    found = survey(context, selection.top, options)
    view, upstream = found.view, f"{context.transport.name}/{found.view.trunk}"
    check_size(found.size, upstream)
    check_commits(found.stack, found.locator.graph, upstream)
    entries = _entries(context, found)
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
        highest_slot=newest.number if newest else 0,
        template=view.template,
        preferences=_preferences(context, found, entries, options),
        fork=found.home.fork.url if found.home.fork else None,
    )


def _entries(context: Context, found: Survey) -> list[Entry]:
    pulls = [found.view.pulls.get(link.number or 0) for _, link in found.stack]
    taken = {slot_of(pull) for pull in pulls if pull}
    entries = []
    for (commit, link), pull in zip(found.stack, pulls, strict=True):
        slot = slot_of(pull) if pull else None
        if not link.number and (slot := _slot_to_adopt(found, commit, link, taken)):
            taken.add(slot)
            pull = pull_from(slot.head, found.view.pulls)
        entries.append(_entry(context, found, Entry(commit, link, pull=pull, slot=slot)))
    return entries


def _slot_to_adopt(
    found: Survey, commit: Commit, link: Link, taken: set[Slot | None]
) -> Slot | None:
    """The user's open slot that holds this commit, which lost its trailers or never got them."""
    locator = found.locator

    def holds_it(slot: Slot) -> bool:
        orig = locator.graph[locator.branches[slot.orig]]
        pull = pull_from(slot.head, locator.pulls)
        return (
            orig.fingerprint == commit.fingerprint
            and read_link(orig.text, locator.number_of).unlinked == link.unlinked
            and (not pull or (pull.is_open and locator.trunk_of(pull) in (None, locator.trunk)))
        )

    slots = {Slot.of(branch, "orig") for branch in found.view.listed if branch in locator.branches}
    return min(
        (
            slot
            for slot in slots - taken
            if slot and slot.head in locator.branches and holds_it(slot)
        ),
        key=lambda slot: (locator.graph.tree(locator.branches[slot.orig]) != commit.tree, slot),
        default=None,
    )


def _entry(context: Context, found: Survey, entry: Entry) -> Entry:
    pull, locator = entry.pull, found.locator
    revisions = _revisions(found, entry.slot, pull)
    if not revisions:
        return entry
    tip = entry.slot and locator.branches.get(entry.slot.orig)
    orig = locator.graph[tip] if tip else None
    seen = context.memory.seen.pull(pull.number) if pull else SeenPull()
    standing = compare(context.repo.objects, entry.commit, revisions, orig, seen.unconfirmed)
    below = locator.below(pull) if pull else None
    if isinstance(below, int):
        below = locator.pulls[below].head if below in locator.pulls else str(below)
    return replace(
        entry,
        revisions=tuple(revisions),
        orig=orig,
        below=below,
        foreign=standing.foreign,
        same_patch=standing.same_patch,
        edited=standing.edited,
        last_text=seen.last_text(commit_text(entry.commit)),
    )


def _revisions(found: Survey, slot: Slot | None, pull: PullRequest | None) -> list[Revision]:
    locator = found.locator
    if pull:
        return locator.revisions(pull) if pull.is_open else []
    if slot:
        base = locator.branches.get(slot.base)
        return read_revisions(locator.graph, slot.head, locator.branches[slot.head], [base])
    return []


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


def _preferences(
    context: Context, found: Survey, entries: Sequence[Entry], options: SubmitOptions
) -> Preferences:
    settings, policy = context.settings, found.policy.submit
    capabilities = context.forge.capabilities
    existing = _existing_layout(found, entries)
    if existing and options.layout not in (None, existing):
        context.progress.notice(f"This stack keeps its {existing} layout.")
    by_marker: Layout | None = "chain" if GHSTACK_DIRECT in found.view.files else None
    layouts = settings.layout, policy.layout, by_marker
    chosen: list[Layout] = [layout for layout in layouts if layout]
    only_changed = settings.only_changed if options.only_changed is None else options.only_changed
    wants_native = options.native
    if wants_native is None:
        wants_native = policy.native or was_native(entries)
    preset: Layout | None = "chain" if wants_native else None
    layout = existing or options.layout or preset or (chosen[0] if chosen else _habit(found))
    layout = "chain" if found.home.fork else layout
    native = wants_native and can_be_native(found.home, found.view, entries, layout)
    can_skip = options.skip_unchanged and not (options.force or native or found.home.fork)
    return Preferences(
        layout=layout,
        table=policy.table if capabilities.expands_references else "grid",
        most_title=capabilities.most_title,
        branch_prefix=policy.branch_prefix,
        draft=settings.draft,
        reviewers=settings.reviewers,
        labels=settings.labels,
        only_changed=only_changed and can_skip,
        native=native,
        signs=context.repo.objects.signs,
    )


def _existing_layout(found: Survey, entries: Sequence[Entry]) -> Layout | None:
    """That of the topmost change, which is the user's own if they build on a colleague's."""
    for entry in reversed(entries):
        if entry.slot and entry.revisions:
            has_base = entry.slot.base in found.locator.branches
            return layout_of(entry.revisions, has_base_branch=has_base)
    return None


def _habit(found: Survey) -> Layout:
    """The layout of the user's newest slot."""
    slot = newest_slot(found.view)
    if not slot or not {slot.base, slot.head} <= found.locator.branches.keys():
        return "chain"
    return layout_of(_revisions(found, slot, None), has_base_branch=True)
