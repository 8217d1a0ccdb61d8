"""Reads and writes git objects.

Starting git costs more than all the rest of a request. Pushes are stored as loose objects, whose
format is a header and zlib, so they are handled here; only packed ones need `git cat-file`.
"""

import hashlib
import re
import subprocess
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from stacktool.sandbox.git.program import Git

TREE_MODE = "40000"
FILE_MODE = "100644"
SUBMODULE_MODE = "160000"
_SIGNATURE = re.compile(r"\ngpgsig(?:-sha256)? (.*(?:\n .*)*)")


class Entry(NamedTuple):
    mode: str
    sha: str


@dataclass(frozen=True)
class Identity:
    name: str
    email: str
    time: float

    @classmethod
    def parse(cls, line: str) -> "Identity":
        name, _, rest = line.partition("<")
        email, _, date = rest.partition("> ")
        return cls(name.strip(), email, int(date.split()[0]))

    def __str__(self) -> str:
        return f"{self.name} <{self.email}> {int(self.time)} +0000"


@dataclass(frozen=True)
class Commit:
    sha: str
    tree: str
    parents: tuple[str, ...]
    author: Identity
    committer: Identity
    message: str
    signed: bool

    @property
    def title(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def body(self) -> str:
        return self.message.partition("\n")[2].strip()


class Objects:
    """One object database. As on GitHub, a repository shares it with its forks."""

    def __init__(self, git: Git, repository: Path, algorithm: str) -> None:
        self.git = git
        self.directory = repository / "objects"
        self.algorithm = algorithm
        self.zero = "00" * hashlib.new(algorithm).digest_size
        self._environment = {"GIT_DIR": str(repository)}
        self._commits: dict[str, Commit] = {}
        self.tree = lru_cache(maxsize=256)(self._read_tree)
        self._reader: subprocess.Popen[bytes] | None = None

    def run(
        self, *arguments: str, stdin: bytes = b"", check: bool = True
    ) -> subprocess.CompletedProcess[bytes]:
        return self.git.run(*arguments, env=self._environment, stdin=stdin, check=check)

    def close(self) -> None:
        if self._reader:
            self._reader.communicate()
            self._reader = None

    def is_loose(self, sha: str) -> bool:
        return self._file(sha).exists()

    def kind(self, sha: str) -> str | None:
        """Return the type of the object with this full id, or None if there is none."""
        if sha in self._commits:
            return "commit"
        if len(sha) != len(self.zero) or sha.strip("0123456789abcdef"):
            return None
        try:
            return self.read(sha)[0]
        except KeyError:
            return None

    def read(self, sha: str) -> tuple[str, bytes]:
        try:
            header, _, content = zlib.decompress(self._file(sha).read_bytes()).partition(b"\0")
        except FileNotFoundError:
            return self._read_packed(sha)
        return header.split()[0].decode(), content

    def write(self, kind: str, content: bytes) -> str:
        raw = b"%s %d\0%s" % (kind.encode(), len(content), content)
        sha = hashlib.new(self.algorithm, raw).hexdigest()
        file = self._file(sha)
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            draft = self.directory / "draft"
            draft.write_bytes(zlib.compress(raw, 1))
            draft.replace(file)
        return sha

    def commit(self, sha: str) -> Commit:
        if sha not in self._commits:
            self._commits[sha] = _parse_commit(sha, self.read(sha)[1])
        return self._commits[sha]

    def write_commit(
        self,
        tree: str,
        parents: Sequence[str],
        message: str,
        author: Identity,
        committer: Identity,
        signature: str = "",
    ) -> str:
        lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
        lines += [f"author {author}", f"committer {committer}"]
        if signature:
            header = "gpgsig" if self.algorithm == "sha1" else "gpgsig-sha256"
            lines.append(f"{header} {signature}".replace("\n", "\n "))
        return self.write("commit", "\n".join([*lines, "", message.rstrip("\n"), ""]).encode())

    def signed_parts(self, sha: str) -> tuple[str, str]:
        """Return a signed commit's text without its signature, and the signature."""
        content = self.read(sha)[1].decode(errors="replace")
        before, signature, after = _SIGNATURE.split(content, maxsplit=1)
        return before + after, signature.replace("\n ", "\n")

    def _read_tree(self, sha: str | None) -> Mapping[str, Entry]:
        content = self.read(sha)[1] if sha else b""
        entries, start = {}, 0
        while start < len(content):
            name_end = content.index(b"\0", start)
            end = name_end + 1 + len(self.zero) // 2
            mode, _, name = content[start:name_end].decode(errors="surrogateescape").partition(" ")
            entries[name] = Entry(mode, content[name_end + 1 : end].hex())
            start = end
        return entries

    def write_tree(self, entries: dict[str, Entry]) -> str:
        rows = []
        for text, (mode, sha) in entries.items():
            name = text.encode(errors="surrogateescape")
            order = name + b"/" if mode == TREE_MODE else name
            rows.append((order, b"%s %s\0%s" % (mode.encode(), name, bytes.fromhex(sha))))
        return self.write("tree", b"".join(row for _, row in sorted(rows)))

    def _file(self, sha: str) -> Path:
        return self.directory / sha[:2] / sha[2:]

    def _read_packed(self, sha: str) -> tuple[str, bytes]:
        if self._reader is None:
            if not any(self.directory.glob("pack/*.pack")):
                raise KeyError(sha)
            self._reader = self.git.start("cat-file", "--batch", env=self._environment)
        requests, replies = self._reader.stdin, self._reader.stdout
        assert requests and replies
        requests.write(f"{sha}\n".encode())
        requests.flush()
        _, kind, *size = replies.readline().decode().split()
        if not size:
            raise KeyError(sha)
        return kind, replies.read(int(size[0]) + 1)[:-1]


def _parse_commit(sha: str, content: bytes) -> Commit:
    head, _, message = content.decode(errors="replace").partition("\n\n")
    headers: dict[str, list[str]] = {}
    for line in head.split("\n"):
        key, _, value = line.partition(" ")
        headers.setdefault(key, []).append(value)
    return Commit(
        sha=sha,
        tree=headers["tree"][0],
        parents=tuple(headers.get("parent", ())),
        author=Identity.parse(headers["author"][0]),
        committer=Identity.parse(headers["committer"][0]),
        message=message.rstrip("\n"),
        signed="gpgsig" in headers or "gpgsig-sha256" in headers,
    )
