"""What a command has learnt about the repository's CI, so that it asks for nothing twice."""

from collections.abc import Sequence

from stacktool.forge.guarded import Forge
from stacktool.stack.pulls import Check, LandedChecks


class CiNotes:
    def __init__(self) -> None:
        self.lately_landed: Sequence[LandedChecks] | None = None
        """None until a stack has been read with its verdicts."""
        self.checks: dict[str, Sequence[Check]] = {}
        """The checks of each commit, as they were last seen."""
        self._disabled: list[frozenset[str] | None] = []

    def disabled_workflows(self, forge: Forge) -> frozenset[str] | None:
        """Return the workflows that are switched off, or None if unknown.

        The forge is asked once.
        """
        self._disabled = self._disabled or [forge.disabled_workflows()]
        return self._disabled[0]
