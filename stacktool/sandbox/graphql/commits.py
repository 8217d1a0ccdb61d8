"""Git objects, and the checks on commits."""

from collections import Counter
from collections.abc import Iterable

from stacktool.sandbox.git import objects, trees
from stacktool.sandbox.graphql.views import Object, ObjectAt, View
from stacktool.sandbox.model import checks, protection, records
from stacktool.sandbox.model.clock import parse_timestamp
from stacktool.sandbox.model.refusals import Refusal
from stacktool.sandbox.model.state import RepositoryState

_BLOB_LIMIT = 512 * 1024
_STATES = {"passing": "success", "failing": "failure", "pending": "pending"}


def rollup(repo: RepositoryState, sha: str) -> Object | None:
    """Return a commit's `statusCheckRollup`, or None if it has no checks.

    It holds the jobs of superseded runs too, but only the last attempt at each.
    """
    suites = (suite for suite in repo.suites.get(sha, []) if not suite.is_queued)
    jobs = sorted((job for suite in suites for job in _shown(suite)), key=lambda job: job.id)
    contexts = [*jobs, *protection.latest_statuses(repo, sha)]
    if not contexts:
        return None
    state = _STATES[protection.check_state(repo, sha)]
    return {"state": state, "contexts": contexts, "commit": ObjectAt(repo, sha)}


def _shown(suite: checks.CheckSuite) -> list[checks.Check]:
    """Return the checks of a suite that a rollup lists: for Actions, only the last attempts."""
    return suite.latest if suite.workflow else suite.checks


def app(login: str, number: int) -> Object:
    slug = login.removesuffix("[bot]")
    return {"id": f"A_{number}", "database_id": number, "name": slug, "slug": slug}


class Tag(View[ObjectAt]):
    def id(self) -> str:
        return f"G_{self.it.repo.id}_{self.it.oid}"

    def abbreviated_oid(self) -> str:
        return self.it.oid[:7]

    def _entry(self, name: str, entry: objects.Entry) -> Object:
        kinds = {objects.TREE_MODE: "tree", objects.SUBMODULE_MODE: "commit"}
        kind = kinds.get(entry.mode, "blob")
        inner = None if kind == "commit" else ObjectAt(self.it.repo, entry.sha)
        mode = int(entry.mode, 8)
        return {"name": name, "mode": mode, "type": kind, "oid": entry.sha, "object": inner}


class Blob(Tag):
    @property
    def _content(self) -> bytes:
        return self.it.repo.objects.read(self.it.oid)[1]

    def byte_size(self) -> int:
        return len(self._content)

    def is_binary(self) -> bool:
        return b"\0" in self._content[:8000]

    def is_truncated(self) -> bool:
        return self.byte_size() > _BLOB_LIMIT

    def text(self) -> str | None:
        return None if self.is_binary() else self._content[:_BLOB_LIMIT].decode(errors="replace")


class Tree(Tag):
    def entries(self) -> list[Object]:
        return [self._entry(*item) for item in self.it.repo.objects.tree(self.it.oid).items()]


class Commit(Tag):
    @property
    def _commit(self) -> objects.Commit:
        return self.it.repo.objects.commit(self.it.oid)

    def url(self) -> str:
        return f"{self.it.repo.url}/commit/{self.it.oid}"

    def message(self) -> str:
        return self._commit.message

    def message_headline(self) -> str:
        title = self._commit.title
        return title if len(title) <= 72 else f"{title[:69]}…"

    def message_body(self) -> str:
        title, body = self._commit.title, self._commit.body
        return body if len(title) <= 72 else f"…{title[69:]}\n\n{body}".strip()

    def author(self) -> Object:
        return self._actor(self._commit.author)

    def committer(self) -> Object:
        return self._actor(self._commit.committer)

    def authored_date(self) -> float:
        return self._commit.author.time

    def committed_date(self) -> float:
        return self._commit.committer.time

    def signature(self) -> Object | None:
        if not self._commit.signed:
            return None
        payload, signature = self.it.repo.objects.signed_parts(self.it.oid)
        return {
            "__typename": "GpgSignature",
            "is_valid": True,
            "was_signed_by_git_hub": self.it.oid in self.it.repo.web_commits,
            "payload": payload,
            "signature": signature,
        }

    def tree(self) -> ObjectAt:
        return ObjectAt(self.it.repo, self._commit.tree)

    def file(self, path: str) -> Object:
        entry = trees.find(self.it.repo.objects, self._commit.tree, path)
        if entry is None:
            raise Refusal(404, f"Could not resolve file for path '{path}'.")
        return self._entry(path.rpartition("/")[2], entry)

    def parents(self) -> list[ObjectAt]:
        return [ObjectAt(self.it.repo, sha) for sha in self._commit.parents]

    def history(self, since: str = "") -> list[ObjectAt]:
        repo = self.it.repo
        shas = repo.history.log(self.it.oid)
        if since:
            start = parse_timestamp(since)
            shas = [sha for sha in shas if repo.objects.commit(sha).committer.time >= start]
        return [ObjectAt(repo, sha) for sha in shas]

    def associated_pull_requests(self) -> list[records.Pull]:
        return self.it.repo.pulls_with(self.it.oid)

    def status(self) -> Object | None:
        statuses = protection.latest_statuses(self.it.repo, self.it.oid)
        state = protection.combined_state(statuses)
        return {"state": state, "contexts": statuses} if statuses else None

    def status_check_rollup(self) -> Object | None:
        return rollup(self.it.repo, self.it.oid)

    def check_suites(self) -> list[checks.CheckSuite]:
        return self.it.repo.suites.get(self.it.oid, [])

    def _actor(self, identity: objects.Identity) -> Object:
        user = self.site.user_with_email(identity.email)
        return {"name": identity.name, "email": identity.email, "date": identity.time, "user": user}


class Status(View[Object]):
    def context(self, name: str) -> checks.Status | None:
        return next((status for status in self.it["contexts"] if status.context == name), None)


class StatusCheckRollupContextConnection(View[Object]):
    def check_run_counts_by_state(self) -> list[Object]:
        runs = (it for it in self.it["all"] if isinstance(it, checks.Check))
        return _counts(run.conclusion or run.status for run in runs)

    def status_context_counts_by_state(self) -> list[Object]:
        return _counts(it.state for it in self.it["all"] if isinstance(it, checks.Status))


class StatusContext(View[checks.Status]):
    def is_required(self, pull_request_id: str = "", pull_request_number: int = 0) -> bool:
        return _is_required(self.it.repo, self.it.context, pull_request_id, pull_request_number)


class CheckRun(View[checks.Check]):
    def annotations(self) -> list[Object]:
        return [
            {
                **vars(note),
                "annotation_level": note.level,
                "location": {"start": {"line": note.line}, "end": {"line": note.line}},
            }
            for note in self.it.annotations
        ]

    def check_suite(self) -> checks.CheckSuite:
        return self.it.suite

    def is_required(self, pull_request_id: str = "", pull_request_number: int = 0) -> bool:
        return _is_required(self.it.suite.repo, self.it.name, pull_request_id, pull_request_number)


class CheckSuite(View[checks.CheckSuite]):
    def app(self) -> Object:
        is_private = any(one.login == self.it.app and not one.public for one in self.site.apps)
        if is_private and self.request.viewer.is_bot and self.me != self.it.app:
            raise self.request.access.refusal("metadata=read")
        return app(self.it.app, self.site.app_ids[self.it.app])

    def check_runs(self, filter_by: Object | None = None) -> list[checks.Check]:
        wanted = filter_by or {}
        found = self.it.checks if wanted.get("checkType") == "ALL" else self.it.latest
        endings = wanted.get("conclusions")
        return [one for one in found if not endings or str(one.conclusion).upper() in endings]

    def workflow_run(self) -> Object | None:
        suite = self.it
        if suite.workflow is None:
            return None
        self.request.access.require("actions=read", private=suite.repo.settings.private)
        return {
            "database_id": suite.id,
            "event": suite.event,
            "run_attempt": suite.attempt,
            "run_number": suite.id,
            "url": suite.url,
            "created_at": suite.created_at,
            "workflow": {
                "name": suite.workflow,
                "database_id": suite.workflow_id,
                "resource_path": f"/{suite.repo.full_name}/actions/workflows/{suite.workflow}.yml",
            },
        }


def _counts(states: Iterable[str]) -> list[Object]:
    return [{"state": state, "count": count} for state, count in sorted(Counter(states).items())]


def _is_required(repo: RepositoryState, name: str, node_id: str, number: int) -> bool:
    """Return whether the rules of a pull request's base require the check `name`."""
    pull = repo.site.node(node_id, records.Pull) if node_id else repo.pulls.get(number)
    if pull is None:
        raise Refusal(422, "A pull request ID or pull request number is required.")
    return any(name in rules.checks for rules in repo.rules_for(pull.governing_branch))
