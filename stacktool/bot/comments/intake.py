"""Finding new commands, without an event: the comments since the last ones that were dealt with."""

from stacktool import clock
from stacktool.bot.comments.syntax import command_lines
from stacktool.bot.session import Session
from stacktool.bot.state import Request, State
from stacktool.forge.protocol import Comment

_FIRST_LOOK_BACK = 24 * 3600
_OVERLAP = 60
"""A comment can show up in the list after a newer one."""
_SETTLED = 600
_WORTH_A_WRITE = 50
"""With fewer comments than this, reading them again is cheaper than moving the cursor."""


def take_in(session: Session, state: State) -> None:
    """Add a request to `state` for each new command."""
    since = clock.now() - _FIRST_LOOK_BACK if state.since is None else state.since
    remarks = session.forge.comments_since(since)
    commands = sorted((r for r in remarks if _is_command(session, r)), key=lambda r: r.id)
    open_ids = {request.comment for request in state.requests}
    new = [r for r in commands if r.id not in open_ids and state.seen.get(r.id) != r.updated]
    state.requests += (Request(comment=remark.id, number=remark.number) for remark in new)
    if new or len(remarks) >= _WORTH_A_WRITE:
        newest = max(remark.updated for remark in remarks)
        is_settled = clock.now() - newest > _SETTLED
        state.since = max(since, newest + 1 if is_settled else newest - _OVERLAP)
        state.seen = {r.id: r.updated for r in commands if r.updated >= state.since}


def _is_command(session: Session, remark: Comment) -> bool:
    # The token may be a person's, whose own commands must still count.
    is_ours = remark.author == session.view.viewer and remark.body.startswith("<!-- stacktool")
    return not is_ours and bool(command_lines(remark.body, session.policy.bot.name))
