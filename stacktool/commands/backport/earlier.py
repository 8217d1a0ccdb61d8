"""Finds the backports to one branch that exist already, so that none is opened twice.

An original links to each of its backports in a comment, which is the last thing that a backport
writes. One that was cut short before that is found among the user's own pull requests.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from stacktool.commands.backport.originals import Original
from stacktool.forge.protocol import Query
from stacktool.read.queries import listed_pulls
from stacktool.read.remote import read_remote_stack
from stacktool.stack.commits import Commit
from stacktool.stack.markdown import code
from stacktool.stack.model import Submitted
from stacktool.stack.pulls import PullRequest, View
from stacktool.stack.slots import Slot, user_prefix
from stacktool.values import Value
from stacktool.workspace.context import Context
from stacktool.workspace.push_target import PushTarget
from stacktool.workspace.trunk_files import read_policy

_LINK = re.compile(r"^The backport to .+ is #([1-9][0-9]{0,8})\.", re.MULTILINE)
_ORIGINAL = re.compile(r"^Backport of #([0-9]{1,9})\b", re.MULTILINE)

Links = Mapping[int, set[str]]
"""The backports that the comments on an original link to, each with the authors of the comments."""


def link_to(branch: str, number: int) -> str:
    """Return the sentence by which an original links to its backport `number`."""
    return f"The backport to {code(branch)} is #{number}."


def link_back(number: int) -> str:
    """Return the words by which a backport links to its original `number`."""
    return f"Backport of #{number}"


def read_links(context: Context, original: Original) -> Links:
    """Read the links to backports from the comments on an original. Anyone can write one."""
    links = defaultdict(set)
    for comment in context.forge.comments(original.number):
        for number in _LINK.findall(comment.body):
            links[int(number)].add(comment.author)
    return dict(links)


class Earlier(Value, frozen=True):
    """A backport that is open, or that has landed on its branch."""

    original: int
    change: Submitted
    commit: Commit | None
    """Its author's own commit, for another backport to stand on."""
    is_linked: bool
    """Whether its author has linked to it from the original, and so has finished opening it."""
    is_own: bool
    """Whether it is the user's, and nobody has added to its head since they submitted it."""


def read_earlier(
    context: Context,
    originals: Sequence[Original],
    links: Mapping[int, Links],
    branch: str,
    tip: str,
) -> list[Earlier]:
    """Return the backports of `originals` to `branch`, and the user's own of what those stood on.

    `links` has the links on each original, by its number. What comes from someone else's fork does
    not count, since its author could put anything under that name.
    """
    viewer, target = originals[0].stack.view.viewer, PushTarget(context, context.fork)
    prefix = user_prefix(read_policy(context, tip).submit.branch_prefix, viewer)
    slots = target.read(Query(prefix=prefix, listed_pulls=True))
    numbers = frozenset(listed_pulls(context, slots).union(*links.values()))
    pulls = context.forge.read(Query(pulls=numbers)).pulls if numbers else {}
    wanted = {number for one in originals for number in (one.number, *one.stood_on)}
    found = []
    for number, pull in sorted(pulls.items()):
        linked = [n for n, its in links.items() if pull.author in its.get(number, ())]
        original = next(iter([*linked, *map(int, _ORIGINAL.findall(pull.body))]), 0)
        is_elsewhere = pull.base != branch and not Slot.of(pull.base)
        if original not in wanted or is_elsewhere or (pull.fork and pull.author != viewer):
            continue
        stack = read_remote_stack(context, number)
        change = stack.known[number]
        if stack.trunk != branch or not (change.landed or pull.is_open):
            continue
        own = _own_commit(target, slots, pull) if pull.author == viewer else None
        is_own = bool(own and own.tree == context.repo.objects.tree(change.head))
        found.append(Earlier(original, change, own or change.orig, bool(linked), is_own))
    return found


def _own_commit(target: PushTarget, slots: View, pull: PullRequest) -> Commit | None:
    """Fetch the commit on the `orig` branch of one of the user's pull requests, if it has one."""
    slot = Slot.of(pull.head, "head")
    if not (slot and (orig := slots.listed.get(slot.orig))):
        return None
    target.transport.fetch([orig.sha])
    return target.context.repo.objects.commit(orig.sha)
