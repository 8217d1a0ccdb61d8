"""What all repositories of one server share: accounts, tokens, ids, the clock and one lock."""

from __future__ import annotations

import itertools
import math
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from stacktool.sandbox.model.clock import Clock
from stacktool.sandbox.model.limits import Limits
from stacktool.sandbox.model.records import Record, Team, User
from stacktool.sandbox.model.refusals import NotFound, Refusal
from stacktool.sandbox.model.tokens import Access, Kind, granular

if TYPE_CHECKING:
    from stacktool.sandbox.model.apps import App
    from stacktool.sandbox.model.state import RepositoryState

ACTIONS = "github-actions[bot]"
ACTIONS_APP_ID = 15368
VERSION = (3, 19)
R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Happening:
    """Something that a webhook would report."""

    repo: RepositoryState
    event: str
    action: str | None
    actor: str
    subject: Any
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Issued:
    user: User
    access: Access
    start: float
    expiry: float


class Site:
    def __init__(self) -> None:
        self.url = ""
        self.version = VERSION
        self.lock = threading.RLock()
        self.clock = Clock(self._time_passed)
        self.limits = Limits()
        self.users: dict[str, User] = {}
        self.teams: dict[str, Team] = {}
        self.repositories: dict[str, RepositoryState] = {}
        """By lower-case name, former names included."""
        self.nodes: dict[str, Record] = {}
        self.listeners: list[Callable[[Happening], None]] = []
        self.apps: list[App] = []
        self.app_ids = {ACTIONS: ACTIONS_APP_ID}
        self._tokens: dict[str, _Issued] = {}
        self._alarms: list[tuple[float, Callable[[], object]]] = []
        self._ids = itertools.count(1001)

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/v3"

    def next_id(self) -> int:
        return next(self._ids)

    def register(self, record: R) -> R:
        """Give a new record its id and its times, and make it findable by node id."""
        record.id = self.next_id()
        record.created_at = record.updated_at = self.clock.now()
        self.nodes[record.node_id] = record
        return record

    def node(self, node_id: str, kind: type[R]) -> R:
        record = self.nodes.get(node_id)
        if not isinstance(record, kind):
            raise NotFound(f"Could not resolve to a node with the global id of '{node_id}'.")
        return record

    def add_user(self, login: str) -> User:
        with self.lock:
            if login.lower() not in self.users:
                user = self.register(User(login=login, email=f"{login}@example.com"))
                user.token = self.issue_token(user)
                self.users[login.lower()] = user
            return self.users[login.lower()]

    def user_with_email(self, email: str) -> User | None:
        user = self.users.get(email.partition("@")[0].lower())
        return user if user and user.email.lower() == email.lower() else None

    def issue_token(
        self, user: User, access: Access | None = None, lifetime: float = math.inf, lag: float = 0
    ) -> str:
        """Create a token for a user, which starts to work after `lag` seconds."""
        if access is None:
            kind: Kind = "actions" if user.login == ACTIONS else "app"
            access = granular(kind) if user.is_bot else Access()
        token, now = access.prefix + secrets.token_hex(18), self.clock.now()
        self._tokens[token] = _Issued(user, access, now + lag if lag else 0, now + lifetime)
        return token

    def revoke_token(self, token: str) -> None:
        del self._tokens[token]

    def authenticate(self, token: str) -> User:
        issued = self._tokens.get(token)
        if issued is None or not issued.start <= self.clock.now() < issued.expiry:
            raise Refusal(401, "Bad credentials")
        return issued.user

    def access(self, token: str | None) -> Access:
        """Return what a token may do. An unknown token may do what anyone may."""
        issued = self._tokens.get(token or "")
        return issued.access if issued else Access(scopes=())

    def find_repository(
        self, full_name: str, viewer: User | None, access: Access | None = None
    ) -> RepositoryState:
        """Return a repository, or raise `NotFound` if the viewer or their token may not see it."""
        repo = self.repositories.get(full_name.lower())
        if (
            repo is None
            or not repo.allows(viewer.login if viewer else None, "read")
            or (access and not access.allows("metadata=read", private=repo.settings.private))
        ):
            raise NotFound(f"Could not resolve to a Repository with the name '{full_name}'.")
        return repo

    def set_alarm(self, seconds: float, action: Callable[[], object]) -> None:
        self._alarms.append((self.clock.now() + seconds, action))

    def ring_alarms(self) -> None:
        """Run the scheduled actions whose time has come, earliest first."""
        now = self.clock.now()
        due = sorted((alarm for alarm in self._alarms if alarm[0] <= now), key=lambda a: a[0])
        self._alarms = [alarm for alarm in self._alarms if alarm[0] > now]
        for _, action in due:
            action()

    def _time_passed(self) -> None:
        with self.lock:
            self.ring_alarms()
