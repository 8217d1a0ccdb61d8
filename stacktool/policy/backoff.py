"""How long to pause between two looks at the forge, as a value that a pure function can consult."""

from stacktool.values import Value, replace

CATCH_UP_SECONDS = 90
"""How long a pull request may trail its branch. GitHub documents no bound."""


class Backoff(Value, frozen=True):
    """Pauses that start short and double, until `seconds` have passed since the first one."""

    seconds: float | None
    """None sets no limit."""
    longest: float = 5
    length: float = 0.05
    """The length of the next pause."""
    began: float | None = None
    """When the first pause began."""

    def pause(self, now: float) -> float | None:
        """Return the seconds to sleep next, or None if the time is up."""
        if self.seconds is None:
            return self.length
        left = self.seconds - (0 if self.began is None else now - self.began)
        return min(self.length, left) if left > 0 else None

    def after_pause(self, now: float) -> "Backoff":
        """Return what is left of the backoff after a pause that began at `now`."""
        began = now if self.began is None else self.began
        return replace(self, length=min(self.length * 2, self.longest), began=began)
