"""`checkout`: a stack as clean local commits, from the forge alone."""

from collections.abc import Callable, Mapping, Sequence

from stacktool.errors import Refused
from stacktool.git import heads
from stacktool.read.branches import read_branches
from stacktool.read.landed import has_late_edits, late_edits_hint
from stacktool.read.naming import pull_number
from stacktool.read.offline import numbers_in
from stacktool.read.own_work import read_own_work
from stacktool.read.pairing import with_commits
from stacktool.read.remote import read_remote_stack
from stacktool.rewrite.building import draft_of
from stacktool.rewrite.editors import editor_for
from stacktool.rewrite.from_pulls import FromPulls
from stacktool.stack.commits import Commit, short
from stacktool.stack.descriptions import commit_text
from stacktool.stack.model import Stack
from stacktool.stack.rewrites import Position, Rewrite, RewriteResult, Step, branch_name
from stacktool.values import Value, replace
from stacktool.workspace.context import Context


class CheckoutOptions(Value, frozen=True):
    branch: str | None = None
    detach: bool = False
    same_base: bool = False


def checkout(
    context: Context,
    name: str,
    options: CheckoutOptions,
    *,
    dry_run: bool = False,
    prefers: Callable[[str], bool] = lambda branch: False,
) -> RewriteResult:
    """Check out a pull request and those below it, as one local commit for each.

    If a local branch holds the stack already and `prefers` accepts its name, only switch to it.
    """
    editor = editor_for(context, dry_run=dry_run)
    editor.guard_against_hooks("checkout")
    start, number = editor.start(), pull_number(context, name)
    may_switch = options == CheckoutOptions() and context.repo.has_working_tree
    holder = _branch_holding(context, number) if may_switch else None
    is_free = holder and holder.branch and not heads.used_elsewhere(context.repo, holder.branch)
    if holder and is_free and holder.branch != start.branch and prefers(holder.name):
        return editor.run(
            Rewrite("checkout", start, holder.commit, (), holder.branch, holder.commit)
        )
    context.progress.step("Reading the stack")
    stack = read_remote_stack(context, number)
    imported = (c for c in stack.unlanded if c.branches.takes_submits and c.was_never_submitted)
    own = read_own_work(context, stack, imported, {}, f"stacktool import {number}")
    plan = plan_checkout(context, start, own.stack, options, merge_bases=own.merge_bases)
    if holder:
        way = heads.command_to_reach(context.repo, holder.name)
        note = f"Your branch {holder.name} holds #{number} too: `{way}`."
        plan = replace(plan, notes=(*plan.notes, note))
    return editor.run(plan)


def _branch_holding(context: Context, number: int) -> Position | None:
    """Return a local branch, other than `pr-N`, that has a commit for the pull request.

    None if there is none.
    """
    stacks = read_branches(context.repo, context.memory).stacks
    found = (
        (numbers.index(number), ref, stack.tip or "")
        for ref, stack in stacks.items()
        if number in (numbers := numbers_in(stack.local)) and branch_name(ref) != f"pr-{number}"
    )
    return next((Position(ref, tip) for _, ref, tip in sorted(found)), None)


def plan_checkout(
    context: Context,
    start: Position,
    stack: Stack,
    options: CheckoutOptions,
    *,
    importing: bool = False,
    merge_bases: Sequence[str] = (),
) -> Rewrite:
    """Plan the rewrite that builds the stack's unlanded changes on a branch of their own.

    `merge_bases` are further trunk commits that the stack has to stand on. Refuses if the top has
    landed, or the branch exists with unsubmitted work.
    """
    repo, number = context.repo, stack.path[-1].number
    chosen = f"pr-{number}" if options.branch is None else options.branch
    branch = None if options.detach else heads.branch_ref(repo, chosen)
    if has_late_edits(repo.objects, stack.path[-1]):
        raise Refused(
            f"#{number} has landed on {stack.trunk}, without its latest edits",
            hint=late_edits_hint(number),
        )
    if stack.path[-1].landed:
        raise Refused(
            f"#{number} has landed on {stack.trunk}", hint="Run `stacktool sync` to get it."
        )
    from_pulls = FromPulls(context, stack)
    merge_base = from_pulls.merge_base(stack.path, *merge_bases)
    if options.same_base:
        _check_base(context, stack, start.commit, merge_base)
    tip = branch and repo.resolve(branch)
    copies = _replaceable_commits(context, stack, branch, tip) if branch and tip else {}
    steps = tuple(_reusing(context, from_pulls.added(change), copies) for change in stack.unlanded)
    _add_notes(from_pulls, importing)
    return from_pulls.plan(Rewrite("checkout", start, merge_base, steps, branch, tip))


def _check_base(context: Context, stack: Stack, head: str, merge_base: str) -> None:
    """Refuse `--same-base` unless `head` forks from trunk at the commit `merge_base`."""
    base = context.repo.history.merge_base(head, stack.trunk_tip)
    if base != merge_base:
        raise Refused(
            f"that stack is based on {short(merge_base)} of {stack.trunk}, and HEAD is not",
            hint="Leave out `--same-base`, or run `stacktool cherry-pick --stack PR` to stay here.",
        )


def _replaceable_commits(
    context: Context, stack: Stack, branch: str, tip: str
) -> dict[int, Commit]:
    """Return the commits of a branch that is to be replaced, by pull request number.

    Refuse if any of them holds work that was never submitted.
    """
    copies = {}
    for change in with_commits(context, stack, tip).local:
        commit, number = change.commit, change.link.number or 0
        orig = change.remote.orig if change.remote else None
        submitted = context.memory.seen.pull(number).text, orig and commit_text(orig)
        if not change.drift or change.drift.edited or commit_text(commit) not in submitted:
            raise Refused(
                f"the branch {branch_name(branch)} exists, and holds work that was never submitted",
                details=[commit.label],
                hint="Switch to it and run `stacktool pull`, or choose another with `--branch`.",
                command=heads.command_to_reach(context.repo, branch_name(branch) or ""),
            )
        copies[number] = commit
    return copies


def _reusing(context: Context, step: Step, copies: Mapping[int, Commit]) -> Step:
    """Make a step reuse the branch's own commit, so that a second checkout changes nothing."""
    copy, draft = copies.get(step.number or 0), draft_of(context.repo.objects, step)
    if not copy or (copy.author, copy.encoding) != (draft.author, draft.encoding):
        return step
    return replace(step, source=copy.sha, action="pulled", is_local=True)


def _add_notes(from_pulls: FromPulls, importing: bool) -> None:
    """Note which pull requests are not open, and what the user may do with the top one."""
    stack = from_pulls.stack
    for change in stack.unlanded:
        if not change.pull.is_open:
            from_pulls.notes.append(f"#{change.number} is {change.pull.state}.")
    top = stack.path[-1]
    viewer, is_adopted = stack.view.viewer, from_pulls.context.memory.decided[top.number].adopted
    if note := top.branches.checkout_note(viewer, is_adopted=is_adopted, is_importing=importing):
        from_pulls.notes.append(note)
