"""Code owners, read from the branch that a pull request targets."""

import re

from stacktool.sandbox.model.records import Pull
from stacktool.sandbox.model.refusals import NotFound
from stacktool.sandbox.model.rules import glob
from stacktool.sandbox.model.state import ROLES, RepositoryState

_PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")


def code_owners(pull: Pull) -> list[list[str]]:
    """Return, for each changed file that has code owners, those who could approve it."""
    repo = pull.repo
    _, text = _file(repo, repo.tip(pull.governing_branch) or pull.base_sha)
    lines = [line.partition("#")[0].split() for line in text.lstrip("\ufeff").splitlines()]
    rules = [(_matcher(words[0]), words[1:]) for words in reversed(lines) if words]
    found = []
    for path in pull.changed_paths if rules else []:
        names = next((names for matcher, names in rules if matcher.fullmatch(path)), [])
        if owners := [owner for name in names if (owner := _resolve(repo, name))]:
            found.append(owners)
    return found


def unknown_owners(repo: RepositoryState, commit: str) -> list[dict[str, object]]:
    """Return GitHub's errors for the names in CODEOWNERS that are unknown or cannot write."""
    path, text = _file(repo, commit)
    if not path:
        raise NotFound
    return [
        {
            "line": number,
            "column": name.start() + 1,
            "kind": "Unknown owner",
            "source": line,
            "suggestion": f"make sure {name[0]} exists and has write access to the repository",
            "message": f"Unknown owner on line {number}",
            "path": path,
        }
        for number, line in enumerate(text.lstrip("\ufeff").splitlines(), 1)
        for name in re.finditer(r"(?<=\s)[^\s@,]*@[^\s,]+(?!\S)", line.partition("#")[0])
        if not _resolve(repo, name[0])
    ]


def _file(repo: RepositoryState, commit: str) -> tuple[str, str]:
    """Return the path and the text of a commit's CODEOWNERS file, or two empty strings."""
    files = repo.history.files(commit)
    return next(((place, files[place]) for place in _PLACES if place in files), ("", ""))


def _matcher(pattern: str) -> re.Pattern[str]:
    anywhere = "" if "/" in pattern.rstrip("/") else "(?:.*/)?"
    below = "/.*" if pattern.endswith("/") else "" if pattern.endswith("/*") else "(?:/.*)?"
    return re.compile(anywhere + glob(pattern.strip("/")).pattern + below)


def _resolve(repo: RepositoryState, name: str) -> str | None:
    """Return the login or team that an owner's name means, or None if it cannot write."""
    key = name.removeprefix("@").lower()
    if team := repo.site.teams.get(key):
        role = repo.roles.get(team.full_name, "none")
        return team.full_name if ROLES.index(role) >= ROLES.index("write") else None
    user = repo.site.users.get(key) or repo.site.user_with_email(key)
    return user.login if user and repo.allows(user.login, "write") else None
