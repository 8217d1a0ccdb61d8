"""Builds the GraphQL documents that stacktool sends to GitHub.

A document is put together from fields, so that one request can ask for a whole stack and a request
that proves too big can be halved. Only constants and counters become part of its text: whatever a
user wrote travels as a variable.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from stacktool.forge.github.failures import NOT_IN_PLAN
from stacktool.values import Value, field

Variables = Mapping[str, tuple[str, Any]]
"""The GraphQL type and the value of each variable."""

PAGE = "pageInfo { hasNextPage endCursor }"

TEAM = "... on Team { combinedSlug }"

OPTIONAL = {
    # A classic token without the scope read:org fails the whole query over this field.
    "'combinedSlug'": TEAM,
    # Older Enterprise servers lack this field.
    "'allowedMergeMethods'": "allowedMergeMethods",
    NOT_IN_PLAN: "rules(first: 100) { ...Rules }",
}
"""For words in a query's error, the text to leave out of every later document."""

BASE_HISTORY = """itemTypes: [
    PULL_REQUEST_REVIEW, BASE_REF_CHANGED_EVENT, AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT,
    BASE_REF_FORCE_PUSHED_EVENT, BASE_REF_DELETED_EVENT
]"""

_FRAGMENTS = {
    "Tip": "Ref { target { oid } }",
    "Outline": """PullRequest {
        id number url state title body isDraft isInMergeQueue
        author { __typename login }
        baseRefName headRefName headRefOid isCrossRepository maintainerCanModify
        headRepository { nameWithOwner }
        baseRef { ...Tip } headRef { ...Tip }
        mergeCommit { oid }
    }""",
    "Pull": """PullRequest {
        ...Outline
        labels(first: 30) { ...Labels }
        reviewRequests(first: 30) { ...ReviewRequests }
    }""",
    "Verdicts": """PullRequest {
        reviewDecision viewerCanMergeAsAdmin isMergeQueueEnabled
        latestOpinionatedReviews(first: 100) { ...Reviews }
        reviewThreads(first: 100) { ...Threads }
        createdAt updatedAt
        statusCheckRollup { commit { oid } contexts(first: 100) { ...Checks } }
        commits(last: 1) { nodes { commit {
            oid committedDate checkSuites(first: 100) { ...Suites }
        } } }
        readied: timelineItems(last: 1, itemTypes: [READY_FOR_REVIEW_EVENT]) { nodes {
            ... on ReadyForReviewEvent { createdAt }
        } }
        timelineItems(first: 100, BASE_HISTORY) { ...BaseHistory }
    }""".replace("BASE_HISTORY", BASE_HISTORY),
    "Glance": """PullRequest {
        state updatedAt isInMergeQueue reviewDecision headRefOid headRef { ...Tip }
        reviewThreads(first: 100) { nodes { isResolved } }
        statusCheckRollup { contexts {
            checkRunCountsByState { state count } statusContextCountsByState { state count }
        } }
    }""",
    "Pulls": "PullRequestConnection { PAGE nodes { ...Pull } }",
    "Numbers": "PullRequestConnection { PAGE nodes { number } }",
    "Labels": "LabelConnection { PAGE nodes { name } }",
    "ReviewRequests": """ReviewRequestConnection { PAGE nodes { requestedReviewer {
        __typename ... on User { login } ... on Bot { login } ... on Team { combinedSlug }
    } } }""",
    "Reviews": """PullRequestReviewConnection { PAGE nodes {
        id state submittedAt authorCanPushToRepository author { __typename login } commit { oid }
    } }""",
    "BaseHistory": """PullRequestTimelineItemsConnection { PAGE nodes {
        __typename
        ... on PullRequestReview { id }
        ... on BaseRefChangedEvent { previousRefName }
        ... on AutomaticBaseChangeSucceededEvent { oldBase }
    } }""",
    "Threads": "PullRequestReviewThreadConnection { PAGE nodes { isResolved } }",
    "Said": """PullRequestReviewCommentConnection { PAGE nodes {
        url body createdAt state originalCommit { oid }
        pullRequestReview { id authorCanPushToRepository }
        author { __typename login ... on User { databaseId } ... on Bot { databaseId } }
    } }""",
    "Checks": """StatusCheckRollupContextConnection { PAGE nodes {
        __typename
        ... on StatusContext { context state createdAt targetUrl description }
        ...Run
    } }""",
    "Run": """CheckRun {
        databaseId name status conclusion startedAt completedAt detailsUrl title
        checkSuite { ...Suite }
    }""",
    "Suites": "CheckSuiteConnection { PAGE nodes { ...Suite conclusion createdAt } }",
    "Suite": """CheckSuite {
        databaseId status app { databaseId }
        workflowRun { databaseId event runAttempt url workflow { databaseId name resourcePath } }
    }""",
    "Branches": """RefConnection { PAGE nodes {
        prefix name target { oid ... on Commit { authoredDate } }
    } }""",
    "File": "TreeEntry { object { ... on Blob { oid text isTruncated } } }",
    "Protection": """Ref {
        rules(first: 100) { ...Rules }
        refUpdateRule {
            requiredApprovingReviewCount requiredStatusCheckContexts requiresCodeOwnerReviews
            requiresConversationResolution requiresLinearHistory requiresSignatures viewerCanPush
        }
        branchProtectionRule {
            requiresApprovingReviews requiredApprovingReviewCount requiresCodeOwnerReviews
            dismissesStaleReviews requireLastPushApproval requiresConversationResolution
            requiresStatusChecks requiresStrictStatusChecks
            requiredStatusChecks { context app { databaseId } }
            requiresCommitSignatures requiresLinearHistory lockBranch
        }
    }""",
    "Rules": """RepositoryRuleConnection { PAGE nodes {
        type repositoryRuleset { databaseId } parameters {
        ... on PullRequestParameters {
            requiredApprovingReviewCount requireCodeOwnerReview dismissStaleReviewsOnPush
            requireLastPushApproval requiredReviewThreadResolution allowedMergeMethods
        }
        ... on RequiredStatusChecksParameters {
            strictRequiredStatusChecksPolicy requiredStatusChecks { context integrationId }
        }
        ... on CommitMessagePatternParameters { operator pattern negate }
    } } }""",
}

_PAYLOADS = {"createPullRequest": "pullRequest { ...Pull }"}


class Field(Value, frozen=True):
    """One field of the repository, or one mutation. Its variables are its own."""

    text: str
    variables: Variables = field(default_factory=dict)


class Document(Value, frozen=True):
    """A whole GraphQL query or mutation, with the values of its variables."""

    name: str
    text: str
    variables: Mapping[str, Any]


def on_pull(number: int, selection: str, **variables: tuple[str, Any]) -> Field:
    """Build the field that selects from one pull request."""
    return Field(f"pullRequest(number: $n) {{ {selection} }}", {"n": ("Int!", number), **variables})


def alias(index: int) -> str:
    """Return the key under which the response holds the field at this position."""
    return f"f{index}"


def query(owner: str, name: str, fields: Sequence[Field], without: Collection[str]) -> Document:
    """Build one query for these fields of a repository, the viewer and the project.

    `without` names the entries of `OPTIONAL` to leave out.
    """
    selections, variables = _join(fields)
    body = f"""
        viewer {{ login databaseId }}
        rateLimit {{ cost }}
        repository(owner: $owner, name: $name) {{
            id nameWithOwner url viewerPermission isArchived deleteBranchOnMerge
            squashMergeAllowed mergeCommitAllowed rebaseMergeAllowed
            defaultBranchRef {{ name }}
            {selections}
        }}"""
    variables = {"owner": ("String!", owner), "name": ("String!", name), **variables}
    return _document("query", "Read", body, variables, without)


def root_query(one: Field) -> Document:
    """Build a query for one field that is not inside the repository, such as a search."""
    return _document("query", "Find", *_join([one]), ())


def mutation(name: str, fields: Sequence[Field], without: Collection[str] = ()) -> Document:
    """Build one document that runs all of these mutations, in order."""
    return _document("mutation", name, *_join(fields), without)


def write(name: str, **values: object) -> Field:
    """Build the field for the mutation `name`, with these values as its input, except any None."""
    given = {key: value for key, value in values.items() if value is not None}
    return Field(
        f"{name}(input: $input) {{ {_PAYLOADS.get(name, 'clientMutationId')} }}",
        {"input": (f"{name[0].upper()}{name[1:]}Input!", given)},
    )


def _join(fields: Sequence[Field]) -> tuple[str, Variables]:
    """Join fields into one selection, giving each an alias and its variables that prefix."""
    texts = []
    variables: dict[str, tuple[str, Any]] = {}
    for index, one in enumerate(fields):
        key = alias(index)
        texts.append(f"{key}: " + one.text.replace("$", f"${key}_"))
        variables |= {f"{key}_{name}": typed for name, typed in one.variables.items()}
    return " ".join(texts), variables


def _document(
    kind: str, name: str, body: str, variables: Variables, without: Collection[str]
) -> Document:
    """Assemble a document from its body, its variables' declarations and the fragments it uses."""
    declared = ", ".join(f"${key}: {typed[0]}" for key, typed in variables.items())
    parts = [f"{kind} {name}({declared}) {{ {body} }}"]
    used: set[str] = set()
    # GitHub rejects a fragment that is not used. `parts` grows as fragments are found.
    for index, part in enumerate(parts):
        for lacking in without:
            parts[index] = part = part.replace(OPTIONAL[lacking], "")
        for fragment in sorted(set(re.findall(r"\.\.\.(\w+)", part)) - used):
            used.add(fragment)
            parts.append(f"fragment {fragment} on {_FRAGMENTS[fragment]}".replace("PAGE", PAGE))
    text = " ".join(" ".join(parts).split())
    return Document(name, text, {key: typed[1] for key, typed in variables.items()})
