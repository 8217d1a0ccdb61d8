"""The manual covers the whole product, and nothing that is not in it."""

import re
from pathlib import Path

import typer

from stacktool.cli.main import build_app

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
MANUAL = "\n".join(PAGES.values())


def commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join([*path, name]), command


COMMANDS = dict(commands(typer.main.get_command(build_app())))


def flags(command):
    return {flag for p in command.params for flag in (*p.opts, *p.secondary_opts) if flag[0] == "-"}


def test_every_command_and_flag_is_described():
    assert [name for name in COMMANDS if f"`{name}`" not in PAGES[ROOT / "docs/reference.md"]] == []
    wanted = {flag for command in COMMANDS.values() for flag in flags(command)}
    assert wanted - set(re.findall(r"(?<![\w-])--?[A-Za-z][a-z-]*", MANUAL)) == set()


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
