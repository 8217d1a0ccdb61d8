"""Routes for pull requests and their reviews."""

from stacktool.sandbox.http.exchange import Reply
from stacktool.sandbox.model import merging, pulls, reviews, stacks
from stacktool.sandbox.model.records import Review
from stacktool.sandbox.model.refusals import NotFound, Refusal
from stacktool.sandbox.model.rules import MERGE_METHODS
from stacktool.sandbox.rest import conversation_shapes as shapes
from stacktool.sandbox.rest.issues import in_state, ordered
from stacktool.sandbox.rest.routing import Json, Request, route
from stacktool.sandbox.rest.shapes import changed_file, commit


@route("GET R/pulls")
def list_pulls(request: Request) -> Reply:
    # Without the owner in front, `head` is silently ignored.
    head = request.query("head") if ":" in request.query("head") else ""
    listed = [
        pull
        for pull in in_state(request, request.repo.pulls.values())
        if request.query("base") in ("", pull.base)
        and head in ("", f"{pull.head_repo.owner}:{pull.head}")
    ]
    usual = "desc" if request.query("sort", "created") == "created" else "asc"
    return request.page(ordered(request, listed, request.query("direction", usual)), shapes.pull)


@route("POST R/pulls", status=201)
def create_pull(request: Request) -> Json:
    fork = request.optional("head_repo", str)
    fork = fork if not fork or "/" in fork else f"{request.repo.owner}/{fork}"
    pull = pulls.open_pull(
        request.repo,
        request.me,
        head=request.required("head", str),
        head_repo=request.site.find_repository(fork, request.viewer) if fork else None,
        base=request.required("base", str),
        title=request.required("title", str),
        body=request.optional("body", str) or "",
        draft=bool(request.optional("draft", bool)),
        maintainer_can_modify=request.optional("maintainer_can_modify", bool) is not False,
    )
    # Nothing has been computed yet.
    return shapes.full_pull(pull, request.me) | {"mergeable": None, "mergeable_state": "unknown"}


@route("GET R/pulls/{pull_number}")
def get_pull(request: Request) -> Json | Reply:
    if request.incoming.headers.get("accept", "").endswith(".diff"):
        return Reply(200, request.pull.diff().encode(), {"content-type": "text/plain"})
    return shapes.full_pull(request.pull, request.viewer.login if request.viewer else "")


@route("PATCH R/pulls/{pull_number}")
def update_pull(request: Request) -> Json:
    request.require_author_or_writer(request.pull.author)
    changes = {name: request.optional(name, str) for name in ("title", "body", "base", "state")}
    pulls.update(request.pull, request.me, **changes)
    return shapes.full_pull(request.pull, request.me)


@route("GET R/pulls/{pull_number}/merge", status=204)
def is_merged(request: Request) -> None:
    if request.pull.state != "merged":
        raise NotFound


@route("PUT R/pulls/{pull_number}/merge", "write")
def merge(request: Request) -> Json:
    stacks.refuse_if_stacked(request.pull)
    sha = merging.merge(
        request.pull,
        request.me,
        request.choice("merge_method", MERGE_METHODS, "merge"),
        sha=request.optional("sha", str),
        title=request.optional("commit_title", str),
        body=request.optional("commit_message", str),
    )
    return {"sha": sha, "merged": True, "message": "Pull Request successfully merged"}


@route("PUT R/pulls/{pull_number}/update-branch", "write", 202)
def update_branch(request: Request) -> Json:
    if request.optional("expected_head_sha", str) not in (None, request.pull.head_sha):
        raise Refusal(422, "expected head sha didn't match current head ref.")
    merging.update_branch(request.pull, request.me)
    return {"message": "Updating pull request branch.", "url": request.pull.url}


@route("GET R/pulls/{pull_number}/files")
def files(request: Request) -> Reply:
    return request.page(request.pull.changed_files[:3000], lambda f: changed_file(request.repo, f))


@route("GET R/pulls/{pull_number}/commits")
def commits(request: Request) -> Reply:
    return request.page(request.pull.commits[:250], lambda c: commit(request.repo, c.sha))


@route("GET R/pulls/{pull_number}/reviews")
def list_reviews(request: Request) -> Reply:
    return request.page(request.pull.reviews, shapes.review)


@route("POST R/pulls/{pull_number}/reviews")
def add_review(request: Request) -> Json:
    state = reviews.STATES.get(request.required("event", str), "")
    body, sha = request.optional("body", str) or "", request.optional("commit_id", str)
    request.site.limits.create(request.me, request.site.clock.now())
    return shapes.review(reviews.add_review(request.pull, request.me, state, body, sha))


@route("PUT R/pulls/{pull_number}/reviews/{review_id}/dismissals", "write")
def dismiss_review(request: Request) -> Json:
    review = request.record(Review, "review_id")
    if review.pull is not request.pull:
        raise NotFound
    reviews.dismiss(review, request.me, request.required("message", str))
    return shapes.review(review)


@route("GET R/pulls/{pull_number}/requested_reviewers")
def requested_reviewers(request: Request) -> Json:
    return shapes.review_requests(request.pull)


@route("POST R/pulls/{pull_number}/requested_reviewers", "triage", 201)
def request_reviewers(request: Request) -> Json:
    reviews.request(request.pull, request.me, _reviewers(request))
    return shapes.pull(request.pull)


@route("DELETE R/pulls/{pull_number}/requested_reviewers", "triage")
def withdraw_reviewers(request: Request) -> Json:
    reviews.withdraw(request.pull, request.me, _reviewers(request))
    return shapes.pull(request.pull)


def _reviewers(request: Request) -> list[str]:
    slugs = request.optional("team_reviewers", list) or []
    teams = [f"{request.repo.owner}/{slug}" for slug in slugs]
    return [*map(str, request.optional("reviewers", list) or []), *teams]
