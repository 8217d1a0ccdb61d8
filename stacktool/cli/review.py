"""`stacktool review`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.command import WRITING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import (
    Change,
)
from stacktool.cli.terminal import Span
from stacktool.errors import UsageError

if TYPE_CHECKING:
    from stacktool.commands.review.review import ReviewResult
    from stacktool.stack.threads import Verdict

_VERBS = {
    "approved": ("approve", "Approved"),
    "changes-requested": ("request changes to", "Requested changes to"),
}


@command(WRITING)
def review(
    invocation: Invocation,
    change: Change,
    approve: Annotated[bool, Option("--approve", help="Approve it.")] = False,
    request_changes: Annotated[bool, Option("--request-changes", help="Ask for changes.")] = False,
    comment: Annotated[bool, Option("--comment", help="Give no verdict.")] = False,
    message: Annotated[
        list[str] | None,
        Option("--message", "-m", metavar="TEXT", help="The summary. Repeat for paragraphs."),
    ] = None,
    stack: Annotated[bool, Option("--stack", "-s", help="First walk the changes below.")] = False,
    since_review: Annotated[
        bool, Option("--since-review", help="Show only what is new since your last review.")
    ] = False,
    only_print: Annotated[
        bool, Option("--print", help="Print the draft, and send nothing.")
    ] = False,
    file: Annotated[
        str | None, Option("--file", "-F", metavar="FILE", help="Send this draft. `-` is stdin.")
    ] = None,
) -> "ReviewResult":
    """Comment on a patch in your editor, or approve it."""
    from stacktool.cli.drafting import editor
    from stacktool.commands.review.review import Reviewer, ReviewOptions
    from stacktool.read.naming import pull_number

    terminal = invocation.terminal

    verdict = _verdict(approve, request_changes, comment)
    if only_print and (file or message):
        raise UsageError("--print sends nothing", hint="Leave out `--print`, or `--file` and `-m`.")
    data = _read(file) if file else None
    options = ReviewOptions(
        verdict, "\n\n".join(message or ()), stack, since_review, invocation.dry_run
    )
    # Someone who is typing should not keep other commands out of the clone.
    with invocation.context(writes=False) as context:
        reviewer = Reviewer(context, pull_number(context, change), options)
        if only_print:
            return reviewer.show()
        if data is not None:
            return reviewer.send_file(data, file or "")
        if (approve or message) and not since_review:
            return reviewer.give_verdict()
        instead = "Give `-m TEXT`, or edit what `--print` prints and send it with `--file`."
        return reviewer.edit(editor(terminal, context.repo, instead))


def _verdict(approve: bool, request_changes: bool, comment: bool) -> "Verdict | None":
    """Return the verdict that the flags give, if any, and raise if they give several."""
    if approve + request_changes + comment > 1:
        raise UsageError(
            "a review has one verdict",
            hint="Keep one of `--approve`, `--request-changes` and `--comment`.",
        )
    if approve or request_changes:
        return "approved" if approve else "changes-requested"
    return "commented" if comment else None


def _read(file: str) -> bytes:
    """Return the contents of a file, or of stdin for `-`. Refuse more than a draft can be."""
    from stacktool.stack.limits import MAX_DRAFT_BYTES

    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as stream:
            data = stream.read(MAX_DRAFT_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}", hint="Check the path.") from None
    if len(data) > MAX_DRAFT_BYTES:
        raise UsageError(
            f"{'the input' if file == '-' else file} has more than {MAX_DRAFT_BYTES:,} bytes, "
            "which is the limit for a review",
            hint="Check the path, or take the files without comments out of the draft.",
        )
    return data


@review.shows
def _show(invocation: Invocation, result: "ReviewResult") -> None:
    terminal, planned = invocation.terminal, invocation.dry_run
    for one in result.changes:
        name = Span(f"#{one.number}", "bold", one.url)
        counts = [(one.comments, "comment", "comments"), (one.replies, "reply", "replies")]
        more = " and ".join(
            f"{n} {single if n == 1 else several}" for n, single, several in counts if n
        )
        plan, done = _VERBS.get(one.verdict or "", ("comment on", "Commented on"))
        if one.draft:
            terminal.pass_on(one.draft)
        elif one.action == "empty":
            terminal.say(["Nothing was typed for ", name, ", so nothing was sent."])
        elif one.action == "already-sent":
            terminal.say(["You have given that review of ", name, " already."])
        else:
            start = f"Would {plan} " if planned else f"{done} "
            terminal.say([start, name, f" at {one.commit[:7]}{f', with {more}' if more else ''}."])
