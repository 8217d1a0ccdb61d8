import pytest

from stacktool.errors import UsageError
from stacktool.policy.config import parse_policy
from stacktool.policy.labels import Subject, parse_labeler


def test_each_change_is_labelled_by_its_own_patch_and_title(robot, origin, three, layout):
    robot.configure(
        r"""
        [land]
        required_labels = ["release notes: *"]
        [bot.labels]
        "release notes: quantization" = ["quant/**"]
        python = ["**/*.py", "!quant/"]
        [bot.title_labels]
        kernels = ['\bKERNELS?\b']
        """,
        {".github/labeler.yml": "docs:\n- changed-files:\n  - any-glob-to-any-file: docs/**\n"},
    )
    three()
    for number in (1, 2):
        origin.report_check(robot.head(number), "test")

    assert robot.tick() == [
        "#1 labels: add python",
        "#2 labels: add release notes: quantization, kernels",
        "#3 labels: add docs",
        "#1 report: post",
        "#2 report: post",
    ]
    assert "needs a label" in robot.report(1) and "needs a label" not in robot.report(2)
    robot.check_rests()

    origin.unlabel(3, "bob", "docs")
    origin.edit(3, "bob", title="Describe the kernel")
    robot.tick()
    assert origin.pulls[3].labels == ["kernels"]


def test_a_broken_labeler_file_is_reported_and_stops_nothing_else(robot, origin, three):
    robot.configure('[bot.labels]\nsrc = ["src/"]', {".github/labeler.yml": "docs:\n- *.md\n"})
    three()
    assert ".github/labeler.yml:2: this is not valid YAML" in robot.run().output
    assert origin.pulls[1].labels == ["src"]

    origin.commit("main", "cat", {".github/labeler.yml": "docs:\n- '**/*.md'\n"})
    assert robot.tick() == ["#3 labels: add docs"]


def test_an_unusable_glob_in_the_policy_is_reported_and_stops_nothing_else(robot, origin, three):
    robot.configure('[bot.labels]\nmany = ["{1..9999}"]\nsrc = ["./src/"]')
    three()
    origin.report_check(robot.head(1), "test")

    [problem] = robot.run("--json").json["problems"]

    assert problem["text"].startswith(".github/stacktool.toml: `{1..9999}` cannot be used as")
    assert origin.pulls[1].labels == ["src"] and robot.report(1)


def test_settings_that_the_tick_itself_lands_apply_to_open_pull_requests(
    robot, origin, three, clone
):
    three()
    robot.tick()
    bob = clone("bob")
    bob.commit("Label docs", {".github/stacktool.toml": '[bot.labels]\ndocs = ["docs/"]\n'})
    bob.run("submit")
    origin.review(4, "ann")
    origin.comment(4, "bob", "@stacktool merge")

    assert robot.tick() == ["#3 labels: add docs"]


FILES = "[{changed-files: [{%s: ['src/**', '!**/*.md']}]}]"


@pytest.mark.parametrize(
    ("rule", "fits", "misses"),
    [
        ("'*.md'", "a.md", "docs/a.md"),
        ("['a', '**/*.{c,h}']", "src/.hidden/x.h", "x.cc"),
        ("[{any: ['src/**', '!src/gen/*']}]", "src/a src/gen/b", "src/gen/b other"),
        ("[{any: ['src/**'], all: ['!main.js']}, x]", "src/a", "src/a main.js"),
        (FILES % "any-glob-to-any-file", "a.md b", "a.md"),
        (FILES % "any-glob-to-all-files", "src/a.md src/b", "src/a.md b"),
        (FILES % "all-globs-to-any-file", "src/a b.md", "src/a.md b"),
        (FILES % "all-globs-to-all-files", "src/a src/b", "src/a b"),
        ("[{base-branch: ^rel}, {changed-files: [{any-glob-to-any-file: a}]}]", "a", "b"),
        ("[{all: [{head-branch: ^fix}, {changed-files: {any-glob-to-any-file: a}}]}]", "a", "b"),
        ("[{changed-files: [{any-glob-to-any-file: a}]}, {any: [{base-branch: main}]}]", "a", "b"),
        ("[{any: [{base-branch: ^rel}]}, {changed-files: [{any-glob-to-any-file: a}]}]", "a", "b"),
    ],
)
def test_both_forms_of_the_labeler_file(rule, fits, misses):
    [(label, test)] = parse_labeler(f"no: {rule}")
    assert label == "no"
    outcomes = [test(Subject(p.split(), head="fix-it", trunk="main")) for p in (fits, misses, "")]
    assert outcomes == [True, False, False]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("- docs/**", ":1: the file must give labels"),
        ("a:\n- changed_files: x", ":2: unknown key `changed_files`. Did you mean `changed-files`"),
        ("a:\n- changed-files: docs/**", ":2: one of any-glob-to-any-file"),
        ("a:\n- head-branch: '('", ":2: `(` is not a regular expression"),
        ("a:\n- !docs/**", ":2: a name or a pattern belongs here. Put it in quotes."),
        ("a:\n- **/*.md", ":2: this is not valid YAML: a value that starts with `*` needs quotes."),
        ("a: &a [*a]", "nested too deeply"),
        ("a: '{1..9999}'", "cannot be used as a glob"),
        (f"{'a' * 51}: x", "a label has 1 to 50 characters"),
    ],
)
def test_a_mistake_in_the_labeler_file_names_its_line(text, complaint):
    with pytest.raises(UsageError) as caught:
        parse_labeler(text)
    assert complaint in caught.value.message


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[bot.title_labels]\nwip = ["[wip"]', ":2: `[wip` is not a regular expression"),
        ('[bot.links]\nDocs = "https://x/{pr}"', ":2: a link can hold `{number}` and `{sha}`"),
        ('[bot.links]\nDocs = "javascript:x"', ":2: `Docs` must be a URL"),
        ('[bot.cc]\nio = ["a b"]', ":2: `io` must be a list"),
        ("[bot.stale]\nclose_after = 3", "lacks the key `days`"),
        ("[bot.stale]\ndays = 0", ":2: `days` must be a number of days"),
    ],
)
def test_a_mistake_in_a_chores_settings_names_its_line(text, complaint):
    with pytest.raises(UsageError) as caught:
        parse_policy(text)
    assert complaint in caught.value.message
