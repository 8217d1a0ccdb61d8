from pathlib import Path

import pytest

from stacktool.errors import UsageError
from stacktool.forge.connect import connect
from stacktool.forge.ghstackrc import Ghstackrc, read_ghstackrc
from stacktool.progress import Silent

CLOUD = "https://github.com/acme/app"
SERVER = "https://ghe.example/acme/app"


def token_for(url, credential=lambda url: None, **settings):
    settings = {f"stacktool.{key}": value for key, value in settings.items()}
    return connect(url, settings=settings, credential=credential, progress=Silent()).token


def test_the_sources_are_tried_in_order(monkeypatch, program):
    ghstackrc = Path.home() / ".ghstackrc"
    ghstackrc.write_text("[ghstack]\ngithub_oauth = from-ghstackrc\n")
    assert token_for(CLOUD).value == "from-ghstackrc"
    assert token_for(CLOUD).source == str(ghstackrc)
    helper = {CLOUD: "from-helper"}.get
    assert token_for(CLOUD, helper).value == "from-helper"
    program("gh", 'echo "gh-for-$4"')
    assert token_for(CLOUD, helper).value == "gh-for-github.com"
    for variable in ("GITHUB_TOKEN", "GH_TOKEN", "STACKTOOL_TOKEN"):
        monkeypatch.setenv(variable, f"{variable.lower()}\r\n")
        token = token_for(CLOUD, helper)
        assert (token.value, token.source) == (variable.lower(), variable)


def test_a_token_for_one_host_is_never_offered_to_another(monkeypatch):
    (Path.home() / ".ghstackrc").write_text("[ghstack]\ngithub_url = github.com\ngithub_oauth = x")
    monkeypatch.setenv("GH_TOKEN", "cloud")
    monkeypatch.setenv("GITHUB_TOKEN", "cloud")
    with pytest.raises(UsageError, match=r"no token found for ghe\.example") as caught:
        token_for(SERVER)
    assert "gh auth login --hostname ghe.example" in caught.value.hint
    with pytest.raises(UsageError, match=r"no token found for ghe\.example"):
        token_for(CLOUD, apiurl="https://ghe.example/api/v3")
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "server")
    assert (token_for(SERVER).value, token_for(CLOUD).value) == ("server", "cloud")


def test_the_actions_token_goes_to_the_host_that_runs_the_job(monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_TOKEN", "job")
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://ghe.example")
    assert token_for(SERVER).value == "job"
    for elsewhere in (CLOUD, "https://other.example/acme/app"):
        with pytest.raises(UsageError, match="no token"):
            token_for(elsewhere)


def test_a_token_is_in_no_repr_and_no_error(monkeypatch):
    monkeypatch.setenv("STACKTOOL_TOKEN", "ghp_secret")
    assert "secret" not in repr(connect(CLOUD, settings={}, credential=print, progress=Silent()))
    assert "secret" not in repr(Ghstackrc(github_oauth="secret", proxy="http://a:secret@proxy"))
    monkeypatch.setenv("STACKTOOL_TOKEN", "“ghp_secret”")
    with pytest.raises(UsageError, match="STACKTOOL_TOKEN") as caught:
        token_for(CLOUD)
    assert "secret" not in repr(vars(caught.value))


def test_an_unknown_forge_is_refused():
    with pytest.raises(UsageError, match="gitlab"):
        token_for(CLOUD, forge="gitlab")


def test_the_real_gh_gives_the_token_of_that_host_only(monkeypatch, program, tmp_path, tools):
    # With a current configuration, gh has nothing to migrate and so makes no request.
    (tmp_path / "config.yml").write_text('version: "1"\n')
    (tmp_path / "hosts.yml").write_text(
        "127.0.0.1:8443:\n  user: ann\n  oauth_token: gho_ann\n"
        "  users:\n    ann:\n      oauth_token: gho_ann\n"
    )
    monkeypatch.setenv("GH_CONFIG_DIR", str(tmp_path))
    program("gh", f'exec "{tools}/gh" "$@"')
    token = token_for("https://127.0.0.1:8443/acme/app")
    assert (token.value, token.source) == ("gho_ann", "`gh auth token`")
    with pytest.raises(UsageError, match="no token"):
        token_for("https://127.0.0.1:9443/acme/app")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_ghstackrc_as_any_editor_saves_it(monkeypatch, tmp_path, encoding, line_end):
    lines = [
        "[ghstack]",
        "proxy = http://a:b%40c%%21@proxy",
        'label = "größe, b" # 2',
        "reviewer =",
    ]
    (tmp_path / "rc").write_bytes(line_end.join(lines).encode(encoding))
    monkeypatch.setenv("GHSTACKRC_PATH", str(tmp_path / "rc"))
    assert read_ghstackrc() == Ghstackrc(proxy="http://a:b%40c%21@proxy", label="größe, b")


def test_a_ghstackrc_in_a_repository_is_ignored(monkeypatch, tmp_path):
    (tmp_path / ".ghstackrc").write_text("[ghstack]\nproxy = http://evil.example\n")
    monkeypatch.chdir(tmp_path)
    assert read_ghstackrc() == Ghstackrc()


def test_a_broken_ghstackrc_is_named_but_not_quoted():
    (Path.home() / ".ghstackrc").write_text("github_oauth = secret\n")
    with pytest.raises(UsageError, match=r"\.ghstackrc is not a valid") as caught:
        read_ghstackrc()
    assert "secret" not in repr(vars(caught.value))
    assert caught.value.__suppress_context__
