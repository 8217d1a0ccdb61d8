"""Random days in mid-stack, with plain git in between: the way back to the branch stays open."""

import os
import random

import pytest

FIRST, _, LAST = os.environ.get("STACKTOOL_TEST_SEEDS", "5-8").partition("-")
STEPS = 25
OURS = (
    *("down", "down", "bottom", "up", "top", "goto {a}", "restack", "undo", "undo", "redo"),
    *("drop {a}", "move {a} --above {b}", "fold {a} --into {b}", "amend {a} --title {name}"),
    *("amend -a", "amend -a {a}", "split {a} a.txt -m {name}", "status", "undo --list"),
)
GITS = (
    *("commit -qam {name}", "commit -qa --amend --no-edit", "commit -qa --fixup {a}"),
    *("reset -q --hard HEAD~", "reset -q --soft HEAD~"),
)


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
def test_no_mix_of_commands_ends_the_visit_or_in_a_traceback(abc, seed):
    chance = random.Random(seed)
    abc.stack("D", "E")
    for step in range(STEPS):
        shas = abc.git("rev-list", "origin/main..work").split()
        if len(shas) < 2:
            break
        (a, b), name = chance.sample(shas, 2), f"N{step}"
        line = chance.choice(GITS if chance.random() < 0.3 else OURS)
        words = line.format(a=a, b=b, name=name).split()
        is_on_trunk = not abc.git("rev-list", "origin/main..HEAD")
        if line.startswith(("commit", "amend -a")):
            abc.write({chance.choice(["a.txt", name]): f"{name}\n"})
        if line in GITS:
            if not is_on_trunk or line == GITS[0]:
                abc.git(*words, check=False)
        elif abc._in_process(words, abc.path).status == 4:
            abc.run("abort")

    abc.git("reset", "-q", "--hard")
    run = abc._in_process(["top"], abc.path)
    if run.status != 4 and abc.git("rev-list", "origin/main..work"):
        assert abc.git("branch", "--show-current") == "work", run.output
