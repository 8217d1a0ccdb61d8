"""Which checks to await on a head that the landing itself has pushed.

`pinned` is the change as it was when the landing was planned.
"""

from stacktool.landing.run import Landing
from stacktool.policy.checks import answers
from stacktool.stack.model import Submitted
from stacktool.values import replace


def with_earlier_checks(landing: Landing, pinned: Submitted, change: Submitted) -> Submitted:
    """What passed on the very same tree need not be awaited, unless trunk's rules insist."""
    if change.head == pinned.head or not _was_checked(landing, pinned, change):
        return change
    required = landing.plan.trunk.rules.checks
    finished = {check.name for check in change.pull.checks if check.state != "pending"}
    earlier = [
        check
        for check in pinned.pull.checks
        if check.name not in finished and not any(answers(one, check.name) for one in required)
    ]
    names = {check.name for check in earlier}
    checks = (*earlier, *(check for check in change.pull.checks if check.name not in names))
    return replace(change, pull=replace(change.pull, checks=checks))


def are_due(landing: Landing, pinned: Submitted, change: Submitted) -> bool:
    """Right after a push, no checks can simply mean that CI has not begun."""
    if change.pull.checks or change.head == pinned.head or landing.options.gate.ignore_checks:
        return False
    if pinned.pull.checks:
        return not _was_checked(landing, pinned, change)
    # Checks on its neighbours alone are the mark of CI that runs only for trunk.
    return any(other.pull.checks for other in landing.first.path)


def _was_checked(landing: Landing, pinned: Submitted, change: Submitted) -> bool:
    """Whether all checks had finished on the tree that the change has now."""
    pull, objects = pinned.pull, landing.context.repo.objects
    is_finished = pull.head_sha == pinned.head and all(c.state != "pending" for c in pull.checks)
    return is_finished and objects.tree(change.head) == objects.tree(pinned.head)
