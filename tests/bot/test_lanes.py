"""Lanes of the batch queue: changes that share none are tested side by side."""

import json

import pytest
from prometheus_client import generate_latest

from stacktool.bot.cache import BotRepository, open_cache
from stacktool.bot.queue.plan import Eject, Line, Odds, decide
from stacktool.bot.queue.schedule import Candidate, decide_all, form_lines
from stacktool.bot.run import run_tick
from stacktool.bot.server.monitor import Monitor
from stacktool.errors import NotYet, UsageError
from stacktool.policy.config import parse_policy
from stacktool.policy.lanes import Lanes
from stacktool.progress import Silent
from stacktool.stack.pulls import RequiredCheck, TrunkRules
from stacktool.workspace.trunk_files import RULE_FILES
from tools.bench.bot_lanes import measure
from tools.harness.bot import POLICY


def enqueue(bot, title, *paths, command="merge"):
    bot.ask(bot.pull_request(title, dict.fromkeys(paths, f"{title}\n")), command)


def under_test(bot):
    """Each trial's branch without its prefix and commit, such as `docs/2`."""
    return sorted(name.removeprefix("stacktool/queue/").partition("-")[0] for name in bot.trials())


def finish(origin, check):
    origin.start_runs()
    for run in [run for run in origin.runs if run.name == check]:
        run.finish()


def test_the_docs_do_not_wait_for_the_server_whose_trial_stays_good(bot, ann, origin, tmp_path):
    bot.use_lanes(pending=True)
    enqueue(bot, "Slow", "server/a")
    enqueue(bot, "Typo", "docs/a")
    bot.tick(status=4)
    assert under_test(bot) == ["docs/2", "server/1"]

    finish(origin, "docs")
    bot.tick(status=4)
    assert (bot.landed(), under_test(bot)) == (["Typo (#2)"], ["server/1"])
    shown, queue = ann.run("queue").stdout, ann.run("queue", "--json").json
    assert "server  1 request, 1 test running" in shown and "by ann, in server," in shown
    assert [(x["name"], x["waiting"], x["trials"]) for x in queue["lanes"]] == [
        ("docs", 0, []),
        ("server", 1, bot.trials()),
    ]
    finish(origin, "server")
    bot.tick("--cache", tmp_path / "another-runner")

    assert bot.landed() == ["Typo (#2)", "Slow (#1)"]
    assert {"docs/a", "server/a"} <= origin.files("main").keys()
    assert sorted(run.name for run in origin.runs if run.event == "push") == ["docs", "server"]
    assert [pull.state for pull in origin.pulls.values()] == ["merged", "merged"]


@pytest.mark.parametrize("path", ["server/b", "Makefile", "docs/CODEOWNERS"])
def test_a_trial_starts_over_when_trunk_moves_in_its_lane(bot, origin, path):
    bot.use_lanes()
    enqueue(bot, "Slow", "server/a")
    bot.tick(status=4)
    before = bot.trials()

    origin.commit("main", "cat", {path: "# News\n"}, "News")
    bot.tick(status=4)

    assert bot.landed() == ["News"]
    assert bot.trials() != before
    assert "Its test has started over 1 time" in bot.reply(1)


def test_a_wide_change_waits_for_both_its_lanes_and_no_later_one_passes_it(bot, origin):
    bot.use_lanes("parallel = 3", pending=True)
    enqueue(bot, "Docs", "docs/a")
    enqueue(bot, "Server", "server/a")
    enqueue(bot, "Wide", "docs/b", "server/b")
    enqueue(bot, "Late", "docs/c")
    bot.tick(status=4)
    assert "behind earlier changes that share a lane" in bot.reply(4)

    for _ in range(2):
        finish(origin, "docs")
        bot.tick(status=4)
    assert bot.landed() == ["Docs (#1)"]
    finish(origin, "server")
    bot.drain()

    assert bot.landed() == ["Docs (#1)", "Server (#2)", "Wide (#3)", "Late (#4)"]


def test_a_change_is_in_the_lanes_below_it_and_in_both_of_a_rename(bot, clone, origin):
    origin.commit("main", "cat", {"web/page": "text\n" * 9})
    bot.use_lanes(lanes=("docs", "server", "web"), pending=True)
    ann = clone("ann")
    ann.commit("Server", {"server/a": "a\n"})
    ann.commit("Docs", {"docs/a": "a\n"})
    ann.run("submit")
    bot.approve(1, 2)
    bot.ask(2)
    bot.ask(bot.pull_request("Move", {"web/page": None, "docs/page": "text\n" * 9}))

    bot.tick(status=4)

    entries = ann.run("queue", "--json").json["entries"]
    assert [entry["lanes"] for entry in entries] == [["docs", "server"], ["docs", "web"]]


def test_a_patch_that_trunk_has_moved_to_another_lane_needs_that_lanes_checks(bot, origin):
    text = "".join(f"{number}\n" for number in range(20))
    origin.commit("main", "cat", {"docs/a": text})
    bot.use_lanes(pending=True)
    bot.ask(bot.pull_request("Edit", {"docs/a": text + "more\n"}))
    origin.commit("main", "cat", {"docs/a": None, "server/a": text}, "Move")

    bot.tick(status=4)

    assert under_test(bot) == ["docs/server/1"]


def test_a_red_trunk_holds_only_the_lane_whose_check_is_red(bot, origin, tmp_path, monkeypatch):
    bot.use_lanes()
    origin.commit("main", "cat", {"docs/bug": "!\n"}, "Break the docs")
    origin.report_check("main", "docs", "failure", workflow="docs")
    enqueue(bot, "Wide", "docs/a", "server/a")
    enqueue(bot, "Server", "server/b")
    for _ in range(3):
        bot.tick(status=4)
    assert bot.landed()[1:] == ["Server (#2)"]
    assert "It is held, since main fails by itself in the lane `docs`." in bot.reply(1)

    monkeypatch.setenv("STACKTOOL_TOKEN", bot.user.token)
    cache = open_cache(BotRepository(origin.clone_url, tmp_path / "cache"), Silent())
    with cache as context, pytest.raises(NotYet) as waiting:
        run_tick(context)
    monitor = Monitor()
    monitor.record("r", waiting.value.result, failed=False)
    metrics = generate_latest(monitor.registry).decode()
    for sample in ('red{lane="docs"', 'depth{lane="server"'):
        assert f'stacktool_lane_{sample},repository="r"}} 1.0' in metrics
    assert 'stacktool_lane_red{lane="server",repository="r"} 0.0' in metrics
    monitor.keep_only(set())
    assert b"lane=" not in generate_latest(monitor.registry)

    bot.ask(bot.pull_request("Mend", {"docs/bug": None}), "merge --priority high")
    bot.drain()
    assert bot.landed()[2:] == ["Mend (#3)", "Wide (#1)"]


def test_a_bad_change_is_ejected_while_trunk_keeps_moving_in_another_lane(bot, origin):
    bot.use_lanes('parallel = 2\nretry = ["server"]')
    enqueue(bot, "Bad", "server/bug")

    for number in range(9):
        origin.commit("main", "cat", {f"docs/{number}": "x\n"})
        if not bot.tick(status=None).status:
            break

    assert "#1 fails on top of main" in bot.reply(1)


def test_lanes_share_the_runners_and_a_revert_takes_one(bot, origin):
    bot.use_lanes("parallel = 1", pending=True)
    origin.merge(bot.pull_request("Old", {"docs/old": "x\n"}), "cat")
    enqueue(bot, "Server", "server/a")
    enqueue(bot, "Docs", "docs/a")
    bot.tick(status=4)
    assert under_test(bot) == ["server/2"]
    assert "It waits for one of the CI runs in other lanes to end." in bot.reply(3)

    bot.ask(1, "revert -m wrong")
    bot.tick(status=4)

    assert [name.partition("/")[0] for name in under_test(bot)] == ["docs"]


def test_owners_that_land_from_one_lane_hold_a_change_in_another(bot):
    bot.use_lanes(land="code_owners = true")
    bot.ask(bot.pull_request("Own", {"docs/CODEOWNERS": "/server/ @bob\n"}))
    enqueue(bot, "Server", "server/a")

    bot.settle()

    assert bot.landed() == ["Own (#1)"]
    assert "No code owner of server/a" in bot.reply(2)


def test_a_trial_does_not_stand_in_for_a_required_check_of_another_lane(bot, clone, origin):
    bot.use_lanes()
    origin.add_workflow("audit", branches=["main"])
    origin.add_ruleset("main", checks=["audit"], bypass=["mergebot"])
    ann = clone("ann")
    for title in "AB":
        ann.commit(title, {f"docs/{title}": "x\n"})
    ann.run("submit")
    bot.approve(1, 2)
    bot.ask(2)

    bot.settle()

    assert bot.landed() == []
    assert "#2: The required check `audit` has not reported." in bot.reply(2)


@pytest.mark.parametrize("forgery", ["fewer lanes", "a file of its own"])
def test_a_forged_state_lands_nothing_that_its_lanes_have_not_tested(bot, origin, forgery):
    bot.use_lanes(pending=True)
    enqueue(bot, "A", "server/a", *(["docs/a"] if forgery == "fewer lanes" else []))
    bot.tick(status=4)
    state = bot.state
    [entry] = state["batch"]
    if forgery == "fewer lanes":
        entry["lanes"] = ["server"]
    else:
        message = origin.objects.commit(entry["commit"]).message
        origin.commit("fake", "ann", {"server/a": "A\n", "docs/conftest.py": "pass\n"}, message)
        entry["commit"] = origin.tip("fake")
    bot.write_state(json.dumps(state))
    origin.report_check(entry["commit"], "server", "success", workflow="server")

    bot.tick(status=4)

    assert bot.landed() == []


def test_doctor_names_the_folders_that_no_lane_covers(bot, clone, origin):
    files = ["docs/a", "web/a", "lib/a", "README"]
    origin.commit("main", "cat", dict.fromkeys(files, "x\n"))
    bot.use_lanes()

    findings = clone("ann").run("doctor", "--json").json["findings"]

    assert [one["text"] for one in findings if one["check"] == "lanes"] == [
        "no lane covers lib/ or web/, so a change there is in all lanes",
        "the lane server has no file on trunk",
    ]


DOCS = '[bot.lanes.docs]\npaths = ["docs/", "**/*.md", "!api.md"]\nchecks = ["docs"]\n'


def lanes_of(rules):
    return Lanes(parse_policy(f'[land]\nrequired_checks = ["test"]\n{DOCS}'), rules, RULE_FILES)


@pytest.mark.parametrize(
    ("paths", "checks"),
    [
        (["docs/a/b", "README.md"], {"docs"}),
        (["docs/a", "main.py"], {"docs", "test"}),
        (["api.md"], {"docs", "test"}),
        (["docs/CODEOWNERS"], {"docs", "test"}),
    ],
)
def test_a_file_outside_the_lanes_needs_every_check(paths, checks):
    lanes = lanes_of(TrunkRules())

    assert {*lanes.demands(lanes.of(paths)).by_policy} == checks


def test_a_lane_keeps_trunks_rules_on_who_reports_a_check_and_on_being_up_to_date():
    pinned = RequiredCheck("docs", app_id=7)
    loose, strict = (lanes_of(TrunkRules(checks=(pinned,), strict=x)) for x in (False, True))

    assert loose.demands(loose.of(["docs/a"])).by_trunk == [pinned]
    assert strict.of(["docs/a"]) == strict.all


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[bot.lanes.docs]\npaths = ["docs/**"]', ":1: `docs` lacks the key `checks`"),
        ('[bot.lanes.docs]\npaths = ["a"]\nchecks = []', ":3: `checks` must be a list of one or"),
        ('[bot.lanes."a b"]\npaths = ["a"]\nchecks = ["a"]', ":1: the name of a lane must be"),
        ("[bot]\nbatch_checks = []", ":2: `batch_checks` must be a list of one or more"),
    ],
)
def test_a_mistyped_lane_is_refused_with_its_line(text, complaint):
    with pytest.raises(UsageError, match=f"{POLICY}{complaint}"):
        parse_policy(text)


def test_a_change_that_waits_for_two_lanes_holds_up_no_third():
    queue = [
        Candidate(n, frozenset(lanes)) for n, lanes in enumerate(["a", "b", "ab", "a", "c"], 1)
    ]

    assert [line.numbers for line in form_lines(queue, frozenset())] == [(1,), (2,), (5,)]


def test_a_second_bad_change_in_another_lane_neither_shields_nor_incriminates_the_first():
    flaky = Odds(85, 15)

    def is_ejected(own):
        failures = {1: [flaky] * own, 2: [flaky] * 20}
        return decide(Line(2, failures=failures, alibis={1: failures[2]}), 1, Odds()) == Eject()

    assert (is_ejected(own=1), is_ejected(own=6)) == (False, True)


def test_a_busy_lane_leaves_the_last_runner_to_one_that_is_idle():
    def runs(has_idle_lane):
        [step] = decide_all([Line(40)], 3, Odds(), has_idle_lane=has_idle_lane)
        return len(step.trials)

    assert (runs(True), runs(False)) == (2, 3)


def test_lanes_shorten_the_wait_and_blame_few_innocents():
    """The simulation also checks that no lane is ever red, and that `parallel` is kept."""
    figures = measure(2, 4, seeds=[2000], count=1000)

    assert figures["ratio"] <= 0.5
    assert figures["wronged in 1000"] <= 2
