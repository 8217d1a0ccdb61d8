"""What the user decided outlives the cache, and damage to its own file stops the command."""

import json

import pytest

DAMAGE = {
    "empty": "",
    "cut-short": '{"version": 1, "repos',
    "hollow": '{"version": 1}',
    "unknown-key": '{"version": 1, "repositories": {"r": {"2": {"endnig": null}}}}',
}


def state(developer, name):
    return developer.path / ".git" / "stacktool" / name


@pytest.fixture
def dropped(ann):
    ann.submit("A", "B", "C")
    ann.run("drop", 2)


@pytest.mark.parametrize("damage", ["empty", "cut-short"])
def test_a_damaged_cache_does_not_land_a_dropped_change(ann, origin, dropped, damage):
    state(ann, "seen.json").write_text(DAMAGE[damage])

    assert "#2 was dropped" in ann.run("land", 3, status=3).stderr
    ann.run("submit")

    assert ann.open_pull_requests() == ["#1 A", "#3 C"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_decisions_stop_the_command(ann, dropped, damage):
    path = state(ann, "decisions.json")
    path.write_text(DAMAGE[damage])

    for command in (["land", 3], ["submit"], ["status"], ["drop", 1]):
        assert "decisions.json is damaged" in ann.run(*command, status=3).stderr
        assert ann.wrote_nothing()
    assert "damaged" in ann.run("doctor", status=2).output
    assert path.read_text() == DAMAGE[damage]


def test_the_way_on_from_damaged_decisions_works(ann, origin, dropped):
    path = state(ann, "decisions.json")
    path.write_text("")
    assert "stacktool abandon PR" in ann.run("land", 3, status=3).stderr

    path.unlink()
    ann.run("abandon", 2, "--yes")
    ann.run("land", 3)

    assert ann.trunk_log() == ["A (#1)", "C (#3)"]


def test_decisions_of_a_later_release_or_unreadable_ones_stop_the_command(ann, dropped):
    path = state(ann, "decisions.json")
    path.write_text('{"version": 2}')
    assert "a newer release" in ann.run("land", 3, status=3).stderr

    path.unlink()
    path.mkdir()
    assert "decisions.json cannot be read" in ann.run("land", 3, status=3).stderr


def test_status_does_not_write_over_a_decision_made_meanwhile(sandbox, ann, dropped):
    path = state(ann, "decisions.json")
    decided = path.read_text()
    ann.forget()
    sandbox.trap(lambda call: path.write_text(decided))

    ann.run("status")

    assert json.loads(path.read_text()) == json.loads(decided)
