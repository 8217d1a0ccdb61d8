"""What a reviewer types arrives as it was meant."""

import pytest

from tools.harness.looking import lines
from tools.harness.reviewing import typed


def on_trunk(ann, origin, files):
    origin.commit("main", "cat", files)
    ann.git("pull", "-q")


def send(developer, draft, *args, status=0):
    (developer.path / ".git" / "draft").write_bytes(draft.encode())
    return developer.run("review", *args, "--file", ".git/draft", status=status)


def placed(pull):
    return [(t.path, t.side, t.start_line, t.line, t.comments[0].body) for t in pull.threads]


def test_a_quotation_of_two_paragraphs_above_an_empty_line_stays_one_comment(ann, bob, origin):
    on_trunk(ann, origin, {"f.txt": lines(l6="")})
    ann.commit("A", {"f.txt": lines(l5="five", l6="")})
    ann.run("submit")
    body = "The manual says:\n> One thing.\n>\n> Another.\n\nSo this is wrong."

    send(bob, typed(bob.run("review", 1, "--print").stdout, {"+five": body}), 1)

    assert placed(origin.pulls[1]) == [("f.txt", "RIGHT", None, 5, body)]


@pytest.mark.parametrize(
    ("new", "shown"),
    [("one \t\ntwo\n", "one·→"), ("one\r\ntwo\n", "one␍")],
    ids=["spaces", "return"],
)
def test_a_draft_shows_how_two_lines_differ_at_their_ends(ann, bob, origin, new, shown):
    on_trunk(ann, origin, {"run.sh": "one\ntwo\n"})
    ann.commit("A", {"run.sh": new})
    ann.run("submit")

    draft = bob.run("review", 1, "--print").stdout

    assert f"> -one\n> +{shown}\n" in draft
    send(bob, typed(draft, {shown: "Marked."}), 1)
    # The first release wrote no marks.
    send(bob, typed(draft.replace(shown, "one"), {"+one": "Unmarked."}), 1)
    assert [(line, body) for *_, line, body in placed(origin.pulls[1])] == [
        (1, "Marked."),
        (1, "Unmarked."),
    ]


def test_a_draft_can_be_sent_after_git_has_lengthened_its_short_ids(ann, bob, origin):
    ann.submit("A")
    draft = typed(bob.run("review", 1, "--print").stdout, {"+A": "Here."})
    bob.git("config", "core.abbrev", "8")

    send(bob, draft, 1)

    assert placed(origin.pulls[1]) == [("a.txt", "RIGHT", None, 1, "Here.")]


def test_the_sandbox_takes_a_comment_after_a_file_that_became_a_link(ann, bob, origin):
    on_trunk(ann, origin, {"a.md": "one\ntwo\n"})
    (ann.path / "a.md").unlink()
    (ann.path / "a.md").symlink_to("z.md")
    ann.git("add", "a.md")
    ann.commit("A", {"z.md": lines()})
    ann.run("submit")

    send(bob, typed(bob.run("review", 1, "--print").stdout, {"+line 5": "Here."}), 1)

    assert placed(origin.pulls[1]) == [("z.md", "RIGHT", None, 5, "Here.")]


@pytest.mark.parametrize(
    "setting", ["diff.indentHeuristic=false", "core.bigFileThreshold=1", "core.attributesFile"]
)
def test_a_draft_outlives_a_setting_that_changes_diffs(ann, bob, origin, tmp_path, setting):
    before, added = "1\n2\na\n\nb\n3\n4\n", "1\n2\na\n\nb\na\n\nb\n3\n4\n"
    on_trunk(ann, origin, {"f.txt": before})
    ann.commit("A", {"f.txt": added})
    ann.run("submit")
    draft = typed(bob.run("review", 1, "--print").stdout, {"+a": "Here."})
    (tmp_path / "attributes").write_text("* -diff\n")
    key, _, value = setting.partition("=")
    bob.git("config", key, value or tmp_path / "attributes")

    send(bob, draft, 1)

    assert placed(origin.pulls[1]) == [("f.txt", "RIGHT", None, 6, "Here.")]
