"""`make docs`: writes the parts of the manual that come from the code.

`reference` is commands.md, settings.md and schemas/. `examples` is what stacktool prints on the
sandbox.
"""

import re
import sys
from collections.abc import Mapping
from pathlib import Path

from tools.docs import draw_status, examples
from tools.docs.commands_page import commands_page
from tools.docs.json_schemas import schemas
from tools.docs.settings_page import settings_page

DOCS = Path(__file__).parents[2] / "docs"
SCHEMAS = DOCS / "schemas"

Files = Mapping[Path, str | None]
"""None is a file to delete."""

_EXAMPLE = re.compile(r"(<!-- example: ([\w-]+) -->\n```console\n).*?(^```\n)", re.DOTALL | re.M)
_VARYING = re.compile(r"\b(?:[0-9a-f]{7,40}|\d{4}-\d\d-\d\d \d\d:\d\d|at \d\d:\d\d \S+)\b")


def reference_files() -> Files:
    return {
        **dict.fromkeys(SCHEMAS.glob("*.json")),
        **{SCHEMAS / name: text for name, text in schemas().items()},
        DOCS / "reference/commands.md": commands_page(),
        DOCS / "reference/settings.md": settings_page(),
    }


def example_files() -> Files:
    with examples.scratch_sandbox() as (sandbox, folder):
        pictures = draw_status.pictures(sandbox, folder)
    shown = examples.transcripts()
    pages = {path: path.read_text() for path in [DOCS.parent / "README.md", *DOCS.rglob("*.md")]}
    used = {match[2] for text in pages.values() for match in _EXAMPLE.finditer(text)}
    if odd := used ^ set(shown):
        raise LookupError(f"only in the pages or only in examples.py: {', '.join(sorted(odd))}")
    return {DOCS / "images" / name: text for name, text in pictures.items()} | {
        path: _EXAMPLE.sub(lambda match: match[1] + shown[match[2]] + match[3], text)
        for path, text in pages.items()
    }


def stale(files: Files) -> list[Path]:
    """Commit ids and times are new in each run, and do not count."""

    def steady(text: str | None) -> str | None:
        return text and _VARYING.sub("", text)

    return [
        path
        for path, text in files.items()
        if steady(text) != steady(path.read_text() if path.exists() else None)
    ]


PARTS = {"reference": reference_files, "examples": example_files}


def main(parts: list[str]) -> None:
    if set(parts) - set(PARTS):
        sys.exit(f"The parts are {' and '.join(PARTS)}.")
    SCHEMAS.mkdir(exist_ok=True)
    for part in parts or PARTS:
        files = PARTS[part]()
        for path in stale(files):
            print(path.relative_to(DOCS.parent))
            if (text := files[path]) is None:
                path.unlink()
            else:
                path.write_text(text)


if __name__ == "__main__":
    main(sys.argv[1:])
