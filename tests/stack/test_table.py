import pytest
from hypothesis import given
from hypothesis import strategies as st

from stacktool.stack import table
from stacktool.stack.table import Row

ROWS = st.lists(
    st.builds(Row, st.integers(1, 99_999), st.booleans(), st.text(max_size=12)),
    min_size=1,
    max_size=5,
    unique_by=lambda row: row.number,
)
LINES = st.sampled_from(["", "* #7", "- item", "```", "| a | #7 | b |", table.BEGIN, table.END])
DESCRIPTIONS = st.lists(LINES | st.text(max_size=8), max_size=8).map(
    lambda lines: table.defused("\n".join(lines)).strip("\n").rstrip()
)
STYLES = st.sampled_from(["list", "grid"])


@given(DESCRIPTIONS, ROWS, STYLES)
def test_rows_and_description_come_back_as_they_went_in(description, rows, style):
    body = table.with_table(description, rows, rows[0].number, style)

    assert table.read_rows(body) == [Row(row.number, row.landed) for row in rows]
    assert table.without_table(body) == description


@given(DESCRIPTIONS, ROWS, ROWS, STYLES, STYLES)
def test_a_new_table_leaves_no_trace_of_the_old(description, old, new, old_style, style):
    body = table.with_table(description, old, 1, old_style)
    assert table.with_table(body, new, 1, style) == table.with_table(description, new, 1, style)


@given(DESCRIPTIONS, ROWS, STYLES)
def test_marking_rows_is_the_same_as_drawing_them_landed(description, rows, style):
    landed = [Row(row.number, True, row.title) for row in rows]
    body = table.with_table(description, rows, rows[0].number, style)

    marked = table.with_landed(body, frozenset(row.number for row in rows))
    assert marked == table.with_table(description, landed, rows[0].number, style)


def test_ghstacks_table_is_adopted_in_place():
    body = "Intro\n\nStack from [ghstack](x) (oldest at bottom):\n* #2\n* __->__ #1\n\n----\n\n* a"

    assert table.read_rows(body) == [Row(1), Row(2)]
    assert table.without_table(table.with_table(body, [Row(1)], 1, "list")) == "Intro\n\n* a"


def test_lookalikes_are_left_alone():
    for body in ("Stack trace:\n* frame one", "```\nStack (oldest at bottom):\n* #1\n```"):
        assert table.without_table(body) == body


@pytest.mark.parametrize("code", ["```one line```", "````\n```\n````", "~~~\n```\n~~~"])
def test_a_table_below_code_is_found(code):
    body = f"{code}\n\n{table.with_table('', [Row(1)], 1, 'list')}"

    assert table.read_rows(body) == [Row(1)]
