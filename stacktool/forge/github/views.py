"""Answers a `Query` on GitHub: its questions go out together, and their answers make a `View`."""

import base64
import re
from collections.abc import Collection, Iterator
from functools import partial
from typing import TypeGuard
from urllib.parse import quote

import msgspec

from stacktool.forge.common import digest
from stacktool.forge.github import people, permissions, questions, responses
from stacktool.forge.github.api import Api
from stacktool.forge.github.checks import CheckedCommit
from stacktool.forge.github.documents import on_pull
from stacktool.forge.github.nodes import Numbered, Page, items
from stacktool.forge.github.past import past_tips
from stacktool.forge.github.reader import Question, Reader
from stacktool.forge.github.responses import Pull, Ref
from stacktool.forge.github.rules import MergeQueue, Protection
from stacktool.forge.github.threads import DiscussionReader
from stacktool.forge.protocol import Query
from stacktool.policy.files import file_text, plain_lines
from stacktool.stack.pulls import (
    Bypass,
    Check,
    ListedBranch,
    Project,
    PullRequest,
    TrunkRules,
    View,
    can_write,
)
from stacktool.values import replace

_DEFAULT_TEMPLATE = re.compile(r"(.*/)?pull_request_template(\.\w+)?", re.IGNORECASE)


class _RawBlob(msgspec.Struct):
    content: str


class _Ruleset(msgspec.Struct):
    current_user_can_bypass: str = "never"


class _Contexts(msgspec.Struct):
    contexts: tuple[str, ...] = ()


class _Protected(msgspec.Struct):
    enabled: bool = False
    required_status_checks: _Contexts | None = None


class _Branch(msgspec.Struct):
    protection: _Protected | None = None


def read(reader: Reader, query: Query) -> View:
    """Ask GitHub for all that the query names, and return the answers as one `View`."""
    builder = _ViewBuilder(reader, query)
    reader.ask(builder.agenda())
    return builder.view()


def read_pull(reader: Reader, number: int) -> Pull | None:
    """Read one pull request, without reviews or checks. Return None if it does not exist."""
    found: list[Pull] = []
    reader.ask(questions.pull(number, found.append))
    return found[0] if found else None


def glance(reader: Reader, pulls: Collection[int], branches: Collection[str]) -> str:
    """Return a digest of these pull requests, the counts of their checks, and these branches."""
    seen: dict[str, object] = {}

    def about(number: int) -> Question:
        """Build the question for what tells that one pull request has changed."""
        keep = partial(seen.__setitem__, f"#{number}")
        return Question(on_pull(number, "...Glance"), object, keep, 2, may_lack="statusCheckRollup")

    tips = (questions.branch(name, partial(seen.__setitem__, name)) for name in sorted(branches))
    reader.ask([*map(about, sorted(pulls)), *tips])
    return digest(seen)


def visible_checks(api: Api, commit: CheckedCommit) -> list[Check]:
    """Return the commit's checks. Raises `Denied` if any is hidden from the token."""
    if commit.hides_checks:
        raise api.denial(f"read the checks of {commit.oid[:7]}", (), permissions.CHECKS)
    return commit.checks()


def reveal_classic(api: Api, protection: Protection, branch: str) -> None:
    """Add to `protection` what REST shows of a classic one that GraphQL withheld."""
    if protection.is_withheld:
        response = api.call("GET", f"branches/{quote(branch)}")
        classic = api.expect(response, _Branch, f"read the rules of {branch}").protection
        if classic and classic.enabled:
            protection.assume_classic((classic.required_status_checks or _Contexts()).contexts)


class _ViewBuilder:
    """Turns a `Query` into questions, collects their answers, and builds the `View`."""

    def __init__(self, reader: Reader, query: Query) -> None:
        self._reader = reader
        self._query = query
        self._paths = sorted(query.files)
        self._named: dict[int, Pull] = {}
        self._related: dict[int, Pull] = {}
        self._tips: dict[str, str] = {}
        self._listed: dict[str, ListedBranch] = {}
        self._trunk_tip: str | None = None
        self._blobs: dict[str, responses.Blob] = {}
        self._template: responses.Template | None = None
        self._protection = Protection()
        self._queue: MergeQueue | None = None
        self._newest_pull = 0
        self._landed: Page[responses.LandedPull] = Page()
        self._discussions: dict[int, DiscussionReader] = {}

    def agenda(self) -> list[Question]:
        """Return all the questions that the query calls for."""
        return [*self._about_the_repository(), *self._about_pulls()]

    def _about_the_repository(self) -> Iterator[Question]:
        """Yield the query's questions about trunk, its rules, the template and listed branches."""
        query = self._query
        yield questions.trunk(query.trunk, self._paths, self._keep_trunk)
        yield questions.newest_number(self._keep_newest)
        if query.template:
            yield questions.templates(self._keep_template)
        if query.verdicts:
            yield questions.protection(query.trunk, self._keep_protection)
            yield questions.merge_queue(query.trunk, self._keep_queue)
        if query.lately_landed:
            yield questions.lately_landed(self._landed.extend)
        if query.prefix is not None:
            yield questions.branches(query.prefix, self._keep_listed, pulls=query.listed_pulls)

    def _about_pulls(self) -> Iterator[Question]:
        """Yield the query's questions about pull requests, and about the tips of named branches."""
        query = self._query
        for number in sorted(query.pulls):
            if not query.wants_in_full(number):
                yield from questions.outline(number, self._keep_related)
                continue
            for question in questions.pull(number, self._keep_named, verdicts=query.verdicts):
                yield question
                if query.discussion != "none":
                    self._discussions[number] = DiscussionReader(number, query.discussion)
                    yield self._discussions[number].question()
        for name in sorted(query.branches):
            yield questions.branch(name, partial(self._keep_tip, name))
        for name in sorted(query.heads):
            yield questions.newest_from(name, self._keep_related)
        for name in sorted(query.open_heads):
            yield questions.newest_from(name, self._keep_related, only_open=True)
        for sha in sorted(query.commits):
            yield questions.open_with(sha, self._keep_related)
        for name in sorted(query.bases):
            yield questions.others_onto(name, query.pulls, self._keep_related)

    def view(self) -> View:
        """Build the `View` from the answers. Some of its parts take further requests."""
        identity = self._reader.identity
        project = identity.repository.value(self._newest_pull)
        found, past = self._related | self._named, self._query.past
        for pull in found.values():
            self._keep_tip(pull.base_ref_name, pull.base_ref)
            if not pull.is_cross_repository:
                self._keep_tip(pull.head_ref_name, pull.head_ref)
        trunk = self._query.trunk or project.default_branch
        return View(
            viewer=identity.viewer.name,
            viewer_email=f"{identity.viewer.database_id}+{identity.viewer.name}"
            f"@users.noreply.{self._reader.api.remote.host}",
            project=project,
            trunk=trunk,
            trunk_tip=self._trunk_tip,
            pulls={number: self._value(found[number]) for number in sorted(found)},
            branches=self._tips,
            listed=self._listed,
            files={path: self._text(path, blob) for path, blob in self._blobs.items()},
            template=self._template_text(),
            rules=self._rules(trunk, project),
            bypass=self._bypass() if self._query.bypass else Bypass(),
            past_tips=past_tips(self._reader.api, past) if past else None,
            lately_landed=tuple(pull.value() for pull in self._landed.items),
        )

    def _rules(self, trunk: str, project: Project) -> TrunkRules:
        """Return trunk's rules, corrected by what the pull requests into it show of hidden ones."""
        protection = self._protection
        reveal_classic(self._reader.api, protection, trunk)
        pulls = [p for p in self._named.values() if (p.state, p.base_ref_name) == ("OPEN", trunk)]
        has_queue = next((pull.is_merge_queue_enabled for pull in pulls), None)
        if has_queue not in (None, bool(self._queue)):
            self._queue = MergeQueue() if has_queue else None
            self._reader.ask([questions.merge_queue(trunk, self._keep_queue)])
        rules, is_admin = protection.value(self._queue), project.permission == "admin"
        if any(protection.may_spare(pull.value(), is_admin=is_admin) for pull in pulls):
            return replace(rules, hides_reviews=True, pull_request=True)
        return rules

    def _bypass(self) -> Bypass:
        """Read whether the viewer may bypass trunk's rules, with a request for each ruleset."""
        api, modes = self._reader.api, {}
        for ruleset in self._protection.barring_rulesets:
            response = api.call("GET", f"rulesets/{ruleset}")
            if response.status == 200:
                modes[ruleset] = api.decode(response, _Ruleset).current_user_can_bypass
        return self._protection.bypass(self._queue, modes)

    def _value(self, found: Pull) -> PullRequest:
        """Convert a pull request, with its discussion, hidden parts and author's access."""
        pull, deny = found.value(), self._reader.api.denial
        if discussion := self._discussions.get(pull.number):
            pull = replace(pull, discussion=discussion.value(self._reader))
        if found.checked.hides_checks:
            pull = replace(pull, hidden_checks=deny("read them", (), permissions.CHECKS).advice)
        if any(check.is_workflow_hidden for check in pull.checks):
            pull = replace(pull, hidden_workflows=deny("read them", (), "actions=read").advice)
        # Only a fork's author is looked up. One with a branch in the repository is taken to write.
        if (
            pull.fork
            and self._query.verdicts
            and self._query.authors
            and pull.number in self._named
        ):
            permission = people.permission(self._reader.api, pull.author, unknown="none")
            return replace(pull, author_can_write=can_write(permission))
        return pull

    def _text(self, path: str, blob: responses.Blob) -> str:
        """Return a file's text, fetching its bytes if GraphQL truncated or garbled it."""
        if _is_faithful(blob.text) and not blob.is_truncated:
            return plain_lines(blob.text)
        api = self._reader.api
        response = api.call("GET", f"git/blobs/{blob.oid}")
        raw = api.expect(response, _RawBlob, f"read {path}")
        return file_text(base64.b64decode(raw.content))

    def _template_text(self) -> str | None:
        """Return the default pull request template, fetching its bytes if GraphQL garbled it."""
        if not (template := self._template):
            return None
        api = self._reader.api
        # GitHub names the file without its folder, and may have it from the owner's `.github`.
        for folder in () if _is_faithful(template.body) else (".github/", "", "docs/"):
            response = api.call("GET", f"contents/{folder}{quote(template.filename or '')}")
            if response.status != 404:
                raw = api.expect(response, _RawBlob, "read the pull request template")
                return file_text(base64.b64decode(raw.content)) or None
        return plain_lines(template.body or "") or None

    def _keep_trunk(self, trunk: questions.Trunk) -> None:
        """Store trunk's tip, and the blobs of the files that were asked for."""
        self._trunk_tip = trunk.target["oid"]
        for index, path in enumerate(self._paths):
            file = self._reader.api.convert(trunk.target.get(f"p{index}") or {}, responses.File)
            if file.object and file.object.oid:
                self._blobs[path] = file.object

    def _keep_newest(self, page: Page[Numbered]) -> None:
        """Store the number of the repository's newest pull request."""
        self._newest_pull = max((pull.number for pull in page.items), default=0)

    def _keep_template(self, templates: list[responses.Template]) -> None:
        """Store the repository's default pull request template, if it has one."""
        # Templates from a folder of several apply only when an author picks one.
        defaults = (one for one in templates if _DEFAULT_TEMPLATE.fullmatch(one.filename or ""))
        self._template = next(defaults, None)

    def _keep_protection(self, protection: Protection) -> None:
        """Store the answer about trunk's protection."""
        self._protection = protection

    def _keep_queue(self, queue: MergeQueue) -> None:
        """Store the answer about trunk's merge queue."""
        self._queue = queue

    def _keep_named(self, pull: Pull) -> None:
        """Store a pull request that the query named by its number."""
        self._named[pull.number] = pull

    def _keep_related(self, pull: Pull) -> None:
        """Store a pull request that was found by its head, base or a commit, or is out of focus."""
        self._related[pull.number] = pull

    def _keep_tip(self, name: str, ref: Ref | None) -> None:
        """Store a branch's tip, unless the branch is gone or its tip is known already."""
        if ref and ref.target:
            self._tips.setdefault(name, ref.target.oid)

    def _keep_listed(self, ref: Ref) -> None:
        """Store a branch under the query's prefix, with its date and open pull requests."""
        prefix = self._query.prefix or ""
        name = (ref.prefix + ref.name).removeprefix("refs/heads/")
        # GitHub cuts the prefix that was asked for off the name, and may not repeat it in `prefix`.
        name = name if name.startswith(prefix) else prefix + ref.name
        if ref.target:
            date = ref.target.authored_date
            urls = tuple(pull.url for pull in items(ref.associated_pull_requests))
            self._listed[name] = ListedBranch(
                ref.target.oid, int(date.timestamp()) if date else None, urls
            )


def _is_faithful(text: str | None) -> TypeGuard[str]:
    """Return whether GraphQL gave a file's text intact. It garbles any that is not UTF-8."""
    return text is not None and "\ufffd" not in text
