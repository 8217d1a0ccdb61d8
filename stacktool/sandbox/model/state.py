"""All that one repository holds. The other modules of this package change it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stacktool.sandbox.git.bare import HEADS, BareRepository
from stacktool.sandbox.git.history import History
from stacktool.sandbox.git.objects import Identity, Objects
from stacktool.sandbox.model.checks import Check, CheckSuite, Status
from stacktool.sandbox.model.records import (
    Accident,
    Environment,
    Issue,
    Label,
    Pull,
    QueueEntry,
    Record,
    RefUpdate,
    Stack,
)
from stacktool.sandbox.model.refusals import Refusal
from stacktool.sandbox.model.rules import MERGE_METHODS, Rules, glob
from stacktool.sandbox.model.site import Happening, Site

if TYPE_CHECKING:
    from stacktool.sandbox.model.ci import Run, Start, Workflow

# Nobody has keys here, so any signature counts. GitHub's own ends in a newline.
_WEB_SIGNATURE = "-----BEGIN PGP SIGNATURE-----\n\nc2FuZGJveA==\n-----END PGP SIGNATURE-----\n"

ROLES = ("none", "read", "triage", "write", "maintain", "admin")


@dataclass(slots=True)
class Settings:
    private: bool = True
    free_plan: bool = False
    """A private repository then has no branch rules, and refuses to be asked for them."""
    merge_methods: Sequence[str] = MERGE_METHODS
    squash_title: str = "COMMIT_OR_PR_TITLE"
    squash_message: str = "COMMIT_MESSAGES"
    delete_on_merge: bool = False
    delete_closes_children: bool = False
    """Whether deleting a merged head closes the pull requests on it, instead of retargeting."""
    drafts: bool = True
    max_refs_per_push: int | None = None
    head_lag: int = 0
    """How many API reads of the repository still show the old head after a push."""
    mergeability_lag: int = 1
    """How many reads say that mergeability is unknown after an opening, a push or a retarget."""
    actions_open_pulls: bool = False
    """Whether a job's own token may open pull requests."""
    merged_head_follows_branch: bool = False
    queue_paused: bool = False
    native_stacks: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class RepositoryState(Record):
    prefix = "R"
    site: Site
    full_name: str
    default_branch: str
    bare: BareRepository
    history: History
    parent: RepositoryState | None = None
    settings: Settings = field(default_factory=Settings)
    roles: dict[str, str] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    rules: list[Rules] = field(default_factory=list)
    pulls: dict[int, Pull] = field(default_factory=dict)
    issues: dict[int, Issue] = field(default_factory=dict)
    labels: dict[str, Label] = field(default_factory=dict)
    checks: dict[str, list[Check]] = field(default_factory=dict)
    suites: dict[str, list[CheckSuite]] = field(default_factory=dict)
    statuses: dict[str, list[Status]] = field(default_factory=dict)
    workflows: list[Workflow] = field(default_factory=list)
    environments: dict[str, Environment] = field(default_factory=dict)
    """By lower-case name."""
    secrets: list[str] = field(default_factory=list)
    organisation_secrets: list[str] = field(default_factory=list)
    """Like `secrets`, only names: no job runs here that could use a value."""
    runs: list[Run] = field(default_factory=list)
    starting: list[Start] = field(default_factory=list)
    """The runs that are due, and that nothing shows yet."""
    queue: list[QueueEntry] = field(default_factory=list)
    stacks: dict[int, Stack] = field(default_factory=dict)
    async_merges: dict[str, tuple[Pull, dict[str, Any]]] = field(default_factory=dict)
    background: list[Callable[[], None]] = field(default_factory=list)
    """Work that GitHub does later, which here means after the next read."""
    web_commits: set[str] = field(default_factory=set)
    accidents: list[Accident] = field(default_factory=list)
    ref_log: list[RefUpdate] = field(default_factory=list)
    last_number: int = 0

    def __repr__(self) -> str:
        return f"<Repository {self.full_name}>"

    @property
    def owner(self) -> str:
        return self.full_name.partition("/")[0]

    @property
    def name(self) -> str:
        return self.full_name.partition("/")[2]

    @property
    def url(self) -> str:
        return f"{self.site.url}/{self.full_name}"

    @property
    def clone_url(self) -> str:
        return f"{self.url}.git"

    @property
    def api_url(self) -> str:
        return f"{self.site.api_url}/repos/{self.full_name}"

    @property
    def path(self) -> Path:
        return self.bare.path

    @property
    def objects(self) -> Objects:
        return self.history.objects

    def branches(self) -> dict[str, str]:
        with self.site.lock:
            refs = sorted(self.bare.refs.items())
        return {ref.removeprefix(HEADS): sha for ref, sha in refs if ref.startswith(HEADS)}

    def tip(self, branch: str) -> str | None:
        return self.bare.refs.get(HEADS + branch)

    def qualify(self, name: str) -> str | None:
        """Return the full name of the existing ref that a short name means, if any."""
        candidates = (name, f"refs/{name}", HEADS + name, f"refs/tags/{name}")
        return next((ref for ref in candidates if ref in self.bare.refs), None)

    def resolve(self, name: str) -> str | None:
        """The object that a ref, `HEAD` or a full id names."""
        if ref := self.qualify(self.default_branch if name == "HEAD" else name):
            return self.bare.refs[ref]
        return name if self.objects.kind(name) else None

    def resolve_commit(self, name: str) -> str | None:
        sha = self.resolve(name)
        return sha if sha and self.objects.kind(sha) == "commit" else None

    def pulls_with(self, sha: str) -> list[Pull]:
        """The pull requests that hold a commit, or made it by merging."""
        return [
            pull
            for pull in self.pulls.values()
            if sha == pull.merge_sha
            or (pull.state != "closed" and any(commit.sha == sha for commit in pull.commits))
        ]

    def open_pulls(self) -> list[Pull]:
        return [pull for pull in self.pulls.values() if pull.state == "open"]

    def numbered(self, number: int) -> Issue | None:
        return self.pulls.get(number) or self.issues.get(number)

    def next_number(self) -> int:
        self.last_number += 1
        return self.last_number

    def role(self, login: str | None) -> str:
        roles = ["none" if self.settings.private else "read"]
        if login:
            roles.append("admin" if login.lower() == self.owner.lower() else "none")
            roles += [role for who, role in self.roles.items() if self.includes(who, login)]
        if self.parent and self.parent.allows(login, "read"):
            roles.append("read")
        return max(roles, key=ROLES.index)

    def association(self, login: str) -> str:
        """Return GitHub's `author_association` of a user with this repository."""
        if login.lower() == self.owner.lower():
            return "OWNER"
        return "COLLABORATOR" if any(self.includes(who, login) for who in self.roles) else "NONE"

    def includes(self, who: str, login: str) -> bool:
        """Return whether `login` is the user `who`, or a member of the team `who`."""
        team = self.site.teams.get(who.lower())
        return login.lower() in map(str.lower, team.members if team else [who])

    def allows(self, login: str | None, role: str) -> bool:
        """Return whether a user has at least this role."""
        return ROLES.index(self.role(login)) >= ROLES.index(role)

    def require(self, login: str, role: str) -> None:
        if not self.allows(login, role):
            token = "integration" if login.endswith("[bot]") else "personal access token"
            raise Refusal(403, f"Resource not accessible by {token}")

    @property
    def offers_rules(self) -> bool:
        return not (self.settings.free_plan and self.settings.private)

    def require_rules(self) -> None:
        """Refuse if the repository's plan offers no branch rules."""
        if not self.offers_rules:
            words = "Upgrade to GitHub Pro or make this repository public to enable this feature."
            raise Refusal(403, words)

    def rules_for(self, branch: str) -> list[Rules]:
        enforced = self.rules if self.offers_rules else []
        return [rules for rules in enforced if glob(rules.pattern).fullmatch(branch)]

    def classic_rules(self, branch: str) -> Rules | None:
        return next((rules for rules in self.rules_for(branch) if rules.classic), None)

    def may_bypass(self, rules: Rules, login: str) -> bool:
        listed = any(self.includes(who, login) for who in rules.bypass)
        return listed or (rules.admin_bypass and self.allows(login, "admin"))

    def queue_method(self, branch: str) -> str | None:
        return next((r.merge_queue for r in self.rules_for(branch) if r.merge_queue), None)

    def identity(self, login: str) -> Identity:
        user = self.site.add_user(login)
        return Identity(user.login, user.email, self.site.clock.now())

    def web_commit(self, tree: str, parents: Sequence[str], message: str, author: str) -> str:
        """Write a commit that GitHub commits and signs, as for a button on the web."""
        committer = Identity("GitHub", "noreply@github.com", self.site.clock.now())
        sha = self.objects.write_commit(
            tree, parents, message, self.identity(author), committer, _WEB_SIGNATURE
        )
        self.web_commits.add(sha)
        return sha

    def announce(
        self, event: str, action: str | None, actor: str, subject: Any, **extra: Any
    ) -> None:
        """Tell the site's listeners of an event, so that webhooks are sent for it."""
        for listener in self.site.listeners:
            listener(Happening(self, event, action, actor, subject, extra))
