"""Builds the snapshot of a submit: each local commit beside what the forge has of it."""

from collections.abc import Sequence
from itertools import product

from stacktool.commands.submit.holders import find_holders
from stacktool.commands.submit.native import can_be_native, was_native
from stacktool.errors import UsageError
from stacktool.git.repository import Repository
from stacktool.policy.config import GHSTACK_DIRECT
from stacktool.read.drift import compare
from stacktool.read.for_submit import Survey, newest_slot, survey
from stacktool.read.landed import find_landed, holds
from stacktool.read.purged import purged_among
from stacktool.read.queries import remember
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import commit_text
from stacktool.stack.links import link_url, read_link
from stacktool.stack.locating import Locator, pull_from
from stacktool.stack.model import slot_of
from stacktool.stack.pulls import PullRequest
from stacktool.stack.revisions import Revision, layout_of, read_revisions
from stacktool.stack.slots import Layout, Slot
from stacktool.stack.submit.refusals import check_commits, check_size
from stacktool.stack.submit.snapshot import Entry, Preferences, SubmitOptions, SubmitSnapshot
from stacktool.stack.table import read_rows
from stacktool.values import Value, replace
from stacktool.workspace.context import Context
from stacktool.workspace.memory import SeenPull

# Which local commits a submit is about.


class Selection(Value, frozen=True):
    """The revisions on the command line, resolved."""

    top: str
    named: frozenset[str]
    exclude: frozenset[str]
    """The lower ends of ranges."""
    head: str | None


def select(repo: Repository, options: SubmitOptions) -> Selection:
    head = repo.resolve("HEAD")
    if not options.revisions:
        if not head:
            raise UsageError("this branch has no commits yet", hint="Commit your work first.")
        return Selection(head, frozenset({head}), frozenset(), head)
    tips: list[str] = []
    exclude: list[str] = []
    for revision in options.revisions:
        lower, dots, upper = revision.partition("..")
        if dots:
            exclude.append(_resolve(repo, lower or "HEAD"))
        if revision.startswith("^"):
            exclude.append(_resolve(repo, revision[1:]))
        else:
            tips.append(_resolve(repo, (upper or "HEAD") if dots else revision))
    tips = tips or [_resolve(repo, "HEAD")]
    top = tips[0]
    for tip in tips[1:]:
        if repo.history.is_ancestor(top, tip):
            top = tip
        elif not repo.history.is_ancestor(tip, top):
            raise UsageError(
                "those revisions are not in one stack", hint="Submit each stack by itself."
            )
    return Selection(top, frozenset(tips), frozenset(exclude), head)


def selected(repo: Repository, selection: Selection, trunk_tip: str, whole: bool) -> set[str]:
    if not whole and not selection.exclude:
        return set(selection.named)
    return set(repo.history.between([trunk_tip, *selection.exclude], [selection.top]))


def _resolve(repo: Repository, revision: str) -> str:
    if sha := repo.resolve(revision):
        return sha
    raise UsageError(
        f"{revision} is not a commit in this repository",
        hint="Name a commit such as `HEAD~2`, or leave it out to submit the whole stack.",
    )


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
    remember(seen, view, (e.pull.number for e in entries if e.pull), found.query.pulls)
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
        fork=found.target.fork.url if found.target.fork else None,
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


# Weighs the flags, the settings, the policy and what the stack already is.


def weigh_preferences(
    context: Context, found: Survey, entries: Sequence[Entry], options: SubmitOptions
) -> Preferences:
    settings, policy = context.settings, found.policy.submit
    capabilities = context.forge.capabilities
    wants_native = options.native
    if wants_native is None:
        wants_native = policy.native or was_native(context.memory.seen, entries, found.view.viewer)
    layout = _layout(found, entries, options.layout, wants_native)
    native = wants_native and can_be_native(found.target, found.view, entries, layout)
    only_changed = settings.only_changed if options.only_changed is None else options.only_changed
    can_skip = options.skip_unchanged and not (options.force or native or found.target.fork)
    if not found.can_write_upstream and (options.reviewers or options.labels):
        context.progress.notice(
            f"Reviewers and labels are left out: they take write access to "
            f"{found.view.project.name}."
        )
    config = context.repo.config
    comment = config.get("core.commentstring") or config.get("core.commentchar") or "#"
    return Preferences(
        layout=layout,
        table=policy.table if capabilities.expands_references else "grid",
        max_title=capabilities.max_title,
        branch_prefix=policy.branch_prefix,
        draft=settings.draft,
        reviewers=settings.reviewers,
        labels=settings.labels,
        can_request=found.can_write_upstream,
        can_skip=can_skip,
        only_changed=only_changed and can_skip,
        native=native,
        signs=context.repo.objects.signs,
        comment="#" if comment == "auto" else comment,
    )


def _layout(
    found: Survey, entries: Sequence[Entry], asked: Layout | None, wants_native: bool
) -> Layout:
    context, existing = found.target.context, _existing_layout(found, entries)
    if existing and asked not in (None, existing):
        context.progress.notice(f"This stack keeps its {existing} layout.")
    if found.target.fork:
        return "chain"
    if layout := existing or asked:
        return layout
    if wants_native:
        return "chain"
    if layout := context.settings.layout or found.policy.submit.layout:
        return layout
    return "chain" if GHSTACK_DIRECT in found.view.files else _habit(found)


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
    return layout_of(revisions_of(found, slot, None), has_base_branch=True)


def read_entries(context: Context, found: Survey) -> list[Entry]:
    pulls = [found.view.pulls.get(link.number or 0) for _, link in found.stack]
    adopted = _adopted(found, taken={slot_of(pull) for pull in pulls if pull})
    entries = []
    for (commit, link), pull in zip(found.stack, pulls, strict=True):
        slot = slot_of(pull) if pull else None
        if commit.sha in adopted:
            slot = adopted[commit.sha]
            pull = pull_from(slot.head, found.view.pulls)
        entries.append(_entry(context, found, Entry(commit, link, pull=pull, slot=slot)))
    return entries


def _adopted(found: Survey, taken: set[Slot | None]) -> dict[str, Slot]:
    """The user's open slots that hold commits which lost their trailers or never got them."""
    locator = found.locator
    slots = {Slot.of(branch, "orig") for branch in found.view.listed if branch in locator.branches}
    origs = {
        slot: locator.graph[locator.branches[slot.orig]]
        for slot in slots - taken
        if slot and slot.head in locator.branches and _is_free(locator, slot)
    }

    def is_copy(commit: Commit, orig: Commit) -> bool:
        return orig.fingerprint == commit.fingerprint

    def is_retitled(commit: Commit, orig: Commit) -> bool:
        """A split gives a new commit the same date, and a script gives it to many."""
        is_unfinished = not read_link(orig.text, locator.number_of).number
        if orig.author != commit.author or not orig.parents:
            return False
        if not (is_unfinished or orig.tree == commit.tree):
            return False
        ours, theirs = (set(changed_paths(one.parents[0], one.sha)) for one in (commit, orig))
        return not ours.isdisjoint(theirs)

    changed_paths = found.target.context.repo.objects.changed_paths
    adopted: dict[str, Slot] = {}
    for matches, (commit, link) in product((is_copy, is_retitled), found.stack):
        if link.number or commit.sha in adopted:
            continue
        fitting = [
            (orig.tree != commit.tree, slot)
            for slot, orig in origs.items()
            if slot not in adopted.values()
            and read_link(orig.text, locator.number_of).unlinked == link.unlinked
            and matches(commit, orig)
        ]
        if fitting:
            adopted[commit.sha] = min(fitting)[1]
    return adopted


def _is_free(locator: Locator, slot: Slot) -> bool:
    pull = pull_from(slot.head, locator.pulls)
    return not pull or (pull.is_open and locator.trunk_of(pull) in (None, locator.trunk))


def _entry(context: Context, found: Survey, entry: Entry) -> Entry:
    pull, locator = entry.pull, found.locator
    revisions = revisions_of(found, entry.slot, pull)
    if not revisions:
        return entry
    tip = entry.slot and locator.branches.get(entry.slot.orig)
    orig = locator.graph[tip] if tip else None
    seen = context.memory.seen.pull(pull.number) if pull else SeenPull()
    drift = compare(
        context.repo.objects, entry.commit, revisions, orig, seen.unconfirmed, seen.source
    )
    below = locator.below(pull) if pull else None
    if isinstance(below, int):
        below = locator.pulls[below].head if below in locator.pulls else str(below)
    # A first submit that was cut short remembers no message, but has pushed it.
    first = commit_text(orig) if orig and not link_url(orig.text) else None
    return replace(
        entry,
        revisions=tuple(revisions),
        orig=orig,
        below=below,
        source=drift.source.commit.tree if drift.source else None,
        foreign=drift.foreign,
        same_patch=drift.same_patch,
        edited=drift.edited,
        last_text=seen.last_text(commit_text(entry.commit)) or first,
    )


def revisions_of(found: Survey, slot: Slot | None, pull: PullRequest | None) -> list[Revision]:
    locator = found.locator
    if pull:
        return locator.revisions(pull) if pull.is_open else []
    if slot:
        base = locator.branches.get(slot.base)
        return read_revisions(locator.graph, slot.head, locator.branches[slot.head], [base])
    return []
