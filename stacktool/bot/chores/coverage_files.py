"""Reading Cobertura XML and LCOV as streams.

The totals that a report states are not used: they know nothing of partial lines, and count a source
file again for each class or test that mentions it. So every line is kept until the end, packed.
"""

import hashlib
import io
import marshal
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.parsers import expat

from stacktool.bot.chores.coverage import Totals
from stacktool.errors import UsageError

LARGEST_REPORT = 500_000_000
MOST_FILES = 250_000
MOST_LINES = 250_000
"""In one source file, and counting each line with branches twice."""

_CHUNK = 1 << 16
_LONGEST_TOKEN = 1 << 20
_MOST_BRANCHES = 65_536
_DEEPEST = 64
_CONDITIONS = re.compile(r"\(\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*\)")
_UNMAPPED = "undefined"
"""The line number that JavaScript's tools write where a source map has none."""
_LCOV_RECORD = re.compile(r"[A-Z]+:|#")


class _Malformed(Exception):
    pass


class _Tally:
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
        if len(self._ran) + len(self._branches) > MOST_LINES:
            raise _Malformed(f"one source file has more than {MOST_LINES:,} lines")

    def _pack(self) -> None:
        if self._key and self._ran:
            self._packed[self._key] = zlib.compress(marshal.dumps((self._ran, self._branches)), 1)
        if len(self._packed) > MOST_FILES:
            raise _Malformed(f"it covers more than {MOST_FILES:,} source files")


class _Cobertura:
    def __init__(self, tally: _Tally) -> None:
        self._tally = tally
        self._open: list[str] = []
        # No handler for external entities is set, so the DTD that reports name is never fetched.
        self._parser = expat.ParserCreate(intern=None)
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = lambda name: self._open.pop()
        self._parser.EntityDeclHandler = self._parser.SkippedEntityHandler = self._refuse_entity
        self._parser.StartDoctypeDeclHandler = self._check_doctype

    @property
    def line_number(self) -> int:
        return self._parser.CurrentLineNumber

    def read(self, text: IO[str]) -> None:
        chunk, fed = text.read(_CHUNK).lstrip(), 0
        try:
            while chunk:
                self._parser.Parse(chunk)
                fed += len(chunk.encode())
                if fed - self._parser.CurrentByteIndex > _LONGEST_TOKEN:
                    raise _Malformed("this tag is too long")
                chunk = text.read(_CHUNK)
            self._parser.Parse("", True)
        except expat.ExpatError as error:
            why = expat.ErrorString(error.code) if chunk else "it is cut short"
            raise _Malformed(f"this is not valid XML: {why}") from None

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if not self._open and name != "coverage":
            raise _Malformed(f"this XML is not Cobertura: it starts with <{name[:40]}>")
        if len(self._open) > _DEEPEST:
            raise _Malformed("its elements are nested too deeply")
        if name == "project":
            raise _Malformed("this is Clover's XML, not Cobertura's")
        if name == "class":
            self._tally.turn_to(_attribute(attributes, "filename"))
        # A method repeats lines of its class, or, from Istanbul, names one that is no statement.
        elif name == "line" and "class" in self._open and "method" not in self._open:
            self._line(attributes)
        self._open.append(name)

    def _line(self, attributes: dict[str, str]) -> None:
        if attributes.get("number") == _UNMAPPED:
            return
        number = _line_number(_attribute(attributes, "number"))
        self._tally.line(number, _is_positive(_attribute(attributes, "hits")))
        if conditions := _CONDITIONS.search(attributes.get("condition-coverage", "")):
            taken, count = map(int, conditions.groups())
            if not taken <= count <= _MOST_BRANCHES:
                raise _Malformed(f"a line cannot take {taken} of {count} branches")
            # Which ones is not said, so of two mentions of a line the better one counts.
            self._tally.branches(number, count, (1 << taken) - 1)

    def _check_doctype(self, name: str, system: str | None, public: str | None, own: bool) -> None:
        if own:
            self._refuse_entity()

    def _refuse_entity(self, *details: object) -> None:
        raise _Malformed("XML with entities or other declarations of its own is not read")


class _Lcov:
    def __init__(self, tally: _Tally) -> None:
        self._tally = tally
        self.line_number = 0

    def read(self, text: IO[str]) -> None:
        # How many branches of each line the open record has listed. None between records.
        listed: dict[int, int] | None = None
        for line in self._lines(text):
            kind, _, rest = line.partition(":")
            if rest.startswith(_UNMAPPED) and kind in ("DA", "BRDA"):
                continue
            if kind == "DA" and listed is not None:
                number, _, count = rest.partition(",")
                self._tally.line(_line_number(number), _is_positive(count.partition(",")[0]))
            elif kind == "BRDA" and listed is not None:
                self._branch(rest, listed)
            elif kind == "SF" and listed is None:
                self._tally.turn_to(rest)
                listed = {}
            elif kind == "end_of_record":
                listed = None
            elif kind in ("DA", "BRDA", "SF"):
                raise _Malformed(f"`{'end_of_record' if kind == 'SF' else 'SF:'}` is missing")
            elif line and not _LCOV_RECORD.match(line):
                raise _Malformed("this is neither Cobertura XML nor LCOV")
        if listed is not None:
            raise _Malformed("it is cut short: `end_of_record` is missing")

    def _branch(self, fields: str, listed: dict[int, int]) -> None:
        if fields.count(",") < 3:
            raise _Malformed("a branch needs a line, a block, a name and a count")
        line, block, rest = fields.split(",", 2)
        if block.lstrip("ef").startswith("U"):  # Marked as unreachable.
            return
        number, taken = _line_number(line), rest.rpartition(",")[2].strip()
        index = listed.get(number, 0)
        if index == _MOST_BRANCHES:
            raise _Malformed(f"one line has more than {_MOST_BRANCHES:,} branches")
        listed[number] = index + 1
        self._tally.branches(number, index + 1, (taken != "-" and _is_positive(taken)) << index)

    def _lines(self, text: IO[str]) -> Iterator[str]:
        while line := text.readline(_LONGEST_TOKEN):
            self.line_number += 1
            if len(line) == _LONGEST_TOKEN:
                raise _Malformed("this line is too long")
            # Reports that were joined end to end can each bring a byte order mark.
            yield line.strip().lstrip("\ufeff")


def read_totals(path: Path) -> Totals:
    tally = _Tally()
    with _open(path) as text:
        is_xml = text.read(_CHUNK).lstrip().startswith("<")
        text.seek(0)
        reader = _Cobertura(tally) if is_xml else _Lcov(tally)
        try:
            reader.read(text)
            totals = tally.totals()
        except _Malformed as problem:
            raise _unusable(f"{path}:{reader.line_number}: {problem}") from None
    if not totals.lines:
        raise _unusable(f"{path} has no lines of coverage in Cobertura's or LCOV's form")
    return totals


def _open(path: Path) -> IO[str]:
    if not path.is_file():
        raise _unusable(f"{path} is not a file")
    if path.stat().st_size > LARGEST_REPORT:
        raise UsageError(
            f"{path} is larger than {LARGEST_REPORT // 10**6} MB",
            hint="Leave generated and third-party code out of the report.",
        )
    stream = path.open("rb")
    # Windows PowerShell writes UTF-16 unasked, whatever the XML declares.
    is_wide = stream.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff")
    return io.TextIOWrapper(stream, "utf-16" if is_wide else "utf-8-sig", "backslashreplace")


def _attribute(attributes: dict[str, str], name: str) -> str:
    if name not in attributes:
        raise _Malformed(f"this element lacks `{name}`")
    return attributes[name]


def _line_number(text: str) -> int:
    if len(text) > 12 or not text.strip().isdecimal():
        raise _Malformed(f"`{text[:40]}` is not a line number")
    return int(text)


def _is_positive(count: str) -> bool:
    """Some tools write large counts with an exponent, and gcov's can overflow below zero."""
    try:
        return float(count) > 0
    except ValueError:
        raise _Malformed(f"`{count[:40]}` is not a count") from None


def _unusable(message: str) -> UsageError:
    return UsageError(
        message,
        hint="Name a Cobertura XML or LCOV report, as `coverage xml` or `coverage lcov` writes.",
    )
