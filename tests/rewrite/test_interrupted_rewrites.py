"""Ctrl-C or a kill while files are written loses nothing, and the rerun finishes the work."""

import itertools
import signal
import time

import pytest

from tools.harness.looking import everything, lines

NAMES = [f"{number}.dat" for number in range(4)]
EDITED = lines(l1="staged", l5="trunk", l9="unstaged")
STATUS = "MM 0.dat\nA  added.dat\n A soon.txt\n?? loose.txt"


@pytest.fixture
def behind(origin, clone):
    """Trunk has changed, added and removed files, and made a folder of one. Ann has edits."""
    origin.commit("main", "bob", dict.fromkeys([*NAMES, "0-gone", "0-swap", "f.txt"], lines()))
    ann = clone("ann")
    ann.commit("A", {"f.txt": lines(l2="mine")})
    origin.commit("main", "bob", {"0-gone": None, "0-swap": None})
    news = [*NAMES, "0-new", "0-swap/inside"]
    origin.commit("main", "bob", dict.fromkeys(news, lines(l5="trunk")))
    ann.write({"0.dat": lines(l1="staged"), "added.dat": "added\n"})
    for name in ("loose.txt", "soon.txt"):
        (ann.path / name).write_text("text\n")
    (ann.path / "0.dat").write_text(lines(l1="staged", l9="unstaged"))
    ann.git("add", "--intent-to-add", "soon.txt")
    for folder in ("info", "hooks"):
        (ann.path / ".git" / folder).mkdir(exist_ok=True)
    (ann.path / ".git/info/attributes").write_text("*.dat filter=stop\n")
    return ann


def interrupt(ann, name, *command, at="2.dat"):
    """The process leads a group of its own, which is all that `kill 0` reaches."""
    once = ann.path / ".git/once"
    once.touch()
    stop = f"if [ %f = {at} ] && rm '{once}'; then kill -{name} 0; fi; cat"
    ann.git("config", "filter.stop.smudge", stop)
    ann.run(*command, process=True, status={"INT": 130, "KILL": -9}[name])


def assert_synced(ann, origin):
    assert ann.git("rev-parse", "main~", "HEAD~").split() == [origin.tip("main")] * 2
    assert ann.git("status", "--porcelain") == STATUS
    assert (ann.path / "0.dat").read_text() == EDITED
    assert ann.git("show", ":0.dat") + "\n" == lines(l1="staged", l5="trunk")
    assert ann.git("for-each-ref", "--format=%(refname)", "refs/stacktool") == "refs/stacktool/undo"


def test_ctrl_c_puts_everything_back_at_once(behind):
    behind.git("fetch")
    before = everything(behind)

    interrupt(behind, "INT", "sync")

    assert everything(behind) == before


def test_a_signal_that_does_not_reach_git_is_finished_by_the_rerun(behind, origin, tmp_path):
    ann, reached = behind, tmp_path / "reached"
    pause = f"if [ %f = 2.dat ] && [ ! -e '{reached}' ]; then touch '{reached}'; sleep 1; fi; cat"
    ann.git("config", "filter.stop.smudge", pause)
    process = ann.start("sync")
    while not reached.exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode == 130

    ann.run("sync")

    assert_synced(ann, origin)


def test_a_killed_sync_and_a_killed_undo_are_finished_by_the_rerun(each_git, behind, origin):
    ann, before = behind, everything(behind)
    interrupt(ann, "KILL", "sync")
    assert "without `--dry-run`" in ann.run("sync", "--dry-run", status=3).stderr
    ann.git("gc", "-q", "--prune=now")
    ann.run("sync")
    assert_synced(ann, origin)

    interrupt(ann, "KILL", "undo")
    ann.run("undo")

    assert everything(ann)[1:] == before[1:]


def test_a_kill_among_unedited_files_keeps_the_edits_beside_them(origin, clone):
    origin.commit("main", "bob", dict.fromkeys([*NAMES, "0-gone", "f.txt"], lines()))
    ann = clone("ann")
    ann.commit("A", {**dict.fromkeys([*NAMES, "0-new"], "new\n"), "0-gone": None})
    ann.write({"f.txt": lines(l1="staged")})
    (ann.path / "f.txt").write_text(lines(l1="staged", l9="unstaged"))
    (ann.path / ".git/info").mkdir()
    (ann.path / ".git/info/attributes").write_text("*.dat filter=stop\n")
    before = everything(ann)

    interrupt(ann, "KILL", "drop", "HEAD")
    # The checker would take the file that was written before the kill for one of Ann's.
    assert ann.start("undo").communicate()[1].endswith("back as they were before it.\n")

    assert everything(ann) == before


def test_edits_made_after_the_kill_are_kept(behind):
    ann = behind
    interrupt(ann, "KILL", "sync")
    (ann.path / "1.dat").write_text(lines(l5="trunk", l9="later"))
    (ann.path / "3.dat").write_text(lines(l12=None))
    (ann.path / "0.dat").write_text("edited twice\n")
    assert "0.dat" in ann.run("sync", status=3).stderr
    (ann.path / "0.dat").rename(ann.path / "elsewhere")

    assert "but for 1.dat and 3.dat, edited since" in ann.run("sync").stderr

    texts = [(ann.path / name).read_text() for name in ("0.dat", "1.dat", "3.dat")]
    assert texts == [EDITED, lines(l5="trunk", l9="later"), lines(l5="trunk", l12=None)]


def test_a_kill_does_not_cost_an_edit_outside_a_sparse_checkout(behind):
    ann = behind
    ann.commit("B", {"out/side.txt": "committed\n"})
    ann.git("sparse-checkout", "set", "in")
    (ann.path / "out").mkdir()
    (ann.path / "out/side.txt").write_text("edited\n")
    interrupt(ann, "KILL", "sync")

    ann.run("sync")

    assert (ann.path / "out/side.txt").read_text() == "edited\n"
    assert not (ann.path / "0-swap").exists()


@pytest.mark.parametrize("rerun", [(), ("--continue",)], ids=["again", "continue"])
def test_kills_on_the_way_to_a_conflict_and_back(behind, origin, rerun):
    ann = behind
    origin.commit("main", "bob", {"f.txt": lines(l2="trunk")})
    interrupt(ann, "KILL", "sync")
    ann.run("sync", *rerun, status=4)
    ann.write({"f.txt": lines(l2="both")})

    interrupt(ann, "KILL", "sync", "--continue", at="added.dat")
    ann.run("sync", "--continue")

    assert_synced(ann, origin)
    assert (ann.path / "f.txt").read_text() == lines(l2="both")


def test_a_killed_abort_is_finished_by_the_rerun(behind, origin):
    ann = behind
    origin.commit("main", "bob", {"f.txt": lines(l2="trunk")})
    before = everything(ann)
    ann.run("sync", status=4)

    interrupt(ann, "KILL", "sync", "--abort")
    ann.run("sync", "--abort")

    assert everything(ann) == before


def test_a_kill_after_any_write_of_files_or_refs_is_aborted_cleanly(behind, origin, tmp_path):
    ann, count = behind, tmp_path / "count"
    origin.commit("main", "bob", {"f.txt": lines(l2="trunk")})
    ann.git("fetch")
    before = everything(ann)
    hooks = [ann.path / ".git/hooks" / n for n in ("post-index-change", "reference-transaction")]

    for writes in itertools.count(1):
        count.write_text("")
        for hook in hooks:
            hook.write_text(
                f'#!/bin/sh\ntest $1 = 1 -o $1 = committed || exit 0\necho >>"{count}"\n'
                f'test $(wc -l <"{count}") -ne {writes} || kill -9 0\n'
            )
            hook.chmod(0o755)
        status = ann.run("sync", process=True, status=None).status
        for hook in hooks:
            hook.unlink()
        ann.run("sync", "--abort", status=None)
        assert everything(ann) == before
        if status == 4:
            break
        assert status == -9
    assert writes > 6
