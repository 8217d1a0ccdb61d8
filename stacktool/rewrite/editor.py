"""The interface through which a command has local commits rewritten, by git or by Jujutsu.

A command makes a plan, a `Rewrite`, and hands it to an `Editor`. `editors.py` picks the one that
suits the clone.
"""

from collections.abc import Mapping

from stacktool.errors import NotYet, Refused
from stacktool.git import heads
from stacktool.git.repository import Repository
from stacktool.progress import Progress
from stacktool.rewrite.building import rows
from stacktool.rewrite.cost import cost_of, in_words
from stacktool.rewrite.undo_log import UndoEntry
from stacktool.stack.rewrites import (
    BRINGS_PULL_REQUESTS,
    BranchMove,
    Build,
    Position,
    Rewrite,
    RewriteResult,
    branch_name,
)
from stacktool.values import Value, replace
from stacktool.workspace.memory import Memory


class Editor(Value, frozen=True):
    """Carries out plans that rewrite local commits. Subclasses supply the first five methods."""

    repo: Repository
    memory: Memory
    progress: Progress
    dry_run: bool
    update_refs: bool | None = None
    """`--update-refs` or `--no-update-refs`. None leaves it to git's setting."""

    def start(self, *, is_restacked: bool = True) -> Position:
        """Return where the user stands, or refuse if nothing may be rewritten there now.

        With `is_restacked`, also refuse if plain git has moved `HEAD` off its branch in mid-stack.
        """
        raise NotImplementedError

    def run(self, plan: Rewrite) -> RewriteResult:
        """Carry out the plan, or only describe it in a dry run. Raise `NotYet` at a conflict."""
        raise NotImplementedError

    def with_resolutions(self, plan: Rewrite) -> Rewrite:
        """Return a sync's plan, changed to reuse the conflict resolutions of other branches."""
        raise NotImplementedError

    def relink(self, rewritten: Mapping[str, str]) -> Mapping[str, str]:
        """Replace commits by copies that differ only in their trailers, given as old id to new.

        Returns the id that each of those commits has afterwards.
        """
        raise NotImplementedError

    def has_arrived(self) -> bool:
        """After Ctrl-C, return whether `HEAD` is known to be where this command was taking it."""
        raise NotImplementedError

    def edit(self, plan: Rewrite) -> RewriteResult:
        """Carry out a plan that the user has shaped, after telling them what it will cost."""
        cost = cost_of(self.repo.objects, self.memory, plan)
        if text := in_words(cost):
            self.progress.notice(text)
        try:
            return replace(self.run(plan), cost=cost)
        except NotYet as error:
            assert isinstance(error.result, RewriteResult)
            error.result = replace(error.result, cost=cost)
            raise

    def check_unmoved(self, start: Position, *, hint: str) -> None:
        """Refuse unless the user still stands at `start`, for a plan made without the lock."""
        if self.start() != start:
            name = f"the branch {start.name}" if start.branch and not start.at else "HEAD"
            raise Refused(f"{name} has moved in the meantime", hint=hint)

    def guard_against_hooks(self, command: str) -> None:
        """Turn off all hooks if `command` is one that writes pull requests into the files."""
        if command in BRINGS_PULL_REQUESTS:
            self.repo.hooks.turn_off()

    def _describe(self, plan: Rewrite, build: Build) -> RewriteResult:
        """Return a build's result: a row for each change, the conflicts and the notes."""
        changes = rows(self.repo.objects, plan, build, dry_run=self.dry_run)
        is_real = not self.dry_run or build.tip in (plan.onto, *(row.after for row in changes))
        kept = {row.number for row in changes if row.action != "emptied"}
        emptied = (
            f"#{row.number} has nothing left to change. If it is open, "
            f"`stacktool abandon {row.number}` closes it."
            for row in changes
            if row.action == "emptied" and row.number and row.before and row.number not in kept
        )
        return RewriteResult(
            branch=branch_name(plan.branch),
            before=plan.start.commit,
            after=build.tip if is_real and not build.conflicts else None,
            trunk=plan.trunk,
            changes=changes,
            conflicts=build.conflicts,
            notes=() if build.conflicts else (*plan.notes, *emptied),
        )

    def _entry(
        self, plan: Rewrite, build: Build, end: Position, others: dict[str, BranchMove]
    ) -> UndoEntry:
        """Return the undo log's entry for a rewrite that ends at `end`, and moves `others` too."""
        seen = self.memory.seen
        texts = {n: (seen.pull(n).text, t) for n, t in plan.texts.items() if seen.pull(n).text != t}
        return UndoEntry(
            command=plan.command,
            worktree=heads.worktree_name(self.repo),
            before=plan.start,
            after=end,
            replaced=plan.replaces,
            staged=plan.staged and self.repo.objects.scratch(plan.staged),
            changes=build.done,
            repository=plan.repository,
            texts=texts,
            others=others,
            unstaged=plan.unstaged,
            imports=plan.imports,
            endings=plan.endings,
            former_endings={
                url: former
                for url in plan.endings
                if (former := self.memory.decided_at(url).ending)
            },
        )
