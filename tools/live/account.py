"""One token's plain requests, so that what the forge says is seen without stacktool's reading."""

import time
from typing import Any

import httpx

from stacktool.forge import network
from stacktool.forge.remote import Remote
from tools.live.recording import Json
from tools.live.verdicts import Stop


class Account:
    def __init__(self, remote: Remote, index: int, variable: str, token: str) -> None:
        self.remote, self.index, self.token = remote, index, token
        self._client = network.open_client(remote, network.proxy_for(remote))
        self._client.headers["Authorization"] = f"Bearer {token}"
        seen = self.send("GET", "")
        if not seen.is_success:
            raise Stop(
                f"{variable} does not open {remote.web_url}: {words(seen)}\n"
                "Check the URL, and that the token is for that repository."
            )
        user = self.send("GET", "/user")
        # An App's token has no user behind it.
        self.is_app = user.status_code == 403 and remote.forge == "github"
        if not (self.is_app or user.is_success):
            raise Stop(f"{variable} cannot read its own account: {words(user)}")
        viewer = self.graphql("{ viewer { login } }")["viewer"] if self.is_app else user.json()
        self.login: str = viewer["login"]
        self.scopes = user.headers.get("x-oauth-scopes")
        """Only a classic token has any."""
        may = seen.json().get("permissions", {})
        writes = may.get("push") or self.is_app
        self.role = "admin" if may.get("admin") else "write" if writes else "read"

    def send(self, method: str, path: str, body: object = None) -> httpx.Response:
        """A path without a leading slash is below the repository's."""
        if not path.startswith("/"):
            path = f"/repos/{self.remote.full_name}/{path}".rstrip("/")
        url = self.remote.graphql_url if path == "/graphql" else self.remote.api_url + path
        tries = 0
        while True:
            try:
                reply = self._client.request(method, url, json=body)
            except httpx.TransportError as error:
                raise Stop(f"Cannot reach {self.remote.authority}: {error}") from None
            is_limited = reply.status_code in (403, 429) and "rate limit" in reply.text
            if tries == 3 or not (is_limited or (reply.is_server_error and method == "GET")):
                return reply
            tries += 1
            time.sleep(int(reply.headers.get("retry-after", 60)) if is_limited else tries)

    def call(self, method: str, path: str, body: object = None) -> Any:
        reply = self.send(method, path, body)
        assert reply.is_success, f"{method} {path}: {words(reply)}"
        return reply.json() if reply.content else None

    def page(self, path: str, size: int, number: int = 1) -> list[Json]:
        """Of a list, whose `path` has a query."""
        name = "per_page" if self.remote.forge == "github" else "limit"
        return list(self.call("GET", f"{path}&{name}={size}&page={number}"))

    def items(self, path: str) -> list[Json]:
        found: list[Json] = []
        for page in range(1, 100):
            found += (more := self.page(path, 50, page))
            if len(more) < 50:
                break
        return found

    def graphql(self, query: str, **variables: object) -> Any:
        reply = self.call("POST", "/graphql", {"query": query, "variables": variables})
        assert not reply.get("errors"), "; ".join(error["message"] for error in reply["errors"])
        return reply["data"]

    def read(self, fields: str) -> Any:
        where = f'owner: "{self.remote.owner}", name: "{self.remote.name}"'
        return self.graphql(f"{{ repository({where}) {{ {fields} }} }}")["repository"]

    def pull(self, number: int, fields: str) -> Any:
        return self.read(f"pullRequest(number: {number}) {{ {fields} }}")["pullRequest"]

    def close(self) -> None:
        self._client.close()


def words(reply: httpx.Response) -> str:
    try:
        said = reply.json()
        return f"{reply.status_code} {said['message']} {said.get('errors') or ''}".rstrip()
    except (ValueError, KeyError, TypeError):
        return f"HTTP {reply.status_code}"
