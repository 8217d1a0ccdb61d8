"""Works out the commits that backport some changes to one branch. Nothing here writes a ref."""

import re
from collections.abc import Mapping, Sequence

from stacktool.commands.backport.earlier import Earlier, Links, link_back, read_earlier
from stacktool.commands.backport.originals import Original, brought_by
from stacktool.errors import UsageError
from stacktool.forge.protocol import Query
from stacktool.git.objects import Conflict
from stacktool.progress import Silent
from stacktool.read.landed import holds
from stacktool.rewrite.building import build_whole
from stacktool.stack.commits import Commit, short
from stacktool.stack.credits import asked_for_by, credits_in, with_credits
from stacktool.stack.landed_message import closing_nothing
from stacktool.stack.markdown import code
from stacktool.stack.rewrites import Build, Position, Rewrite, Step, in_place
from stacktool.stack.skip_markers import without_skip_markers
from stacktool.stack.slots import Slot
from stacktool.values import Value
from stacktool.workspace.context import Context

_CONVENTIONAL = re.compile(r"[a-z]+(\([^()]*\))?!?: ")


class NoSuchTarget(UsageError):
    """The branch to backport to does not exist, or cannot be a trunk."""


class BranchPlan(Value, frozen=True):
    """What a backport has to do for one branch."""

    branch: str
    originals: Sequence[Original]
    """All the changes that were asked for, in the order in which they landed."""
    open: Mapping[int, Earlier]
    """The backports that are open already, by the number of their original."""
    missing: Sequence[Original]
    """The changes that the branch is not known to have, and that have no open backport."""
    rewrite: Rewrite
    """The plan of their commits, with one step for each."""
    trial: Build
    """Those commits as unsigned stand-ins, as far as the first conflict."""


def read_tips(context: Context, branches: Sequence[str]) -> dict[str, str]:
    """Fetch the branches to backport to, and return their tips. Refuse one that does not exist."""
    view = context.forge.read(Query(branches=frozenset(branches)))
    for branch in branches:
        if Slot.of(branch):
            raise NoSuchTarget(
                f"{code(branch)} belongs to a pull request", hint="Name a trunk, such as a release."
            )
        if branch not in view.branches:
            short_name = branch.removeprefix(f"{context.transport.name}/")
            hint = "Name one that exists." if short_name == branch else f"Try {code(short_name)}."
            raise NoSuchTarget(f"there is no branch {code(branch)}", hint=hint)
    tips = {branch: view.branches[branch] for branch in branches}
    context.transport.fetch((), tips)
    return tips


def plan_branch(
    context: Context,
    originals: Sequence[Original],
    links: Mapping[int, Links],
    branch: str,
    tip: str,
    asker: str | None = None,
) -> BranchPlan:
    """Plan the backport of `originals` to the branch at `tip`. `asker` has asked the bot for it.

    The new commits go on top of the open backports among `originals`, or else on `tip`. If they
    conflict there, they may still fit on the open backport of a change that they were stacked on.
    """
    earlier = read_earlier(context, originals, links, branch, tip)
    pending = {one.original: one for one in reversed(earlier) if one.change.is_pending}
    missing = [
        one
        for one in originals
        if one.number not in pending and not _is_there(context, one, earlier, branch, tip)
    ]
    steps = [_step(context, one, branch, asker) for one in missing]

    def tops(numbers: Sequence[int]) -> list[str]:
        """Return the commits of the open backports of these changes, last first."""
        commits = (pending[number].commit for number in reversed(numbers) if number in pending)
        return [commit.sha for commit in commits if commit]

    def on(floor: str) -> BranchPlan:
        """Return the plan that builds the missing commits on the commit `floor`."""
        rewrite = in_place("backport", Position(None, floor), floor, steps)
        trial = build_whole(context.repo.objects, rewrite, Silent(), dry_run=True)
        return BranchPlan(branch, originals, pending, missing, rewrite, trial)

    lower = tops([number for one in missing for number in one.stood_on])
    plans = [*map(on, dict.fromkeys([*tops([one.number for one in originals])[:1], tip, *lower]))]
    return next((plan for plan in plans if not plan.trial.conflicts), plans[0])


def _is_there(
    context: Context, original: Original, earlier: Sequence[Earlier], branch: str, tip: str
) -> bool:
    """Return whether the branch's history has a change. Tell the user if it was undone by hand."""
    objects = context.repo.objects
    copies = (one.change.own_landing for one in earlier if one.original == original.number)
    if not (commit := brought_by(context, original, tip, filter(None, copies))):
        return False
    applies = not isinstance(objects.replay(*original.patch, onto=tip), Conflict)
    if applies and not holds(objects, tip, original.patch):
        context.progress.notice(
            f"{branch} took #{original.number} in {short(commit)}, and lacks some of it now. To "
            f"bring that back, run `stacktool cherry-pick {original.number}` on a branch of it."
        )
    return True


def _step(context: Context, original: Original, branch: str, asker: str | None) -> Step:
    """Return the step that makes a change's backport, under its first author's name."""
    objects = context.repo.objects
    before, after = map(objects.tree, original.patch)
    draft = Commit(
        "", after, (), original.change.author, _message(context, original, branch, asker)
    )
    return Step(objects.draft(draft, after, []), ((before, after),), "added", is_local=False)


def _title(original: Original, branch: str, limit: int) -> str:
    """Return the original's title with `[branch]` in front, cut to `limit` characters.

    A title such as `fix: ...` gets the branch at its end, so that it stays a Conventional Commit.
    """
    # On one line, the title cannot pass for a trailer. A backport's own loses its first branch.
    first, mark = f"[{original.stack.trunk}]", f"[{branch}]"
    title = (
        " ".join(original.pull.title.split()).removeprefix(f"{first} ").removesuffix(f" {first}")
    )
    if _CONVENTIONAL.match(title):
        return f"{closing_nothing(title)[: limit - len(mark) - 1].rstrip()} {mark}"
    return closing_nothing(f"{mark} {title}")[:limit].rstrip()


def _message(context: Context, original: Original, branch: str, asker: str | None) -> str:
    """Return a backport's message: the title with the branch, the links, and the credits.

    The description stays behind, with the mentions, keywords and trailers that were meant for it.
    """
    landed = context.repo.objects.commit(original.patch[1])
    title = _title(original, branch, context.forge.capabilities.max_title)
    words = " ".join([link_back(original.number), *([asked_for_by(asker)] if asker else [])])
    body = f"{words}.\n\n(cherry picked from commit {landed.sha})"
    return without_skip_markers(f"{title}\n\n{with_credits(body, credits_in(landed.text))}\n")
