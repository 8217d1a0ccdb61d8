"""The questions that stacktool asks about a repository, each with its further pages."""

from collections.abc import Callable, Iterator, Sequence, Set
from typing import Any

from stacktool.forge.github import replies
from stacktool.forge.github.checks import CheckedCommit, Checks
from stacktool.forge.github.documents import BASE_HISTORY, Field, Variables, on_pull
from stacktool.forge.github.nodes import Named, Node, Numbered, Page, items
from stacktool.forge.github.reader import Question
from stacktool.forge.github.replies import Pull, Ref, TimelineItem
from stacktool.forge.github.rules import MergeQueue, Protection, Rule

_NEWEST_FIRST = "orderBy: {field: CREATED_AT, direction: DESC}"
_OPEN_ONTO = "baseRefName: $name, states: [OPEN]"
_LARGEST_NUMBER = 2**31 - 1

Keep = Callable[[Pull], None]


def pull(number: int, keep: Keep, *, verdicts: bool = False) -> Iterator[Question]:
    def take(found: Pull) -> Iterator[Question]:
        keep(found)
        return rest_of_pull(found)

    if 0 < number <= _LARGEST_NUMBER:
        field = on_pull(number, "...Pull ...Verdicts" if verdicts else "...Pull")
        yield Question(field, Pull, take, 6 if verdicts else 2, may_lack="statusCheckRollup")


def newest_from(
    head: str, keep: Keep, *, only_open: bool = False, after: str | None = None
) -> Question:
    owner, _, branch = head.rpartition(":")

    def is_from_there(found: Pull) -> bool:
        return (found.value().fork or "").partition("/")[0].lower() == owner.lower()

    def take(page: Page[Pull]) -> Iterator[Question]:
        # Forks can have a branch of the same name.
        if own := next((found for found in page.items if is_from_there(found)), None):
            keep(own)
            yield from rest_of_pull(own)
        elif page.cursor:
            yield newest_from(head, keep, only_open=only_open, after=page.cursor)

    states = "states: [OPEN], " if only_open else ""
    arguments = f"headRefName: $name, {states}{_NEWEST_FIRST}"
    return _pulls(arguments, branch, after, take)


def open_onto(base: str, keep: Keep, after: str | None = None) -> Question:
    def take(page: Page[Pull]) -> Iterator[Question]:
        for found in page.items:
            keep(found)
            yield from rest_of_pull(found)
        if page.cursor:
            yield open_onto(base, keep, page.cursor)

    return _pulls(_OPEN_ONTO, base, after, take)


def others_onto(base: str, known: Set[int], keep: Keep) -> Question:
    """What stands on a stack's branch is nearly always its next change, which is `known`."""

    def take(page: Page[Numbered]) -> Iterator[Question]:
        if page.cursor or any(found.number not in known for found in page.items):
            yield open_onto(base, keep)

    return _pulls(_OPEN_ONTO, base, None, take, whole=False) if known else open_onto(base, keep)


class _Associated(Node):
    associated_pull_requests: Page[Pull] | None = None


def open_with(sha: str, keep: Keep) -> Question:
    def take(commit: _Associated) -> Iterator[Question]:
        for found in items(commit.associated_pull_requests):
            if found.value().is_open:
                keep(found)
                yield from rest_of_pull(found)

    text = "object(oid: $sha) { ... on Commit { associatedPullRequests(first: 5) { ...Pulls } } }"
    return Question(Field(text, {"sha": ("GitObjectID!", sha)}), _Associated, take)


def _pulls(
    arguments: str,
    name: str,
    after: str | None,
    take: Callable[[Any], Iterator[Question]],
    *,
    whole: bool = True,
) -> Question:
    # GitHub charges for the size of the page, full or not, and most branches have one pull request.
    size, weight = (100, 100) if after else (5, 1)
    selection, shape = ("...Pulls", Page[Pull]) if whole else ("...Numbers", Page[Numbered])
    text = f"pullRequests({arguments}, first: {size}, after: $after) {{ {selection} }}"
    variables = {"name": ("String!", name), "after": ("String", after)}
    return Question(Field(text, variables), shape, take, weight)


def newest_number(keep: Callable[[Page[Numbered]], None]) -> Question:
    text = f"pullRequests(first: 1, {_NEWEST_FIRST}) {{ nodes {{ number }} }}"
    return Question(Field(text), Page[Numbered], keep)


def branch(name: str, keep: Callable[[Ref], None]) -> Question:
    return Question(_on_branch(name, "...Tip"), Ref, keep)


def branches(
    prefix: str, keep: Callable[[Ref], None], after: str | None = None, *, pulls: bool = False
) -> Question:
    def take(page: Page[Ref]) -> Iterator[Question]:
        for ref in page.items:
            keep(ref)
        if page.cursor:
            yield branches(prefix, keep, page.cursor, pulls=pulls)

    users = "nodes { associatedPullRequests(states: [OPEN], first: 3) { nodes { url } } }"
    selection = f"...Branches {users}" if pulls else "...Branches"
    text = f"refs(refPrefix: $prefix, first: 100, after: $after) {{ {selection} }}"
    variables = {"prefix": ("String!", f"refs/heads/{prefix}"), "after": ("String", after)}
    return Question(Field(text, variables), Page[Ref], take, 10)


class Trunk(Node):
    target: dict[str, Any]
    """The tip's `oid`, and each file under its position in the list of paths."""


def trunk(name: str | None, paths: Sequence[str], keep: Callable[[Trunk], None]) -> Question:
    """The files hang off the tip, so that they belong to it even while trunk moves."""
    files = " ".join(f"p{i}: file(path: $p{i}) {{ ...File }}" for i in range(len(paths)))
    selection = f"target {{ oid ... on Commit {{ {files} }} }}" if paths else "...Tip"
    variables = {f"p{i}": ("String!", path) for i, path in enumerate(paths)}
    return Question(_on_branch(name, selection, variables), Trunk, keep)


def tip_signature(name: str | None, keep: Callable[[replies.SignedTip], None]) -> Question:
    selection = "target { ... on Commit { signature { payload signature } } }"
    return Question(_on_branch(name, selection), replies.SignedTip, keep, dispensable=True)


def protection(name: str | None, keep: Callable[[Protection], None]) -> Question:
    def take(found: Protection) -> Iterator[Question]:
        keep(found)
        rest = _on_branch(name, "page: rules(first: 100, after: $after) { ...Rules }")
        return _further(found.rules, Rule, rest)

    return Question(_on_branch(name, "...Protection"), Protection, take)


def merge_queue(name: str | None, keep: Callable[[MergeQueue], None]) -> Question:
    """Each pull request into the branch also says whether there is one."""
    text = "mergeQueue(branch: $name) { id configuration { mergeMethod } }"
    return Question(Field(text, {"name": ("String", name)}), MergeQueue, keep, dispensable=True)


def templates(keep: Callable[[list[replies.Template]], None]) -> Question:
    return Question(Field("pullRequestTemplates { filename body }"), list[replies.Template], keep)


def checks(sha: str, into: Checks, after: str | None = None) -> Question:
    """A None among the nodes stands for what is hidden."""

    def take(commit: CheckedCommit) -> Iterator[Question]:
        if commit.denied:
            into.nodes.append(None)
        elif rollup := commit.status_check_rollup:
            into.nodes += rollup.contexts.nodes
            if rollup.contexts.cursor:
                yield checks(sha, into, rollup.contexts.cursor)

    text = """object(oid: $sha) { ... on Commit {
        statusCheckRollup { contexts(first: 100, after: $after) { ...Checks } }
    } }"""
    variables = {"sha": ("GitObjectID!", sha), "after": ("String", after)}
    return Question(Field(text, variables), CheckedCommit, take, 10, may_lack="statusCheckRollup")


def rest_of_pull(found: Pull) -> Iterator[Question]:
    """Fill up the lists of a pull request that did not fit their first page."""
    lists: list[tuple[Page[Any] | None, type, str, str]] = [
        (found.labels, Named, "labels", "Labels"),
        (found.review_requests, replies.ReviewRequest, "reviewRequests", "ReviewRequests"),
        (found.latest_opinionated_reviews, replies.Opinion, "latestOpinionatedReviews", "Reviews"),
        (found.review_threads, replies.Thread, "reviewThreads", "Threads"),
        (found.timeline_items, TimelineItem, "timelineItems", "BaseHistory"),
    ]
    for page, item, name, fragment in lists:
        only = BASE_HISTORY if item is TimelineItem else ""
        selection = f"page: {name}(first: 100, after: $after {only}) {{ ...{fragment} }}"
        yield from _further(page, item, on_pull(found.number, selection))
    if rollup := found.status_check_rollup:
        if rollup.commit is None or rollup.commit.oid != found.head_ref_oid:
            # Just after a push, the rollup and the head can be of different commits.
            rollup.contexts = Page()
            yield checks(found.head_ref_oid, rollup.contexts)
        elif rollup.contexts.cursor:
            yield checks(found.head_ref_oid, rollup.contexts, rollup.contexts.cursor)


def _further(page: Page[Any] | None, item: Any, rest: Field) -> Iterator[Question]:
    """Grow `page` to the whole list. `rest` selects what follows `$after`, as `page`."""
    if page is None or page.cursor is None:
        return

    def take(holder: dict[str, Page[Any]]) -> Iterator[Question]:
        page.nodes += holder["page"].nodes
        page.page_info = holder["page"].page_info
        return _further(page, item, rest)

    field = Field(rest.text, {**rest.variables, "after": ("String", page.cursor)})
    yield Question(field, dict[str, Page[item]], take, 2)


def _on_branch(name: str | None, selection: str, variables: Variables | None = None) -> Field:
    """Select from a branch, by default the repository's default. A tag never stands in for it."""
    if name is None:
        return Field(f"defaultBranchRef {{ {selection} }}", variables or {})
    return Field(
        f"ref(qualifiedName: $ref) {{ {selection} }}",
        {"ref": ("String!", f"refs/heads/{name}"), **(variables or {})},
    )
