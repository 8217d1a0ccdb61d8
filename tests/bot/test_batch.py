"""The batch queue, against CI that sees exactly the commits which the bot pushes."""

import random

import pytest

from stacktool.bot.queue.plan import Eject, Line, Odds, decide
from tools.bench.bot_queue import FLAKY, in_batches, one_at_a_time


def trunk_was_always_green(bot):
    green = {run.sha for run in bot.origin.runs if run.conclusion == "success"}
    moves = [u.new for u in bot.origin.ref_log if u.branch == "main" and u.who == bot.login]
    return moves and set(moves) <= green


@pytest.mark.parametrize("parallel", [1, 3])
def test_a_red_batch_is_bisected_and_the_culprit_takes_what_stands_on_it(
    bot, clone, origin, parallel
):
    bot.use_batches(f"parallel = {parallel}")
    ann = clone("ann")
    ann.commit("A")
    ann.commit("B", {"bug": "!\n"})
    ann.submit("C")
    bot.approve(1, 2, 3)
    bot.ask(3)
    bot.ask(bot.pull_request("D"))

    bot.drain()

    assert bot.landed() == ["A (#1)", "D (#4)"]
    assert trunk_was_always_green(bot)
    assert [pull.state for pull in origin.pulls.values()] == ["merged", "open", "open", "merged"]
    runs = [run for run in origin.runs if run.branch.startswith("stacktool/queue/2-")]
    failure = next(run for run in runs if run.sha == runs[-1].sha)
    assert f"#2 fails on top of main, as {failure.sha[:12]}.\n\n* #1 has landed." in bot.reply(3)
    assert failure.check.details_url in bot.reply(3)
    assert origin.pulls[2].base == "main"
    assert bot.trials() == []


def test_the_batch_is_rebuilt_when_trunk_moves_and_not_for_one_more_approval(bot, origin):
    bot.use_batches(pending=True)
    bot.ask(bot.pull_request("A"))
    bot.ask(bot.pull_request("B"))
    bot.tick(status=4)
    [first] = bot.trials()
    origin.review(1, "bob")
    bot.tick(status=4)
    assert bot.trials() == [first]

    origin.finish_runs()
    origin.commit("main", "cat", {"news.txt": "news\n"}, "News")
    bot.tick(status=4)
    assert bot.landed() == ["News"]
    assert bot.trials() != [first]
    origin.finish_runs()
    bot.tick()

    assert bot.landed() == ["News", "A (#1)", "B (#2)"]
    assert trunk_was_always_green(bot)


def test_a_change_that_conflicts_with_one_ahead_waits_for_the_outcome(bot):
    bot.use_batches()
    bot.ask(bot.pull_request("A", {"same.txt": "a\n"}))
    bot.ask(bot.pull_request("B", {"same.txt": "b\n"}))

    bot.tick(status=4)
    assert "conflicts with a change that is ahead" in bot.reply(2)
    bot.tick()

    assert bot.landed() == ["A (#1)"]
    assert "It conflicts with main in same.txt." in bot.reply(2)


def test_the_trial_stands_in_for_checks_that_never_see_an_upper_change(bot, ann, origin):
    bot.configure(bot='queue = "batch"')
    origin.add_ruleset("main", checks=["test"])
    origin.add_workflow("test", on=["pull_request", "push"], branches=["main", "stacktool/queue/*"])
    ann.submit("A", "B")
    bot.approve(1, 2)
    bot.ask(2)

    bot.drain()

    assert bot.landed() == ["A (#1)", "B (#2)"]


def test_without_a_required_check_nothing_lands_untested(bot):
    bot.configure(bot='queue = "batch"')
    bot.ask(bot.pull_request("A"))

    bot.tick()

    assert "no required check" in bot.reply(1)
    assert bot.landed() == []


def test_a_trunk_that_refuses_the_push_is_explained(bot, origin):
    bot.use_batches()
    origin.add_ruleset("main", pull_request=True)
    bot.ask(bot.pull_request("A"))

    bot.drain()

    assert "the bot may not push to main" in bot.reply(1)
    assert "through a pull request" in bot.reply(1)


def test_what_is_in_githubs_own_queue_is_not_pushed_as_well(bot, clone, origin):
    bot.use_batches()
    origin.add_ruleset("main", pull_request=True, merge_queue="squash", bypass=[bot.login])
    origin.settings.queue_paused = True
    bot.pull_request("A")
    clone("bob").run("land", "1", status=4)
    bot.ask(1)

    bot.tick()

    assert "would land it a second time" in bot.reply(1)


def test_batches_shrink_as_failures_mount():
    records = (Odds(good=200), Odds(good=95, bad=5), Odds(good=10, bad=30))
    assert [decide(Line(100), 1, record).trials for record in records] == [{64}, {14}, {1}]


@pytest.mark.parametrize(("parallel", "gain"), [(1, 3), (4, 6)])
def test_the_queue_outruns_testing_one_change_at_a_time(parallel, gain):
    """Each simulation also checks that trunk is never red."""
    seeds = range(5)
    plain = [one_at_a_time(random.Random(seed)) for seed in seeds]
    steady, flaky = (
        [in_batches(random.Random(seed), parallel, rate) for seed in seeds] for rate in (0, FLAKY)
    )

    def hours(runs):
        return sum(run.hours for run in runs)

    assert [run.landed for run in steady] == [run.landed for run in plain]
    assert hours(plain) / hours(steady) >= gain
    assert hours(flaky) <= 2 * hours(steady)
    assert sum(run.wronged for run in flaky) <= 2 * len(seeds)


def test_the_flakier_the_check_the_more_red_runs_it_takes_to_eject():
    def runs_needed(check):
        lines = (Line(1, failures={1: [check] * count}) for count in range(1, 20))
        return next(n for n, line in enumerate(lines, 1) if decide(line, 1, Odds()) == Eject())

    assert [runs_needed(check) for check in (Odds(200), Odds(85, 15), Odds(60, 40))] == [1, 4, 9]
