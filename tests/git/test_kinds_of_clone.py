"""Clones as people have them: cut down, nested, linked, or in git's newer formats."""

import os

import pytest

from tests.git.road import POEM, prepare, travel
from tools.harness.developer import Developer


def log_in(developer):
    """A partial clone fetches what it lacks by itself, with the user's own credentials."""
    developer.env |= {
        "GIT_CONFIG_COUNT": "2",
        "GIT_CONFIG_KEY_0": f"credential.{developer.sandbox.url}.helper",
        "GIT_CONFIG_VALUE_0": f"!echo password={developer.user.token}; true",
        "GIT_CONFIG_KEY_1": f"credential.{developer.sandbox.url}.username",
        "GIT_CONFIG_VALUE_1": developer.login,
    }
    return developer


def beside(developer, path):
    return Developer(developer.sandbox, developer.origin, developer.login, path)


@pytest.fixture(autouse=True)
def history(origin):
    prepare(origin)


def test_a_path_with_spaces_and_a_detached_head(clone):
    ann = clone("ann", folder="Ann's wörk $HOME/a clone")
    ann.git("checkout", "-q", "--detach")

    travel(ann)

    assert ann.git("branch", "--show-current") == ""


def test_a_linked_worktree(ann, tmp_path):
    before = ann.git("rev-parse", "HEAD")
    ann.git("worktree", "add", "-q", "-b", "feature", tmp_path / "linked")

    travel(beside(ann, tmp_path / "linked"))

    assert ann.git("rev-parse", "HEAD") == before


def test_a_rebase_in_another_worktree_can_still_finish(ann, tmp_path):
    ann.stack("A", "B")
    ann.git("worktree", "add", "-q", "-b", "lower", tmp_path / "linked", "HEAD~")
    other = beside(ann, tmp_path / "linked")
    other.git("rebase", "-q", "--force-rebase", "--exec", "false", "origin/main", check=False)

    ann.run("submit")

    other.git("rebase", "--continue")
    assert other.git("branch", "--show-current") == "lower"


def test_a_shallow_clone(clone):
    ann, bob = clone("ann", "--depth=1"), clone("bob", "--depth=1")
    assert ann.git("rev-parse", "--is-shallow-repository") == "true"

    travel(ann, lander=bob)


@pytest.mark.parametrize("method", ["merge", "push"])
def test_a_shallow_clone_lands_a_stack_that_is_older_than_all_it_has(ann, clone, origin, method):
    ann.submit("A", "B")
    for number in range(3):
        origin.commit("main", "cat", {"news.txt": f"{number}\n"})

    clone("bob", "--depth=1").run("land", "2", "--method", method)

    ann.rebase()
    assert ann.titles() == []


def test_a_shallow_clone_sees_what_landed_before_its_history_begins(ann, clone, origin):
    ann.submit("A", "B")
    landed = f"A (#1)\n\nPull-Request: {origin.url}/pull/1"
    origin.commit("main", "cat", {"a.txt": "A\n"}, landed)
    origin.close(1, "cat")
    origin.commit("main", "cat", {"news.txt": "news\n"})

    clone("bob", "--depth=1").run("land", "2")

    assert ann.trunk_log()[-3:] == ["A (#1)", "Update files", "B (#2)"]


def test_a_partial_clone(clone):
    ann, bob = (log_in(clone(login, "--filter=tree:0")) for login in ("ann", "bob"))

    travel(ann, lander=bob)

    assert "?" in bob.git("rev-list", "--objects", "--missing=print", "--all")


def test_a_partial_clone_that_cannot_fetch_the_policy_does_not_land_without_it(ann, clone, origin):
    bob = clone("bob", "--filter=blob:none")
    ann.submit("A")
    origin.commit("main", "cat", {".github/stacktool.toml": "[land]\napprovals = 1\n"})

    assert bob.run("land", "1", status=None).status in (1, 3)
    assert bob.wrote_nothing()


def test_a_single_branch_clone_of_another_branch(clone, origin):
    origin.set_branch("release", "cat", "main")
    origin.commit("main", "cat", {"news.txt": "news\n"})
    ann = clone("ann", "--single-branch", "--branch", "release")

    ann.submit("A", "B")
    ann.run("submit")
    assert ann.wrote_nothing()
    ann.run("land")

    assert ann.remote_git("log", "-2", "--format=%s", "release") == "B (#2)\nA (#1)"


@pytest.fixture
def library(sandbox, origin, ann):
    """A second repository, checked out as a submodule of Ann's clone."""
    repository = sandbox.add_repository(f"{origin.full_name}-lib", files={"poem.txt": POEM})
    repository.grant("ann")
    ann.git("submodule", "add", "-q", repository.clone_url, "lib")
    ann.git("commit", "-q", "-m", "Add the library")
    library = Developer(sandbox, repository, "ann", ann.path / "lib")
    library.git("config", "user.name", "Ann")
    library.git("config", "user.email", ann.user.email)
    return library


def test_inside_a_submodule(library):
    travel(library)


def test_a_change_that_moves_a_submodule_lands_from_a_clone_without_it(ann, bob, origin, library):
    ann.git("config", "submodule.recurse", "true")
    ann.git("config", "diff.ignoreSubmodules", "all")
    library.commit("Newer")
    library.git("push", "-q")
    ann.git("add", "lib")
    ann.git("-c", "diff.ignoreSubmodules=none", "commit", "-q", "-m", "Move the library")
    ann.run("submit")
    origin.commit("main", "cat", {"news.txt": "news\n"})

    bob.run("land", "2", "--method", "push")

    assert ann.remote_git("rev-parse", "main:lib") == library.origin.tip("main")


@pytest.fixture
def new_git(tools, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")


def test_reftable(clone, new_git):
    ann = clone("ann", "--ref-format=reftable")

    travel(ann)

    assert (ann.path / ".git" / "reftable").is_dir()


def test_sha_256(sandbox, origin, clone, new_git):
    repository = sandbox.add_repository(f"{origin.full_name}-256", object_format="sha256")
    repository.grant("ann")
    prepare(repository)
    ann = clone("ann", repository=repository)

    travel(ann)

    assert len(ann.tree()) == 64
