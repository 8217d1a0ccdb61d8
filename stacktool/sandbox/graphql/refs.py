"""Refs, and the rules on them."""

from typing import Any

from stacktool.sandbox.graphql.commits import app
from stacktool.sandbox.graphql.repositories import select
from stacktool.sandbox.graphql.views import Object, ObjectAt, RefAt, View, object_at
from stacktool.sandbox.model import records
from stacktool.sandbox.model.refusals import NotFound
from stacktool.sandbox.model.rules import Rules

_SPARED = {
    "required_approving_review_count": 0,
    "requires_code_owner_reviews": False,
    "requires_conversation_resolution": False,
}


class Ref(View[RefAt]):
    @property
    def _qualified(self) -> str:
        return self.it.prefix + self.it.name

    @property
    def _branch(self) -> str:
        return self._qualified.removeprefix("refs/heads/")

    def id(self) -> str:
        return f"REF_{self.it.repo.id}_{self._qualified}"

    def target(self) -> ObjectAt | None:
        return object_at(self.it.repo, self.it.repo.bare.refs.get(self._qualified))

    def associated_pull_requests(self, **filters: Any) -> list[records.Pull]:
        repo, branch = self.it.repo, self._branch
        pulls = [*repo.pulls.values(), *(repo.parent.pulls.values() if repo.parent else ())]
        return select((p for p in pulls if p.head == branch and p.head_repo is repo), **filters)

    def compare(self, head_ref: str) -> Object:
        repo = self.it.repo
        base, head = repo.bare.refs[self._qualified], repo.resolve(head_ref)
        if head is None:
            raise NotFound(f"Could not resolve head ref '{head_ref}'.")
        status, ahead, behind = repo.history.compare(base, head)
        commits = [ObjectAt(repo, commit.sha) for commit in ahead]
        return {"status": status, "ahead_by": len(ahead), "behind_by": behind, "commits": commits}

    def ref_update_rule(self) -> Object | None:
        """Return classic protection as it binds the viewer, as those who are no admins see it."""
        repo, rules = self.it.repo, self.it.repo.classic_rules(self._branch)
        if rules is None or (rules.admin_bypass and repo.allows(self.me, "admin")):
            return None
        writer = repo.allows(self.me, "write")
        listed = rules.pushers is None or any(repo.includes(n, self.me) for n in rules.pushers)
        return {
            **_protection(rules),
            **(_SPARED if rules.pull_request and repo.may_bypass(rules, self.me) else {}),
            "viewer_allowed_to_dismiss_reviews": writer,
            "viewer_can_push": writer and (listed or repo.may_bypass(rules, self.me)),
        }

    def branch_protection_rule(self) -> Object | None:
        """Return all of the classic protection to an admin or an App, and null to others."""
        repo, rules = self.it.repo, self.it.repo.classic_rules(self._branch)
        if rules is None:
            return None
        if self.request.access.kind != "classic":
            self.request.access.require("administration=read")
        is_shown = self.request.viewer.is_bot or repo.allows(self.me, "admin")
        return _protection(rules) if is_shown else None

    def rules(self) -> list[Object]:
        """Return the rules of the rulesets on this branch.

        We assume that the Free plan refuses this, as it does in REST.
        """
        self.it.repo.require_rules()
        return [
            {
                "id": f"RR_{rules.id}_{kind}",
                "type": kind,
                "parameters": parameters
                and {"__typename": f"{kind.title().replace('_', '')}Parameters", **parameters},
                "repository_ruleset": {
                    "id": rules.node_id,
                    "database_id": rules.id,
                    "name": rules.pattern,
                    "enforcement": "active",
                },
            }
            for rules in self.it.repo.rules_for(self._branch)
            if not rules.classic
            for kind, parameters in rules.listing()
        ]


class RequiredStatusCheckDescription(View[Object]):
    def app(self) -> Object | None:
        number = self.it["app_id"]
        logins = (login for login, known in self.site.app_ids.items() if known == number)
        return app(next(logins, "unknown"), number) if number else None


def _protection(rules: Rules) -> Object:
    return {
        "pattern": rules.pattern,
        "allows_deletions": rules.allow_deletions,
        "allows_force_pushes": rules.allow_force_pushes,
        "blocks_creations": False,
        "lock_branch": False,
        "is_admin_enforced": not rules.admin_bypass,
        "restricts_pushes": rules.pushers is not None,
        "requires_approving_reviews": rules.pull_request,
        "required_approving_review_count": rules.approvals if rules.pull_request else None,
        "requires_code_owner_reviews": rules.code_owners,
        "requires_conversation_resolution": rules.resolve_threads,
        "dismisses_stale_reviews": rules.dismiss_stale,
        "require_last_push_approval": rules.last_push_approval,
        "requires_status_checks": bool(rules.checks),
        "requires_strict_status_checks": rules.strict,
        "required_status_check_contexts": list(rules.checks),
        "required_status_checks": [
            {"context": name, "app_id": number} for name, number in rules.required_checks.items()
        ],
        "requires_linear_history": rules.linear_history,
        "requires_signatures": rules.signatures,
        "requires_commit_signatures": rules.signatures,
    }
