"""`reply`, `resolve` and `unresolve`. The field names are those of `--json`."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from stacktool.errors import Refused, StacktoolError, UsageError
from stacktool.git.text_editor import keeping
from stacktool.policy.files import own_text, plain_lines
from stacktool.read.naming import pull_number
from stacktool.review.shown_revisions import draft_path
from stacktool.review.threads import (
    NamedThread,
    find_threads,
    is_thread,
    number_of_thread,
    present_paths,
    read_changes,
    read_pulls,
)
from stacktool.stack.commits import readable
from stacktool.stack.limits import MAX_BODY
from stacktool.stack.plain import printable
from stacktool.stack.pulls import PullRequest, View, can_write
from stacktool.values import Value
from stacktool.workspace.context import Context

Edit = Callable[[Path], None]
"""Lets the user edit a file."""

_SCISSORS = "<!-- Everything from this line on is left out. -->"


class ReplyResult(Value, frozen=True):
    number: int
    id: str | None
    """None for a comment in the conversation."""
    url: str
    posted: bool
    """False if you had said this already, and nobody has spoken there since."""
    resolved: bool


class ResolvedThread(Value, frozen=True):
    id: str
    number: int
    url: str
    path: str
    resolved: bool
    changed: bool


class ResolveResult(Value, frozen=True):
    threads: tuple[ResolvedThread, ...]


def reply(
    context: Context, name: str, text: str | Edit, *, resolve: bool = False, dry_run: bool = False
) -> ReplyResult:
    """Post a reply in the thread `name`, or in the conversation if `name` is a change.

    `text` is the reply, or a function that lets the user type it into a file. With `resolve` it
    also resolves the thread. What the user has just said is not posted again.
    """
    number = number_of_thread(context, name) if is_thread(name) else pull_number(context, name)
    view = read_pulls(context, [number])
    pull = view.pulls[number]
    named = find_threads(context, [name], view)[0] if is_thread(name) else None
    if resolve and not named:
        raise UsageError(
            "--resolve needs a thread", hint=f"`stacktool comments {number}` lists their ids."
        )
    resolves = resolve and context.forge.review.can_resolve()
    if named:
        check_nothing_pending(pull)
    if resolves:
        _check_may_resolve(view, pull)
    if isinstance(text, str):
        result = _send(context, view, named, pull, checked(text), resolves, dry_run)
    else:
        path = draft_path(context.repo, f"reply-{named.id if named else number}.md")
        result = _send_typed(
            path,
            named,
            text,
            lambda body: _send(
                context, read_pulls(context, [number]), named, pull, body, resolves, dry_run
            ),
            dry_run,
        )
    if resolve and not result.resolved:
        context.progress.notice(
            f"This server's API cannot resolve a thread. Do that at {result.url}."
        )
    return result


def _send_typed(
    path: Path,
    named: NamedThread | None,
    edit: Edit,
    send: Callable[[str], ReplyResult],
    dry_run: bool,
) -> ReplyResult:
    """Let the user type a reply into a draft file, and send it.

    The draft survives a failure. It also survives a dry run. An empty reply is refused, and its
    draft deleted.
    """
    if not path.exists():
        said = (f"{r.author}: {r.body}" for r in (named.thread.remarks if named else ()))
        lines = [printable(line) for text in said for line in ("", *text.split("\n"))]
        path.write_text("\n".join(["", "", _SCISSORS, *lines, ""]), encoding="utf-8")
    with keeping(path):
        edit(path)
        if body := own_text(path.read_bytes(), path).partition(_SCISSORS)[0].strip():
            result = send(checked(body))
    if not (body and dry_run):
        path.unlink()
    if not body:
        raise Refused(
            "the reply is empty, so nothing was sent", hint="Type it at the top of the file."
        )
    return result


def _send(
    context: Context,
    view: View,
    named: NamedThread | None,
    pull: PullRequest,
    body: str,
    resolves: bool,
    dry_run: bool,
) -> ReplyResult:
    """Post a reply unless the user has just said the same, and resolve its thread if asked."""
    pull, thread = view.pulls[pull.number], named.thread if named else None
    is_new = not pull.discussion.has_said(view.viewer, body, thread.key if thread else None)
    context.admit([pull])
    if thread:
        check_nothing_pending(pull)
    if is_new and thread and not dry_run:
        context.forge.review.reply(pull, thread, body)
    elif is_new and not dry_run:
        if pull.discussion.times_said(view.viewer, body, None):
            # After a failed request, the forge takes a comment that it has not listed for this one.
            context.forge.comments(pull.number)
        context.forge.add_comment(pull.number, body)
    if thread and resolves and not (thread.resolved or dry_run):
        context.forge.review.resolve(pull, thread, True)
    url, is_resolved = (
        (thread.remarks[0].url, thread.resolved or resolves) if thread else (pull.url, False)
    )
    return ReplyResult(pull.number, named.id if named else None, url, is_new, is_resolved)


def set_resolved(
    context: Context, names: Sequence[str], resolved: bool, *, dry_run: bool = False
) -> ResolveResult:
    """Mark the named review threads as resolved or as unresolved."""
    view = read_pulls(context, [number_of_thread(context, name) for name in names])
    found = find_threads(context, names, view)
    due = [one for one in found if one.thread.resolved != resolved]
    if due and not context.forge.review.can_resolve():
        raise Refused(
            f"this server's API cannot {'resolve' if resolved else 'unresolve'} a thread",
            details=[one.thread.remarks[0].url for one in due],
            hint="Do that in the browser.",
        )
    for one in due:
        _check_may_resolve(view, one.pull)
    context.admit(one.pull for one in due)
    for one in () if dry_run else due:
        context.forge.review.resolve(one.pull, one.thread, resolved)
    paths = _paths(context, found)
    return ResolveResult(
        tuple(
            ResolvedThread(
                one.id,
                one.pull.number,
                one.thread.remarks[0].url,
                paths[one.id],
                resolved,
                one in due,
            )
            for one in found
        )
    )


def _paths(context: Context, threads: Sequence[NamedThread]) -> dict[str, str]:
    """Return the present path of each thread's file, by the thread's id.

    The stack is read only for a file that has moved, and a failure to read it is ignored.
    """
    paths = {one.id: one.thread.anchor.path for one in threads}
    lost = [one for one in threads if not os.path.lexists(context.repo.root / paths[one.id])]
    for number in {one.pull.number for one in lost}:
        with suppress(StacktoolError):
            stack, _ = read_changes(context, f"#{number}")
            paths |= present_paths(context, stack, [t for t in lost if t.pull.number == number])
    return paths


def checked(text: str) -> str:
    """Return a comment's text as the forge will keep it. Raise if it is empty or too long."""
    body = readable(plain_lines(text)).strip("\n").rstrip()
    if not body:
        raise UsageError("the text is empty", hint="Give `-m` some words.")
    if len(body) > MAX_BODY:
        raise UsageError(
            f"the text has {len(body):,} characters, and the limit is {MAX_BODY:,}",
            hint="Shorten it.",
        )
    return body


def check_nothing_pending(pull: PullRequest) -> None:
    """Refuse if the user has begun a review of this pull request on the web.

    GitHub would hide a reply in that review, and Gitea would publish the review with it.
    """
    if pull.discussion.has_pending_review:
        raise Refused(
            f"you have a review of #{pull.number} that is still pending",
            hint=f"Submit or discard it at {pull.files_url}, and try again.",
        )


def _check_may_resolve(view: View, pull: PullRequest) -> None:
    if not (view.viewer == pull.author or can_write(view.project.permission)):
        raise Refused(
            f"only its author and those with write access can resolve a thread of #{pull.number}",
            hint="Say so in a reply instead.",
        )
