"""Strangers write descriptions and comments, so reading one takes time in proportion to its size.

Each text is several times as long as GitHub allows. That is a fraction of a second for a reader
that is linear, and minutes for one that is not, so the cap on CPU time is far from both.
"""

import signal

import pytest

from stacktool.bot.chores.cc import with_cc
from stacktool.bot.comments.syntax import command_lines, near_miss
from stacktool.policy.dependencies import depends_on, near_misses
from stacktool.policy.files import plain_lines
from stacktool.policy.workflow_triggers import Filter
from stacktool.read.offline import number_in
from stacktool.stack import markdown, table, templates
from stacktool.stack.credits import credits_in
from stacktool.stack.descriptions import read_body
from stacktool.stack.landed_message import closing_nothing
from stacktool.stack.limits import MAX_BODY

READERS = {
    "description": lambda text: read_body(text, "## Why"),
    "comments": markdown.without_comments,
    "answers": lambda text: [*templates.answers(text)],
    "table": table.read_rows,
    "credits": credits_in,
    "cc": lambda text: with_cc(text, ["@bob"]),
    "depends-on": lambda text: depends_on(f"Depends-On: {text}", "acme/app", number_in),
    "near misses": lambda text: near_misses(f"Blocked by {text}"),
    "keywords": closing_nothing,
    "url": lambda text: number_in(f"https://{text} x"),
    "line ends": plain_lines,
    "command": lambda text: command_lines(f"@bot merge\n{text}", "bot"),
    "near command": lambda text: near_miss(f"@bot, merge\n{text}", "bot"),
}


@pytest.fixture(autouse=True)
def cap():
    def stop(*_):
        raise TimeoutError("reading the text took 10 seconds of CPU time")

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, 10)
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize(
    ("reader", "piece"),
    [
        ("comments", "<!--"),
        ("answers", "<!--"),
        ("description", "\n"),
        ("description", "-\n"),
        ("description", "<!-- branch-stack-start -->\n"),
        ("description", "cc @a\n"),
        ("table", "<!-- stacktool:stack -->\n"),
        ("credits", "Signed-off-by: a\n"),
        ("cc", "cc @a\n"),
        ("depends-on", "<!--"),
        ("near misses", "\n- "),
        ("keywords", "fix:http://"),
        ("url", "/pull/1"),
        ("line ends", "\r"),
    ],
)
def test_a_text_that_repeats_one_piece_is_read_in_linear_time(reader, piece):
    READERS[reader](piece * (8 * MAX_BODY // len(piece)))


@pytest.mark.parametrize("pattern", ["*a" * 30 + "b", "a+" * 30 + "b", "**/" * 30 + "b"])
def test_a_path_filter_in_a_pull_requests_own_workflow_cannot_hold_up_the_gate(pattern):
    assert not Filter((pattern,)).admits("a" * 100) and not Filter((pattern,)).admits("a/" * 100)
    assert Filter((pattern,)).admits("a" * 100 + "b") != pattern.startswith("**")
