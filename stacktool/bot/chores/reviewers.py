"""The chore that asks code owners for a review.

The forge asks the owners that a pull request's base names, and in a stack that is not trunk's file.
"""

from collections.abc import Callable, Iterable, Sequence

from stacktool.forge.protocol import Timeline
from stacktool.policy.codeowners import CodeOwners
from stacktool.stack.pulls import PullRequest

Resolve = Callable[[str], str | None]
"""Returns the login or `ORG/TEAM` behind an owner's name, or None if that cannot review."""


def reviewers_to_ask(
    pull: PullRequest,
    paths: Sequence[str],
    owners: CodeOwners,
    timeline: Timeline,
    asked: Iterable[str],
    resolve: Resolve,
) -> list[str]:
    """Return the code owners of `paths` who have neither been asked, by anybody, nor reviewed.

    For a draft, nobody is asked.
    """
    if pull.draft:
        return []
    requested = (event.subject for event in timeline.events if event.kind == "review-request")
    reviewed = (event.actor for event in timeline.events if event.kind == "review")
    involved = (pull.author, *pull.requested_reviewers, *requested, *reviewed, *asked)
    settled = {name.casefold() for name in involved}
    found = []
    for owner in (owner for rule in owners.owned(paths) for owner in rule.owners):
        name = None if owner.removeprefix("@").casefold() in settled else resolve(owner)
        if name and name.casefold() not in settled:
            settled.add(name.casefold())
            found.append(name)
    return found
