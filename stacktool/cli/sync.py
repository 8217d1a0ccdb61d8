"""`stacktool sync`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.invocation import Declined, Invocation
from stacktool.cli.options import DryRun, Json, Verbose, Yes
from stacktool.cli.rewriting import Abort, Continue, end_conflict, offline, show_notes, show_rewrite
from stacktool.cli.submit import confirm_many, show_submit
from stacktool.errors import Refused, StacktoolError, UsageError

if TYPE_CHECKING:
    from stacktool.commands.sync import SyncResult
    from stacktool.stack.rewrites import RewriteResult


def sync(
    submit: Annotated[bool, Option("--submit", help="Go on to submit what remains.")] = False,
    base: Annotated[
        str | None, Option("--base", "-B", metavar="BRANCH", help="The trunk of a new stack.")
    ] = None,
    keep_edits: Annotated[
        bool, Option("--keep-edits", help="Make a new change of edits to a landed commit.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Discard edits to a landed commit.")] = False,
    resume: Continue = False,
    abort: Abort = False,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Fetch trunk, drop the changes that have landed, and rebase the rest."""
    invocation = Invocation("sync", as_json, dry_run, yes, verbose)

    def begin() -> "RewriteResult":
        from stacktool.commands.sync import SyncOptions, sync

        if keep_edits and force:
            raise UsageError("--keep-edits and --force contradict each other", hint="Keep one.")
        options = SyncOptions(
            base=base and base.removeprefix("refs/heads/"),
            edits="keep" if keep_edits else "discard" if force else "refuse",
            then_submit=submit,
        )
        with invocation.context() as context:
            return sync(context, options, dry_run=dry_run)

    def work() -> "RewriteResult":
        goes_on = submit or (resume and _was_to_submit(invocation))
        result = end_conflict(invocation, resume, abort) if resume or abort else begin()
        remains = any(change.after for change in result.changes)
        return _submit(invocation, result) if goes_on and remains and not dry_run else result

    def show(result: "RewriteResult") -> None:
        from stacktool.commands.sync import SyncResult
        from stacktool.values import replace

        if not isinstance(result, SyncResult):
            return show_rewrite(invocation, result, aborted=abort)
        show_rewrite(invocation, replace(result, notes=()))
        invocation.terminal.say()
        show_submit(invocation.terminal, result.submit, planned=False)
        return show_notes(invocation, result)

    invocation.run(work, show)


def _was_to_submit(invocation: Invocation) -> bool:
    from stacktool.rewrite.resuming import stopped

    with offline(invocation) as engine:
        return stopped(engine, "sync").plan.then_submit


def _submit(invocation: Invocation, synced: "RewriteResult") -> "SyncResult":
    from stacktool.commands.sync import submit_synced

    try:
        with invocation.context() as context:
            return submit_synced(context, synced, partial(confirm_many, invocation))
    except Declined:
        failure: StacktoolError = Refused("you said no, so nothing was submitted")
    except StacktoolError as error:
        failure = error
    # The hint means `submit` and its flags. The `--force` of `sync` discards something else.
    failure.hint = f"{failure.hint} The sync is done, so only `stacktool submit` is left.".strip()
    failure.result = synced
    raise failure
