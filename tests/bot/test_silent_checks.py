"""The bot lands nothing before CI has spoken, and sees to it that CI can."""

import pytest

from stacktool.policy.expected_checks import PATIENCE
from tools.harness.bot import QUEUE


def run_for_hours(bot, ticks=24):
    for _ in range(ticks):
        if not bot.tick(status=None).status:
            return
        bot.sandbox.clock.advance(900)


def test_under_the_starter_policy_nothing_lands_before_its_ci_has_begun(bot, origin):
    origin.commit_workflow("test", delay=60, verdict=lambda files: "bug" not in files)
    bot.switch_on()
    bot.is_hasty = True
    bot.ask(bot.pull_request("Bad", {"bug": "x\n"}))

    bot.tick(status=4)
    assert "The workflow `test` has not started" in bot.reply(1)

    run_for_hours(bot)
    assert "`test` failed" in bot.reply(1)


def test_a_usual_check_that_never_comes_holds_a_request_only_for_minutes(bot, origin, sandbox):
    origin.report_status(origin.pulls[bot.pull_request("First")].head_sha, "outside")
    origin.merge(1, "cat")
    bot.ask(bot.pull_request("Second"))
    bot.tick(status=4)

    sandbox.clock.advance(PATIENCE)
    bot.tick()

    assert "`outside` was expected, but has not run" in bot.reply(2)


def test_a_job_that_failed_its_retry_ends_the_request(bot, origin):
    bot.configure("", 'retry = ["test"]')
    origin.add_workflow("test", verdict=lambda files: False, delay=0)
    bot.is_hasty = True
    bot.ask(bot.pull_request("A"))

    bot.tick(status=4)
    bot.tick(status=4)
    run_for_hours(bot, ticks=3)

    assert (len(origin.runs), bot.landed()) == (2, [])
    assert "`test` failed" in bot.reply(1)


@pytest.mark.parametrize("paths", [None, ["**"], ["bug", "Good.txt"]])
def test_a_bad_change_is_ejected_where_ci_has_a_path_filter(bot, paths):
    bot.use_batches(paths=paths)
    bot.ask(bot.pull_request("Bad", {"bug": "x\n"}))
    bot.ask(bot.pull_request("Good"))

    run_for_hours(bot)

    assert bot.landed() == ["Good (#2)"]
    assert "fails on top of main" in bot.reply(1)


def test_no_marker_in_a_title_or_description_switches_off_a_batch(bot, origin):
    bot.use_batches()
    bot.pull_request("A", body="* 1a2b3c4 Release 2.0.1 [skip ci]")
    origin.edit(bot.pull_request("B"), "ann", title="B [ci skip]")
    for number in (1, 2):
        bot.ask(number)

    bot.drain()

    assert bot.landed() == ["A (#1)", "B (ci skip) (#2)"]


def test_a_batch_on_which_every_job_was_skipped_does_not_land(bot, origin):
    bot.configure('required_checks = ["test"]', 'queue = "batch"')
    origin.add_workflow("test")
    origin.add_workflow("test", on=["push"], branches=[QUEUE], verdict=lambda files: "skipped")
    bot.ask(bot.pull_request("A"))

    run_for_hours(bot, ticks=4)

    assert bot.landed() == []
    assert "have not begun" in bot.reply(1)
