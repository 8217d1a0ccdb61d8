"""Sends single requests to Gitea's REST API. Only `call` and `together` retry.

It has no batches, so `together` is how a stack's many small requests overlap.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec

from stacktool.errors import Denied, StacktoolError
from stacktool.forge.gitea.responses import Pull
from stacktool.forge.http import Response
from stacktool.forge.pacing import Job, RateLimited, TransientError
from stacktool.forge.rest import RestApi, details_of, words_of

T = TypeVar("T")

_HEADERS = {"Accept": "application/json"}
PAGE = 50
"""The most entries that a server puts on a page, unless its administrator changed that."""


class _Swagger(msgspec.Struct):
    paths: dict[str, msgspec.Raw]


def _total(response: Response) -> int | None:
    """Return the length of the whole list that a response's header gives, or None."""
    total = response.headers.get("x-total-count", "")
    return int(total) if total.isdecimal() else None


class Api(RestApi):
    """Gitea's REST API, for one repository and one token."""

    product = "Gitea"
    _headers = _HEADERS
    _unsupported_hint = "Check `git config stacktool.forge` and `git config stacktool.apiUrl`."
    sends_whole_timelines = False
    """Whether this server has been seen to send a timeline unpaged, as Gitea does up to 1.25."""

    _earlier: dict[str, Response] | None = None

    @cached_property
    def merged(self) -> dict[int, Pull]:
        """The pull requests that have been read as merged, which they then stay, by number."""
        return {}

    @contextmanager
    def reusing(self, earlier: dict[str, Response]) -> Iterator[None]:
        """Within the block, answer a GET from `earlier` if that has its URL, and add new answers.

        Refs are always read afresh, so that they are never older than a pull request.
        """
        self._earlier = earlier
        try:
            yield
        finally:
            self._earlier = None

    def find(self, path: str, shape: type[T], action: str) -> T | None:
        """GET a path once and decode it as `shape`. Return None for a 404."""
        response = self.send("GET", path)
        return None if response.status == 404 else self.expect(response, shape, action)

    def items(self, path: str, item: type[T], action: str, **filters: str) -> Iterator[T]:
        """Yield the entries of a list, fetching each page as needed. A missing list yields nothing.

        Half of the lists have no link to their next page, so the total tells where one ends.
        Without a total, only an empty page does, since a server can make its pages shorter.
        """
        count = 0
        for page, response in enumerate(self.pages(path, **filters), 1):
            found = self._entries(response, item, action)
            yield from (one for one in found if one is not None)
            count += len(found)
            total = _total(response)
            # What the viewer may not see can be counted, and can leave a whole page empty.
            if not found and page * PAGE >= (total or 0):
                return
            # Some lists give the length of the page as their total.
            if total is not None and count >= total and not total == len(found) >= PAGE:
                return

    def pages(self, path: str, **filters: str) -> Iterator[Response]:
        """Yield the response for each page of a list, until the caller stops or a page repeats."""
        previous = None
        for page in itertools.count(1):
            query = urlencode({**filters, "limit": PAGE, "page": page})
            response = self.send("GET", f"{path}?{query}")
            # A list that ignores `page` would repeat itself for ever.
            if response.status == 404 or (response.body == previous and b"{" in response.body):
                return
            yield response
            previous = response.body

    def whole(self, path: str, item: type[T], action: str) -> list[T]:
        """Read a list that Gitea 1.25 sends unpaged, and page it if it was cut."""
        response = self.send("GET", path)
        found = self.listing(response, item, action)
        is_cut = len(found) < (_total(response) or 0)
        return list(self.items(path, item, action)) if is_cut else found

    def offers(self, route: str) -> bool:
        """Return whether the server's Swagger file lists a route, such as `pulls/{}/merge`.

        Version numbers cannot tell, since Forgejo has its own. A server that hides the file is
        taken to have the route, and answers for itself.
        """
        return self._routes is None or f"/repos/{{}}/{{}}/{route}" in self._routes

    @cached_property
    def _routes(self) -> set[str] | None:
        """The routes in the server's Swagger file, or None if that cannot be read."""
        url = self.remote.api_url.removesuffix("/api/v1") + "/swagger.v1.json"
        response = self.pacer.retry(partial(self._http.visit, url))
        try:
            paths = msgspec.json.decode(response.body, type=_Swagger).paths
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None
        return {re.sub(r"\{[^}]*\}", "{}", path) for path in paths}

    def together(self, tasks: Iterable[Callable[[], object]]) -> None:
        """Run these tasks a few at once, in any order, retrying each after a transient error."""

        def job(task: Callable[[], object]) -> list[Job]:
            """Run the task as a job of the pacer's that leads to no further jobs."""
            task()
            return []

        self.pacer.run(partial(job, task) for task in tasks)

    def listing(self, response: Response, item: type[T], action: str) -> list[T]:
        """Decode a response as a list, without the nulls of entries that Forgejo failed to load."""
        return [one for one in self._entries(response, item, action) if one is not None]

    def _entries(self, response: Response, item: type[T], action: str) -> list[T | None]:
        """Decode a response as a list, with its nulls. An empty list can itself come as null."""
        shape: Any = list[item | None] | None  # type: ignore[valid-type]
        return self.expect(response, shape, action) or []

    def error(self, response: Response, action: str) -> StacktoolError:
        """Return the error for a failed request: a denial for a 403, and a refusal otherwise."""
        if response.status == 403:
            return Denied(
                f"the token from {self.token.source} may not {action}",
                details=details_of(response),
                hint=f"Check your access to {self.name}. {self.remote.login_hint}",
            )
        return self.refusal(action, details_of(response))

    def _send(self, method: str, url: str, body: object) -> Response:
        """Send one request to a full URL. Raises for a rate limit, a server fault or a
        bad token.
        """
        earlier = self._earlier if method == "GET" and "/git/refs/" not in url else None
        if earlier and url in earlier:
            return earlier[url]
        response = self._http.send(method, url, body)
        if response.status == 401:
            # Gitea's own words can quote the token.
            raise self._bad_token()
        if response.status == 429:
            after = response.headers.get("retry-after", "")
            raise RateLimited("Gitea asks to slow down", int(after) if after.isdecimal() else None)
        if response.status >= 500 or response.status == 408:
            raise TransientError(f"Gitea answered {response.status}", words_of(response))
        if earlier is not None:
            earlier[url] = response
        return response
