"""What a landing says: the commit's message, and the comments that it leaves."""

from collections.abc import Iterator

from stacktool.policy.config import LandPolicy
from stacktool.policy.verdicts import Verdict
from stacktool.read.templates import template_of
from stacktool.stack.commits import readable
from stacktool.stack.landed_message import landed_message
from stacktool.stack.markdown import inert
from stacktool.stack.model import Stack, Submitted
from stacktool.workspace.context import Context


def message_for(
    context: Context,
    stack: Stack,
    change: Submitted,
    verdict: Verdict,
    policy: LandPolicy,
    *,
    squashed: bool = False,
) -> str:
    """`squashed` means that the forge will make the pull request's author the commit's."""
    return landed_message(
        change,
        approvers=verdict.approvers,
        style=policy.trailers,
        template=template_of(context.repo, stack, change),
        credit_author=squashed and not _opened_it(context, stack, change),
    )


def _opened_it(context: Context, stack: Stack, change: Submitted) -> bool:
    """Whether the commit's author is the pull request's."""
    email, login = change.author.email, change.pull.author.casefold()
    is_mine = email.casefold() == context.repo.config.get("user.email", "").casefold()
    if is_mine and login == stack.view.viewer.casefold():
        return True
    return (context.forge.login_for_email(readable(email)) or "").casefold() == login


def record_exceptions(context: Context, viewer: str, change: Submitted, verdict: Verdict) -> None:
    """Leave a record on the pull request of every check and rule that did not hold it back."""
    if lines := list(_exceptions(verdict)):
        text = "\n".join(["Landing with these exceptions:", "", *lines])
        comment_once(context, viewer, change.number, text)


def _exceptions(verdict: Verdict) -> Iterator[str]:
    for excuse in verdict.excused:
        yield f"* The check {inert(excuse.check)} was excused: {inert(excuse.why)}"
    for reason in verdict.bypassed:
        yield f"* An admin bypassed this: {inert(reason.text)}"


def comment_once(context: Context, viewer: str, number: int, text: str) -> None:
    """A rerun must not say it twice."""
    said = (comment.body for comment in context.forge.comments(number) if comment.author == viewer)
    if text not in (body.replace("\r\n", "\n").strip() for body in said):
        context.forge.add_comment(number, text)
