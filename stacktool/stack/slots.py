"""Branch names. They are ghstack's, so that its users and bots can switch one at a time."""

import re
from typing import Literal

from stacktool.values import Value

Layout = Literal["chain", "isolated"]

_BRANCH = re.compile(r"(?P<prefix>.+)/(?P<user>[^/]+)/(?P<number>[0-9]+)/(?P<role>[a-z]+)")
_ROLES = ("head", "orig", "base", "parked", "next")


class Slot(Value, frozen=True, order=True):
    prefix: str
    user: str
    number: int
    imported: str = ""
    """The branch of an imported pull request, which stands in for `head`."""

    @classmethod
    def of(cls, branch: str, role: str | None = None) -> "Slot | None":
        """The slot that `branch` belongs to, if it has that role in one."""
        match = _BRANCH.fullmatch(branch)
        if not match or match["role"] not in ((role,) if role else _ROLES):
            return None
        slot = cls(match["prefix"], match["user"], int(match["number"]))
        return slot if branch == f"{slot}/{match['role']}" else None

    @property
    def head(self) -> str:
        return self.imported or f"{self}/head"

    @property
    def orig(self) -> str:
        return f"{self}/orig"

    @property
    def base(self) -> str:
        return f"{self}/base"

    @property
    def parked(self) -> str:
        return f"{self}/parked"

    @property
    def branches(self) -> tuple[str, ...]:
        """Every branch that we may delete, with the `next` that `ghstack --direct` leaves."""
        return tuple(f"{self}/{role}" for role in _ROLES)

    def belongs_to(self, login: str) -> bool:
        return self.user.casefold() == branch_name_for(login).casefold()

    def __str__(self) -> str:
        return f"{self.prefix}/{self.user}/{self.number}"


def branch_name_for(login: str) -> str:
    """An App's login ends in `[bot]`, and git allows no bracket in a branch name."""
    return login.replace("[bot]", "-bot")


def user_prefix(prefix: str, login: str) -> str:
    return f"{prefix}/{branch_name_for(login)}/"


def spare_slot(prefix: str, number: int, imported: str = "") -> Slot:
    """For the branches that an ordinary pull request needs. No login starts with an underscore."""
    return Slot(prefix, "_pull", number, imported)


def is_parking(branch: str) -> bool:
    return Slot.of(branch, "parked") is not None
