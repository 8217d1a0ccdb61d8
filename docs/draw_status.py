"""Draws status.svg from what `stacktool status` prints on the sandbox."""

import io

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from tests.harness.developer import Developer

COLUMNS = 80

# rich's own frame loads a font from the web.
FRAME = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg" role="img">
<title>stacktool status, showing a stack of four changes</title>
<style>
.{unique_id}-matrix {{
  font: {char_height}px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace;
}}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""
PALETTE = ["484f58", "ff7b72", "56d364", "e3b341", "79c0ff", "d2a8ff", "56d4dd", "e6edf3"]
THEME = TerminalTheme(
    (13, 17, 23), (230, 237, 243), [tuple(bytes.fromhex(colour)) for colour in PALETTE]
)


def stack_under_review(sandbox, folder):
    origin = sandbox.add_repository("acme/widgets")
    for login in ("ann", "bob", "cat"):
        origin.grant(login, "write")
    origin.add_ruleset("main", approvals=1)
    ann = Developer.with_clone(sandbox, origin, "ann", folder / "widgets")
    ann.submit(
        "Extract the storage interface",
        "Add an in-memory cache",
        "Evict the least recently used entry",
        "Report the cache's hit rate",
    )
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


def picture(sandbox, folder):
    ann = stack_under_review(sandbox, folder)
    ann.env |= {"FORCE_COLOR": "1", "TERM": "xterm-256color", "COLUMNS": str(COLUMNS)}
    console = Console(record=True, width=COLUMNS + 2, file=io.StringIO())
    for line in ["$ stacktool status", "", *ann.run("status").stdout.splitlines(), ""]:
        console.print(Text(" ") + Text.from_ansi(line))
    return console.export_svg(title="", theme=THEME, code_format=FRAME, unique_id="status")
