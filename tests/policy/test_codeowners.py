import json
import os
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stacktool.policy.codeowners import CodeOwners
from stacktool.policy.files import file_text
from stacktool.policy.globs import names

FILE = """\
# The last match wins.
*            @ann
*.py         @Bob @acme/python   # not @eve
/docs/       docs@example.com
/docs/drafts
/my\\ notes/  @cat
/c#/         @dan
"""


def owners(text, path):
    rule = CodeOwners(text).rule_for(path)
    return rule and rule.owners


def test_the_published_matching_cases():
    if "STACKTOOL_TEST_DATA" not in os.environ:
        pytest.skip("needs testdata/patterns.json of github.com/hmarr/codeowners")
    source = Path(os.environ["STACKTOOL_TEST_DATA"], "codeowners", "patterns.json")
    cases = [
        (group["pattern"], path, expected)
        for group in json.loads(source.read_text())
        for path, expected in group["paths"].items()
    ]
    assert len(cases) == 153
    assert [case for case in cases if bool(owners(f"{case[0]} @a", case[1])) != case[2]] == []


@pytest.mark.parametrize(
    "text",
    [FILE, "\ufeff" + FILE, FILE.replace("\n", "\r\n"), FILE.replace("  ", "\t"), FILE.rstrip()],
    ids=["clean", "bom", "crlf", "tabs", "unterminated"],
)
def test_a_file_means_the_same_however_it_was_saved(text):
    assert owners(text, "README") == ("@ann",)
    assert owners(text, "src/a.py") == ("@Bob", "@acme/python")
    assert owners(text, "src/a.PY") == ("@ann",)
    assert owners(text, "docs/conf.py") == ("docs@example.com",)
    assert owners(text, "docs/drafts/a.py") == ()
    assert owners(text, "my notes/a") == ("@cat",)
    assert owners(text, "c#/a") == ("@dan",)
    assert CodeOwners(text).rule_for("a.py").line == 3


def test_an_empty_file_owns_nothing():
    assert CodeOwners("").owned(["a"]) == {}


def test_patterns_that_would_make_a_regular_expression_backtrack_for_years():
    assert owners("*a" * 40 + "*b @a", "a" * 250) is None
    assert owners("**/a/" * 40 + "b @a", "a/" * 250 + "c") is None


NAMES = st.text("ab.", min_size=1, max_size=4)
GLOBS = st.text("ab.*?", min_size=1, max_size=4)
PATHS = st.lists(NAMES, min_size=1, max_size=4).map("/".join)
PATTERNS = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "/"]),
    st.lists(GLOBS | st.just("**"), min_size=1, max_size=3).map("/".join),
    st.sampled_from(["", "/"]),
)


@settings(deadline=None)
@given(GLOBS, NAMES)
def test_one_segment_matches_as_in_the_shell(glob, name):
    assert names(glob, name) == fnmatchcase(name, glob)
    assert bool(owners(f"/{glob} @a", name)) == fnmatchcase(name, glob)


@settings(deadline=None)
@given(st.lists(PATTERNS, max_size=8), st.lists(PATHS, max_size=5))
def test_many_rules_give_the_last_that_matches_alone(patterns, paths):
    together = CodeOwners("".join(f"{pattern} @a\n" for pattern in patterns))
    for path in paths:
        alone = [line for line, pattern in enumerate(patterns, 1) if owners(f"{pattern} @a", path)]
        rule = together.rule_for(path)
        assert (rule and rule.line) == max(alone, default=None)


@settings(deadline=None)
@given(st.text(), st.text())
def test_any_text_is_a_file_whose_rules_point_at_their_lines(text, path):
    rule = CodeOwners(f"* @a\n{text}").rule_for(path)
    assert rule.line == 1 or rule.pattern in text


def test_a_rule_with_a_stray_byte_still_guards_its_files():
    owners = CodeOwners(file_text(b"* @ann # caf\xe9\n/caf\xe9/ @bob\n"))

    assert [owners.rule_for(path).owners for path in ("a", "café/a")] == [("@ann",), ("@bob",)]
