import os
import random
from pathlib import Path

import pytest

from stacktool.sandbox import DROP


def test_a_push_is_logged_and_shows_in_its_pull_request(hub, hosted, user):
    user.clone()
    first = user.commit("a.txt")
    assert user.push("HEAD:refs/heads/topic") is None
    pull = hosted.open_pull("ann", "topic")
    second = user.commit("a.txt", "more\n")
    hub.traffic.clear()
    assert user.push("HEAD:topic") is None

    assert pull.head_sha == hosted.branches()["topic"] == second
    assert "+more" in hosted.diff(1)
    last = hosted.ref_log[-1]
    assert (last.who, last.old, last.new, last.forced) == ("ann", first, second, False)
    assert [call.kind for call in hub.traffic] == ["handshake", "push"]
    assert second in user.git("ls-remote", "origin", "refs/pull/1/head").stdout
    assert "hidden ref" in user.push("HEAD~:refs/pull/1/head", "--force")


def test_access_is_checked(hosted, user, visit):
    hosted.grant("reader", "read")
    reader = visit("reader")
    reader.clone()
    assert "denied to reader" in reader.push("HEAD:refs/heads/topic")
    for visitor, complaint in [(visit("eve"), "not found"), (visit(token="x"), "Authentication")]:
        assert complaint in visitor.git("ls-remote", visitor.remote, check=False).stderr


@pytest.mark.parametrize("options", [["--depth=1"], ["--filter=blob:none"]])
def test_shallow_and_partial_clones_fetch_by_id_and_push(hosted, user, options):
    hosted.commit("main", "bob", {"b.txt": "b\n"})
    user.clone(*options)
    unreachable = hosted.commit("gone", "bob", {"c.txt": "c\n"})
    hosted.delete_branch("gone", "bob")
    user.git("fetch", "origin", unreachable)
    sha = user.commit("a.txt")
    assert user.push("HEAD:main") is None
    assert hosted.tip("main") == sha


def test_a_refused_ref_stops_the_others_only_in_an_atomic_push(hosted, user):
    hosted.protect("main", pull_request=True)
    user.clone()
    user.commit("a.txt")
    assert "GH006" in user.push("--atomic", "HEAD:main", "HEAD:refs/heads/topic")
    assert list(hosted.branches()) == ["main"]
    assert "protected branch hook declined" in user.push("HEAD:main", "HEAD:refs/heads/topic")
    assert list(hosted.branches()) == ["main", "topic"]


def test_a_ref_that_moves_during_the_push_is_not_overwritten(hub, hosted, user):
    user.clone()
    user.commit("a.txt")
    hub.trap(lambda call: hosted.commit("main", "bob", {"b": "b"}), match=lambda c: c.writes)
    assert "rejected" in user.push("--force", "--atomic", "HEAD:main", "HEAD:refs/heads/topic")
    assert set(hosted.files()) == {"README.md", "b"}
    assert list(hosted.branches()) == ["main"]


def test_the_cap_on_refs_fails_the_whole_push(hosted, user):
    hosted.settings.max_refs_per_push = 2
    user.clone()
    refspecs = [f"HEAD:refs/heads/{name}" for name in "abc"]
    assert "can not update more than 2 branches or tags" in user.push(*refspecs)
    assert list(hosted.branches()) == ["main"]
    assert user.push(*refspecs[:2]) is None


@pytest.mark.parametrize("phase", ["before", "after"])
def test_a_dropped_push_fails_whether_or_not_it_was_applied(hub, hosted, user, phase):
    user.clone()
    sha = user.commit("a.txt")
    hub.trap(DROP, phase=phase, match=lambda call: call.kind == "push")
    assert user.push("HEAD:main")
    assert (hosted.tip("main") == sha) == (phase == "after")


def test_packed_history_and_a_large_push_are_understood(hosted, user):
    user.clone()
    (user.folder / "big").write_bytes(random.Random(1).randbytes(2 << 20))
    for number in range(2100):
        (user.folder / f"file-{number}").write_text(str(number))
    user.git("add", ".")
    user.commit("a.txt")
    assert user.push("HEAD:refs/heads/topic") is None
    assert list(hosted.path.glob("objects/pack/*.pack"))
    hosted.commit("main", "bob", {"b.txt": "b\n"})
    hosted.merge(hosted.open_pull("ann", "topic").number, "bob", delete_branch=True)
    user.git("fetch")
    assert user.git("diff", "--name-only", "HEAD", "origin/main").stdout == "b.txt\n"


def test_sha256_repositories(hub, visit):
    repo = hub.add_repository("ann/long-ids", object_format="sha256")
    user = visit("ann", repo=repo)
    user.clone()
    user.commit("docs/a.txt")
    assert user.push("HEAD:refs/heads/topic") is None
    assert len(repo.merge(repo.open_pull("ann", "topic").number, "ann")) == 64
    assert set(repo.files()) == {"README.md", "docs/a.txt"}


def test_the_environment_does_not_reach_the_server(hosted, user, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "nowhere"))
    monkeypatch.setenv("GIT_NAMESPACE", "elsewhere")
    monkeypatch.chdir(tmp_path)
    user.clone()
    assert (user.folder / "README.md").exists()


def test_lfs_objects_reach_the_server_and_come_back(hosted, user, visit, monkeypatch):
    tools = Path(os.environ.get("STACKTOOL_TEST_TOOLS", "missing"))
    if not (tools / "git-lfs").exists():
        pytest.skip("needs git-lfs, from conda-forge, in $STACKTOOL_TEST_TOOLS")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{tools}")
    user.clone()
    user.git("lfs", "install", "--local")
    user.commit(".gitattributes", "*.bin filter=lfs\n")
    user.commit("model.bin", "weights")
    assert user.push("HEAD:main") is None
    assert hosted.files()["model.bin"].startswith("version https://git-lfs")

    bob = visit("bob")
    bob.clone()
    bob.git("lfs", "install", "--local")
    bob.git("lfs", "pull")
    assert (bob.folder / "model.bin").read_text() == "weights"
