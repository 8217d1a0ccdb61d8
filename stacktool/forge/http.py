"""`HttpClient`: one kept-alive connection to one API host, for any forge.

The token is attached only here, and only for the API's own origin. httpx is imported at the first
request, since many commands make none.
"""

import json
import threading
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING
from urllib.parse import quote, urljoin, urlsplit

from stacktool import __version__, clock
from stacktool.errors import StacktoolError, UsageError, WrongRemote
from stacktool.forge.pacing import TimedOut, TransientError
from stacktool.forge.sites import site_of
from stacktool.forge.tokens import Token
from stacktool.progress import Progress
from stacktool.values import Value

if TYPE_CHECKING:
    import httpx

_REDIRECTS = frozenset({301, 302, 307, 308})
_MAX_REDIRECTS = 5


class Response(Value, frozen=True):
    """An HTTP response that has been read whole. `next_page` comes from its Link header."""

    status: int
    headers: Mapping[str, str]
    """The response's headers, with their names in lower case."""
    body: bytes
    next_page: str | None


def segment(text: str) -> str:
    """Escape text as one segment of a URL's path, even if it is `..`."""
    quoted = quote(text, safe="", errors="replace")
    return quoted if quoted.strip(".") else quoted.replace(".", "%2E")


class HttpClient:
    """Sends requests to one site with its token, and never sends that token elsewhere."""

    def __init__(
        self,
        api_url: str,
        token: Callable[[], Token] | None,
        progress: Progress,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        site = site_of(api_url)
        if site is None:
            raise UsageError("the API's address is not an http or https URL")
        self.site = site
        self._token = token
        self._progress = progress
        self._headers = {"User-Agent": f"stacktool/{__version__}", **(headers or {})}
        self._lock = threading.Lock()
        self._client: httpx.Client | None = None
        self._proxied = False
        self._reached = False

    def send(self, method: str, url: str, body: object = None, *, label: str = "") -> Response:
        """Send one request with the token, following redirects within the site.

        Raises `TransientError` if the response was lost. `label` names the request in the trace.
        Raises `WrongRemote` for a URL or a redirect outside the site.
        """
        for _ in range(_MAX_REDIRECTS):
            if (site := site_of(url)) != self.site:
                raise WrongRemote(
                    f"{self.site.authority} points to {site.origin if site else 'another place'}, "
                    "where stacktool will not send your token",
                    hint="If the repository has moved there, update the remote with "
                    "`git remote set-url`. If that is a sign-in page, check stacktool.apiUrl.",
                )
            response = self._exchange(method, url, body, label, self._token)
            if response.status not in _REDIRECTS or "location" not in response.headers:
                return response
            url = urljoin(url, response.headers["location"])
        raise StacktoolError(
            f"{self.site.authority} redirects in a circle",
            hint="Check the remote's URL and stacktool.apiUrl.",
        )

    def visit(self, url: str) -> Response:
        """Send one GET without the token, and without following a redirect."""
        return self._exchange("GET", url, None, "", None)

    def tail(self, url: str, size: int) -> Response:
        """Download the last `size` bytes at a URL, following one redirect without the token."""
        response = self._exchange("GET", url, None, "", self._token, size)
        target = urljoin(url, response.headers.get("location", ""))
        site = site_of(target)
        if response.status not in _REDIRECTS or not site:
            return response
        if site != self.site and not target.startswith("https://"):
            return response
        # The redirect's URL is signed, and our token must not go to that host.
        with closing(HttpClient(target, None, self._progress)) as storage:
            return storage._exchange("GET", target, None, "", None, size)

    def close(self) -> None:
        with self._lock:
            if self._client is not None:
                self._client.close()
                self._client = None

    def _open(self) -> "httpx.Client":
        """Return the httpx client, made with its proxy and certificates at first use."""
        with self._lock:
            if self._client is None:
                from stacktool.forge import network

                proxy = network.proxy_for(self.site)
                self._client, self._proxied = network.open_client(self.site, proxy), bool(proxy)
            return self._client

    def _exchange(
        self,
        method: str,
        url: str,
        body: object,
        label: str,
        token: Callable[[], Token] | None,
        keep: int = 0,
    ) -> Response:
        """Send a single request and trace it, turning httpx's errors into stacktool's.

        With `keep`, only that many bytes of the end of the response are kept.
        """
        client = self._open()
        import httpx

        headers = dict(self._headers)
        if token:
            headers["Authorization"] = f"Bearer {token().value}"
        content = None
        if body is not None:
            headers["Content-Type"] = "application/json"
            # Bytes of a commit message that are not UTF-8 have no form in JSON.
            content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        request = " ".join(filter(None, (method, urlsplit(url).path, label)))
        started = clock.now()
        try:
            with client.stream(method, url, headers=headers, content=content) as reply:
                data = bytearray()
                for chunk in reply.iter_bytes():
                    data += chunk
                    del data[:-keep]
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            self._progress.trace(f"{request}: no connection")
            raise self._unreachable(error) from None
        except (httpx.InvalidURL, UnicodeError):
            raise UsageError(
                f"{self.site.authority} is not a valid host name or address",
                hint="Check the remote's URL and stacktool.apiUrl.",
            ) from None
        except httpx.RequestError as error:
            self._progress.trace(f"{request}: {type(error).__name__}")
            if isinstance(error, httpx.TimeoutException):
                raise TimedOut(f"{self.site.authority} did not answer in time") from None
            raise TransientError(f"{self.site.authority} dropped the connection") from None
        self._reached = True
        self._progress.trace(f"{request}: {reply.status_code} in {clock.now() - started:.2f} s")
        next_page = reply.links.get("next", {}).get("url")
        return Response(reply.status_code, dict(reply.headers), bytes(data), next_page)

    def _unreachable(self, error: Exception) -> Exception:
        """Return a failed connection's error, transient only if the host once answered.

        A host that never answered is most likely misnamed or offline, so waiting would not help.
        """
        host, cause = self.site.authority, str(error) or "timed out"
        if self._reached:
            return TransientError(f"{host} cannot be reached")
        if "certificate" in cause.lower():
            return UsageError(
                f"the certificate of {host} is not trusted",
                details=[cause],
                hint="Add your company's CA to the system's store, or name it in SSL_CERT_FILE.",
            )
        return StacktoolError(
            f"cannot reach {host}" + (" through the proxy" if self._proxied else ""),
            details=[cause],
            rerun="Check your network, proxy and remote URL, then run the same command again.",
        )


def steps(name: str) -> str:
    """Escape the name of a branch or a file for a URL's path, keeping its slashes."""
    return "/".join(map(segment, name.split("/")))
