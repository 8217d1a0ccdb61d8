"""`stacktool checkout`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.command import WRITING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.rewriting import (
    Abort,
    Continue,
    NamedChange,
    end_conflict,
    required,
    show_rewrite,
)
from stacktool.errors import UsageError

if TYPE_CHECKING:
    from stacktool.stack.rewrites import RewriteResult


@command(WRITING, show_rewrite)
def checkout(
    invocation: Invocation,
    pull: NamedChange = None,
    branch: Annotated[
        str | None, Option("--branch", "-b", metavar="NAME", help="By default, pr-NUMBER.")
    ] = None,
    detach: Annotated[bool, Option("--detach", help="Make no branch.")] = False,
    same_base: Annotated[
        bool, Option("--same-base", help="Refuse if it is based on another commit of trunk.")
    ] = False,
    resume: Continue = False,
    abort: Abort = False,
) -> "RewriteResult":
    """Get a pull request, and those below it, as a local branch."""
    from stacktool.commands.checkout import CheckoutOptions, checkout

    def prefers(branch: str) -> bool:
        question = f"Your branch {branch} holds that stack already. Switch to it?"
        return invocation.can_ask and invocation.terminal.ask(question)

    if resume or abort:
        return end_conflict(invocation, resume, abort)
    name = required(pull, "a pull request", "checkout 123")
    if branch is not None and detach:
        raise UsageError("--branch and --detach contradict each other", hint="Keep one of them.")
    with invocation.context() as context:
        options = CheckoutOptions(branch, detach, same_base)
        return checkout(context, name, options, dry_run=invocation.dry_run, prefers=prefers)
