"""`inbox`: what waits for the user's review. The field names are those of `--json`."""

from collections import defaultdict
from typing import Literal

from stacktool.git.diffs import Comparison, file_changes
from stacktool.read.remote import read_for_reviews
from stacktool.review.comment_positions import has_changed
from stacktool.stack.model import Stack, Submitted
from stacktool.values import Value
from stacktool.workspace.context import Context


class Waiting(Value, frozen=True):
    number: int
    url: str
    title: str
    author: str
    draft: bool
    requested: bool
    """Your review is asked for, by name or through a team."""
    news: Literal["new", "changed", "unchanged"]
    """How its patch stands to the ones that you last reviewed and last gave a verdict on."""
    files: int
    added: int
    removed: int
    too_large: tuple[str, ...] = ()
    """The files that are too large for their lines to be counted."""


class WaitingStack(Value, frozen=True):
    changes: tuple[Waiting, ...]
    """Bottom first."""


class InboxResult(Value, frozen=True):
    stacks: tuple[WaitingStack, ...]
    """Oldest first."""


def inbox(context: Context) -> InboxResult:
    """Return the pull requests that wait for the user's review, grouped by stack."""
    context.progress.step("Looking for pull requests")
    asked = context.forge.review.to_review()
    if not asked:
        return InboxResult(())
    stack = read_for_reviews(context, sorted(asked, reverse=True))
    groups: dict[int, list[tuple[int, Waiting]]] = defaultdict(list)
    # A search can lag, so what it found is looked at again.
    for change in (c for n, c in stack.known.items() if n in asked and c.is_pending):
        if waiting := _waiting(context, stack, change, asked[change.number]):
            path = [one for one in stack.path_to(change) if one.is_pending]
            groups[path[0].number].append((len(path), waiting))
    ordered = (sorted(groups[bottom], key=lambda pair: pair[0]) for bottom in sorted(groups))
    return InboxResult(tuple(WaitingStack(tuple(one for _, one in group)) for group in ordered))


def _waiting(
    context: Context, stack: Stack, change: Submitted, was_found_asked: bool
) -> Waiting | None:
    """Describe a change if the user's review is requested, or it changed since their last.

    Otherwise return None.
    """
    pull, viewer = change.pull, stack.view.viewer
    look = pull.discussion.last_looks().get(viewer)
    is_asked = viewer in pull.requested_reviewers or (was_found_asked and not look)
    is_changed = bool(look and has_changed(context, change, look.commit))
    if not (is_asked or is_changed):
        return None
    # A comment on the present patch does not make it the one that was approved.
    verdicts = [r for r in pull.discussion.reviews if r.author == viewer and r.state != "commented"]
    is_changed = is_changed or any(has_changed(context, change, r.commit) for r in verdicts[-1:])
    files = file_changes(context.repo, Comparison(*change.patch))
    return Waiting(
        number=pull.number,
        url=pull.url,
        title=pull.title,
        author=pull.author,
        draft=pull.draft,
        requested=is_asked,
        news="changed" if is_changed else "unchanged" if look else "new",
        files=len(files),
        added=sum(file.added for file in files),
        removed=sum(file.removed for file in files),
        too_large=tuple(file.path for file in files if file.too_large),
    )
