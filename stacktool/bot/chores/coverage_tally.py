"""The lines that a coverage report lists, whatever its format.

The totals that a report states are not used: they know nothing of partial lines, and count a source
file again for each class or test that mentions it. So every line is kept until the end, packed.
"""

import hashlib
import marshal
import zlib

from stacktool.bot.chores.coverage import Totals

MAX_FILES = 250_000
MAX_LINES = 250_000
"""In one source file, and counting each line with branches twice."""
MAX_BRANCHES = 65_536
LONGEST_TOKEN = 1 << 20
UNMAPPED = "undefined"
"""The line number that JavaScript's tools write where a source map has none."""


class Malformed(Exception):
    pass


class Tally:
    """The lines of every source file. Those of one file at a time are unpacked."""

    def __init__(self) -> None:
        self._packed: dict[bytes, bytes] = {}
        self._key: bytes | None = None
        self._ran: dict[int, bool] = {}
        self._branches: dict[int, tuple[int, int]] = {}
        """How many a line has, and a bit for each that was taken."""

    def turn_to(self, name: str) -> None:
        key = hashlib.blake2b(name.encode(errors="replace"), digest_size=16).digest()
        if key == self._key:
            return
        self._pack()
        self._key, packed = key, self._packed.get(key)
        self._ran, self._branches = marshal.loads(zlib.decompress(packed)) if packed else ({}, {})

    def line(self, number: int, ran: bool) -> None:
        if ran or number not in self._ran:
            self._ran[number] = ran
            self._check_size()

    def branches(self, number: int, count: int, taken: int) -> None:
        known_count, known_taken = self._branches.get(number, (0, 0))
        self._branches[number] = max(count, known_count), taken | known_taken
        self._check_size()

    def some_branches(self, number: int, count: int, taken: int) -> None:
        """Which ones is not said, so of two mentions of a line the better one counts."""
        if not taken <= count <= MAX_BRANCHES:
            raise Malformed(f"a line cannot take {taken} of {count} branches")
        self.branches(number, count, (1 << taken) - 1)

    def totals(self) -> Totals:
        self._pack()
        branches = hits = misses = partials = 0
        for packed in self._packed.values():
            ran, forks = marshal.loads(zlib.decompress(packed))
            partly = sum(ran.get(n, 0) and t.bit_count() < count for n, (count, t) in forks.items())
            executed = sum(ran.values())
            branches += sum(count for count, _ in forks.values())
            hits += executed - partly
            misses += len(ran) - executed
            partials += partly
        return Totals(len(self._packed), branches, hits, misses, partials)

    def _check_size(self) -> None:
        if len(self._ran) + len(self._branches) > MAX_LINES:
            raise Malformed(f"one source file has more than {MAX_LINES:,} lines")

    def _pack(self) -> None:
        if self._key and self._ran:
            self._packed[self._key] = zlib.compress(marshal.dumps((self._ran, self._branches)), 1)
        if len(self._packed) > MAX_FILES:
            raise Malformed(f"it covers more than {MAX_FILES:,} source files")


def parse_line_number(text: str) -> int:
    if len(text) > 12 or not text.strip().isdecimal():
        raise Malformed(f"`{text[:40]}` is not a line number")
    return int(text)


def is_positive(count: str) -> bool:
    """Some tools write large counts with an exponent, and gcov's can overflow below zero."""
    try:
        return float(count) > 0
    except ValueError:
        raise Malformed(f"`{count[:40]}` is not a count") from None
