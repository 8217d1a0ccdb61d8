"""The landings that `land --auto` has left to background processes, each with files of its own.

    auto-REPOSITORY-N.json    what was asked for, and how far it has come
    auto-REPOSITORY-N.lock    held by the process for as long as it lives
    auto-REPOSITORY-N.stop    asks the process to stop

No process id is kept, and no signal is sent. The operating system releases the lock however the
process ends, so neither a reboot nor a reused id can make it seem alive. Only the holder of the
lock writes the record.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal
from zlib import crc32

from filelock import FileLock, Timeout

from stacktool.errors import NotYet
from stacktool.policy.landing_plan import Pin
from stacktool.policy.routes import Method
from stacktool.stack.commits import encode
from stacktool.state_files import Damaged, Newer, load_state, save_state
from stacktool.values import Value
from stacktool.workspace.context import Context

STOP_SECONDS = 30
"""How long a process gets to finish the step that it is taking."""
# Another command's look at the lock holds it for a moment too.
_LOOK_SECONDS = 0.05


class AutoLanding(Value, frozen=True, kw_only=True):
    """What `land --auto` was asked to land, and how that stands. It holds no token."""

    repository: str
    trunk: str
    pins: dict[int, Pin]
    """By pull request, bottom first."""
    command: str
    """The command line that asks for the same landing again."""
    method: Method | Literal["auto"] | None = None
    only: bool = False
    passing: bool = False
    as_submitted: bool = False
    ignore_checks: str | None = None
    admin: bool = False
    ignore_freeze: bool = False
    deadline: float | None = None
    state: Literal["waiting", "landed", "stopped"] = "waiting"
    news: tuple[str, ...] = ()
    """Sentences on what it waits for, or on why it has stopped."""


class AutoFile(Value, frozen=True):
    """The record of one background landing, with its lock and its request to stop."""

    path: Path

    @classmethod
    def of(cls, context: Context, number: int) -> "AutoFile":
        """Return the files for a landing whose top is the pull request `number`."""
        return cls(context.repo.state_dir / f"{_stem(context)}-{number}.json")

    @property
    def number(self) -> int:
        """The topmost pull request to land."""
        return int(self.path.stem.rpartition("-")[2])

    def read(self) -> AutoLanding | None:
        """Return the record, or None if there is none. Refuse if it cannot be read."""
        advice = "That also stops the `land --auto` that it records."
        return load_state(self.path, AutoLanding, if_damaged=advice)

    def write(self, record: AutoLanding) -> None:
        """Replace the record. The caller holds the lock."""
        save_state(self.path, record)

    @property
    def is_alive(self) -> bool:
        """Whether a process is at work on this landing."""
        try:
            with self.locked(_LOOK_SECONDS):
                return False
        except NotYet:
            return True

    @property
    def is_withdrawn(self) -> bool:
        """Whether the process is to stop: it was asked to, or its record or its clone is gone."""
        return self.path.with_suffix(".stop").exists() or not self.path.exists()

    @contextmanager
    def locked(self, seconds: float) -> Iterator[None]:
        """Hold the lock inside the block. Raise `NotYet` if it is not free within `seconds`."""
        lock = FileLock(self.path.with_suffix(".lock"))
        try:
            lock.acquire(timeout=seconds)
        except Timeout:
            raise NotYet(
                f"the process that is landing #{self.number} is in the middle of a step",
                rerun="It stops after that, which may be a merge. Run the same command again.",
            ) from None
        try:
            yield
        finally:
            lock.release()

    def replace_with(self, record: AutoLanding | None) -> None:
        """Stop any process, wait for it to end, and replace or delete the record."""
        stop = self.path.with_suffix(".stop")
        stop.parent.mkdir(exist_ok=True)
        stop.touch()
        with self.locked(STOP_SECONDS):
            if record:
                self.write(record)
            else:
                self.path.unlink(missing_ok=True)
            stop.unlink(missing_ok=True)


def auto_landings(
    context: Context, numbers: Collection[int] | None = None
) -> dict[AutoFile, AutoLanding]:
    """Return the background landings in this repository, or those that pin any of `numbers`.

    A record that cannot be read is named in a notice, and left out.
    """
    found = {}
    for path in sorted(context.repo.state_dir.glob(f"{_stem(context)}-*[0-9].json")):
        try:
            record = AutoFile(path).read()
        except (Damaged, Newer) as error:
            context.progress.notice(f"{error.sentence} {error.hint}")
            continue
        if record and (numbers is None or not record.pins.keys().isdisjoint(numbers)):
            found[AutoFile(path)] = record
    return found


def _stem(context: Context) -> str:
    """Return how the files' names start. A clone can have remotes for several repositories."""
    return f"auto-{crc32(encode(context.memory.repository)):08x}"
