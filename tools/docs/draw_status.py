"""Draws status.svg and ui.svg from what `stacktool status` and `ui` show on the sandbox."""

import io
from dataclasses import replace
from unittest import mock

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from stacktool.cli.ui.text import page
from tools.harness.developer import Developer
from tools.harness.screen import drawn, use_ui

COLUMNS = 80

# rich's own frame loads a font from the web.
FRAME = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg" role="img">
<title>TITLE</title>
<style>
.{unique_id}-matrix {{
  font: {char_height}px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace;
}}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">
{backgrounds}{matrix}</g>
</svg>
"""
PALETTE = ["484f58", "ff7b72", "56d364", "e3b341", "79c0ff", "d2a8ff", "56d4dd", "e6edf3"]
THEME = TerminalTheme(
    (13, 17, 23), (230, 237, 243), [tuple(bytes.fromhex(colour)) for colour in PALETTE]
)

CACHE = """\
class Cache(dict):
    def put(self, key, value):
        self[key] = value
"""
EVICTING = """\
class Cache(dict):
    def put(self, key, value):
        self.pop(key, None)
        self[key] = value
        if len(self) > 1000:
            del self[next(iter(self))]
"""


def stack_under_review(sandbox, folder):
    origin = sandbox.add_repository("acme/widgets")
    for login in ("ann", "bob", "cat"):
        origin.grant(login, "write")
    origin.add_ruleset("main", approvals=1)
    ann = Developer.with_clone(sandbox, origin, "ann", folder / "widgets")
    ann.git("switch", "-qc", "cache")
    ann.commit("Extract the storage interface")
    ann.commit("Add an in-memory cache", {"cache.py": CACHE})
    ann.commit("Evict the least recently used entry", {"cache.py": EVICTING})
    ann.submit("Report the cache's hit rate")
    tests = {1: "success", 2: "success", 3: "failure", 4: None}
    for number, conclusion in tests.items():
        head = origin.pulls[number].head_sha
        origin.report_check(head, "lint")
        origin.report_check(head, "test", conclusion)
    origin.review(1, "bob")
    origin.review(1, "cat")
    origin.review(2, "bob")
    origin.start_thread(3, "cat", "cache.py", "Is this safe between threads?")
    origin.review(3, "cat", "CHANGES_REQUESTED")
    origin.review(4, "bob")
    origin.commit("main", "bob", {"NEWS.md": "News\n"})
    return ann


def pictures(sandbox, folder):
    ann = stack_under_review(sandbox, folder)
    return {"ui.svg": _ui(ann), "status.svg": _status(ann)}


def _status(ann):
    ann.env |= {"FORCE_COLOR": "1", "TERM": "xterm-256color", "COLUMNS": str(COLUMNS)}
    console = Console(record=True, width=COLUMNS + 2, file=io.StringIO())
    for line in ["$ stacktool status", "", *ann.run("status").stdout.splitlines(), ""]:
        console.print(Text(" ") + Text.from_ansi(line))
    return _svg(console, "status", "showing a stack of four changes")


def _ui(ann):
    shots = []

    def shoot(app):
        shots.append(drawn(app))

    # The sandbox's port is new each time.
    def on_github(lines, rest):
        return page(
            replace(line, text=line.text.replace(ann.sandbox.url, "https://github.com"))
            for line in lines
        )

    with mock.patch("stacktool.cli.ui.panes.page", on_github):
        use_ui(ann, "J J k k", shoot, "u u", size=(104, 19))
    return _svg(shots[0], "ui", "with a change moved, and the diff of another")


def _svg(console, command, what):
    frame = FRAME.replace("TITLE", f"stacktool {command}, {what}")
    return console.export_svg(title="", theme=THEME, code_format=frame, unique_id=command)
