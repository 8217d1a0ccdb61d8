"""Every request and push of a run, in order and without secrets.

stacktool runs in this process, so its requests are seen where httpx sends them, and still go to
the real host with nothing in between. Pushes are read from git's own packet trace.
"""

import json
import re
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TextIO
from unittest import mock

import httpx

from stacktool.git.transport import Transport
from tools.live.limits import Limits, is_reading

Json = dict[str, Any]
VERSION = 1
TRAFFIC, OBJECTS = "traffic.jsonl", "objects.pack"
_KEPT_HEADERS = re.compile(r"retry-after|x-ratelimit-.*")
# GitHub hands out further tokens in its replies.
_ISSUED = re.compile(r'((?:"temp_clone_token": "|[?&]token=))[^"&\\]+')
_PUSHED = re.compile(r"> [0-9a-f]{40,64} ([0-9a-f]{40,64}) (refs/\S+?)(?:\\0 .*)?$")
_ACCEPTED = re.compile(r"< ok (refs/\S+)$")


class Recording:
    def __init__(self, tokens: Sequence[str], scratch: Path, *, paced: bool) -> None:
        self.events: list[Json] = []
        self._tokens, self._scratch, self._paced = list(tokens), scratch, paced
        self._limits = [Limits(time.time, self._wait) for _ in tokens]
        self._file: TextIO | None = None
        self._lock = threading.RLock()
        self._writes_begun = self._writes_ended = self._pushing = 0
        self.interrupted = threading.Event()
        """Ends the waiting, so that the clean-up can spend what was kept in reserve."""

    @contextmanager
    def listening(self) -> Iterator[None]:
        send, send_push = httpx.HTTPTransport.handle_request, Transport.push

        def handle(transport: httpx.HTTPTransport, request: httpx.Request) -> httpx.Response:
            token = request.headers.get("authorization", "").rpartition(" ")[2]
            who = self._tokens.index(token) if token in self._tokens else None
            body = _parse(request.content)
            with self._lock:
                self.note_pushes()
                if self._paced and who is not None:
                    self._limits[who].admit(request.method, body)
            started, ended = time.monotonic(), self._writes_ended
            is_read = is_reading(request.method, body)
            with nullcontext() if is_read else self._writing():
                response = send(transport, request)
                response.read()
            raced = is_read and self._writes_begun > ended
            if who is not None:
                self._limits[who].note(response.headers)
            self._note_exchange(who, request, response, time.monotonic() - started, raced=raced)
            return response

        def push(*args: Any, **options: Any) -> None:
            with self._writing(is_push=True):
                send_push(*args, **options)

        with (
            mock.patch.object(httpx.HTTPTransport, "handle_request", handle),
            mock.patch.object(Transport, "push", push),
        ):
            yield

    @contextmanager
    def _writing(self, *, is_push: bool = False) -> Iterator[None]:
        with self._lock:
            self._writes_begun += 1
            self._pushing += is_push
        try:
            yield
        finally:
            with self._lock:
                self._writes_ended += 1
                self._pushing -= is_push

    @contextmanager
    def saving(self, folder: Path, header: Json) -> Iterator[None]:
        """What came before is dropped: until then, the repository could be anybody's."""
        self.note_pushes()
        self.events.clear()
        with (folder / TRAFFIC).open("w", encoding="utf-8", buffering=1) as self._file:
            self.add(kind="start", version=VERSION, **header)
            try:
                yield
            finally:
                self._file = None

    def add(self, **event: Any) -> None:
        with self._lock:
            self.events.append(event)
            if self._file:
                self._file.write(self.without_secrets(json.dumps(event)) + "\n")

    def without_secrets(self, text: str) -> str:
        for token in self._tokens:
            text = text.replace(token, "SECRET")
        return _ISSUED.sub(r"\1SECRET", text)

    @contextmanager
    def exchanges(self) -> Iterator[list[Json]]:
        """A list that holds the block's requests once it has ended."""
        start, seen = len(self.events), list[Json]()
        yield seen
        seen += (event for event in self.events[start:] if event["kind"] == "request")

    def trace(self, who: int) -> Path:
        """For this account's `GIT_TRACE_PACKET`."""
        return self._scratch / f"packets-{who}"

    def note_pushes(self) -> None:
        """Not in the middle of one, whose trace would be cut in two."""
        with self._lock:
            for who in range(0 if self._pushing else len(self._tokens)):
                if (path := self.trace(who)).exists():
                    text = path.read_text(errors="replace")
                    path.unlink()
                    for refs in _pushes(text):
                        self.add(kind="push", who=who, refs=refs)

    def _note_exchange(
        self,
        who: int | None,
        request: httpx.Request,
        response: httpx.Response,
        seconds: float,
        *,
        raced: bool,
    ) -> None:
        """A read that `raced` a write may show the state before it, or after."""
        self.add(
            kind="request",
            who=who,
            method=request.method,
            path=re.sub(r"^/api(/v\d)?(?=/)", "", request.url.raw_path.decode()),
            body=_parse(request.content),
            status=response.status_code,
            headers={k: v for k, v in response.headers.items() if _KEPT_HEADERS.fullmatch(k)},
            reply=_parse(response.content),
            seconds=round(seconds, 3),
            raced=raced,
        )

    def _wait(self, seconds: float) -> None:
        if seconds > 5 and not self.interrupted.is_set():
            print(f"Waiting {seconds:.0f} s, to stay under the rate limits", file=sys.__stderr__)
        self.interrupted.wait(seconds)


def _parse(content: bytes) -> Any:
    try:
        return json.loads(content)
    except ValueError:
        return content.decode(errors="replace") or None


def _pushes(trace: str) -> Iterator[dict[str, str]]:
    """The refs that each push moved, with their new commits."""
    asked: dict[str, str] = {}
    moved: dict[str, str] = {}
    for line in trace.splitlines():
        if command := _PUSHED.search(line):
            if moved:
                yield moved
                asked, moved = {}, {}
            asked[command[2]] = command[1]
        elif (answer := _ACCEPTED.search(line)) and answer[1] in asked:
            moved[_unescaped(answer[1])] = asked[answer[1]]
    if moved:
        yield moved


def _unescaped(name: str) -> str:
    """git traces a byte beyond ASCII in octal, sign-extended where `char` is signed."""
    octal = rb"\\(37777777[0-7]{3}|[23][0-7]{2})"
    return re.sub(octal, lambda found: bytes([int(found[1], 8) & 255]), name.encode()).decode()
