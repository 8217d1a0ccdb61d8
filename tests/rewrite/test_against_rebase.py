"""Random edits give the trees that `git rebase -i` gives, and `undo` takes back every one."""

import itertools
import os
import random
import shutil
import signal

import pytest

from tools.harness.developer import Developer
from tools.harness.looking import everything, lines

FIRST, _, LAST = os.environ.get("STACKTOOL_TEST_SEEDS", "1-4").partition("-")
SEEDS = range(int(FIRST), int(LAST or FIRST) + 1)
EDITS = 6


def begin(ann, chance):
    """Five changes, of two files each, which now and then touch the same lines."""
    files = {name: {} for name in ("x.txt", "y.txt", "z.txt")}
    ann.commit("Base", dict.fromkeys([*files, "loose.txt"], lines(40)))
    ann.git("push", "-q", "origin", "main")
    ann.git("switch", "-q", "-c", "work")
    for number in range(5):
        for name in (names := chance.sample(sorted(files), 2)):
            files[name][f"l{chance.randint(1, 40)}"] = f"C{number}"
        ann.commit(f"C{number}", {name: lines(40, **files[name]) for name in names})
    ann.write({"loose.txt": lines(40, l1="staged")})
    (ann.path / "loose.txt").write_text(lines(40, l1="staged", l9="unstaged"))


def shas(developer):
    return developer.git("rev-list", "--reverse", "origin/main..work").split()


def trees(developer):
    return developer.git("log", "--format=%T %s", "origin/main..work")


def draw(ann, chance, name):
    """A command, and the list of `git rebase -i` that does the same. None for a mere step."""
    ours = shas(ann)
    todo = [f"pick {{{at}}}" for at in range(len(ours))]
    at, other = chance.sample(range(len(ours)), 2)
    kind = chance.choice(["move", "move", "fold", "drop", "split", "reword", "goto"])
    paths = ann.git("show", "--format=", "--name-only", ours[at]).split()
    if kind == "move":
        line = todo.pop(at)
        todo.insert(todo.index(f"pick {{{other}}}") + 1, line)
        return ["move", ours[at], "--above", ours[other]], todo
    if kind == "fold" and len(ours) > 2 and at > other:
        todo.insert(other + 1, todo.pop(at).replace("pick", "fixup"))
        return ["fold", ours[at], "--into", ours[other]], todo
    if kind == "drop" and len(ours) > 2:
        return ["drop", ours[at]], todo[:at] + todo[at + 1 :]
    if kind == "split" and len(paths) > 1:
        by_hand = (
            f"git reset -q HEAD~ && git commit -qm {name} {paths[0]} && git commit -qaC {{{at}}}"
        )
        todo.insert(at + 1, f"exec {by_hand}")
        return ["split", ours[at], paths[0], "-m", name], todo
    if kind == "reword":
        todo.insert(at + 1, f"exec git commit -q --amend -m {name}")
        return ["amend", ours[at], "--title", name], todo
    return ["goto", ours[at]], None


@pytest.mark.parametrize("seed", SEEDS)
def test_any_edits_match_git_and_are_undone(ann, tmp_path, seed):
    chance = random.Random(seed)
    begin(ann, chance)
    peer = Developer(ann.sandbox, ann.origin, "ann", shutil.copytree(ann.path, tmp_path / "peer"))
    peer.git("reset", "-q", "--hard")
    earlier = []
    for count in range(EDITS):
        command, todo = draw(ann, chance, f"N{count}")
        before, has_stopped = everything(ann), False
        if todo:
            (tmp_path / "todo").write_text("\n".join(todo).format(*shas(peer)) + "\n")
            peer.env["GIT_SEQUENCE_EDITOR"] = f"cp {tmp_path / 'todo'}"
            peer.git("rebase", "-qi", "--empty=drop", "origin/main", check=False)
            has_stopped = (peer.path / ".git/rebase-merge").exists()

        ann.run(*command, status=4 if has_stopped else 0)

        if has_stopped:
            peer.git("rebase", "--abort")
            ann.run("abort")
            assert everything(ann) == before
        elif todo and (after := everything(ann))[1] != before[1]:
            earlier.append(before[1])
            for step, state in (("undo", before), ("redo", after)):
                ann.run(step)
                assert everything(ann) == state, f"{step} of {command}"
        assert trees(ann) == trees(peer), command
    for refs in reversed(earlier):
        ann.run("undo")
        assert everything(ann)[1] == refs


def scribble(ann, chance):
    """Staged and unstaged edits among the stack's own lines, many of which take one back."""
    for is_staged in (True, False):
        for path in (ann.path / name for name in chance.sample(["x.txt", "y.txt", "z.txt"], 2)):
            text = path.read_text().splitlines()
            edited = [at for at, line in enumerate(text) if line.startswith("C")]
            at = chance.choice(edited if edited and chance.random() < 0.6 else range(40))
            text[at] = f"line {at + 1}" if at in edited else f"mine {at}"
            path.write_text("\n".join(text) + "\n")
        if is_staged:
            ann.git("add", "x.txt", "y.txt", "z.txt")


# With 53, an edit that the target has too borders on one that it lacks.
@pytest.mark.parametrize("seed", sorted({*SEEDS, 53}))
def test_work_among_the_stacks_own_lines_comes_back_from_anywhere(ann, seed):
    chance = random.Random(seed)
    begin(ann, chance)
    scribble(ann, chance)
    before = everything(ann)
    for sha in shas(ann):
        for there, back in (("drop", "undo"), ("goto", "top")):
            status = ann.run(there, sha, status=None).status
            assert status in (0, 3, 4)
            if status != 3:
                ann.run("abort" if status else back)
            assert everything(ann) == before, f"{there} {sha}"


# Stands in for git. From the first write on, it counts the moments before and after each call, and
# at the chosen one kills stacktool with all that it has started.
KILLER = """#!/bin/sh
moment() {
    [ -s "$0.log" ] || [ "$1" = update-ref ] || return 0
    echo "$*" >> "$0.log"
    [ "$(wc -l < "$0.log")" -le "$KILL_AT" ] || kill -KILL 0
}
moment "$@"
git "$@"
status=$?
moment "$@"
exit $status
"""


@pytest.mark.parametrize("command", ["drop HEAD~ --update-refs", "amend -a --update-refs"])
def test_undo_restores_everything_after_a_kill_at_any_step(ann, tmp_path, command):
    ann.git("switch", "-q", "-c", "side")
    ann.stack("A", "B", "Side")
    ann.git("switch", "-q", "-c", "work", "HEAD~")
    ann.commit("C")
    ann.run("down")
    (ann.path / "b.txt").write_text("edited\n")
    (killer := tmp_path / "killer").write_text(KILLER)
    killer.chmod(0o755)
    before, usual, log = everything(ann), ann.env, tmp_path / "killer.log"
    for step in itertools.count():
        log.write_text("")
        ann.env = usual | {"GIT_PYTHON_GIT_EXECUTABLE": str(killer), "KILL_AT": str(step)}
        run = ann._as_process(command.split(), ann.path)
        ann.env = usual
        if run.status != -signal.SIGKILL:
            break
        ann._in_process(["undo"], ann.path)
        assert everything(ann) == before, f"killed after\n{log.read_text()}"
        assert not [*ann.path.glob(".git/*.lock")]
    assert run.status == 0 and step > 10 and everything(ann) != before
    recent, *old = ann.path.glob(".git/stacktool-index-*")
    for copy in old:
        os.utime(copy, (0, 0))
    ann.run("undo")
    assert old and [*ann.path.glob(".git/stacktool-index-*")] == [recent]
