"""Opens and edits pull requests on GitHub, several to a request, and comments on them.

A batch of mutations is no transaction: any of them may have happened when the reply is partial or
lost. An edit can simply be sent again. A creation is first looked for.
"""

import math
from collections.abc import Sequence
from functools import partial

import msgspec

from stacktool.errors import Refused
from stacktool.forge.common import IssueComment, with_lf
from stacktool.forge.github import documents, questions, responses
from stacktool.forge.github.api import GraphqlReply
from stacktool.forge.github.documents import Field
from stacktool.forge.github.failures import GraphqlError, graphql_transient
from stacktool.forge.github.reader import Reader
from stacktool.forge.github.views import read_pull
from stacktool.forge.pacing import Job, TimedOut, TransientError
from stacktool.forge.protocol import BaseLocked, Comment, NewPull, PullEdit
from stacktool.stack.pulls import PullRequest
from stacktool.values import Value, replace

BATCH = 10
"""Mutations in one request. Twice as many have been seen to exceed GitHub's resource limit."""


def create_pulls(reader: Reader, pulls: Sequence[NewPull]) -> list[PullRequest]:
    """Open these pull requests in batches and return them, using any that is open already."""
    creation = _Creation(reader, pulls)
    while creation.missing:
        reader.api.pacer.retry(creation.advance)
    return [creation.opened[pull.head] for pull in pulls]


def edit_pulls(reader: Reader, edits: Sequence[PullEdit]) -> None:
    # The mutations of one pull request stay together, so that they keep their order.
    groups = [group for edit in edits if (group := _mutations(edit))]
    per_request = BATCH // max(map(len, groups), default=1)
    pacer = reader.api.pacer
    count = max(min(pacer.width, len(groups)), math.ceil(len(groups) / per_request))
    batches = [[one for group in groups[i::count] for one in group] for i in range(count)]
    pacer.run(_Editing(reader, batch).advance for batch in batches)


def _fatal_problems(answer: GraphqlReply, index: int) -> list[GraphqlError]:
    """Return the errors that doom the mutation at this position, or none if a retry may work."""
    key = documents.alias(index)
    own = [problem for problem in answer.problems if not problem.path or problem.path[0] == key]
    return [] if graphql_transient(own, answer.headers) else own


def _transient(answer: GraphqlReply) -> TransientError:
    """Return the error with which to retry a batch that GitHub did not finish."""
    return answer.transient or TransientError("GitHub did not finish the request")


class _Fork(msgspec.Struct):
    node_id: str


class _Creation:
    """The progress of opening some pull requests, across batches and retries."""

    def __init__(self, reader: Reader, pulls: Sequence[NewPull]) -> None:
        self._reader = reader
        self._wanted = {pull.head: pull for pull in pulls}
        self._fork_ids: dict[str, str] = {}
        self._size = BATCH
        self._in_doubt: list[NewPull] = []
        self.opened: dict[str, PullRequest] = {}

    @property
    def missing(self) -> list[NewPull]:
        """The pull requests that are not known to be open yet."""
        return [pull for head, pull in self._wanted.items() if head not in self.opened]

    def advance(self) -> None:
        """Open the next batch, after looking for any that an earlier try may have opened.

        A time-out halves the size of later batches.
        """
        before = len(self.opened)
        self._adopt(self._in_doubt)
        self._in_doubt = batch = self.missing[: self._size]
        if not batch:
            return
        try:
            self._open(batch)
        except TransientError as transient:
            transient.advanced = len(self.opened) > before
            if isinstance(transient, TimedOut):
                self._size = max(len(batch) // 2, 1)
            raise
        self._in_doubt = []

    def _open(self, batch: Sequence[NewPull]) -> None:
        """Send one batch and record what it opened.

        Raises if any was refused or is still missing.
        """
        answer = self._send(batch)
        refused: list[tuple[NewPull, list[GraphqlError]]] = []
        for index, pull in enumerate(batch):
            payload = answer.data.get(documents.alias(index)) or {}
            if made := self._reader.api.convert(payload, responses.Created).pull_request:
                self.opened[pull.head] = made.value()
            elif problems := _fatal_problems(answer, index):
                refused.append((pull, problems))
        # A refused one may be open already. Looking for it is surer than matching GitHub's words.
        self._adopt([pull for pull, _ in refused])
        for pull, problems in refused:
            if pull.head not in self.opened:
                raise self._reader.api.graphql_error(problems, f"open “{pull.title}”")
        if any(pull.head not in self.opened for pull in batch):
            raise _transient(answer)

    def _send(self, batch: Sequence[NewPull]) -> GraphqlReply:
        """Send the mutations that open a batch, once the limit on creations has room for them."""
        reader, pacer = self._reader, self._reader.api.pacer
        fields = [
            documents.write(
                "createPullRequest",
                repositoryId=reader.identity.repository.id,
                headRepositoryId=self._fork_id(pull.fork),
                headRefName=pull.head,
                baseRefName=pull.base,
                title=pull.title,
                body=pull.body,
                draft=pull.draft,
            )
            for pull in batch
        ]
        pacer.make_room(len(batch))
        try:
            return reader.send(partial(documents.mutation, "Create", fields))
        finally:
            pacer.count_creations(len(batch))

    def _fork_id(self, fork: str | None) -> str | None:
        """Return the id of a fork that has the repository's own owner, and None for any other.

        GitHub cannot tell such a fork by `OWNER:BRANCH`.
        """
        api, owner = self._reader.api, self._reader.api.owner
        if not fork or fork.partition("/")[0].lower() != owner.lower():
            return None
        if fork not in self._fork_ids:
            found = api.expect(api.send("GET", f"/repos/{fork}"), _Fork, f"read {fork}")
            self._fork_ids[fork] = found.node_id
        return self._fork_ids[fork]

    def _adopt(self, pulls: Sequence[NewPull]) -> None:
        """Look for open pull requests from these heads, and count those found as opened."""

        def keep(head: str, found: responses.Pull) -> None:
            """Record a pull request that was found open as the one for this head."""
            self.opened[head] = found.value()

        heads = [pull.head for pull in pulls if pull.head not in self.opened]
        self._reader.ask(
            questions.newest_from(head, partial(keep, head), only_open=True) for head in heads
        )


class _Mutation(Value, frozen=True):
    """One mutation of an edit, and what to call it in an error."""

    field: Field
    action: str
    retarget: PullEdit | None = None
    """The edit that the mutation carries out, if that sets a base."""


def _mutations(edit: PullEdit) -> list[_Mutation]:
    """Return the mutations that carry out one edit, in the order in which to send them."""
    identity, label = edit.pull.id, f"#{edit.pull.number}"
    found = []
    if (edit.title, edit.body, edit.base) != (None, None, None):
        update = documents.write(
            "updatePullRequest",
            pullRequestId=identity,
            title=edit.title,
            body=edit.body,
            baseRefName=edit.base,
        )
        action = f"retarget {label} to {edit.base}" if edit.base else f"edit {label}"
        found.append(_Mutation(update, action, edit if edit.base else None))
    # GitHub asks code owners unless it is a draft, so become a draft first, and ready last.
    if edit.draft:
        convert = documents.write("convertPullRequestToDraft", pullRequestId=identity)
        found.insert(0, _Mutation(convert, f"make {label} a draft"))
    elif edit.draft is not None:
        ready = documents.write("markPullRequestReadyForReview", pullRequestId=identity)
        found.append(_Mutation(ready, f"mark {label} as ready"))
    return found


class _Editing:
    """The progress of sending some edits, across batches and retries."""

    def __init__(self, reader: Reader, mutations: Sequence[_Mutation]) -> None:
        self._reader, self._api = reader, reader.api
        self._left = list(mutations)
        self._size = BATCH

    def advance(self) -> list[Job]:
        """Send the next batch, and return itself as a job if more is left.

        A failure halves the size.
        """
        before, batch = len(self._left), self._left[: self._size]
        try:
            self._apply(batch)
        except TransientError as transient:
            transient.advanced = len(self._left) < before
            # A limit can cut a batch short with no word of how far it got. Sent whole each time,
            # it might never reach its end.
            self._size = max(len(batch) // 2, 1)
            raise
        return [self.advance] if self._left else []

    def _apply(self, batch: Sequence[_Mutation]) -> None:
        """Send one batch, and keep only what is left to do.

        Raises for a refusal, or for a retry.
        """
        answer = self._api.graphql(documents.mutation("Edit", [one.field for one in batch]))
        failed: list[_Mutation] = []
        remainders: list[_Mutation] = []
        for index, one in enumerate(batch):
            key = documents.alias(index)
            # A mutation that fails can still come back as an object, beside its error.
            blamed = any(problem.path and problem.path[0] == key for problem in answer.problems)
            if answer.data.get(key) is not None and not blamed:
                continue
            if not (problems := _fatal_problems(answer, index)):
                failed.append(one)
            elif one.retarget and self._has_taken_effect(one.retarget, problems):
                remainders += _mutations(replace(one.retarget, base=None, draft=None))
            else:
                is_locked = any("part of a stack" in problem.message for problem in problems)
                kind = BaseLocked if is_locked else Refused
                raise self._api.graphql_error(problems, one.action, kind)
        self._left[: len(batch)] = [*failed, *remainders]
        if failed:
            raise _transient(answer)

    def _has_taken_effect(self, retarget: PullEdit, problems: Sequence[GraphqlError]) -> bool:
        """Return whether a retarget has worked although GitHub reported an error.

        GitHub can change the base, and then call the pull request a duplicate of itself.
        """
        is_duplicate = any("already exists" in problem.message for problem in problems)
        now = read_pull(self._reader, retarget.pull.number) if is_duplicate else None
        return bool(now and now.base_ref_name == retarget.base)


class Comments:
    """Reads comments, and posts each exactly once, although GitHub would take it twice.

    After a lost reply the comment is looked for before it is sent again. The viewer may have said
    the same thing earlier, so only their last comment counts, and only if it is new to this client.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._newest_seen: dict[int, int] = {}

    def read(self, number: int) -> list[Comment]:
        """Read the comments on a pull request, oldest first."""
        api = self._reader.api
        first = api.call("GET", f"issues/{number}/comments?per_page=100")
        found = api.items(first, IssueComment, f"read the comments on #{number}")
        return [self._seen(number, comment.value()) for comment in found]

    def add(self, number: int, body: str) -> Comment:
        """Post a comment and return it.

        After a lost response, look for it before sending it again.
        """
        api, newest_before = self._reader.api, self._newest_seen.get(number, 0)
        tried = False

        def attempt() -> Comment:
            """Post the comment once, unless an earlier try has posted it already."""
            nonlocal tried
            last = self._last_of_viewer(number) if tried else None
            if last and last.id > newest_before and last.body.strip() == with_lf(body).strip():
                return last
            tried = True
            api.pacer.make_room(1)
            try:
                response = api.send("POST", f"issues/{number}/comments", {"body": body})
            finally:
                api.pacer.count_creations(1)
            posted = api.expect(response, IssueComment, f"comment on #{number}")
            return self._seen(number, posted.value())

        return api.pacer.retry(attempt)

    def _last_of_viewer(self, number: int) -> Comment | None:
        """Read the viewer's newest comment on the pull request, if there is one."""
        viewer = self._reader.identity.viewer.name
        own = [one for one in self.read(number) if one.author == viewer]
        return own[-1] if own else None

    def _seen(self, number: int, comment: Comment) -> Comment:
        """Remember the comment's id if it is its pull request's newest, and return it."""
        self._newest_seen[number] = max(self._newest_seen.get(number, 0), comment.id)
        return comment
