"""Reading a review's draft. Whatever is done to it, no comment lands on a wrong line."""

import pytest

from stacktool.errors import UsageError
from stacktool.review.draft import Pin, parse, render, rows_of, sections
from tools.harness.reviewing import typed

PATCH = """\
diff --git a/one b/one
--- a/one
+++ b/one
@@ -1,2 +1,2 @@
 same
-old
+new
@@ -9 +9 @@
--- dashes
+++ pluses
\\ No newline at end of file
diff --git a/x "b/t\\303\\274\\two"
rename from x
rename to "t\\303\\274\\two"
@@ -3 +4 @@
+last
"""
ROWS = rows_of(PATCH)
DRAFT = render(Pin(1, "a" * 40), ["Title"], "commented", ROWS, [])


def notes(text):
    [(_, lines)] = sections(text, "draft")
    return [
        ([row.place for row in note.rows], note.body) for note in parse(lines, ROWS, "draft").notes
    ]


def without(text, first, before):
    return text[: text.index(first)] + text[text.index(before) :]


def test_each_comment_belongs_to_the_line_above():
    fenced = "```\n[\n> +other\nverdict: approve\n```"
    below = {"-old": fenced, "--- dashes": "#12 did", "end of file": "  Indented", "+last": "End"}

    assert notes(typed(DRAFT, below)) == [
        ([("one", "old", 2)], fenced),
        ([("one", "old", 9)], "#12 did"),
        ([("one", "new", 9)], "  Indented"),
        ([("tü\two", "new", 4)], "End"),
    ]


def test_hunks_and_files_may_be_deleted():
    draft = typed(DRAFT, {"+last": "End"})

    for first, before in [("> @@ -1,2", "> @@ -9"), ("> diff --git a/one", "> diff --git a/x")]:
        assert notes(without(draft, first, before)) == [([("tü\two", "new", 4)], "End")]
    assert notes(DRAFT[: DRAFT.index("> +new")] + "Cut") == [([("one", "old", 2)], "Cut")]


@pytest.mark.parametrize(
    ("draft", "problem"),
    [
        (DRAFT.replace("> -old", "> -edited"), "It lacks: > -old"),
        (DRAFT.replace("> -old\n", ""), "It lacks: > -old"),
        (DRAFT.replace("> +last", "> +edited"), "It lacks: > +last"),
        (typed(DRAFT, {"-old": "```suggestion\nopen"}), "never closed"),
        (typed(DRAFT, {"-old": "[", "+++ pluses": "Far"}), "one hunk"),
        (typed(DRAFT, {"-old": "["}), "has no comment"),
        (DRAFT.replace("verdict: comment", "verdict: lgtm"), "draft:8: the verdict is 'lgtm'"),
        (DRAFT.replace("> -old", "> -old  why?"), "draft:16: the quoted patch"),
        (DRAFT.replace("\nverdict:", "\nverdict: approve\nverdict:"), "a second verdict"),
        (DRAFT + "Verdict: approve\n", "belongs above the quoted patch"),
        (typed(DRAFT, {"+new": ">| This leaks."}), "is not sent"),
        (typed(DRAFT, {"-old": "```suggestion\nx\n```"}), "on a removed line"),
        ("Hello\n" + DRAFT, "does not start with"),
    ],
)
def test_a_damaged_draft_is_refused_with_the_cause(draft, problem):
    with pytest.raises(UsageError) as refusal:
        notes(draft)

    assert problem in refusal.value.message


@pytest.mark.parametrize(
    "head",
    ["Thanks.\nverdict: approve", " verdict : Approve\nThanks.", "VERDICT:approve\n\nThanks."],
)
def test_the_verdict_counts_wherever_it_stands_in_the_summary(head):
    [(_, lines)] = sections(DRAFT.replace("verdict: comment", head), "draft")

    found = parse(lines, ROWS, "draft")

    assert (found.verdict, found.summary) == ("approved", "Thanks.")


def test_a_bracket_that_closes_a_range_is_not_part_of_the_comment():
    draft = typed(DRAFT, {" same": "[", "+new": "]\nBoth"})

    assert notes(draft) == [([("one", "old", 2), ("one", "new", 2)], "Both")]


SPACED = rows_of(
    "diff --git a/f b/f\n@@ -1,3 +1,7 @@\n+a\n \n \n+b\n+c\n \n+d\n@@ -20 +24 @@\n+e\n"
)
QUOTATIONS = [
    "Plain.",
    "It says:\n> One.\n>\n> Two.\n>\n> Three.\n\nSo no.",
    "> One.\n>\n> Two.\n\nSo no.",
    "Compare:\n> +b\n> +c\nwhich differs.",
    "Compare:\n> +b\nand\n> +c\nwhich differ.",
    "See:\n```\n> +c\n>\n```",
    "Further down:\n> @@ -20 +24 @@\nis the same.",
]


def sent(below):
    """What is read from a draft with text below some of the new lines of `SPACED`."""
    head = render(Pin(1, "a" * 40), ["Title"], "commented", [], [])
    body = (line for row in SPACED for line in (row.quoted(), below.get(row.new)) if line)
    [(_, lines)] = sections(head + "\n".join(body) + "\n", "draft")
    return {note.rows[-1].new: note.body for note in parse(lines, SPACED, "draft").notes}


@pytest.mark.parametrize("body", QUOTATIONS)
@pytest.mark.parametrize("line", [1, 2, 3, 4, 5, 6, 7, 24])
def test_a_quotation_is_never_taken_for_the_patch(line, body):
    assert sent({line: body}) == {line: body}


def test_quoted_paragraphs_stay_whole_between_other_comments():
    below = dict.fromkeys([1, 2, 3, 5, 6], QUOTATIONS[1])

    assert sent(below) == below


def test_a_draft_that_can_be_read_in_two_ways_is_refused_with_both_lines():
    with pytest.raises(UsageError, match="draft:17: either this line or line 19 is the patch's"):
        sent({4: "> +c\nWhy?"})

    assert sent({4: " > +c\nWhy?"}) == {4: " > +c\nWhy?"}


def test_a_quotation_may_stand_above_a_deleted_hunk():
    draft = without(typed(DRAFT, {"+new": "> Quoted.\nNo."}), "> @@ -9", "> diff --git a/x")

    assert notes(draft) == [([("one", "new", 2)], "> Quoted.\nNo.")]
