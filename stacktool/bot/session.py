"""What every part of one tick works with."""

from stacktool.forge.protocol import BotForge
from stacktool.policy.config import Policy
from stacktool.stack.pulls import View
from stacktool.values import Value
from stacktool.workspace.context import Context


class Session(Value, frozen=True):
    context: Context
    """Its repository is a bare cache, which holds only what has been fetched so far."""
    forge: BotForge
    view: View
    """The viewer, the project, and the default branch with its tip, as the tick has read them."""
    policy: Policy
    """From that tip."""
