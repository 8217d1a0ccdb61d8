"""Finding pull requests, their comments and branches. Each function is one try."""

from collections.abc import Collection, Iterator
from itertools import islice

from stacktool.forge.common import IssueComment
from stacktool.forge.gitea.api import Api
from stacktool.forge.gitea.replies import Pull, Ref, TimelineItem
from stacktool.forge.http import steps
from stacktool.forge.protocol import Comment

MAX_CLOSED = 1000
"""How many closed pull requests, newest first, are searched for a head branch."""

_ACTION = "read the pull requests"


def numbered(api: Api, number: int) -> Pull | None:
    return api.find(f"pulls/{number}", Pull, _ACTION)


def newest_number(api: Api) -> int:
    found = api.find("pulls?state=all&limit=1&page=1", list[Pull], _ACTION)
    return found[0].number if found else 0


def all_open(api: Api, **filters: str) -> Iterator[Pull]:
    return api.items("pulls", Pull, _ACTION, state="open", **filters)


def open_onto(api: Api, base: str) -> list[Pull]:
    """Older servers ignore the filter."""
    return [pull for pull in all_open(api, base_branch=base) if pull.base.label == base]


def newest_from(api: Api, heads: Collection[str]) -> dict[str, Pull]:
    """Gitea cannot filter by head, so the lists are read until every branch has turned up."""
    closed = islice(api.items("pulls", Pull, _ACTION, state="closed"), MAX_CLOSED)
    found: dict[str, Pull] = {}
    for pulls in (all_open(api), closed):
        while len(found) < len(heads) and (pull := next(pulls, None)):
            if pull.source in heads:
                found.setdefault(pull.source, pull)
    return found


def shown_head(api: Api, pull: Pull) -> str:
    """The head that its page shows, which trails the branch and stays put once it is closed."""
    name = f"pull/{pull.number}/head"
    return _refs(api, name).get(name, pull.head.sha) if pull.follows_branch else pull.head.sha


def timeline(api: Api, number: int) -> list[TimelineItem]:
    """Oldest first. Asked for no page, Gitea sends it whole."""
    response = api.send("GET", f"issues/{number}/timeline")
    found = api.listing(response, TimelineItem, f"read the timeline of #{number}")
    return sorted(found, key=lambda one: one.id)


def branches(api: Api, prefix: str) -> dict[str, str]:
    found = _refs(api, f"heads/{prefix}")
    return {name.removeprefix("heads/"): sha for name, sha in found.items()}


def _refs(api: Api, prefix: str) -> dict[str, str]:
    """The tip of each ref whose name, after `refs/`, starts with this."""
    response = api.send("GET", f"git/refs/{steps(prefix)}")
    if response.status == 404:
        return {}
    found = api.expect(response, list[Ref] | Ref, "read the branches")  # type: ignore[arg-type]
    listed: list[Ref] = found if isinstance(found, list) else [found]
    return {one.ref.removeprefix("refs/"): one.object.sha for one in listed}


def conversation(api: Api, number: int) -> list[Comment]:
    """This list has no pages."""
    response = api.send("GET", f"issues/{number}/comments")
    found = api.listing(response, IssueComment, f"read the comments on #{number}")
    return [one.value() for one in found]
