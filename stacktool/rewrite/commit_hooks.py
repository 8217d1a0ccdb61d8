"""Runs `pre-commit` and `commit-msg` on a commit that is being built, as `git commit --amend` does.

Hooks need the user's own worktree, because they use its ignored files, such as `node_modules`. So
while they run, the user's uncommitted work is set aside, `HEAD` is the commit as it was before the
edit, and the index and the files hold exactly what is about to be committed. Afterwards everything
is put back, whatever the hooks have said.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from stacktool.git import heads
from stacktool.git.file_writer import WorkState
from stacktool.git.hooks import HookRefused
from stacktool.git.objects import Conflict
from stacktool.git.repository import Repository
from stacktool.git.worktree import Worktree
from stacktool.policy.verdicts import listing
from stacktool.progress import Progress
from stacktool.rewrite.building import draft_of, own_patch
from stacktool.rewrite.checkpoint import Checkpoint, writing_files
from stacktool.stack import trailers
from stacktool.stack.commits import Commit, decode, encode, readable, short
from stacktool.stack.links import own_trailers
from stacktool.stack.rewrites import Build, Position, Rewrite, Step
from stacktool.values import Value, replace
from stacktool.workspace.pending import ending, read_pending

_EVENTS = ("pre-commit", "commit-msg")


def has_commit_hooks(repo: Repository, plan: Rewrite) -> bool:
    """Return whether any commit of this plan has a `pre-commit` or `commit-msg` hook to pass."""
    is_due = plan.verify and any(map(plan.is_authored, plan.steps))
    return is_due and any(map(repo.hooks.will_run, _EVENTS))


class CommitHooks(Value, frozen=True):
    """Runs the commit hooks for the steps of one plan."""

    repo: Repository
    plan: Rewrite
    progress: Progress

    def check(self, step: Step, build: Build) -> tuple[Step, Build]:
        """Run the hooks on a commit that is about to be written, or raise their refusal.

        Returns the step and the build with the message and the tree that the hooks have left.
        """
        repo, objects = self.repo, self.repo.objects
        if not self.plan.is_authored(step):
            return step, build
        draft = draft_of(objects, step)
        self.progress.step(f'Running the hooks for "{draft.title}"')
        with self._checked_out(self._before_edit(step, build), build.tree):
            self._run("pre-commit", draft)
            # As under git, only what `pre-commit` has staged goes into the commit.
            tree = Worktree(repo).staged_tree()
            message = self._checked_message(draft)
        if message != draft.message:
            step = replace(step, message=message)
        return step, replace(build, tree=tree)

    def _before_edit(self, step: Step, build: Build) -> str:
        """Return the commit to put `HEAD` on, so that `git diff --cached` shows the user's edit.

        If the old commit does not fit on its new parent, the hooks are shown the whole change.
        """
        objects = self.repo.objects
        source = objects.commit(step.source)
        if not step.is_local:
            return build.tip
        if source.parents == (build.tip,):
            return source.sha
        base, old = own_patch(objects, source)
        tree = objects.merge(base, objects.tree(build.tip), old)
        return build.tip if isinstance(tree, Conflict) else objects.draft(source, tree, [build.tip])

    def _checked_message(self, draft: Commit) -> str:
        """Run the `commit-msg` hook, and return the message that it leaves, with our trailers."""
        if not self.repo.hooks.will_run("commit-msg"):
            return draft.message
        path = self.repo.git_dir / "COMMIT_EDITMSG"
        path.write_bytes(encode(draft.message))
        self._run("commit-msg", draft, path)
        message = decode(path.read_bytes())
        if message == draft.message:
            return message
        if not (message := self.repo.git.run("stripspace", stdin=message)):
            raise self._refusal(f'the commit-msg hook left "{draft.title}" without a message')
        # A hook that writes a whole new message must not part the commit from its pull request.
        kept = own_trailers(message)
        lost = [pair for pair in own_trailers(draft.message) if pair not in kept]
        return trailers.append(f"{message}\n", lost)

    def _run(self, event: str, draft: Commit, *paths: Path) -> None:
        """Run the hooks of one event for a commit, and raise if one refuses."""
        env = {"GIT_INDEX_FILE": str(self.repo.git_dir / "index"), "GIT_EDITOR": ":"}
        if not self.repo.hooks.run(event, *map(str, paths), env=env | draft.author.env("AUTHOR")):
            raise self._refusal(f'the {event} hook refused "{draft.title}"')

    def _refusal(self, message: str) -> HookRefused:
        """Return the error for a hook's refusal, with the ways to go on."""
        again = "try again"
        if read_pending(self.repo):
            again = f"run `{ending(self.plan.command, 'continue')}`"
        return HookRefused(
            message,
            hint=f"No commit was changed. Fix what it reports and {again}, "
            "or skip the hooks with `--no-verify`.",
        )

    @contextmanager
    def _checked_out(self, head: str, tree: str) -> Iterator[None]:
        """Put `HEAD` on `head`, and `tree` in the index and the files, until the block ends."""
        repo, worktree = self.repo, Worktree(self.repo)
        here, shown, pending = heads.place(repo), WorkState(tree, tree), read_pending(repo)
        there = here.for_git if head == here.head else Position(None, head)
        failure: BaseException | None = None
        with ExitStack() as whole, ExitStack() as locked:
            writer = locked.enter_context(worktree.writer())
            found = writer.work
            point = Checkpoint(here, found, (shown,), there, earlier=pending, is_for_hooks=True)
            whole.enter_context(writing_files(repo, writer, point))
            if found != shown:
                writer.write(shown)
            heads.set_head_for_hooks(repo, here, there)
            # The hooks may stage files.
            locked.close()
            try:
                yield
            except (HookRefused, KeyboardInterrupt) as error:
                # Raise this later: going back to the checkpoint is only for a failed write.
                failure = error
                # Ctrl-C also reaches the git processes that read and write objects.
                repo.objects.close()
            with repo.index.locked():
                self._put_back(found, tree, is_refused=failure is not None)
            heads.set_head_for_hooks(repo, there, here)
        if failure:
            raise failure

    def _put_back(self, found: WorkState, shown: str, *, is_refused: bool) -> None:
        """Restore the user's work, with those edits of the hooks that no commit takes."""
        worktree, objects = Worktree(self.repo), self.repo.objects
        left = worktree.snapshot()
        # An editor may have saved one of the user's files that this commit does not have yet.
        absent = worktree.added(left.files, found.files)
        saved = {path for path in absent if os.path.lexists(self.repo.root / path)}
        if saved:
            left = replace(left, files=worktree.files(saved))
        # A file that a hook has added may be an untracked one of the user's, so it always stays.
        added = worktree.added(shown, left.index) - worktree.added(shown, found.files)
        index, files = (
            objects.trees.with_paths_of(tree, left.index, added)
            for tree in (found.index, found.files)
        )
        if is_refused and isinstance(staged := objects.merge(shown, index, left.index), str):
            index = staged
        base = objects.trees.with_paths_of(shown, left.index, added) if is_refused else left.index
        wanted = WorkState(index, self._with_edits(files, base, left.files))
        if wanted != left or saved:
            with worktree.writer(saved) as writer:
                writer.write(wanted)
        if is_refused and (paths := objects.changed_paths(found.files, wanted.files)):
            self.progress.notice(f"The hook has edited {_names(paths)}. `git status` shows that.")

    def _with_edits(self, files: str, base: str, edited: str) -> str:
        """Apply edits to the user's files. Those that conflict are kept in a commit instead."""
        objects = self.repo.objects
        merged = objects.merge(base, files, edited)
        if not isinstance(merged, Conflict):
            return merged
        commit = objects.scratch(edited, objects.scratch(base), message="Edits made by a hook")
        self.progress.notice(
            f"The hook's edits to {_names(list(merged.paths))} conflict with your files, "
            f"which stay as they were. `git show {short(commit)}` shows those edits."
        )
        return objects.trees.with_paths_of(merged.tree, files, merged.paths)


def _names(paths: list[str]) -> str:
    """List a few paths for a message."""
    return listing([readable(path) for path in paths], limit=3)
