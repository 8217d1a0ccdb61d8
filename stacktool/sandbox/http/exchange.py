"""A request once it has been read: what to log about it, and how to answer it."""

import base64
import binascii
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from stacktool.sandbox.http.traffic import Call
from stacktool.sandbox.model.records import User
from stacktool.sandbox.model.refusals import Refusal
from stacktool.sandbox.model.site import Site


@dataclass(frozen=True)
class Incoming:
    method: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    content: bytes

    @property
    def token(self) -> str | None:
        scheme, _, value = self.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "basic":
            return value.strip() or None
        try:
            name, _, password = base64.b64decode(value).decode(errors="replace").partition(":")
        except binascii.Error:
            return value
        return password if password not in ("", "x-oauth-basic") else name

    def viewer(self, site: Site) -> User | None:
        token = self.token
        return None if token is None else site.authenticate(token)

    def json(self) -> Any:
        try:
            value = json.loads(self.content) if self.content else None
            # Python accepts half a surrogate pair, which is not text.
            json.dumps(value, ensure_ascii=False).encode()
        except ValueError:
            raise Refusal(400, "Problems parsing JSON") from None
        return value

    def call(self, kind: str, **details: Any) -> Call:
        """Return the traffic log's entry for this request, without its credentials."""
        path = self.path.removeprefix("/api/v3")
        headers = {name: value for name, value in self.headers.items() if name != "authorization"}
        return Call(kind, self.method, path, query=self.query, headers=headers, **details)


@dataclass
class Reply:
    status: int
    body: Any = None
    """Bytes go out as they are, and anything else but None as JSON."""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Exchange:
    call: Call | None
    """None for what is not worth logging, such as the later round trips of a fetch."""
    answer: Callable[[], Reply]


def at_once(reply: Reply) -> Exchange:
    """Return an exchange that gives a ready reply, and is neither logged nor intercepted."""
    return Exchange(None, lambda: reply)
