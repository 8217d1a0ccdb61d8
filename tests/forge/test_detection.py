"""Asking a host what it runs must cost GitHub's users next to nothing."""

import pytest

from stacktool.forge.connect import _is_gitea, connect
from stacktool.forge.http import Response
from tools.harness.hosts import Recorder


def asked(url, state_dir, **settings):
    """The kind of forge, and how many requests it took to tell."""
    progress = Recorder()
    settings = {f"stacktool.{key}": value for key, value in settings.items()}
    found = connect(
        url, settings=settings, credential=lambda _: "t", progress=progress, state_dir=state_dir
    )
    return found.remote.forge, len(progress.traces)


@pytest.fixture
def url(sandbox, origin):
    return origin.clone_url


def test_an_enterprise_server_is_asked_once(url, tmp_path):
    assert [asked(url, tmp_path), asked(url, tmp_path)] == [("github", 1), ("github", 0)]


def test_a_host_that_a_setting_describes_is_not_asked(url, sandbox, tmp_path):
    assert asked(url, tmp_path, forge="Gitea") == ("gitea", 0)
    assert asked(url, tmp_path, apiurl=f"{sandbox.url}/api/v1") == ("gitea", 0)
    assert asked(url, tmp_path, apiurl=f"{sandbox.url}/api/v3") == ("github", 0)


@pytest.mark.parametrize("host", ["github.com", "acme.ghe.com"])
def test_githubs_own_hosts_are_never_asked(host, tmp_path, monkeypatch):
    monkeypatch.delattr("stacktool.forge.connect.detect_forge")
    for forge in ("", "gitea"):
        assert asked(f"https://{host}/acme/x", tmp_path, forge=forge) == ("github", 0)


@pytest.mark.parametrize("text", [b"", b"\xff", b"[]", b'{"version": 1, "sites": {"x": "svn"}}'])
def test_a_damaged_answer_is_replaced(url, tmp_path, text):
    (tmp_path / "forges.json").write_bytes(text)
    assert [asked(url, tmp_path), asked(url, tmp_path)] == [("github", 1), ("github", 0)]


def test_the_file_of_a_later_release_is_left_alone(url, tmp_path):
    text = '{"version": 2, "sites": []}'
    (tmp_path / "forges.json").write_text(text)
    assert asked(url, tmp_path) == ("github", 1)
    assert (tmp_path / "forges.json").read_text() == text


def test_a_gitea_that_shows_nothing_to_visitors_is_recognised():
    refusal = b'{"message": "Only signed in user is allowed to call APIs."}'
    assert _is_gitea(Response(403, {}, refusal, None))
    assert not _is_gitea(Response(403, {}, b'{"message": "Must authenticate."}', None))
    assert not _is_gitea(Response(200, {}, b"<html>", None))
