"""Whether merging is frozen: by the policy's schedule, or by an open issue with its label."""

from stacktool import clock
from stacktool.errors import Denied
from stacktool.policy.bot_config import BotPolicy
from stacktool.policy.freezes import in_force
from stacktool.policy.verdicts import Reason
from stacktool.stack.markdown import code
from stacktool.workspace.context import Context


def frozen_until(context: Context, policy: BotPolicy) -> str | None:
    """The end of a sentence that begins "It is held"."""
    if scheduled := in_force(policy.freezes, clock.now()):
        end, name = scheduled
        return f"until the freeze {code(name)} ends, on {end:%a %d %b at %H:%M %Z}"
    if policy.freeze_label and (issue := context.forge.bot.open_issue_with(policy.freeze_label)):
        return f"until the freeze in #{issue} is closed"
    return None


def freeze_reason(context: Context, policy: BotPolicy) -> Reason | None:
    try:
        until = frozen_until(context, policy)
    except Denied as denial:
        return Reason("rules-hidden", "It is not known whether merging is frozen.", denial.advice)
    return Reason("freeze", f"It is held {until}.", "Wait for that.") if until else None
