"""Commits as values.

Text is `str` throughout. Bytes that are not UTF-8 ride along as surrogates, so that a commit
written back holds exactly the bytes that were read.
"""

import codecs

from stacktool.values import Value


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def readable(raw: str, encoding: str | None = None) -> str:
    """Turn text with surrogates into text for people and servers."""
    try:
        return encode(raw).decode(codecs.lookup(encoding or "utf-8").name)
    except (LookupError, UnicodeError):
        # git makes the same guess about bytes that claim to be UTF-8 and are not.
        return encode(raw).decode("latin-1")


def short(sha: str) -> str:
    return sha[:7]


class Identity(Value, frozen=True):
    name: str
    email: str
    date: str
    """In git's raw form: epoch seconds and an offset."""

    @classmethod
    def parse(cls, line: str) -> "Identity":
        name, _, rest = line.partition("<")
        email, _, date = rest.rpartition(">")
        return cls(name.removesuffix(" "), email, date.strip())

    @property
    def seconds(self) -> int:
        seconds = self.date.partition(" ")[0]
        return int(seconds) if seconds.isdecimal() else 0

    def __str__(self) -> str:
        return f"{self.name} <{self.email}> {self.date}"


class Commit(Value, frozen=True):
    sha: str
    tree: str
    parents: tuple[str, ...]
    author: Identity
    message: str
    """Exactly as stored. `text` is the one to show."""
    encoding: str | None = None
    signed: bool = False

    @classmethod
    def parse(cls, sha: str, data: bytes) -> "Commit":
        header, _, message = decode(data).partition("\n\n")
        pairs = [line.partition(" ")[::2] for line in header.split("\n")]
        fields = dict(pairs)
        return cls(
            sha=sha,
            tree=fields["tree"],
            parents=tuple(value for key, value in pairs if key == "parent"),
            author=Identity.parse(fields["author"]),
            message=message,
            encoding=fields.get("encoding"),
            signed="gpgsig" in fields or "gpgsig-sha256" in fields,
        )

    @property
    def text(self) -> str:
        return readable(self.message, self.encoding).replace("\r\n", "\n")

    @property
    def readable_author(self) -> Identity:
        """For a new commit, whose message is in UTF-8."""
        name, email = (readable(x, self.encoding) for x in (self.author.name, self.author.email))
        return Identity(name, email, self.author.date)

    @property
    def title(self) -> str:
        return self.text.strip().partition("\n")[0].strip()

    @property
    def label(self) -> str:
        return f"{short(self.sha)} {self.title}"

    @property
    def fingerprint(self) -> tuple[str, int, str]:
        """What survives an amend or a rebase, and so finds a commit that lost its trailers."""
        return self.author.email, self.author.seconds, self.title
