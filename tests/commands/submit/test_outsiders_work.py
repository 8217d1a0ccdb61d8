"""CI has secrets on the repository's own branches. An outsider's work goes there only by name."""

import shlex

import pytest

from stacktool.sandbox import BAD_GATEWAY

WORKFLOW = ".github/workflows/theirs.yml"


@pytest.fixture
def fork(sandbox, origin):
    """It has the pull request #1, by someone without write access."""
    fork = sandbox.fork(origin, "dan")
    fork.commit("fix", "dan", {WORKFLOW: "on: push\n", "fix.txt": "fix\n"}, "Fix")
    origin.open_pull("dan", "dan:fix", title="Fix")
    return fork


def branches_with_the_workflow(origin):
    return [branch for branch in origin.branches() if WORKFLOW in origin.files(branch)]


def refused(developer, *args):
    """Returns the arguments of the command that the refusal names."""
    run = developer.run(*(args or ["submit"]), status=3)
    assert "an outsider's work from #1" in run.stderr and developer.wrote_nothing()
    return shlex.split(run.stderr.split("`")[-2])[1:]


@pytest.mark.parametrize("command", ["checkout", "cherry-pick"])
def test_submit_does_not_push_a_forks_workflow_unasked(ann, origin, fork, layout, command):
    ann.run(command, 1)
    ann.commit("Mine")
    refused(ann, "submit", "--dry-run")
    refused(ann, "sync", "--submit")
    refused(ann, "submit", "--force", "--adopt", "--yes", "--trust", 7)
    [stack] = ann.run("status", "--json").json["stacks"]
    assert stack["next"]["command"] == "stacktool submit --trust 1"

    ann.run(*refused(ann))

    assert origin.pulls[2].changed_paths == ["mine.txt"]


def test_trust_covers_the_patch_that_was_pushed_in_every_clone_and_no_later_one(
    ann, bob, origin, fork
):
    ann.run("checkout", 1)
    ann.commit("Mine")
    ann.run("submit", "--trust", 1)
    origin.commit("main", "cat", {"news.txt": "news\n"})
    ann.amend("Mine")
    ann.run("sync", "--submit")
    bob.run("checkout", 2)
    bob.submit("Bob's")
    fork.commit("fix", "dan", {WORKFLOW: "on: [push, create]\n"})

    ann.run("pull")

    refused(ann)


def test_work_below_an_outsiders_change_is_pushed_without_it(ann, origin, fork):
    ann.commit("Mine")
    ann.run("cherry-pick", 1)

    ann.run("submit")

    assert origin.pulls[2].title == "Mine" and not branches_with_the_workflow(origin)


@pytest.mark.parametrize("how", ["unlink", "squash", "closed"])
def test_it_is_known_without_its_trailer(ann, origin, fork, how):
    ann.submit("Mine")
    if how == "closed":
        origin.close(1, "dan")
    ann.run("cherry-pick", 1)
    if how == "unlink":
        ann.run("unlink", 1)
        ann.amend("Fix", {WORKFLOW: "on: push # edited\n", "fix.txt": None})
    elif how == "squash":
        ann.git("reset", "-q", "--soft", "HEAD~1")
        ann.git("commit", "-q", "--amend", "--no-edit")

    ann.run(*refused(ann))

    assert branches_with_the_workflow(origin)
    ann.amend(ann.titles()[-1], {"more.txt": "more\n"})
    ann.run("submit")


def test_it_is_known_after_a_rebase_has_merged_its_file_and_a_squash(sandbox, ann, origin):
    origin.commit("main", "cat", {"build.sh": "1\n2\n3\n4\n5\n"})
    sandbox.fork(origin, "dan").commit("fix", "dan", {"build.sh": "env\n2\n3\n4\n5\n"}, "Fix")
    origin.open_pull("dan", "dan:fix", title="Fix")
    origin.commit("main", "cat", {"build.sh": "1\n2\n3\n4\nfive\n"})
    ann.git("pull", "-q")
    ann.commit("Mine")
    ann.run("cherry-pick", 1)
    ann.git("reset", "-q", "--soft", "HEAD~1")
    ann.git("commit", "-q", "--amend", "--no-edit")

    refused(ann)


def test_new_does_not_cover_a_pull_request_that_git_fetched(ann, origin, fork):
    ann.git("pull", "-q", "origin", "refs/pull/1/head")

    ann.run(*refused(ann, "submit", "--new"))

    assert branches_with_the_workflow(origin)


def test_a_writers_fork_needs_no_naming_until_an_outsider_pushes_to_it(sandbox, ann, origin):
    fork = sandbox.fork(origin, "bob")
    fork.grant("dan", "write")
    fork.commit("fix", "bob", {"fix.txt": "fix\n"}, "Fix")
    origin.open_pull("bob", "bob:fix", title="Fix")
    ann.run("checkout", 1)
    ann.submit("Mine")
    fork.commit("fix", "dan", {WORKFLOW: "on: push\n"})

    ann.run("pull")

    refused(ann)


def test_a_backport_of_what_has_landed_needs_no_naming(ann, origin, fork):
    origin.set_branch("release", "bob", origin.tip("main"))
    ann.run("checkout", 1)
    origin.review(1, "bob")
    ann.run("land", 1, "--wait")
    ann.git("fetch", "-q")
    ann.git("switch", "-q", "-c", "backport", "origin/release")
    ann.run("cherry-pick", 1)

    ann.run("submit", "--base", "release")

    assert origin.pulls[2].base == "release"


def test_no_restack_follows_a_fork_to_its_new_head(ann, origin, fork):
    fork.commit("fix", "dan", {WORKFLOW: None})
    ann.run("checkout", 1)
    ann.stack("B", "C")
    ann.run("submit", "--trust", 1)
    fork.commit("fix", "dan", {WORKFLOW: "on: push\n"})

    ann.amend("C")
    ann.run("submit")
    ann.run("abandon", 2)

    assert not branches_with_the_workflow(origin)


def test_marking_it_merged_does_not_copy_what_it_got_after_it_landed(sandbox, ann, origin, fork):
    fork.commit("fix", "dan", {WORKFLOW: None})
    origin.review(1, "bob")
    old = origin.tip("main")
    outage = sandbox.trap(
        BAD_GATEWAY, match=lambda call: call.is_api and origin.tip("main") != old, times=99
    )
    ann.run("land", 1, "--method", "push", status=1)
    sandbox.interceptors.remove(outage)
    base = fork.commit("fix", "dan", {WORKFLOW: "on: push\n", "fix.txt": None})
    record = f"Stack-Head: fix\nStack-Base: {base}\nStack-Trunk: main"
    fork.commit("fix", "dan", {"fix.txt": "fix\n"}, f"Fix\n\n{record}")

    ann.run("land", 1, "--method", "push")

    pushed = (update.new for update in origin.ref_log if update.branch and update.new)
    assert not any(WORKFLOW in origin.history.files(sha) for sha in pushed)
    assert not origin.open_pulls()


def test_a_forks_work_is_still_known_once_the_cache_is_lost(ann, fork):
    ann.run("cherry-pick", 1)
    ann.run("unlink")
    (ann.path / ".git" / "stacktool" / "seen.json").unlink()

    assert refused(ann) == ["submit", "--trust", "1"]
