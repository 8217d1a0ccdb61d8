"""One silent check, or one broken change, does not hold up the batch queue."""

import pytest

from tools.harness.bot import POLICY


def trial_runs(origin):
    return [run for run in origin.runs if run.event == "push"]


def require_a_cla(bot, origin, setting="", **cla):
    bot.use_batches(setting, duration=120)
    origin.add_workflow("cla", **cla)
    origin.add_ruleset("main", checks=["cla", "test"], bypass=["mergebot"])


def test_a_check_that_never_reports_on_a_trial_is_named_with_a_remedy_that_works(
    bot, origin, sandbox
):
    require_a_cla(bot, origin)
    bot.ask(bot.pull_request("A"))
    bot.tick(status=4)
    bot.tick(status=4)
    assert "cla" not in bot.reply(1)

    sandbox.clock.advance(130)
    bot.tick(status=4)
    assert "`cla` holds up the batch: it has never run on the queue" in bot.reply(1)
    assert 'set `batch_checks = ["test"]` under' in bot.reply(1)
    bot.tick(status=4)
    assert bot.wrote_nothing()

    mended = origin.files("main")[POLICY] + 'batch_checks = ["test"]\n'
    bot.ask(bot.pull_request("Mend", {POLICY: mended}), "merge -f stalled")
    origin.workflows[1].duration = 0
    bot.drain()
    assert bot.landed() == ["Mend (#2)", "A (#1)"]


@pytest.mark.parametrize("command", ["merge", "revert -m wrong"])
def test_a_check_that_a_batch_does_not_need_still_has_to_pass_on_the_pull_request(
    bot, origin, command
):
    bot.pull_request("A")
    if command != "merge":
        origin.merge(1, "cat")
    require_a_cla(bot, origin, 'batch_checks = ["test"]', pending=True)
    origin.workflows[1].duration = 0
    origin.report_check(origin.pulls[1].head_sha, "test", "success")
    bot.ask(1, command)

    bot.settle()

    assert (bot.landed(), bot.trials()) == ([], [])
    assert "`cla`" in bot.reply(1)


@pytest.mark.parametrize("culprit", "ABC")
def test_the_innocent_land_within_four_runs_and_blame_is_confirmed_afterwards(bot, origin, culprit):
    bot.use_batches()
    for title in "ABC":
        bot.ask(bot.pull_request(title, {"bug": "!\n"} if title == culprit else None))
    number = "ABC".index(culprit) + 1

    for _ in range(5):
        origin.start_runs()
        runs = len(trial_runs(origin))
        bot.tick(status=4)
        if len(bot.landed()) == 2:
            break
    assert [title[0] for title in bot.landed()] == [x for x in "ABC" if x != culprit]
    assert runs <= 4
    assert ("was set aside" in bot.reply(number)) == (culprit != "C")
    bot.drain()

    assert f"#{number} fails on top of main" in bot.reply(number)
    last = trial_runs(origin)[-1]
    assert (last.conclusion, origin.objects.commit(last.sha).parents[0]) == (
        "failure",
        origin.tip("main"),
    )


def test_a_change_that_was_set_aside_for_two_flakes_lands_after_the_others(bot):
    outcomes = iter([False, False, False])
    bot.use_batches(verdict=lambda files: "A.txt" not in files or next(outcomes, True))
    for title in "AB":
        bot.ask(bot.pull_request(title))

    bot.drain()

    assert bot.landed() == ["B (#2)", "A (#1)"]
