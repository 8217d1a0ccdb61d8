"""Repositories, and the lists that they hold."""

from collections.abc import Iterable
from typing import Any, TypeVar

from stacktool.sandbox.git import trees
from stacktool.sandbox.graphql.views import Object, ObjectAt, RefAt, View, branch_at, object_at
from stacktool.sandbox.model import records
from stacktool.sandbox.model.clock import parse_timestamp
from stacktool.sandbox.model.refusals import NotFound, Refusal
from stacktool.sandbox.model.state import RepositoryState

I = TypeVar("I", bound=records.Issue)  # noqa: E741


def select(
    issues: Iterable[I],
    states: list[str] | None = None,
    labels: list[str] | None = None,
    order_by: Object | None = None,
    base_ref_name: str | None = None,
    head_ref_name: str | None = None,
) -> list[I]:
    """Filter and sort issues or pull requests by the arguments of a GraphQL connection."""
    wanted = {name.lower() for name in labels or ()}
    found = [
        issue
        for issue in issues
        if (states is None or issue.state.upper() in states)
        and (not wanted or wanted & {name.lower() for name in issue.labels})
        and base_ref_name in (None, getattr(issue, "base", None))
        and head_ref_name in (None, getattr(issue, "head", None))
    ]
    if order_by and order_by["field"] == "UPDATED_AT":
        found.sort(key=lambda issue: issue.updated_at)
    if order_by and order_by["field"] == "COMMENTS":
        found.sort(key=lambda issue: len(issue.comments))
    return found[::-1] if order_by and order_by["direction"] == "DESC" else found


def merge_queue(repo: RepositoryState, branch: str) -> Object | None:
    method = repo.queue_method(branch)
    if method is None:
        return None
    return {
        "id": f"MQ_{repo.id}_{branch}",
        "url": f"{repo.url}/queue/{branch}",
        "configuration": {"merge_method": method},
        "entries": [entry for entry in repo.queue if entry.pull.governing_branch == branch],
    }


class Repository(View[RepositoryState]):
    def name_with_owner(self) -> str:
        return self.it.full_name

    def owner(self) -> records.User | Object:
        return self.account(self.it.owner)

    def is_archived(self) -> bool:
        return False

    def is_empty(self) -> bool:
        return not self.it.bare.refs

    def is_fork(self) -> bool:
        return self.it.parent is not None

    def is_private(self) -> bool:
        return self.it.settings.private

    def viewer_permission(self) -> str | None:
        """The schema promises null to an App."""
        return None if self.request.viewer.is_bot else self.it.role(self.me)

    def viewer_can_administer(self) -> bool:
        return self.it.allows(self.me, "admin")

    def auto_merge_allowed(self) -> bool:
        return False

    def merge_commit_allowed(self) -> bool:
        return "merge" in self.it.settings.merge_methods

    def rebase_merge_allowed(self) -> bool:
        return "rebase" in self.it.settings.merge_methods

    def squash_merge_allowed(self) -> bool:
        return "squash" in self.it.settings.merge_methods

    def delete_branch_on_merge(self) -> bool:
        return self.it.settings.delete_on_merge

    def squash_merge_commit_title(self) -> str:
        return self.it.settings.squash_title

    def squash_merge_commit_message(self) -> str:
        return self.it.settings.squash_message

    def default_branch_ref(self) -> RefAt | None:
        return branch_at(self.it, self.it.default_branch)

    def ref(self, qualified_name: str) -> RefAt | None:
        ref = self.it.qualify(qualified_name)
        if ref is None:
            return None
        _, category, name = ref.split("/", 2)
        return RefAt(self.it, f"refs/{category}/", name)

    def refs(
        self, ref_prefix: str, query: str = "", direction: str = "", order_by: Object | None = None
    ) -> list[RefAt]:
        if not (ref_prefix.startswith("refs/") and ref_prefix.endswith("/")):
            raise Refusal(422, "`refPrefix` must start with `refs/` and end with `/`.")
        names = [ref[len(ref_prefix) :] for ref in self.it.bare.refs if ref.startswith(ref_prefix)]
        names.sort(reverse=(order_by["direction"] if order_by else direction) == "DESC")
        return [RefAt(self.it, ref_prefix, n) for n in names if query.lower() in n.lower()]

    def object(self, expression: str = "", oid: str = "") -> ObjectAt | None:
        revision, colon, path = (oid or expression).partition(":")
        sha = self.it.resolve(revision)
        if sha and colon:
            tree = self.it.history.tree(sha) if self.it.objects.kind(sha) == "commit" else sha
            entry = trees.find(self.it.objects, tree, path)
            sha = entry and self.it.resolve(entry.sha)
        return object_at(self.it, sha)

    def pull_request(self, number: int) -> records.Issue:
        return _found(self.it.pulls.get(number), "a PullRequest", number)

    def issue(self, number: int) -> records.Issue:
        return _found(self.it.issues.get(number), "an Issue", number)

    def issue_or_pull_request(self, number: int) -> records.Issue:
        return _found(self.it.numbered(number), "an issue or pull request", number)

    def pull_requests(self, **filters: Any) -> list[records.Pull]:
        return select(self.it.pulls.values(), **filters)

    def issues(self, filter_by: Object | None = None, **filters: Any) -> list[records.Issue]:
        more = filter_by or {}
        since = parse_timestamp(more["since"]) if more.get("since") else 0
        found = select(self.it.issues.values(), more.get("states"), more.get("labels"))
        found = [i for i in found if more.get("createdBy") in (None, i.author)]
        return select((issue for issue in found if issue.updated_at >= since), **filters)

    def pull_request_templates(self) -> list[Object]:
        tip, objects = self.it.tip(self.it.default_branch), self.it.objects
        if tip is None:
            return []

        def listing(folder: str) -> list[str]:
            entry = trees.find(objects, self.it.history.tree(tip), folder)
            is_folder = entry and objects.kind(entry.sha) == "tree"
            return [f"{folder}/{n}" for n in objects.tree(entry.sha)] if entry and is_folder else []

        paths = [path for folder in (".github", "", "docs") for path in listing(folder)]
        paths = [
            p for p in paths if p.lower().partition("/")[2].startswith("pull_request_template")
        ]
        paths += [inner for path in paths for inner in listing(path)]
        files = self.it.history.files(tip)
        return [{"filename": p.rpartition("/")[2], "body": files[p]} for p in paths if p in files]

    def label(self, name: str) -> records.Label | None:
        return self.it.labels.get(name.lower())

    def labels(self, query: str = "") -> list[records.Label]:
        return [label for name, label in self.it.labels.items() if query.lower() in name]

    def merge_queue(self, branch: str = "") -> Object | None:
        return merge_queue(self.it, branch or self.it.default_branch)


def _found(issue: records.Issue | None, kind: str, number: int) -> records.Issue:
    if issue is None:
        raise NotFound(f"Could not resolve to {kind} with the number of {number}.")
    return issue
