"""A conflict is git's own, and uncommitted work outlives it."""

import os

import pytest

from tools.harness.looking import actions, everything, lines, show


@pytest.fixture
def clash(origin, clone):
    """Ann's B and trunk have both changed line 2 of f.txt."""
    origin.commit("main", "bob", {"f.txt": lines(), "notes.txt": lines()})
    ann = clone("ann")
    ann.commit("A")
    ann.commit("B", {"f.txt": lines(l2="mine")})
    ann.commit("C")
    origin.commit("main", "bob", {"f.txt": lines(l2="trunk"), "news.txt": "news\n"})
    return ann


def make_a_mess(ann):
    ann.write({"notes.txt": lines(l1="staged"), "added.txt": "added\n", "a.txt": None})
    for name, text in (("notes", lines(l1="staged", l9="unstaged")), ("loose", ""), ("soon", "x")):
        (ann.path / f"{name}.txt").write_text(text)
    ann.git("add", "--intent-to-add", "soon.txt")


def test_a_conflict_is_resolved_as_in_git_and_the_work_comes_back(clash, origin):
    ann = clash
    make_a_mess(ann)
    status, tip = ann.git("status", "--porcelain"), ann.git("rev-parse", "main")
    assert "would stop at a conflict in f.txt" in ann.run("sync", "--dry-run").stdout

    run = ann.run("sync", "--submit", "--json", status=4)

    assert actions(run) == [("A", "rebased"), ("B", "conflict"), ("C", "waiting")]
    assert ann.git("status", "--porcelain").splitlines() == ["UU f.txt", "?? loose.txt"]
    assert "<<<<<<< HEAD\ntrunk\n=======\nmine\n>>>>>>> " in (ann.path / "f.txt").read_text()
    assert ann.git("rev-parse", "main") == tip
    assert "not resolved" in ann.run("sync", "--continue", status=4).stderr
    ann.git("add", "f.txt")
    assert "markers are staged" in ann.run("sync", "--continue", status=4).stderr
    (ann.path / "f.txt").write_text(lines(l2="both"))
    assert "not staged" in ann.run("sync", "--continue", status=4).stderr
    ann.git("add", "f.txt")
    ann.git("gc", "-q", "--prune=now")

    ann.run("sync", "--continue")

    assert ann.git("status", "--porcelain") == status
    assert ann.git("branch", "--show-current") == "main"
    assert origin.files(ann.pull("B").head)["f.txt"] == lines(l2="both")


@pytest.mark.parametrize("detached", [False, True])
def test_abort_restores_everything(clash, detached):
    ann = clash
    if detached:
        ann.git("switch", "--detach")
    make_a_mess(ann)
    before = everything(ann)
    ann.run("sync", status=4)
    (ann.path / "f.txt").write_text("half resolved\n")
    ann.git("add", "--all")
    if detached:
        ann.git("commit", "-m", "Out of habit")

    (note,) = ann.run("sync", "--abort", "--json").json["notes"]

    assert everything(ann) == before
    assert ann.git("show", f"{note.split()[-1].rstrip('.')}:f.txt") == "half resolved"
    assert ann.git("for-each-ref", "refs/stacktool") == ""


def test_other_commands_wait_for_the_conflict(clash):
    clash.run("sync", status=4)

    (stack,) = clash.run("status", "--json").json["stacks"]
    assert [change["title"] for change in stack["changes"]] == ["A", "B", "C"]
    assert stack["next"]["command"] == "stacktool sync --continue"
    for command in ("sync", "pull", "absorb", "undo", "checkout 1", "pull --abort", "submit"):
        assert "stacktool sync --continue" in clash.run(*command.split(), status=3).stderr

    clash.git("reset", "--hard")
    clash.git("cherry-pick", "main~", check=False)
    for flag in ("--continue", "--abort"):
        assert "`git cherry-pick` is in progress" in clash.run("sync", flag, status=3).stderr


def test_an_amend_stops_at_each_conflict_and_abort_stages_the_edits_again(offline):
    ann = offline
    ann.commit("A", {"f.txt": "a\n"})
    ann.commit("B", {"f.txt": "b\n"})
    ann.write({"f.txt": "staged\n"})
    (ann.path / "loose.txt").write_text("untracked\n")
    before = everything(ann)

    for ending in ("--abort", "--continue"):
        assert everything(ann) == before
        ann.run("amend", "HEAD~", status=4)
        ann.write({"f.txt": "new a\n"})
        if ending == "--abort":
            ann.git("add", "loose.txt")
        ann.run("amend", "--continue", status=4)
        ann.write({"f.txt": "new b\n"})
        ann.git("commit", "-m", "Out of habit")
        ann.run("amend", ending)

    assert [show(ann, title, "f.txt") for title in ann.titles()] == ["new a\n", "new b\n"]
    ann.run("undo")
    assert everything(ann) == before


def test_a_pull_conflicts_where_both_sides_edited_one_line(ann, origin):
    ann.submit("A")
    origin.commit("gh/ann/1/head", "bob", {"a.txt": "theirs\n"})
    origin.edit(1, "bob", title="A, retitled")
    ann.amend("A", {"a.txt": "mine\n"})
    ann.run("pull", status=4)
    assert ann.git("show", ":1:a.txt", ":2:a.txt", ":3:a.txt").split() == ["A", "mine", "theirs"]
    ann.write({"a.txt": "both\n"})

    ann.run("pull", "--continue")

    ann.run("amend", "1", "-m", "A, at last")
    ann.run("submit")
    assert (origin.files("gh/ann/1/head")["a.txt"], ann.pull("A, at last").number) == ("both\n", 1)


def test_without_a_conflict_only_the_files_that_differ_are_written(clash, origin):
    ann = clash
    origin.commit("main", "bob", {"f.txt": lines(), "notes.txt": lines(l5="trunk")})
    make_a_mess(ann)
    status = ann.git("status", "--porcelain")
    for path in ann.path.glob("*.txt"):
        os.utime(path, (1, 1))

    ann.run("sync")

    written = {path.name for path in ann.path.glob("*.txt") if path.stat().st_mtime != 1}
    assert written == {"news.txt", "notes.txt"}
    assert ann.git("status", "--porcelain") == status
    assert (ann.path / "notes.txt").read_text() == lines(l1="staged", l5="trunk", l9="unstaged")


@pytest.mark.parametrize(
    ("trunk", "name", "said"),
    [
        ({"f.txt": lines()}, "news.txt", "in the way"),
        ({"f.txt": lines(), "notes.txt": "trunk\n"}, "notes.txt", "uncommitted edits conflict"),
        ({"other.txt": "other\n"}, "news.txt", "in the way"),
    ],
)
def test_work_that_cannot_survive_is_refused_before_any_change(clash, origin, trunk, name, said):
    ann = clash
    origin.commit("main", "bob", trunk)
    (ann.path / name).write_text("precious\n")
    before = everything(ann)

    assert said in ann.run("sync", status=3).stderr

    assert everything(ann) == before
    ann.run("sync", "--abort", status=3)


@pytest.mark.parametrize(
    ("ignored", "tracked"), [(".env", ".env"), ("out", "out/f.txt"), ("out/deep/f.txt", "out")]
)
def test_an_ignored_file_is_not_overwritten(ann, origin, ignored, tracked):
    (ann.path / ".git/info").mkdir(exist_ok=True)
    (ann.path / ".git/info/exclude").write_text(".env\nout\n")
    (ann.path / ignored).parent.mkdir(parents=True, exist_ok=True)
    (ann.path / ignored).write_text("precious\n")
    origin.commit("main", "bob", {tracked: "trunk\n"})

    assert ignored in ann.run("sync", status=3).stderr

    assert (ann.path / ignored).read_text() == "precious\n"


def test_a_conflict_spares_an_ignored_file_that_its_commit_once_tracked(clash):
    ann = clash
    ann.amend("B", {".env": "old\n"})
    ann.commit("Stop tracking", {".env": None, ".gitignore": ".env\n"})
    (ann.path / ".git/info").mkdir(exist_ok=True)
    (ann.path / ".git/info/exclude").write_text(".env\n")
    (ann.path / ".env").write_text("precious\n")
    before = everything(ann)

    assert ".env" in ann.run("sync", status=3).stderr

    assert everything(ann) == before


def test_work_that_conflicts_with_the_resolution_is_stashed(clash):
    ann = clash
    (ann.path / "f.txt").write_text(lines(l2="uncommitted"))
    ann.run("sync", status=4)
    ann.write({"f.txt": lines(l2="both")})

    assert "git stash pop" in ann.run("sync", "--continue").stderr

    assert ann.git("show", "stash:f.txt") + "\n" == lines(l2="uncommitted")


def test_a_late_abort_spares_the_work_done_since(clash):
    ann = clash
    (ann.path / "c.txt").write_text("earlier\n")
    ann.run("sync", status=4)
    ann.git("switch", "--force", "-c", "other", "main")
    (ann.path / "a.txt").write_text("later\n")

    assert "HEAD has left" in ann.run("sync", "--continue", status=3).stderr
    ann.run("sync", "--abort")

    assert (ann.path / "a.txt").read_text() == "later\n"
    assert ann.git("show", "stash:c.txt") == "earlier"


def test_a_damaged_record_of_the_conflict_says_where_the_work_is(clash):
    ann, record = clash, clash.path / ".git/stacktool/pending.json"
    (ann.path / "c.txt").write_text("uncommitted\n")
    ann.run("sync", status=4)
    record.write_text(record.read_text().replace('"sync"', '"SYNC"'))

    rescue = ann.run("sync", "--abort", status=3).stderr.split("`")[-2].split()
    ann.git("switch", "--force", "main")
    ann.git(*rescue[1:])

    assert (ann.path / "c.txt").read_text() == "uncommitted\n"


def test_branches_in_other_worktrees_are_never_moved(clash, tmp_path):
    ann, other = clash, tmp_path / "other"
    ann.git("worktree", "add", "-b", "lower", other, "HEAD~2")
    assert "lower stays on the old commits" in ann.run("amend", "HEAD~2", "-m", "One").stderr
    ann.run("sync", status=4)
    ann.run("sync", cwd=other)
    ann.git("-C", other, "switch", "main")
    ann.write({"f.txt": lines(l2="both")})

    assert "is checked out in" in ann.run("sync", "--continue", status=3).stderr
    assert "HEAD stays detached" in ann.run("sync", "--abort").stderr

    assert ann.git("-C", other, "status", "--porcelain") == ""


def test_gits_own_unfinished_work_comes_first(clash):
    clash.git("pull", "--rebase", check=False)

    assert "git rebase --abort" in clash.run("sync", status=3).stderr
