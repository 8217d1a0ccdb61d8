"""The request that hands a change to the forge, with its head pinned."""

from msgspec.structs import asdict

from stacktool.forge.stacks import DirectMerge
from stacktool.landing.messages import message_for, record_exceptions
from stacktool.landing.run import Landing
from stacktool.policy.verdicts import Verdict
from stacktool.stack.model import Submitted


def merge_or_enqueue(landing: Landing, change: Submitted, verdict: Verdict) -> None:
    forge, pull = landing.context.forge, change.pull
    record_exceptions(landing.context, landing.stack.view.viewer, change, verdict)
    how = None if landing.plan.method == "queue" else _direct_merge(landing, change, verdict)
    if change.number in landing.native and forge.stacks:
        forge.stacks.merge(pull, head=change.head, how=how)
    elif how:
        forge.merge_pull(pull, head=change.head, **asdict(how))
    else:
        forge.enqueue_pull(pull, head=change.head)


def _direct_merge(landing: Landing, change: Submitted, verdict: Verdict) -> DirectMerge:
    context, stack, route = landing.context, landing.stack, landing.route
    # A flat head holds the message already, but a rule about messages binds the merge commit too.
    if route.style == "merge" and route.flattens(change) and not route.trunk.rules.message_rules:
        message = f"Merge pull request #{change.number}\n\n{change.pull.title}"
    else:
        policy, squashed = route.trunk.policy, route.style == "squash"
        message = message_for(context, stack, change, verdict, policy, squashed=squashed)
    title, _, body = message.strip().partition("\n\n")
    return DirectMerge(route.style, title, body, bypass=landing.options.gate.admin)
