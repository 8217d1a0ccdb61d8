"""The chore that keeps one comment on how a change's checks stand, and whose fault each failure is.

It holds no time and nothing else that moves by itself, so equal facts give an equal text.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote

from stacktool.bot.chores.coverage import Totals, comparison, is_coverage, recorded_totals
from stacktool.bot.comments.answers import prose
from stacktool.bot.comments.authorship import marker
from stacktool.landing.checks import current_checks, triage_changes, trunk_commit
from stacktool.landing.gating import judge
from stacktool.policy.checks import newest
from stacktool.policy.facts import GateOptions
from stacktool.policy.triage import Failure, FailureKind
from stacktool.policy.verdicts import ReasonKind, Verdict, counted, listing
from stacktool.stack.commits import readable, short
from stacktool.stack.markdown import inert
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import Check
from stacktool.values import Value
from stacktool.workspace.bot_state import Ejection
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import read_policy

_MAX_ROWS = 25
_LONGEST_TEXT = 200
_LONGEST_URL = 400
_POINTING: tuple[ReasonKind, ...] = ("dependency", "dependency-cycle", "unresolved-threads")
"""The kinds of reason whose numbers and URLs are links. In others they are part of a name."""
_CLASSES: dict[FailureKind, str] = {
    "new": "**new**",
    "from-below": "from below: it first fails in #{below}",
    "broken-on-trunk": "broken on trunk: it fails on the merge base too",
    "unstable": "unstable: the policy lists it",
    "flaky": "flaky: it passed on a rerun",
}


class ReportFacts(Value, frozen=True):
    """All that the comment on one pull request's checks is written from."""

    number: int
    checks_url: str
    head: str
    trunk: str
    merge_base: str | None
    checks: Sequence[Check]
    failures: Sequence[Failure]
    verdict: Verdict
    waits_for: Sequence[int] = ()
    """The changes below that cannot land yet."""
    below: int | None = None
    base_totals: Totals | None = None
    ejection: Ejection | None = None


def report(facts: ReportFacts, links: Mapping[str, str]) -> str:
    """Return the Markdown of the comment on a change's checks.

    `links` are the policy's extra links.
    """
    checks = [check for check in newest(facts.checks) if not is_coverage(check)]
    pending = [check for check in checks if check.state == "pending"]
    pages = {"All checks": facts.checks_url} | {
        title: link.replace("{number}", str(facts.number)).replace("{sha}", facts.head)
        for title, link in links.items()
    }
    merge_base = f" with merge base {short(facts.merge_base)}" if facts.merge_base else ""
    title = headline(facts.failures, len(pending)) if checks else "⏳ No checks yet"
    if any(one.kind == "checks-hidden" for one in facts.verdict.reasons):
        title = "⚠️ Checks hidden"
    if facts.ejection and not facts.failures:
        title = "❌ Failed in the queue"
    sections = [
        [
            marker("report"),
            f"### {title}",
            f"As of commit {short(facts.head)}{merge_base}. "
            + " · ".join(_link(title, url) for title, url in pages.items()),
        ],
        _failures(facts.failures),
        ["Pending: " + listing([_check_link(check) for check in pending], limit=10)]
        if pending
        else [],
        _blockers(facts, checks),
        _coverage(facts),
    ]
    return "\n\n".join("\n".join(section) for section in sections if section)


def headline(failures: Sequence[Failure], pending: int) -> str:
    """Return the report's title, such as "❌ 1 new failure, 2 pending"."""
    kinds = Counter(failure.kind for failure in failures)
    new, flaky = kinds["new"], kinds["flaky"]
    unrelated = len(failures) - new - flaky
    parts = [counted(new, "new failure") if new else f"No {'new ' if unrelated else ''}failures"]
    counts = {"unrelated": unrelated, "flaky": flaky, "pending": pending}
    parts += [f"{count} {word}" for word, count in counts.items() if count]
    sign = "❌" if new else "⏳" if pending else "⚠️" if unrelated else "✅"
    return f"{sign} {', '.join(parts)}"


def _failures(failures: Sequence[Failure]) -> list[str]:
    """Return the lines of the Markdown table of failed checks, new failures first."""
    rows = [
        f"| {_check_link(failure.check)} "
        f"| {_CLASSES[failure.kind].format(below=failure.below)} "
        f"| {'cancelled' if failure.check.cancelled else _text(failure.check.summary)} |"
        for failure in sorted(failures, key=lambda failure: list(_CLASSES).index(failure.kind))
    ]
    heading = ["| Check | Failure | Summary |", "|---|---|---|"]
    return [*heading, *_cut(rows, "| and {} more | | |")] if rows else []


def _blockers(facts: ReportFacts, checks: Sequence[Check]) -> list[str]:
    """Return the report's lines on what blocks landing, and on excused checks."""
    items = [f"- {item}" for item in _reasons(facts, checks)]
    heading = "#### What blocks landing" if items else "Nothing blocks landing."
    lines = [heading, *_cut(items, "- And {} more.")]
    if excused := [f"{_text(one.check)} ({_text(one.why)})" for one in facts.verdict.excused]:
        lines += ["", f"Excused: {listing(excused, limit=10)}."]
    return lines


def _reasons(facts: ReportFacts, checks: Sequence[Check]) -> Iterator[str]:
    """Yield a sentence for each thing that blocks landing.

    Failed checks share one, and so do pending ones.
    """
    kinds = Counter(reason.kind for reason in facts.verdict.reasons)
    excused = {excuse.check for excuse in facts.verdict.excused}
    failed = [_text(c.name) for c in checks if c.state == "failed" and c.name not in excused]
    if kinds["check-failed"]:
        yield f"{counted(kinds['check-failed'], 'failed check')}: {listing(failed)}."
    if kinds["check-pending"]:
        yield f"{counted(kinds['check-pending'], 'unfinished check')}."
    for reason in facts.verdict.reasons:
        if reason.kind not in ("check-failed", "check-pending"):
            text = _shortened(f"{reason.text} {reason.remedy}", 3 * _LONGEST_TEXT)
            yield prose(text, links=reason.kind in _POINTING)
    if facts.ejection:
        text = f"Taken out of the queue: {facts.ejection.summary}."
        yield prose(" ".join([text, *facts.ejection.details]), links=True)
    if facts.waits_for:
        yield f"Below it, {listing([f'#{number}' for number in facts.waits_for])} cannot land yet."


def _coverage(facts: ReportFacts) -> list[str]:
    """Return the lines of the report's section on coverage, or none if no totals are recorded."""
    totals = recorded_totals(facts.checks)
    trunk = f"{_text(facts.trunk)} at {short(facts.merge_base or '')}"
    base = f"#{facts.below}" if facts.below else trunk
    return comparison(totals, facts.base_totals, base) if totals else []


def _cut(lines: Sequence[str], more: str) -> list[str]:
    """Return the first 25 lines, and then `more` with the number of those left out."""
    rest = len(lines) - _MAX_ROWS
    return [*lines[:_MAX_ROWS], *([more.format(rest)] if rest > 0 else [])]


def _text(text: str) -> str:
    """Shorten somebody else's text, and escape it for Markdown."""
    return inert(_shortened(text))


def _shortened(text: str, longest: int = _LONGEST_TEXT) -> str:
    """Cut the text to `longest` characters, and replace bytes that are not UTF-8.

    The comment has to read back from the forge exactly as it was written.
    """
    text = readable(text)
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def _check_link(check: Check) -> str:
    """Return the check's name as a Markdown link, or as text if its URL is unusable."""
    is_usable = check.url.startswith(("https://", "http://")) and len(check.url) <= _LONGEST_URL
    return _link(check.name, check.url) if is_usable else _text(check.name)


def _link(text: str, url: str) -> str:
    """Return a Markdown link, with both the text and the URL escaped."""
    return f"[{_text(text)}]({quote(url, safe='%/:?&=#+,;~', errors='replace')})"


def gather_facts(
    context: Context, stack: Stack, changes: Sequence[Submitted], ejections: Mapping[int, Ejection]
) -> Iterator[ReportFacts]:
    """Yield the facts for each change's report: its verdict, its triaged failures and coverage.

    `changes` are open, and each comes after the one below it.
    """
    verdicts = judge(context, stack, changes, GateOptions(default_approvals=1, ignore_freeze=True))
    failures = triage_changes(context, stack, changes, read_policy(context, stack.trunk_tip).land)
    blocked: dict[int | None, tuple[int, ...]] = {}
    for change in changes:
        number, checks = change.number, current_checks(change)
        below = stack.known.get(change.below) if change.below else None
        below = None if stack.graph.on_trunk(change.base) else below
        is_closed = below and not below.landed and not below.pull.is_open
        waits_for = (below.number,) if below and is_closed else blocked.get(change.below, ())
        ejection = ejections.get(number)
        ejection = ejection if ejection and ejection.head == change.head else None
        is_sound = verdicts[number].passes and not ejection
        blocked[number] = waits_for if is_sound else (*waits_for, number)
        has_totals = recorded_totals(checks) is not None
        yield ReportFacts(
            number=number,
            checks_url=change.pull.checks_url,
            head=change.head,
            trunk=stack.trunk,
            merge_base=trunk_commit(stack, change),
            checks=checks,
            failures=failures[number],
            verdict=verdicts[number],
            waits_for=waits_for,
            below=below.number if below else None,
            base_totals=_base_totals(context, stack, change, below) if has_totals else None,
            ejection=ejection,
        )


def depends_on_trunks_checks(facts: ReportFacts) -> bool:
    """Return whether a check that ends on the change's merge base could alter its report."""
    has_failed = any(failure.kind not in ("flaky", "unstable") for failure in facts.failures)
    return has_failed or (facts.below is None and recorded_totals(facts.checks) is not None)


def _base_totals(
    context: Context, stack: Stack, change: Submitted, below: Submitted | None
) -> Totals | None:
    """Return the coverage of the commit that the change is based on, on trunk or in `below`.

    In `below`, that need not be the newest revision. None if no coverage is recorded there.
    """
    if below is None:
        commit = trunk_commit(stack, change)
    else:
        tree = stack.graph.tree(change.base)
        commit = next((r.sha for r in below.revisions[::-1] if r.commit.tree == tree), change.base)
    if below and commit == below.pull.head_sha and below.pull.checks:
        return recorded_totals(below.pull.checks)
    return recorded_totals(context.forge.commit_checks(commit)) if commit else None
