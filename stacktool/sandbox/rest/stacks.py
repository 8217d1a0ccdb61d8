"""Routes for native stacks and the asynchronous merge. All are 404 where the feature is off."""

from stacktool.sandbox.http.exchange import Reply
from stacktool.sandbox.model import stacks
from stacktool.sandbox.model.records import Pull, Stack
from stacktool.sandbox.model.refusals import NotFound, Refusal
from stacktool.sandbox.model.rules import MERGE_METHODS
from stacktool.sandbox.model.state import RepositoryState
from stacktool.sandbox.rest import conversation_shapes, shapes
from stacktool.sandbox.rest.routing import Json, Request, found, route


@route("GET R/stacks")
def list_stacks(request: Request) -> Reply:
    wanted = request.query("pull_request")
    listed = [
        stack
        for stack in reversed(_enabled(request).stacks.values())
        if not wanted or any(str(pull.number) == wanted for pull in stack.pulls)
    ]
    return request.page(listed, _shape)


@route("POST R/stacks", "write", 201)
def create_stack(request: Request) -> Json:
    return _shape(stacks.create(_enabled(request), request.me, _numbers(request)))


@route("GET R/stacks/{stack_number}")
def get_stack(request: Request) -> Json:
    return _shape(_stack(request))


@route("POST R/stacks/{stack_number}/add", "write")
def extend_stack(request: Request) -> Json:
    stacks.extend(request.repo, _stack(request), request.me, _numbers(request))
    return _shape(_stack(request))


@route("POST R/stacks/{stack_number}/unstack", "write")
def unstack(request: Request) -> Reply:
    stack = _stack(request)
    stacks.unstack(request.repo, stack)
    return Reply(200, _shape(stack)) if stack.pulls else Reply(204)


@route("PUT R/pulls/{pull_number}/merge-async", "write")
def merge_async(request: Request) -> Reply:
    repo, pull = _enabled(request), request.pull
    if pull.state == "merged":
        return _result(200, "merged", "Pull request is already merged.", sha=pull.merge_sha)
    if pull.queue_entry:
        return _result(200, "enqueued", "Pull request is already in the merge queue.")
    if pull.state == "closed" or pull.draft:
        return _result(400, "failed", f"Pull request is {'a draft' if pull.draft else 'closed'}.")
    for other, result in repo.async_merges.values():
        if other is pull and result["status"] == "pending":
            return Reply(409, dict(result))
    wish = stacks.MergeRequest(
        who=request.me,
        sha=request.optional("sha", str) or pull.head_sha,
        method=request.choice("merge_method", MERGE_METHODS, "default"),
        action=request.choice("merge_action", ("direct_merge", "merge_queue"), "default"),
        title=request.optional("commit_title", str),
        body=request.optional("commit_message", str),
        bypass=bool(request.optional("bypass_rules", bool)),
    )
    if wish.action == "merge_queue" and (wish.method != "default" or wish.title or wish.body):
        raise Refusal(422, "A merge queue takes neither a method nor a message.")
    return Reply(202, dict(stacks.merge_later(pull, wish)))


@route("GET R/pulls/{pull_number}/merge-async/{uuid}")
def merge_result(request: Request) -> Json:
    pull, result = found(_enabled(request).async_merges.get(request.parts["uuid"]))
    if pull is not request.pull:
        raise NotFound
    return dict(result)


def _enabled(request: Request) -> RepositoryState:
    if not request.repo.settings.native_stacks:
        raise NotFound
    return request.repo


def _stack(request: Request) -> Stack:
    return found(_enabled(request).stacks.get(int(request.parts["stack_number"])))


def _numbers(request: Request) -> list[int]:
    numbers = request.required("pull_requests", list)
    if not all(isinstance(number, int) for number in numbers):
        raise Refusal(422, "Invalid request.\n\npull_requests must be a list of numbers.")
    return numbers


def _result(code: int, status: str, message: str, **details: str | None) -> Reply:
    return Reply(code, {"status": status, "details": {"message": message, **details}})


def _shape(stack: Stack) -> Json:
    return {
        **shapes.identified(stack),
        "number": stack.number,
        "url": f"{stack.pulls[0].repo.api_url}/stacks/{stack.number}",
        "base": {"ref": stack.base},
        "open": any(pull.state == "open" for pull in stack.pulls),
        "pull_requests": [_member(pull) for pull in stack.pulls],
    }


def _member(pull: Pull) -> Json:
    whole = conversation_shapes.pull(pull)
    kept = ("id", "node_id", "number", "url", "html_url", "title", "state", "draft", "merged_at")
    return {name: whole[name] for name in (*kept, "user")} | shapes.short_pull(pull)
