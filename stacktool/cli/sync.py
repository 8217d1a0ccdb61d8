"""`stacktool sync`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.command import WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Declined, Invocation
from stacktool.cli.options import NewStacksTrunk
from stacktool.cli.rewriting import (
    Abort,
    Continue,
    UpdateRefs,
    end_conflict,
    git_editor,
    show_notes,
    show_rewrite,
)
from stacktool.cli.submit import confirm_many, show_submit
from stacktool.cli.terminal import Span
from stacktool.errors import Refused, StacktoolError, UsageError

if TYPE_CHECKING:
    from stacktool.commands.sync import SyncResult
    from stacktool.commands.sync_all import SyncAllResult
    from stacktool.stack.rewrites import RewriteResult

_STYLES = {
    "rebased": "blue",
    "fast-forwarded": "blue",
    "landed": "magenta",
    "deleted": "magenta",
    "conflict": "bold red",
    "skipped": "yellow",
}


@command(WRITING_WITH_HOOKS)
def sync(
    invocation: Invocation,
    submit: Annotated[bool, Option("--submit", help="Go on to submit what remains.")] = False,
    every: Annotated[
        bool, Option("--all", "-a", help="Sync every local stack, and trunk.")
    ] = False,
    base: NewStacksTrunk = None,
    keep_edits: Annotated[
        bool, Option("--keep-edits", help="Make a new change of edits to a landed commit.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Discard edits to a landed commit.")] = False,
    update_refs: UpdateRefs = None,
    resume: Continue = False,
    abort: Abort = False,
) -> "RewriteResult | SyncAllResult":
    """Fetch trunk, drop the changes that have landed, and rebase the rest."""
    from stacktool.commands.sync import SyncOptions, sync

    def may_delete(names: Sequence[str]) -> bool:
        question = f"These branches have wholly landed: {', '.join(names)}. Delete them?"
        return invocation.yes or (
            invocation.can_ask and not invocation.dry_run and invocation.terminal.ask(question)
        )

    if abort:
        return end_conflict(invocation, resume, abort)
    if resume:
        return resumed(invocation, then_submit=submit)
    if keep_edits and force:
        raise UsageError("--keep-edits and --force contradict each other", hint="Keep one.")
    if every and (submit or force):
        flag = "--submit" if submit else "--force"
        raise UsageError(f"{flag} is for one stack", hint="Leave it out, or leave out `--all`.")
    options = SyncOptions(
        base=base and base.removeprefix("refs/heads/"),
        edits="keep" if keep_edits else "discard" if force else "refuse",
        then_submit=submit,
        update_refs=update_refs,
    )
    with invocation.context() as context:
        if every:
            from stacktool.commands.sync_all import sync_all

            return sync_all(context, options, dry_run=invocation.dry_run, may_delete=may_delete)
        result = sync(context, options, dry_run=invocation.dry_run)
    return _submit(invocation, result) if submit else result


@sync.shows
def _show(invocation: Invocation, result: "RewriteResult | SyncAllResult", *, abort: bool) -> None:
    from stacktool.stack.rewrites import RewriteResult

    if isinstance(result, RewriteResult):
        show_sync(invocation, result, abort=abort)
    else:
        _show_all(invocation, result)


def resumed(invocation: Invocation, *, then_submit: bool = False) -> "RewriteResult":
    """Continue the rewrite that stopped at a conflict, and then submit if that was asked for."""
    from stacktool.rewrite.resuming import stopped

    with git_editor(invocation, job="continue") as editor:
        plan = stopped(editor, "sync" if invocation.command == "sync" else None).plan
    invocation.no_verify |= not plan.verify
    result = end_conflict(invocation, resume=True, abort=False)
    return _submit(invocation, result) if then_submit or plan.then_submit else result


def show_sync(invocation: Invocation, result: "RewriteResult", *, abort: bool = False) -> None:
    """Print the result of a rewrite, and of the submit that followed it, if any."""
    from stacktool.commands.sync import SyncResult
    from stacktool.values import replace

    if not isinstance(result, SyncResult):
        return show_rewrite(invocation, result, abort=abort)
    show_rewrite(invocation, replace(result, notes=(), others=()))
    invocation.terminal.say()
    show_submit(invocation.terminal, result.submit, planned=False)
    return show_notes(invocation, result)


def _show_all(invocation: Invocation, result: "SyncAllResult") -> None:
    terminal = invocation.terminal
    width = max((len(one.outcome) for one in result.branches), default=0)
    for one in result.branches:
        landed = [f"#{row.number}" for row in one.changes if row.action == "landed"]
        remarks = [f"{', '.join(landed)} landed."] if landed and one.outcome == "rebased" else []
        remarks += [f"In {', '.join(one.conflicts)}."] if one.conflicts else []
        word = Span(one.outcome.ljust(width), _STYLES.get(one.outcome, "dim"))
        terminal.say([word, f"  {one.branch}  ", Span(" ".join([*remarks, *one.notes]), "dim")])
    if not result.branches:
        terminal.say("No local branch holds a stack.")
    if any(one.outcome == "landed" for one in result.branches):
        terminal.notice("`stacktool sync --all --yes` deletes the branches that have landed.")
    if invocation.dry_run:
        terminal.tell(Span("This is only the plan: nothing has been written.", "dim"))


def _submit(invocation: Invocation, synced: "RewriteResult") -> "RewriteResult | SyncResult":
    """Submit the stack after a sync, unless this is a dry run or no commit is left."""
    from stacktool.commands.sync import submit_synced

    if invocation.dry_run or not any(change.after for change in synced.changes):
        return synced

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
