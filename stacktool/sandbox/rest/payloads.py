"""Webhook payloads, made of the same shapes as the API's replies."""

from stacktool.sandbox.model import checks, records
from stacktool.sandbox.model.site import Happening
from stacktool.sandbox.rest import conversation_shapes as conversation
from stacktool.sandbox.rest import shapes
from stacktool.sandbox.rest.shapes import Json


def webhook_payload(happening: Happening, installation: int) -> Json:
    repo, extra = happening.repo, dict(happening.extra)
    if "label" in extra:
        extra["label"] = conversation.label(repo, extra["label"])
    return {
        **({"action": happening.action} if happening.action else {}),
        **_subject(happening),
        **extra,
        "repository": shapes.repository(repo),
        "sender": shapes.user(repo.site, happening.actor),
        "installation": {"id": installation, "node_id": f"IN_{installation}"},
    }


def _subject(happening: Happening) -> Json:
    repo = happening.repo
    match it := happening.subject:
        case records.Pull():
            return {
                "number": it.number,
                "pull_request": conversation.full_pull(it, happening.actor),
            }
        case records.Issue():
            return {"issue": conversation.issue(it)}
        case records.Comment():
            return {"comment": conversation.comment(it), "issue": conversation.issue(it.issue)}
        case records.Review():
            review = {**conversation.review(it), "state": it.state.lower()}
            return {"review": review, "pull_request": conversation.pull(it.pull)}
        case checks.Check():
            return {"check_run": {**shapes.check(it), "check_suite": shapes.check_suite(it.suite)}}
        case checks.CheckSuite():
            shape = shapes.workflow_run if happening.event == "workflow_run" else shapes.check_suite
            return {happening.event: shape(it)}
        case checks.Status():
            return {**shapes.status(it), "sha": it.sha, "name": repo.full_name}
        case records.RefUpdate():
            return {
                "ref": it.ref,
                "before": it.old or repo.objects.zero,
                "after": it.new or repo.objects.zero,
                "created": it.old is None,
                "deleted": it.new is None,
                "forced": it.forced,
                "pusher": {"name": it.who},
            }
    raise TypeError(f"No webhook reports {it!r}.")
