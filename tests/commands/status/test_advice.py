"""What stacktool says is true, and the step that it names works."""

import re
import shlex

import pytest


def stack_of(developer, *args):
    return developer.run("status", *args, "--json").json["stacks"][0]


def follow_the_advice(developer):
    """Runs what `status` names as the next step, if that is a stacktool command."""
    program, *args = shlex.split(stack_of(developer)["next"]["command"])
    return developer.run(*args, status=None) if program == "stacktool" else None


def test_the_next_step_after_a_split_is_not_refused(ann):
    ann.commit("Too big", {"one.txt": "1\n", "two.txt": "2\n"})
    ann.run("submit")
    whole = ann.git("rev-parse", "HEAD")
    ann.git("reset", "-q", "HEAD~1")
    for name in ("one.txt", "two.txt"):
        ann.git("add", name)
        ann.git("commit", "-q", "-C", whole)

    run = follow_the_advice(ann)

    assert run is None or run.status == 0, run.output


def test_following_status_after_abandon_does_not_open_the_abandoned_change_again(ann):
    ann.submit("Keep", "Unwanted", "Keep too")
    ann.run("abandon", 2)

    follow_the_advice(ann)
    ann.run("submit", status=None)

    assert ann.open_pull_requests() == ["#1 Keep", "#3 Keep too"]


def test_sync_does_not_say_that_a_commit_stays_while_it_drops_it(ann, origin):
    ann.git("switch", "-q", "-c", "work")
    ann.submit("A", "B")
    origin.merge(2, "bob")
    origin.merge(1, "bob")

    run = ann.run("sync")

    assert ann.titles() == []
    assert "stays" not in run.output


def test_a_command_in_a_hint_quotes_the_name_of_a_branch(ann, origin):
    trunk = "release(2)&fixes"
    origin.set_branch(trunk, "bob", "main")
    ann.stack("A")
    ann.run("submit", "--base", trunk)
    origin.commit(trunk, "bob", {"other.txt": "other\n"})
    ann.git("pull", "-q", "--no-rebase", "--no-edit", "origin", trunk)

    hint = re.search(r"`(git rebase [^`]*)`", ann.run("sync", status=3).stderr)[1]

    assert list(shlex.shlex(hint, posix=True, punctuation_chars=True))[-1] == f"origin/{trunk}"


def steps_to_the_end(developer):
    """Follows `status` until it has nothing left to do but wait."""
    taken = []
    while (step := stack_of(developer)["next"]) and "once you" not in step["why"]:
        program, *args = shlex.split(step["command"])
        if args == ["status", "--watch"]:
            break
        developer.run(*args) if program == "stacktool" else developer.git(*args)
        taken.append(args[0])
        assert len(taken) < 8, taken
    return taken


def test_an_abandoned_change_is_dropped_and_the_rest_lands(ann, layout):
    ann.submit("Keep", "Unwanted", "Keep too")
    ann.run("abandon", 2)

    assert steps_to_the_end(ann)[0] == "drop"
    assert ann.trunk_log() == ["Keep (#1)", "Keep too (#3)"]


def test_submit_is_not_advised_when_it_would_skip_what_is_left(ann, origin):
    ann.git("config", "stacktool.onlyChanged", "true")
    ann.submit("A", "B", "C")
    ann.amend("A")

    assert steps_to_the_end(ann) == ["submit", "land", "sync"]


def test_a_merge_commit_is_straightened_first(ann, origin):
    ann.submit("A")
    origin.commit("main", "bob", {"other.txt": "other\n"})
    ann.git("pull", "-q", "--no-rebase", "--no-edit")

    assert steps_to_the_end(ann) == ["rebase", "submit", "land", "sync"]


def test_landing_is_not_advised_to_someone_whom_trunks_rules_bar(ann, origin):
    origin.add_ruleset("main", signatures=True)
    ann.submit("A")

    assert steps_to_the_end(ann) == []
    assert "requires signed commits" in stack_of(ann)["next"]["why"]


def test_a_rebase_in_progress_is_finished_first(ann, origin):
    ann.commit("A", {"same.txt": "mine\n"})
    origin.commit("main", "bob", {"same.txt": "theirs\n"})
    ann.git("pull", "-q", "--rebase", check=False)

    assert stack_of(ann)["next"]["command"] == "git rebase --continue"


@pytest.mark.parametrize("line", ["Depends-On #1", "Depends on #1"])
def test_a_prerequisite_without_its_colon_is_not_passed_over_in_silence(ann, bob, line):
    bob.submit("Schema")
    ann.submit(f"Query\n\n{line}")

    assert "Depends-On" in ann.run("status").stdout
    assert "#1" in ann.run("land").stdout
