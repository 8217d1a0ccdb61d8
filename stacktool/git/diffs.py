"""Diffs between trees. Plumbing ignores the user's diff settings, so every patch applies."""

from collections.abc import Sequence

from stacktool.git.repository import Repository
from stacktool.values import Value

_DIFF = ("diff-tree", "-r", "--find-renames", "--ignore-submodules=none")


class Comparison(Value, frozen=True):
    old: str
    new: str
    only: Sequence[str] = ()
    but: Sequence[str] = ()

    @property
    def arguments(self) -> list[str]:
        paths = [f":(literal){path}" for path in self.only]
        paths += [f":(literal,exclude){path}" for path in self.but]
        return [self.old, self.new, "--", *paths]


class FileChange(Value, frozen=True):
    path: str
    added: int
    removed: int
    """Both are 0 for a binary file."""


def patch_text(repo: Repository, comparison: Comparison) -> str:
    args = ("-c", "core.quotePath=false", *_DIFF, "--patch", *comparison.arguments)
    text = repo.git.run(*args, env={"GIT_DIFF_OPTS": ""})
    return text and f"{text}\n"


def file_changes(repo: Repository, comparison: Comparison) -> list[FileChange]:
    fields = iter(repo.git.run(*_DIFF, "--numstat", "-z", *comparison.arguments).split("\0")[:-1])
    changes = []
    for field in fields:
        added, removed, path = field.split("\t", 2)
        if not path:
            # A rename's two paths follow as fields of their own.
            _, path = next(fields), next(fields)
        changes.append(FileChange(path, *(0 if n == "-" else int(n) for n in (added, removed))))
    return changes
