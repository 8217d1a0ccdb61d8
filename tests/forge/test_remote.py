import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stacktool.errors import UsageError
from stacktool.forge.urls import parse_remote

ALIASES = {
    "work": "ghe.corp.example",
    "Personal": "github.com",
    "github.com-ann": "ssh.github.com",
    "tunnel.corp.example": "127.0.0.1",
}


def parse(url, **options):
    return parse_remote(url, resolve=lambda alias: ALIASES.get(alias, alias), **options)


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/acme/app",
        "https://GitHub.com:443/acme/app.git/",
        "http://www.github.com/acme/app.git",
        "https://ann:p%40ss@github.com/acme/app.git",
        "git://github.com/acme/app.git",
        "git@github.com:acme/app.git",
        "org-123@github.com:/acme/app",
        "github.com:acme/app",
        "[git@github.com:22]:acme/app.git",
        "ssh://git@ssh.github.com:443/acme/app.git",
        "git+ssh://git@github.com/acme/app",
        "Personal:acme/app",
        "ssh://Personal/acme/app",
        "git@github.com-ann:acme/app.git\n",
    ],
)
def test_every_spelling_of_a_repository_on_github_com(url):
    remote = parse(url)
    assert remote.web_url == "https://github.com/acme/app"
    assert remote.api_url == "https://api.github.com"
    assert remote.graphql_url == "https://api.github.com/graphql"


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("work:acme/app", "https://ghe.corp.example"),
        ("ssh://ann@ghe.corp.example:2222/acme/app", "https://ghe.corp.example"),
        ("https://ghe.corp.example:8443/acme/app", "https://ghe.corp.example:8443"),
        ("git@tunnel.corp.example:acme/app", "https://tunnel.corp.example"),
        ("http://127.0.0.1:8000/acme/app.git", "http://127.0.0.1:8000"),
        ("http://[::1]:8000/acme/app", "http://[::1]:8000"),
        ("git@[fd00::1]:acme/app", "https://[fd00::1]"),
        ("https://github.com@evil.example/acme/app", "https://evil.example"),
        ("https://github.com.evil.example/acme/app", "https://github.com.evil.example"),
    ],
)
def test_any_other_host_is_an_enterprise_server(url, origin):
    remote = parse(url)
    assert (remote.api_url, remote.graphql_url) == (f"{origin}/api/v3", f"{origin}/api/graphql")
    assert not remote.is_cloud


def test_data_residency_has_its_own_api_host():
    assert parse("acme@acme.ghe.com:acme/app").graphql_url == "https://api.acme.ghe.com/graphql"


@pytest.mark.parametrize(
    ("api_url", "token_host", "graphql_url"),
    [
        ("https://web.example/api/v3/", "web.example", "https://web.example/api/graphql"),
        ("https://web.example:8443", "web.example:8443", "https://web.example:8443/api/graphql"),
        ("https://api.git.example", "git.example", "https://api.git.example/graphql"),
        ("https://api.github.com/", "github.com", "https://api.github.com/graphql"),
    ],
)
def test_the_api_setting_decides_whose_token_is_sent(api_url, token_host, graphql_url):
    remote = parse("git@git.example:acme/app", api_url=api_url)
    assert (remote.authority, remote.graphql_url) == (token_host, graphql_url)
    assert remote.pull_number("https://git.example/acme/app/pull/7") == 7


@pytest.mark.parametrize(
    ("url", "api_url"),
    [("http://ghe.example/acme/app", None), ("git@ghe.example:acme/app", "http://ghe.example")],
)
def test_plain_http_beyond_loopback_needs_consent(url, api_url):
    with pytest.raises(UsageError, match="plain http"):
        parse(url, api_url=api_url)
    assert parse(url, api_url=api_url, allow_http=True).api_url == "http://ghe.example/api/v3"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("git@gitlab.com:acme/app.git", "GitLab"),
        ("https://ann:secret@gitlab.corp.example/group/sub/app", "GitLab"),
        ("https://bitbucket.org/acme/app", "Bitbucket"),
        ("git@ssh.dev.azure.com:v3/acme/app/app", "Azure DevOps"),
        ("/srv/git/app.git", "local path"),
        ("../acme/a:pp", "local path"),
        ("C:\\git\\app", "local path"),
        ("C:/acme/app", "local path"),
        ("file:///srv/acme/app", "local path"),
        ("codecommit::eu-west-1://app", "not a valid"),
        ("hg::acme/app", "not a valid"),
        ("https://ann:secret@github.com:port/acme/app", "not a valid"),
        ("ssh://-oProxyCommand=x/acme/app", "not a valid"),
        ("https://ann:secret@github.com/acme", "OWNER/NAME"),
        ("https://github.com/acme/app/pull/1", "OWNER/NAME"),
        ("https://github.com/acme/..", "OWNER/NAME"),
    ],
)
def test_what_is_not_a_github_repository_is_refused_without_its_password(url, cause):
    with pytest.raises(UsageError, match=cause) as caught:
        parse(url)
    assert "secret" not in caught.value.message + caught.value.hint


@pytest.mark.parametrize(
    ("url", "number"),
    [
        ("https://github.com/acme/app/pull/12", 12),
        ("HTTP://www.GitHub.com/ACME/App/pull/12/", 12),
        ("https://github.com/acme/app/pull/12/files?w=1#diff-3", 12),
        ("https://github.com/acme/app/pull/12#issuecomment-5", 12),
        ("https://github.com/acme/renamed/pull/12", 12),
        ("https://github.com/acme/app/pull/12x", None),
        ("https://github.com/acme/app/pull/١٢", None),
        ("https://github.com/acme/app/pull/99999999999", None),
        ("https://github.com/acme/app/issues/12", None),
        ("https://github.com/acme/app2/pull/12", None),
        ("https://ghe.example/acme/app/pull/12", None),
        ("see https://github.com/acme/app/pull/12", None),
    ],
)
def test_pull_request_urls(url, number):
    remote = parse("git@github.com:acme/app")
    assert remote.pull_number(url, "https://github.com/acme/renamed") == number


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs OpenSSH (openssh.com)")
def test_ssh_itself_resolves_an_alias(tmp_path, program):
    # ssh finds its configuration through the password database, and never through HOME.
    (tmp_path / "config").write_text("Host work\n  HostName GHE.corp.example\n  Port 2222\n")
    program("ssh", f'exec "{shutil.which("ssh")}" -F "{tmp_path}/config" "$@"')
    assert parse_remote("work:acme/app").web_url == "https://ghe.corp.example/acme/app"


names = st.from_regex(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,12}", fullmatch=True)
forms = st.sampled_from(
    [
        "https://{host}/{path}",
        "https://{user}:x@{host}:443/{path}",
        "ssh://{user}@{host}:2222/{path}",
        "{user}@{host}:{path}",
        "{host}:/{path}",
    ]
)


@given(
    form=forms,
    host=st.from_regex(r"[a-z][a-z0-9-]{0,4}\.example", fullmatch=True),
    user=names,
    owner=names,
    name=names.filter(lambda name: not name.endswith(".git")),
    ending=st.sampled_from(["", "/", ".git", ".git/"]),
    number=st.integers(1, 10**8),
)
def test_all_forms_of_a_url_agree(form, host, user, owner, name, ending, number):
    remote = parse(form.format(host=host, user=user, path=f"{owner}/{name}{ending}"))
    assert remote.web_url == f"https://{host}/{owner}/{name}"
    assert parse(remote.web_url) == remote
    assert remote.pull_number(f"{remote.web_url.upper()}/pull/{number}/files") == number


pieces = ["https://", "ssh://", "git@", "github.com", "a", "acme/app", *":/@[]\\#?%. \n\0é℀"]


@given(st.lists(st.sampled_from(pieces), max_size=9).map("".join) | st.text())
def test_any_text_is_a_remote_or_a_usage_error(text):
    assert parse("git@github.com:acme/app").pull_number(text) is None
    try:
        remote = parse(text)
    except UsageError:
        return
    assert parse(remote.web_url).api_url == remote.api_url
