"""The chore that warns about a stack that nobody works on, and later closes it.

A stack is stale as a whole or not at all: the bottom of a busy one can rest for months. The time to
close counts from the warning as the forge has it, so that nothing closes unannounced.
"""

from collections.abc import Iterable, Sequence

from stacktool.bot.comments.authorship import is_by_person, marker, own_comments
from stacktool.forge.protocol import Timeline
from stacktool.policy.config import StalePolicy
from stacktool.policy.globs import names
from stacktool.policy.verdicts import counted
from stacktool.stack.markdown import inert
from stacktool.stack.pulls import PullRequest
from stacktool.values import Value

DAY = 86_400
# A write and the update that it causes can fall into different seconds.
_SLACK = 2


class StalePlan(Value, frozen=True):
    """Which pull requests of a stack to unlabel, warn, label or close."""

    unlabel: Sequence[PullRequest] = ()
    warn: Sequence[PullRequest] = ()
    label: Sequence[PullRequest] = ()
    close: Sequence[PullRequest] = ()
    """The pull requests to close, top first."""
    wake: float | None = None
    """When time alone will change this plan."""


def last_activity(timeline: Timeline, viewer: str, known: float | None, *, pushed: bool) -> float:
    """Return when a person last commented on, reviewed, edited or pushed to the pull request.

    A push leaves no event with a date to trust, so if it was `pushed` to, its last update stands
    for that. Without a `known` time from an earlier look, any update that no bot explains may be a
    push.
    """
    people = [event.at for event in timeline.events if is_by_person(event, viewer)]
    bots = [event.at for event in timeline.events if not is_by_person(event, viewer)]
    for author, at in timeline.last_edits.items():
        (bots if author == viewer or author.endswith("[bot]") else people).append(at)
    is_unexplained = timeline.updated > max(bots, default=0) + _SLACK
    if pushed or (known is None and is_unexplained):
        people.append(timeline.updated)
    return max(*people, known or 0, timeline.events[0].at)


def plan_stale(
    stack: Sequence[tuple[PullRequest, Timeline]],
    policy: StalePolicy,
    viewer: str,
    active: float,
    now: float,
) -> StalePlan:
    """Decide whether to warn about a stack, close it, or take its stale label off.

    `stack` is bottom first, and `active` is the last activity anywhere in it.
    """
    pulls = [pull for pull, _ in stack]
    turns_stale = active + policy.days * DAY
    is_exempt = any(
        _has(pull.labels, pattern) for pull in pulls for pattern in policy.exempt_labels
    )
    if is_exempt or now < turns_stale:
        ours = [
            pull for pull, line in stack if _is_labelled_by_bot(pull, line, policy.label, viewer)
        ]
        return StalePlan(unlabel=ours, wake=None if is_exempt else turns_stale)
    warned = {
        pull.number: comment.at
        for pull, timeline in stack
        for comment in own_comments(timeline, viewer, "stale")
        if comment.at > max(active, _label_removed_at(timeline, policy.label))
    }
    warn = [pull for pull in pulls if pull.number not in warned]
    label = [pull for pull in pulls if not _has(pull.labels, policy.label)]
    if policy.close_after is None:
        return StalePlan(warn=warn, label=label)
    closes = (now if warn else max(warned.values())) + policy.close_after * DAY
    if now < closes:
        return StalePlan(warn=warn, label=label, wake=closes)
    return StalePlan(close=pulls[::-1])


def warning(policy: StalePolicy, *, stacked: bool) -> str:
    """Return the comment which warns that a pull request or its stack has gone stale."""
    what, where = ("stack", " on any of its pull requests") if stacked else ("pull request", "")
    sentences = [f"This {what} has had no activity for {counted(policy.days, 'day')}."]
    if policy.close_after:
        sentences.append(f"It will be closed in {counted(policy.close_after, 'day')}.")
    effect = "keeps it open" if policy.close_after else "takes the label off"
    sentences.append(f"A comment, a review or a push{where} {effect}.")
    if policy.exempt_labels:
        sentences.append(f"The label **{inert(policy.exempt_labels[0])}** keeps it open for good.")
    return f"{marker('stale')}\n{' '.join(sentences)}"


def _has(labels: Iterable[str], pattern: str) -> bool:
    """Return whether any of the labels matches the name or glob, ignoring case."""
    return any(names(pattern.casefold(), label.casefold()) for label in labels)


def _label_removed_at(timeline: Timeline, label: str) -> float:
    """Return when the label was last taken off, or 0. A warning from before then is void."""
    removals = (e.at for e in timeline.events if e.kind == "unlabel" and _has([e.subject], label))
    return max(removals, default=0)


def _is_labelled_by_bot(pull: PullRequest, timeline: Timeline, label: str, viewer: str) -> bool:
    """Return whether the pull request has the label, and the bot was the last to put it on."""
    events = (e for e in timeline.events if e.kind == "label" and _has([e.subject], label))
    return _has(pull.labels, label) and [event.actor for event in events][-1:] == [viewer]
