"""The base of a client for a REST API, as far as GitHub's and Gitea's are alike.

`send` is one try: a fault raises `TransientError`, and the caller chooses how much to try again.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TypeVar

import msgspec

from stacktool.errors import Refused, StacktoolError, UsageError, WrongRemote
from stacktool.forge.http import HttpClient, Response
from stacktool.forge.pacing import Pacer, RateLimited, TransientError, Unauthorized
from stacktool.forge.protocol import RateLimit
from stacktool.forge.remote import Remote
from stacktool.forge.tokens import Token
from stacktool.progress import Progress

T = TypeVar("T")

_LOG_BYTES = 2**20


class _ErrorBody(msgspec.Struct):
    message: str = ""
    errors: "list[_ErrorBody | str] | str | None" = None


def words_of(response: Response) -> list[str]:
    """Return the error messages in the JSON of a response that is not a success, if it has any."""
    try:
        body = msgspec.json.decode(response.body, type=_ErrorBody)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return []
    errors = [body.errors] if isinstance(body.errors, str) else body.errors or []
    said = [error if isinstance(error, str) else error.message for error in errors]
    return [text for text in (body.message, *said) if text]


def details_of(response: Response) -> list[str]:
    """Return the error messages in a response, or else its HTTP status, as an error's details."""
    return words_of(response) or [f"HTTP {response.status}"]


class RestApi(ABC):
    """Sends REST requests about one repository, and turns responses into values or errors."""

    product: str
    """What messages call the server."""
    _headers: Mapping[str, str]
    _unsupported_hint: str

    def __init__(self, remote: Remote, token: Callable[[], Token], progress: Progress) -> None:
        """`token` is called for every request, so that it can renew one that expires."""
        self.remote = remote
        self.progress = progress
        self.pacer = Pacer(progress)
        self.name = remote.full_name
        """The repository's present name once it is known, which saves redirects after a rename."""
        self.limits: dict[str, RateLimit] = {}
        self._renew = token
        self._sent: Token | None = None
        self._http = HttpClient(remote.api_url, self._next_token, progress, self._headers)

    @property
    def owner(self) -> str:
        return self.name.partition("/")[0]

    @property
    def token(self) -> Token:
        """The token that was last sent, or the one that would be."""
        return self._sent or self._next_token()

    def send(self, method: str, path: str, body: object = None) -> Response:
        """Try a request once. A path without a leading slash is inside the repository."""
        whole = path if path.startswith("/") else f"/repos/{self.name}/{path}".rstrip("/")
        return self._send(method, self.remote.api_url + whole, body)

    def call(self, method: str, path: str, body: object = None) -> Response:
        """Send a request that is safe to repeat, retrying until the server gives a real answer."""
        return self.pacer.retry(partial(self.send, method, path, body))

    def start_job(self, path: str, name: str) -> Response:
        """POST a request to rerun the job `name`.

        After a lost response it is not sent again, or the job could run twice.
        """

        def attempt() -> Response:
            """POST once. Only an error that surely had no effect is raised for a retry."""
            try:
                return self.send("POST", path)
            except (RateLimited, Unauthorized):
                raise
            except TransientError as lost:
                problem = f"{name} may not have been run again: {lost}"
                raise StacktoolError(problem, details=lost.details) from None

        return self.pacer.retry(attempt)

    def log(self, job: int) -> str | None:
        """Download the last megabyte of an Actions job's log. Return None if the log is gone."""
        url = f"{self.remote.api_url}/repos/{self.name}/actions/jobs/{job}/logs"
        response = self.pacer.retry(partial(self._http.tail, url, _LOG_BYTES))
        if response.status in (404, 410):
            return None
        self.check(response, "read a job's log")
        return response.body.decode("utf-8-sig", "replace")

    def check(self, response: Response, action: str) -> None:
        """Raise unless the response is a success. `action` says in the error what was tried."""
        if response.status >= 300:
            raise self.error(response, action)

    def expect(self, response: Response, shape: type[T], action: str) -> T:
        """Check that the response is a success, and decode its JSON as `shape`."""
        self.check(response, action)
        return self.decode(response, shape)

    def decode(self, response: Response, shape: type[T]) -> T:
        """Decode the response's JSON as `shape`, whatever its status. Refuses any other JSON."""
        try:
            return msgspec.json.decode(response.body, type=shape)
        except msgspec.ValidationError as error:
            raise self._unsupported(str(error)) from None
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise self._unsupported("Its reply is not JSON.") from None

    @abstractmethod
    def error(self, response: Response, action: str) -> StacktoolError:
        """Return the error for a response that is neither a success nor worth another try."""

    def refusal(
        self, action: str, said: Iterable[str], kind: type[StacktoolError] = Refused
    ) -> StacktoolError:
        """Return the error which says that the server would not do `action`, with its words."""
        rerun = "Fix that, and run the same command again."
        return kind(f"{self.product} would not {action}", details=said, rerun=rerun)

    def no_repository(self, hint: str) -> WrongRemote:
        """Return the error for a repository that does not exist, or that the token cannot see."""
        return WrongRemote(
            f"{self.remote.authority} has no repository {self.remote.full_name} "
            f"that the token from {self.token.source} can see",
            hint=f"Check `git remote -v`, and that the token {hint}",
        )

    def close(self) -> None:
        self._http.close()

    @abstractmethod
    def _send(self, method: str, url: str, body: object) -> Response:
        """Send one request to a full URL. Raises for a rate limit, a server fault or a
        bad token.
        """

    def _next_token(self) -> Token:
        """Get the token for the next request, and remember it for error messages."""
        self._sent = self._renew()
        return self._sent

    def _bad_token(self, *details: str) -> UsageError:
        """Return the error which says that the server does not accept the token."""
        return UsageError(
            f"{self.remote.authority} does not accept the token from {self.token.source}",
            details=details,
            hint=f"Replace or remove that token. {self.remote.login_hint}",
        )

    def _unsupported(self, *details: str) -> UsageError:
        """Return the error which says that the server does not answer as this forge should."""
        what = f"{self.remote.authority} does not answer like a {self.product}"
        hint = self._unsupported_hint
        return UsageError(f"{what} that stacktool supports", details=details, hint=hint)
