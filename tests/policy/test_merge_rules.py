import pytest

from stacktool.errors import UsageError
from stacktool.policy.files import file_text
from stacktool.policy.merge_rules import parse_merge_rules

FILE = """\
- name: Docs
  patterns:
  - docs/**
  - -docs/private/**
  approved_by: &writers
  - no
  - "@acme/docs"
  mandatory_checks_name:
  - Lint
- name: Core
  patterns: ['*']
  approved_by: *writers
  ignore_flaky_failures: false
"""


@pytest.mark.parametrize(
    "text",
    [FILE, "\ufeff" + FILE, FILE.replace("\n", "\r\n"), FILE.replace(": ", ":\t")],
    ids=["clean", "bom", "crlf", "tabs"],
)
def test_a_file_means_the_same_however_it_was_saved(text):
    docs, core = parse_merge_rules(text)
    assert [(one.name, one.line) for one in docs.approvers] == [("no", 6), ("acme/docs", 7)]
    assert (docs.checks, core.checks, core.approvers) == (("Lint",), (), docs.approvers)
    assert docs.uncovered(["docs/a/b", "docs/private/c", "d"]) == ["docs/private/c", "d"]


@pytest.mark.parametrize("text", ["", "# none yet\n", "---\n", "[]"])
def test_an_empty_file_has_no_rules(text):
    assert parse_merge_rules(text) == ()


@pytest.mark.parametrize(
    ("pattern", "path", "covered"),
    [
        ("*", "a/b/c", True),
        ("docs/*.md", "docs/a.md", True),
        ("docs/*.md", "docs/a/b.md", False),
        ("docs/**.md", "docs/a/b.md", True),
        ("docs", "docs2/a", True),
        ("docs", "a/docs", False),
        ("a.py", "axpy", False),
        ("c++/[x]", "c++/[x]/a", True),
        ("**a" * 40 + "b", "a" * 250, False),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_a_pattern_covers(pattern, path, covered):
    [rule] = parse_merge_rules(f"- {{name: r, patterns: ['{pattern}'], approved_by: [a]}}")
    assert (not rule.uncovered([path])) == covered


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("mandatory_checks_name", "mandatory_check_names", ":8: .* mean `mandatory_checks_name`"),
        ("  approved_by: *writers\n", "", ":10: this rule lacks `approved_by`"),
        (" *writers", "", ":10: this rule lacks `approved_by`"),
        ("['*']", "'*'", ":11: a list belongs here"),
        ("['*']", "[*]", ":11: this is not valid YAML"),
        ("- Lint", "- Lint: all", ":9: a name or a pattern belongs here"),
        ("- name: Core", "  name: Core", ":10: this rule has `name` twice"),
        ("- name: Core", "- Core\n- name: Core", ":10: a rule must have"),
        (FILE, "name: Docs", ":1: the file must be a list"),
        (FILE, "\0", ":1: this is not valid YAML"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_a_mistake_is_named_with_its_line(old, new, expected):
    with pytest.raises(UsageError, match=f"merge_rules.yaml{expected}"):
        parse_merge_rules(FILE.replace(old, new))


def test_a_stray_byte_in_a_comment_changes_nothing():
    assert parse_merge_rules(file_text(FILE.encode() + b"\t# caf\xe9\n")) == parse_merge_rules(FILE)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"- name: a\n\tpatterns: [a]\n", ":2: YAML does not allow a tab in the indentation"),
        (b"- name: a\n  patterns: [caf\xe9]\n", ":2: this has a byte that is not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_line_and_the_cause(data, said):
    with pytest.raises(UsageError, match=said):
        parse_merge_rules(file_text(data))
