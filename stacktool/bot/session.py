"""What every part of one tick works with."""

from stacktool.errors import UsageError
from stacktool.forge.protocol import BotForge, Query
from stacktool.policy.config import POLICY_PATH, Policy, parse_policy
from stacktool.read.queries import existing_tip
from stacktool.stack.pulls import View
from stacktool.values import Value, replace
from stacktool.workspace.bot_state import BRANCH_PREFIX
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import GATE_FILES, problem_with, read_policy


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
    if not (broken := next(filter(None, problems), None)):
        return Session(context, context.forge.bot, view, parse_policy(view.files.get(POLICY_PATH)))
    tip = existing_tip(view)
    context.transport.fetch([], {view.trunk: tip})
    policy = read_policy(context, tip, or_earlier=True)
    return Session(context, context.forge.bot, view, policy, broken)
