"""`undo` takes rewrites back one by one, also after a submit."""

import json

from tools.harness.looking import everything, show, submitted


def test_it_goes_back_step_by_step_even_after_gc(ann, origin):
    ann.submit("A", "B")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    ann.write({"a.txt": "staged\n"})
    commands = [
        ["sync"],
        ["amend", "1"],
        ["amend", "2", "-m", "Two"],
        ["unlink"],
        ["checkout", "1"],
    ]
    states = []
    for command in commands:
        states.append(everything(ann))
        ann.run(*command)
    ann.git("reflog", "expire", "--expire=now", "--all")
    ann.git("gc", "-q", "--prune=now")
    ann.env = {}

    for command in reversed(commands):
        ann.run("undo", "--dry-run")
        assert ann.run("undo", "--json").json["undone"] == command[0]
        assert everything(ann) == states.pop()

    assert "nothing to undo on main" in ann.run("undo", status=3).stderr
    assert ann.git("for-each-ref", "--format=%(refname)", "refs/stacktool") == "refs/stacktool/undo"


def test_after_a_submit_the_links_stay_and_nobody_is_accused(ann, origin, layout):
    ann.stack("A", "B")
    for text in ("second\n", "third\n"):
        ann.write({"b.txt": text})
        ann.run("amend", "HEAD")
        ann.run("submit")

    assert "The remote keeps what was submitted since to #2" in ann.run("undo").stderr
    ann.run("undo")

    assert (show(ann, "B", "b.txt"), ann.git("show", ":b.txt")) == ("B\n", "third")
    assert submitted(ann) == ["unchanged", "updated"]


def test_undoing_a_pull_does_not_let_submit_overwrite_what_was_pulled(ann, origin):
    ann.submit("A\n\nWhy.", "B")
    origin.commit("gh/ann/2/head", "bob", {"b.txt": "better\n"})
    origin.edit(1, "bob", title="A, retitled")
    ann.amend("A")
    ann.run("pull")
    ann.run("submit")

    ann.run("undo")

    assert "#2 has 1 commit that your stack lacks" in ann.run("submit", status=3).stderr
    ann.run("submit", "HEAD~")
    assert origin.pulls[1].title == "A, retitled"


def test_undoing_an_unlink_names_the_pull_request_that_it_leaves(ann):
    ann.submit("A")
    ann.run("unlink")
    ann.run("submit")

    assert "The remote keeps #2" in ann.run("undo").stderr
    assert ann.message().endswith("/pull/1")


def test_commits_on_top_are_carried_and_a_rewrite_by_hand_is_not_overwritten(offline):
    ann = offline
    ann.commit("A")
    ann.run("amend", "HEAD", "-m", "Second")
    ann.run("amend", "HEAD", "-m", "Third")
    ann.commit("B")

    ann.run("undo")
    assert ann.titles() == ["Second", "B"]

    ann.amend("Second", {"a.txt": "by hand\n"})
    assert "git reset --keep" in ann.run("undo", status=3).stderr


def test_a_damaged_log_starts_anew_and_a_newer_one_is_left_alone(offline):
    ann, log = offline, offline.path / ".git/stacktool/undo.json"
    ann.commit("A")
    ann.run("amend", "HEAD", "-m", "Second")
    written = json.loads(log.read_text())
    log.write_text(json.dumps(written | {"version": 2}))
    assert "a newer release" in ann.run("amend", "HEAD", "-m", "Third", status=3).stderr
    assert ann.titles() == ["Second"]

    for damage in ("", "[]", '{"version": 1, "entries": [{}]}'):
        log.write_text(damage)
        assert "is damaged" in ann.run("undo", status=3).stderr
    assert "a new one is started" in ann.run("amend", "HEAD", "-m", "Third").stderr
    ann.run("undo")
    assert ann.titles() == ["Second"]


def test_trunks_commits_are_not_taken_for_commits_on_top(ann, origin):
    ann.submit("A")
    ann.run("land")
    ann.run("sync")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    ann.git("pull", "--ff-only")

    assert "git reset --keep" in ann.run("undo", status=3).stderr
