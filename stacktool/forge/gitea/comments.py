"""Comments, which Gitea would post twice: after a lost reply, one is first looked for."""

from stacktool.forge.gitea.api import Api
from stacktool.forge.gitea.people import People
from stacktool.forge.gitea.replies import IssueComment, with_lf
from stacktool.forge.protocol import Comment


def conversation(api: Api, number: int) -> list[IssueComment]:
    """One try. This list has no pages."""
    action = f"read the comments on #{number}"
    return api.listing(api.send("GET", f"issues/{number}/comments"), IssueComment, action)


def add_comment(api: Api, people: People, number: int, body: str) -> Comment:
    before: set[int] | None = None

    def attempt() -> Comment:
        nonlocal before
        said, viewer = [one.value() for one in conversation(api, number)], people.identify()
        before = {one.id for one in said} if before is None else before
        for one in said:
            if one.id not in before and (one.author, one.body) == (viewer, with_lf(body)):
                return one
        response = api.send("POST", f"issues/{number}/comments", {"body": body})
        return api.expect(response, IssueComment, f"comment on #{number}").value()

    return api.pacer.retry(attempt)
