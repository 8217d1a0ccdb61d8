"""The chore that adds labels by the team's rules. It never takes a label off."""

from collections.abc import Iterable

from stacktool.forge.protocol import Timeline
from stacktool.policy.labels import LabelRule, Subject


def labels_to_add(
    rules: Iterable[LabelRule], subject: Subject, present: Iterable[str], timeline: Timeline
) -> list[str]:
    """Return the labels whose rules match, except those present or once removed."""
    removed = (event.subject for event in timeline.events if event.kind == "unlabel")
    settled = {label.casefold() for label in (*present, *removed)}
    added = []
    for label, test in rules:
        if label.casefold() not in settled and test(subject):
            settled.add(label.casefold())
            added.append(label)
    return added
