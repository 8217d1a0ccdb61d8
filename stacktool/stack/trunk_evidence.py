"""Weighs the evidence on the trunk of a stack that has no open pull request to name it.

The usual trunk is git config `stacktool.trunk`, or else the default branch. Another remote branch
is a candidate if the local branch points to it, or if it holds the stack's lower commits. It can
be a release, but also a topic branch or the user's own backup.
"""

import re
from collections.abc import Iterable
from typing import Literal

from stacktool.values import Value

_TRUNK_NAME = re.compile(
    r"main|master|trunk|develop"
    r"|(releases?|stable|maint|maintenance|support|lts)([/_-]v?\d.*)?"
    r"|v?\d+([.-](\d+|x))+([/_-](stable|maintenance|lts))?"
)


def is_named_like_a_trunk(branch: str) -> bool:
    """Return whether a branch has a name such as `develop`, `release/0.16` or `2.x`."""
    return bool(_TRUNK_NAME.fullmatch(branch))


class Candidate(Value, frozen=True):
    """A remote branch other than the usual trunk, and what speaks for and against it."""

    name: str
    held: int = 0
    """How many of the commits above the usual trunk are on this branch's own line."""
    is_upstream: bool = False
    is_namesake: bool = False
    """The local branch has the same name as this one."""
    is_start: bool = False
    """The reflog says that the local branch was created from this one."""
    is_own: bool = False
    """This clone's push created the branch, or the user wrote every commit that is `held`."""
    is_left: bool = False
    """The stack stands on commits of the usual trunk that this branch lacks."""
    is_trunk: bool = False
    """The branch's name, its rules or the pull requests into it show that it is a trunk."""
    pull: Literal["open", "ended"] | None = None
    """The state of the newest pull request from the branch."""

    @property
    def is_pointed_to(self) -> bool:
        """Whether the local branch tracks this one, has its name or was created from it."""
        return self.is_upstream or self.is_namesake or self.is_start

    @property
    def role(self) -> Literal["trunk", "topic", "unsure"]:
        """Whether the evidence makes this branch a trunk or a topic branch, or leaves that open."""
        if self.is_trunk:
            # The user's commits can also be there to be tried out, as on a staging branch.
            return "unsure" if self.is_own and not self.is_pointed_to else "trunk"
        if self.pull:
            is_under = self.pull == "open" and self.held and not self.is_namesake
            return "unsure" if is_under else "topic"
        if self.is_own:
            return "unsure" if self.is_upstream and not self.is_namesake else "topic"
        if self.is_upstream:
            return "unsure" if self.is_namesake else "trunk"
        return "unsure" if self.held else "topic"


class Rival(Value, frozen=True):
    """A second branch that could be the trunk of a local stack."""

    name: str
    why: str
    """The evidence for this branch, as a clause."""
    has_open_pull: bool = False
    against: int | None = None
    """The open pull request that names the other trunk, if one does."""


class TrunkEvidence(Value, frozen=True):
    """What the local commits and their branch say about which branch is their trunk."""

    trunk: str | None = None
    """The likeliest trunk, or None for the usual one."""
    rival: Rival | None = None
    """A second branch that could be the trunk as well."""
    itself: str | None = None
    """The trunk that the local branch is a copy of."""


def weigh(candidates: Iterable[Candidate], *, is_configured: bool) -> TrunkEvidence:
    """Pick the likeliest trunk among `candidates`, and name a rival if the evidence is split.

    `is_configured` says that the usual trunk is the user's own setting.
    """

    def counts(one: Candidate) -> bool:
        """Return whether enough speaks for a candidate to weigh it at all."""
        if one.held or one.role == "topic":
            return one.role != "topic"
        if one.is_upstream or one.is_namesake:
            return not (one.is_left and is_configured)
        return not (one.is_left or is_configured)

    def rank(one: Candidate) -> tuple[int, bool, bool]:
        """Return a key that sorts the likeliest trunk last."""
        return one.held, one.role == "trunk", one.is_pointed_to

    ranked = sorted(filter(counts, candidates), key=rank, reverse=True)
    if not ranked:
        return TrunkEvidence()
    best, *others = ranked
    copies = (c.name for c in ranked if c.is_namesake and c.role == "trunk" and not c.is_left)
    itself = next(copies, None)
    second = next((other for other in others if other.role == "trunk"), None)
    if second and (best.role == "unsure" or rank(second) == rank(best)):
        return TrunkEvidence(second.name, _as_rival(best), itself)
    contradicts_setting = is_configured and not (best.held or itself)
    if best.role == "unsure" or best.is_left or contradicts_setting:
        return TrunkEvidence(None, _as_rival(best), itself)
    return TrunkEvidence(best.name, None, itself)


def _as_rival(one: Candidate) -> Rival:
    """Return a candidate as a rival, with the evidence for it in words."""
    why = "already has the lowest commits" if one.held else "is the branch's upstream"
    return Rival(one.name, f"{one.name} {why}", one.pull == "open" and not one.is_trunk)
