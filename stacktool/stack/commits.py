"""Commits as values.

Text is `str` throughout. Bytes that are not UTF-8 ride along as surrogates, so that a commit
written back holds exactly the bytes that were read.
"""

import codecs
import re

from stacktool.values import Value

_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SIGNATURES = ("gpgsig", "gpgsig-sha256")
_GITS_HEADERS = ("tree", "parent", "author", "committer", "encoding", "mergetag", *_SIGNATURES)


def decode(data: bytes) -> str:
    """Return git's bytes as text, from which `encode` gets the very same bytes back."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    """Return the bytes that `decode` made this text from."""
    return text.encode("utf-8", "surrogateescape")


def readable(raw: str, encoding: str | None = None) -> str:
    """Turn text with surrogates into text for people and servers."""
    try:
        return encode(raw).decode(codecs.lookup(encoding or "utf-8").name)
    except (LookupError, UnicodeError):
        # git makes the same guess about bytes that claim to be UTF-8 and are not.
        return encode(raw).decode("latin-1")


def is_id(text: str) -> bool:
    """Return whether a text is the full id of a git object, in SHA-1 or SHA-256."""
    return bool(_ID.fullmatch(text))


def short(sha: str) -> str:
    """Return the first seven digits of a commit id."""
    return sha[:7]


class Identity(Value, frozen=True):
    """The author or the committer of a commit, with the date."""

    name: str
    email: str
    date: str
    """The date in git's raw form: epoch seconds and an offset."""

    @classmethod
    def parse(cls, line: str) -> "Identity":
        """Parse `NAME <EMAIL> DATE`, as a commit's header has it."""
        name, _, rest = line.partition("<")
        email, _, date = rest.rpartition(">")
        return cls(name.removesuffix(" "), email, date.strip())

    @property
    def seconds(self) -> int:
        """The date in epoch seconds, or 0 if it is malformed."""
        seconds = self.date.partition(" ")[0]
        return int(seconds) if seconds.isdecimal() else 0

    def env(self, role: str) -> dict[str, str]:
        """Return the variables that make git use this identity as `AUTHOR` or `COMMITTER`."""
        # git trims the space, and would put another address in the place of a missing one.
        parts = {"NAME": self.name or " ", "EMAIL": self.email or " ", "DATE": f"@{self.date}"}
        return {f"GIT_{role}_{part}": value for part, value in parts.items()}

    def __str__(self) -> str:
        return f"{self.name} <{self.email}> {self.date}"


class Commit(Value, frozen=True):
    """A git commit, without its committer."""

    sha: str
    tree: str
    parents: tuple[str, ...]
    author: Identity
    message: str
    """The message exactly as it is stored. `text` is the one to show."""
    encoding: str | None = None
    signed: bool = False
    headers: tuple[tuple[str, str], ...] = ()
    """The name and value of each header that another tool wrote, such as Jujutsu's `change-id`."""

    @classmethod
    def parse(cls, sha: str, data: bytes) -> "Commit":
        """Parse a commit object as `git cat-file` prints it."""
        header, _, message = decode(data).partition("\n\n")
        # A line that starts with a space goes on with the header above it.
        pairs = [entry.partition(" ")[::2] for entry in re.split(r"\n(?! )", header) if entry]
        fields = dict(pairs)
        return cls(
            sha=sha,
            tree=fields["tree"],
            parents=tuple(value for key, value in pairs if key == "parent"),
            author=Identity.parse(fields["author"]),
            message=message,
            encoding=fields.get("encoding"),
            signed=any(name in fields for name in _SIGNATURES),
            headers=tuple(pair for pair in pairs if pair[0] not in _GITS_HEADERS),
        )

    @property
    def text(self) -> str:
        """The message, decoded for people to read, with LF line ends."""
        return readable(self.message, self.encoding).replace("\r\n", "\n")

    @property
    def readable_author(self) -> Identity:
        """The author, decoded for use in a new commit, which is in UTF-8."""
        name, email = (readable(x, self.encoding) for x in (self.author.name, self.author.email))
        return Identity(name, email, self.author.date)

    @property
    def title(self) -> str:
        """The first line of the message."""
        return self.text.strip().partition("\n")[0].strip()

    @property
    def label(self) -> str:
        """The short id and the title, as in `9f3c2aa Add a parser`."""
        return f"{short(self.sha)} {self.title}"

    @property
    def fingerprint(self) -> tuple[str, int, str]:
        """The author's email, the author date and the title, which survive an amend or a rebase."""
        return self.author.email, self.author.seconds, self.title
