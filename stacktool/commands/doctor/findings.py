"""What `doctor` reports. A finding's `check` goes into JSON, so none is ever renamed."""

from typing import Literal

from stacktool.errors import StacktoolError
from stacktool.values import Value

Topic = Literal[
    "git",
    "clone",
    "identity",
    "jujutsu",
    "settings",
    "remote",
    "token",
    "access",
    "permissions",
    "fetch",
    "trunk",
    "policy",
    "workflows",
    "secret",
    "reviews",
    "queue",
    "signatures",
    "merging",
    "lanes",
]
Level = Literal["ok", "warning", "problem", "skipped"]


class Finding(Value, frozen=True):
    check: Topic
    level: Level
    """A problem will stop a command. A warning will only surprise."""
    text: str
    remedy: str = ""


class DoctorResult(Value, frozen=True):
    findings: tuple[Finding, ...]


def failure(check: Topic, error: StacktoolError, level: Level = "problem") -> Finding:
    """Turn an error into a finding, with the error's hint as the remedy."""
    return Finding(check, level, ": ".join([error.message, *error.details]), error.hint)
