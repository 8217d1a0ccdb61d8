"""Which pull requests trunk has.

Neither ancestry nor state proves it: one merged into its own base has not landed, and one that
another tool closed after pushing a commit that names it has.
"""

import re
from collections.abc import Collection, Iterable

from stacktool.forge.protocol import View
from stacktool.stack.descriptions import differential_revision
from stacktool.stack.links import read_link
from stacktool.stack.pulls import PullRequest
from stacktool.workflows.context import Context


def find_landed(
    context: Context, view: View, pulls: Iterable[PullRequest], *, trunk_tip: str, since: str | None
) -> dict[int, str]:
    """The trunk commit of each that has landed. `since` is a trunk commit older than the stack."""
    landed: dict[int, str] = {}
    rest: list[PullRequest] = []
    for pull in pulls:
        if pull.state == "merged" and pull.base == view.trunk:
            landed[pull.number] = pull.merge_commit or pull.head_sha
        else:
            rest.append(pull)
    if since != trunk_tip:
        landed |= _named_on_trunk(context, view, rest, trunk_tip, since)
    ended = [pull for pull in rest if not pull.is_open and pull.number not in landed]
    if since:
        landed |= _named_on_trunk(context, view, ended, since, None)
    for pull in ended:
        commit = pull.merge_commit
        if commit and pull.number not in landed and _is_on(context, commit, trunk_tip):
            landed[pull.number] = commit
    return landed


def _is_on(context: Context, commit: str, tip: str) -> bool:
    repo = context.repo
    return not repo.objects.missing([commit]) and repo.history.is_ancestor(commit, tip)


def _named_on_trunk(
    context: Context, view: View, pulls: Collection[PullRequest], tip: str, since: str | None
) -> dict[int, str]:
    if not pulls:
        return {}
    by_number = {pull.number: pull for pull in pulls}
    exported = {name: pull.number for pull in pulls if (name := differential_revision(pull.body))}
    patterns = [
        f"^Pull.Request.*/({'|'.join(map(str, by_number))})([^0-9]|$)",
        "^This reverts commit ",
        *(f"^Differential Revision:.*{name}" for name in exported),
    ]
    landed: dict[int, str] = {}
    reverted: set[str] = set()
    for commit in context.repo.history.search(tip, patterns, since):
        named = {
            *read_link(commit.text, context.number_of(view)).numbers,
            exported.get(differential_revision(commit.text) or "", 0),
        }
        for number in named & by_number.keys():
            # One that was reverted and then reopened is there to land again.
            if not (by_number[number].is_open and commit.sha in reverted):
                landed.setdefault(number, commit.sha)
        reverted.update(re.findall(r"^This reverts commit ([0-9a-f]+)", commit.text, re.MULTILINE))
    return landed
