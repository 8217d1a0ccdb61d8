"""Reads a coverage report: LCOV, Go's profiles, coverage.py's JSON, Cobertura and JaCoCo.

The libraries for these formats load a whole report as objects, which CI's largest do not allow. The
totals that a report states are not used: they know nothing of partial lines, and count a source
file again for each class or test that mentions it. So every line is kept until the end, packed.
"""

import hashlib
import marshal
import re
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast
from xml.parsers import expat

import msgspec
import webencodings

from stacktool.bot.chores.coverage import Totals
from stacktool.errors import UsageError

MAX_FILES = 250_000
MAX_LINES = 250_000
"""The most lines that one source file may have, counting each line with branches twice."""
MAX_BRANCHES = 65_536
LONGEST_TOKEN = 1 << 20
UNMAPPED = "undefined"
"""The line number that JavaScript's tools write where a source map has none."""


class Malformed(Exception):
    """The coverage report breaks its format, or exceeds a limit on its size."""


class Tally:
    """Collects which lines and branches ran. All files but the present one are kept compressed."""

    def __init__(self) -> None:
        self._packed: dict[bytes, bytes] = {}
        self._key: bytes | None = None
        self._ran: dict[int, bool] = {}
        self._branches: dict[int, tuple[int, int]] = {}
        """How many a line has, and a bit for each that was taken."""

    def switch_to_file(self, name: str) -> None:
        """Make this source file the one that the following lines and branches belong to."""
        key = hashlib.blake2b(name.encode(errors="replace"), digest_size=16).digest()
        if key == self._key:
            return
        self._pack()
        self._key, packed = key, self._packed.get(key)
        self._ran, self._branches = marshal.loads(zlib.decompress(packed)) if packed else ({}, {})

    def line(self, number: int, ran: bool) -> None:
        """Record a line of the present file. It counts as run if any mention of it says so."""
        if ran or number not in self._ran:
            self._ran[number] = ran
            self._check_size()

    def branches(self, number: int, count: int, taken: int) -> None:
        """Record that a line has `count` branches.

        `taken` has a bit set for each that was taken.
        """
        known_count, known_taken = self._branches.get(number, (0, 0))
        self._branches[number] = max(count, known_count), taken | known_taken
        self._check_size()

    def branch_counts(self, number: int, count: int, taken: int) -> None:
        """Record that `taken` of a line's `count` branches were taken, without knowing which.

        Of two such mentions of one line, the better one counts.
        """
        if not taken <= count <= MAX_BRANCHES:
            raise Malformed(f"a line cannot take {taken} of {count} branches")
        self.branches(number, count, (1 << taken) - 1)

    def totals(self) -> Totals:
        """Add up the lines and branches of all files."""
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
        """Raise `Malformed` if the present file has too many lines."""
        if len(self._ran) + len(self._branches) > MAX_LINES:
            raise Malformed(f"one source file has more than {MAX_LINES:,} lines")

    def _pack(self) -> None:
        """Compress and store the present file's lines.

        Raises `Malformed` if there are too many files.
        """
        if self._key and self._ran:
            self._packed[self._key] = zlib.compress(marshal.dumps((self._ran, self._branches)), 1)
        if len(self._packed) > MAX_FILES:
            raise Malformed(f"it covers more than {MAX_FILES:,} source files")


def parse_line_number(text: str) -> int:
    """Parse a line number in a report. Raises `Malformed` for any other text."""
    if len(text) > 12 or not text.strip().isdecimal():
        raise Malformed(f"`{text[:40]}` is not a line number")
    return int(text)


def is_positive(count: str) -> bool:
    """Return whether a count in a report is above zero. Raises `Malformed` if it is no number.

    Some tools write large counts with an exponent, and gcov's can overflow below zero.
    """
    try:
        return float(count) > 0
    except ValueError:
        raise Malformed(f"`{count[:40]}` is not a count") from None


LARGEST_REPORT = 500_000_000

_LCOV_RECORD = re.compile(r"[A-Z]+:|#")
_GO_BLOCK = re.compile(r"(.+):([0-9]{1,9})\.[0-9]+,([0-9]{1,9})\.[0-9]+ ([0-9]+) (\S+)")
_CHUNK = 1 << 16
_DEEPEST = 64
_CONDITIONS = re.compile(r"\(\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*\)")


class _XmlReport:
    """Reads Cobertura's or JaCoCo's XML into a tally, as a stream."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._open: list[str] = []
        self._scope: list[str] = []
        """The names of JaCoCo's open groups and package."""
        self._method_lines: list[dict[str, str]] | None = []
        """None once Cobertura's open class has listed a line of its own."""
        # No handler for external entities is set, so the DTD that reports name is never fetched.
        self._parser = expat.ParserCreate(intern=None)
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.EntityDeclHandler = self._parser.SkippedEntityHandler = self._refuse_entity
        self._parser.StartDoctypeDeclHandler = self._check_doctype

    @property
    def line_number(self) -> int:
        return self._parser.CurrentLineNumber

    def read(self, text: IO[str]) -> None:
        """Parse the whole text into the tally. Raises `Malformed` for bad XML."""
        chunk, fed = text.read(_CHUNK).lstrip(), 0
        try:
            while chunk:
                self._parser.Parse(chunk)
                fed += len(chunk.encode())
                if fed - self._parser.CurrentByteIndex > LONGEST_TOKEN:
                    raise Malformed("this tag is too long")
                chunk = text.read(_CHUNK)
            self._parser.Parse("", True)
        except expat.ExpatError as error:
            why = expat.ErrorString(error.code) if chunk else "it is cut short"
            raise Malformed(f"this is not valid XML: {why}") from None

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        """Handle an opening tag, as Cobertura's or JaCoCo's according to the root element."""
        self._open.append(name)
        if len(self._open) > _DEEPEST:
            raise Malformed("its elements are nested too deeply")
        if self._open[0] == "coverage":
            self._start_cobertura(name, attributes)
        elif self._open[0] == "report":
            self._start_jacoco(name, attributes)
        else:
            raise Malformed(
                f"this XML is neither Cobertura nor JaCoCo: it starts with <{name[:40]}>"
            )

    def _end(self, name: str) -> None:
        """Handle a closing tag.

        A class that listed no lines of its own counts those of its methods.
        """
        self._open.pop()
        if name in ("group", "package") and self._scope:
            self._scope.pop()
        elif name == "class":
            for attributes in self._method_lines or ():
                self._cobertura_line(attributes)
            self._method_lines = []

    def _start_cobertura(self, name: str, attributes: dict[str, str]) -> None:
        """Handle an opening tag of Cobertura's: a class names the file, and a line is tallied."""
        if name == "project":
            raise Malformed("this is Clover's XML, not Cobertura's")
        if name == "class":
            self._tally.switch_to_file(_attribute(attributes, "filename"))
        elif name == "line" and "class" in self._open and "method" not in self._open:
            self._method_lines = None
            self._cobertura_line(attributes)
        # A method repeats lines of its class, or, from Istanbul, names one that is no statement.
        # Some tools list them nowhere else, though.
        elif name == "line" and "method" in self._open and self._method_lines is not None:
            self._method_lines.append(attributes)
            if len(self._method_lines) > MAX_LINES:
                raise Malformed(f"one class has more than {MAX_LINES:,} lines")

    def _cobertura_line(self, attributes: dict[str, str]) -> None:
        """Tally one of Cobertura's `line` elements, with its branches."""
        if attributes.get("number") == UNMAPPED:
            return
        number = parse_line_number(_attribute(attributes, "number"))
        self._tally.line(number, is_positive(_attribute(attributes, "hits")))
        if conditions := _CONDITIONS.search(attributes.get("condition-coverage", "")):
            taken, count = map(int, conditions.groups())
            self._tally.branch_counts(number, count, taken)

    def _start_jacoco(self, name: str, attributes: dict[str, str]) -> None:
        """Handle an opening tag of JaCoCo's, which names the file or tallies a line."""
        if name in ("group", "package"):
            self._scope.append(_attribute(attributes, "name"))
        elif name == "sourcefile":
            self._tally.switch_to_file("/".join([*self._scope, _attribute(attributes, "name")]))
        elif name == "line" and "sourcefile" in self._open:
            number = parse_line_number(_attribute(attributes, "nr"))
            instructions, taken, missed = (_count(attributes, key) for key in ("ci", "cb", "mb"))
            self._tally.line(number, instructions > 0)
            if taken or missed:
                self._tally.branch_counts(number, taken + missed, taken)

    def _check_doctype(self, name: str, system: str | None, public: str | None, own: bool) -> None:
        """Refuse a DOCTYPE that has declarations of its own."""
        if own:
            self._refuse_entity()

    def _refuse_entity(self, *details: object) -> None:
        """Raise `Malformed`, since XML entities could expand without limit."""
        raise Malformed("XML with entities or other declarations of its own is not read")


def _attribute(attributes: dict[str, str], name: str) -> str:
    """Return an XML attribute's value. Raises `Malformed` if the element lacks it."""
    if name not in attributes:
        raise Malformed(f"this element lacks `{name}`")
    return attributes[name]


def _count(attributes: dict[str, str], name: str) -> int:
    """Return an XML attribute as a whole number, or 0 if the element lacks it."""
    text = attributes.get(name, "0")
    if len(text) > 12 or not text.isdecimal():
        raise Malformed(f"`{text[:40]}` is not a count")
    return int(text)


class _TextReport:
    """The base of the readers for formats other than XML. It counts lines, for error messages."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self.line_number = 0

    def _lines(self, text: IO[str]) -> Iterator[str]:
        """Yield the report's lines, stripped. Raises `Malformed` for one that is too long."""
        while line := text.readline(LONGEST_TOKEN):
            self.line_number += 1
            if len(line) == LONGEST_TOKEN:
                raise Malformed("this line is too long")
            # Reports that were joined end to end can each bring a byte order mark.
            yield line.strip().lstrip("\ufeff")


class _Lcov(_TextReport):
    def read(self, text: IO[str]) -> None:
        """Parse an LCOV tracefile into the tally."""
        # How many branches of each line the open record has listed. None between records.
        listed: dict[int, int] | None = None
        for line in self._lines(text):
            kind, _, rest = line.partition(":")
            if rest.startswith(UNMAPPED) and kind in ("DA", "BRDA"):
                continue
            if kind == "DA" and listed is not None:
                number, _, count = rest.partition(",")
                self._tally.line(parse_line_number(number), is_positive(count.partition(",")[0]))
            elif kind == "BRDA" and listed is not None:
                self._branch(rest, listed)
            elif kind == "SF" and listed is None:
                self._tally.switch_to_file(rest)
                listed = {}
            elif kind == "end_of_record":
                listed = None
            elif kind in ("DA", "BRDA", "SF"):
                raise Malformed(f"`{'end_of_record' if kind == 'SF' else 'SF:'}` is missing")
            elif line and not _LCOV_RECORD.match(line):
                raise Malformed("this is not a known format of coverage report")
        if listed is not None:
            raise Malformed("it is cut short: `end_of_record` is missing")

    def _branch(self, fields: str, listed: dict[int, int]) -> None:
        """Tally one `BRDA` record.

        `listed` counts the branches of each line that were seen so far.
        """
        if fields.count(",") < 3:
            raise Malformed("a branch needs a line, a block, a name and a count")
        line, block, rest = fields.split(",", 2)
        if block.lstrip("ef").startswith("U"):  # Marked as unreachable.
            return
        number, taken = parse_line_number(line), rest.rpartition(",")[2].strip()
        index = listed.get(number, 0)
        if index == MAX_BRANCHES:
            raise Malformed(f"one line has more than {MAX_BRANCHES:,} branches")
        listed[number] = index + 1
        self._tally.branches(number, index + 1, (taken != "-" and is_positive(taken)) << index)


class _GoProfile(_TextReport):
    def read(self, text: IO[str]) -> None:
        """Parse a Go cover profile into the tally. A line has run if any block on it has."""
        for line in self._lines(text):
            if not line or line.startswith("mode:"):
                continue
            if not (block := _GO_BLOCK.fullmatch(line)):
                raise Malformed("this is not a block of a Go profile")
            name, first, last, statements, count = block.groups()
            self._tally.switch_to_file(name)
            if is_positive(statements):
                ran = is_positive(count)
                for number in range(int(first), int(last) + 1):
                    self._tally.line(number, ran)


class _JsonFiles(msgspec.Struct):
    files: dict[str, msgspec.Raw]


class _JsonFile(msgspec.Struct):
    executed_lines: list[int]
    missing_lines: list[int]
    excluded_lines: list[int] = []
    executed_branches: list[tuple[int, int]] = []
    missing_branches: list[tuple[int, int]] = []


class _Json(_TextReport):
    def read(self, text: IO[str]) -> None:
        """Parse coverage.py's JSON report into the tally."""
        self.line_number = 1
        try:
            for name, raw in msgspec.json.decode(text.read(), type=_JsonFiles).files.items():
                self._tally.switch_to_file(name)
                self._add(msgspec.json.decode(raw, type=_JsonFile))
        except (msgspec.DecodeError, RecursionError) as error:
            raise Malformed(f"this is not coverage.py's JSON: {error}") from None

    def _add(self, file: _JsonFile) -> None:
        """Tally the lines and branches of one source file in coverage.py's report."""
        ran = set(file.executed_lines).difference(file.excluded_lines)
        for number in ran.union(file.missing_lines):
            self._tally.line(number, number in ran)
        taken = Counter(start for start, _ in file.executed_branches)
        for number, count in (taken + Counter(start for start, _ in file.missing_branches)).items():
            self._tally.branch_counts(number, count, taken[number])


def read_totals(path: Path) -> Totals:
    """Read a coverage report in any known format, and return its totals.

    Refuses one that is malformed or has no lines.
    """
    tally = Tally()
    with _open(path) as text:
        reader = _reader_for(text.read(_CHUNK).lstrip(), tally)
        text.seek(0)
        try:
            reader.read(text)
            totals = tally.totals()
        except Malformed as problem:
            raise _unusable(f"{path}:{reader.line_number}: {problem}") from None
    if not totals.lines:
        raise _unusable(f"{path} has no lines of coverage")
    return totals


def _reader_for(start: str, tally: Tally) -> _XmlReport | _Json | _GoProfile | _Lcov:
    """Choose the reader for a report by the text that it starts with."""
    if start.startswith("<"):
        return _XmlReport(tally)
    if start.startswith("{"):
        return _Json(tally)
    return _GoProfile(tally) if start.startswith("mode:") else _Lcov(tally)


@contextmanager
def _open(path: Path) -> Iterator[IO[str]]:
    """Yield the report as text, decoded by its byte order mark. Refuses a missing or huge file."""
    if not path.is_file():
        raise _unusable(f"{path} is not a file")
    if path.stat().st_size > LARGEST_REPORT:
        raise UsageError(
            f"{path} is larger than {LARGEST_REPORT // 10**6} MB",
            hint="Leave generated and third-party code out of the report.",
        )
    # Windows PowerShell writes UTF-16 unasked, whatever the XML declares. The text goes to a file,
    # since it may not fit in memory.
    with path.open("rb") as stream, tempfile.TemporaryFile("w+", encoding="utf-8") as text:
        chunks = iter(lambda: stream.read(_CHUNK), b"")
        decoded, _ = webencodings.iter_decode(chunks, "utf-8", errors="backslashreplace")
        text.writelines(cast("Iterator[str]", decoded))
        text.seek(0)
        yield text


def _unusable(message: str) -> UsageError:
    """Return the error for a report that cannot be used, with a hint that lists the formats."""
    return UsageError(
        message,
        hint="Name a report in Cobertura's or JaCoCo's XML, LCOV, coverage.py's JSON, or a profile "
        "from `go test -coverprofile`.",
    )
