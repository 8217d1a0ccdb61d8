"""What every part of one tick works with."""

from stacktool.errors import UsageError
from stacktool.forge.protocol import BotForge, Query
from stacktool.policy.config import Policy
from stacktool.stack.pulls import View
from stacktool.values import Value, replace
from stacktool.workspace.bot_state import BRANCH_PREFIX
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import GATE_FILES, policy_in, problem_with


class Session(Value, frozen=True):
    context: Context
    """Its repository is a bare cache, which holds only what has been fetched so far."""
    forge: BotForge
    view: View
    """The viewer, the project, and the default branch with its tip, as the tick has read them."""
    policy: Policy
    """From that tip, or the last that could be read."""
    broken: UsageError | None = None
    """What is wrong with the settings on that tip."""


def read_session(context: Context, query: Query | None = None) -> Session:
    """Its view also answers `query`."""
    query = replace(query or Query(), files=frozenset(GATE_FILES), prefix=BRANCH_PREFIX)
    view = context.forge.read(query)
    problems = (problem_with(view.files.get(path), parse) for path, parse in GATE_FILES.items())
    broken = next(filter(None, problems), None)
    context = replace(context, mends_settings=bool(broken))
    return Session(context, context.forge.bot, view, policy_in(context, view), broken)
