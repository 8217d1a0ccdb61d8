"""The manual covers the whole product, and nothing that is not in it."""

import re
import shutil
import subprocess
from pathlib import Path

from stacktool.policy.config import parse_policy
from stacktool.workspace.settings import GIT_SETTINGS
from tools.docs import generate
from tools.docs.interface import command_line, commands

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}
MANUAL = "\n".join(PAGES.values())
ABOUT_THE_CODE = "\n".join(text for path, text in PAGES.items() if path.name != "tutorial.md")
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
    paths = re.findall(rf"`((?:{rooms}|tests|tools)/[\w/.]*|[\w/]+\.py)`", ABOUT_THE_CODE)
    assert len(paths) > 30
    folders = ROOT, ROOT / "stacktool"
    assert [path for path in paths if not any((one / path).exists() for one in folders)] == []


def test_every_name_in_the_tour_of_the_code_exists():
    text = PAGES[ROOT / "docs/contributing/architecture.md"]
    tour = text[text.index("## The rooms") : text.index("## Why the wire format")]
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


def test_every_command_that_the_manual_or_a_hint_suggests_exists():
    source = "\n".join(path.read_text() for path in ROOT.glob("stacktool/**/*.py"))
    for name, rest in re.findall(r"`stacktool ((?:bot )?[a-z][a-z-]*)([^`\n]*)`", MANUAL + source):
        if name != "bot":
            assert set(re.findall(r" (--?[a-z][a-z-]*)", rest)) <= flags(COMMANDS[name]), rest


def test_the_list_of_personal_settings_has_those_that_are_read():
    source = "\n".join(path.read_text() for path in ROOT.glob("stacktool/**/*.py"))
    read = re.findall(r'\.(?:get|flag|every)\("(stacktool\.\w+)"', source)
    assert set(read) == {key.lower() for key in GIT_SETTINGS}


def test_every_policy_in_the_manual_is_valid():
    policies = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)
    assert len(policies) > 3
    assert all(parse_policy(text) != parse_policy(None) for text in policies)


def test_every_page_is_two_links_from_the_readme():
    def linked(pages):
        names = ((page, re.findall(r"\]\(([\w./-]+\.md)", PAGES[page])) for page in pages)
        return {*pages, *((page.parent / name).resolve() for page, some in names for name in some)}

    assert linked(linked([ROOT / "README.md"])) == set(PAGES)


def test_the_benchmark_has_a_row_for_every_command():
    rows = re.findall(r"^\| `([^`]+)`.* \| \d+\.\d+/\d+/", PAGES[ROOT / "docs/benchmarks.md"], re.M)
    timed = {name for name in COMMANDS for row in rows if f"{row} ".startswith(f"{name} ")}
    assert set(COMMANDS) - timed == set(), "Time it in tools/bench/every_command.py."


def test_the_projects_own_workflow_is_valid(tools):
    workflow = ROOT / ".github/workflows/test.yml"
    done = subprocess.run([tools / "actionlint", workflow], text=True, capture_output=True)
    assert not done.returncode, done.stdout


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
        for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), f"{page.name} links to {name}"
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            slugs = {re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in headings}
            assert not anchor or anchor in slugs, f"{page.name} links to {name}#{anchor}"
