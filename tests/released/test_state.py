"""Today's client goes on from whatever a release left behind.

Most state files only save work, and one that cannot be read is replaced in silence. So each test
looks for something that only the file could have told, and runs once more with a key renamed, as
if today's client had changed its name, to show that it would notice.
"""

import contextlib
import json

import pytest

from tests.released.conftest import RELEASES
from tools.harness.bot import Bot


@pytest.fixture(params=["as-released", "key-renamed"])
def reading(request):
    """Wraps the steps that depend on one key of a file."""

    @contextlib.contextmanager
    def reading(key, read, write):
        text = read()
        assert f'"{key}"' in text
        if request.param == "as-released":
            yield
            return
        write(text.replace(f'"{key}"', '"renamed"'))
        with pytest.raises(AssertionError):
            yield

    return reading


def state_file(developer, name):
    path = developer.path / ".git" / "stacktool" / name
    return path.read_text, path.write_text


def test_the_release_is_what_runs(release, run_released, ann):
    ann.env["PYTHONVERBOSE"] = "1"

    assert str(release / "stacktool" / "cli") in run_released(ann, "--version").stderr


def test_a_submitted_stack_is_updated_and_landed(run_released, ann, origin, layout):
    ann.stack("A", "B", "C")
    run_released(ann, "submit")
    ann.amend("B")
    run_released(ann, "submit")

    ann.run("submit")
    assert ann.wrote_nothing()
    ann.amend("A")
    ann.run("submit")
    ann.run("land")

    assert ann.trunk_log() == ["A (#1)", "B (#2)", "C (#3)"]
    assert ann.trunk_tree() == ann.tree()
    assert (ann.open_pull_requests(), ann.slots()) == ([], [])


def test_the_message_last_submitted_is_remembered(run_released, ann, origin, reading):
    ann.commit("A\n\nFirst words.")
    run_released(ann, "submit")
    ann.amend("A", message="A\n\nBetter words.")

    with reading("text", *state_file(ann, "seen.json")):
        ann.run("submit")
        assert "Better words." in origin.pulls[1].body


def test_the_host_is_not_asked_again_what_it_runs(run_released, ann, sandbox, reading):
    ann.git("config", "--global", "--unset", "stacktool.forge")
    run_released(ann, "status", "--all")

    with reading("sites", *state_file(ann, "forges.json")):
        assert "/api/v1/version" not in ann.run("status", "--all", "--verbose").stderr


def test_a_rewrite_is_undone(run_released, ann, reading):
    ann.stack("A", "B")
    tip = ann.git("rev-parse", "HEAD")
    ann.write({"a.txt": "better\n"})
    run_released(ann, "amend", "HEAD~1")

    with reading("staged", *state_file(ann, "undo.json")):
        ann.run("undo")
        assert ann.git("rev-parse", "HEAD") == tip
        assert ann.git("status", "--porcelain") == "M  a.txt"


@pytest.fixture
def stopped(run_released, ann, origin):
    """The release's `sync --submit` has stopped at B, and set an uncommitted edit aside."""
    ann.stack("A", "B", "C")
    origin.commit("main", "bob", {"b.txt": "trunk\n"}, "News")
    (ann.path / "a.txt").write_text("unfinished\n")
    run_released(ann, "sync", "--submit", status=4)
    return ann


def test_a_stopped_rewrite_is_continued(stopped, origin, reading):
    ann = stopped
    ann.write({"b.txt": "both\n"})

    with reading("then_submit", *state_file(ann, "pending.json")):
        ann.run("sync", "--continue")
        assert ann.open_pull_requests() == ["#1 A", "#2 B", "#3 C"]
        assert origin.files(ann.pull("C").head)["b.txt"] == "both\n"
        assert ann.git("status", "--porcelain", "--branch").endswith("[ahead 3]\n M a.txt")


def test_a_stopped_rewrite_is_aborted(stopped):
    ann, tip = stopped, stopped.git("rev-parse", "main")

    ann.run("sync", "--abort")

    assert (ann.git("branch", "--show-current"), ann.git("rev-parse", "HEAD")) == ("main", tip)
    assert (ann.path / "a.txt").read_text() == "unfinished\n"


def test_a_batch_under_test_lands_without_another_run(
    run_released, sandbox, origin, clone, tmp_path, reading
):
    origin.grant("mergebot", "write")
    bot = Bot(sandbox, origin, "mergebot", tmp_path)
    bot.use_batches(pending=True)
    clone("ann").submit("A", "B")
    bot.approve(1, 2)
    bot.ask(2)
    run_released(bot, *bot.arguments, status=4)
    tested = bot.state["batch"][-1]["commit"]
    origin.finish_runs()

    with reading("batch", lambda: json.dumps(bot.state), bot.write_state):
        bot.tick()
        assert origin.tip("main") == tested
        assert bot.landed() == ["A (#1)", "B (#2)"]
        assert (len(bot.replies(2)), bot.trials()) == (1, [])


def test_a_request_that_waited_in_the_queue_lands(
    run_released, sandbox, origin, clone, tmp_path, reading
):
    origin.grant("mergebot", "write")
    bot = Bot(sandbox, origin, "mergebot", tmp_path)
    clone("ann").submit("A", "B")
    bot.ask(2)
    run_released(bot, *bot.arguments, status=4)
    bot.approve(1, 2)

    with reading("requests", lambda: json.dumps(bot.state), bot.write_state):
        bot.tick()
        assert bot.trunk_log() == ["A (#1)", "B (#2)"]
        assert len(bot.replies(2)) == 1


def test_a_queue_in_the_middle_of_a_bisection_goes_on(run_released, sandbox, origin, ann, tmp_path):
    origin.grant("mergebot", "write")
    bot = Bot(sandbox, origin, "mergebot", tmp_path)
    bot.use_batches(pending=True)
    for title in "ABC":
        bot.ask(bot.pull_request(title, {"bug": "!\n"} if title == "B" else None))
    bot.ask(bot.pull_request("D", approved=False))
    run_released(bot, *bot.arguments, status=4)
    origin.finish_runs()
    run_released(bot, *bot.arguments, status=4)
    left = bot.trials()
    assert [one["number"] for one in ann.run("queue", "--json").json["entries"]] == [1, 2, 3, 4]

    bot.tick(status=4)
    assert bot.trials() == left
    # And back again, as when an upgrade is undone.
    run_released(bot, *bot.arguments, "--cache", tmp_path / "fresh", status=4)
    bot.approve(4)
    origin.workflows[-1].pending = False
    origin.finish_runs()
    bot.drain()

    assert bot.landed() == ["A (#1)", "C (#3)", "D (#4)"]
    assert "#2 fails on top of main" in bot.reply(2)
    assert [len(bot.replies(number)) for number in (1, 2, 3, 4)] == [1, 1, 1, 1]


def lose_the_cache_after_a_look(developer):
    """`status` takes no lock, and still has to move the decisions before it rewrites the cache."""
    developer.run("status")
    (developer.path / ".git" / "stacktool" / "seen.json").unlink()


def test_a_native_stack_of_one_stays_native(run_released, ann, origin, reading):
    origin.settings.native_stacks = True
    ann.stack("A")
    run_released(ann, "submit", "--native")

    with reading("native", *state_file(ann, "seen.json")):
        lose_the_cache_after_a_look(ann)
        ann.commit("B")
        assert ann.run("submit", "--json").json["native"]


# The first release could not drop, fold, import or adopt.
since_the_second = pytest.mark.parametrize(
    "release", RELEASES[1:], indirect=True, ids=lambda commit: commit[:7]
)


@pytest.mark.parametrize("command", ["drop", "fold"])
@since_the_second
def test_what_was_dropped_or_folded_is_closed(run_released, ann, reading, command):
    ann.stack("A", "B", "C")
    run_released(ann, "submit")
    run_released(ann, command, 2)

    with reading("ending", *state_file(ann, "seen.json")):
        lose_the_cache_after_a_look(ann)
        ann.run("submit")
        assert ann.open_pull_requests() == ["#1 A", "#3 C"]


@since_the_second
def test_what_was_imported_is_updated(run_released, ann, origin, reading):
    origin.commit("topic", "ann", {"topic.txt": "topic\n"}, "Topic")
    origin.open_pull("ann", "topic", title="Topic")
    run_released(ann, "import", 1)

    with reading("imported", *state_file(ann, "seen.json")):
        lose_the_cache_after_a_look(ann)
        ann.amend("Topic", {"topic.txt": "better\n"})
        ann.run("submit")
        assert origin.files("topic")["topic.txt"] == "better\n"


@since_the_second
def test_what_was_adopted_is_updated(run_released, ann, bob, origin, reading):
    bob.submit("A")
    run_released(ann, "checkout", 1)
    ann.amend("A", {"a.txt": "taken over\n"})
    run_released(ann, "submit", "--adopt")

    with reading("adopted", *state_file(ann, "seen.json")):
        lose_the_cache_after_a_look(ann)
        ann.amend("A", {"a.txt": "better\n"})
        ann.run("submit")
        assert origin.files(origin.pulls[1].head)["a.txt"] == "better\n"


def test_a_releases_damaged_file_may_have_held_decisions(run_released, ann):
    ann.stack("A")
    run_released(ann, "submit")
    path = ann.path / ".git" / "stacktool" / "seen.json"
    path.write_text("")

    assert "seen.json is damaged" in ann.run("land", status=3).stderr
    path.unlink()
    ann.run("land")
