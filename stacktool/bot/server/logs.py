"""The server's log: one JSON object to a line, on stderr."""

import json
import logging
from datetime import UTC, datetime
from typing import Literal

from stacktool import clock

_LOGGER = logging.getLogger("stacktool")


def log(
    event: str, level: Literal["debug", "info", "warning", "error"] = "info", **fields: object
) -> None:
    """Write one line to the server's log, with these fields beside the event's name."""
    _LOGGER.log(logging.getLevelNamesMapping()[level.upper()], event, extra={"fields": fields})


def start_logging(*, verbose: bool) -> None:
    """Send the server's log, and the warnings of its libraries, to stderr as lines of JSON."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _LOGGER.setLevel(logging.DEBUG if verbose else logging.INFO)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


class Logged:
    """A `Progress` that writes to the server's log, adding these fields to each line."""

    def __init__(self, **fields: object) -> None:
        self._fields = fields

    def step(self, text: str) -> None:
        log("step", "debug", **self._fields, text=text)

    def notice(self, text: str) -> None:
        log("notice", "warning", **self._fields, text=text)

    def output(self, text: str) -> None:
        self.trace(text)

    def trace(self, text: str) -> None:
        log("trace", "debug", **self._fields, text=text)

    def wait(self, seconds: float, reason: str) -> None:
        log(
            "wait", "info" if seconds > 5 else "debug", **self._fields, seconds=seconds, text=reason
        )
        clock.sleep(seconds)
