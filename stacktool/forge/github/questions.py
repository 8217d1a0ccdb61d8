"""Builds the questions that a `Reader` asks GitHub, each of which follows its further pages.

Most functions take a `keep`, which is called with each answer.
"""

from collections.abc import Callable, Iterator, Sequence, Set
from typing import Any

from stacktool.forge.github import responses as responses
from stacktool.forge.github.checks import CheckedCommit, CheckRun
from stacktool.forge.github.documents import BASE_HISTORY, Field, Variables, on_pull
from stacktool.forge.github.nodes import Named, Node, Numbered, Page, items
from stacktool.forge.github.reader import Question
from stacktool.forge.github.responses import Pull, Ref, TimelineItem
from stacktool.forge.github.rules import MergeQueue, Protection, Rule

_NEWEST_FIRST = "orderBy: {field: CREATED_AT, direction: DESC}"
_OPEN_ONTO = "baseRefName: $name, states: [OPEN]"
_LARGEST_NUMBER = 2**31 - 1

Keep = Callable[[Pull], None]


def pull(number: int, keep: Keep, *, verdicts: bool = False) -> Iterator[Question]:
    """Yield the question for one pull request, unless no pull request can have that number.

    With `verdicts` it also reads the reviews and checks.
    """

    def take(found: Pull) -> Iterator[Question]:
        """Keep the pull request, and ask for the rest of its lists."""
        keep(found)
        return rest_of_pull(found)

    if 0 < number <= _LARGEST_NUMBER:
        field = on_pull(number, "...Pull ...Verdicts" if verdicts else "...Pull")
        yield Question(field, Pull, take, 6 if verdicts else 2, may_lack="statusCheckRollup")


def outline(number: int, keep: Keep) -> Iterator[Question]:
    """Yield the question for a pull request without its lists, which are all that costs points."""
    if 0 < number <= _LARGEST_NUMBER:
        yield Question(on_pull(number, "...Outline"), Pull, keep)


def newest_from(
    head: str, keep: Keep, *, only_open: bool = False, after: str | None = None
) -> Question:
    """Build the question for the newest pull request from a branch, or from `OWNER:BRANCH`."""
    owner, _, branch = head.rpartition(":")

    def is_from_there(found: Pull) -> bool:
        """Return whether the pull request's head is in the repository that was named."""
        return (found.value().fork or "").partition("/")[0].lower() == owner.lower()

    def take(page: Page[Pull]) -> Iterator[Question]:
        """Keep the page's first pull request from that head, or ask for the next page."""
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
    """Build the question for every open pull request that targets the branch `base`."""

    def take(page: Page[Pull]) -> Iterator[Question]:
        """Keep the page's pull requests, and ask for their lists and the next page."""
        for found in page.items:
            keep(found)
            yield from rest_of_pull(found)
        if page.cursor:
            yield open_onto(base, keep, page.cursor)

    return _pulls(_OPEN_ONTO, base, after, take)


def others_onto(base: str, known: Set[int], keep: Keep) -> Question:
    """Build the question for the open pull requests that target `base`, unless all are `known`.

    It asks for numbers alone first, since what targets a stack's branch is nearly always its next
    change.
    """

    def take(page: Page[Numbered]) -> Iterator[Question]:
        """Ask for the whole pull requests if the page has a number that is not known."""
        if page.cursor or any(found.number not in known for found in page.items):
            yield open_onto(base, keep)

    return _pulls(_OPEN_ONTO, base, None, take, whole=False) if known else open_onto(base, keep)


class _Associated(Node):
    associated_pull_requests: Page[Pull] | None = None


def open_with(sha: str, keep: Keep) -> Question:
    """Build the question for the open pull requests that contain a commit."""

    def take(commit: _Associated) -> Iterator[Question]:
        """Keep the commit's open pull requests, and ask for the rest of their lists."""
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
    """Build the question for one page of pull requests, or only of their numbers if not `whole`."""
    # GitHub charges for the size of the page, full or not, and most branches have one pull request.
    size, weight = (100, 100) if after else (5, 1)
    selection, shape = ("...Pulls", Page[Pull]) if whole else ("...Numbers", Page[Numbered])
    text = f"pullRequests({arguments}, first: {size}, after: $after) {{ {selection} }}"
    variables = {"name": ("String!", name), "after": ("String", after)}
    return Question(Field(text, variables), shape, take, weight)


def newest_number(keep: Callable[[Page[Numbered]], None]) -> Question:
    """Build the question for the number of the repository's newest pull request."""
    text = f"pullRequests(first: 1, {_NEWEST_FIRST}) {{ nodes {{ number }} }}"
    return Question(Field(text), Page[Numbered], keep)


def branch(name: str, keep: Callable[[Ref], None]) -> Question:
    """Build the question for the tip of one branch."""
    return Question(_on_branch(name, "...Tip"), Ref, keep)


def branches(
    prefix: str, keep: Callable[[Ref], None], after: str | None = None, *, pulls: bool = False
) -> Question:
    """Build the question for the branches under `prefix`, with open `pulls` if asked."""

    def take(page: Page[Ref]) -> Iterator[Question]:
        """Keep the page's branches, and ask for the next page."""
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
    """Build the question for the tip of a branch, by default the default one, and files in it.

    The files are read from that very commit, so they match it even while trunk moves.
    """
    files = " ".join(f"p{i}: file(path: $p{i}) {{ ...File }}" for i in range(len(paths)))
    selection = f"target {{ oid ... on Commit {{ {files} }} }}" if paths else "...Tip"
    variables = {f"p{i}": ("String!", path) for i, path in enumerate(paths)}
    return Question(_on_branch(name, selection, variables), Trunk, keep)


def protection(name: str | None, keep: Callable[[Protection], None]) -> Question:
    """Build the question for the rulesets and classic protection of a branch."""

    def take(found: Protection) -> Iterator[Question]:
        """Keep the protection, and ask for the further pages of its rules."""
        keep(found)
        rest = _on_branch(name, "page: rules(first: 100, after: $after) { ...Rules }")
        return _further(found.rules, Rule, rest)

    return Question(_on_branch(name, "...Protection"), Protection, take)


def merge_queue(name: str | None, keep: Callable[[MergeQueue], None]) -> Question:
    """Build the question for a branch's merge queue. Being denied it counts as there being none."""
    text = "mergeQueue(branch: $name) { id configuration { mergeMethod } }"
    return Question(Field(text, {"name": ("String", name)}), MergeQueue, keep, dispensable=True)


def templates(keep: Callable[[list[responses.Template]], None]) -> Question:
    """Build the question for the repository's pull request templates."""
    return Question(Field("pullRequestTemplates { filename body }"), list[responses.Template], keep)


def lately_landed(keep: Callable[[Page[responses.LandedPull]], None]) -> Question:
    """Build the question for the checks of five pull requests that were lately merged."""
    text = """pullRequests(
        states: [MERGED], first: 5, orderBy: {field: UPDATED_AT, direction: DESC}
    ) { nodes { baseRefName commits(last: 2) { nodes { commit {
        statusCheckRollup { contexts(first: 100) { ...Checks } }
    } } } } }"""
    return Question(Field(text), Page[responses.LandedPull], keep, 10, dispensable=True)


def checks(into: CheckedCommit) -> Question:
    """Build the question that fills `into` with all the checks of the commit `into.oid`."""

    def take(found: CheckedCommit) -> Iterator[Question]:
        """Copy the first page of checks into `into`, and ask for the rest."""
        into.denied, into.check_suites = found.denied, found.check_suites
        into.status_check_rollup = found.status_check_rollup
        return _rest_of_checks(into)

    selection = """statusCheckRollup { contexts(first: 100) { ...Checks } }
        checkSuites(first: 100) { ...Suites }"""
    field = _on_commit(into.oid, selection)
    return Question(field, CheckedCommit, take, 10, may_lack="statusCheckRollup")


class _SuiteRuns(Node):
    check_runs: Page[CheckRun] | None = None


def _rest_of_checks(commit: CheckedCommit) -> Iterator[Question]:
    """Yield the next question that a commit's checks need: a further page, or failed attempts."""

    def more_rows(found: CheckedCommit) -> Iterator[Question]:
        """Append a further page of checks to the commit, and ask for the rest."""
        if rollup and found.status_check_rollup:
            rollup.contexts.extend(found.status_check_rollup.contexts)
            yield from _rest_of_checks(commit)

    def more_suites(found: CheckedCommit) -> Iterator[Question]:
        """Append a further page of check suites to the commit, and ask for the rest."""
        if suites and found.check_suites:
            suites.extend(found.check_suites)
            yield from _rest_of_checks(commit)

    def keep_attempts(found: dict[str, Page[_SuiteRuns]]) -> None:
        """Store on the commit the failed jobs of all attempts."""
        runs = (run for suite in items(found.get("page")) for run in items(suite.check_runs))
        commit.failed_attempts = tuple(runs)

    rollup, suites = commit.status_check_rollup, commit.check_suites
    if rollup and rollup.contexts.cursor:
        selection = "statusCheckRollup { contexts(first: 100, after: $after) { ...Checks } }"
        field = _on_commit(commit.oid, selection, after=("String", rollup.contexts.cursor))
        yield Question(field, CheckedCommit, more_rows, 10, may_lack="statusCheckRollup")
    elif suites and suites.cursor:
        selection = "checkSuites(first: 100, after: $after) { ...Suites }"
        field = _on_commit(commit.oid, selection, after=("String", suites.cursor))
        yield Question(field, CheckedCommit, more_suites, 2)
    elif commit.was_rerun and not commit.hides_checks:
        selection = """page: checkSuites(first: 100) { nodes { checkRuns(first: 50, filterBy: {
            checkType: ALL, conclusions: [FAILURE, TIMED_OUT, CANCELLED, STARTUP_FAILURE]
        }) { nodes { __typename ...Run } } } }"""
        field = _on_commit(commit.oid, selection)
        yield Question(field, dict[str, Page[_SuiteRuns]], keep_attempts, 10)


def _on_commit(sha: str, selection: str, **variables: tuple[str, Any]) -> Field:
    """Build the field that selects from one commit."""
    text = f"object(oid: $sha) {{ ... on Commit {{ {selection} }} }}"
    return Field(text, {"sha": ("GitObjectID!", sha), **variables})


def rest_of_pull(found: Pull) -> Iterator[Question]:
    """Yield the questions that complete a pull request's lists and the checks of its head."""
    lists: list[tuple[Page[Any] | None, type, str, str]] = [
        (found.labels, Named, "labels", "Labels"),
        (found.review_requests, responses.ReviewRequest, "reviewRequests", "ReviewRequests"),
        (
            found.latest_opinionated_reviews,
            responses.Opinion,
            "latestOpinionatedReviews",
            "Reviews",
        ),
        (found.review_threads, responses.Thread, "reviewThreads", "Threads"),
        (found.timeline_items, TimelineItem, "timelineItems", "BaseHistory"),
    ]
    for page, item, name, fragment in lists:
        only = BASE_HISTORY if item is TimelineItem else ""
        selection = f"page: {name}(first: 100, after: $after {only}) {{ ...{fragment} }}"
        yield from _further(page, item, on_pull(found.number, selection))
    if found.commits is not None:
        yield from _checks_of_head(found)


def _checks_of_head(found: Pull) -> Iterator[Question]:
    """Set `found.checked` to the pull request's head, and yield the questions for its checks."""
    head, rollup = found.head_ref_oid, found.status_check_rollup
    last = next((one.commit for one in items(found.commits) if one.commit.oid == head), None)
    found.checked = last or CheckedCommit(oid=head)
    if last and (not rollup or (rollup.commit and rollup.commit.oid == head)):
        last.status_check_rollup, last.denied = rollup, found.denied
        yield from _rest_of_checks(last)
    elif rollup or found.state == "OPEN":
        # Just after a push, the head, the last commit and the rollup can be of different commits.
        yield checks(found.checked)


def _further(page: Page[Any] | None, item: Any, rest: Field) -> Iterator[Question]:
    """Yield the question that appends the remaining pages to `page`, if it has any.

    `rest` selects what follows `$after`, under the alias `page`.
    """
    if page is None or page.cursor is None:
        return

    def take(holder: dict[str, Page[Any]]) -> Iterator[Question]:
        """Append the answer to `page`, and ask for the next page."""
        page.extend(holder["page"])
        return _further(page, item, rest)

    field = Field(rest.text, {**rest.variables, "after": ("String", page.cursor)})
    yield Question(field, dict[str, Page[item]], take, 2)


def _on_branch(name: str | None, selection: str, variables: Variables | None = None) -> Field:
    """Build the field that selects from a branch, or from the default one, and never from a tag."""
    if name is None:
        return Field(f"defaultBranchRef {{ {selection} }}", variables or {})
    return Field(
        f"ref(qualifiedName: $ref) {{ {selection} }}",
        {"ref": ("String!", f"refs/heads/{name}"), **(variables or {})},
    )
