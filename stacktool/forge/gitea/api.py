"""Gitea's REST API, one try at a time.

Nothing here waits: a fault raises `Setback`, and the caller chooses how much to try again. It has
no batches either, so `together` is how a stack's many small requests overlap.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec

from stacktool.errors import Denied, Refused, StacktoolError, UsageError
from stacktool.forge.http import Response, Transport, segment
from stacktool.forge.pacing import Job, Limited, Pacer, Setback
from stacktool.forge.remote import Remote
from stacktool.forge.tokens import Token, login_hint
from stacktool.progress import Progress

T = TypeVar("T")

PAGE = 50
"""The most that a server gives, unless its administrator changed that."""


class _Complaint(msgspec.Struct):
    message: str = ""
    errors: list[str] | None = None


def words_of(response: Response) -> list[str]:
    """What Gitea said in a reply that is not a success."""
    try:
        complaint = msgspec.json.decode(response.body, type=_Complaint)
    except (msgspec.DecodeError, UnicodeDecodeError):
        complaint = _Complaint()
    said = [text for text in (complaint.message, *(complaint.errors or ())) if text]
    return said or [f"HTTP {response.status}"]


def steps(name: str) -> str:
    """A branch's or a file's name as the rest of a URL's path."""
    return "/".join(map(segment, name.split("/")))


class Api:
    def __init__(self, remote: Remote, token: Callable[[], Token], progress: Progress) -> None:
        self.remote = remote
        self.progress = progress
        self._token = token
        self.pacer = Pacer(progress)
        self.name = remote.full_name
        """The repository's present name once it is known, which saves redirects after a rename."""
        self._transport = Transport(remote.api_url, token, progress, {"Accept": "application/json"})

    def send(self, method: str, path: str, body: object = None) -> Response:
        """A path without a leading slash is inside the repository."""
        whole = path if path.startswith("/") else f"/repos/{self.name}/{path}".rstrip("/")
        response = self._transport.send(method, self.remote.api_url + whole, body)
        if response.status == 401:
            raise UsageError(
                f"{self.remote.authority} does not accept the token from {self.token_source}",
                hint=f"Replace or remove that token. {login_hint(self.remote)}",
            )
        if response.status == 429:
            after = response.headers.get("retry-after", "")
            raise Limited("Gitea asks to slow down", int(after) if after.isdecimal() else None)
        if response.status >= 500 or response.status == 408:
            raise Setback(f"Gitea answered {response.status}")
        return response

    def call(self, method: str, path: str, body: object = None) -> Response:
        """A request that is safe to repeat, tried until Gitea gives a real answer."""
        return self.pacer.retry(partial(self.send, method, path, body))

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
        """Run these in any order, each until it has no setback."""

        def job(task: Callable[[], object]) -> list[Job]:
            task()
            return []

        self.pacer.run(partial(job, task) for task in tasks)

    def expect(self, response: Response, shape: type[T], action: str) -> T:
        self.check(response, action)
        try:
            return msgspec.json.decode(response.body, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise UsageError(
                f"{self.remote.authority} does not answer like a Gitea that stacktool supports",
                details=[str(error)],
                hint="Check `git config stacktool.forge` and `git config stacktool.apiUrl`.",
            ) from None

    def listing(self, response: Response, item: type[T], action: str) -> list[T]:
        """An empty list can come as null."""
        shape: Any = list[item] | None  # type: ignore[valid-type]
        return self.expect(response, shape, action) or []

    def check(self, response: Response, action: str) -> None:
        if response.status >= 300:
            raise self.error(response, action)

    def error(self, response: Response, action: str) -> StacktoolError:
        if response.status == 403:
            return Denied(
                f"the token from {self.token_source} may not {action}",
                details=words_of(response),
                hint=f"Check your access to {self.name}. {login_hint(self.remote)}",
            )
        return Refused(
            f"Gitea would not {action}",
            details=words_of(response),
            rerun="Put that right, and run the same command again.",
        )

    @property
    def token_source(self) -> str:
        return self._token().source

    def close(self) -> None:
        self._transport.close()
