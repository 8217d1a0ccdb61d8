"""How one trial ends.

A trial is a function that takes the repository. It holds if it returns, is broken if it fails an
assertion or stacktool fails, and is skipped if it raises `Needs`.
"""

import re
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import pytest

if TYPE_CHECKING:
    from tools.live.repository import Repository


class Needs(Exception):
    """The trial cannot be made here. The text follows the word "needs"."""


class Stop(Exception):
    """The run cannot go on. The text says why, and what to do."""


@dataclass(frozen=True)
class Trial:
    name: str
    claim: str
    run: Callable[["Repository"], str | None]
    """It can return a note on what it saw, or left out."""


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["held", "broken", "skipped"]
    detail: str = ""


def judge(trial: Trial, repo: "Repository") -> Verdict:
    try:
        return Verdict("held", trial.run(repo) or "")
    except Needs as need:
        return Verdict("skipped", f"needs {need}")
    except Stop:
        raise
    except (Exception, pytest.fail.Exception) as failure:
        return Verdict("broken", _explain(failure))


def _explain(failure: BaseException) -> str:
    if str(failure):
        kind = "" if isinstance(failure, AssertionError) else f"{type(failure).__name__}: "
        return "\n".join([f"{kind}{failure}", *getattr(failure, "details", ())])
    # Outside pytest, a bare `assert` of the contract or the week says nothing by itself.
    frame, _ = list(traceback.walk_tb(failure.__traceback__))[-1]
    place = traceback.extract_tb(failure.__traceback__)[-1]
    names = [name for name in frame.f_locals if name in re.findall(r"\w+", place.line or "")]
    values = (f"{name} = {frame.f_locals[name]!r:.400}" for name in names)
    return "\n".join([f"{place.filename}:{place.lineno}: {place.line}", *values])
