"""Two weeks of a team of three, with two release branches and slow CI, on any forge.

`web` is as in `week.py`, and can also do this:

    commit(branch, files)           cut(branch)           files(branch) -> text by path
    open_pulls() -> (title, base) by number               run_ci()

CI reports nothing until `run_ci`, which lets it pass on the head of every open pull request.
"""

import json
import time

from tools.harness.looking import lines

OLD, NEW = "release/1", "release/2"
POLICY = '[land]\napprovals = 1\nrequired_checks = ["test"]\n'
AGENTS = ("lexer", "docs", "logging", "cache")


def play_the_fortnight(new_clone, web):
    web.commit("main", {".github/stacktool.toml": POLICY, "limits.txt": lines()})
    web.cut(OLD)
    web.commit("main", {"limits.txt": lines(l5="raised")})
    web.cut(NEW)
    ann, bob, cat = map(new_clone, ("ann", "bob", "cat"))

    agents = _four_agents_submit_at_once(ann, web)
    _a_typo_lands_out_of_turn(bob, web)
    _a_fix_goes_to_both_releases(cat, bob, web)
    _unrelated_work_leaves_the_line(agents["cache"], web)
    _a_stack_lands_by_itself(agents["lexer"], web)

    assert {title for title, _ in web.open_pulls().values()} == {
        *(f"{name} {n}" for name in AGENTS[1:] for n in (1, 2)),
        "Rework the parser",
    }


def number_of(web, title):
    [number] = (n for n, (other, _) in web.open_pulls().items() if other == title)
    return number


def auto_landing(developer):
    """What `status` says of the background landing, which may be writing at that moment."""
    printed, _ = developer.spawn("status", "--json").communicate()
    return json.loads(printed)["stacks"][0]["auto"]


def land_after_ci(developer, web, *args):
    """Runs `land` again after each round of CI, for as long as it answers "not yet"."""
    for _ in range(5):
        if not (run := developer.run("land", *args, status=None)).status:
            return
        assert run.status == 4, run.output
        web.run_ci()
    raise AssertionError(run.output)


def _four_agents_submit_at_once(ann, web):
    agents = {name: ann.in_worktree(ann.path.with_name(name)) for name in AGENTS}
    for name, agent in agents.items():
        ann.git("worktree", "add", "-q", "-b", name, agent.path, "origin/main")
        agent.stack(f"{name} 1", f"{name} 2")
    for process in [agent.spawn("submit") for agent in agents.values()]:
        _, said = process.communicate()
        assert process.returncode == 0, said

    assert len(web.open_pulls()) == 8
    for agent in agents.values():
        agent.run("submit")
        assert agent.wrote_nothing()
    return agents


def _a_typo_lands_out_of_turn(bob, web):
    bob.git("switch", "-q", "-c", "parser")
    bob.submit("Rework the parser", "Mend a typo")
    web.approve(number_of(web, "Mend a typo"), "cat")
    web.run_ci()
    assert "--only" in bob.run("land", status=3).output

    # It has passed only with the change below, so CI has to see it on trunk first.
    bob.run("land", "typo", "--only", status=4)
    assert "mend-a-typo.txt" not in web.files("main")
    land_after_ci(bob, web, "typo", "--only")

    assert "mend-a-typo.txt" in web.files("main")
    assert "rework-the-parser.txt" not in web.files("main")
    bob.run("sync", "--submit")
    assert bob.titles() == ["Rework the parser"]


def _a_fix_goes_to_both_releases(cat, bob, web):
    cat.run("sync")
    cat.commit("Guard the limit", {"limits.txt": lines(l5="raised", l11="guarded")})
    cat.run("submit")
    fix = number_of(web, "Guard the limit")
    web.approve(fix, "ann")
    land_after_ci(cat, web)

    for _ in range(2):
        bob.run("backport", fix, "--onto", OLD, "--onto", NEW)
    assert bob.wrote_nothing() and bob.titles() == ["Rework the parser"]

    for release in (OLD, NEW):
        backport = number_of(web, f"[{release}] Guard the limit")
        web.approve(backport, "cat")
        land_after_ci(bob, web, backport)
    assert web.files(OLD)["limits.txt"] == lines(l11="guarded")
    assert web.files(NEW)["limits.txt"] == lines(l5="raised", l11="guarded")


def _unrelated_work_leaves_the_line(agent, web):
    number = number_of(web, "cache 2")

    agent.run("move", number, "--to", "on-its-own")
    agent.git("switch", "-q", "on-its-own")
    agent.run("submit")

    assert web.open_pulls()[number] == ("cache 2", "main")


def _a_stack_lands_by_itself(agent, web):
    numbers = [number_of(web, f"lexer {n}") for n in (1, 2)]
    agent.run("land", "--auto")
    try:
        assert "waiting" in agent.run("status").stdout
        for number in numbers:
            web.approve(number, "bob")
        deadline = time.monotonic() + 120
        while auto_landing(agent)["state"] == "waiting":
            assert time.monotonic() < deadline
            web.run_ci()
            time.sleep(0.5)
    finally:
        ended = auto_landing(agent)
        agent.spawn("land", "--cancel", numbers[-1]).communicate()

    assert ended["state"] == "landed", ended
    assert {"lexer-1.txt", "lexer-2.txt"} <= web.files("main").keys()
