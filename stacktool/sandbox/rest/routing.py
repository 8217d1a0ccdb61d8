"""Finds a request's handler, and does what is common to all: access, redirects, pages, ETags."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from stacktool.sandbox.http.exchange import Incoming, Reply
from stacktool.sandbox.model.records import Issue, Pull, Record, User
from stacktool.sandbox.model.refusals import NotFound, Refusal
from stacktool.sandbox.model.site import Site
from stacktool.sandbox.model.state import RepositoryState
from stacktool.sandbox.model.tokens import Access
from stacktool.sandbox.rest.permissions import need

T = TypeVar("T")
R = TypeVar("R", bound=Record)
Json = dict[str, Any]
_VERSIONS = ("2022-11-28", "2026-03-10")
_REPOSITORY = "/repos/{owner}/{repo}"
_WITH_SLASHES = ("branch", "ref", "path", "name", "basehead")


@dataclass
class Request:
    site: Site
    incoming: Incoming
    viewer: User | None
    parts: dict[str, str]
    located: RepositoryState | None = None

    @property
    def repo(self) -> RepositoryState:
        assert self.located
        return self.located

    @property
    def access(self) -> Access:
        return self.site.access(self.incoming.token)

    @property
    def me(self) -> str:
        if self.viewer is None:
            raise Refusal(401, "Requires authentication")
        return self.viewer.login

    @property
    def pull(self) -> Pull:
        return found(self.repo.pulls.get(int(self.parts["pull_number"])))

    @property
    def issue(self) -> Issue:
        return found(self.repo.numbered(int(self.parts["issue_number"])))

    def record(self, kind: type[R], part: str) -> R:
        """Return the record of this kind whose id is in the path's parameter `part`."""
        return self.site.node(f"{kind.prefix}_{self.parts[part]}", kind)

    def query(self, name: str, default: str = "") -> str:
        return self.incoming.query.get(name, default)

    def optional(self, name: str, kind: type[T]) -> T | None:
        """Return a field of the JSON body or None, and refuse one of the wrong type."""
        body = self.incoming.json() or {}
        value = body.get(name) if isinstance(body, dict) else None
        if value is None or isinstance(value, kind):
            return value
        raise Refusal(422, f"Invalid request.\n\nFor 'properties/{name}', the type is wrong.")

    def required(self, name: str, kind: type[T]) -> T:
        value = self.optional(name, kind)
        if value is None:
            raise Refusal(422, f'Invalid request.\n\n"{name}" wasn\'t supplied.')
        return value

    def choice(self, name: str, choices: Sequence[str], default: str) -> str:
        """Return a field of the JSON body or `default`, and refuse one not among `choices`."""
        value = self.optional(name, str) or default
        if value != default and value not in choices:
            raise Refusal(422, f"Invalid request.\n\n{value} is not a member of {list(choices)}.")
        return value

    def require_author_or_writer(self, author: str) -> None:
        if author != self.me:
            self.repo.require(self.me, "write")

    def page(self, items: Sequence[T], shape: Callable[[T], Any], key: str | None = None) -> Reply:
        """One page of a list: bare, or under `key` beside a total."""
        size, number = min(self._number("per_page", 30), 100), self._number("page", 1)
        last = max(1, -(-len(items) // size))
        links = {"prev": number - 1, "first": 1} if number > 1 else {}
        links |= {"next": number + 1, "last": last} if number < last else {}
        url = self.site.url + quote(self.incoming.path)
        link = ", ".join(
            f'<{url}?{urlencode({**self.incoming.query, "page": target})}>; rel="{relation}"'
            for relation, target in links.items()
        )
        shown = [shape(item) for item in items[(number - 1) * size : number * size]]
        body = {"total_count": len(items), key: shown} if key else shown
        return Reply(200, body, {"link": link} if link else {})

    def _number(self, name: str, default: int) -> int:
        return (int(self.query(name)) if self.query(name).isdecimal() else 0) or default


Handler = Callable[[Request], Any]


@dataclass(frozen=True)
class Route:
    method: str
    template: str
    pattern: re.Pattern[str]
    role: str
    status: int
    handler: Handler


ROUTES: list[Route] = []


def route(line: str, role: str = "read", status: int = 200) -> Callable[[Handler], Handler]:
    """Serves `METHOD /path`, where `R` stands for a repository's path. The first match wins."""
    method, template = line.replace(" R", f" {_REPOSITORY}").split()

    def part(match: re.Match[str]) -> str:
        name = match[1]
        shape = r"\d{1,18}" if name.endswith(("_number", "_id")) else "[^/]+"
        return f"(?P<{name}>{'.+' if name in _WITH_SLASHES else shape})"

    def register(handler: Handler) -> Handler:
        pattern = re.compile(re.sub(r"\{(\w+)\}", part, template))
        ROUTES.append(Route(method, template, pattern, role, status, handler))
        return handler

    return register


def found(value: T | None) -> T:
    """Return the value, or answer 404 if it is None."""
    if value is None:
        raise NotFound
    return value


def dispatch(
    site: Site, incoming: Incoming, viewer: User | None, seen: list[RepositoryState]
) -> Reply:
    """Find a REST request's route, check the caller's access, and return the handler's reply."""
    version = incoming.headers.get("x-github-api-version", _VERSIONS[0])
    if version not in _VERSIONS:
        raise Refusal(400, f"The version you specified, {version}, is not a supported version.")
    path = incoming.path.removeprefix("/api/v3")
    if by_id := re.match(r"/repositories/(\d+)", path):
        path = (
            f"/repos/{site.node(f'R_{by_id[1]}', RepositoryState).full_name}{path[by_id.end() :]}"
        )
    matches = ((r, r.pattern.fullmatch(path)) for r in ROUTES if r.method == incoming.method)
    chosen, parts = found(next(((r, match.groupdict()) for r, match in matches if match), None))
    request = Request(site, incoming, viewer, parts)
    if "repo" in parts and chosen.role != "app":
        name = f"{parts['owner']}/{parts['repo']}"
        request.located = repo = site.find_repository(name, viewer, request.access)
        if repo.full_name.lower() != name.lower():
            return _redirect(request, path.removeprefix(f"/repos/{name}"))
        seen.append(repo)
        if chosen.role != "read" or incoming.method != "GET":
            repo.require(request.me, chosen.role)
    if viewer and (needed := need(chosen.method, chosen.template)):
        request.access.require(needed, private=not request.located or request.repo.settings.private)
    result = chosen.handler(request)
    reply = result if isinstance(result, Reply) else Reply(chosen.status, result)
    if version != _VERSIONS[0]:
        _drop_retired_fields(reply.body)
    return _conditional(incoming, reply)


def _redirect(request: Request, rest: str) -> Reply:
    query = urlencode(request.incoming.query)
    url = f"{request.site.api_url}/repositories/{request.repo.id}{quote(rest)}"
    url += f"?{query}" if query else ""
    status = 301 if request.incoming.method == "GET" else 307
    return Reply(status, {"message": "Moved Permanently", "url": url}, {"location": url})


def _drop_retired_fields(body: Any) -> None:
    """Remove from a reply the fields that the newer API version no longer has."""
    for item in body if isinstance(body, list) else [body]:
        if isinstance(item, dict):
            item.pop("merge_commit_sha", None)
            item.pop("assignee", None)


def _conditional(incoming: Incoming, reply: Reply) -> Reply:
    """Add an ETag to the reply to a GET, or answer 304 if the client has that version."""
    if incoming.method != "GET" or reply.status != 200 or isinstance(reply.body, bytes):
        return reply
    tag = f'W/"{hashlib.sha256(json.dumps(reply.body).encode()).hexdigest()}"'
    if incoming.headers.get("if-none-match", "").removeprefix("W/") == tag.removeprefix("W/"):
        return Reply(304, None, {"etag": tag})
    return Reply(200, reply.body, {**reply.headers, "etag": tag})
