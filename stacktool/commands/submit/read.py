"""Builds the snapshot of a submit: each local commit beside what the forge has of it."""

from collections.abc import Sequence

from stacktool.commands.submit.holders import find_holders
from stacktool.commands.submit.native import can_be_native, was_native
from stacktool.commands.submit.neighbours import with_neighbours
from stacktool.commands.submit.outsiders import with_outsiders
from stacktool.errors import UsageError
from stacktool.git.repository import Repository
from stacktool.policy.config import GHSTACK_DIRECT
from stacktool.read.for_submit import Survey, newest_slot, survey
from stacktool.read.landed import holds
from stacktool.read.naming import find_change
from stacktool.read.offline import number_in, read_commits
from stacktool.read.pairing import drift_of
from stacktool.read.purged import purged_among, purged_in
from stacktool.read.trunk_candidates import trunk_tips
from stacktool.read.trunk_evidence import check_trunk_is_clear
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import commit_text
from stacktool.stack.links import link_url
from stacktool.stack.locating import Locator
from stacktool.stack.model import Change
from stacktool.stack.revisions import Revision, layout_of, read_revisions
from stacktool.stack.slots import Layout, Slot
from stacktool.stack.submit.refusals import check_commits
from stacktool.stack.submit.snapshot import Entry, Preferences, SubmitOptions, SubmitSnapshot
from stacktool.stack.table import read_rows
from stacktool.values import Value, replace
from stacktool.workspace.context import Context
from stacktool.workspace.memory import SeenPull
from stacktool.workspace.pending import required_top, stack_top

# Which local commits a submit is about.


class Selection(Value, frozen=True):
    """The revisions on the command line, resolved."""

    top: str
    named: frozenset[str]
    exclude: frozenset[str]
    """The lower ends of ranges."""
    head: str | None


def select(context: Context, options: SubmitOptions) -> Selection:
    repo = context.repo
    if not options.revisions:
        top = required_top(repo)
        return Selection(top, frozenset({top}), frozenset(), top)
    tips: list[str] = []
    exclude: list[str] = []
    for revision in options.revisions:
        lower, dots, upper = revision.partition("..")
        if dots:
            exclude.append(_resolve(context, lower or "HEAD"))
        if revision.startswith("^"):
            exclude.append(_resolve(context, revision[1:]))
        else:
            tips.append(_resolve(context, (upper or "HEAD") if dots else revision))
    tips = tips or [_resolve(context, "HEAD")]
    top = tips[0]
    for tip in tips[1:]:
        if repo.history.is_ancestor(top, tip):
            top = tip
        elif not repo.history.is_ancestor(tip, top):
            raise UsageError(
                "those revisions are not in one stack", hint="Submit each stack by itself."
            )
    return Selection(top, frozenset(tips), frozenset(exclude), stack_top(repo))


def selected(repo: Repository, selection: Selection, trunk_tip: str, whole: bool) -> set[str]:
    if not whole and not selection.exclude:
        return set(selection.named)
    return set(repo.history.between([trunk_tip, *selection.exclude], [selection.top]))


def _resolve(context: Context, name: str) -> str:
    """Here a revision comes first, so a branch called `15` is not #15."""
    repo = context.repo
    if sha := repo.resolve(name):
        return sha
    trunks = trunk_tips(repo, context.memory)
    stack = read_commits(repo, required_top(repo), trunks, number_in)
    return find_change(repo, stack, name).commit.sha


def read_snapshot(context: Context, options: SubmitOptions) -> SubmitSnapshot:
    context.progress.step("Reading the stack")
    selection = select(context, options)
    found = survey(context, selection.top, options)
    stack, upstream = found.stack, f"{context.transport.name}/{found.view.trunk}"
    # The commits of an open pull request are refused one by one, with the ways to stack on it.
    if not (stack.trunk_evidence.rival and stack.trunk_evidence.rival.has_open_pull):
        check_trunk_is_clear(context, stack, "stacktool submit")
    check_commits(stack, upstream)
    entries = _with_origins(context, found, [_entry(context, found, c) for c in stack.local])
    if options.revisions or not options.whole_stack:
        chosen = selected(context.repo, selection, stack.trunk_tip, options.whole_stack)
        entries = [replace(entry, selected=entry.commit.sha in chosen) for entry in entries]
    newest = newest_slot(stack.view)
    snapshot = SubmitSnapshot(
        stack=stack,
        entries=tuple(entries),
        later=_later(context, selection),
        branches=found.locator.branches,
        landed=found.landed,
        absorbed=_absorbed(context, found, entries),
        highest_slot=newest.number if newest else 0,
        preferences=weigh_preferences(context, found, entries, options),
        fork=found.target.fork.url if found.target.fork else None,
        purged=_purged_in_branches(context, found, entries),
    )
    return with_neighbours(context, with_outsiders(context, snapshot, options))


def _with_origins(context: Context, found: Survey, entries: Sequence[Entry]) -> list[Entry]:
    """Mark the commits that would pass for new work, but come from trunk or a pull request."""
    new = [e.commit for e in entries if not (e.link.unlinked or _is_under_review(e))]
    merge_bases = (e.revisions[-1].base for e in entries if e.revisions and not e.below)
    purged = purged_among(context, found.view.trunk, found.stack.trunk_tip, new, merge_bases)
    holders = find_holders(context, found, [e.commit for e in entries if _is_unclaimed(e)])
    former = {mark: n for n, one in context.memory.decided.items() for mark in one.former}
    private = context.repo.frontend.private(entry.commit.sha for entry in entries)
    return [
        replace(
            entry,
            imported_as=former.get(entry.commit.fingerprint) if _is_unclaimed(entry) else None,
            is_private=entry.commit.sha in private,
            is_purged=entry.commit.sha in purged,
            holder=holders.get(entry.commit.sha),
            has_jj_conflict=context.repo.objects.has_jj_conflict(entry.commit.sha),
        )
        for entry in entries
    ]


def _purged_in_branches(
    context: Context, found: Survey, entries: Sequence[Entry]
) -> frozenset[str]:
    bases = (found.locator.branches.get(entry.slot.base) for entry in entries if entry.slot)
    tips = filter(None, [*bases, *(entry.head for entry in entries)])
    return frozenset(commit.sha for commit in purged_in(context, found.stack, tips))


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
        wants_native = policy.native or was_native(context.memory, entries, found.view.viewer)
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
    return layout_of(_revisions_in(found.locator, slot), has_base_branch=True)


def _entry(context: Context, found: Survey, change: Change) -> Entry:
    remote, locator, commit = change.remote, found.locator, change.commit
    slot = found.adopted.get(commit.sha) or (remote.branches.slot if remote else None)
    entry = Entry(commit, change.link, remote, slot=slot)
    if remote and remote.pull.is_open:
        revisions, orig, drift = remote.revisions, remote.orig, change.drift
    elif slot and not remote:
        revisions, orig = _revisions_in(locator, slot), locator.graph[locator.branches[slot.orig]]
        objects = context.repo.objects
        drift = drift_of(objects, commit, revisions, orig, SeenPull()) if revisions else None
    else:
        return entry
    if not drift:
        return entry
    below = locator.below(remote.pull) if remote else None
    if isinstance(below, int):
        below = locator.pulls[below].head if below in locator.pulls else str(below)
    seen = context.memory.seen.pull(remote.number) if remote else SeenPull()
    # A first submit that was cut short remembers no message, but has pushed it.
    first = commit_text(orig) if orig and not link_url(orig.text) else None
    last = seen.last_text(commit_text(commit)) or first
    entry = replace(
        entry, is_adopted=bool(remote and context.memory.decided[remote.number].adopted)
    )
    return replace(entry, drift=drift, revisions=revisions, orig=orig, below=below, last_text=last)


def _revisions_in(locator: Locator, slot: Slot) -> tuple[Revision, ...]:
    """Of a slot whose pull request has not been read, or opened."""
    head, base = locator.branches[slot.head], locator.branches.get(slot.base)
    return tuple(read_revisions(locator.graph, slot.head, head, [base]))
