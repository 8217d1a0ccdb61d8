"""The push that a change needs before the forge can merge it.

The merge must yield exactly trunk plus the patch, so the change has to target trunk with only its
own patch. Trunk's rules can ask for more: its very tip, or one commit that holds our message.
"""

from stacktool.landing import native
from stacktool.landing.forks import squashes_exactly
from stacktool.landing.messages import message_for
from stacktool.landing.restack import Restack
from stacktool.landing.run import Landing
from stacktool.policy.landing import stop_for
from stacktool.policy.routes import WAKE_NOTE, Route, slept_through_retarget, stands_on_trunk
from stacktool.policy.verdicts import Verdict
from stacktool.stack.model import Submitted


def placement(landing: Landing, change: Submitted, verdict: Verdict) -> Restack | None:
    """None if the change can be merged as it is."""
    context, stack, route = landing.context, landing.stack, landing.route
    is_behind = bool(route.must_be_current) and change.base != stack.trunk_tip
    flat = _flat_message(landing, route, change, verdict, is_behind=is_behind)
    if change.number in landing.native:
        return native.straighten(context, stack, landing.native, flat)

    is_placed = stands_on_trunk(change, stack.trunk)
    note = WAKE_NOTE if is_placed and _needs_waking(change, verdict) else ""
    may_stay = is_placed or squashes_exactly(context, stack, change)
    if may_stay and not (is_behind or flat or note):
        return None
    if reasons := list(route.hindrances(change, restacks_others=False)):
        raise stop_for([(change, reason) for reason in reasons], landing.options.command)

    floor = change.base if is_placed and not is_behind else stack.trunk_tip
    fork = change.pull.fork if change.is_stacked_in_fork else None
    restack = Restack(context, stack, floor, fork=fork)
    restack.move(change, to_trunk=True, flat=flat, note=note)
    if flat:
        # The revisions that vouched for their bases are about to go.
        for child in stack.known.values():
            if child.below == change.number and child.pull.is_open and not child.landed:
                restack.move(child)
    return restack


def _needs_waking(change: Submitted, verdict: Verdict) -> bool:
    """Whether a required check is silent for want of a push since the change reached trunk."""
    is_silent = any(reason.kind == "check-missing" for reason in verdict.reasons)
    return is_silent and slept_through_retarget(change)


def _flat_message(
    landing: Landing, route: Route, change: Submitted, verdict: Verdict, *, is_behind: bool
) -> str | None:
    """The message for the one commit that the head has to become, unless it is that."""
    if not route.flattens(change):
        return None
    context, stack, squashed = landing.context, landing.stack, route.style == "squash"
    message = message_for(context, stack, change, verdict, route.trunk.policy, squashed=squashed)
    if squashed:
        # The queue adds the number to the title by itself.
        message = message.replace(f" (#{change.number})\n", "\n", 1)
    head = stack.graph[change.head]
    is_flat = head.parents == (change.base,) and _same_but_credits(head.message, message)
    return None if is_flat and not is_behind else message


def _same_but_credits(flat: str, message: str) -> bool:
    """A flat head has lost the revisions whose authors its message credits."""
    lines = set(message.splitlines())
    kept = [x for x in flat.splitlines() if x in lines or not x.startswith("Co-authored-by:")]
    return kept == message.splitlines()
