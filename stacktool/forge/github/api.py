"""GitHub's two APIs, one try at a time.

What holds for every request is settled here: limits and faults become a `Setback`, and a bad token
or a server that is no GitHub becomes an error. The rest is left to the caller, who knows whether a
refusal means "already done".
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import msgspec

from stacktool import clock
from stacktool.errors import Denied, Refused, StacktoolError, UsageError
from stacktool.forge.github import failures, permissions
from stacktool.forge.github.documents import Document
from stacktool.forge.github.failures import Problem
from stacktool.forge.http import Response, Transport
from stacktool.forge.pacing import Pacer, Setback
from stacktool.forge.remote import OTHER_REMOTE_HINT, Remote
from stacktool.forge.tokens import Token, login_hint
from stacktool.progress import Progress
from stacktool.values import Value

T = TypeVar("T")

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_NEW_TOKEN_SECONDS = 6
"""For so long a new installation token may not have reached every server."""


class Answer(Value, frozen=True):
    """A GraphQL reply, which can hold data and errors at once."""

    data: Mapping[str, Any]
    problems: Sequence[Problem]
    setback: Setback | None
    headers: Mapping[str, str]


class _Envelope(msgspec.Struct):
    data: dict[str, Any] | None = None
    errors: list[Problem] | None = None


class Api:
    def __init__(self, remote: Remote, token: Callable[[], Token], progress: Progress) -> None:
        self.remote = remote
        self.pacer = Pacer(progress)
        self._renew = token
        self._sent: Token | None = None
        self._first_refused: dict[str, float] = {}
        self._transport = Transport(remote.api_url, self._next_token, progress, _HEADERS)

    def graphql(self, document: Document) -> Answer:
        body = {"query": document.text, "variables": document.variables}
        response = self._send("POST", self.remote.graphql_url, body, document.name)
        if response.status == 403:
            raise self.error(response, f"use {self.remote.full_name}")
        if response.status != 200:
            raise self._not_github(f"It answered {response.status}.", *failures.words_of(response))
        envelope = self.decode(response, _Envelope)
        problems = envelope.errors or []
        if envelope.data is None and not problems:
            raise self._not_github("Its reply is not GraphQL.")
        setback = failures.graphql_setback(problems, response.headers)
        return Answer(envelope.data or {}, problems, setback, response.headers)

    def rest(self, method: str, path: str, body: object = None) -> Response:
        return self._send(method, self.remote.api_url + path, body)

    def call(self, method: str, path: str, body: object = None) -> Response:
        """A REST request that is safe to repeat, tried until GitHub gives a real answer."""
        return self.pacer.retry(partial(self.rest, method, path, body))

    def items(self, first: Response, item: type[T], action: str) -> list[T]:
        """Everything in a REST list, from its first page on."""
        found: list[T] = []
        page = first
        while True:
            found += self.expect(page, list[item], action)  # type: ignore[valid-type]
            if page.next_page is None:
                return found
            page = self.pacer.retry(partial(self._send, "GET", page.next_page))

    def expect(self, response: Response, shape: type[T], action: str) -> T:
        if response.status >= 300:
            raise self.error(response, action)
        return self.decode(response, shape)

    def decode(self, response: Response, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(response.body, type=shape)
        except msgspec.ValidationError as error:
            raise self._not_github(str(error)) from None
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise self._not_github("Its reply is not JSON.") from None

    def convert(self, value: object, shape: type[T]) -> T:
        try:
            return msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            raise self._not_github(str(error)) from None

    def error(self, response: Response, action: str) -> StacktoolError:
        """The error for a REST reply that is neither a success nor a setback."""
        said = failures.words_of(response) or [f"HTTP {response.status}"]
        is_unscoped = permissions.lacks_scope(response.headers, "repo", "public_repo")
        if response.status == 403 or (response.status == 404 and is_unscoped):
            need = response.headers.get("x-accepted-github-permissions") or "contents=write"
            return self.denial(action, said, need)
        return failures.refusal(action, said)

    def graphql_error(
        self,
        problems: Sequence[Problem],
        action: str,
        kind: type[StacktoolError] = Refused,
        need: str = "pull_requests=write",
    ) -> StacktoolError:
        said = list(dict.fromkeys(problem.message for problem in problems))
        if any(problem.is_denial for problem in problems):
            return self.denial(action, said, need)
        if any("'statusCheckRollup' doesn't exist" in text for text in said):
            return UsageError(
                f"{self.remote.authority} runs a GitHub Enterprise Server older than 3.15",
                details=said,
                hint="Ask its administrator to upgrade. Until then, merge on the web.",
            )
        if any("doesn't exist on type" in text for text in said):
            return self._not_github(*said[:3])
        return failures.refusal(action, said, kind)

    def denial(self, action: str, said: Sequence[str], need: str) -> Denied:
        return permissions.denial(self.remote, self._token(), action, said, need)

    @property
    def is_app(self) -> bool:
        return permissions.is_apps(self._token())

    @property
    def token_source(self) -> str:
        return self._token().source

    def close(self) -> None:
        self._transport.close()

    def _next_token(self) -> Token:
        self._sent = self._renew()
        return self._sent

    def _token(self) -> Token:
        return self._sent or self._next_token()

    def _send(self, method: str, url: str, body: object = None, label: str = "") -> Response:
        response = self._transport.send(method, url, body, label=label)
        if "x-gitlab-meta" in response.headers:
            raise self._not_github("It is GitLab.")
        if response.status == 401:
            since = self._first_refused.setdefault(self._token().value, clock.now())
            if self.is_app and clock.now() - since < _NEW_TOKEN_SECONDS:
                raise Setback("GitHub does not know the App's token yet")
            raise UsageError(
                f"{self.remote.authority} does not accept the token from {self.token_source}",
                details=failures.words_of(response),
                hint=f"Replace or remove that token. {login_hint(self.remote)}",
            )
        if setback := failures.http_setback(response):
            raise setback
        is_json = "json" in response.headers.get("content-type", "")
        if response.status == 200 and is_json and not response.body.rstrip().endswith((b"}", b"]")):
            raise Setback("GitHub's reply was cut short")
        return response

    def _not_github(self, *details: str) -> UsageError:
        return UsageError(
            f"{self.remote.authority} does not answer like a GitHub that stacktool supports",
            details=details,
            hint="If its API is elsewhere, run `git config stacktool.apiUrl URL`. "
            "If it is Gitea or Forgejo, run `git config stacktool.forge gitea`. "
            + OTHER_REMOTE_HINT,
        )
