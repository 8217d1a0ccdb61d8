"""`import`: pull requests from ordinary branches become local commits, one for each.

It writes nothing to the forge. This clone remembers which they are, until the first `submit`
says so there too.
"""

from collections.abc import Mapping, Sequence
from shlex import join, quote

from stacktool.commands.checkout import CheckoutOptions, plan_checkout
from stacktool.errors import Refused, UsageError
from stacktool.forge.protocol import Query
from stacktool.git import heads
from stacktool.git.reflogs import Reflogs, former_tips
from stacktool.policy.verdicts import counted
from stacktool.read.naming import pull_number
from stacktool.read.offline import read_commits
from stacktool.read.own_work import read_own_work
from stacktool.read.remote import read_remote_stack
from stacktool.read.trunk import check_base
from stacktool.read.trunk_evidence import check_trunk_is_clear
from stacktool.rewrite.building import restacked
from stacktool.rewrite.editors import editor_for
from stacktool.stack.commits import short
from stacktool.stack.limits import MAX_CHANGES
from stacktool.stack.locating import pull_from
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import PullRequest
from stacktool.stack.rewrites import Position, RewriteResult, branch_name
from stacktool.stack.trunk_evidence import is_named_like_a_trunk
from stacktool.values import replace
from stacktool.workspace.context import Context

_Branches = Mapping[int, Mapping[str, str]]
"""By pull request, the tips of the local branches that stand for its head, by ref."""


def import_pulls(
    context: Context,
    name: str | None,
    *,
    branch: str | None,
    base: str | None,
    after: Sequence[str],
    dry_run: bool,
) -> RewriteResult:
    """Check out a chain of ordinary pull requests as a stack, with one commit for each.

    `name` is the top one, by default that of the current branch. The fingerprints of their old
    commits are remembered, so that `submit` can refuse those.
    """
    editor = editor_for(context, dry_run=dry_run)
    editor.guard_against_hooks("import")
    start = editor.start()
    context.progress.step("Reading the stack")
    number = _number_of_branch_pull(context) if name is None else pull_number(context, name)
    stack = read_remote_stack(context, number, trunk=base)
    check_base(base, stack.trunk, stack.path[-1].pull)
    again = ["stacktool", "import", str(number), *(["--branch", branch] if branch else [])]
    again += [word for answer in after for word in ("--after", answer)]
    check_trunk_is_clear(context, stack, join(again))
    _check_size(stack)
    ordinary = [change for change in stack.unlanded if change.was_never_submitted]
    local = _local_branches(context, stack.path)
    later = _later_commits(context, start, stack, local)
    for change in ordinary:
        _check_importable(context, stack, change)
    _check_pushed(context, stack, ordinary, local, later)
    _check_branches(context, [change.pull for change in ordinary if change.pull.is_open])
    answers = dict(_parse_after(context, ordinary, text) for text in after)
    own = read_own_work(
        context, stack, ordinary, answers, join([*again, *(["--base", base] if base else [])])
    )
    plan = plan_checkout(
        context,
        start,
        own.stack,
        CheckoutOptions(branch),
        importing=True,
        merge_bases=own.merge_bases,
    )
    added = (
        replace(restacked(context.repo.objects, c), action="added", is_local=False)
        for c in later.local
    )
    plan = replace(plan, steps=(*plan.steps, *added))
    if plan.branch in {ref for change in ordinary for ref in local[change.number]}:
        raise UsageError(
            f"{branch_name(plan.branch)} is the branch of one of these pull requests",
            hint="`import` leaves those alone. Name a new one with `--branch`.",
        )
    for change in ordinary:
        former = [revision.commit.fingerprint for revision in change.revisions]
        context.memory.decided[change.number].former = former
    notes = (*plan.notes, *own.notes, *_notes(stack, ordinary, later))
    imports = tuple(change.number for change in ordinary)
    return editor.run(replace(plan, command="import", imports=imports, notes=notes))


def _branch_pull(context: Context) -> PullRequest | None:
    """Return the open pull request from the current branch, or else from its upstream.

    None if neither has one. The default branch does not count.
    """
    branch = context.repo.current_branch()
    tracked = heads.upstream(context.repo, branch, context.transport.name)
    names = [name for name in (branch_name(branch), tracked) if name]
    view = context.forge.read(Query(open_heads=frozenset(names)))
    found = (pull_from(name, view.pulls) for name in names if name != view.project.default_branch)
    return next(filter(None, found), None)


def _number_of_branch_pull(context: Context) -> int:
    """Return the number of the current branch's open pull request, or raise if it has none."""
    if pull := _branch_pull(context):
        return pull.number
    name = branch_name(heads.position(context.repo).branch)
    raise UsageError(
        f"{f'the branch {name}' if name else 'HEAD'} has no open pull request",
        hint="Name the top one of the stack, as in `stacktool import 123`.",
    )


def _check_size(stack: Stack) -> None:
    """Refuse more pull requests than one local stack may have commits."""
    if len(changes := stack.unlanded) > MAX_CHANGES:
        part = f"stacktool import {changes[MAX_CHANGES - 1].number}"
        raise Refused(
            f"the stack has {len(changes)} pull requests, and the limit is {MAX_CHANGES}",
            hint=f"Nothing was changed. Import and land the lower part first: `{part}`.",
            command=part,
        )


def _parse_after(context: Context, ordinary: Sequence[Submitted], text: str) -> tuple[int, str]:
    """Parse one `--after PR:COMMIT` into the pull request's number and the commit's id."""
    name, _, revision = text.removeprefix("#").partition(":")
    change = next((change for change in ordinary if str(change.number) == name), None)
    if not (change and revision):
        raise UsageError(
            f"--after {text} does not name a pull request of this import and a commit",
            hint="Write it as in `--after 12:9f3c2aa`.",
        )
    sha = context.repo.resolve(revision)
    if not sha or sha == change.head or not context.repo.history.is_ancestor(sha, change.head):
        raise UsageError(
            f"{revision} is not a commit in the history of #{change.number}",
            hint=f"`git log {short(change.head)}` lists them.",
        )
    return change.number, sha


def _later_commits(context: Context, start: Position, stack: Stack, local: _Branches) -> Stack:
    """Return the unpushed commits above the top pull request, if the user is on its branch."""
    repo, top = context.repo, stack.path[-1]
    if top.branches.takes_submits or start.branch not in local[top.number]:
        return Stack(())
    later = read_commits(repo, start.commit, [top.head], context.number_of(stack.view))
    is_straight = all(len(commit.parents) == 1 for commit in later.commits)
    pushed = former_tips(repo, context.transport.tracking_ref(top.pull.head))
    is_new = len(repo.history.between(pushed, [start.commit])) >= len(later.local)
    return later if is_straight and is_new and later.merge_base == top.head else Stack(())


def _check_branches(context: Context, pulls: Sequence[PullRequest]) -> None:
    """Refuse if another pull request shares a head branch with one of `pulls`.

    What `submit` adds to that branch would show in both.
    """
    uses = context.forge.branch_uses([pull.head for pull in pulls]) if pulls else {}
    for pull in pulls:
        if others := [number for number in uses[pull.head].pulls_from if number != pull.number]:
            raise Refused(
                f"{pull.head} is the branch of both #{pull.number} and #{others[0]}",
                details=[f"Whatever `submit` adds to #{pull.number} would show in #{others[0]}."],
                hint=f"Nothing was changed. Close #{others[0]}, or open it again from a branch "
                "of its own, and import again.",
            )


def _check_importable(context: Context, stack: Stack, change: Submitted) -> None:
    """Refuse to import a pull request that cannot be pushed to, or comes from a trunk."""
    pull = change.pull
    if why := change.branches.why_not_importable:
        raise Refused(
            why,
            hint=f"`stacktool checkout {pull.number}` lets you read it, and stack on it.",
        )
    if (
        pull.head == stack.view.project.default_branch
        or is_named_like_a_trunk(pull.head)
        or pull.head in context.memory.trunks()
    ):
        raise Refused(
            f"#{pull.number} comes from {pull.head}, which is a trunk",
            hint=f"To import those that target it, add `--base {quote(pull.head)}`.",
        )


def _check_pushed(
    context: Context, stack: Stack, changes: Sequence[Submitted], local: _Branches, later: Stack
) -> None:
    """Refuse if a change's local branch has unpushed commits, other than those of `later`."""
    repo, tracking_ref = context.repo, context.transport.tracking_ref
    differing = [
        (change, ref, tip)
        for change in changes
        for ref, tip in local[change.number].items()
        if tip not in (later.tip, change.head)
    ]
    reflogs = Reflogs(repo, (tracking_ref(change.pull.head) for change, _, _ in differing))
    for change, ref, tip in differing:
        # What the remote once had was pushed, even if someone has forced the branch since.
        pull, pushed = change.pull, reflogs.former_tips(tracking_ref(change.pull.head))
        if unpushed := repo.history.between([change.head, stack.trunk_tip, *pushed], [tip]):
            name = branch_name(ref) or ""
            push = f"git push {quote(context.transport.name)} {quote(f'{name}:{pull.head}')}"
            raise Refused(
                f"the branch {name} has commits that #{pull.number} lacks",
                details=[repo.objects.commit(sha).label for sha in unpushed[-10:]],
                hint=f"Nothing was changed. Push them, as with `{push}`, and import again.",
                command=push,
            )


def _local_branches(context: Context, changes: Sequence[Submitted]) -> _Branches:
    """Return the local branches that stand for the head of each change.

    A branch of the same name wins over those that track the head, since a branch that was begun
    from it tracks it too.
    """
    tips, tracking = context.repo.branches(), dict[str | None, dict[str, str]]()
    for ref, tip in tips.items():
        upstream = heads.upstream(context.repo, ref, context.transport.name)
        tracking.setdefault(upstream, {})[ref] = tip
    named = {branch_name(ref): {ref: tip} for ref, tip in tips.items()}
    return {c.number: named.get(c.pull.head) or tracking.get(c.pull.head, {}) for c in changes}


def _notes(stack: Stack, ordinary: list[Submitted], later: Stack) -> list[str]:
    """Return what to tell the user after an import: what `submit` now does, and what is left."""
    if not ordinary:
        return []
    listed = ", ".join(f"{change.pull.head} (#{change.number})" for change in ordinary)
    notes = [
        f"From now on `stacktool submit` adds to {listed}. Your old branches stay as they are."
    ]
    if later.local:
        notes.append(
            f"The {counted(len(later.local), 'commit')} that you had not pushed came along on top. "
            "`stacktool fold` makes one a part of the change below it."
        )
    if above := [c for c in stack.above(stack.path[-1:]) if not c.branches.takes_submits]:
        top = above[-1].number
        notes.append(f"#{top} is stacked on these. `stacktool import {top}` takes it too.")
    return notes
