"""`amend` and `unlink` work with the clone alone, and change only what they are asked to."""

import pytest

from tools.harness.looking import actions, everything, lines, show, submitted


def test_staged_edits_go_into_the_commit_and_no_file_is_written(offline):
    ann = offline
    ann.commit("A", {"a.txt": lines()})
    ann.stack("B", "C")
    ann.write({"a.txt": lines(l2="staged")})
    (ann.path / "a.txt").write_text(lines(l2="staged", l9="unstaged"))
    written = {path: path.stat().st_mtime_ns for path in ann.path.glob("*.txt")}

    run = ann.run("amend", "HEAD~2", "--json")

    assert actions(run) == [("A", "amended"), ("B", "rebased"), ("C", "rebased")]
    assert show(ann, "A", "a.txt") == lines(l2="staged")
    assert ann.git("status", "--porcelain") == " M a.txt"
    assert {path: path.stat().st_mtime_ns for path in written} == written


def test_rewording_keeps_the_link_and_leaves_staged_edits_alone(ann, origin):
    ann.submit("A", "B")
    ann.write({"b.txt": "staged\n"})

    run = ann.run("amend", f"{origin.url}/pull/1", "-m", "Ä", "-m", "Why.")

    assert "stay staged" in run.stderr
    assert ann.git("status", "--porcelain") == "M  b.txt"
    ann.run("submit")
    assert ann.open_pull_requests() == ["#1 Ä", "#2 B"]


def test_commits_keep_their_authors_and_the_bytes_of_their_messages(offline):
    ann = offline
    ann.commit("A")
    ann.write({"b.txt": "B\n"})
    message = b"Gr\xfc\xdfe  \r\n\r\n# kept\n\n\n"
    options = "--cleanup=verbatim", "--author=Zoë <zoe@example.com>", "-F", "-"
    ann.git("-c", "i18n.commitEncoding=latin1", "commit", *options, stdin=message)

    def kept():
        raw = ann.git("cat-file", "commit", "HEAD").split("\n")
        return [line for line in raw if not line.startswith(("tree", "parent", "committer"))]

    before = kept()
    ann.write({"a.txt": "amended\n"})
    ann.run("amend", "HEAD~")

    assert kept() == before


def test_commits_are_signed_if_git_says_so_and_a_failure_changes_nothing(offline, signing):
    ann = offline
    ann.stack("A", "B")
    ann.run("amend", "HEAD~", "-m", "Signed")
    assert all("gpgsig" in ann.git("cat-file", "commit", sha) for sha in ("HEAD", "HEAD~"))
    signing.unlink()
    before = everything(ann)

    ann.run("amend", "HEAD~", "-m", "Planned", "--dry-run")
    assert "could not sign" in ann.run("amend", "HEAD~", "-m", "Unsigned", status=1).stderr

    assert everything(ann) == before


def test_bad_input_changes_nothing(offline):
    ann = offline
    assert "there is no stack" in ann.run("amend", "HEAD", "-m", "Trunk", status=3).stderr
    ann.stack("A", "B")
    before = everything(ann)

    for args, status, said in [
        (["amend"], 3, "nothing is staged"),
        (["amend", "HEAD"], 3, "nothing is staged"),
        (["amend", "HEAD", "-m", " \n"], 2, "the message is empty"),
        (["amend", "HEAD~2", "-m", "Trunk"], 2, "neither a commit nor a pull request"),
        (["amend", "#7", "-m", "Absent"], 2, "neither a commit nor a pull request"),
        (["amend", "--continue"], 3, "has stopped at a conflict here"),
        (["amend", "--continue", "--abort"], 2, "contradict"),
        (["unlink", "HEAD", "--", "--all"], 2, "neither a commit nor a pull request"),
        (["absorb"], 3, "nothing is staged"),
    ]:
        assert said in ann.run(*args, status=status).stderr

    assert everything(ann) == before


def test_the_commits_of_another_trunk_are_not_part_of_the_stack(origin, clone):
    origin.commit("release", "bob", {"version.txt": "1\n"})
    ann = clone("ann", "--branch", "release")
    ann.commit("Fix")

    assert actions(ann.run("unlink", "--json")) == [("Fix", "unlinked")]


@pytest.mark.parametrize(("names", "after"), [([], "#3 #4"), (["1"], "#3 #2")])
def test_an_unlinked_commit_gets_a_new_pull_request(ann, names, after):
    ann.submit("A", "B")

    assert "The remote keeps #1" in ann.run("unlink", *names).stderr
    assert "nothing to change" in ann.run("unlink", *(["HEAD~"] if names else [])).stdout

    changes = ann.run("submit", "--json").json["changes"]
    assert " ".join(f"#{change['number']}" for change in changes) == after
    assert submitted(ann) == ["unchanged", "unchanged"]
