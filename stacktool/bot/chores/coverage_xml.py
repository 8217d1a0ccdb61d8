"""Cobertura's and JaCoCo's XML, read as a stream."""

import re
from typing import IO
from xml.parsers import expat

from stacktool.bot.chores.coverage_tally import (
    LONGEST_TOKEN,
    MAX_LINES,
    UNMAPPED,
    Malformed,
    Tally,
    is_positive,
    parse_line_number,
)

CHUNK = 1 << 16
_DEEPEST = 64
_CONDITIONS = re.compile(r"\(\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*\)")


class XmlReport:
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
        chunk, fed = text.read(CHUNK).lstrip(), 0
        try:
            while chunk:
                self._parser.Parse(chunk)
                fed += len(chunk.encode())
                if fed - self._parser.CurrentByteIndex > LONGEST_TOKEN:
                    raise Malformed("this tag is too long")
                chunk = text.read(CHUNK)
            self._parser.Parse("", True)
        except expat.ExpatError as error:
            why = expat.ErrorString(error.code) if chunk else "it is cut short"
            raise Malformed(f"this is not valid XML: {why}") from None

    def _start(self, name: str, attributes: dict[str, str]) -> None:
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
        self._open.pop()
        if name in ("group", "package") and self._scope:
            self._scope.pop()
        elif name == "class":
            for attributes in self._method_lines or ():
                self._cobertura_line(attributes)
            self._method_lines = []

    def _start_cobertura(self, name: str, attributes: dict[str, str]) -> None:
        if name == "project":
            raise Malformed("this is Clover's XML, not Cobertura's")
        if name == "class":
            self._tally.turn_to(_attribute(attributes, "filename"))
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
        if attributes.get("number") == UNMAPPED:
            return
        number = parse_line_number(_attribute(attributes, "number"))
        self._tally.line(number, is_positive(_attribute(attributes, "hits")))
        if conditions := _CONDITIONS.search(attributes.get("condition-coverage", "")):
            taken, count = map(int, conditions.groups())
            self._tally.some_branches(number, count, taken)

    def _start_jacoco(self, name: str, attributes: dict[str, str]) -> None:
        if name in ("group", "package"):
            self._scope.append(_attribute(attributes, "name"))
        elif name == "sourcefile":
            self._tally.turn_to("/".join([*self._scope, _attribute(attributes, "name")]))
        elif name == "line" and "sourcefile" in self._open:
            number = parse_line_number(_attribute(attributes, "nr"))
            instructions, taken, missed = (_count(attributes, key) for key in ("ci", "cb", "mb"))
            self._tally.line(number, instructions > 0)
            if taken or missed:
                self._tally.some_branches(number, taken + missed, taken)

    def _check_doctype(self, name: str, system: str | None, public: str | None, own: bool) -> None:
        if own:
            self._refuse_entity()

    def _refuse_entity(self, *details: object) -> None:
        raise Malformed("XML with entities or other declarations of its own is not read")


def _attribute(attributes: dict[str, str], name: str) -> str:
    if name not in attributes:
        raise Malformed(f"this element lacks `{name}`")
    return attributes[name]


def _count(attributes: dict[str, str], name: str) -> int:
    text = attributes.get(name, "0")
    if len(text) > 12 or not text.isdecimal():
        raise Malformed(f"`{text[:40]}` is not a count")
    return int(text)
