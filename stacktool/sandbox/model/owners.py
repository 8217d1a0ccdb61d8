"""Code owners, read from the branch that a pull request targets."""

import re

from stacktool.sandbox.model.records import Pull
from stacktool.sandbox.model.rules import glob
from stacktool.sandbox.model.state import RepositoryState

_PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")


def code_owners(pull: Pull) -> list[list[str]]:
    """For each changed file that has owners, those who could approve it."""
    repo = pull.repo
    files = repo.history.files(repo.tip(pull.governing_branch) or pull.base_sha)
    text = next((files[place] for place in _PLACES if place in files), "")
    lines = [line.partition("#")[0].split() for line in text.lstrip("\ufeff").splitlines()]
    rules = [(_matcher(words[0]), words[1:]) for words in reversed(lines) if words]
    found = []
    for path in pull.changed_paths if rules else []:
        names = next((names for matcher, names in rules if matcher.fullmatch(path)), [])
        if owners := [owner for name in names if (owner := _resolve(repo, name))]:
            found.append(owners)
    return found


def _matcher(pattern: str) -> re.Pattern[str]:
    anywhere = "" if "/" in pattern.rstrip("/") else "(?:.*/)?"
    below = "/.*" if pattern.endswith("/") else "" if pattern.endswith("/*") else "(?:/.*)?"
    return re.compile(anywhere + glob(pattern.strip("/")).pattern + below)


def _resolve(repo: RepositoryState, name: str) -> str | None:
    key = name.removeprefix("@").lower()
    if team := repo.site.teams.get(key):
        return team.full_name
    user = repo.site.users.get(key) or repo.site.user_with_email(key)
    return user.login if user and repo.allows(user.login, "write") else None
