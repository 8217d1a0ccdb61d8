"""A forge needs a folder, a name in the registry, and only the abstract methods of `Client`."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from stacktool.forge import registry
from stacktool.forge.github.client import GitHub
from stacktool.forge.github.remote import GitHubRemote
from stacktool.forge.protocol import Client
from stacktool.forge.urls import split_pull_url
from stacktool.stack.notation import Notation


class PlainRemote(GitHubRemote, frozen=True):
    forge = "plain"
    notation = Notation(pull_paths_read="pull|-/merge_requests")


def open_plain_client(remote, token, progress):
    """The sandbox's GitHub, with nothing but what every forge must have."""
    github = GitHub(remote, token, progress)
    core = {name: getattr(github, name) for name in Client.__abstractmethods__}
    return type("Plain", (Client,), core)()


@pytest.fixture
def plain(monkeypatch):
    folder = SimpleNamespace(KIND=registry.ForgeKind(PlainRemote, open_plain_client))
    monkeypatch.setitem(sys.modules, "stacktool.forge.plain", folder)
    monkeypatch.setattr(registry, "_FOLDERS", (*registry._FOLDERS, "plain"))
    registry.kinds.cache_clear()
    yield
    registry.kinds.cache_clear()


def test_the_core_is_enough_to_submit_and_land(plain, ann):
    ann.git("config", "stacktool.forge", "plain")
    ann.submit("A", "B")
    ann.run("status")

    assert "does not support reviewing" in ann.run("inbox", status=2).output
    ann.run("land")

    assert ann.trunk_log() == ["A (#1)", "B (#2)"]


def test_its_urls_are_understood_without_a_connection(plain):
    found = split_pull_url("https://forge.example/acme/app/-/merge_requests/7/diffs")

    assert (found.repository, found.number) == ("https://forge.example/acme/app", 7)


def test_knowing_the_forges_loads_none_of_their_clients():
    script = """if True:
        import sys
        from stacktool.forge.urls import split_pull_url
        assert split_pull_url("https://gitea.example/acme/app/pulls/7").number == 7
        print(*sys.modules)
    """
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert [name for name in loaded if name.endswith((".client", "httpx"))] == []
