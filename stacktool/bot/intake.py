"""Finding new commands, without an event: the comments since the last ones that were dealt with."""

from stacktool import clock
from stacktool.bot.comments.syntax import command_lines, near_miss
from stacktool.bot.tick import Session
from stacktool.forge.protocol import Comment
from stacktool.workspace.bot_state import Request, State

_FIRST_LOOK_BACK = 24 * 3600
_OVERLAP = 60
"""A comment can show up in the list after a newer one."""
_SETTLED = 600
_WORTH_A_WRITE = 50
"""With fewer comments than this, reading them again is cheaper than moving the cursor."""


def take_in(session: Session, state: State) -> None:
    """Add a request to `state` for each new command."""
    since = clock.now() - _FIRST_LOOK_BACK if state.since is None else state.since
    comments = session.forge.comments_since(since)
    commands = sorted((c for c in comments if _is_command(session, c)), key=lambda c: c.id)
    open_ids = {request.comment for request in state.requests}
    new = [c for c in commands if c.id not in open_ids and state.seen.get(c.id) != c.updated]
    state.requests += (Request(comment=comment.id, number=comment.number) for comment in new)
    if new or len(comments) >= _WORTH_A_WRITE:
        newest = max(comment.updated for comment in comments)
        is_settled = clock.now() - newest > _SETTLED
        state.since = max(since, newest + 1 if is_settled else newest - _OVERLAP)
        state.seen = {one.id: one.updated for one in commands if one.updated >= state.since}


def _is_command(session: Session, comment: Comment) -> bool:
    # The token may be a person's, whose own commands must still count.
    is_ours = comment.author == session.view.viewer and comment.body.startswith("<!-- stacktool")
    body, name = comment.body, session.policy.bot.name
    return not is_ours and (bool(command_lines(body, name)) or near_miss(body, name) is not None)
