"""Merges, queues and closes pull requests on GitHub.

GitHub's refusals do not tell "no" from "already done", and a lost reply tells nothing. So whenever
a request does not plainly succeed, the pull request is read, and its state decides.
"""

from collections.abc import Sequence

import msgspec

from stacktool.forge.common import base_moved, head_moved, merge_refused
from stacktool.forge.github import documents
from stacktool.forge.github.failures import GraphqlError, blames_token, needs_sign_on
from stacktool.forge.github.reader import Reader
from stacktool.forge.github.responses import Pull
from stacktool.forge.github.views import read_pull
from stacktool.forge.pacing import TransientError
from stacktool.forge.protocol import DirectMerge, MergeRefused
from stacktool.forge.rest import words_of
from stacktool.stack.pulls import PullRequest

_DOUBTFUL_TRIES = 3


class _Merge(msgspec.Struct):
    sha: str


def merge_pull(reader: Reader, pull: PullRequest, head: str, how: DirectMerge) -> str:
    """Merge a pull request with `head` pinned, and return its commit.

    One that was merged already counts as a success.
    """
    api, request = reader.api, {"sha": head, **merge_fields(how)}
    tries = 0

    def attempt() -> str:
        """Try the merge once and return its commit, unless an earlier try has merged it."""
        nonlocal tries
        now = read_pull(reader, pull.number) if tries else None
        if commit := _merge_commit(now):
            return commit
        # GitHub pins only the head, and a wait is long enough for someone to change the base.
        if now and now.base_ref_name != pull.base:
            raise base_moved(pull, now.base_ref_name)
        tries += 1
        response = api.send("PUT", f"pulls/{pull.number}/merge", request)
        if response.status == 200:
            return api.expect(response, _Merge, f"merge #{pull.number}").sha
        now = read_pull(reader, pull.number)
        if commit := _merge_commit(now):
            return commit
        said = words_of(response)
        error = refusal(reader, pull, now, head, said, "merge")
        # GitHub has called a head out of date, and then merged it a moment later.
        is_doubtful = response.status == 409 and "out of date" in " ".join(said)
        if is_doubtful and isinstance(error, MergeRefused) and tries < _DOUBTFUL_TRIES:
            raise TransientError(f"GitHub calls the head of #{pull.number} out of date", said)
        raise error

    return api.pacer.retry(attempt)


def merge_fields(how: DirectMerge) -> dict[str, str]:
    """Return the fields of a merge request that give its style and its commit message."""
    return {"merge_method": how.style, "commit_title": how.title, "commit_message": how.body}


def enqueue_pull(reader: Reader, pull: PullRequest, *, head: str) -> None:
    """Put a pull request in the merge queue with `head` pinned, unless it is queued or merged."""
    enqueue = documents.write("enqueuePullRequest", pullRequestId=pull.id, expectedHeadOid=head)

    def attempt() -> None:
        """Try once to enqueue. A refusal is no error if it is queued or merged by now."""
        if problems := _mutate(reader, "Enqueue", enqueue):
            now = read_pull(reader, pull.number)
            if now and (_merge_commit(now) or (now.is_in_merge_queue and now.head_ref_oid == head)):
                return
            raise refusal(
                reader, pull, now, head, [problem.message for problem in problems], "queue"
            )

    reader.api.pacer.retry(attempt)


def dequeue_pull(reader: Reader, pull: PullRequest) -> bool:
    """Take a pull request out of the merge queue. Return False if the queue has merged it."""
    dequeue = documents.write("dequeuePullRequest", id=pull.id)
    problems = reader.api.pacer.retry(lambda: _mutate(reader, "Dequeue", dequeue))
    now = read_pull(reader, pull.number) if problems else None
    if now and now.is_in_merge_queue:
        action = f"take #{pull.number} out of the queue"
        raise reader.api.graphql_error(problems, action, need="contents=write")
    return not _merge_commit(now)


def close_pull(reader: Reader, pull: PullRequest) -> None:
    """Close a pull request. One that is closed or merged already is no error."""
    close = documents.write("closePullRequest", pullRequestId=pull.id)
    if problems := reader.api.pacer.retry(lambda: _mutate(reader, "Close", close)):
        now = read_pull(reader, pull.number)
        if now is None or now.state == "OPEN":
            raise reader.api.graphql_error(problems, f"close #{pull.number}")


def _mutate(reader: Reader, name: str, field: documents.Field) -> Sequence[GraphqlError]:
    """Send one mutation once, and return its errors. Raises if one is worth another try."""
    answer = reader.api.graphql(documents.mutation(name, [field]))
    if answer.transient:
        raise answer.transient
    return answer.problems


def _merge_commit(now: Pull | None) -> str | None:
    """Return the commit that a pull request was merged as, or None if it is not merged."""
    if now is None or now.state != "MERGED":
        return None
    return now.merge_commit.oid if now.merge_commit else now.head_ref_oid


def refusal(
    reader: Reader, pull: PullRequest, now: Pull | None, head: str, said: Sequence[str], verb: str
) -> Exception:
    """Return the error for a failed merge or enqueue, from GitHub's words and the state `now`.

    That is a denial, a moved head or base, an error to retry, or else a plain `MergeRefused`.
    """
    label, words = f"#{pull.number}", " ".join(said).lower()
    if blames_token(said) or needs_sign_on(said):
        need = "workflows=write" if "workflow" in words else "contents=write"
        return reader.api.forbidden(f"{verb} {label}", said, need)
    if now and now.state == "OPEN":
        tip = now.head_ref.target.oid if now.head_ref and now.head_ref.target else now.head_ref_oid
        if tip != head:
            return head_moved(pull, tip)
        # GitHub also calls the head modified while it still processes the push of that head.
        if now.head_ref_oid != head or "head branch was modified" in words:
            return TransientError(f"GitHub does not show the new head of {label} yet")
    if "base branch was modified" in words:
        return base_moved(pull)
    if "already in progress" in words:
        return TransientError(f"GitHub is still merging {label}")
    return merge_refused(reader.api, pull, verb, said)
