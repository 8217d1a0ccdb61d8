"""The manual covers the whole product, and nothing that is not in it."""

import json
import re
import shutil
from pathlib import Path

import jsonschema
import pytest

from tools.docs import generate
from tools.docs.interface import command_line, commands

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
MANUAL = "\n".join(PAGES.values())
COMMANDS = dict(commands(command_line()))


def flags(command):
    return {flag for p in command.params for flag in (*p.opts, *p.secondary_opts) if flag[0] == "-"}


def test_the_reference_is_current():
    assert generate.stale(generate.reference_files()) == [], "Run `make docs ONLY=reference`."


def test_the_terminal_output_is_current():
    assert generate.stale(generate.example_files()) == [], "Run `make docs ONLY=examples`."


def test_no_terminal_output_is_typed_by_hand():
    assert re.findall(r"(?<!-->\n)```console\n(\$ (?:git|stacktool) .*)", MANUAL) == []


def test_every_file_that_the_manual_names_exists():
    rooms = "|".join(path.name for path in ROOT.glob("stacktool/*/"))
    paths = re.findall(rf"`((?:{rooms}|tests|tools)/[\w/.]*|[\w/]+\.py)`", MANUAL)
    assert len(paths) > 30
    folders = ROOT, ROOT / "stacktool"
    assert [path for path in paths if not any((one / path).exists() for one in folders)] == []


def test_every_name_in_the_tour_of_the_code_exists():
    text = PAGES[ROOT / "docs/architecture.md"]
    tour = text[text.index("## The rooms") : text.index("## The wire format")]
    code = "\n".join(
        path.read_text()
        for path in [*ROOT.glob("stacktool/**/*.py"), ROOT / "tools/harness/hosts.py"]
    )
    defined = set(re.findall(r"^(?:def |class )?(\w+)[(: ]", code, re.MULTILINE))
    assert set(re.findall(r"`([A-Z]\w+|\w+_\w+)`", tour)) - defined == set()


def test_a_missing_an_outdated_and_a_leftover_schema_are_stale(tmp_path, monkeypatch):
    shutil.copytree(generate.SCHEMAS, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(generate, "SCHEMAS", tmp_path)
    (tmp_path / "undo.json").rename(tmp_path / "gone.json")
    (tmp_path / "log.json").write_text("{}")

    stale = {path.stem for path in generate.stale(generate.reference_files())}

    assert stale >= {"gone", "log", "undo"}


def test_what_commands_print_fits_their_schemas(ann, origin):
    def check(line, status=0):
        document = ann.run(*line.split(), "--json", status=status).json
        schema = json.loads((generate.SCHEMAS / f"{document['command']}.json").read_text())
        jsonschema.validate(document, schema)
        assert set(document) <= set(schema["properties"])
        bare = {key: document[key] for key in ("version", "command", "ok", "dry_run")}
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(bare, schema)

    check("submit", status=3)
    ann.stack("A", "B", "C")
    for line in ("submit --dry-run", "submit", "status", "log", "diff --from 0", "doctor", "pull"):
        check(line)
    ann.write({"a.txt": "better\n"})
    for line in ("absorb", "undo", "amend HEAD~2", "submit", "land 1", "sync --submit"):
        check(line)
    for line in ("down", "top", "move 3 --bottom", "undo", "undo --list", "split 2 --list"):
        check(line)
    for line in ("move 3 --to alone", "undo", "backport 1 --onto main", "sync --all"):
        check(line)
    origin.report_check(origin.pulls[2].head_sha, "test", "failure")
    check("land 2", status=3)
    for line in ("status", "revert 1 -m Broken", "abandon 3", "prune --yes", "checkout 2"):
        check(line)


def test_what_the_review_commands_print_fits_their_schemas(ann, bob, origin):
    ann.submit("A")
    origin.review(1, "bob", "COMMENTED", "Hm.")
    thread = origin.start_thread(1, "bob", "a.txt", "```suggestion\nB\n```", line=1).comments[0].url
    origin.report_check(
        "gh/ann/1/head", "test", "failure", annotations=[{"path": "a.txt", "message": "No"}]
    )
    authors = ["comments", "checks --log", "open", f"reply {thread} -m Yes", "apply --all"]
    authors += ["submit --rerequest", f"unresolve {thread}", f"resolve {thread}"]
    reviewers = ["inbox", "review 1 --print", "review 1 --approve"]

    for developer, line in [*((ann, x) for x in authors), *((bob, x) for x in reviewers)]:
        document = developer.run(*line.split(), "--json").json
        schema = json.loads((generate.SCHEMAS / f"{document['command']}.json").read_text())
        jsonschema.validate(document, schema)
        assert set(document) <= set(schema["properties"])


def test_every_command_that_the_manual_or_a_hint_suggests_exists():
    source = "\n".join(path.read_text() for path in ROOT.glob("stacktool/**/*.py"))
    for name, rest in re.findall(r"`stacktool ((?:bot )?[a-z][a-z-]*)([^`\n]*)`", MANUAL + source):
        if name != "bot":
            assert set(re.findall(r" (--?[a-z][a-z-]*)", rest)) <= flags(COMMANDS[name]), rest


def test_every_personal_setting_is_described():
    source = "\n".join(path.read_text() for path in ROOT.glob("stacktool/**/*.py"))
    read = set(re.findall(r'\.(?:get|flag|every)\("(stacktool\.\w+)"', source))
    assert len(read) > 5
    assert [key for key in read if not re.search(rf"{key}\b", MANUAL, re.IGNORECASE)] == []


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
        for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), f"{page.name} links to {name}"
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            slugs = {re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in headings}
            assert not anchor or anchor in slugs, f"{page.name} links to {name}#{anchor}"
