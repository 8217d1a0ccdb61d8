"""Reads changes together with what people have said about them."""

import re
from collections.abc import Sequence

from stacktool.errors import Refused, UsageError
from stacktool.forge.protocol import Query
from stacktool.read.local import read_local_stack
from stacktool.read.naming import pull_number
from stacktool.read.pairing import with_commits
from stacktool.read.remote import read_remote_stack
from stacktool.review.comment_positions import PositionFinder
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import PullRequest, View
from stacktool.stack.threads import Thread, with_ids
from stacktool.values import Value, replace
from stacktool.workspace.context import Context
from stacktool.workspace.pending import required_top, stack_top

_ID = re.compile(r"#?([1-9][0-9]{0,8})-[0-9a-f]{4,16}")
_LINK = re.compile(r"https?://\S+/pulls?/[0-9]+\S*#(?:discussion_r|r|issuecomment-)([0-9]+)")


class NamedThread(Value, frozen=True):
    """A review thread with its pull request, and the id by which users name it."""

    id: str
    pull: PullRequest
    thread: Thread


def with_discussions(context: Context) -> Context:
    """Return a context whose reads include each pull request's threads and comments."""
    return replace(context, discussion="whole")


def read_changes(
    context: Context, name: str | None, *, verdicts: bool = False
) -> tuple[Stack, list[Submitted]]:
    """Read a stack, and return it with the changes that a review command is to cover.

    Those are the named change, or else the user's unlanded changes, bottom first. Those include the
    ones stacked above the branch. Refuses a branch without a pull request.
    """
    context.progress.step("Reading the stack")
    if name is not None:
        number = pull_number(context, name)
        stack = read_remote_stack(context, number, verdicts=verdicts)
        stack = with_commits(context, stack, stack_top(context.repo))
        changes = [stack.known[number]]
    else:
        stack = read_local_stack(context, required_top(context.repo), verdicts=verdicts)
        own = [*{c.remote.number: c.remote for c in stack.local if c.remote}.values()]
        if not own:
            raise Refused(
                "this branch has no pull request",
                hint="Run `stacktool submit` first, or name a pull request by its number or URL.",
            )
        changes = [change for change in (*own, *stack.above(own[-1:])) if not change.landed]
    context.memory.offer()
    return stack, [*{change.number: change for change in changes}.values()]


def threads_of(pull: PullRequest) -> list[NamedThread]:
    return [
        NamedThread(id_, pull, one) for id_, one in with_ids(pull.number, pull.discussion.threads)
    ]


def present_paths(context: Context, stack: Stack, threads: Sequence[NamedThread]) -> dict[str, str]:
    """Return the present path of each thread's file, by the thread's id."""
    known = (one for one in threads if one.pull.number in stack.known)
    anchors = {one.id: (stack.known[one.pull.number], one.thread.anchor) for one in known}
    places = PositionFinder(context, stack).places(anchors)
    return {
        t.id: places[t.id].spot.path if t.id in places else t.thread.anchor.path for t in threads
    }


def is_thread(name: str) -> bool:
    """Return whether `name` is a thread's id or a comment's URL."""
    return bool(_ID.fullmatch(name.strip().lower()) or _LINK.fullmatch(name.strip()))


def read_pulls(context: Context, numbers: Sequence[int]) -> View:
    """Read pull requests with their discussions, and raise if one does not exist."""
    view = context.forge.read(Query(pulls=frozenset(numbers), discussion="whole"))
    if missing := [number for number in numbers if number not in view.pulls]:
        raise UsageError(
            f"{view.project.name} has no pull request #{missing[0]}",
            hint="`stacktool comments` lists the threads with their ids.",
        )
    return view


def number_of_thread(context: Context, name: str) -> int:
    """Return the number of the pull request that a thread's id or a comment's URL names."""
    if id_ := _ID.fullmatch(name.strip().lower()):
        return int(id_[1])
    if _LINK.fullmatch(name.strip()):
        return pull_number(context, name.strip())
    raise UsageError(
        f"{name} is not a thread",
        hint="Give its id as `stacktool comments` shows it, such as 12-3f9a, or a comment's URL.",
    )


def find_threads(context: Context, names: Sequence[str], view: View) -> list[NamedThread]:
    """Return the threads that `names` give by id or by a comment's URL, each once.

    Raises `UsageError` for one that is not in `view`.
    """
    found = {}
    for name in names:
        number, link = number_of_thread(context, name), _LINK.fullmatch(name.strip())
        for one in threads_of(view.pulls[number]) if number in view.pulls else ():
            urls = (_LINK.fullmatch(remark.url) for remark in one.thread.remarks)
            is_linked = link and any(url and url[1] == link[1] for url in urls)
            if is_linked or one.id == name.strip().lower().removeprefix("#"):
                found[one.id] = one
                break
        else:
            raise UsageError(
                f"{name} is not a thread of #{number}"
                if number in view.pulls
                else f"#{number} is not in this stack",
                hint=f"`stacktool comments {number} --all` lists its threads.",
            )
    return list(found.values())
