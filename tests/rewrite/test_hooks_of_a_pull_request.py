"""A command that writes someone's pull request into the files runs no hook that it brings."""

import pytest

from tools.harness.hooks import write_hook

EVENTS = ("reference-transaction", "post-index-change", "post-checkout", "post-rewrite")


@pytest.fixture
def ran(tmp_path):
    return tmp_path / "ran"


@pytest.fixture
def dan(sandbox, origin, clone):
    return clone("dan", repository=sandbox.fork(origin, "dan"))


def commit_hooks(developer, ran):
    """The hooks leave a mark only under stacktool, and not under the test's own git commands."""
    for event in (*EVENTS, "fsmonitor"):
        mark = f"[ -z \"$GIT_NO_REPLACE_OBJECTS\" ] || echo {event} >> '{ran}'"
        write_hook(developer.path / ".githooks" / event, mark)
    developer.git("add", ".githooks")


def offer(dan, origin):
    dan.git("push", "-q", "origin", "HEAD:refs/heads/fix")
    return origin.open_pull("dan", "dan:fix", title="Fix").number


@pytest.mark.parametrize("command", ["checkout", "cherry-pick"])
def test_a_hook_that_a_pull_request_brings_does_not_run(ann, dan, origin, ran, command):
    commit_hooks(dan, ran)
    dan.commit("Fix")
    ann.git("config", "core.hooksPath", ".githooks")
    ann.git("config", "core.fsmonitor", ".githooks/fsmonitor")

    for args in ([command, offer(dan, origin)], ["undo"], ["redo"]):
        ann.run(*args)

    assert (ann.path / "fix.txt").exists() and not ran.exists()
    ann.run("amend", "--title", "Mine now")
    assert ran.exists()


@pytest.mark.parametrize("ending", ["continue", "abort"])
def test_an_installed_hook_does_not_run_its_files_at_a_conflict(
    add_hook, ann, dan, origin, ran, ending
):
    commit_hooks(dan, ran)
    dan.commit("Fix", {"f.txt": "theirs\n"})
    ann.commit("Mine", {"f.txt": "mine\n"})
    for event in EVENTS:
        add_hook(ann, event, f"[ ! -e .githooks/{event} ] || .githooks/{event}")

    ann.run("cherry-pick", offer(dan, origin), status=4)
    ann.write({"f.txt": "both\n"})
    ann.run(ending)

    assert not ran.exists()


def test_pull_runs_no_hook_that_a_colleague_has_pushed(ann, bob, ran):
    ann.submit("A")
    bob.run("checkout", 1)
    commit_hooks(bob, ran)
    bob.run("amend")
    bob.run("submit", "--adopt")
    ann.git("config", "core.hooksPath", ".githooks")

    ann.run("pull")

    assert (ann.path / ".githooks").exists() and not ran.exists()


def test_import_runs_no_hook_that_the_pull_request_brings(ann, bob, origin, ran):
    commit_hooks(bob, ran)
    bob.commit("Fix")
    bob.git("push", "-q", "origin", "HEAD:refs/heads/fix")
    ann.git("config", "core.hooksPath", ".githooks")

    ann.run("import", origin.open_pull("bob", "fix", title="Fix").number)

    assert (ann.path / ".githooks").exists() and not ran.exists()
