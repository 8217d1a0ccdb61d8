"""`cherry-pick`: put a change, or its whole stack, on top of `HEAD`."""

from stacktool.errors import Refused, UsageError
from stacktool.forge.protocol import Query
from stacktool.git import heads
from stacktool.read.naming import pull_number
from stacktool.read.offline import numbers_in, read_commits
from stacktool.read.remote import read_remote_stack
from stacktool.read.trunk_candidates import trunk_tips
from stacktool.rewrite.building import restacked
from stacktool.rewrite.editors import editor_for
from stacktool.rewrite.from_pulls import FromPulls
from stacktool.stack.branches import branches_of
from stacktool.stack.links import without_link
from stacktool.stack.model import Submitted
from stacktool.stack.rewrites import (
    Position,
    Rewrite,
    RewriteResult,
    Step,
    check_straight,
    in_place,
)
from stacktool.values import replace
from stacktool.workspace.context import Context


def cherry_pick(
    context: Context, name: str, *, whole_stack: bool, fetch: bool, dry_run: bool = False
) -> RewriteResult:
    """Add a pull request's change, or its whole stack, as commits on top of `HEAD`."""
    editor = editor_for(context, dry_run=dry_run)
    editor.guard_against_hooks("cherry-pick")
    start, number = editor.start(), pull_number(context, name)
    context.progress.step("Reading the stack")
    plan = (_from_forge if fetch else _from_clone)(context, start, number, whole_stack)
    if not plan.steps:
        raise Refused(
            f"#{number} is already in this stack",
            hint="Run `stacktool pull` to get its latest edits.",
        )
    return editor.run(plan)


def _from_forge(context: Context, start: Position, number: int, whole_stack: bool) -> Rewrite:
    """Plan a cherry-pick of the pull requests as they are on the forge now."""
    stack = read_remote_stack(context, number)
    from_pulls, top = FromPulls(context, stack), stack.path[-1]
    own = read_commits(context.repo, start.commit, [stack.trunk_tip], context.number_of(stack.view))
    present = numbers_in(own.local)
    changes = stack.unlanded if whole_stack and not top.landed else (top,)
    steps = [_step(from_pulls, change) for change in changes if change.number not in present]
    return from_pulls.plan(in_place("cherry-pick", start, start.commit, steps))


def _step(from_pulls: FromPulls, change: Submitted) -> Step:
    """Return the step that adds a change, without its link if the pull request is not open."""
    if not change.revisions:
        raise Refused(
            f"#{change.number} was merged with its own commits, not squashed into one",
            hint=f"Run `git cherry-pick -m 1 {change.landed}`, or pick those commits.",
        )
    step = from_pulls.added(change)
    if change.pull.is_open:
        return step
    # A backport, or a second try, needs a pull request of its own.
    return replace(step, number=None, message=without_link(step.message or ""))


def _from_clone(context: Context, start: Position, number: int, whole_stack: bool) -> Rewrite:
    """Plan a cherry-pick of the author's commits as last fetched, as ghstack does it."""
    repo, transport = context.repo, context.transport
    view = context.forge.read(Query(trunk=context.settings.trunk, pulls=frozenset({number})))
    branch = branches_of(view.pulls[number]).orig if number in view.pulls else None
    orig = branch and repo.resolve(transport.tracking_ref(branch))
    usual = heads.existing(repo, [transport.tracking_ref(view.trunk)])
    trunks = [*usual, *trunk_tips(repo, context.memory)]
    if not orig or not trunks:
        raise UsageError(f"this clone has no copy of #{number}", hint="Leave out `--no-fetch`.")
    number_of = context.number_of(view)
    theirs = read_commits(repo, orig, trunks if whole_stack else [f"{orig}^@"], number_of)
    check_straight(theirs.commits, f"{transport.name}/{view.trunk}")
    present = numbers_in(read_commits(repo, start.commit, trunks, number_of).local)
    steps = [
        replace(restacked(repo.objects, change), action="added", is_local=False)
        for change in theirs.local
        if change.link.number not in present
    ]
    shown = _fetched_heads(context, {step.number for step in steps if step.number})
    return replace(in_place("cherry-pick", start, start.commit, steps), shown=shown)


def _fetched_heads(context: Context, numbers: set[int]) -> dict[str, str]:
    """Return each pull request's head as `git fetch` last saw it, by the pull request's URL."""
    pulls = context.forge.read(Query(pulls=frozenset(numbers))).pulls.values()
    refs = {pull.url: context.transport.tracking_ref(pull.head) for pull in pulls}
    return {url: tip for url, ref in refs.items() if (tip := context.repo.resolve(ref))}
