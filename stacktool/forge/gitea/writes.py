"""Opens, edits, labels and comments on pull requests on Gitea, one at a time."""

from collections.abc import Sequence

from stacktool.errors import Refused
from stacktool.forge.common import IssueComment, with_lf
from stacktool.forge.gitea import pulls
from stacktool.forge.gitea.api import Api
from stacktool.forge.gitea.people import People
from stacktool.forge.gitea.responses import Named, Pull, bare_title, marked_title
from stacktool.forge.protocol import Comment, NewPull, PullEdit
from stacktool.stack.pulls import PullRequest


def create_pull(api: Api, new: NewPull) -> PullRequest:
    """Open a pull request and return it, or the one that is open between those branches already.

    One from a fork is also set to allow edits by maintainers.
    """
    title = marked_title(new.title, new.draft)
    request = {"head": new.head, "base": new.base, "title": title, "body": new.body}
    response = api.call("POST", "pulls", request)
    rivals = (
        api.pacer.retry(lambda: pulls.open_onto(api, [new.base])) if response.status == 409 else []
    )
    existing = next((pull for pull in rivals if pull.source.lower() == new.head.lower()), None)
    pull = existing or api.expect(response, Pull, f"open “{new.title}”")
    # Whoever lands a fork's pull request may have to restack it. Only an edit can allow that.
    if pull.fork and not pull.allow_maintainer_edit:
        response = api.call("PATCH", f"pulls/{pull.number}", {"allow_maintainer_edit": True})
        api.check(response, f"let maintainers edit #{pull.number}")
    return pull.value()


def edit_pull(api: Api, edit: PullEdit) -> None:
    """Change a pull request's title, description, base or draft state. This does not retry."""
    number = edit.pull.number
    fields = {"title": _title(api, edit), "body": edit.body, "base": edit.base}
    if request := {key: value for key, value in fields.items() if value is not None}:
        action = f"retarget #{number} to {edit.base}" if edit.base else f"edit #{number}"
        now = api.expect(api.send("PATCH", f"pulls/{number}", request), Pull, action)
        if edit.draft is False and now.is_draft:
            raise Refused(
                f"the title of #{number} keeps it a draft",
                hint=f"Remove the prefix from its title at {now.html_url}.",
            )


def _title(api: Api, edit: PullEdit) -> str | None:
    """Return the title to send for an edit, with or without `WIP:`, or None to leave it.

    Title and draft are one field on Gitea, so the half that the edit leaves alone is read afresh.
    """
    if edit.title is None and edit.draft is None:
        return None
    found = pulls.numbered(api, edit.pull.number)
    now = found.value() if found else edit.pull
    title = now.title if edit.title is None else edit.title
    if edit.draft is False:
        return bare_title(title)
    return marked_title(title, edit.draft or now.draft)


def add_labels(api: Api, number: int, labels: Sequence[str]) -> None:
    """Add labels to a pull request, creating those that do not exist. This does not retry."""

    def attach(wanted: Sequence[str | int]) -> list[Named]:
        """Add labels by name or id, and return all that the pull request then has."""
        response = api.send("POST", f"issues/{number}/labels", {"labels": list(wanted)})
        return api.expect(response, list[Named], f"label #{number}")

    def define(name: str) -> Named:
        """Create a label in the repository."""
        response = api.send("POST", "labels", {"name": name, "color": "#ededed"})
        return api.expect(response, Named, f"create the label {name}")

    attached = {label.name for label in attach(labels)}
    if missing := [name for name in labels if name not in attached]:
        defined = {one.name.casefold(): one for one in api.items("labels", Named, "list labels")}
        attach([(defined.get(name.casefold()) or define(name)).id for name in missing])


def add_comment(api: Api, people: People, number: int, body: str) -> Comment:
    """Post a comment and return it. After a lost response, look for it before sending it again."""
    before: set[int] | None = None

    def attempt() -> Comment:
        """Post the comment once, unless an earlier try has posted it already."""
        nonlocal before
        said, viewer = pulls.conversation(api, number), people.identify()
        before = {one.id for one in said} if before is None else before
        for one in said:
            if one.id not in before and (one.author, one.body) == (viewer, with_lf(body)):
                return one
        response = api.send("POST", f"issues/{number}/comments", {"body": body})
        return api.expect(response, IssueComment, f"comment on #{number}").value()

    return api.pacer.retry(attempt)
