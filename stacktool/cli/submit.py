"""`stacktool submit`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from stacktool.cli import completion
from stacktool.cli.command import WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import NewStacksTrunk
from stacktool.cli.terminal import Span, Terminal
from stacktool.errors import UsageError

if TYPE_CHECKING:
    from stacktool.stack.slots import Layout
    from stacktool.submit.result import SubmitResult, SubmittedChange

_VERBS = {"created": "create", "updated": "update", "rebased": "rebase", "skipped": "skip"}
_VERBS |= {"edited": "edit", "left alone": "leave alone"}
_EDITS = {"title": "new title", "base": "new base", "reviewers": "review requested"}
_EDITS |= {"table": "stack table", "rewritten": "new description", "erased": "description erased"}
_EDITS |= {"labels": "labels added", "draft": "draft status"}
_STYLES = {"created": "green", "updated": "cyan", "rebased": "blue", "edited": "cyan"}


@command(WRITING_WITH_HOOKS)
def submit(
    invocation: Invocation,
    revisions: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[REVS]...",
            autocompletion=completion.changes,
            help="Up to this commit or pull request, or HEAD.",
        ),
    ] = None,
    message: Annotated[
        str | None, Option("--message", "-m", help="Tell reviewers what this update changes.")
    ] = None,
    update_fields: Annotated[
        bool, Option("--update-fields", "-u", help="Overwrite titles and descriptions.")
    ] = False,
    draft: Annotated[bool, Option("--draft", help="Open new pull requests as drafts.")] = False,
    ready: Annotated[bool, Option("--ready", help="Mark the drafts ready for review.")] = False,
    reviewer: Annotated[
        list[str] | None, Option(metavar="LOGIN", help="Ask a user or an ORG/TEAM to review.")
    ] = None,
    rerequest: Annotated[
        bool, Option("--rerequest", help="Ask reviewers again after an edit or a dismissal.")
    ] = False,
    assignee: Annotated[
        list[str] | None, Option(metavar="LOGIN", help="Assign a user, or @me.")
    ] = None,
    label: Annotated[
        list[str] | None,
        Option(metavar="NAME", autocompletion=completion.labels, help="Add a label."),
    ] = None,
    base: NewStacksTrunk = None,
    layout: Annotated[
        Literal["chain", "isolated"] | None, Option(help="The layout of a new stack.")
    ] = None,
    direct: Annotated[
        bool | None, Option("--direct/--no-direct", help="ghstack's names for chain and isolated.")
    ] = None,
    native: Annotated[
        bool | None, Option("--native/--no-native", help="Register it as a GitHub native stack.")
    ] = None,
    stack: Annotated[
        bool, Option("--stack/--no-stack", "-s/-S", help="Also update the changes below REVS.")
    ] = True,
    only_changed: Annotated[
        bool | None,
        Option("--only-changed/--all", help="Spare CI: push changed patches and the top only."),
    ] = None,
    no_skip: Annotated[
        bool, Option("--no-skip", help="Push a revision even where nothing changed.")
    ] = False,
    adopt: Annotated[bool, Option("--adopt", help="Update other people's changes too.")] = False,
    new: Annotated[
        bool, Option("--new", help="Open pull requests even for commits that others have.")
    ] = False,
    trust: Annotated[
        list[int] | None,
        Option(metavar="NUMBER", help="Let an outsider's pull request be pushed with yours."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Discard edits made elsewhere.")] = False,
    rewrite_history: Annotated[
        bool,
        Option("--rewrite-history", help="Replace all revisions with the present commits."),
    ] = False,
    no_fetch: Annotated[bool, Option("--no-fetch", help="Do not fetch trunk.")] = False,
    short: Annotated[bool, Option("--short", help="Print only the URLs, top first.")] = False,
) -> "SubmitResult":
    """Open or update one pull request for each commit on top of trunk."""
    from stacktool.submit.inputs import SubmitOptions
    from stacktool.submit.run import minding_local_work, submit
    from stacktool.workspace.settings import split_names, split_reviewers

    def ask(question: str) -> None:
        invocation.confirm(question, lambda: None)

    if draft and ready:
        raise UsageError("--draft and --ready contradict each other", hint="Keep one of them.")
    if rewrite_history and (revisions or not stack):
        raise UsageError(
            "--rewrite-history takes the whole stack, whose branches share their history",
            hint="Leave out the revisions and `--no-stack`.",
        )
    options = SubmitOptions(
        revisions=tuple(revisions or ()),
        whole_stack=stack,
        message=message,
        update_fields=update_fields,
        draft=draft if draft or ready else None,
        reviewers=split_reviewers(reviewer or ()),
        assignees=split_names(assignee or ()),
        rerequest=rerequest,
        labels=split_names(label or ()),
        base=base.removeprefix("refs/heads/") if base else None,
        layout=_layout(layout, direct),
        force=force,
        rewrite_history=rewrite_history,
        skip_unchanged=not no_skip,
        only_changed=only_changed,
        native=native,
        adopt=adopt,
        new=new,
        trust=tuple(trust or ()),
        fetch_trunk=not no_fetch,
    )
    with invocation.context() as context, minding_local_work(context, ask):
        return submit(
            context,
            options,
            dry_run=invocation.dry_run,
            confirm=partial(confirm_many, invocation),
            confirm_rewrite=partial(_confirm_rewrite, invocation),
        )


@submit.shows
def _show(invocation: Invocation, result: "SubmitResult", *, short: bool) -> None:
    terminal = invocation.terminal
    if short:
        for url in filter(None, (change.url for change in reversed(result.changes))):
            terminal.say(url)
    else:
        show_submit(terminal, result, planned=invocation.dry_run)


def confirm_many(invocation: Invocation, plan: "SubmitResult") -> None:
    """Ask the user before a submit opens many pull requests."""
    count = sum(change.action == "created" for change in plan.changes)
    invocation.confirm(
        f"Open {count} pull requests for {plan.trunk}?",
        lambda: show_submit(invocation.terminal, plan, planned=True),
        unasked=f"this would open {count} pull requests for {plan.trunk}",
    )


def _confirm_rewrite(invocation: Invocation, plan: "SubmitResult") -> None:
    """Ask the user before a submit force-pushes away earlier revisions."""
    names = ", ".join(
        f"#{change.number}" if change.number else change.branch
        for change in plan.changes
        if change.history_replaced
    )
    invocation.confirm(
        f"Force-push {names}, and drop the earlier revisions?",
        lambda: show_submit(invocation.terminal, plan, planned=True),
        unasked=f"this would force-push {names}, and drop the earlier revisions",
    )


def _layout(layout: "Layout | None", direct: bool | None) -> "Layout | None":
    """Return the layout that `--layout` or `--direct` asks for, and raise if they differ."""
    if direct is None:
        return layout
    meant: Layout = "chain" if direct else "isolated"
    if layout not in (None, meant):
        raise UsageError("--layout and --direct contradict each other", hint="Keep one of them.")
    return meant


def show_submit(terminal: Terminal, result: "SubmitResult", *, planned: bool) -> None:
    """Print what `submit` does to each pull request, top first, and then its notices."""
    rows = [_row(change, planned) for change in reversed(result.changes)]
    for one in result.closed:
        why = f'folded into "{one.folded_into}"' if one.folded_into else "dropped"
        word = Span("close" if planned else "closed", "red")
        rows.append([word, Span(one.url, link=one.url), Span(f"{one.title} ({why})")])
    width = max(len(word.text) for word, _, _ in rows)
    for word, place, title in rows:
        terminal.say([word, " " * (width - len(word.text) + 2), place, "  ", title])
    if not result.is_for_default_branch:
        terminal.say(f"The stack's trunk is {result.trunk}.")
    if names := ", ".join(f"#{number}" for number in result.others):
        verb = "Would update" if planned else "Updated"
        terminal.say(f"{verb} the stack table in {names}, on the other side of the fork.")
    _show_follow_ups(terminal, result, planned)
    for change in result.changes:
        if change.web_text_kept:
            terminal.notice(
                f"#{change.number} keeps the title and description that it has on the web, which "
                "differ from the commit's. `stacktool submit -u` overwrites them."
            )
        if change.left_queue:
            terminal.notice(
                f"#{change.number} {'would leave' if planned else 'has left'} the merge queue, "
                f"because it has changed. `stacktool land {change.number}` queues it again."
            )
    for other in result.left_behind:
        parked = ", and now targets a copy of its old base" if other.parked else ""
        advice = (
            "Switch to its branch, and run `stacktool restack` and `stacktool submit`."
            if other.is_held
            else f"If it is not coming back, run `stacktool abandon {other.number}`."
            if other.own
            else "It is someone else's, so tell its author."
        )
        terminal.notice(f"#{other.number} is open but not in this submit{parked}. {advice}")
    if planned:
        terminal.tell(Span("This is only the plan: nothing has been written.", "dim"))


def _show_follow_ups(terminal: Terminal, result: "SubmitResult", planned: bool) -> None:
    """Print the threads resolved, reviews requested and people assigned, and the notes."""
    for one in result.follow_ups:
        for names, plan, done, rest in (
            (one.resolved, "resolve", "Resolved", "as applied"),
            (one.rerequested, "ask", "Asked", f"to look at #{one.number} again"),
            (one.assigned, "assign", "Assigned", f"to #{one.number}"),
        ):
            if names:
                terminal.say(f"{f'Would {plan}' if planned else done} {', '.join(names)} {rest}.")
    for note in result.notes:
        terminal.notice(note)


def _row(change: "SubmittedChange", planned: bool) -> list[Span]:
    """Return the cells of a change's line: what is done to it, its URL and its title."""
    is_edit = change.action in ("unchanged", "skipped") and change.edited
    word = "edited" if is_edit else "left alone" if change.action == "borrowed" else change.action
    remarks = [
        _EDITS[change.body_edit or name if name == "body" else name] for name in change.edited
    ]
    remarks += ["draft"] * change.draft + ["not yours"] * (change.action == "borrowed")
    remarks += ["new history"] * change.history_replaced
    if change.former_reviewers:
        remarks.append(f"asks {' and '.join(change.former_reviewers)}")
    return [
        Span(_VERBS.get(word, word) if planned else word, _STYLES.get(word, "dim")),
        Span(change.url or change.branch, link=change.url),
        Span(change.title + (f" ({', '.join(remarks)})" if remarks else "")),
    ]
