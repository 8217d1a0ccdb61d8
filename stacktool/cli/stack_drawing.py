"""Draws a stack, top first as in its table. Colour repeats what the words say, and adds nothing.

● #12  Evict the oldest entry                        edited here  blocked
│      ✗ bob requested changes  ✓ 2 checks passed
│
┴ main
"""

from collections.abc import Iterator, Sequence

from stacktool.cli.fitting import cells, cut, flow, wrap
from stacktool.cli.terminal import Span
from stacktool.commands.status.result import ChangeStatus, FailingCheck, NextStep, StackStatus
from stacktool.policy.verdicts import counted, listing

_WIDEST = 100
_COLOURS = {
    "blocked": "red",
    "waiting": "yellow",
    "ready": "green",
    "queued": "blue",
    "landed": "magenta",
    "closed": "red",
}
_LOCAL = {
    "new": Span("not submitted", "cyan"),
    "in-step": Span("in step", "dim"),
    "edited-here": Span("edited here", "cyan"),
    "rebased-here": Span("rebased here", "cyan"),
    "edited-elsewhere": Span("edited elsewhere", "yellow"),
    "restacked-elsewhere": Span("restacked elsewhere", "dim"),
    "edited-both": Span("edited here and elsewhere", "yellow"),
    "absent": Span("not in this branch", "dim"),
}
_SAID_IN_BRIEF = ("changes-requested", "check-failed", "check-pending", "checks-hidden", "draft")
_MAX_FAILURES = 5

Spans = list[Span]


def draw_stacks(stacks: Sequence[StackStatus], width: int) -> Iterator[Spans]:
    if not stacks:
        yield [Span("You have no open stacks. `stacktool submit` opens one.")]
    for at, stack in enumerate(stacks):
        if at:
            yield from ([], [])
        yield from _stack(stack, min(width, _WIDEST))


def _stack(stack: StackStatus, width: int) -> Iterator[Spans]:
    changes = stack.changes
    indent = max((len(_name(change)) for change in changes), default=0) + 2
    is_local = any(change.commit for change in changes)
    for at, change in reversed(list(enumerate(changes))):
        yield _heading(change, indent, width, is_local)
        is_aside = not change.commit and at and change.below not in (None, changes[at - 1].number)
        aside = [[Span(f"stacked on #{change.below}", "dim")]] if is_aside else []
        for line in (*aside, *_details(change, width - indent - 2)):
            yield [Span("│ " + " " * indent, "dim"), *line]
        yield [Span("│", "dim")]
    news = counted(stack.behind, "new commit") if stack.behind else ""
    news = news if changes else ", ".join(filter(None, ["nothing on top of it", news]))
    yield [Span("┴ ", "dim"), Span(stack.trunk, "bold"), Span(f"  {news}", "dim")]
    if stack.next:
        yield []
        yield from _next(stack.next, width)


def _heading(change: ChangeStatus, indent: int, width: int, is_local: bool) -> Spans:
    colour, name = _COLOURS.get(change.state, "cyan"), _name(change)
    local = _LOCAL[change.local] if is_local else Span("")
    if change.state == "landed" and change.local in ("absent", "restacked-elsewhere", "in-step"):
        local = Span("")
    state = "" if change.state == "unsubmitted" else change.state
    right = [Span("  "), local, Span("  "), Span(state.ljust(7), f"bold {colour}")]
    room = width - 2 - indent - cells("".join(span.text for span in right))
    return [
        Span("● " if change.number else "○ ", colour),
        Span(name, "bold", change.url),
        Span(" " * (indent - len(name))),
        Span(cut(change.title, max(room, 12)), "dim" if change.state == "landed" else ""),
        *right,
    ]


def _details(change: ChangeStatus, width: int) -> Iterator[Spans]:
    if change.is_open:
        yield from flow([*_reviews(change), *_checks(change)], width, "  ")
    for check in change.failing_checks[:_MAX_FAILURES]:
        yield from _hanging(_failure(check), width)
    if more := change.failing_checks[_MAX_FAILURES:]:
        yield [Span(f"  and {len(more)} more", "red", change.checks_url)]
    for reason in change.reasons:
        if reason.kind not in _SAID_IN_BRIEF:
            mark = Span("…", "yellow") if reason.waits else Span("✗", "red")
            yield from _hanging([mark, Span(reason.text)], width)
    for note in change.notes:
        yield from _hanging([Span("!", "yellow"), Span(note)], width)


def _reviews(change: ChangeStatus) -> Iterator[Span]:
    kinds = {reason.kind for reason in change.reasons}
    if change.draft:
        yield Span("✗ draft", "red") if "draft" in kinds else Span("- draft", "dim")
    if who := change.changes_requested_by:
        since = ", edited since" if change.answered else ""
        yield Span(f"✗ changes requested by {listing(who, limit=2)}{since}", "red")
    if who := change.approved_by:
        yield Span(f"✓ approved by {listing(who, limit=3)}", "green")
    if who := change.review_requested_from:
        yield Span(f"… waiting for {listing(who, limit=2)}", "yellow")
    if not ("approvals" in kinds or change.changes_requested_by or change.approved_by):
        yield Span("- no approval", "dim")
    if count := change.unresolved_threads:
        yield Span(f"! {counted(count, 'unresolved thread')}", "yellow", f"{change.url}/files")


def _checks(change: ChangeStatus) -> Iterator[Span]:
    """Failures have lines of their own."""
    checks, link = change.checks, change.checks_url
    if checks.passed:
        yield Span(f"✓ {counted(checks.passed, 'check')} passed", "green", link)
    if change.flaky_checks:
        yield Span(f"! flaky: {listing(change.flaky_checks, limit=2)}", "yellow", link)
    if checks.pending:
        yield Span(f"… {counted(checks.pending, 'check')} running", "yellow", link)
    if any(reason.kind == "checks-hidden" for reason in change.reasons):
        yield Span("? checks hidden", "yellow", link)
    elif not (checks.passed or checks.pending or checks.failed):
        yield Span("- no checks", "dim")


def _failure(check: FailingCheck) -> Spans:
    colour = "yellow" if check.excuse else "red"
    kind = f"from #{check.below}" if check.below else check.kind.replace("-", " ")
    remarks = [check.summary, f"(excused: {check.excuse})" if check.excuse else f"({kind})"]
    return [
        Span("!" if check.excuse else "✗", colour),
        Span(f"{check.name} failed{':' if check.summary else ''}", colour, check.url or None),
        Span(" ".join(remarks)),
    ]


def _next(step: NextStep, width: int) -> Iterator[Spans]:
    start = [Span("Next: "), Span(step.command, "bold")]
    if len(f"Next: {step.command}  {step.why}") <= width:
        yield [*start, Span(f"  {step.why}", "dim")]
    else:
        yield start
        yield from ([Span(" " * 6), *line] for line in wrap([Span(step.why, "dim")], width - 6))


def _hanging(spans: Spans, width: int) -> Iterator[Spans]:
    """The first span is a mark, and the rest wraps beside it."""
    for at, line in enumerate(wrap(spans[1:], width - 2)):
        yield [Span(" ") if at else spans[0], Span(" "), *line]


def _name(change: ChangeStatus) -> str:
    return f"#{change.number}" if change.number else "new"
