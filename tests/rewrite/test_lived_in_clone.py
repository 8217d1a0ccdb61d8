"""Random edits in a clone that has more on disk than git's trees show. The checker judges them."""

import os
import random

import pytest

from tools.harness.surroundings import OUTPUT, nested_clone, strip_notebooks

FIRST, _, LAST = os.environ.get("STACKTOOL_TEST_SEEDS", "1-3").partition("-")
STEPS = 14
COMMANDS = (
    *("sync", "sync", "sync", "down", "top", "restack", "undo", "redo", "drop {a}"),
    *("move {a} --above {b}", "fold {a} --into {b}"),
)
NAMES = ("one.nb", "two.nb", "same.txt", "key")
TRUNKS_PATHS = (*NAMES, "same.txt", "news.txt", "vendor", "vendor/lib.py", "module")


def begin(ann, chance, second):
    ann.commit("Base", {".gitignore": "/vendor/\n", **dict.fromkeys(NAMES, "code\n")})
    ann.git("push", "-q", "origin", "main")
    ann.git("switch", "-q", "-c", "work")
    strip_notebooks(ann)
    for number in range(4):
        name = chance.choice(NAMES[1:]) if number % 2 else "same.txt"
        ann.commit(f"C{number}", {name: f"code {number}\n", f"{number}.nb": "code\n"})
    nested_clone(ann, "vendor")
    nested_clone(ann, "module")
    ann.git("add", "module")
    ann.git("commit", "-q", "-m", "Add a submodule")
    ann.git("branch", "backup")
    ann.git("worktree", "add", "-q", second, "main")


def work_a_little(ann, chance, step):
    notebook = chance.choice(sorted(ann.path.glob("*.nb")))
    code = f"code of step {step}\n" * (notebook.name == "one.nb" and chance.random() < 0.5)
    notebook.write_text(f"{notebook.read_text()}{code}{OUTPUT}")
    (ann.path / "key").chmod(0o600)


def move_trunk(origin, chance, step):
    """A path that is in the way goes again with the next commit."""
    gone = dict.fromkeys(origin.files("main").keys() & {*TRUNKS_PATHS[-3:]})
    origin.commit("main", "bob", gone or {chance.choice(TRUNKS_PATHS): f"trunk {step}\n"})


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
def test_nothing_on_disk_is_lost_and_the_backup_stays(ann, origin, tmp_path, seed):
    chance = random.Random(seed)
    begin(ann, chance, tmp_path / "second")
    backup = ann.git("rev-parse", "backup")
    for step in range(STEPS):
        if len(shas := ann.git("rev-list", "origin/main..work").split()) < 2:
            break
        a, b = chance.sample(shas, 2)
        words = chance.choice(COMMANDS).format(a=a, b=b).split()
        work_a_little(ann, chance, step)
        if words == ["sync"]:
            move_trunk(origin, chance, step)
        if chance.random() < 0.2:
            tip = ann.git("rev-parse", "work")
            ann._in_process(["restack"], tmp_path / "second")
            assert ann.git("rev-parse", "work") == tip

        status = ann.run(*words, status=None).status

        assert status in (0, 3, 4)
        if status == 4:
            ann.run("abort")
        assert ann.git("rev-parse", "backup") == backup
