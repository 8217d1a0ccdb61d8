"""Finds pull requests, their comments and branches on Gitea. Only `branch_uses` retries."""

from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice
from os.path import commonprefix

import msgspec

from stacktool.forge.common import IssueComment
from stacktool.forge.gitea.api import Api
from stacktool.forge.gitea.responses import Named, Pull, Ref, Repository, TimelineItem
from stacktool.forge.http import segment, steps
from stacktool.forge.protocol import Comment
from stacktool.stack.branches import BranchUse
from stacktool.stack.slots import Slot

MAX_CLOSED = 1000
"""How many closed pull requests, newest first, are searched for a head branch."""

_EMPTY_PAGES = 3
"""This many empty pages in a row end a timeline.

Gitea gives no true total, and drops the comments on lines only after it has cut a page, so a long
review can leave an empty page in the middle.
"""
_ACTION = "read the pull requests"


def numbered(api: Api, number: int) -> Pull | None:
    """Read the pull request with this number. Return None if there is none."""
    pull = api.find(f"pulls/{number}", Pull, _ACTION)
    if pull and pull.merged:
        api.merged[number] = pull
    return pull


def newest_number(api: Api) -> int:
    """Return the number of the repository's newest pull request, or 0."""
    found = api.find("pulls?state=all&limit=1&page=1", list[Pull | None], _ACTION)
    newest = found and (found[0] or next(api.items("pulls", Pull, _ACTION, state="all"), None))
    return newest.number if newest else 0


def all_open(api: Api, **filters: str) -> Iterator[Pull]:
    """Yield the open pull requests that pass Gitea's `filters`, fetching pages as needed."""
    return api.items("pulls", Pull, _ACTION, state="open", **filters)


def open_onto(api: Api, bases: Collection[str]) -> list[Pull]:
    """Return the open pull requests that target any of these branches.

    Forgejo and older Giteas ignore the filter, and then one listing answers for every base.
    """
    found: list[Pull] = []
    for base in bases:
        listed = list(all_open(api, base_branch=base))
        if any(pull.base.label != base for pull in listed):
            return [pull for pull in listed if pull.base.label in bases]
        found += listed
    return found


def newest_from(api: Api, heads: Collection[str]) -> dict[str, Pull]:
    """Return for each of these head branches its newest pull request, preferring an open one.

    Gitea cannot filter by head, so the lists are read until every branch has turned up.
    """
    closed = islice(api.items("pulls", Pull, _ACTION, state="closed"), MAX_CLOSED)
    found: dict[str, Pull] = {}
    for pulls in (all_open(api), closed):
        while len(found) < len(heads) and (pull := next(pulls, None)):
            if pull.source in heads:
                found.setdefault(pull.source, pull)
    return found


def shown_heads(api: Api, numbers: Collection[int], newest: int) -> dict[int, str]:
    """Return the head that the page of each of these pull requests shows.

    That trails the branch after a push, and stays put once the pull request is closed. Numbers that
    start alike share a request, of at most 1,111 refs if `newest` is the highest number.
    """
    digits = max(len(str(max([newest, *numbers]))) - 3, 0)
    groups: dict[str, list[str]] = {}
    for name in (f"{number}/head" for number in numbers):
        groups.setdefault(name[:digits], []).append(name)
    refs: dict[str, str] = {}
    for group in groups.values():
        refs |= _refs(api, f"pull/{commonprefix(group)}")  # noqa: RUF071
    return {number: sha for number in numbers if (sha := refs.get(f"pull/{number}/head"))}


def timeline(api: Api, number: int) -> list[TimelineItem]:
    """Read a pull request's whole timeline, oldest first.

    Asked for no page, Gitea 1.25 ignores the limit and sends it whole. Other servers send page 1.
    """
    path, action = f"issues/{number}/timeline", f"read the timeline of #{number}"
    found = api.listing(api.send("GET", f"{path}?limit=1"), TimelineItem, action)
    api.sends_whole_timelines |= len(found) > 1
    if not api.sends_whole_timelines:
        found, empty = [], 0
        for response in api.pages(path):
            found += (page := api.listing(response, TimelineItem, action))
            if (empty := 0 if page else empty + 1) == _EMPTY_PAGES:
                break
    return sorted(found, key=lambda one: one.id)


def branches(api: Api, prefix: str) -> dict[str, str]:
    """Return the tip of each branch whose name starts with `prefix`."""
    found = _refs(api, f"heads/{prefix}")
    return {name.removeprefix("heads/"): sha for name, sha in found.items()}


def _refs(api: Api, prefix: str) -> dict[str, str]:
    """Return the tip of each ref whose name, after `refs/`, starts with `prefix`."""
    response = api.send("GET", f"git/refs/{steps(prefix)}")
    if response.status == 404:
        return {}
    found = api.expect(response, list[Ref] | Ref, "read the branches")  # type: ignore[arg-type]
    listed: list[Ref] = found if isinstance(found, list) else [found]
    return {one.ref.removeprefix("refs/"): one.object.sha for one in listed}


def conversation(api: Api, number: int) -> list[Comment]:
    """Read the comments on a pull request, oldest first."""
    found = api.whole(f"issues/{number}/comments", IssueComment, f"read the comments on #{number}")
    return [one.value() for one in found]


class _Branch(msgspec.Struct):
    protected: bool


def branch_uses(api: Api, names: Collection[str]) -> dict[str, BranchUse]:
    """Return for each branch how it is protected, and the pull requests from and into it."""
    repository = api.pacer.retry(lambda: api.find("", Repository, f"read {api.name}"))
    live = api.pacer.retry(lambda: list(all_open(api)))
    uses: dict[str, BranchUse] = {}

    def read(name: str) -> None:
        """Read one branch's protection, and store what the branch is used for."""
        branch = api.find(f"branches/{steps(name)}", _Branch, f"read the rules of {name}")
        is_protected = bool(branch and branch.protected)
        uses[name] = BranchUse(
            is_default=bool(repository and repository.default_branch == name),
            is_protected=is_protected,
            limits_pushes=is_protected,
            pulls_from=tuple(pull.number for pull in live if pull.source == name),
            pulls_into=tuple(pull.number for pull in live if pull.base.label == name),
            has_taken_merges=not Slot.of(name) and _has_taken_merges(api, name),
        )

    api.together(partial(read, name) for name in names)
    return uses


def _has_taken_merges(api: Api, branch: str) -> bool:
    """Return whether a pull request was ever merged into the branch.

    Forgejo and older Giteas ignore the filter by base, and then only the latest 1,000 are searched.
    """
    closed = api.items("pulls", Pull, "read the pull requests", state="closed", base_branch=branch)
    latest = islice(closed, MAX_CLOSED)
    return any(pull.merged and pull.base.label == branch for pull in latest)


def all_labels(api: Api) -> list[Named]:
    """Return the labels of the repository, and those that its organisation defines for all."""
    paths = "labels", f"/orgs/{segment(api.owner)}/labels"
    return [label for path in paths for label in api.items(path, Named, "list the labels")]
