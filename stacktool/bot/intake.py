"""Finds new commands in comments and labels, and checks that their authors may give them.

The bot needs no event for this: it lists the comments since the last ones that it dealt with. The
state only says which comments to look at, so each command is read from the forge again.
"""

from collections.abc import Sequence

from stacktool import clock
from stacktool.bot.comments.answers import Stopped
from stacktool.bot.comments.syntax import Command, Mistyped, command_lines, near_miss, parse_command
from stacktool.bot.merge_label import read_labellings
from stacktool.bot.tick import AuthorisedCommand, Tick
from stacktool.errors import NotYet
from stacktool.forge.protocol import Comment
from stacktool.policy.verdicts import listing
from stacktool.stack.markdown import code
from stacktool.workspace.bot_state import Request

_FIRST_LOOK_BACK = 24 * 3600
_OVERLAP = 60
"""Seconds that are read twice, since a comment can show up in the list after a newer one."""
_SETTLED = 600
_WORTH_A_WRITE = 50
"""With fewer comments than this, reading them again is cheaper than moving the cursor."""


def take_in_commands(tick: Tick) -> None:
    """Add a request to the state for each new command, in the order in which they were given."""
    new = [(one, None) for one in _new_comments(tick)]
    labelled = [(one, one.created) for one in _new_labellings(tick)]
    tick.state.requests += (
        Request(comment=one.id, number=one.number, labelled=moment)
        for one, moment in sorted([*labelled, *new], key=lambda pair: pair[0].created)
    )


def _new_labellings(tick: Tick) -> list[Comment]:
    """Return the labellings that have not been taken in yet, and record them in the state."""
    state, current = tick.state, read_labellings(tick).values()
    known = {*state.labellings.values(), *(request.comment for request in state.requests)}
    state.labellings = {one.number: one.id for one in current}
    return [one for one in current if one.id not in known]


def _new_comments(tick: Tick) -> list[Comment]:
    """Return the repository's new comments that hold a command.

    It also moves the state's mark of how far the comments have been read.
    """
    state = tick.state
    since = clock.now() - _FIRST_LOOK_BACK if state.since is None else state.since
    comments = tick.forge.comments_since(since)
    commands = sorted((c for c in comments if _is_command(tick, c)), key=lambda c: c.id)
    open_ids = {request.comment for request in state.requests}
    new = [c for c in commands if c.id not in open_ids and state.seen.get(c.id) != c.updated]
    if new or len(comments) >= _WORTH_A_WRITE:
        newest = max(comment.updated for comment in comments)
        is_settled = clock.now() - newest > _SETTLED
        state.since = max(since, newest + 1 if is_settled else newest - _OVERLAP)
        state.seen = {one.id: one.updated for one in commands if one.updated >= state.since}
    return new


def _is_command(tick: Tick, comment: Comment) -> bool:
    """Return whether the comment gives the bot a command, or looks like a mistyped one."""
    # The token may be a person's, whose own commands must still count.
    is_ours = comment.author == tick.view.viewer and comment.body.startswith("<!-- stacktool")
    body, name = comment.body, tick.policy.bot.name
    return not is_ours and (bool(command_lines(body, name)) or near_miss(body, name) is not None)


class NoReplyNeeded(Exception):
    """The request has its final reply already, or its pull request no longer exists."""


class LabelTakenOff(Exception):
    """The merge label that gave the command is no longer on its pull request."""


def read_command(tick: Tick, request: Request) -> AuthorisedCommand:
    """Return the request's command, read and authorised once in each tick.

    The pushes that follow are held to what the command's author may do. Raises like `_authorise`.
    """
    if request.comment not in tick.commands:
        said = tick.bulk.conversations.get(request.number)
        _authorise(tick, request, said or tick.forge.conversation(request.number))
    act_for_author(tick, request)
    return tick.commands[request.comment]


def reread_command(tick: Tick, request: Request) -> AuthorisedCommand:
    """Read the request's comment and its author's permission again, bypassing the tick's caches."""
    tick.commands.pop(request.comment, None)
    tick.writers.clear()
    _authorise(tick, request, tick.forge.conversation(request.number))
    return tick.commands[request.comment]


def act_for_author(tick: Tick, request: Request) -> None:
    """Hold the pushes that follow to what the bot and the author of this request may do."""
    given = tick.commands.get(request.comment)
    asker = [given.comment.author] if given else []
    tick.context.scope.people = [tick.view.viewer, *asker]


def check_may_force(tick: Tick, login: str, what: str) -> None:
    """Refuse unless the policy's `force_by` lets this login skip checks.

    `what` names the skipping that was asked for, in the refusal.
    """
    allowed, forge = tick.policy.bot.force_by, tick.context.forge
    if allowed is None:
        return
    names = [name.removeprefix("@") for name in allowed]
    for name in sorted(names, key=lambda name: "/" in name):
        members = forge.team_members(name) or () if "/" in name else [name]
        if login.casefold() in {member.casefold() for member in members}:
            return
    raise Stopped(
        "command",
        f"`force_by` in the policy leaves {what} to {listing(names) or 'nobody'}",
        hint="`merge --priority high` goes first, and is tested.",
    )


def _authorise(tick: Tick, request: Request, conversation: Sequence[Comment] | None) -> None:
    """Find the request's comment, check that its author may give the command, and cache it.

    Raises `NoReplyNeeded` if it has been answered, `Mistyped`, `Stopped` or `LabelTakenOff` if it
    must not run, and `NotYet` if a `cancel` for it is still to be carried out.
    """
    if conversation is None or tick.replies.is_answered(request, conversation):
        raise NoReplyNeeded
    if request.labelled:
        comment, command = _labelling_of(tick, request), Command("merge")
    elif found := next((one for one in conversation if one.id == request.comment), None):
        comment, command = found, _command_in(found, tick.policy.bot.name)
    else:
        raise Stopped("command", "its comment was deleted")
    tick.replies.set_verb(request, command.verb)
    if command.needs_write and not tick.can_write(comment.author):
        raise Stopped(
            "command",
            f"it needs write access, which {comment.author} lacks",
            hint="Ask a maintainer to give the command.",
        )
    if command.is_forced:
        check_may_force(tick, comment.author, "`merge -f`")
    if (request.pins or request.awaits_landing) and _has_pending_cancel(
        tick, request, conversation
    ):
        raise NotYet("a `cancel` has just come in")
    tick.commands[request.comment] = AuthorisedCommand(comment, command)


def _labelling_of(tick: Tick, request: Request) -> Comment:
    """Read the labelling that gave the command. Raises `LabelTakenOff` if it no longer stands.

    The bot's own account gives no command this way, since anyone's title or files can make the
    chores put a label on.
    """
    labelling = read_labellings(tick, [request.number]).get(request.number)
    if labelling is None or labelling.id != request.comment:
        raise LabelTakenOff
    if labelling.author == tick.view.viewer:
        raise Stopped(
            "command",
            "the bot's own account put the merge label on",
            hint=f"Comment `@{tick.policy.bot.name} merge`, or label it from another account.",
        )
    return labelling


def _command_in(comment: Comment, bot_name: str) -> Command:
    """Parse the comment's command. Refuses a comment that was edited, or that has a near miss."""
    lines = command_lines(comment.body, bot_name)
    meant = None if lines or comment.edited else near_miss(comment.body, bot_name)
    if meant is not None:
        raise Mistyped(
            "a command starts its line with the bot's exact name and a space",
            hint=f"If you meant {code(meant or 'help')}, write exactly that in a new comment.",
        )
    if comment.edited or not lines:
        hint = "Give the command in a new comment."
        raise Stopped("command", "its comment was edited", hint=hint)
    return parse_command(lines)


def _has_pending_cancel(tick: Tick, request: Request, own: Sequence[Comment]) -> bool:
    """Return whether a later `cancel` of the request has not been carried out yet.

    `own` is the conversation that holds the request's command. The conversations of its other pull
    requests are read only where an unfinished command waits, such as a `cancel` that hit a fault.
    """
    unfinished = {one.number for one in tick.state.requests if one.is_unstarted}
    others = sorted((unfinished & request.pins.keys()) - {request.number})
    conversations = [own, *(tick.forge.conversation(number) or [] for number in others)]
    return any(
        request.precedes(comment) and _is_unanswered_cancel(tick, comment, conversation)
        for conversation in conversations
        for comment in conversation
    )


def _is_unanswered_cancel(tick: Tick, comment: Comment, conversation: Sequence[Comment]) -> bool:
    """Return whether the comment is an unedited `cancel` from a writer, with no final reply yet."""
    lines = command_lines(comment.body, tick.policy.bot.name)
    request = Request(comment=comment.id, number=comment.number)
    return (
        not comment.edited
        and [line.lower() for line in lines] == ["cancel"]
        and not tick.replies.is_answered(request, conversation)
        and tick.can_write(comment.author)
    )
