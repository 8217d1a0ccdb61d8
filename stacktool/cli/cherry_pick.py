"""`stacktool cherry-pick`."""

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

if TYPE_CHECKING:
    from stacktool.stack.rewrites import RewriteResult


@command(WRITING, show_rewrite)
def cherry_pick(
    invocation: Invocation,
    pull: NamedChange = None,
    stack: Annotated[bool, Option("--stack", "-s", help="Also pick the changes below.")] = False,
    no_fetch: Annotated[
        bool, Option("--no-fetch", help="Pick the author's commit as this clone last fetched it.")
    ] = False,
    resume: Continue = False,
    abort: Abort = False,
) -> "RewriteResult":
    """Put a pull request's change on top of HEAD."""
    from stacktool.commands.cherry_pick import cherry_pick

    if resume or abort:
        return end_conflict(invocation, resume, abort)
    name = required(pull, "a pull request", "cherry-pick 123")
    with invocation.context() as context:
        return cherry_pick(
            context, name, whole_stack=stack, fetch=not no_fetch, dry_run=invocation.dry_run
        )
