"""Carries out the actions chosen in `ui`, between two showings of the screen.

The command line's own code does the work, so that a passphrase, a hook, a question and Ctrl-C all
have the real terminal.
"""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import typer

from stacktool.cli.invocation import Invocation
from stacktool.cli.land import land
from stacktool.cli.reply import reply
from stacktool.cli.resolve import resolve
from stacktool.cli.rewriting import git_editor, show_rewrite
from stacktool.cli.submit import submit
from stacktool.cli.terminal import Terminal
from stacktool.cli.ui.screen import Action, StackApp
from stacktool.cli.ui.state import ViewState
from stacktool.commands.navigate import Navigator
from stacktool.errors import NotYet, StacktoolError
from stacktool.git.hooks import HookRefused
from stacktool.stack.rewrites import RewriteResult


def run_ui(invocation: Invocation, update_refs: bool | None) -> None:
    """Show the screen, carry out the action that the user leaves it for, and repeat."""
    with closing(ViewState(Path.cwd())) as state:
        while action := (app := StackApp(state)).run():
            if action.kind in ("submit", "land"):
                _submit_or_land(invocation, state, action)
            elif action.kind in ("reply", "resolve"):
                _reply_or_resolve(invocation.terminal, state, action)
            else:
                _rewrite(invocation, state, action, update_refs)
    if app.return_code:
        raise typer.Exit(app.return_code)


def _rewrite(
    invocation: Invocation, state: ViewState, action: Action, update_refs: bool | None
) -> None:
    """Apply the waiting edits, or go to a change.

    A conflict ends the view, since it is resolved in the files. A refusal keeps the edits.
    """
    try:
        with git_editor(invocation, update_refs) as editor:
            if action.kind == "goto":
                moved = Navigator(editor, lambda question, choices: None).goto(action.change)
                message = f'On "{moved.title}", in {moved.branch}.'
            else:
                result = state.apply(editor)
                show_rewrite(invocation, result)
                is_same = result.before == result.after
                done = "That changed nothing." if is_same else "`stacktool undo` takes it back."
                message = " ".join(["Applied.", done, *result.notes])
    except NotYet as stop:
        if isinstance(stop.result, RewriteResult):
            show_rewrite(invocation, stop.result)
        stop.result = None
        raise
    except StacktoolError as error:
        if isinstance(error, HookRefused):
            # The screen would cover what the hook has printed.
            invocation.terminal.prompt(f"{error.sentence} Press Enter to go back.")
            error.hint = "Your edits are still waiting. `stacktool ui --no-verify` skips the hooks."
        state.complain(error)
        return
    finally:
        invocation.terminal.rest()
    state.reload()
    state.message = message


def _submit_or_land(invocation: Invocation, state: ViewState, action: Action) -> None:
    """Run `land`, or run `submit` after showing its plan, and then reload the view."""
    terminal, no_verify = invocation.terminal, invocation.no_verify
    # Two fetches at once would fight over the same refs.
    terminal.step("Reading the stack")
    state.reviews.wait()
    terminal.say()
    if action.kind == "land":
        _succeeds(lambda: land.run(Invocation("land", no_verify=no_verify), action.change))
    elif _succeeds(lambda: submit.run(Invocation("submit", dry_run=True))) and terminal.ask(
        "Go ahead?"
    ):
        _succeeds(lambda: submit.run(Invocation("submit", no_verify=no_verify)))
    terminal.prompt("Press Enter to go back.")
    state.reload()


def _reply_or_resolve(terminal: Terminal, state: ViewState, action: Action) -> None:
    """Run `reply` or `resolve` on a thread, and then reload the view."""
    state.reviews.wait()
    thread = action.change
    if action.kind == "reply":
        is_done = _succeeds(lambda: reply.run(Invocation("reply"), thread))
    else:
        is_done = _succeeds(lambda: resolve.run(Invocation("resolve"), [thread]))
    if not is_done:
        terminal.prompt("Press Enter to go back.")
    state.reload()
    if is_done:
        state.message = f"{'Replied to' if action.kind == 'reply' else 'Resolved'} {thread}."


def _succeeds(command: Callable[[], None]) -> bool:
    """Run a command that prints its own errors, and return whether it succeeded."""
    with suppress(typer.Exit):
        command()
        return True
    return False
