"""What a local rewrite reports. The field names are those of the JSON document."""

from stacktool.stack.rewrites import Action
from stacktool.values import Value


class RewrittenChange(Value, frozen=True):
    action: Action
    number: int | None
    title: str
    before: str | None
    after: str | None
    """None for a commit that was left out, or that has not been written."""


class RewriteResult(Value, frozen=True):
    branch: str | None
    before: str
    after: str | None
    """None at a conflict, and in a dry run that would make new commits."""
    trunk: str | None = None
    changes: tuple[RewrittenChange, ...] = ()
    """Bottom first."""
    conflicts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
