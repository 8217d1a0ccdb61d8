"""`land --auto` lands a stack after the command has ended, and `land --cancel` withdraws that."""

import math
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from stacktool.sandbox import DROP
from tools.harness import hooks
from tools.harness.auto_landing import land_auto, work


def status_of(developer):
    return developer.run("status", "--json").json["stacks"][0]


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def unapproved(ann, policy):
    policy("approvals = 1")
    ann.submit("A", "B")


@pytest.fixture
def processes(ann):
    """Lists the real processes of Ann's clone. None outlives the test."""

    def processes():
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                arguments = (folder / "cmdline").read_text()
            except OSError:
                continue
            if f"auto_land.process\0{ann.path}/" in arguments:
                found.append((int(folder.name), arguments))
        return found

    yield processes
    for pid, _ in processes():
        os.kill(pid, signal.SIGKILL)


def test_a_real_process_outlives_its_command_and_its_worktree(
    ann, origin, unapproved, approve, processes, tmp_path
):
    other = tmp_path / "agent"
    ann.git("worktree", "add", "-q", "--detach", other)

    run = ann.run("land", "--auto", cwd=other, process=True)

    assert "A background process will land #1, #2 on main" in run.stdout
    assert ann.wrote_nothing()
    ann.git("worktree", "remove", other)
    [(pid, arguments)] = processes()
    assert os.getsid(pid) == pid
    kept = (path.read_text() for path in ann.path.glob(".git/stacktool/auto-*"))
    assert ann.user.token not in "".join([arguments, *kept])
    approve(1, 2)
    eventually(lambda: not processes())
    assert ann.trunk_log()[1:] == ["A (#1)", "B (#2)"]
    assert "`land --auto` has landed #1 and #2." in ann.run("status").stdout


def test_a_real_process_is_replaced_killed_and_cancelled(ann, unapproved, processes, refusal):
    ann.run("land", 1, "--auto")
    ann.run("land", "--auto")
    eventually(lambda: len(processes()) == 1)
    assert "#1 is already waiting to land, with #2" in refusal(1, "--auto")
    assert status_of(ann)["auto"]["state"] == "waiting"

    os.kill(processes()[0][0], signal.SIGKILL)
    eventually(lambda: not processes())
    assert status_of(ann)["auto"]["state"] == "gone"
    ann.run("land", "--auto")

    assert "Would stop the background landing of #2." in ann.run("land", "--cancel", "-n").stdout
    assert processes()
    assert "Stopped the background landing of #2." in ann.run("land", 1, "--cancel").stdout
    eventually(lambda: not processes())
    assert status_of(ann)["auto"] is None
    assert "Nothing is waiting to land." in ann.run("land", "--cancel").stdout


def test_it_waits_for_reviews_and_checks_and_follows_a_restack(ann, origin, policy, layout):
    policy("approvals = 1")
    origin.commit_workflow("test", duration=1800)
    ann.rebase()
    ann.submit("A", "B")
    file = land_auto(ann)
    origin.commit("main", "cat", {"news.txt": "news\n"}, "News")
    ann.run("sync", "--submit")

    def look_and_approve():
        stack = status_of(ann)
        assert stack["auto"]["state"] == "waiting"
        assert "It needs 1 approval" in stack["auto"]["news"][0]
        origin.review(1, "bob")
        origin.review(2, "bob")
        assert status_of(ann)["next"]["why"] == "while #2 lands by itself"

    record = work(ann, file, look_and_approve, *[origin.finish_runs] * 4)

    assert record.state == "landed"
    assert ann.trunk_log()[-2:] == ["A (#1)", "B (#2)"]


def test_it_stops_if_a_patch_changes(ann, origin, unapproved, approve):
    def edit_and_approve():
        origin.commit(origin.pulls[2].head, "cat", {"b.txt": "Other\n"})
        approve(1, 2)

    work(ann, land_auto(ann), edit_and_approve)

    assert len(origin.open_pulls()) == 2
    said = ann.run("status").stdout
    assert "`land --auto` has stopped landing #1 and #2.\n  #2 changed while" in said
    assert "`stacktool land 2 --auto` starts it again." in said


def test_it_goes_on_after_a_lost_network_and_a_night_asleep(ann, sandbox, unapproved, approve):
    file, news = land_auto(ann), []

    def wake_up():
        sandbox.clock.advance(8 * 3600)
        sandbox.interceptors.clear()
        approve(1, 2)

    offline = [lambda: news.extend(file.read().news)] * 40
    record = work(ann, file, lambda: sandbox.trap(DROP, times=math.inf), *offline, wake_up)

    assert sum(one.startswith("Trying again") for one in news) > 5
    assert record.state == "landed"


def test_after_a_reboot_status_says_how_to_start_it_again(ann, unapproved):
    work(ann, land_auto(ann, "--passing", "--method", "merge"))

    assert "The process of `land --auto` is gone" in ann.run("status").stdout
    assert status_of(ann)["auto"]["command"] == "stacktool land 2 --auto --passing --method merge"


def test_with_passing_each_change_lands_as_it_is_approved(ann, origin, unapproved, approve):
    def approve_the_second():
        assert ann.trunk_log()[1:] == ["A (#1)"]
        approve(2)

    record = work(ann, land_auto(ann, "--passing"), lambda: approve(1), approve_the_second)

    assert (record.state, origin.open_pulls()) == ("landed", [])


def test_with_only_nothing_moves_until_it_is_approved(ann, origin, unapproved, approve):
    def approve_the_second():
        assert ann.wrote_nothing()
        approve(2)

    work(ann, land_auto(ann, "--only"), approve_the_second)

    assert ann.open_pull_requests() == ["#1 A"]


@pytest.mark.parametrize("end", ["timeout", "cancel", "deleted state"])
def test_nothing_lands_once_it_is_no_longer_wanted(ann, origin, sandbox, end):
    origin.commit_workflow("test", duration=1800)
    ann.rebase()
    ann.submit("A")
    file = land_auto(ann, "--timeout", "1h")

    def pass_too_late():
        origin.finish_runs()
        {
            "timeout": lambda: sandbox.clock.advance(3600),
            "cancel": file.path.with_suffix(".stop").touch,
            "deleted state": lambda: shutil.rmtree(file.path.parent),
        }[end]()

    record = work(ann, file, pass_too_late)

    assert ann.wrote_nothing()
    assert record is None if end == "deleted state" else record.state == "stopped"


def test_what_waiting_cannot_clear_is_refused_at_once(ann, origin, unapproved, refusal):
    origin.review(1, "bob", "CHANGES_REQUESTED", "No.")

    assert "bob requested changes" in refusal("--auto")
    assert "exclude each other" in refusal("--auto", "--wait", status=2)
    assert "--cancel cannot be combined" in refusal("--auto", "--cancel", status=2)
    assert not [*ann.path.glob(".git/stacktool/auto-*")]


def test_a_dry_run_starts_nothing_and_the_process_runs_no_hook(ann, unapproved, approve):
    hooks.install(ann, "pre-push", "exit 1")

    run = ann.run("land", "--auto", "--dry-run")

    assert "Will squash-merge 2 pull requests into main in the background:" in run.stdout
    assert "runs no hooks" in run.stderr
    assert not [*ann.path.glob(".git/stacktool/auto-*")]
    assert work(ann, land_auto(ann), lambda: approve(1, 2)).state == "landed"


def test_cancel_needs_no_network_and_no_sound_record(ann, sandbox, unapproved):
    file = land_auto(ann)
    file.path.write_text("{")
    assert "is damaged" in ann.run("status").stderr
    sandbox.trap(DROP, times=math.inf)

    run = ann.run("land", "--cancel", status=1)

    assert "Stopped the background landing of #2." in run.stdout
    assert file.is_withdrawn


def test_cancel_takes_the_change_out_of_the_merge_queue(ann, origin):
    origin.add_workflow("test")
    origin.add_workflow("test", on=["merge_group"], duration=1800)
    origin.add_ruleset("main", merge_queue="squash", checks=["test"])
    ann.submit("A")
    record = work(ann, land_auto(ann), *[origin.start_runs] * 3)
    assert (record.state, record.news) == ("waiting", ("#1 is in the merge queue",))

    result = ann.run("land", "--cancel", "--json").json

    assert [one["left_to"] for one in result["cancelled"]] == ["process", "queue"]
    origin.finish_runs()
    origin.settle()
    assert ann.open_pull_requests() == ["#1 A"]


def test_where_there_is_a_bot_it_is_asked_once_for_each_version(ann, bot, origin, sandbox):
    def commands():
        sandbox.clock.advance(2)
        return [one.body for one in origin.pulls[2].comments if one.author == "ann"]

    ann.submit("A", "B")
    for _ in range(2):
        assert "The bot was asked to land #1, #2" in ann.run("land", "--auto").stdout
    assert commands() == ["@stacktool merge"]
    ann.amend("A")
    ann.run("submit")
    ann.run("land", "--auto")
    assert commands() == ["@stacktool merge"] * 2

    assert "Asked the bot to cancel the merge of #2." in ann.run("land", 1, "--cancel").stdout
    assert "Nothing is waiting" in ann.run("land", "--cancel").stdout
    bot.tick()
    bot.approve(1, 2)
    bot.tick()
    assert bot.landed() == []
    ann.run("land", "--auto")
    bot.drain()
    assert bot.landed() == ["A (#1)", "B (#2)"]
    assert not [*ann.path.glob(".git/stacktool/auto-*")]


@pytest.mark.parametrize(("flags", "landed"), [((), 0), (("--as-submitted",), 2)])
def test_it_stops_at_an_amend_that_was_not_submitted(ann, unapproved, approve, flags, landed):
    file = land_auto(ann, *flags)
    ann.amend("A")
    approve(1, 2)

    record = work(ann, file)

    assert len(ann.trunk_log()) == 1 + landed
    assert landed or "#1 has local edits that were never submitted" in record.news[0]


def test_a_cancel_after_a_drop_names_the_landing_that_it_stops(ann, unapproved):
    land_auto(ann)
    ann.run("drop", 2)

    assert "Stopped the background landing of #2" in ann.run("land", "--cancel").stdout


def test_status_names_a_dismissed_review_and_only_what_is_still_to_land(ann, origin, unapproved):
    origin.review(1, "bob")
    origin.dismiss(origin.review(2, "bob"), "cat")
    work(ann, land_auto(ann, "--passing"))

    said = ann.run("status").stdout

    assert "the review by bob was dismissed" in said and "comments by" not in said
    assert "will not land #2." in said
