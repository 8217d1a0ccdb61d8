"""Looking at the queue and steering it, from comments and from a terminal."""

from datetime import UTC, datetime

import pytest
from prometheus_client import generate_latest

from stacktool.bot.cache import BotRepository, open_cache
from stacktool.bot.comments.syntax import near_miss
from stacktool.bot.run import run_tick
from stacktool.bot.server.monitor import Monitor
from stacktool.bot.server.scheduler import rest_after
from stacktool.errors import NotYet, UsageError
from stacktool.forge.protocol import RateLimit
from stacktool.policy.config import parse_policy
from stacktool.progress import Silent


def test_a_reader_sees_each_place_with_its_reason_and_when_it_should_land(
    bot, clone, origin, sandbox
):
    bot.use_batches(duration=1200)
    bot.ask(bot.pull_request("First"))
    bot.tick(status=4)
    sandbox.clock.advance(1200)
    clone("ann").submit("A", "B")
    bot.approve(2, 3)
    bot.ask(3)
    bot.ask(bot.pull_request("C", who="bob", approved=False))
    bot.tick(status=4)
    sandbox.clock.advance(300)
    origin.grant("dan", "read")
    dan = clone("dan")

    tested, waiting = dan.run("queue", "--json").json["entries"]
    shown = dan.run("queue").stdout
    assert dan.wrote_nothing()
    bot.ask(4, "queue", who="dan")
    bot.tick(status=4)

    assert (tested["changes"], tested["author"], [tested["trial"]]) == ([2, 3], "ann", bot.trials())
    assert tested["expected"] - sandbox.clock.now() == pytest.approx(900, abs=60)
    assert (waiting["place"], waiting["trial"], waiting["expected"]) == (2, None, None)
    for text in (shown, bot.reply(4)):
        assert "for #2 #3, by ann, waiting for 5m, expected at" in text
        assert "#4: It needs 1 approval" in text
    assert "no write access" in dan.run("queue", "pause", "-m", "Stop", status=3).stderr


def test_high_priority_goes_first_and_stops_no_running_trial(bot, origin):
    bot.use_batches(pending=True)
    bot.ask(bot.pull_request("A"))
    bot.tick(status=4)
    running = bot.trials()
    bot.ask(bot.pull_request("B"))
    bot.ask(bot.pull_request("Urgent"), "merge --priority high")

    bot.tick(status=4)
    assert bot.trials() == running
    assert "Place in the queue: 2." in bot.reply(3)
    assert "It waits its turn, while CI tests #1." in bot.reply(2)
    for status in (4, 4, 0):
        origin.finish_runs()
        bot.tick(status=status)

    assert bot.landed() == ["A (#1)", "Urgent (#3)", "B (#2)"]


def test_only_those_in_force_by_may_force(bot, sandbox):
    sandbox.add_team("acme/oncall", ["cat"])
    bot.configure(bot='force_by = ["@Ann", "acme/oncall", "acme/tpyo"]')
    for title, who in (("A", "ann"), ("B", "bob"), ("C", "cat")):
        bot.ask(bot.pull_request(title), "merge -f now", who=who)

    bot.tick()

    assert sorted(bot.landed()) == ["A (#1)", "C (#3)"]
    assert "leaves `merge -f` to Ann, acme/oncall and acme/tpyo" in bot.reply(2)


@pytest.mark.parametrize("way", ["terminal", "comment", "freeze"])
def test_a_hold_keeps_the_running_trial_and_lands_it_afterwards(bot, ann, origin, way):
    bot.use_batches('freeze_label = "freeze"', pending=True)
    bot.ask(bot.pull_request("A"))
    bot.tick(status=4)
    [trial] = bot.trials()
    tested = origin.tip(trial)
    hold, release = {
        "terminal": (
            lambda: ann.run("queue", "pause", "-m", "Deploying @all"),
            lambda: ann.run("queue", "resume"),
        ),
        "comment": (
            lambda: bot.ask(1, 'queue pause -m "Deploying @all"', who="ann"),
            lambda: bot.ask(1, "queue resume"),
        ),
        "freeze": (
            lambda: origin.open_issue("cat", "Release", labels=["freeze"]),
            lambda: origin.close(2, "cat"),
        ),
    }[way]

    hold()
    origin.finish_runs()
    bot.ask(1, "status")
    bot.tick(status=4)
    why = "the freeze in #2" if way == "freeze" else "ann paused the queue"
    assert (bot.landed(), bot.trials()) == ([], [trial])
    assert why in bot.replies(1)[0] and why in bot.reply(1) and "@all" not in bot.reply(1)
    assert why in " ".join(ann.run("queue").stdout.split())
    release()
    bot.tick()

    assert origin.tip("main") == tested


def test_a_scheduled_freeze_holds_until_its_end_and_lets_a_revert_through(bot, origin, sandbox):
    now = sandbox.clock.now()
    start, end = (f"{datetime.fromtimestamp(now + s, UTC):%a %H:%M}" for s in (-3600, 3600))
    bot.configure(bot=f'freezes.release = {{start = "{start}", end = "{end}", timezone = "UTC"}}')
    origin.merge(bot.pull_request("Old"), "cat")
    bot.ask(bot.pull_request("A"))
    bot.ask(1, "revert -m slow")

    bot.tick(status=4)
    assert bot.landed()[1:] == ['Revert "Old" (#3)']
    assert "held until the freeze `release` ends" in bot.reply(2)
    sandbox.clock.advance(3600)
    bot.tick()

    assert bot.landed()[2:] == ["A (#2)"]


def freeze(start, end, timezone="Europe/Berlin"):
    text = f'[bot.freezes.x]\nstart = "{start}"\nend = "{end}"\ntimezone = "{timezone}"\n'
    return parse_policy(text).bot.freezes["x"]


@pytest.mark.parametrize(
    ("start", "end", "moment", "ends"),
    [
        ("Fri 16:00", "Mon 08:00", "2031-03-28 14:59Z", None),
        # The clocks go forward on that Sunday.
        ("Fri 16:00", "monday 8:00", "2031-03-28 15:00Z", "2031-03-31 06:00Z"),
        ("Fri 16:00", "Mon 08:00", "2031-03-31 06:00Z", None),
        ("22:00", "06:00", "2031-01-02 01:00Z", "2031-01-02 05:00Z"),
        ("22:00", "06:00", "2031-01-02 12:00Z", None),
        ("2031-12-23 18:00", "2032-01-02", "2031-12-31 12:00Z", "2032-01-02 23:00Z"),
        ("2031-12-24", "2031-12-24", "2031-12-24 12:00Z", "2031-12-24 23:00Z"),
        ("2031-12-23 18:00", "2032-01-02", "2032-12-31 12:00Z", None),
    ],
)
def test_a_freeze_goes_by_the_wall_clock_of_its_time_zone(start, end, moment, ends):
    found = freeze(start, end).ends(datetime.fromisoformat(moment).timestamp())

    assert found == (ends and datetime.fromisoformat(ends))


@pytest.mark.parametrize(
    ("times", "complaint"),
    [
        (("Fry 16:00", "Mon 08:00"), ":2: `start` must be a time such as"),
        (("Fri 16:00", "25:00"), ":3: `end` must be a time such as"),
        (("Fri 16:00", "08:00"), ":3: `start` and `end` must be written in the same form"),
        (("2031-02-01", "2031-01-01"), ":3: `end` must come after"),
        (("22:00", "06:00", "Berlin"), ":4: `timezone` must name a time zone"),
        (("22:00", "06:00", "Europe"), ":4: `timezone` must name a time zone"),
        (("22:00", "06:00", ""), ":4: `timezone` must name a time zone"),
    ],
)
def test_a_mistyped_freeze_is_refused_with_its_line(times, complaint):
    with pytest.raises(UsageError, match=complaint):
        freeze(*times)


def ticking(bot, sandbox):
    """The bot runs once the terminal has begun to look for its reply."""
    sandbox.trap(
        lambda call: bot.start(*bot.arguments).communicate(),
        match=lambda call: call.user == "ann" and not call.writes and "/comments" in call.path,
        skip=2,
        times=2,
    )


def test_land_gives_the_bot_its_command_once_and_follows_it(bot, clone, origin, sandbox):
    bot.configure('via = "bot"')
    ann = clone("ann")
    ann.submit("A", "B")
    bot.approve(1, 2)
    assert "stacktool land 2  to have the bot land" in ann.run("status").stdout
    assert "Will ask the bot to merge 2 pull requests" in ann.run("land", "--dry-run").stdout
    assert "--no-bot" in ann.run("land", "--method", "push", status=2).stderr
    assert "The request is still active" in ann.run("land", "--timeout", "5s", status=4).stderr

    ticking(bot, sandbox)
    run = ann.run("land", "--json")

    assert [change["status"] for change in run.json["changes"]] == ["landed", "landed"]
    assert bot.landed() == ["A (#1)", "B (#2)"]
    assert [one.body for one in origin.pulls[2].comments][:-1] == ["@stacktool merge"]


def test_land_passes_on_why_the_bot_gave_up_and_believes_no_stranger(bot, ann, origin, sandbox):
    ann.submit("A")
    origin.report_check(origin.pulls[1].head_sha, "unit_tests", "failure")
    ann.run("land", "--bot", "--timeout", "1s", status=4)
    command = origin.pulls[1].comments[-1]
    origin.comment(1, "stranger", f"<!-- stacktool:reply {command.id} final -->\nNo.")
    ticking(bot, sandbox)

    run = ann.run("land", "--bot", status=3)

    assert "#1: The check `unit_tests` failed." in run.stderr


def test_land_says_when_no_bot_answers(bot, ann):
    ann.submit("A")

    assert "the bot has not answered on #1" in ann.run("land", "--bot", status=4).stderr


@pytest.mark.parametrize("ending", ["timeout", "deleted", "objection"])
def test_a_request_that_ends_also_leaves_githubs_own_queue(bot, origin, sandbox, ending):
    origin.add_ruleset("main", pull_request=True, merge_queue="squash")
    origin.settings.queue_paused = True
    command = bot.ask(bot.pull_request("A"))
    bot.tick(status=4)
    assert len(origin.queue) == 1

    if ending == "timeout":
        sandbox.clock.advance(5 * 3600)
    elif ending == "deleted":
        origin.delete_comment(command, "bob")
    else:
        origin.review(1, "bob", "CHANGES_REQUESTED")
    bot.tick()

    assert (len(origin.queue), bot.landed()) == (0, [])


@pytest.mark.parametrize(
    ("body", "meant"),
    [
        ("@stacktool: merge -i", "merge -i"),
        ("@StackTool, rebase", "rebase"),
        ("LGTM! @stacktool merge", "merge"),
        ("Thanks @stacktool, please merge", "merge"),
        ("@stacktol merge", "merge"),
        ("@stacktool-dev merge", None),
        ("@stacktool2 merge", None),
        ("I like @stacktool a lot", None),
        ("Type `@stacktool merge` to land", None),
        ("> @stacktool: merge", None),
        ("```\nso @stacktool merge\n```", None),
    ],
)
def test_a_near_miss_is_told_from_talk_about_the_bot(body, meant):
    assert near_miss(body, "stacktool") == meant


def test_the_metrics_count_depth_ejections_and_runs(bot, origin, tmp_path, monkeypatch):
    bot.use_batches()
    bot.ask(bot.pull_request("Bad", {"bug": "!\n"}))
    bot.ask(bot.pull_request("Unreviewed", approved=False))
    monkeypatch.setenv("STACKTOOL_TOKEN", bot.user.token)
    monitor = Monitor()

    for _ in range(7):
        origin.start_runs()
        cache = open_cache(BotRepository(origin.clone_url, tmp_path), Silent())
        with cache as context, pytest.raises(NotYet) as waiting:
            run_tick(context)
        monitor.record("r", waiting.value.result, failed=False)

    def value(name, **labels):
        return monitor.registry.get_sample_value(f"stacktool_{name}", {"repository": "r", **labels})

    assert (value("queue_depth"), value("ejections_total", cause="batch-failed")) == (1, 1)
    assert value("ci_runs_total") == sum(run.event == "push" for run in origin.runs)
    assert value("queue_oldest_wait_seconds") > 0 < value("rate_limit_remaining") < 5000
    monitor.keep_only(set())
    assert b"stacktool_queue_depth{" not in generate_latest(monitor.registry)


@pytest.mark.parametrize("cost", [6, 60, 400])
def test_the_server_slows_down_so_that_the_rate_limit_lasts_the_hour(cost):
    now, remaining, ticks = 0, 5000, []
    while now < 3600:
        remaining -= cost
        ticks.append(now)
        now += max(2, rest_after(RateLimit(5000, remaining, 3600, cost), now))

    assert remaining >= 0
    assert ticks[1] == 2 and ticks[-1] > 2700
