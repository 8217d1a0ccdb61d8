"""Tells the bot's own comments and actions from those of people.

Anybody can type a marker, and the token may be a person's, so a comment needs both the marker and
the author.
"""

from stacktool.forge.protocol import Event, Timeline

_ANY_MARKER = "<!-- stacktool:"


def marker(kind: str) -> str:
    """Return the hidden first line by which the bot recognises its comments of one kind."""
    return f"{_ANY_MARKER}{kind} -->"


def own_comments(timeline: Timeline, viewer: str, kind: str) -> list[Event]:
    """Return the timeline's comments that `viewer` wrote and that start with this kind's marker."""
    comments = (e for e in timeline.events if e.kind == "comment" and e.actor == viewer)
    return [comment for comment in comments if comment.subject.startswith(marker(kind))]


def is_by_person(event: Event, viewer: str) -> bool:
    """Return whether a person caused the event, and not an App or the bot `viewer`.

    A review by `viewer`, or a comment without the bot's marker, counts as a person's.
    """
    if event.actor.endswith("[bot]"):
        return False
    if event.actor != viewer or event.kind == "review":
        return True
    return event.kind == "comment" and not event.subject.startswith(_ANY_MARKER)
