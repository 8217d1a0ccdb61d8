"""Sends single requests to GitHub's REST and GraphQL APIs.

What holds for every request is settled here: limits and faults become a `TransientError`, and a bad
token or a server that is no GitHub becomes an error. The rest is left to the caller, who knows
whether a refusal means "already done".
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import msgspec

from stacktool import clock
from stacktool.errors import Denied, Refused, StacktoolError, UsageError
from stacktool.forge.github import failures, permissions
from stacktool.forge.github.documents import Document
from stacktool.forge.github.failures import GraphqlError
from stacktool.forge.github.remote import GitHubRemote
from stacktool.forge.http import Response
from stacktool.forge.pacing import TransientError, Unauthorized
from stacktool.forge.protocol import RateLimit
from stacktool.forge.remote import OTHER_REMOTE_HINT
from stacktool.forge.rest import RestApi, details_of, words_of
from stacktool.forge.tokens import Token
from stacktool.progress import Progress
from stacktool.values import Value

T = TypeVar("T")

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_DOUBT_SECONDS = 6
"""For this long a 401 is retried, if the token has worked before or is an App's new one."""
_FIRST_DOUBT_SECONDS = 0.5
"""Valid tokens get stray 401s, so even one that has never worked gets a second try."""


class GraphqlReply(Value, frozen=True):
    """A GraphQL reply, which can hold data and errors at once."""

    data: Mapping[str, Any]
    problems: Sequence[GraphqlError]
    transient: TransientError | None
    headers: Mapping[str, str]


class _Envelope(msgspec.Struct):
    data: dict[str, Any] | None = None
    errors: list[GraphqlError] | None = None


class Api(RestApi):
    """GitHub's REST and GraphQL APIs, for one repository and one token."""

    remote: GitHubRemote
    product = "GitHub"
    _headers = _HEADERS
    _unsupported_hint = (
        "If its API is elsewhere, run `git config stacktool.apiUrl URL`. "
        f"If it is Gitea or Forgejo, run `git config stacktool.forge gitea`. {OTHER_REMOTE_HINT}"
    )

    def __init__(
        self, remote: GitHubRemote, token: Callable[[], Token], progress: Progress
    ) -> None:
        super().__init__(remote, token, progress)
        self._first_refused: dict[tuple[str, ...], float] = {}
        """When each request that still gets a 401 first got one."""
        self._accepted: str | None = None
        self._sign_on = ""

    def graphql(self, document: Document) -> GraphqlReply:
        """Send a GraphQL document once, and return its data together with its errors."""
        body = {"query": document.text, "variables": document.variables}
        response = self._send("POST", self.remote.graphql_url, body, document.name)
        if response.status == 403:
            raise self.error(response, f"use {self.remote.full_name}")
        if response.status != 200:
            raise self._unsupported(f"It answered {response.status}.", *words_of(response))
        envelope = self.expect(response, _Envelope, "answer")
        problems = envelope.errors or []
        if envelope.data is None and not problems:
            raise self._unsupported("Its reply is not GraphQL.")
        transient = failures.graphql_transient(problems, response.headers)
        return GraphqlReply(envelope.data or {}, problems, transient, response.headers)

    def items(self, first: Response, item: type[T], action: str, key: str = "") -> list[T]:
        """Return all entries of a REST list, fetching the pages that follow `first`.

        Some lists stand under a `key` of the response.
        """
        return list(self.stream(first, item, action, key))

    def stream(self, first: Response, item: type[T], action: str, key: str = "") -> Iterator[T]:
        """Yield the entries of a REST list, and fetch each further page only once it is needed."""
        page = first
        while True:
            body = self.expect(page, dict if key else list, action)
            listed = body.get(key) if isinstance(body, dict) else body
            yield from self.convert(listed, list[item])  # type: ignore[valid-type]
            if page.next_page is None:
                return
            page = self.pacer.retry(partial(self._send, "GET", page.next_page))

    def convert(self, value: object, shape: type[T]) -> T:
        """Convert part of a JSON response to `shape`. Refuses a server whose data does not fit."""
        try:
            return msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            raise self._unsupported(str(error)) from None

    def error(self, response: Response, action: str) -> StacktoolError:
        """Return a failed REST request's error: a denial of the token, or a refusal."""
        said = details_of(response)
        is_unscoped = permissions.lacks_scope(response.headers, "repo", "public_repo")
        need = response.headers.get("x-accepted-github-permissions") or "contents=write"
        if response.status == 404 and is_unscoped:
            return self.denial(action, said, need)
        if response.status == 403:
            return self.forbidden(action, said, need)
        return self.refusal(action, said)

    def graphql_error(
        self,
        problems: Sequence[GraphqlError],
        action: str,
        kind: type[StacktoolError] = Refused,
        need: str = "pull_requests=write",
    ) -> StacktoolError:
        """Return a GraphQL failure's error: a denial, an unsupported server, or `kind`.

        `need` is the permission that the request takes.
        """
        said = list(dict.fromkeys(problem.message for problem in problems))
        if any(problem.type == "INSUFFICIENT_SCOPES" for problem in problems):
            return self.denial(action, said, need)
        if any(problem.is_denial for problem in problems):
            return self.forbidden(action, said, need)
        if any("'statusCheckRollup' doesn't exist" in text for text in said):
            return UsageError(
                f"{self.remote.authority} runs a GitHub Enterprise Server older than 3.15",
                details=said,
                hint="Ask its administrator to upgrade. Until then, merge on the web.",
            )
        if any("doesn't exist on type" in text for text in said):
            return self._unsupported(*said[:3])
        return self.refusal(action, said, kind)

    def denial(self, action: str, said: Sequence[str], need: str) -> Denied:
        """Return the error that the token lacks the permission `need`, with the remedy."""
        return permissions.denial(self.remote, self.token, action, said, need)

    def forbidden(self, action: str, said: Sequence[str], need: str) -> Denied:
        """Return the error for a 403, which blames a permission only if GitHub's words do."""
        return permissions.forbidden(self.remote, self.token, action, said, need, self._sign_on)

    @property
    def is_app(self) -> bool:
        """Whether the token is a GitHub App's or an Actions job's, and not a person's."""
        return permissions.is_apps(self.token)

    def _note_limit(self, headers: Mapping[str, str]) -> None:
        """Record the rate limit that a response's headers report."""
        names = ("limit", "remaining", "reset")
        try:
            limit, remaining, reset = (int(headers[f"x-ratelimit-{name}"]) for name in names)
        except (KeyError, ValueError):
            return
        resource = headers.get("x-ratelimit-resource", "core")
        last = self.limits.get(resource)
        spent = last.spent + max(last.remaining - remaining, 1) if last else 1
        self.limits[resource] = RateLimit(max(limit, 1), remaining, reset, spent)

    def _send(self, method: str, url: str, body: object = None, label: str = "") -> Response:
        """Send one request to a full URL.

        Raises for a rate limit, a server fault or a bad token. It notes the rate limit, any sign-on
        address, and that the token was accepted.
        """
        response = self._http.send(method, url, body, label=label)
        self._note_limit(response.headers)
        if "x-gitlab-meta" in response.headers:
            raise self._unsupported("It is GitLab.")
        request = (method, url, label)
        if response.status == 401:
            raise self._unauthorized(response, request)
        self._first_refused.pop(request, None)
        if address := response.headers.get("x-github-sso", "").partition("url=")[2]:
            self._sign_on = address
        if transient := failures.http_transient(response):
            raise transient
        self._accepted = self.token.value
        is_json = "json" in response.headers.get("content-type", "")
        if response.status == 200 and is_json and not response.body.rstrip().endswith((b"}", b"]")):
            raise TransientError("GitHub's reply was cut short")
        return response

    def _unauthorized(self, response: Response, request: tuple[str, ...]) -> Exception:
        """Return the error for a 401: one to retry at first, and a final one if it lasts."""
        token, said = self.token.value, words_of(response)
        since = self._first_refused.setdefault(request, clock.now())
        is_trusted = self.is_app or token == self._accepted
        if clock.now() - since >= (_DOUBT_SECONDS if is_trusted else _FIRST_DOUBT_SECONDS):
            self._first_refused.pop(request, None)
            return self._bad_token(*said)
        if self.is_app and token != self._accepted:
            return Unauthorized("GitHub does not know the App's token yet", said)
        return Unauthorized("GitHub did not accept the token", said)
