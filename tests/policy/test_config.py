import msgspec
import pytest

from stacktool.errors import UsageError
from stacktool.policy.config import Policy, parse_policy
from stacktool.policy.files import file_text
from stacktool.policy.toml import parse_tables

CLEAN = '[submit]\nlayout = "isolated"\n\n[land]\napprovals = 2\nrequired_checks = ["tést *"]\n'


def complaint(text):
    with pytest.raises(UsageError) as caught:
        parse_policy(text)
    return caught.value.message.removeprefix(".github/stacktool.toml:")


@pytest.mark.parametrize("text", [None, "", "\ufeff", "# nothing yet\n"])
def test_no_policy_means_the_defaults(text):
    assert parse_policy(text) == Policy()


def test_zero_approvals_differs_from_unset():
    assert parse_policy("[land]").land.approvals is None
    assert parse_policy("[land]\napprovals = 0").land.approvals == 0


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" = ", "\t=\t"),
        CLEAN.replace(" ", "\u00a0"),
        file_text(CLEAN.encode("utf-16")),
        file_text(b"# caf\xe9 \x85\n" + CLEAN.encode()),
    ],
    ids=["clean", "bom", "crlf", "cr", "tabs", "nbsp", "utf-16", "stray byte in a comment"],
)
def test_it_means_the_same_however_it_was_saved(text):
    policy = parse_policy(text)
    assert (policy.submit.layout, policy.land.approvals) == ("isolated", 2)
    assert policy.land.required_checks == ("tést *",)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[land]\n\naprovals = 1", "3: unknown key `aprovals`. Did you mean `approvals`?"),
        ("\n[Land]\n", "2: unknown key `Land`. Did you mean `land`?"),
        ("host = 1", "1: unknown key `host`. The keys are submit, land, bot."),
        ("approvals = 1", "1: `approvals` belongs in the table `land`."),
        ("land = 1", "1: `land` must be a table."),
        ("\nland.approvals = -1", "2: `approvals` must be a whole number, 0 or more."),
        ("[land]\napprovals = true", "2: `approvals` must be a whole number, 0 or more."),
        ('[land]\ncode_owners = "no"', "2: `code_owners` must be true or false."),
        ('[submit]\nlayout = "flat"', '2: `layout` must be "chain" or "isolated".'),
        ('[land]\nrequired_checks = [\n"a",\n]\nblocking_labels = [\n1,\n]', "5: `blocking_l"),
        ("[land]\nmethod = merge\n", "2: this is not valid TOML. Invalid value."),
        ("[land]\nrequired_checks = [\n", "2: this is not valid TOML."),
        ("a = " + "[" * 2000, " its values are nested too deeply."),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named_with_its_line(text, expected):
    assert complaint(text).startswith(expected)


@pytest.mark.parametrize("prefix", ["", "a/b", "-x", "a..b", "a.lock", "a.", "a b", "a\\n", "*"])
def test_the_branch_prefix_is_one_part_of_a_branch_name(prefix):
    assert complaint(f'[submit]\nbranch_prefix = "{prefix}"').startswith("2: `branch_prefix`")


def test_errors_reach_into_nested_and_free_form_tables():
    class Stale(msgspec.Struct):
        days: int

    class Root(msgspec.Struct):
        labels: dict[str, tuple[str, ...]] = {}
        stale: Stale | None = None

    good = '[labels]\n"a: b" = ["x"]\n'
    assert parse_tables(good, Root, "f").labels == {"a: b": ("x",)}
    for text, expected in [
        ('"c.d" = 3', "f:3: `c.d` must be a list"),
        ("[stale]\nday = 3", "f:4: unknown key `day`. Did you mean `days`"),
        ("[stale]", "f:3: `stale` lacks the key `days`"),
    ]:
        with pytest.raises(UsageError, match=expected):
            parse_tables(good + text, Root, "f")


@pytest.mark.parametrize(
    ("text", "line"),
    [(CLEAN, 6), ("[land]\napprovals\u00a0= 1\n", 2), ('[bot.labels]\n"é" = ["a"]\n', 2)],
)
def test_a_stray_byte_in_a_setting_is_named_with_its_line(text, line):
    said = complaint(file_text(text.encode("latin-1")))

    assert said == f"{line}: this has a byte that is not UTF-8. Save the file as UTF-8."
