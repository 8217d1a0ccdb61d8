"""Every command runs once, and what it prints with `--json` fits its schema."""

import json

import jsonschema
import pytest

from tools.docs.generate import SCHEMAS
from tools.docs.interface import command_line, commands

pytestmark = pytest.mark.quick

EDITING = [
    *("submit --dry-run", "submit", "status", "log", "diff --from 0", "doctor", "pull", "absorb"),
    *("undo", "redo", "undo", "amend HEAD~2", "submit", "land 1", "sync --submit", "down", "up"),
    *("bottom", "goto 2", "top", "move 3 --bottom", "undo", "undo --list", "split 2 --list"),
    *("fold 3", "undo", "drop 3", "undo", "unlink", "undo", "restack", "run true"),
    *("move 3 --to alone", "undo", "backport 1 --onto main", "sync --all"),
]
TIDYING = ["status", "revert 1 -m Broken", "abandon 3", "prune --yes", "checkout 2"]
AUTHORING = [
    *("comments", "checks --log", "open", "reply THREAD -m Yes", "apply --all"),
    *("submit --rerequest", "unresolve THREAD", "resolve THREAD"),
]
REVIEWING = ["inbox", "review 1 --print", "review 1 --approve", "cherry-pick 1"]
IN_A_CONFLICT = ["import 1", "abort", "continue"]
THE_BOT = ["bot init", "bot coverage lcov.info", "bot run", "queue"]
WITHOUT_A_RESULT = {"ui", "demo", "bot serve"}
"""Each of these has a quick test of its own."""


def check(developer, *lines, status=0):
    for line in lines:
        document = developer.run(*line.split(), "--json", status=status).json
        name = document["command"].replace(" ", "-")
        schema = json.loads((SCHEMAS / f"{name}.json").read_text())
        jsonschema.validate(document, schema)
        assert set(document) <= set(schema["properties"])
        bare = {key: document[key] for key in ("version", "command", "ok", "dry_run")}
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(bare, schema)


def test_no_command_is_left_out():
    lines = [*EDITING, *TIDYING, *AUTHORING, *REVIEWING, *IN_A_CONFLICT, *THE_BOT]
    names = {name for name, _ in commands(command_line())}
    unrun = {name for name in names if not any(f"{x} ".startswith(f"{name} ") for x in lines)}
    assert unrun == WITHOUT_A_RESULT


def test_editing_landing_and_tidying(ann, origin):
    check(ann, "submit", status=3)
    ann.stack("A", "B", "C")
    ann.write({"a.txt": "better\n"})
    check(ann, *EDITING)
    origin.report_check(origin.pulls[2].head_sha, "test", "failure")
    check(ann, "land 2", status=3)
    check(ann, *TIDYING)


def test_reviewing(ann, bob, origin):
    ann.submit("A")
    origin.review(1, "bob", "COMMENTED", "Hm.")
    thread = origin.start_thread(1, "bob", "a.txt", "```suggestion\nB\n```", line=1).comments[0].url
    notes = [{"path": "a.txt", "message": "No"}]
    origin.report_check("gh/ann/1/head", "test", "failure", annotations=notes)
    check(ann, *(line.replace("THREAD", thread) for line in AUTHORING))
    check(bob, *REVIEWING)


def test_an_imported_change_that_conflicts(ann, origin, on_trunk):
    origin.commit("topic", "ann", {"a.txt": "ours\n"}, "A")
    origin.open_pull("ann", "topic")
    take, give_up, go_on = IN_A_CONFLICT
    check(ann, take)
    on_trunk({"a.txt": "theirs\n"})
    check(ann, "sync", status=4)
    check(ann, give_up)
    check(ann, "sync", status=4)
    ann.write({"a.txt": "both\n"})
    check(ann, go_on)


def test_the_bot(ann):
    (ann.path / "lcov.info").write_text("SF:a.py\nDA:1,1\nend_of_record\n")
    check(ann, *THE_BOT)
