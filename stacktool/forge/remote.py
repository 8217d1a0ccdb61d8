"""Which repository a git remote names, and where its API is.

The host decides which token is sent, so URLs are read as strictly as git reads them. No message
repeats a URL, because one can hold a password.
"""

import ipaddress
import re
import subprocess
from collections.abc import Callable
from typing import Literal
from urllib.parse import unquote, urlsplit

from stacktool.errors import UsageError, WrongRemote
from stacktool.values import Value, replace

ForgeKind = Literal["github", "gitea"]

_SSH_SCHEMES = frozenset({"ssh", "git+ssh", "ssh+git"})
_DEFAULT_PORTS = {"http": 80, "https": 443}
_SCP_LIKE = re.compile(
    r"(?:[^/:\[]*@)?(?:\[(?P<bracketed>[^/\]]+)\]|(?P<host>[^/:\\\[\]@]{2,})):(?P<path>.*)"
)
_HOST = re.compile(r"\w[\w-]{0,62}(\.[\w-]{1,63})*\.?|[0-9a-f:.]*:[0-9a-f:.]*")
_SEGMENT = re.compile(r"(?!\.\.?$)[\w.-]+", re.ASCII)
_PULL_PATH = re.compile(r"/(?P<name>.+?)/pulls?/(?P<number>[1-9][0-9]{0,8})(?:/.*)?")
_OTHER_FORGES = {
    r"(.+\.)?gitlab\.com|gitlab\..+": "GitLab",
    r"(.+\.)?bitbucket\.org|bitbucket\..+": "Bitbucket",
    r"(.+\.)?dev\.azure\.com|.+\.visualstudio\.com": "Azure DevOps",
    r"git\.sr\.ht": "SourceHut",
    r".+\.googlesource\.com": "Gerrit",
}
OTHER_REMOTE_HINT = "If another remote is on GitHub, run `git config stacktool.remote NAME`."


class Site(Value, frozen=True):
    """A web server. The port is None when it is the scheme's own."""

    scheme: str
    host: str
    port: int | None = None

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def is_cloud(self) -> bool:
        """GitHub runs it, so its API has a host of its own."""
        return self.host == "github.com" or self.host.endswith(".ghe.com")

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


class Remote(Site, frozen=True, kw_only=True):
    owner: str
    name: str
    root: str = ""
    """The path at which the forge is served, with a leading slash, or empty."""
    api_override: str | None = None
    git_site: Site | None = None
    """The site in the remote's own URL, where `stacktool.apiUrl` names another."""
    forge: ForgeKind = "github"

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def web_url(self) -> str:
        return f"{self.origin}{self.root}/{self.full_name}"

    @property
    def api_url(self) -> str:
        if self.api_override:
            return self.api_override
        return f"https://api.{self.host}" if self.is_cloud else f"{self.origin}{self.root}/api/v3"

    @property
    def graphql_url(self) -> str:
        return f"{self.api_url.removesuffix('/v3')}/graphql"

    def on_gitea(self) -> "Remote":
        """Gitea can be served below a path, which an ssh remote shows only in the API's address."""
        given = self.api_override and re.sub(r"(/api/v[13])?$", "", self.api_override, count=1)
        base = given or f"{self.origin}{self.root}"
        return replace(self, forge="gitea", root=urlsplit(base).path, api_override=f"{base}/api/v1")

    def pull_number(self, url: str, present_url: str | None = None) -> int | None:
        """The number in a URL of a pull request here, or at the repository's `present_url`."""
        site = site_of(url.strip())
        found = site and _PULL_PATH.fullmatch(urlsplit(url.strip()).path.lower())
        if not site or not found:
            return None
        by_git = f"{(self.git_site or self).origin}{self.root}/{self.full_name}"
        for base_url in filter(None, (self.web_url, by_git, present_url)):
            known, name = site_of(base_url), urlsplit(base_url).path.strip("/").lower()
            if known and (known.authority, name) == (_web_site(site).authority, found["name"]):
                return int(found["number"])
        return None


def site_of(url: str) -> Site | None:
    """The server in an http or https URL, or None for anything else."""
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").rstrip("."), parts.port
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not _HOST.fullmatch(host) or "\\" in parts.netloc:
        return None
    return Site(parts.scheme, host, None if port == _DEFAULT_PORTS[parts.scheme] else port)


def ssh_hostname(alias: str) -> str:
    """The host that the user's ssh configuration makes of a name. It opens no connection."""
    try:
        shown = subprocess.run(
            ["ssh", "-G", "--", alias], stdin=subprocess.DEVNULL, capture_output=True, timeout=5
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.TimeoutExpired):
        return alias
    found = re.search(r"^hostname (\S+)", shown, re.MULTILINE)
    return found[1].lower() if found and _HOST.fullmatch(found[1].lower()) else alias


def parse_remote(
    url: str,
    *,
    api_url: str | None = None,
    allow_http: bool = False,
    resolve: Callable[[str], str] = ssh_hostname,
) -> Remote:
    """Read a remote's URL, to which git has already applied `insteadOf`."""
    located, path = _locate(url.strip(), resolve)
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
    segments = path.strip("/").removesuffix(".git").rstrip("/").split("/")
    nested = len(segments) > 2 and (site.is_cloud or not api_url)
    if len(segments) < 2 or nested or not all(map(_SEGMENT.fullmatch, segments)):
        raise WrongRemote(
            f"the remote on {site.authority} does not name a repository as OWNER/NAME",
            hint=f"Check `git remote -v`. {OTHER_REMOTE_HINT}",
        )
    *root, owner, name = segments
    return Remote(
        site.scheme,
        site.host,
        site.port,
        owner=owner,
        name=name,
        root="".join(f"/{segment}" for segment in root),
        api_override=api_url or None,
        git_site=None if git_site == site else git_site,
    )


def _locate(url: str, resolve: Callable[[str], str]) -> tuple[Site, str]:
    """The web server behind a git URL, and the repository's path on it."""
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
        if _HOST.fullmatch(alias.lower()) and not found["path"].startswith(":"):
            return _ssh_site(alias, resolve), found["path"]
    is_local = scheme == "file" or not (has_scheme or "::" in url)
    raise WrongRemote(
        "the remote is a local path, so it has no pull requests"
        if is_local
        else "the remote's URL is not a valid https, http, ssh or git URL",
        hint=f"Check `git remote -v`. {OTHER_REMOTE_HINT}",
    )


def _ssh_site(alias: str, resolve: Callable[[str], str]) -> Site:
    written = Site("https", alias.lower().rstrip("."))
    if written.is_cloud:
        return written
    resolved = Site("https", resolve(alias).lower().rstrip("."))
    # A full name that ssh sends to an address is a tunnel: the certificate still bears the name.
    is_address = resolved.is_loopback or re.fullmatch(r"[\d.]+|.*:.*", resolved.host)
    return written if is_address and "." in written.host else resolved


def _web_site(site: Site) -> Site:
    """Fold the other names of a site that GitHub runs into its own."""
    found = re.fullmatch(r"(?:(?:www|ssh|api)\.)?(github\.com|[^.]+\.ghe\.com)", site.host)
    return Site("https", found[1]) if found else site


def _api_site(api_url: str, git_site: Site) -> tuple[Site, str]:
    """The site whose API this is, and the API's address unless the site implies it."""
    site = site_of(api_url)
    if site is None or re.search(r"[@?#\s]", api_url):
        raise UsageError(
            "stacktool.apiUrl is not a plain http or https URL",
            hint="Run `git config stacktool.apiUrl https://HOST/api/v3`, or unset it.",
        )
    web = _web_site(site)
    if web.is_cloud:
        return web, ""
    path = urlsplit(api_url).path.rstrip("/")
    if site.host == f"api.{git_site.host}":
        return replace(site, host=git_site.host), site.origin + path
    return site, site.origin + (path or "/api/v3")


def _refuse_other_forges(host: str) -> None:
    for pattern, forge in _OTHER_FORGES.items():
        if re.fullmatch(pattern, host):
            raise UsageError(
                f"{host} is a {forge} host, which stacktool does not support",
                hint=OTHER_REMOTE_HINT,
            )
