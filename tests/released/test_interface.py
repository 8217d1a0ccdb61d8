"""Whatever a release offered to people and to scripts is still there."""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

# An edit to today's code, and a released fact that it must be seen to lose.
BREAKS = [
    (r'name="bot serve"', 'name="bot listen"', "command bot serve"),
    (r'"--keep-edits"', '"--keep"', "flag sync --keep-edits"),
    (r'"--watch", "-w"', '"--watch"', "flag status --watch is -w"),
    (r"\] = 8080", "] = 8081", "flag bot serve --port defaults to 8080"),
    (r"^    undone: str", "    undid: str", "json undo $.undone"),
    (r"^    patch: str$", '    patch: "str | None"', "json diff $.patch is never null"),
    (r'"borrowed"', '"lent"', 'json submit $.changes[].action can be "borrowed"'),
    (r'"hint": error', '"advice": error', "json error.hint is a str"),
    (r'kind = "not-yet"', 'kind = "waiting"', "exit status 4 is not-yet"),
    (r'"stacktool.onlychanged"', '"stacktool.changed"', "git config stacktool.onlychanged"),
    (r'"STACKTOOL_WEBHOOK_SECRET"', '"SECRET"', "variable STACKTOOL_WEBHOOK_SECRET"),
    (r"^    freeze_label:", "    frozen_label:", "policy $.bot.freeze_label"),
    (r'timeout: str = "4h"', 'timeout: str = "5h"', 'policy $.bot.timeout defaults to "4h"'),
    (r'^    "cancel":', '    "stop":', "comment cancel"),
    (r'"-i", "--ignore-current"', '"--ignore-current"', "comment merge -i takes 0"),
    (r'"/healthz"', '"/health"', "route GET /healthz"),
]

# What was taken away on purpose. CHANGELOG.md has the upgrade step for each.
WITHDRAWN = {"route GET /metrics", "route HEAD /metrics"}


@functools.cache
def facts(folder):
    path = os.pathsep.join(map(str, (folder, ROOT)))
    run = subprocess.run(
        [sys.executable, Path(__file__).with_name("facts.py")],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": ""},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    return set(run.stdout.splitlines())


def test_no_command_flag_field_setting_or_route_is_gone(release):
    assert sorted(facts(release) - facts(ROOT) - WITHDRAWN) == []


def test_each_kind_of_break_is_noticed(release, tmp_path):
    shutil.copytree(ROOT / "stacktool", tmp_path / "stacktool")
    for path in tmp_path.rglob("*.py"):
        text = whole = path.read_text()
        for pattern, replacement, _ in BREAKS:
            text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
        if text != whole:
            path.write_text(text)

    lost = facts(release) - facts(tmp_path)

    assert [fact for _, _, fact in BREAKS if fact not in lost] == []


def test_what_a_submit_edited_has_the_same_names(run_released, origin, ann, bob):
    """This field's values are in no type."""

    def edited(developer, run):
        title = f"By {developer.login}"
        developer.stack(f"{title} below", title)
        developer.run("submit", "--draft")
        developer.amend(title, message=f"{title}, reworded\n\nAnd described.")
        developer.reorder(f"{title}, reworded", f"{title} below")
        flags = "--ready", "--reviewer", "cat", "--label", "docs"
        return run(developer, "submit", "--json", *flags).json["changes"][0]["edited"]

    released = edited(ann, run_released)

    assert len(released) == 6
    assert edited(bob, type(bob).run) == released
