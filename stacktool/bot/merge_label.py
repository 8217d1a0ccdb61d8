"""The policy's `merge_label`, which gives the command `merge` when it is put on a pull request.

Each time that the label is put on is a *labelling*, with the person and the moment that the
server's timeline gives it. A labelling stands in for the command's comment, so it is authorised,
pinned, answered and checked again by the same code.
"""

from collections.abc import Collection

from stacktool.bot.tick import Tick
from stacktool.errors import StacktoolError
from stacktool.forge.common import digest
from stacktool.forge.protocol import Comment


def read_labellings(tick: Tick, numbers: Collection[int] | None = None) -> dict[int, Comment]:
    """Read the labelling of each of these pull requests that has the merge label now.

    By default it reads those of all open pull requests. Each is a `Comment` without a text.
    """
    label = tick.policy.bot.merge_label
    if not label:
        return {}
    wanted = tick.forge.open_pulls_with(label) if numbers is None else numbers
    found = {}
    for number, timeline in sorted(tick.context.forge.chores.timelines(wanted).items()):
        if events := timeline.labellings(label):
            last = events[-1]
            # GitHub's timeline has no numeric ids. A label can be put on twice in one second.
            id_ = int(digest([number, [one.at for one in events if one.at == last.at]]), 16)
            found[number] = Comment(id_, number, last.actor, "", last.at, last.at, edited=False)
    return found


def take_off_spent_labels(tick: Tick) -> None:
    """Take the merge label off each open pull request whose request has ended.

    A label that someone has put on again stays. A failure is only a notice, and the next tick
    tries again.
    """
    state, label = tick.state, tick.policy.bot.merge_label
    spent = {*state.labellings.values()} - {request.comment for request in state.requests}
    if not (label and spent):
        return
    try:
        current = read_labellings(tick)
        for number in [number for number, id_ in state.labellings.items() if id_ in spent]:
            if number in current and current[number].id in spent:
                tick.context.forge.chores.remove_label(number, label)
            del state.labellings[number]
    except StacktoolError as error:
        tick.context.progress.notice(f"The merge label could not be taken off: {error.message}.")
