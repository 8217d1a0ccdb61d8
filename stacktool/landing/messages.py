"""What a landing writes in words: the landed commit's message, and comments on pull requests."""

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
    """Return the message of the commit that brings `change` to trunk.

    `squashed` means that the forge will make the pull request's author the commit's, so that
    another author has to be credited in a trailer.
    """
    return landed_message(
        change,
        approvers=verdict.approvers,
        style=policy.trailers,
        template=template_of(context.repo, stack, change),
        credit_author=squashed and not _author_opened_pull(context, stack, change),
    )


def _author_opened_pull(context: Context, stack: Stack, change: Submitted) -> bool:
    """Tell whether the author of the change's commit is the person who opened its pull request."""
    email, login = change.author.email, change.pull.author.casefold()
    is_mine = email.casefold() == context.repo.config.get("user.email", "").casefold()
    if is_mine and login == stack.view.viewer.casefold():
        return True
    return (context.forge.login_for_email(readable(email)) or "").casefold() == login


def record_exceptions(context: Context, viewer: str, change: Submitted, verdict: Verdict) -> None:
    """Comment on the pull request with each excused check and each bypassed rule."""
    if lines := list(_exception_lines(verdict)):
        text = "\n".join(["Landing with these exceptions:", "", *lines])
        comment_once(context, viewer, change.number, text)


def _exception_lines(verdict: Verdict) -> Iterator[str]:
    """Yield a Markdown list item for each excused check and each bypassed rule of a verdict."""
    for excuse in verdict.excused:
        yield f"* The check {inert(excuse.check)} was excused: {inert(excuse.why)}"
    for reason in verdict.bypassed:
        yield f"* An admin bypassed this: {inert(reason.text)}"


def comment_once(context: Context, viewer: str, number: int, text: str) -> None:
    """Post `text` as a comment on a pull request, unless `viewer` has posted it there before."""
    said = (comment.body for comment in context.forge.comments(number) if comment.author == viewer)
    if text not in (body.replace("\r\n", "\n").strip() for body in said):
        context.forge.add_comment(number, text)
