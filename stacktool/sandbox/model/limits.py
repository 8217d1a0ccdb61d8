"""Rate limits. All are off until a test sets them, and each is counted for each user."""

from collections import defaultdict
from dataclasses import dataclass, field

from stacktool.sandbox.model.refusals import Invalid, Throttled

_ADVERTISED_PER_HOUR = 5000


@dataclass
class Budget:
    limit: int
    reset: int
    used: int = 0

    @property
    def remaining(self) -> int:
        return self.limit - self.used


@dataclass
class Limits:
    requests_per_hour: int | None = None
    """The primary limit, with one budget for REST and one for GraphQL."""
    creations_per_minute: int | None = None
    """The secondary limit on new pull requests, issues, comments and reviews."""
    pulls_per_minute: int | None = None
    """Beyond this, a new pull request "was submitted too quickly"."""
    mutations_per_request: int | None = None
    """The rest of a larger batch fails with RESOURCE_LIMITS_EXCEEDED."""

    _budgets: dict[tuple[str, str], Budget] = field(default_factory=dict, repr=False)
    _created: dict[str, list[tuple[float, bool]]] = field(
        default_factory=lambda: defaultdict(list), repr=False
    )

    def budget(self, login: str, resource: str, now: float) -> Budget:
        limit = _ADVERTISED_PER_HOUR if self.requests_per_hour is None else self.requests_per_hour
        budget = self._budgets.get((login, resource))
        if budget is None or budget.reset <= now or budget.limit != limit:
            budget = self._budgets[login, resource] = Budget(limit, int(now) + 3600)
        return budget

    def spend(self, login: str, resource: str, now: float) -> None:
        """Count a request against a user's hourly budget, or raise `Throttled` if that is spent."""
        budget = self.budget(login, resource, now)
        if self.requests_per_hour is None:
            budget.used = min(budget.used + 1, budget.limit // 2)
        elif budget.remaining:
            budget.used += 1
        else:
            raise Throttled(primary=True, seconds=budget.reset - now)

    def create(self, login: str, now: float, *, pull: bool = False) -> None:
        """Count a new pull request, issue or comment, and raise if it breaks a per-minute limit."""
        if self.creations_per_minute is None and self.pulls_per_minute is None:
            return
        recent = self._created[login] = [c for c in self._created[login] if c[0] > now - 60]
        if self.creations_per_minute is not None and len(recent) >= self.creations_per_minute:
            raise Throttled(primary=False, seconds=(recent[0][0] if recent else now) + 60 - now)
        pulls = sum(was_pull for _, was_pull in recent)
        if pull and self.pulls_per_minute is not None and pulls >= self.pulls_per_minute:
            raise Invalid("was submitted too quickly")
        recent.append((now, pull))
