"""How one kind of forge writes the URLs of its pages, and references to its pull requests."""

import re
from urllib.parse import quote

from stacktool.values import Value


class PullUrl(Value, frozen=True):
    """The parts of a URL that leads to a pull request, or to a page or comment of one."""

    repository: str
    """The URL of the repository."""
    number: int
    url: str
    """The URL of the pull request itself, without a further page, a query or a fragment."""


class Notation(Value, frozen=True):
    """Builds and parses one forge's URLs and references. The defaults are GitHub's.

    Each forge declares its own, and hands it out with every `Project` and `PullRequest`.
    """

    pull_path: str = "pull"
    """What stands between the repository's URL and a pull request's number."""
    pull_paths_read: str = "pulls?"
    """A regular expression for all that is accepted in that place."""
    commit_path: str = "commit"
    compare_path: str = "compare"
    files_page: str = "/files"
    """Where a pull request's diff and threads are shown, after its URL."""
    checks_page: str = "/checks"
    """Where a pull request's checks are shown, after its URL."""
    sigil: str = "#"
    """What stands before a pull request's number in text that the forge turns into a link."""

    def pull_url(self, repository: str, number: int) -> str:
        """Return the URL of a pull request in the repository whose URL is given."""
        return f"{repository}/{self.pull_path}/{number}"

    def commit_url(self, repository: str, commit: str) -> str:
        """Return the URL of a commit in the repository whose URL is given."""
        return f"{repository}/{self.commit_path}/{commit}"

    def compare_url(self, repository: str, base: str, head: str) -> str:
        """Return the URL of the page that shows what the branch `head` adds to `base`."""
        return f"{repository}/{self.compare_path}/{quote(f'{base}...{head}')}"

    def split_pull_url(self, url: str) -> PullUrl | None:
        """Parse the URL of a pull request in any repository. Return None for any other text."""
        pattern = rf"((https?://\S+)/(?:{self.pull_paths_read})/([0-9]{{1,9}}))(?:[/?#]\S*)?"
        found = None if re.search(r"\s", url) else re.fullmatch(pattern, url)
        return PullUrl(found[2], int(found[3]), found[1]) if found else None

    def reference(self, number: int) -> str:
        """Return the text that the forge shows as a link to a pull request, such as `#12`."""
        return f"{self.sigil}{number}"

    @property
    def reference_pattern(self) -> str:
        """A regular expression for one `reference`, whose only group is the number."""
        return f"{re.escape(self.sigil)}([0-9]{{1,9}})"

    def numbers_in_title(self, title: str) -> list[int]:
        """Return the pull requests that the merge button has named in a commit's title."""
        pattern = rf"^Merge pull request {self.reference_pattern}\b|\({self.reference_pattern}\)$"
        return [int("".join(found)) for found in re.findall(pattern, title)]


GITHUB = Notation()
