"""Draws a stack, top first as in its table: a line for each change, and more for what is unusual.

● #13  Report the hit rate                  … 2 checks  needs review
● #12  Evict the oldest entry  edited here  ✗ 1 check   check failed
│      ✗ test failed (new)
┴ main
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime

from stacktool import clock
from stacktool.cli.terminal import Span, columns, hanging
from stacktool.commands.status.result import AutoStatus, ChangeStatus, FailingCheck, StackReport
from stacktool.policy.verdicts import counted, listing
from stacktool.stack.durations import roughly

_COLOURS = {
    "blocked": "red",
    "waiting": "yellow",
    "ready": "green",
    "queued": "blue",
    "landed": "magenta",
    "closed": "red",
    "unknown": "dim",
}
_LOCAL = {
    "edited-here": Span("edited here", "cyan"),
    "rebased-here": Span("rebased here", "cyan"),
    "edited-elsewhere": Span("edited elsewhere", "yellow"),
    "restacked-elsewhere": Span("rebased elsewhere", "dim"),
    "edited-both": Span("edited here and elsewhere", "yellow"),
    "absent": Span("not in this branch", "dim"),
}
_PLAIN_STATES = {"unsubmitted": "new"}
_NEEDS_REVIEW = {"approvals", "code-owners", "merge-rule"}
_SAID_IN_BRIEF = {"changes-requested", "check-failed", "check-pending", "checks-hidden", "draft"}
_MARKS = {"✓": "green", "✗": "red"}
_MAX_FAILURES = 5

Spans = list[Span]


def draw_stacks(
    stacks: Sequence[StackReport], width: int, *, verbose: bool, every: bool = False
) -> Iterator[Spans]:
    """Yield the lines that draw these stacks. With `every`, each is headed by its branch."""
    if not stacks:
        yield [Span("You have no open stacks. `stacktool submit` opens one.")]
    for at, stack in enumerate(stacks):
        if at:
            yield from ([], [])
        if every and stack.branch:
            yield [Span(stack.branch, "bold cyan")]
        yield from _stack(stack, width, verbose)


def in_one_line(stack: StackReport, *, with_branch: bool) -> str:
    """Return how many of a stack's changes are in each state, as in `2 ready, 1 blocked`."""
    states = Counter(_PLAIN_STATES.get(change.state, change.state) for change in stack.changes)
    counts = ", ".join(f"{count} {state}" for state, count in states.items())
    name = f"{stack.branch}: " if with_branch and stack.branch else ""
    age = age_of(stack.changes)
    return f"{name}{counts}{f' ({age})' if age else ''}"


def age_of(changes: Sequence[ChangeStatus]) -> str:
    """Return how old the oldest news of these changes is, as in `5m ago`. Empty if it is fresh."""
    times = [datetime.fromisoformat(c.seen_at).timestamp() for c in changes if c.seen_at]
    return f"{roughly(clock.now() - min(times))} ago" if times else ""


def _stack(stack: StackReport, width: int, verbose: bool) -> Iterator[Spans]:
    """Yield the lines of one stack: its changes from the top down, its trunk and the next step."""
    lines = list(stack.tree.lines())
    changes = [change for _, change in lines if change]
    widest = 2 * max((column for column, _ in lines), default=0) + 2
    indent = widest + max((len(name_of(change)) for change in changes), default=0) + 2
    is_local = any(change.commit for change in changes)
    has_names = widest > 2 or sum(len(change.branches) for change in changes) > 1
    rows = [_heading(change, is_local, has_names) for change in changes]
    headings = iter(columns(rows, width - widest, cut=1))
    for column, change in lines:
        rails = "│ " * column
        if not change:
            yield [Span(f"{rails}├─╯", "dim")]
            continue
        bullet = "◉" if change.is_here else "●" if change.number else "○"
        bullet = bullet.ljust(widest - len(rails))
        yield [Span(rails, "dim"), Span(bullet, verdict_of(change).style), *next(headings)]
        for mark, detail in details_of(change, verbose):
            start = [
                Span(f"{rails}│".ljust(indent), "dim"),
                Span(f"{mark} ", _MARKS.get(mark, "yellow")),
            ]
            yield from hanging(start, detail, width, f"{rails}│")
    news = counted(stack.behind, "new commit") if stack.behind else ""
    news = news if changes else ", ".join(filter(None, ["nothing on top of it", news]))
    yield [Span("┴ ", "dim"), Span(stack.trunk, "bold"), Span(f"  {news}", "dim")]
    if stack.auto:
        yield []
        yield from _auto_landing(stack.auto, width)
    if step := stack.next:
        start, why = [Span("Next: "), Span(f"{step.command}  ", "bold")], Span(step.why, "dim")
        fits = len(f"Next: {step.command}  {step.why}") <= width
        yield []
        yield from [[*start, why]] if fits else [start, *hanging([Span(" " * 6)], why, width)]


def _auto_landing(auto: AutoStatus, width: int) -> Iterator[Spans]:
    """Yield the lines that say what `land --auto` waits for, or how it has ended."""
    names = listing([f"#{number}" for number in auto.changes])
    mark, headline = {
        "waiting": ("…", f"`land --auto` is waiting to land {names}."),
        "landed": ("✓", f"`land --auto` has landed {names}."),
        "stopped": ("✗", f"`land --auto` has stopped landing {names}."),
        "gone": ("✗", f"The process of `land --auto` is gone, and will not land {names}."),
    }[auto.state]
    yield from hanging([Span(f"{mark} ", _MARKS.get(mark, "yellow"))], Span(headline), width)
    for sentence in auto.news:
        yield from hanging([Span("  ")], Span(sentence, "dim"), width)
    if mark == "✗":
        when = "Once that is settled, " * (auto.state == "stopped")
        yield [Span(f"  {when}`{auto.command}` starts it again.")]


def _heading(change: ChangeStatus, is_local: bool, has_names: bool) -> Spans:
    """Return the cells of a change's first line.

    `is_local` says that the stack has local commits, and `has_names` that branch names are shown.
    """
    is_history = change.state == "landed" and change.local in ("absent", "restacked-elsewhere")
    names = ", ".join([*["you are here"] * change.is_here, *(change.branches if has_names else ())])
    return [
        Span(name_of(change), "bold", change.url),
        Span(change.title, "dim" if change.state == "landed" else ""),
        Span(names and f"({names})", "bold cyan"),
        local_of(change) if is_local and not is_history else Span(""),
        checks_of(change) if change.is_open else Span(""),
        verdict_of(change),
    ]


def local_of(change: ChangeStatus) -> Span:
    """Return the words on how the local commit differs, such as "edited here", if it does."""
    return _LOCAL.get(change.local, Span(""))


def verdict_of(change: ChangeStatus) -> Span:
    """Return the few coloured words that sum up a change's state, such as "needs review"."""
    kinds = {reason.kind for reason in change.reasons}
    if change.state == "unsubmitted":
        return Span("not submitted", "cyan")
    if change.ejection and change.state in ("ready", "waiting"):
        return Span("failed in the queue", "red")
    if change.state == "ready" and change.approved_by:
        return Span(f"ready, approved by {_few(change.approved_by)}", "green")
    if change.state == "queued" and change.queue:
        return Span(f"queued, in place {change.queue.place}", _COLOURS["queued"])
    if change.state == "waiting" and "freeze" in kinds:
        return Span("frozen", _COLOURS["waiting"])
    if change.state != "blocked":
        text = "waiting for checks" if change.state == "waiting" else change.state
        return Span(text, _COLOURS[change.state])
    if "changes-requested" in kinds:
        return Span("changes requested", "red")
    if "check-failed" in kinds:
        return Span("check failed", "red")
    if "draft" in kinds:
        return Span("draft", "dim")
    if kinds <= {*_NEEDS_REVIEW, "check-pending", "check-missing"}:
        who = change.review_requested_from
        return Span(f"waiting for {_few(who)}" if who else "needs review", "yellow")
    return Span("blocked", "red")


def checks_of(change: ChangeStatus) -> Span:
    """Return the count of a change's failed checks, or else of its pending or its passed ones."""
    checks, link = change.checks, change.checks_url
    if any(reason.kind == "checks-hidden" for reason in change.reasons):
        return Span("? checks hidden", "yellow", link)
    for mark, count in (("✗", checks.failed), ("…", checks.pending), ("✓", checks.passed)):
        if count:
            return Span(f"{mark} {counted(count, 'check')}", _MARKS.get(mark, "yellow"), link)
    return Span("")


def details_of(change: ChangeStatus, verbose: bool) -> Iterator[tuple[str, Span]]:
    """Yield the lines to show under a change, each as a mark and a text.

    What every fresh pull request lacks, such as an approval, is shown only with `verbose`.
    """
    if change.is_open:
        yield from _reviews(change, verbose)
    yield from map(_failure, change.failing_checks[:_MAX_FAILURES])
    if more := change.failing_checks[_MAX_FAILURES:]:
        yield " ", Span(f"and {len(more)} more", "red", change.checks_url)
    if change.is_open and change.flaky_checks:
        yield "!", Span(f"flaky: {listing(change.flaky_checks, limit=2)}", link=change.checks_url)
    usual = {*_SAID_IN_BRIEF, "check-missing", *(() if change.approved_by else _NEEDS_REVIEW)}
    for reason in change.reasons:
        if verbose or reason.kind not in usual:
            text = f"{reason.text} {reason.remedy}" if verbose else reason.text
            yield "…" if reason.waits else "✗", Span(text)
    if change.ejection:
        yield "✗", Span(change.ejection.summary)
        yield from ((" ", Span(detail)) for detail in change.ejection.details)
    if change.queue and change.state != "queued":
        yield "…", Span(f"in place {change.queue.place} of the bot's queue")
    elif change.queue and change.queue.changes[-1] == change.number:
        yield from (("…", Span(reason)) for reason in change.queue.reasons)
    yield from (("!", Span(note)) for note in change.notes)


def _reviews(change: ChangeStatus, verbose: bool) -> Iterator[tuple[str, Span]]:
    """Yield a mark and a text for the change's objections, approvals, comments and open threads."""
    if who := change.changes_requested_by:
        since = ", edited since" if change.answered else ""
        yield "✗", Span(f"changes requested by {listing(who)}{since}")
    if change.approved_by and (verbose or change.state != "ready" or change.ejection):
        yield "✓", Span(f"approved by {listing(change.approved_by)}")
    if change.review_requested_from and verbose:
        yield "…", Span(f"waiting for {listing(change.review_requested_from)}")
    if change.commented_by:
        yield "!", Span(f"comments by {listing(change.commented_by)}")
    if count := change.unresolved_threads:
        own = change.unanswered_threads
        yours = f", {own} waiting for your answer" if own else ""
        yield "!", Span(counted(count, "unresolved thread") + yours, link=f"{change.url}/files")


def _failure(check: FailingCheck) -> tuple[str, Span]:
    """Return the mark and the text for a failed check, with its cause or its excuse."""
    kind = f"from #{check.below}" if check.below else check.kind.replace("-", " ")
    kind = f"excused: {check.excuse}" if check.excuse else kind
    text = f"{check.name} failed{f': {check.summary}' if check.summary else ''} ({kind})"
    return "!" if check.excuse else "✗", Span(text, link=check.url or None)


def _few(logins: Sequence[str]) -> str:
    """Return the first login and a count of the others, as in `ann +2`."""
    return f"{logins[0]} +{len(logins) - 1}" if logins[1:] else logins[0]


def name_of(change: ChangeStatus) -> str:
    """Return `#12` for a change with a pull request, and otherwise `new`."""
    return f"#{change.number}" if change.number else "new"
