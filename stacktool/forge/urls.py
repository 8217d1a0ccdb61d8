"""Parses URLs before it is known which forge they lead to: git remotes, and pull requests.

The host decides which token is sent, so a remote's URL is read as strictly as git reads it. No
message repeats a URL, because one can hold a password.
"""

import re
import subprocess
from collections.abc import Callable
from urllib.parse import unquote, urlsplit

from stacktool.errors import UsageError, WrongRemote
from stacktool.forge.registry import default_kind, kind_hosting, kinds
from stacktool.forge.remote import OTHER_REMOTE_HINT, Address, Remote
from stacktool.forge.sites import HOST, Site, site_of
from stacktool.stack.notation import PullUrl
from stacktool.values import replace

_SSH_SCHEMES = frozenset({"ssh", "git+ssh", "ssh+git"})
_SCP_LIKE = re.compile(
    r"(?:[^/:\[]*@)?(?:\[(?P<bracketed>[^/\]]+)\]|(?P<host>[^/:\\\[\]@]{2,})):(?P<path>.*)"
)
_OTHER_FORGES = {
    r"(.+\.)?gitlab\.com|gitlab\..+": "GitLab",
    r"(.+\.)?bitbucket\.org|bitbucket\..+": "Bitbucket",
    r"(.+\.)?dev\.azure\.com|.+\.visualstudio\.com": "Azure DevOps",
    r"git\.sr\.ht": "SourceHut",
    r".+\.googlesource\.com": "Gerrit",
}


def split_pull_url(url: str) -> PullUrl | None:
    """Parse the URL of a pull request on any known forge, without a request. None if it is none."""
    found = (kind.remote.notation.split_pull_url(url) for kind in kinds().values())
    return next(filter(None, found), None)


def ssh_hostname(alias: str) -> str:
    """Return the host that the user's ssh configuration gives an alias, without connecting."""
    try:
        shown = subprocess.run(
            ["ssh", "-G", "--", alias], stdin=subprocess.DEVNULL, capture_output=True, timeout=5
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired):
        return alias
    found = re.search(r"^hostname (\S+)", shown, re.MULTILINE)
    return found[1].lower() if found and HOST.fullmatch(found[1].lower()) else alias


def _split_git_url(url: str, resolve: Callable[[str], str]) -> tuple[Site, str]:
    """Return the web server behind a git URL, and the repository's path on it.

    Refuses a local path, and any URL that is not https, http, ssh or git.
    """
    scheme, has_scheme, rest = url.partition("://")
    scheme = scheme.lower()
    if site := site_of(url):
        return site, unquote(urlsplit(url).path)
    if has_scheme and scheme in {*_SSH_SCHEMES, "git"} and (site := site_of(f"https://{rest}")):
        # ssh matches aliases by letter case, which `site_of` has folded.
        written = re.search(re.escape(site.host), rest.partition("/")[0].rpartition("@")[2], re.I)
        alias, path = written[0] if written else site.host, unquote(rest.partition("/")[2])
        return (_ssh_site(alias, resolve) if scheme != "git" else replace(site, port=None)), path
    if not has_scheme and (found := _SCP_LIKE.fullmatch(url)):
        alias = found["host"] or re.sub(r"^([^:]+):\d+$", r"\1", found["bracketed"].split("@")[-1])
        if HOST.fullmatch(alias.lower()) and not found["path"].startswith(":"):
            return _ssh_site(alias, resolve), found["path"]
    is_local = scheme == "file" or not (has_scheme or "::" in url)
    raise WrongRemote(
        "the remote is a local path, so it has no pull requests"
        if is_local
        else "the remote's URL is not a valid https, http, ssh or git URL",
        hint=f"Check `git remote -v`. {OTHER_REMOTE_HINT}",
    )


def locate(
    url: str,
    *,
    api_url: str | None = None,
    allow_http: bool = False,
    resolve: Callable[[str], str] = ssh_hostname,
) -> Address:
    """Find the web server and the path behind a remote's URL, to which git has applied `insteadOf`.

    `api_url` is the setting `stacktool.apiUrl`, and `resolve` turns an ssh alias into a host.
    Refuses plain http unless it is allowed, and hosts of forges that stacktool does not support.
    """
    located, path = _split_git_url(url.strip(), resolve)
    site = git_site = _web_site(located)
    if api_url:
        # The token is chosen for the site, so the site must be the one that will receive it.
        site, api_url = _api_site(api_url.strip(), git_site)
    else:
        _refuse_other_forges(site.host)
    if site.scheme == "http" and not (site.is_loopback or allow_http):
        raise UsageError(
            f"{site.authority} is reached over plain http, which would expose your token",
            hint="Use an https or ssh URL, or run `git config stacktool.allowHttp true`.",
        )
    return Address(site, path, api_url or None, None if git_site == site else git_site)


def parse_remote(
    url: str,
    *,
    api_url: str | None = None,
    allow_http: bool = False,
    resolve: Callable[[str], str] = ssh_hostname,
) -> Remote:
    """Parse a remote's URL as `locate` does, without asking its host which forge it runs.

    A host that no forge claims as its own is taken to run GitHub.
    """
    address = locate(url, api_url=api_url, allow_http=allow_http, resolve=resolve)
    return (kind_hosting(address.site) or default_kind()).remote.parse(address)


def _ssh_site(alias: str, resolve: Callable[[str], str]) -> Site:
    """Return the web server behind the host or alias in an ssh URL."""
    written = Site("https", alias.lower().rstrip("."))
    if kind_hosting(written):
        return written
    resolved = Site("https", resolve(alias).lower().rstrip("."))
    # A full name that ssh sends to an address is a tunnel: the certificate still bears the name.
    is_address = resolved.is_loopback or re.fullmatch(r"[\d.]+|.*:.*", resolved.host)
    return written if is_address and "." in written.host else resolved


def _web_site(site: Site) -> Site:
    """Fold another name of a hosted forge, such as ssh.github.com, into its web site's."""
    kind = kind_hosting(site)
    return (kind and kind.remote.hosted_site(site)) or site


def _api_site(api_url: str, git_site: Site) -> tuple[Site, str | None]:
    """Return the web site that `stacktool.apiUrl` belongs to, and that URL in a normal form.

    The URL is None for a hosted forge, which knows where its API is.
    """
    site = site_of(api_url)
    if site is None or re.search(r"[@?#\s]", api_url):
        raise UsageError(
            "stacktool.apiUrl is not a plain http or https URL",
            hint="Run `git config stacktool.apiUrl https://HOST/api/v3`, or unset it.",
        )
    if kind_hosting(site):
        return _web_site(site), None
    is_subdomain = site.host == f"api.{git_site.host}"
    web = replace(site, host=git_site.host) if is_subdomain else site
    return web, site.origin + urlsplit(api_url).path.rstrip("/")


def _refuse_other_forges(host: str) -> None:
    """Refuse a host whose name shows that it runs a forge for which stacktool has no folder."""
    for pattern, forge in _OTHER_FORGES.items():
        if re.fullmatch(pattern, host) and forge.lower() not in kinds():
            raise UsageError(
                f"{host} is a {forge} host, which stacktool does not support",
                hint=OTHER_REMOTE_HINT,
            )
