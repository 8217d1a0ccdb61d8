import os
import random

import pytest

from stacktool.sandbox import DROP, Sandbox
from tests.sandbox.visitor import Visitor


def test_a_push_is_logged_and_shows_in_its_pull_request(sandbox, origin, user):
    user.clone()
    first = user.commit("a.txt")
    assert user.push("HEAD:refs/heads/topic") is None
    pull = origin.open_pull("ann", "topic")
    second = user.commit("a.txt", "more\n")
    sandbox.traffic.clear()
    assert user.push("HEAD:topic") is None

    assert pull.head_sha == origin.branches()["topic"] == second
    assert "+more" in origin.diff(1)
    last = origin.ref_log[-1]
    assert (last.who, last.old, last.new, last.forced) == ("ann", first, second, False)
    assert [call.kind for call in sandbox.traffic] == ["handshake", "push"]
    assert second in user.git("ls-remote", "origin", "refs/pull/1/head").stdout
    assert "hidden ref" in user.push("HEAD~:refs/pull/1/head", "--force")


def test_access_is_checked(origin, user, visit):
    origin.grant("reader", "read")
    reader = visit("reader")
    reader.clone()
    assert "denied to reader" in reader.push("HEAD:refs/heads/topic")
    for visitor, complaint in [(visit("eve"), "not found"), (visit(token="x"), "Authentication")]:
        assert complaint in visitor.git("ls-remote", visitor.remote, check=False).stderr


@pytest.mark.parametrize("options", [["--depth=1"], ["--filter=blob:none"]])
def test_shallow_and_partial_clones_fetch_by_id_and_push(origin, user, options):
    origin.commit("main", "bob", {"b.txt": "b\n"})
    user.clone(*options)
    unreachable = origin.commit("gone", "bob", {"c.txt": "c\n"})
    origin.delete_branch("gone", "bob")
    user.git("fetch", "origin", unreachable)
    sha = user.commit("a.txt")
    assert user.push("HEAD:main") is None
    assert origin.tip("main") == sha


def test_a_refused_ref_stops_the_others_only_in_an_atomic_push(origin, user):
    origin.protect("main", pull_request=True)
    user.clone()
    user.commit("a.txt")
    assert "GH006" in user.push("--atomic", "HEAD:main", "HEAD:refs/heads/topic")
    assert list(origin.branches()) == ["main"]
    assert "protected branch hook declined" in user.push("HEAD:main", "HEAD:refs/heads/topic")
    assert list(origin.branches()) == ["main", "topic"]


def test_a_ref_that_moves_during_the_push_is_not_overwritten(sandbox, origin, user):
    user.clone()
    user.commit("a.txt")
    sandbox.trap(lambda call: origin.commit("main", "bob", {"b": "b"}), match=lambda c: c.writes)
    assert "rejected" in user.push("--force", "--atomic", "HEAD:main", "HEAD:refs/heads/topic")
    assert set(origin.files()) == {"README.md", "b"}
    assert list(origin.branches()) == ["main"]


def test_the_cap_on_refs_fails_the_whole_push(origin, user):
    origin.settings.max_refs_per_push = 2
    user.clone()
    refspecs = [f"HEAD:refs/heads/{name}" for name in "abc"]
    assert "can not update more than 2 branches or tags" in user.push(*refspecs)
    assert list(origin.branches()) == ["main"]
    assert user.push(*refspecs[:2]) is None


@pytest.mark.parametrize("phase", ["before", "after"])
def test_a_dropped_push_fails_whether_or_not_it_was_applied(sandbox, origin, user, phase):
    user.clone()
    sha = user.commit("a.txt")
    sandbox.trap(DROP, phase=phase, match=lambda call: call.kind == "push")
    assert user.push("HEAD:main")
    assert (origin.tip("main") == sha) == (phase == "after")


def test_packed_history_and_a_large_push_are_understood(origin, user):
    user.clone()
    (user.folder / "big").write_bytes(random.Random(1).randbytes(2 << 20))
    for number in range(2100):
        (user.folder / f"file-{number}").write_text(str(number))
    user.git("add", ".")
    user.commit("a.txt")
    assert user.push("HEAD:refs/heads/topic") is None
    assert list(origin.path.glob("objects/pack/*.pack"))
    origin.commit("main", "bob", {"b.txt": "b\n"})
    origin.merge(origin.open_pull("ann", "topic").number, "bob", delete_branch=True)
    user.git("fetch")
    assert user.git("diff", "--name-only", "HEAD", "origin/main").stdout == "b.txt\n"


def test_sha256_repositories(sandbox, visit):
    repo = sandbox.add_repository("ann/long-ids", object_format="sha256")
    user = visit("ann", repo=repo)
    user.clone()
    user.commit("docs/a.txt")
    assert user.push("HEAD:refs/heads/topic") is None
    assert len(repo.merge(repo.open_pull("ann", "topic").number, "ann")) == 64
    assert set(repo.files()) == {"README.md", "docs/a.txt"}


def test_the_environment_does_not_reach_the_server(origin, user, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "nowhere"))
    monkeypatch.setenv("GIT_NAMESPACE", "elsewhere")
    monkeypatch.chdir(tmp_path)
    user.clone()
    assert (user.folder / "README.md").exists()


def test_another_git_can_serve(tools, tmp_path):
    with Sandbox(tmp_path / "sandbox", git=tools / "git") as sandbox:
        repo = sandbox.add_repository("ann/widgets")
        ann = Visitor(sandbox, None, repo, sandbox.add_user("ann").token, tmp_path / "clone")
        ann.clone()
        sha = ann.commit("a.txt")
        assert ann.push("HEAD:main") is None
        assert repo.tip("main") == sha


def test_refs_written_on_disk_are_picked_up(origin, chain, user):
    user.git("-C", origin.path, "update-ref", "refs/heads/main", "one")
    user.git("-C", origin.path, "pack-refs", "--all")
    origin.reload()
    assert chain[0].state == "merged"
    origin.delete_branch("one", "ann")
    assert "heads/one" not in user.git("ls-remote", user.remote).stdout


def test_lfs_objects_reach_the_server_and_come_back(origin, user, visit, tools, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{tools}")
    user.clone()
    user.git("lfs", "install", "--local")
    user.commit(".gitattributes", "*.bin filter=lfs\n")
    user.commit("model.bin", "weights")
    assert user.push("HEAD:main") is None
    assert origin.files()["model.bin"].startswith("version https://git-lfs")

    bob = visit("bob")
    bob.clone()
    bob.git("lfs", "install", "--local")
    bob.git("lfs", "pull")
    assert (bob.folder / "model.bin").read_text() == "weights"


def test_the_head_of_a_queued_pull_request_is_locked(origin, user):
    origin.add_ruleset("main", merge_queue="squash")
    origin.settings.queue_paused = True
    user.clone()
    queued = user.commit("a.txt")
    user.push("HEAD:refs/heads/topic")
    origin.enqueue(origin.open_pull("ann", "topic").number, "ann")
    user.commit("b.txt")

    assert "queued for merging cannot be updated" in user.push("HEAD:topic")
    assert (origin.tip("topic"), len(origin.queue)) == (queued, 1)
    origin.dequeue(1, "ann")
    assert user.push("HEAD:topic") is None
