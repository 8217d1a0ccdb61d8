"""What a clone keeps about reviews: unsent text, and what it has shown and applied."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from stacktool.git.repository import Repository
from stacktool.state_files import Cache


class _File(msgspec.Struct):
    shown: dict[str, str] = {}
    """By the pull request's URL, the revision that was last printed or checked out."""
    applied: dict[str, list[str]] = {}
    """The threads whose suggestions `apply` took, until the next submit."""
    threads: dict[str, dict[str, str]] = {}
    """By the pull request's URL, the id and the gist of each thread that `comments` last showed."""


class ReviewNotes(Cache[_File]):
    """The file that records which revisions were shown, and which suggestions applied."""

    def __init__(self, repo: Repository) -> None:
        super().__init__(repo.state_dir / "reviews.json", _File)


def draft_path(repo: Repository, name: str) -> Path:
    """Return the path of a draft in the clone's state folder, and create that folder."""
    repo.state_dir.mkdir(exist_ok=True)
    return repo.state_dir / f"draft-{name}"


def note_shown(repo: Repository, revisions: Mapping[str, str]) -> None:
    """Remember the revisions, by pull request URL, that a verdict without a draft will be for."""
    if revisions:
        notes = ReviewNotes(repo)
        notes.value.shown |= revisions
        notes.offer()
