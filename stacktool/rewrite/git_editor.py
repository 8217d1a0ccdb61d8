"""Carries out a plan with git: builds the commits in memory, and then moves files and branch once.

Only a conflict or a commit hook brings the worktree in earlier.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from stacktool.errors import NotYet, Refused, StacktoolError, UsageError
from stacktool.git import heads
from stacktool.git.file_writer import WorkState
from stacktool.git.objects import Conflict
from stacktool.git.worktree import Worktree
from stacktool.read.versions import read_versions
from stacktool.review.shown_revisions import note_shown
from stacktool.rewrite.building import advance
from stacktool.rewrite.checkpoint import Checkpoint, recover, was_interrupted, writing_files
from stacktool.rewrite.commit_hooks import CommitHooks, has_commit_hooks
from stacktool.rewrite.dependents import follow, with_dependents, with_resolutions
from stacktool.rewrite.editor import Editor
from stacktool.rewrite.stopping import come_back, folded_tree, stop
from stacktool.rewrite.undo_log import UndoLog, read_undo_log, record_absorbed, recording
from stacktool.stack.rewrites import (
    BranchMove,
    Build,
    MovedBranch,
    Patch,
    Position,
    Rewrite,
    RewriteResult,
    branch_name,
    end_of,
    handed_over,
    successors,
)
from stacktool.state_files import Damaged
from stacktool.values import field, replace
from stacktool.workspace.pending import (
    Pending,
    check_not_pending,
    check_restacked,
    next_step,
    ways_on,
)

_PUT_EDITS_AWAY = "Nothing was changed. Commit them or `git stash` them, and try again."


class GitEditor(Editor, frozen=True):
    """The editor of an ordinary clone, which also moves `HEAD` and writes the files."""

    aims: list[Position] = field(default_factory=list)
    """Where this command has set out to take `HEAD`. After Ctrl-C, that tells if it is done."""

    @property
    def worktree(self) -> Worktree:
        return Worktree(self.repo)

    @property
    def updates_refs(self) -> bool:
        """Whether `--update-refs`, or git's `rebase.updateRefs`, asks other branches to follow."""
        is_set = self.repo.config.flag("rebase.updaterefs")
        return is_set if self.update_refs is None else self.update_refs

    def start(self, *, is_restacked: bool = True) -> Position:
        """Where the user stands, if that may be rewritten now."""
        if not self.repo.has_working_tree:
            raise UsageError("this command needs a working tree", hint="Change to your clone.")
        self.recover()
        check_not_pending(self.repo)
        self.check_git_is_idle()
        return check_restacked(self.repo) if is_restacked else heads.place(self.repo)

    def lock_branches(self) -> AbstractContextManager[None]:
        """Keep other worktrees' commands from the branches and the undo log, in a real run."""
        return nullcontext() if self.dry_run else self.repo.locks.branches()

    def recover(self) -> None:
        """Wait for another git to release the index, and undo the writes of an interrupted run.

        A dry run refuses instead, if there was one.
        """
        if not self.dry_run:
            self.repo.index.await_unlocked()
        if not was_interrupted(self.repo):
            return
        if self.dry_run:
            raise Refused(
                "a rewrite was interrupted while it wrote files",
                hint="Run that command again, without `--dry-run`.",
            )
        self.check_git_is_idle()
        if news := recover(self.repo):
            self.progress.notice(news)

    def check_git_is_idle(self) -> None:
        """Refuse while a rebase, merge, cherry-pick or revert of git's own is in progress."""
        if name := self.worktree.operation():
            raise Refused(
                f"`git {name}` is in progress",
                hint=f"Finish it, or run `git {name} --abort`, and try again.",
            )

    def edits(self, *, every: bool) -> tuple[str, Patch | None]:
        """Return the tree with the staged edits, or with `every` edit to a tracked file.

        The second value is the patch from the index to that tree, if they differ.
        """
        if not every:
            return self.worktree.staged_tree(), None
        work = self.worktree.snapshot()
        return work.files, (work.index, work.files) if work.index != work.files else None

    def run(self, plan: Rewrite) -> RewriteResult:
        if self.repo.locks.were_released:
            self.check_unmoved(plan.start, hint="Nothing was changed. Run the same command again.")
        return self.carry_on(plan, Build(plan.onto, self.repo.objects.tree(plan.onto)), None)

    def with_resolutions(self, plan: Rewrite) -> Rewrite:
        return with_resolutions(plan, read_versions(self.repo, self.memory, plan.start))

    def relink(self, rewritten: Mapping[str, str]) -> Mapping[str, str]:
        if rewritten:
            repo = self.repo
            visits = {head: there.head for head, there in heads.visits_elsewhere(repo).items()}
            with repo.locks.branches():
                current = repo.current_branch()
                followed = with_dependents(repo, self.memory, rewritten, current)
                repo.follow(followed, "submit", current, visits)
        return rewritten

    def carry_on(self, plan: Rewrite, build: Build, pending: Pending | None) -> RewriteResult:
        """Build the rest of a plan from `build`, and finish it or leave the user at a conflict.

        `pending` is the record of the conflict that the user has just resolved, if there was one. A
        conflict raises `NotYet`, except in a dry run.
        """
        if self.update_refs is not None or not pending:
            restacks = plan.restacks_others and self.update_refs is None
            plan = replace(plan, update_refs=self.updates_refs, restacks_others=restacks)
        for branch in (plan.branch, *(to.branch for to in plan.destinations)):
            heads.check_free(self.repo, branch)
        plan = replace(plan, verify=plan.verify and self.repo.hooks.verify)
        resolved, build = build.tree, self._build(plan, build, is_resumed=pending is not None)
        result = self._describe(plan, build)
        if not build.conflicts:
            with self.lock_branches():
                return self._finish(plan, build, pending, resolved, result)
        if self.dry_run:
            return result
        for note in stop(self.repo, plan, build, pending, resolved):
            self.progress.notice(note)
        title = result.changes[len(build.done)].title
        hint = next_step(self.repo, plan.command)
        if not self.worktree.unmerged():
            hint = (
                "Your own git settings have resolved that. Check `git diff --staged`, and "
                + ways_on(plan.command)
            )
        other = {"pull": "the edits on the remote", "cherry-pick": "HEAD"}
        cause = result.changes[len(build.done)].moved_to or (
            plan.trunk
            if plan.command in ("sync", "backport")
            else other.get(plan.command, "your edits" if plan.staged else "the commits below it")
        )
        error = NotYet(f'"{title}" conflicts with {cause}', details=build.conflicts, hint=hint)
        error.result = result
        raise error

    def _build(self, plan: Rewrite, start: Build, *, is_resumed: bool) -> Build:
        """Build the commits. Hooks only run once a trial without them has not been refused."""
        build_from = partial(advance, self.repo.objects, plan, start, self.progress)
        has_hooks = not self.dry_run and has_commit_hooks(self.repo, plan)
        build = build_from(dry_run=self.dry_run or has_hooks)
        if not (is_resumed or build.conflicts):
            self._check_staged_edits_stay(plan, end_of(plan, build))
        if not has_hooks:
            return build
        return build_from(dry_run=False, check=CommitHooks(self.repo, plan, self.progress).check)

    def move(
        self,
        here: Position,
        there: Position,
        tip: str | None,
        trees: Patch,
        reason: str,
        restage: Patch | None = None,
        on_work: Callable[[WorkState], None] = lambda work: None,
        *,
        stage_first: Patch | None = None,
        may_absorb: str | None = None,
    ) -> None:
        """Update the files from one of `trees` to the other, keeping the user's uncommitted work.

        Then move the branch from `tip`, and `HEAD` from `here` to `there`. `stage_first` is applied
        to the index alone before the uncommitted work is carried over, and `restage` after that.
        `on_work` is shown that work beforehand.

        An uncommitted edit that the new commit has too vanishes in it. With `may_absorb`, that is
        refused unless this tree has the edit, since nothing would bring it back.
        """
        self.aims.extend([there] * (there != here))
        changes_index = bool(restage or stage_first)
        if trees[0] == trees[1] and not changes_index:
            if not self.dry_run:
                heads.point(self.repo, here, there, tip, reason)
            return
        self.progress.step("Updating files")
        if reason == "goto" or here.branch != there.branch:
            may_absorb = trees[0]
        with self.worktree.writer(dry_run=self.dry_run) as writer:
            work = writer.work
            carried = self._carried(self.worktree.restaged(work, stage_first), trees)
            if may_absorb:
                self._check_nothing_vanishes(work, trees[0], there.head, may_absorb)
            wanted = self.worktree.restaged(carried, restage)
            writer.check(wanted.files)
            if self.dry_run:
                return
            on_work(work)
            with writing_files(self.repo, writer, Checkpoint(here, work, (wanted,), there, tip)):
                writer.write(wanted)
                heads.point(self.repo, here, there, tip, reason)

    def has_arrived(self) -> bool:
        """After Ctrl-C, return whether `HEAD` is where this command was taking it."""
        # Ctrl-C also reaches the git processes that read and write objects.
        self.repo.objects.close()
        return bool(self.aims) and heads.place(self.repo) == self.aims[-1]

    def _carried(self, work: WorkState, trees: Patch) -> WorkState:
        """Return the uncommitted work as it would be on the new tree, or refuse if it conflicts."""
        wanted = self.worktree.rebased(work, *trees)
        if isinstance(wanted, Conflict):
            message = "your uncommitted edits conflict with the result"
            raise Refused(message, details=wanted.paths, hint=_PUT_EDITS_AWAY)
        return wanted

    def _check_nothing_vanishes(self, work: WorkState, old: str, head: str, allowed: str) -> None:
        """Refuse if `head` would swallow uncommitted edits that the tree `allowed` lacks."""
        objects = self.repo.objects
        lost = self.worktree.absorbed(work, old, objects.tree(head))
        sides = (lost.index, lost.files) if lost else ()
        if any(objects.merge(old, allowed, side) != allowed for side in sides):
            raise Refused(
                "some of your uncommitted edits match that commit, and would vanish in it",
                details=sorted(
                    {path for side in sides for path in objects.changed_paths(old, side)}
                ),
                hint=_PUT_EDITS_AWAY,
            )

    def _finish(
        self,
        plan: Rewrite,
        build: Build,
        pending: Pending | None,
        resolved: str,
        result: RewriteResult,
    ) -> RewriteResult:
        """End a fully built rewrite: log it for `undo`, and move files and branches."""
        repo, end = self.repo, end_of(plan, build)
        followed = follow(repo, self.memory, plan, build, dry_run=self.dry_run)
        given = handed_over(plan, build)
        moves = given | followed.moves
        entry, notes = self._entry(plan, build, end, moves), followed.notes
        is_change = not self.dry_run and (end != plan.start or moves)
        trees = folded_tree(repo, plan), repo.objects.tree(end.head)
        if plan.staged and not pending and trees[0] != trees[1]:
            # A hook has changed the edits, and `undo` gives them back as they were committed.
            entry = replace(entry, staged=repo.objects.scratch(trees[1]))

        def record(work: WorkState) -> None:
            if is_change and not plan.staged:
                record_absorbed(repo, self.worktree.absorbed(work, *trees))

        def conclude() -> None:
            repo.move_refs(followed.moves, plan.command)
            entry.remember(self.memory)
            note_shown(repo, plan.shown)

        try:
            with (
                recording(repo, self._undo_log(), entry) if is_change else nullcontext(),
                self._giving_first(given, plan.command),
            ):
                if not pending:
                    move = plan.start, end, plan.replaces, trees, plan.command
                    self.move(*move, on_work=record, stage_first=plan.unstaged)
                elif not self.dry_run:
                    record(pending.work)
                    self.aims.append(end)
                    notes += come_back(repo, pending, resolved, end)
        except KeyboardInterrupt:
            if not self.dry_run and self.has_arrived():
                conclude()
            raise
        if not self.dry_run:
            conclude()
            repo.announce(successors(plan, build) | followed.rewritten)
        others = tuple(
            MovedBranch(branch_name(ref) or "", old, None if self.dry_run else new)
            for ref, (old, new) in moves.items()
        )
        return replace(result, notes=(*result.notes, *notes), others=others)

    @contextmanager
    def _giving_first(self, moves: Mapping[str, BranchMove], command: str) -> Iterator[None]:
        """Move the branches that get a commit, before the block takes it out of the current one.

        A kill in between then leaves the commit on both branches, and never on neither.
        """
        moves = {} if self.dry_run else moves
        self.repo.move_refs(moves, command)
        try:
            yield
        except (StacktoolError, KeyboardInterrupt) as stop:
            if moves and (isinstance(stop, StacktoolError) or not self.has_arrived()):
                self.repo.move_refs({ref: move[::-1] for ref, move in moves.items()}, command)
            raise

    def _check_staged_edits_stay(self, plan: Rewrite, end: Position) -> None:
        """Refuse staged edits that a later commit of the stack would take back again."""
        tree = self.repo.objects.tree(end.head)
        if plan.staged and plan.staged != tree:
            raise Refused(
                "a later commit would undo some of the staged edits",
                details=self.repo.objects.changed_paths(plan.staged, tree),
                hint="Nothing was changed. Amend the last commit that changes those lines, "
                "or run `stacktool amend HEAD`.",
            )

    def _undo_log(self) -> UndoLog:
        """Read the undo log. A damaged one starts anew, with a note to the user."""
        try:
            return read_undo_log(self.repo)
        except Damaged:
            self.progress.notice("The undo log is damaged, so a new one is started.")
            return UndoLog()
