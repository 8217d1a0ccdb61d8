"""Weighs the flags, the settings, the policy and what the stack already is."""

from collections.abc import Sequence

from stacktool.stack.revisions import layout_of
from stacktool.stack.slots import Layout
from stacktool.stack.submit.snapshot import Entry, Preferences, SubmitOptions
from stacktool.workflows.context import Context
from stacktool.workflows.submit.entries import revisions_of
from stacktool.workflows.submit.native import can_be_native, was_native
from stacktool.workflows.submit.queries import GHSTACK_DIRECT
from stacktool.workflows.submit.survey import Survey, newest_slot


def weigh_preferences(
    context: Context, found: Survey, entries: Sequence[Entry], options: SubmitOptions
) -> Preferences:
    settings, policy = context.settings, found.policy.submit
    capabilities = context.forge.capabilities
    wants_native = options.native
    if wants_native is None:
        wants_native = policy.native or was_native(context.memory.seen, entries, found.view.viewer)
    layout = _layout(found, entries, options.layout, wants_native)
    native = wants_native and can_be_native(found.home, found.view, entries, layout)
    only_changed = settings.only_changed if options.only_changed is None else options.only_changed
    can_skip = options.skip_unchanged and not (options.force or native or found.home.fork)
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
        most_title=capabilities.most_title,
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
    context, existing = found.home.context, _existing_layout(found, entries)
    if existing and asked not in (None, existing):
        context.progress.notice(f"This stack keeps its {existing} layout.")
    if found.home.fork:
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
