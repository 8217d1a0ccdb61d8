"""`Remote`: one repository on one forge, with all that is known of it without a request.

Each forge has a subclass, which recognises that forge's hosts, says where its API is and which
tokens may be sent there, and declares how it writes URLs and references.
"""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, Self
from urllib.parse import urlsplit

from stacktool.errors import Denied, WrongRemote
from stacktool.forge.sites import Site, site_of
from stacktool.forge.tokens import Token, TokenSource
from stacktool.stack.notation import Notation
from stacktool.values import Value

OTHER_REMOTE_HINT = "If another remote is on GitHub, run `git config stacktool.remote NAME`."
_SEGMENT = re.compile(r"(?!\.\.?$)[\w.-]+", re.ASCII)


class Address(Value, frozen=True):
    """Where a git remote leads, before it is known which forge runs there."""

    site: Site
    """The web server, which is the one that will be sent the token."""
    path: str
    """The repository's path, as the remote's URL has it."""
    api_url: str | None = None
    """The setting `stacktool.apiUrl`, without a slash at its end."""
    git_site: Site | None = None
    """The site in the remote's own URL, where `stacktool.apiUrl` names another."""

    def split_path(self) -> tuple[str, str, str]:
        """Return the path at which the forge is served, the owner, and the repository's name.

        Refuses a path that is not `OWNER/NAME`. More may come before that if `api_url` is set.
        """
        segments = self.path.strip("/").removesuffix(".git").rstrip("/").split("/")
        is_nested = len(segments) > 2 and not self.api_url
        if len(segments) < 2 or is_nested or not all(map(_SEGMENT.fullmatch, segments)):
            raise WrongRemote(
                f"the remote on {self.site.authority} does not name a repository as OWNER/NAME",
                hint=f"Check `git remote -v`. {OTHER_REMOTE_HINT}",
            )
        *root, owner, name = segments
        return "".join(f"/{segment}" for segment in root), owner, name


class Remote(Site, frozen=True, kw_only=True):
    """A repository on a forge: its web server, its owner and name, and the URL of its API."""

    forge: ClassVar[str]
    """The name of the forge's folder, which is also its value for `stacktool.forge`."""
    notation: ClassVar[Notation]
    probe_path: ClassVar[str | None] = None
    """A path to ask an unknown host for, without a token. `answers_probe` judges the response."""
    can_host_bot: ClassVar[bool] = False
    """Whether the forge runs the workflows of `bot init`, and can keep their token safe."""

    owner: str
    name: str
    api_url: str
    root: str = ""
    """The path at which the forge is served, with a leading slash, or empty."""
    git_site: Site | None = None
    """The site in the remote's own URL, where `stacktool.apiUrl` names another."""

    @classmethod
    def hosted_site(cls, site: Site) -> Site | None:
        """If this forge's makers run the site, return the web site that it belongs to."""
        return None

    @classmethod
    def is_api_url(cls, url: str) -> bool:
        """Return whether a value of `stacktool.apiUrl` can only mean this forge."""
        return False

    @classmethod
    def answers_probe(cls, status: int, body: bytes) -> bool:
        """Return whether this response to a GET of `probe_path` shows that the host runs it."""
        return False

    @classmethod
    def parse(cls, address: Address) -> Self:
        """Return the repository at an address where this forge runs. Refuses a malformed path."""
        root, owner, name = address.split_path()
        root, api_url = cls.locate_api(address, root)
        return cls(
            address.site.scheme,
            address.site.host,
            address.site.port,
            owner=owner,
            name=name,
            api_url=api_url,
            root=root,
            git_site=address.git_site,
        )

    @classmethod
    @abstractmethod
    def locate_api(cls, address: Address, root: str) -> tuple[str, str]:
        """Return the path at which the forge is served, and the URL of its API.

        `root` is that path as far as the remote's own URL shows it.
        """

    @abstractmethod
    def token_sources(self) -> Iterator[TokenSource]:
        """Yield the tokens that are this forge's own and may be sent to this host, best first.

        They are tried after STACKTOOL_TOKEN, and before git's credential helper.
        """

    @property
    @abstractmethod
    def login_hint(self) -> str:
        """A sentence that tells the user how to get a token for this host."""

    @abstractmethod
    def git_denial(
        self, token: Callable[[], Token], action: str, said: Sequence[str], need: str
    ) -> Denied:
        """Return the error for a fetch or push that the server refused to this token.

        `said` is git's output, and `need` the permission that it takes, such as `contents=write`.
        """

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def web_url(self) -> str:
        return f"{self.origin}{self.root}/{self.full_name}"

    def pull_number(self, url: str, present_url: str | None = None) -> int | None:
        """Return the number in the URL of one of this repository's pull requests, or else None.

        `present_url` is the repository's URL as of now, which differs after a rename.
        """
        site = site_of(url.strip())
        pattern = rf"/(.+?)/(?:{self.notation.pull_paths_read})/([1-9][0-9]{{0,8}})(?:/.*)?"
        found = site and re.fullmatch(pattern, urlsplit(url.strip()).path.lower())
        if not site or not found:
            return None
        named = (self.hosted_site(site) or site).authority, found[1]
        by_git = f"{(self.git_site or self).origin}{self.root}/{self.full_name}"
        for base_url in filter(None, (self.web_url, by_git, present_url)):
            known, name = site_of(base_url), urlsplit(base_url).path.strip("/").lower()
            if known and (known.authority, name) == named:
                return int(found[2])
        return None
