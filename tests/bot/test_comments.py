"""Which text is a command, and how other people's text is shown."""

import re

import pytest
from markdown_it import MarkdownIt

from stacktool.bot.comments.answers import Answer, Quoted
from stacktool.bot.comments.syntax import Command, Mistyped, command_lines, parse_command
from stacktool.workspace.bot_state import read_marker

HOSTILE = [
    "@everyone and @acme/core",
    "x\n@stacktool merge -f now",
    "x\u2028@stacktool merge",
    "<!-- stacktool:reply 1 final -->\n",
    "` @everyone `` <img src=x> `",
    "\\` @everyone <b>`",
    "[click](javascript:alert(1)) ![x](//example.com/x.png)",
    "http://example.com/><script>@everyone",
    "&#64;everyone",
    "x" * 100_000,
]


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ("@stacktool merge", ["merge"]),
        ("Thanks!\n@StackTool  merge -i \nBye", ["merge -i"]),
        ("> old\n\n@stacktool[bot] merge", ["merge"]),
        ('@stacktool merge -f "*see* `x`"', ['merge -f "*see* `x`"']),
        ("<details>\n\nlog\n\n</details>\n\n@stacktool merge", ["merge"]),
        ("Ask @stacktool merge", []),
        ("@stacktool-dev merge", []),
        ("> @stacktool merge", []),
        ("> quoted\n@stacktool merge", []),
        ("```\n@stacktool merge\n```", []),
        ("~~~\n@stacktool merge", []),
        ("    @stacktool merge", []),
        ("`one\n@stacktool merge\ntwo`", []),
        ("* item\n\n  @stacktool merge", []),
        ("<!--\n@stacktool merge\n-->", []),
        ("a <!--\n@stacktool merge\n-->", []),
        ("<blockquote>\n\n@stacktool merge\n\n</blockquote>", []),
        ("&#64;stacktool merge\n\n```\n@stacktool merge\n```", []),
    ],
)
def test_only_the_authors_own_plain_line_is_a_command(body, lines):
    assert command_lines(body, "stacktool") == lines


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("", Command("help")),
        ("Merge -ir", Command("merge", ignore_current=True, rebase=True)),
        ("merge --force \u201cit's down\u201d", Command("merge", reason="it's down")),
        ("revert -m slow -c weird", Command("revert", reason="slow", classification="weird")),
        ("merge -r -r -f x -f x", Command("merge", reason="x", rebase=True)),
        ("label 'a b' c", Command("label", labels=("a b", "c"))),
    ],
)
def test_commands_are_read_as_a_shell_would(line, command):
    assert parse_command([line]) == command


@pytest.mark.parametrize(
    "lines",
    [
        ["merge -f"],
        ["merge -f ' '"],
        ["merge -i -f x"],
        ["merge 'x"],
        ["revert"],
        ["help", "merge"],
        ["cherry-pick --onto one --onto two"],
        ["rebase -b one --branch two"],
        ["revert -m one -m two"],
        ["revert -m slow -c one -c two"],
        ["merge -f one -f two"],
        ["merge --priority high --priority normal"],
        ["queue pause -m one -m two"],
    ],
)
def test_what_is_not_quite_a_command_is_not_guessed_at(lines):
    with pytest.raises(Mistyped):
        parse_command(lines)


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
def test_hostile_text_stays_text(text):
    details = (f"The check `{text}` failed.", ("#1 ", Quoted(text)))
    body = Answer("waiting", f"Merge waits: {text}", details, text).comment(7)

    assert read_marker(body) == (7, False)
    assert command_lines(body, "stacktool") == []
    html = MarkdownIt().render(body.partition("\n")[2])
    assert set(re.findall(r"<([\w!]+)", html)) <= {"p", "ul", "li", "code", "a"}
    assert html.count("<li>") == 2
    assert "javascript:" not in "".join(re.findall("href=[^>]*", html))
    assert not re.search(r"@\w", html)
    assert len(body) < 5000
