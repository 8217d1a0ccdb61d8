import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stacktool.stack import trailers
from stacktool.stack.links import read_link, unlinked, with_link, without_link

URL, TREE = "https://example.com/a/b/pull/12", "f" * 40
LINES = st.sampled_from(
    ["", "", " folded", "Key: value", "Signed-off-by: A <a@b>", "http://x", "--"]
)
MESSAGES = st.builds(
    lambda lines, newline, end: newline.join(["Title", *lines]) + end,
    st.lists(LINES | st.text(max_size=8), max_size=8),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\n", "\n\n"]),
)


def number_of(url):
    return 12 if url == URL else None


@given(MESSAGES)
def test_a_link_can_be_read_back_and_loses_no_text(message):
    linked = with_link(message, URL, TREE, number_of)

    link = read_link(linked, number_of)
    assert (link.numbers, link.source) == ((12,), TREE)
    assert trailers.read(linked)[-2:] == [("ghstack-source-id", TREE), ("Pull-Request", URL)]
    assert with_link(linked, URL, TREE, number_of) == linked
    assert without_link(linked).rstrip() == message.rstrip()


@given(MESSAGES)
def test_an_update_changes_nothing_but_the_source_id(message):
    linked = with_link(message, URL, TREE, number_of)
    assert with_link(linked, URL, "e" * 40, number_of) == linked.replace(TREE, "e" * 40)


@given(MESSAGES)
def test_the_mark_of_an_unlink_goes_with_the_next_link(message):
    marked = unlinked(with_link(message, URL, TREE, number_of), "12")

    assert read_link(marked, number_of).numbers == ()
    assert read_link(with_link(marked, URL, TREE, number_of), number_of).unlinked is None


@pytest.mark.parametrize(
    "message",
    [
        "Fix: the title is no trailer\n",
        "Title\n\nSee\nhttps://example.com\n",
        "Title\n\nReviewed-by: A\n  and B\n",
        "Title\n\nBody\n\nSigned-off-by: A <a@b>\n(cherry picked from commit abc)\n",
        "Title\n\nProse first,\nNote: and then this.\n",
    ],
)
def test_git_sees_the_trailers_that_it_saw_before_and_then_ours(message):
    def parse(text):
        command = ["git", "interpret-trailers", "--parse"]
        return subprocess.run(command, input=text, capture_output=True, text=True).stdout

    ours = f"ghstack-source-id: {TREE}\nPull-Request: {URL}\n"
    assert parse(with_link(message, URL, TREE, number_of)) == parse(message) + ours
