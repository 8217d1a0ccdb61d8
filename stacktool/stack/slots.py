"""Branch names. They are ghstack's, so that its users and bots can switch one at a time."""

import re
from typing import Literal

from stacktool.values import Value

Layout = Literal["chain", "isolated"]

_BRANCH = re.compile(r"(?P<prefix>.+)/(?P<user>[^/]+)/(?P<number>[0-9]+)/(?P<role>[a-z]+)")
_ROLES = ("head", "orig", "base", "parked", "next")


class Slot(Value, frozen=True, order=True):
    """The `PREFIX/USER/N` under which one change has its branches."""

    prefix: str
    user: str
    number: int
    imported: str = ""
    """The branch of an imported pull request, which stands in for `head`."""

    @classmethod
    def of(cls, branch: str, role: str | None = None) -> "Slot | None":
        """Return the slot of `branch`, or None if it is in no slot or has another `role`."""
        match = _BRANCH.fullmatch(branch)
        if not match or match["role"] not in ((role,) if role else _ROLES):
            return None
        slot = cls(match["prefix"], match["user"], int(match["number"]))
        return slot if branch == f"{slot}/{match['role']}" else None

    @property
    def head(self) -> str:
        """The branch that the pull request comes from."""
        return self.imported or f"{self}/head"

    @property
    def orig(self) -> str:
        """The branch that holds the author's own commit."""
        return f"{self}/orig"

    @property
    def base(self) -> str:
        """The branch that the pull request targets in the isolated layout."""
        return f"{self}/base"

    @property
    def parked(self) -> str:
        """The branch that the pull request targets while its real base is unsafe."""
        return f"{self}/parked"

    @property
    def branches(self) -> tuple[str, ...]:
        """Every branch of the slot that we may delete, with the `next` of `ghstack --direct`."""
        return tuple(f"{self}/{role}" for role in _ROLES)

    def belongs_to(self, login: str) -> bool:
        """Return whether the slot is named for this user."""
        return self.user.casefold() == branch_name_for(login).casefold()

    def __str__(self) -> str:
        return f"{self.prefix}/{self.user}/{self.number}"


def branch_name_for(login: str) -> str:
    """Return a login as it appears in branch names, where an App's `[bot]` is not allowed."""
    return login.replace("[bot]", "-bot")


def user_prefix(prefix: str, login: str) -> str:
    """Return the start that all of a user's slot branches share, such as `gh/ann/`."""
    return f"{prefix}/{branch_name_for(login)}/"


def spare_slot(prefix: str, number: int, imported: str = "") -> Slot:
    """Return the slot for the branches that we add to the ordinary pull request `number`.

    Its user is `_pull`, since no login starts with an underscore.
    """
    return Slot(prefix, "_pull", number, imported)


def is_parking(branch: str) -> bool:
    """Return whether `branch` is the `parked` branch of some slot."""
    return Slot.of(branch, "parked") is not None
