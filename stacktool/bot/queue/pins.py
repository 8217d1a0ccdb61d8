"""Checks that a request lands only what its pull requests showed when the command was given.

A tick can come minutes after a comment, so "what was there" is asked of the server's record of
pushes. Commit dates would not do: their author chooses them.
"""

from collections.abc import Iterable

from stacktool.bot.comments.answers import Stopped
from stacktool.bot.intake import read_command
from stacktool.bot.tick import Tick
from stacktool.errors import Refused
from stacktool.forge.common import digest
from stacktool.forge.protocol import Comment
from stacktool.landing.approvals import is_of_same_patch
from stacktool.policy.reviews import opinions
from stacktool.stack.commits import short
from stacktool.stack.landed_message import landing_text
from stacktool.stack.locating import pull_from
from stacktool.stack.markdown import code
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import Check, Review, Target
from stacktool.stack.revisions import Record
from stacktool.stack.slots import Slot
from stacktool.workspace.bot_state import Request
from stacktool.workspace.context import Context


def pins_of(stack: Stack) -> dict[int, tuple[str, str]]:
    """Return the base and head commits of each unlanded change, by its pull request's number."""
    return {change.number: change.patch for change in stack.unlanded}


def check_pins(context: Context, request: Request, stack: Stack) -> None:
    """Refuse if the stack's trunk or a patch differs from what the request has pinned.

    A pin follows a restack that keeps the patch. This check trusts the state, and asks the API
    nothing. Such a pin is updated in `request`.
    """
    if request.trunk not in ("", stack.trunk):
        raise Stopped(
            "changed",
            f"it was asked for on {code(request.trunk)}, and now targets {code(stack.trunk)}",
            hint="If that is right, give the command again.",
        )
    for change in stack.unlanded:
        pin = request.pins.get(change.number)
        if pin == change.patch:
            continue
        if not (
            pin
            and context.transport.can_get(pin)
            and context.repo.objects.same_patch(pin, change.patch)
        ):
            raise _changed_refusal(change)
        request.pins[change.number] = change.patch


def check_texts(tick: Tick, request: Request, stack: Stack) -> None:
    """Refuse if an author without write access has edited a title or description since the command.

    Those become the commit message, and their keywords close issues. Where the forge's record
    cannot rule an edit out, the text is held to what the bot first saw, whoever changed it. That
    first sight is stored in `request.texts`.
    """
    command = read_command(tick, request).comment
    for change in stack.unlanded:
        author = change.pull.author
        if author in (command.author, stack.view.viewer) or tick.can_write(author):
            continue
        text = digest(landing_text(change, stack.view.project))
        is_edited = tick.forge.author_edited_since(change.pull, command.created)
        is_other = request.texts.setdefault(change.number, text) != text
        if is_edited or (is_edited is None and is_other):
            raise Stopped(
                "changed",
                f"the title or description of #{change.number} was edited after the command",
                details=[f"Its author, {author}, has no write access."],
                hint="Read what it says now, and give the command again.",
            )


def check_push_record(tick: Tick, stack: Stack, command: Comment) -> None:
    """Refuse if the server's record shows that a patch or a base has changed since the command.

    The record counts whole seconds, so what happened in the command's own may have come after it.
    That passes only for the author's own command, or with an approval of that very patch.
    """
    for change in (change for change in stack.unlanded if change.pull.is_open):
        refusal = _refusal_if_changed_since(tick, stack, change, command.created - 1)
        if refusal and (
            command.author == change.pull.author or _is_approved(tick.context, stack, change)
        ):
            refusal = _refusal_if_changed_since(tick, stack, change, command.created)
        if refusal:
            raise refusal


def names_failed_by(checks: Iterable[Check], moment: float) -> list[str]:
    """Return the names of the checks that had already ended in failure at `moment`."""
    return [c.name for c in checks if c.state == "failed" and max(c.order[0], c.ended) <= moment]


def _refusal_if_changed_since(
    tick: Tick, stack: Stack, change: Submitted, moment: float
) -> Refused | None:
    """Return a refusal if the patch or base was, or may have been, another at `moment`.

    It asks the forge for the head at that time, and fetches it. Where the forge cannot tell, an
    approval of the present head stands in.
    """
    context = tick.context
    head = tick.forge.head_at(change.pull, moment)
    if head is None and not _is_approved(context, stack, change):
        return Stopped(
            "changed",
            f"the bot cannot see when #{change.number} was pushed to",
            hint="Approve its latest commit, and give the command again.",
        )
    if head is not None and not (head and context.transport.can_get([head])):
        return _changed_refusal(change)
    target = tick.forge.target_at(change.pull, moment)
    record = Record.parse(context.repo.objects.commit(head or change.head).message)
    if not _has_kept_its_place(stack, change, target, record):
        return Stopped(
            "changed",
            f"#{change.number} was moved to another branch or stack after the command",
            hint="If that is right, give the command again.",
        )
    # A command vouches for what was on the page, just as an approval does.
    seen = Review("", "approved", head, by_writer=True, target=target)
    return (
        _changed_refusal(change)
        if head and not _shows_patch(context, stack, change, seen)
        else None
    )


def _has_kept_its_place(
    stack: Stack, change: Submitted, target: Target, record: Record | None
) -> bool:
    """Return whether the change has the same trunk and change below as when it targeted `target`.

    `record` holds the trailers of the revision that was its head at that time.
    """
    lower = next((one for one in stack.unlanded if one.number == change.below), None)
    if Slot.of(target.branch) and not Slot.of(target.branch, "head"):
        # A private base or a parking place says nothing of the stack, so the revision has to.
        if record:
            is_same_trunk = record.trunk in (stack.trunk, *stack.former_names)
            return is_same_trunk and (not lower or record.below == lower.pull.head)
        return target.branch == change.pull.base or stack.trunk == stack.view.project.default_branch
    if target.branch == change.pull.base:
        return (
            not (lower and record and change.shows_changes_below) or record.below == lower.pull.head
        )
    former = pull_from(target.branch, stack.view.pulls)
    if not former:
        return False
    if lower:
        return former.number == lower.number
    return former.number in stack.known and bool(stack.known[former.number].landed)


def _is_approved(context: Context, stack: Stack, change: Submitted) -> bool:
    """Return whether someone has approved the very patch that the change has now."""
    approvals = opinions(change.pull, "approved")
    return any(_shows_patch(context, stack, change, review) for review in approvals)


def _shows_patch(context: Context, stack: Stack, change: Submitted, seen: Review) -> bool:
    """Return whether the revision that `seen` was given on has the present patch."""
    lower = stack.unlanded[: stack.unlanded.index(change)]
    return is_of_same_patch(context, stack, change, seen, lower, thorough=True)


def _changed_refusal(change: Submitted) -> Refused:
    """Return the error which says that the pull request was pushed to after the command."""
    return Stopped(
        "changed",
        f"#{change.number} changed after the command, and is now at {short(change.head)}",
        hint="Look at what changed, and give the command again.",
    )
