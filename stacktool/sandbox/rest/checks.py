"""Routes for commit statuses, check runs and Actions."""

from functools import partial

from stacktool.sandbox.http import logs
from stacktool.sandbox.http.exchange import Reply
from stacktool.sandbox.model import ci, protection
from stacktool.sandbox.model.checks import Annotation, Check, CheckSuite, Status
from stacktool.sandbox.model.clock import timestamp
from stacktool.sandbox.model.refusals import Invalid, NotFound, Refusal
from stacktool.sandbox.rest import conversation_shapes, shapes
from stacktool.sandbox.rest.routing import Json, Request, found, route


@route("POST R/statuses/{sha}", "write", 201)
def create_status(request: Request) -> Json:
    description = request.optional("description", str)
    if description and len(description) > 140:
        reason = "description is too long (maximum is 140 characters)"
        raise Invalid(reason, resource="Status", field="description")
    request.required("state", str)
    status = Status(
        repo=request.repo,
        sha=_commit(request, request.parts["sha"]),
        state=request.choice("state", ("error", "failure", "pending", "success"), ""),
        context=request.optional("context", str) or "default",
        creator=request.me,
        description=description,
        target_url=request.optional("target_url", str),
    )
    return shapes.status(ci.add_status(status))


@route("GET R/commits/{ref}/statuses")
def statuses(request: Request) -> Reply:
    sha = _commit(request, request.parts["ref"])
    return request.page(request.repo.statuses.get(sha, [])[::-1], shapes.status)


@route("GET R/commits/{ref}/status")
def combined_status(request: Request) -> Reply:
    repo, sha = request.repo, _commit(request, request.parts["ref"])
    latest, url = protection.latest_statuses(repo, sha), f"{repo.api_url}/commits/{sha}"
    reply = request.page(latest, shapes.status, "statuses")
    reply.body |= {"state": protection.combined_state(latest), "sha": sha, "commit_url": url}
    reply.body |= {"url": f"{url}/status", "repository": shapes.repository(repo)}
    return reply


@route("GET R/commits/{ref}/check-runs")
def check_runs(request: Request) -> Reply:
    checks = request.repo.checks.get(_commit(request, request.parts["ref"]), [])
    if request.query("filter") != "all":
        checks = [check for check in checks if check in check.suite.latest]
    checks = [check for check in checks if request.query("check_name") in ("", check.name)]
    return request.page(checks[::-1], shapes.check, "check_runs")


@route("GET R/commits/{commit_sha}/pulls")
def commit_pulls(request: Request) -> Reply:
    sha = _commit(request, request.parts["commit_sha"])
    return request.page(request.repo.pulls_with(sha), conversation_shapes.pull)


@route("GET R/commits/{ref}")
def commit(request: Request) -> Json:
    return shapes.commit(request.repo, _commit(request, request.parts["ref"]))


@route("POST R/check-runs", "write", 201)
def create_check(request: Request) -> Json:
    _require_app(request)
    sha = _commit(request, request.required("head_sha", str))
    suite = ci.suite_for(request.repo, sha, request.me, None)
    return _report(request, ci.add_check(suite, request.required("name", str)))


@route("PATCH R/check-runs/{check_run_id}", "write")
def update_check(request: Request) -> Json:
    _require_app(request)
    return _report(request, _check(request, "check_run_id"))


@route("GET R/check-runs/{check_run_id}")
def check(request: Request) -> Json:
    return shapes.check(_check(request, "check_run_id"))


@route("GET R/check-runs/{check_run_id}/annotations")
def annotations(request: Request) -> Reply:
    def shape(note: Annotation) -> Json:
        return {
            **dict.fromkeys(["start_column", "end_column", "raw_details"]),
            **dict.fromkeys(["start_line", "end_line"], note.line),
            "path": note.path,
            "message": note.message,
            "title": note.title,
            "annotation_level": note.level,
            "blob_href": f"{request.repo.url}/blob/HEAD/{note.path}",
        }

    return request.page(_check(request, "check_run_id").annotations, shape)


@route("POST R/check-runs/{check_run_id}/rerequest", "write", 201)
def rerequest_check(request: Request) -> Json:
    it = _check(request, "check_run_id")
    if it.suite.app != request.me:
        raise Refusal(403, "This check run doesn't belong to the authenticated GitHub App.")
    ci.rerun(it.suite, only=it)
    return {}


@route("GET R/actions/workflows")
def workflows(request: Request) -> Reply:
    return request.page(request.repo.workflows, partial(_workflow_shape, request), "workflows")


@route("GET R/actions/workflows/{workflow}")
def get_workflow(request: Request) -> Json:
    return _workflow_shape(request, _workflow(request))


@route("PUT R/actions/workflows/{workflow}/enable", "write", 204)
def enable_workflow(request: Request) -> None:
    _workflow(request).disabled = False


@route("PUT R/actions/workflows/{workflow}/disable", "write", 204)
def disable_workflow(request: Request) -> None:
    workflow = _workflow(request)
    if workflow.disabled:
        raise Refusal(403, "Unable to disable a workflow that is not active.")
    workflow.disabled = True


def _workflow(request: Request) -> ci.Workflow:
    """Return the workflow that the request's path names, by its id or by its file's name."""
    named = (
        workflow
        for number, workflow in enumerate(request.repo.workflows, 1)
        if request.parts["workflow"] in (str(number), workflow.path.rpartition("/")[2])
    )
    return found(next(named, None))


def _workflow_shape(request: Request, workflow: ci.Workflow) -> Json:
    """Return a workflow as the REST API shows it."""
    repo, number = request.repo, request.repo.workflows.index(workflow) + 1
    return {
        **dict.fromkeys(["created_at", "updated_at"], timestamp(repo.created_at)),
        "id": number,
        "node_id": f"W_{number}",
        "name": workflow.name,
        "path": workflow.path,
        "state": "disabled_manually" if workflow.disabled else "active",
        "url": f"{repo.api_url}/actions/workflows/{number}",
        "html_url": f"{repo.url}/blob/{repo.default_branch}/{workflow.path}",
        "badge_url": f"{repo.url}/workflows/{number}/badge.svg",
    }


@route("GET R/actions/runs")
def runs(request: Request) -> Reply:
    suites = (suite for suites in request.repo.suites.values() for suite in suites)
    listed = [
        suite
        for suite in sorted(suites, key=lambda suite: -suite.id)
        if suite.workflow
        and request.query("head_sha") in ("", suite.sha)
        and request.query("branch") in ("", suite.branch)
        and request.query("event") in ("", suite.event)
        and request.query("status") in ("", suite.status, suite.conclusion)
    ]
    return request.page(listed, shapes.workflow_run, "workflow_runs")


@route("GET R/actions/runs/{run_id}")
def run(request: Request) -> Json:
    return shapes.workflow_run(_run(request))


@route("POST R/actions/runs/{run_id}/rerun", "write", 201)
def rerun(request: Request) -> Json:
    ci.rerun(_run(request))
    return {}


@route("POST R/actions/runs/{run_id}/rerun-failed-jobs", "write", 201)
def rerun_failed_jobs(request: Request) -> Json:
    ci.rerun(_run(request), failed_only=True)
    return {}


@route("POST R/actions/jobs/{job_id}/rerun", "write", 201)
def rerun_job(request: Request) -> Json:
    job = _check(request, "job_id")
    if job.suite.workflow is None:
        raise NotFound
    ci.rerun(job.suite, only=job)
    return {}


@route("GET R/actions/jobs/{job_id}/logs")
def job_log(request: Request) -> Reply:
    job = _check(request, "job_id")
    if job.suite.workflow is None or job.conclusion is None:
        raise NotFound
    if job.log is None:
        raise Refusal(410, "Gone")
    return Reply(302, None, {"location": logs.address(request.site, job)})


def _commit(request: Request, name: str) -> str:
    sha = request.repo.resolve_commit(name)
    if sha is None:
        raise Refusal(422, f"No commit found for SHA: {name}")
    return sha


def _check(request: Request, part: str) -> Check:
    it = request.record(Check, part)
    if it.suite.repo is not request.repo:
        raise NotFound
    return it


def _run(request: Request) -> CheckSuite:
    suite = request.record(CheckSuite, "run_id")
    if suite.repo is not request.repo or suite.workflow is None:
        raise NotFound
    return suite


def _require_app(request: Request) -> None:
    if not request.me.endswith("[bot]"):
        raise Refusal(403, "You must authenticate via a GitHub App.")


def _report(request: Request, it: Check) -> Json:
    """Update a check run from the request's body, and return it as JSON."""
    output = request.optional("output", dict) or {}
    it.details_url = request.optional("details_url", str) or it.details_url
    it.title, it.summary = output.get("title", it.title), output.get("summary", it.summary)
    it.text = output.get("text", it.text)
    it.annotations += [
        Annotation(a["path"], a["message"], a["start_line"], a["annotation_level"], a.get("title"))
        for a in output.get("annotations", [])
    ]
    if conclusion := request.optional("conclusion", str):
        ci.conclude(it, ci.Outcome(conclusion, it.title, it.summary, it.annotations))
    return shapes.check(it)
