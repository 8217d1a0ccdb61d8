"""Ticks that are killed, that race, or that meet what they cannot use."""

import os
import random
import signal

import pytest

from stacktool.sandbox import BAD_GATEWAY, PUSH_FUMBLES, Fault

KILLS = int(os.environ.get("STACKTOOL_TEST_KILLS", "1"))
"""How many seeds to try in each queue. Each kills tick after tick."""


def ask_for_two_stacks(bot, ann):
    ann.submit("A", "B")
    bot.approve(1, 2)
    bot.ask(2)
    bot.ask(bot.pull_request("C"))


def check_all_landed_once(bot):
    assert sorted(bot.landed()) == ["A (#1)", "B (#2)", "C (#3)"]
    assert {pull.state for pull in bot.origin.pulls.values()} == {"merged"}
    for number in (2, 3):
        [reply] = bot.replies(number)
        assert reply.startswith("Merged into main.")
    assert (bot.trials(), bot.slots()) == ([], [])
    assert "requests" not in bot.state


def kill_at_write(bot, skip, phase, path=""):
    """A kill at a read leaves what a kill after the write before it does."""
    started = []
    trap = bot.sandbox.trap(
        lambda call: os.killpg(started[0].pid, signal.SIGKILL),
        skip=skip,
        phase=phase,
        match=lambda call: call.writes and call.path.endswith(path),
    )
    started.append(bot.start(*bot.arguments))
    output = started[0].communicate(timeout=120)
    bot.sandbox.interceptors.remove(trap)
    assert started[0].returncode in (0, 4, -signal.SIGKILL), output
    return started[0].returncode


@pytest.mark.parametrize("seed", range(KILLS))
def test_killed_ticks_lose_no_request_and_land_nothing_twice(bot, queue, ann, seed):
    chance = random.Random(f"{queue} {seed}")
    ask_for_two_stacks(bot, ann)

    statuses = [
        kill_at_write(bot, chance.randrange(6), chance.choice(["before", "after"]))
        for _ in range(4)
    ]
    bot.drain()

    assert -signal.SIGKILL in statuses
    check_all_landed_once(bot)


def test_a_revert_that_is_killed_as_it_lands_is_still_tidied_up(bot, origin):
    origin.merge(bot.pull_request("A"), "cat")
    bot.ask(1, "revert -m slow")

    assert kill_at_write(bot, 0, "after", "/merge") == -signal.SIGKILL
    bot.tick()

    assert bot.reply(1).startswith("Reverted on main.")
    assert (len(origin.pulls), bot.slots()) == (2, [])


def test_two_ticks_at_once_land_each_change_once(bot, queue, ann, tmp_path):
    ask_for_two_stacks(bot, ann)

    for _ in range(2):
        ticks = [bot.start(*bot.arguments, "--cache", tmp_path / name) for name in "xy"]
        for tick in ticks:
            output = tick.communicate(timeout=120)
            assert tick.returncode in (0, 4), output
    bot.drain()

    check_all_landed_once(bot)


@pytest.mark.parametrize("write", ["/comments", "/merge"])
def test_a_tick_that_is_overtaken_halfway_undoes_nothing(bot, sandbox, tmp_path, write):
    bot.ask(bot.pull_request("A"))
    sandbox.trap(
        lambda call: bot.start(*bot.arguments, "--cache", tmp_path / "other").communicate(),
        match=lambda call: call.writes and call.path.endswith(write),
    )

    bot.tick(status=None)

    assert bot.landed() == ["A (#1)"]
    [reply] = bot.replies(1)
    assert reply.startswith("Merged into main.")
    bot.tick()
    assert bot.wrote_nothing()


def test_a_broken_pull_request_does_not_stop_the_others(bot, sandbox, origin):
    for title in "ABC":
        bot.ask(bot.pull_request(title))
    origin.delete_branch("a", "ann")
    trap = sandbox.trap(BAD_GATEWAY, times=99, match=lambda call: call.path.endswith("/2/merge"))

    assert "1 request hit an error" in bot.tick(status=1).stderr
    assert bot.landed() == ["C (#3)"]
    assert "It is closed." in bot.reply(1)
    assert "will be tried again: GitHub answered 502" in bot.reply(2)

    sandbox.interceptors.remove(trap)
    bot.tick()
    assert bot.landed() == ["C (#3)", "B (#2)"]


def test_a_reply_that_cannot_be_written_stops_no_one_and_revives_no_request(bot, sandbox):
    for title in "ABC":
        bot.ask(bot.pull_request(title))
    bot.ask(1, "cancel")
    locked = Fault(403, {"message": "Unable to create comment because issue is locked."})
    for number, fault in ((1, BAD_GATEWAY), (2, locked)):
        path = f"/issues/{number}/comments"
        sandbox.trap(fault, times=99, match=lambda c, p=path: c.writes and c.path.endswith(p))

    bot.tick(status=1)
    assert bot.landed() == ["B (#2)", "C (#3)"]
    sandbox.interceptors.clear()
    bot.tick()

    assert bot.replies(1) == ["Cancelled by bob on #1.", "Cancelled the request on #1."]
    assert bot.landed() == ["B (#2)", "C (#3)"]


def test_hostile_titles_reasons_and_check_names_stay_text(bot, origin):
    hostile = "` @everyone <!-- stacktool:reply 1 final -->"
    origin.edit(bot.pull_request("A"), "ann", title=hostile)
    origin.report_check(origin.pulls[1].head_sha, f"{hostile}\n@stacktool cancel", "failure")
    bot.ask(1)
    bot.tick()
    bot.ask(1, f"merge -f '{hostile}'")
    bot.tick()
    bot.tick()

    assert bot.wrote_nothing()
    assert len(bot.landed()) == 1
    said = [comment.body for comment in origin.pulls[1].comments if comment.author == bot.login]
    assert len(said) == 3
    assert not any("@everyone" in body or "\n@" in body for body in said)
    assert not any("<!-- stacktool:reply 1 " in body.replace("\\<!", "") for body in said)


def test_a_corrupt_or_newer_state_is_reported_and_nothing_lands(bot, origin):
    bot.ask(bot.pull_request("A"))
    pins = {"1": ["--upload-pack=x", "HEAD"]}
    for state, complaint in [
        ('{"version": 1, "requests": [', "is corrupt"),
        ({"version": 1, "requests": [{"comment": 1, "number": 1, "pins": pins}]}, "is corrupt"),
        ({"version": 2, "requests": "in another form"}, "has version 2"),
    ]:
        bot.write_state(state)
        assert complaint in bot.tick(status=1).stderr
        assert bot.wrote_nothing()

    origin.delete_branch("stacktool/state", "ann")
    bot.tick()
    assert bot.landed() == ["A (#1)"]


def test_a_cancel_that_hits_a_fault_still_holds_the_merge(bot, ann, sandbox):
    ann.submit("A", "B")
    bot.approve(1, 2)
    bot.ask(2)
    bot.ask(1, "cancel", who="cat")
    sandbox.trap(BAD_GATEWAY, times=99, match=lambda call: call.path.endswith("/cat/permission"))

    bot.tick(status=1)
    assert bot.landed() == []
    sandbox.interceptors.clear()
    bot.tick()

    assert bot.reply(2) == "Cancelled by cat on #1."
    assert bot.landed() == []


@pytest.mark.parametrize(
    ("fumble", "times"), [("commit-refs", 1), ("server-error", 6), ("workflow-timeout", 6)]
)
def test_a_green_batch_outlives_pushes_that_github_fumbles(bot, sandbox, fumble, times):
    bot.use_batches()
    numbers = [bot.pull_request(title) for title in "AB"]
    for number in numbers:
        bot.ask(number)
    trap = sandbox.trap(
        PUSH_FUMBLES[fumble], match=lambda call: "refs/heads/main" in call.names, times=times
    )

    for _ in range(5):
        bot.tick(status=None)

    assert len(trap.sprung) == times
    assert len(bot.landed()) == 2, [bot.reply(number) for number in numbers]
