"""What a local rewrite reports. The field names are those of the JSON document."""

from dataclasses import dataclass

from stacktool.stack.rewrites import Action


@dataclass(frozen=True, slots=True)
class RewrittenChange:
    action: Action
    number: int | None
    title: str
    before: str | None
    after: str | None
    """None for a commit that was left out, or that has not been written."""


@dataclass(frozen=True, slots=True)
class RewriteResult:
    branch: str | None
    before: str
    after: str | None
    """None at a conflict, and in a dry run that would make new commits."""
    trunk: str | None = None
    changes: tuple[RewrittenChange, ...] = ()
    """Bottom first."""
    conflicts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
