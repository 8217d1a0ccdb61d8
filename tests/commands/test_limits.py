"""Past each limit a command refuses or names what it leaves out, within caps on time and memory."""

import pytest

from stacktool.stack import limits
from tools.harness.costs import git_commands, import_commits, run_capped
from tools.harness.looking import lines
from tools.harness.reviewing import typed

TOO_LARGE = "Files of this size are not shown, but these differ"


def text_of(size):
    return "one line of many\n" * (size // 17 + 1)


@pytest.mark.parametrize(
    "count", [limits.MAX_CHANGES + 1, pytest.param(20_000, marks=pytest.mark.long)]
)
def test_a_stack_that_is_too_long_is_refused(ann, count):
    import_commits(ann, [("long", None if n else "main", f"Step {n % 50}") for n in range(count)])
    ann.git("switch", "-q", "long")

    for command in ("submit", "sync", "absorb"):
        assert f" {limits.MAX_CHANGES}" in run_capped(ann, command, status=3).stderr
    assert not ann.slots()


@pytest.mark.parametrize(
    ("part", "limit", "start"),
    [
        ("title", limits.MAX_TITLE, ""),
        ("description", limits.MAX_BODY, "Title\n\n"),
        ("message", limits.MAX_MESSAGE, "Title\n\n"),
    ],
)
def test_a_text_that_is_too_long_is_refused(ann, part, limit, start):
    ann.commit(start + "x" * (limit + 1), {"a.txt": "a\n"})

    said = run_capped(ann, "submit", status=3).stderr

    assert f"the {part} of" in said and f"the limit is {limit:,}" in said
    assert not ann.slots()


def test_a_review_that_never_ends_is_refused(bob, stack):
    said = run_capped(bob, "review", 1, "--file", "/dev/zero", status=2).stderr

    assert f"more than {limits.MAX_DRAFT_BYTES:,} bytes" in said


@pytest.mark.parametrize(
    "size", [limits.MAX_FILE_BYTES, pytest.param(50 * 10**6, marks=pytest.mark.long)]
)
def test_a_large_file_is_named_and_not_read(ann, bob, origin, size):
    ann.commit("Add data", {"data.txt": text_of(size), "small.txt": lines()})
    ann.run("submit")
    ann.amend("Add data", {"data.txt": text_of(size) + "more\n"})
    ann.run("submit")
    origin.pulls[1].requested_reviewers.append("bob")
    origin.start_thread(1, "cat", "data.txt", "Why so large?")
    # git itself holds both versions while it unpacks one as a delta of the other.
    bob.git("fetch", "-q")

    draft = run_capped(ann, "review", 1, "--print").stdout
    assert f"> {TOO_LARGE}" in draft and "Why so large?" in draft and "> +line 12" in draft
    assert "data.txt is too large" in run_capped(ann, "log").stdout
    assert "data.txt is too large" in run_capped(bob, "inbox").stdout
    assert "1 file is too large" in run_capped(ann, "diff", "--from", 0).stderr

    ann.commit("Edit data", {"data.txt": text_of(size)})
    assert "too large to cut" in run_capped(ann, "split", "HEAD", "--list").stdout
    ann.write({"data.txt": text_of(size) + "again\n", "small.txt": lines(l2="two")})
    assert "data.txt  it is too large" in run_capped(ann, "absorb").stdout
    assert ann.git("status", "--short") == "M  data.txt"


def test_a_diff_that_is_too_long_names_the_files_that_do_not_fit(ann, bob, origin):
    half = "x\n" * (limits.MAX_DIFF_LINES // 2)
    ann.commit("Add", {"a.txt": half, "b.txt": half, "c.txt": "last\n"})
    ann.run("submit")

    draft = run_capped(bob, "review", 1, "--print").stdout
    assert draft.count("> +x\n") == limits.MAX_DIFF_LINES // 2
    assert TOO_LARGE in draft.partition("b/b.txt")[2].partition("b/c.txt")[0]

    (bob.path / ".git/draft").write_text(typed(draft, {TOO_LARGE: "Generated?", "+last": "Why?"}))
    sent = bob.run("review", 1, "--file", ".git/draft", "--json").json["changes"][0]
    assert [(one["path"], one["line"]) for one in sent["inline"]] == [("c.txt", 1)]
    assert "b.txt" in origin.pulls[1].reviews[0].body

    # Such a patch must not pass for the whole change.
    bob.git("apply", stdin=bob.run("diff", 1).stdout, check=False)
    assert not (bob.path / "a.txt").exists()


def test_a_change_may_have_any_number_of_files(ann):
    ann.commit("One", {"one.txt": "one\n"})
    few = git_commands(ann, "submit")
    ann.commit("Many", {f"many/{number}.txt": "text\n" for number in range(500)})

    assert len(git_commands(ann, "submit")) <= len(few)
