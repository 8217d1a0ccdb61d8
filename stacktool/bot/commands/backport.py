"""The bot's `cherry-pick` command, which backports a change once that has landed.

A request that is made earlier waits outside the queue, for as long as its pull request is open. It
pins nothing: a backport copies what reached trunk, and the command is authorised again then.
"""

from stacktool.bot.comments.answers import Answer
from stacktool.bot.tick import AuthorisedCommand, Tick
from stacktool.commands.backport.earlier import link_to
from stacktool.commands.backport.originals import NotLanded
from stacktool.commands.backport.plan import NoSuchTarget
from stacktool.commands.backport.run import conflict_error, open_stack, plan_backport
from stacktool.errors import Refused
from stacktool.forge.protocol import Query
from stacktool.stack.markdown import code
from stacktool.workspace.bot_state import Request


def cherry_pick(tick: Tick, request: Request, given: AuthorisedCommand) -> Answer:
    """Handle `cherry-pick`: open the backport, or wait for the change to land.

    The reply is the original's link to its backport. Sets `request.awaits_landing`, and refuses on
    a conflict.
    """
    number, branch = request.number, given.command.branch or ""
    request.awaits_landing = False
    try:
        [plan], _ = plan_backport(tick.context, [number], [branch], given.comment.author)
    except NoSuchTarget as error:
        raise Refused(error.message, hint=error.hint) from None
    except NotLanded:
        request.awaits_landing, request.waiting_since = True, None
        return Answer("waiting", f"The backport to {code(branch)} opens once #{number} has landed.")
    target = open_stack(tick.context, plan)
    if target.conflicts:
        raise conflict_error([target], Refused)
    if opened := target.changes[0].backport_number:
        return Answer("done", link_to(branch, opened))
    return Answer("done", f"{code(branch)} already has #{number}.")


def due_backports(tick: Tick) -> list[Request]:
    """Return the waiting `cherry-pick` requests whose pull requests are no longer open.

    However many wait, this is one query. The lower changes of a stack come first, by their numbers.
    """
    waiting = [request for request in tick.state.requests if request.awaits_landing]
    numbers = frozenset(request.number for request in waiting)
    pulls = tick.context.forge.read(Query(pulls=numbers)).pulls if numbers else {}
    due = (one for one in waiting if not (one.number in pulls and pulls[one.number].is_open))
    return sorted(due, key=lambda request: request.number)
