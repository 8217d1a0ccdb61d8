"""`up`, `down`, `top`, `bottom` and `goto`: stand on a change, and keep the whole stack."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from stacktool.commands.restack import plan_rejoining
from stacktool.errors import Refused, UsageError
from stacktool.git import heads
from stacktool.read.branches import read_branches
from stacktool.read.naming import find_change, label_of, titled_in_clone
from stacktool.read.offline import read_offline_stack
from stacktool.rewrite.git_editor import GitEditor
from stacktool.stack.commits import short
from stacktool.stack.model import Change
from stacktool.stack.rewrites import Position, RewriteResult, branch_name
from stacktool.values import Value
from stacktool.workspace.pending import check_restacked

Choose = Callable[[str, Sequence[str]], int | None]
"""Asks a question, and gives the index of the answer. None if nobody can be asked."""


class Moved(Value, frozen=True):
    branch: str
    commit: str
    number: int | None
    title: str
    position: int
    """The change's place in the stack, counted from one at the bottom."""
    count: int
    restacked: RewriteResult | None
    """What had to be put back on top first."""


@dataclass
class Navigator:
    """Moves `HEAD` between the changes of the local stacks.

    Creating one first restacks what plain git has left behind in mid-stack.
    """

    editor: GitEditor
    choose: Choose

    def __post_init__(self) -> None:
        editor, repo = self.editor, self.editor.repo
        editor.start(is_restacked=False)
        plan = None if editor.dry_run else plan_rejoining(editor)
        self._restacked = editor.edit(plan) if plan else None
        self._here = here = check_restacked(repo)
        self._stacks = read_branches(repo, editor.memory, own=here.branch).stacks
        self._branch = here.branch or self._holding(here.head)

    def up(self, steps: int | None) -> Moved:
        """Check out the change `steps` above this one, or the top one if `steps` is None."""
        branch, at = self._branch, self._index()
        own = self._stacks[branch].local
        if steps is None and at < len(own) - 1:
            return self._go(branch, own[-1])
        start = at
        while at - start != steps and (way := self._way_up(branch, at)):
            branch, at = way, at + 1
        if at == start and steps:
            raise Refused("you are at the top of the stack", hint="`git commit` adds a change.")
        return self._go(branch, self._stacks[branch].local[at])

    def down(self, steps: int | None) -> Moved:
        """Check out the change `steps` below this one, or the bottom one if `steps` is None."""
        at = self._index()
        if steps and at <= 0:
            raise Refused("you are at the bottom of the stack", hint="`stacktool top` goes back.")
        return self._go(
            self._branch, self._stacks[self._branch].local[max(at - steps, 0) if steps else 0]
        )

    def goto(self, name: str) -> Moved:
        """Check out the named change, or the top of the named branch.

        The current branch is searched first, and then those that share the most commits with it.
        """
        repo, ref = self.editor.repo, f"refs/heads/{name}"
        if ref in self._stacks and self._stacks[ref].local:
            return self._go(ref, self._stacks[ref].local[-1])
        own = self._stacks[self._branch].commits if self._branch in self._stacks else []

        def distance(ref: str) -> tuple[bool, int]:
            return ref != self._branch, -sum(commit in own for commit in self._stacks[ref].commits)

        if not repo.resolve(name) and (titled := titled_in_clone(repo, self.editor.memory, name)):
            name = titled.commit.sha
        errors = []
        for ref in sorted((ref for ref, s in self._stacks.items() if s.local), key=distance):
            try:
                change = find_change(repo, self._stacks[ref], name)
            except UsageError as error:
                errors.append(error)
            else:
                return self._go(ref, change)
        raise next(iter(errors), _no_stack())

    def pick(self) -> Moved:
        """Offer the changes of every local stack, this branch's first, and go to the chosen one."""
        offered: dict[str, tuple[str, Change]] = {}
        for ref in sorted(self._stacks, key=lambda ref: ref != self._branch):
            for change in reversed(self._stacks[ref].local):
                offered.setdefault(change.commit.sha, (ref, change))
        if not offered:
            raise _no_stack()
        choices = [f"{label_of(change)}, in {branch_name(ref)}" for ref, change in offered.values()]
        if (chosen := self.choose("The changes of this clone", choices)) is None:
            raise UsageError(
                "no change was chosen",
                hint="Name one by its number, its commit, its branch or words of its title.",
            )
        return self._go(*[*offered.values()][chosen])

    def _index(self) -> int:
        """Return the index of `HEAD` in its stack, or -1 if `HEAD` is below the bottom change."""
        stack = self._stacks.get(self._branch)
        if not (stack and stack.local):
            read_offline_stack(self.editor.repo, self.editor.memory, self._here)
            raise _no_stack()
        return next((at for at, c in enumerate(stack.commits) if c.sha == self._here.head), -1)

    def _holding(self, sha: str) -> str:
        """Return the branch whose stack has the commit of a detached `HEAD`, or "".

        Refuse if no branch at all has that commit, since moving away would strand it.
        """
        refs = [ref for ref, s in self._stacks.items() if any(c.sha == sha for c in s.commits)]
        repo = self.editor.repo
        if (
            not refs
            and not repo.branches(containing=[sha])
            and not repo.history.remote_branches_with(sha)
        ):
            raise Refused(
                "HEAD is detached, and no branch has its commit",
                hint="Run `git switch -c NAME` to keep it. If it is a new version of a change, "
                "`stacktool restack` moves that change's branch onto it.",
            )
        return next(iter(refs), "")

    def _way_up(self, branch: str, at: int) -> str | None:
        """Return the branch that has the change above index `at`, or None at the top.

        Where the stack forks, the user is asked.
        """
        if at < 0:
            return branch
        sha = self._stacks[branch].commits[at].sha
        ways: dict[str, str] = {}
        for ref in sorted(self._stacks, key=lambda ref: ref != branch):
            for commit in self._stacks[ref].commits[at + 1 : at + 2]:
                if commit.parents[0] == sha:
                    ways.setdefault(commit.sha, ref)
        if len(ways) < 2:
            return next(iter(ways.values()), None)
        objects = self.editor.repo.objects
        choices = [f"{objects.commit(sha).label} ({branch_name(ref)})" for sha, ref in ways.items()]
        question = f'{len(ways)} changes stand on "{objects.commit(sha).title}"'
        if (chosen := self.choose(question, choices)) is None:
            example = short(next(iter(ways)))
            raise Refused(
                question, details=choices, hint=f"Name one, as in `stacktool goto {example}`."
            )
        return [*ways.values()][chosen]

    def _go(self, branch: str, change: Change) -> Moved:
        """Check out a change of `branch`, with a detached `HEAD` unless it is the tip."""
        editor, stack, sha = self.editor, self._stacks[branch], change.commit.sha
        there = Position(branch, stack.tip or sha, None if sha == stack.tip else sha)
        if not there.at:
            heads.check_free(editor.repo, branch)
        trees = editor.repo.objects.tree(self._here.head), change.commit.tree
        editor.move(self._here, there, there.commit, trees, "goto")
        position, title = stack.local.index(change) + 1, change.commit.title
        return Moved(
            there.name, sha, change.link.number, title, position, len(stack.local), self._restacked
        )


def _no_stack() -> Refused:
    return Refused(
        "there is no stack here", hint="Commit your work, or `git switch` to its branch."
    )
