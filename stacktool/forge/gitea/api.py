"""Gitea's REST API, one try at a time.

It has no batches, so `together` is how a stack's many small requests overlap.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode

from stacktool.errors import Denied, StacktoolError
from stacktool.forge.http import Response
from stacktool.forge.pacing import Job, RateLimited, TransientError
from stacktool.forge.rest import RestApi, details_of
from stacktool.forge.tokens import login_hint

T = TypeVar("T")

_HEADERS = {"Accept": "application/json"}
PAGE = 50
"""The most that a server gives, unless its administrator changed that."""


class Api(RestApi):
    product = "Gitea"
    _headers = _HEADERS
    _unsupported_hint = "Check `git config stacktool.forge` and `git config stacktool.apiUrl`."

    def find(self, path: str, shape: type[T], action: str) -> T | None:
        response = self.send("GET", path)
        return None if response.status == 404 else self.expect(response, shape, action)

    def items(self, path: str, item: type[T], action: str, **filters: str) -> Iterator[T]:
        """A list, a page at a time, or nothing if there is no such list.

        Half of the lists have no link to their next page, so the total tells where one ends.
        """
        count = 0
        for page in itertools.count(1):
            query = urlencode({**filters, "limit": PAGE, "page": page})
            response = self.send("GET", f"{path}?{query}")
            if response.status == 404:
                return
            found = self.listing(response, item, action)
            yield from found
            count += len(found)
            total = response.headers.get("x-total-count", "")
            if not found or (count >= int(total) if total.isdecimal() else len(found) < PAGE):
                return

    def together(self, tasks: Iterable[Callable[[], object]]) -> None:
        """Run these in any order, each until it has no transient."""

        def job(task: Callable[[], object]) -> list[Job]:
            task()
            return []

        self.pacer.run(partial(job, task) for task in tasks)

    def listing(self, response: Response, item: type[T], action: str) -> list[T]:
        """An empty list can come as null."""
        shape: Any = list[item] | None  # type: ignore[valid-type]
        return self.expect(response, shape, action) or []

    def error(self, response: Response, action: str) -> StacktoolError:
        if response.status == 403:
            return Denied(
                f"the token from {self.token.source} may not {action}",
                details=details_of(response),
                hint=f"Check your access to {self.name}. {login_hint(self.remote)}",
            )
        return self.refusal(action, details_of(response))

    def _send(self, method: str, url: str, body: object) -> Response:
        response = self._http.send(method, url, body)
        if response.status == 401:
            # Gitea's own words can quote the token.
            raise self._bad_token()
        if response.status == 429:
            after = response.headers.get("retry-after", "")
            raise RateLimited("Gitea asks to slow down", int(after) if after.isdecimal() else None)
        if response.status >= 500 or response.status == 408:
            raise TransientError(f"Gitea answered {response.status}")
        return response
