"""`run`: one command on every change, in worktrees of its own.

The worktree's lock is only taken to write what `--fix` has made, so a long run holds nothing up.
"""

import json
import os
import re
import shlex
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from hashlib import sha256
from pathlib import Path
from typing import Literal

from stacktool.errors import StacktoolError
from stacktool.git.repository import Repository
from stacktool.git.run_checkouts import Checkout, borrow_checkout
from stacktool.git.worktree import Worktree
from stacktool.policy.verdicts import listing
from stacktool.progress import Progress
from stacktool.read.offline import read_offline_stack
from stacktool.rewrite.edit_list import EditList
from stacktool.rewrite.editor import Editor
from stacktool.stack.commits import Commit, readable, short
from stacktool.stack.links import without_link
from stacktool.stack.model import Change
from stacktool.stack.rewrites import Rewrite, RewriteResult
from stacktool.state_files import Cache
from stacktool.values import Value, field, replace

MAX_PASSES = 2000
_POLL_SECONDS = 0.01
_SHELL_WORD = re.compile(r"""(?:>\s*)?[^\s;&|()<>="']+""")

Outcome = Literal["passed", "cached", "failed", "skipped"]


class RunOptions(Value, frozen=True):
    command: Sequence[str]
    jobs: int = 1
    fix: bool = False
    use_cache: bool = True
    dry_run: bool = False
    keep_ignored: bool = False


class RanChange(Value, frozen=True):
    outcome: Outcome
    number: int | None
    title: str
    commit: str
    status: int | None = None
    """The command's exit status, if it ran to its end."""
    output: str | None = None
    """What the command printed, if it failed."""
    edited: bool = False
    """Whether the command has edited tracked files or, under `--fix`, has added one."""


class RunResult(Value, frozen=True):
    changes: tuple[RanChange, ...]
    """Bottom first."""
    fixed: RewriteResult | None = None


class _Passes(Value):
    passes: dict[str, str] = field(default_factory=dict)
    """By a hash of the change and the command, the tree that it left. The oldest come first."""


def run(
    reader: Editor, writer: Callable[[], AbstractContextManager[Editor]], options: RunOptions
) -> RunResult:
    """Run a command on each change of the stack, and with `--fix` commit what it edits.

    `reader` holds no lock. `writer` takes the worktree's, and is called only to commit fixes. A
    change that has passed before is not run again, if the cache is on. A failure raises, with the
    result so far.
    """
    repo, start = reader.repo, reader.start()
    stack = read_offline_stack(repo, reader.memory, start)
    runs = _Runs(repo, reader.progress, stack.local, options)
    if options.fix or not options.dry_run:
        runs.run_all()
    result = RunResult(tuple(runs.rows))
    try:
        _check_passed(result, options)
        if not (options.fix and any(row.edited for row in runs.rows)):
            return result
        if runs.new_files:
            names = listing([readable(path) for path in sorted(runs.new_files)], limit=3)
            reader.progress.notice(f"The command has made new files, which are taken in: {names}.")
        plan = _plan_fix(EditList.of(repo.objects, start, stack, reader.memory), runs.trees)
        with writer() as editor:
            editor.check_unmoved(start, hint="Nothing was changed. Run the same command again.")
            return replace(result, fixed=editor.edit(plan))
    except StacktoolError as error:
        error.result = result
        raise


def _plan_fix(editing: EditList, trees: Sequence[str]) -> Rewrite:
    """Plan the rewrite that gives each change the very tree that the command left for it."""
    below = editing.objects.tree(editing.onto)
    for at, (step, tree) in enumerate(zip(editing.steps, trees, strict=True)):
        [(base, old)] = step.patches
        is_same = editing.objects.merge(base, below, old) == tree
        action = step.action if is_same else "amended"
        editing.steps[at], below = replace(step, patches=((below, tree),), action=action), tree
    return editing.plan("run")


def _check_passed(result: RunResult, options: RunOptions) -> None:
    """Raise an error that names the lowest change on which the command failed, if any."""
    if row := next((row for row in result.changes if row.outcome == "failed"), None):
        name = f"#{row.number}" if row.number else short(row.commit)
        goto = f"`stacktool goto {row.number or name}` takes you there."
        raise StacktoolError(
            f'`{shlex.join(options.command)}` fails on {name} "{row.title}", '
            f"with status {row.status}",
            hint=f"Nothing was changed. {goto}" if options.fix else goto,
        )


class _Runs:
    """The runs of one command on the changes of a stack, bottom first and in parallel.

    A failure stops what runs above it, and lets what runs below it finish.
    """

    def __init__(
        self, repo: Repository, progress: Progress, changes: Sequence[Change], options: RunOptions
    ) -> None:
        self._repo, self._progress, self._options = repo, progress, options
        self.rows = [
            RanChange("skipped", c.link.number, c.commit.title, c.commit.sha) for c in changes
        ]
        self.trees = [change.commit.tree for change in changes]
        """The tree of each change, as the command has left it."""
        self.new_files: set[str] = set()
        scripts = _named_files(options.command)
        self._keys = [_key(change.commit, options, scripts) for change in changes]
        self._empty_submodules: set[str] = set()
        self._waiting: list[int] = []
        self._running: dict[int, Checkout] = {}
        self._idle: list[Checkout] = []
        passes = self._cache().value.passes if options.use_cache else {}
        for at, tree in enumerate(self.trees):
            left = passes.get(self._keys[at])
            # A tree with fixes is in no commit, and `git gc` may have taken it.
            if left == tree or (left and not options.fix):
                self.rows[at] = replace(self.rows[at], outcome="cached", edited=left != tree)
            else:
                self._waiting.append(at)

    def run_all(self) -> None:
        """Run the command on each change that has no cached pass, and wait for the outcomes."""
        with ExitStack() as borrowed:
            while self._waiting or self._running:
                if self._waiting and len(self._running) < self._options.jobs:
                    self._idle = self._idle or [borrowed.enter_context(borrow_checkout(self._repo))]
                    self._start(self._waiting.pop(0), self._idle.pop())
                else:
                    time.sleep(_POLL_SECONDS)
                for at, checkout in sorted(self._running.items()):
                    if at in self._running and (status := checkout.poll()) is not None:
                        self._finish(at, checkout, status)

    def _start(self, at: int, checkout: Checkout) -> None:
        """Check out the change at index `at` in a worktree, and start the command there."""
        self._progress.step(f"Running on {at + 1} of {len(self.rows)}: {self.rows[at].title}")
        empty = checkout.switch(self.rows[at].commit, keep_ignored=self._options.keep_ignored)
        for path in sorted({*empty} - self._empty_submodules):
            self._empty_submodules.add(path)
            self._progress.notice(
                f"The submodule {readable(path)} is empty, as it is in your clone."
            )
        checkout.start(self._options.command)
        self._running[at] = checkout

    def _finish(self, at: int, checkout: Checkout, status: int) -> None:
        """Record the outcome of a run, and on a failure stop the runs above it.

        Under `--fix`, a command that fails after editing files is first given a second run. The
        cache of passes is updated too.
        """
        row, tree = self.rows[at], self._repo.objects.tree(self.rows[at].commit)
        self.trees[at] = left = checkout.tree(with_new_files=self._options.fix)
        self.rows[at] = replace(row, status=status, edited=left != tree)
        if status and self._options.fix and left != tree and row.status is None:
            # Some formatters fail to say that they have edited. A second run tells.
            checkout.start(self._options.command)
            return
        self._idle.append(self._running.pop(at))
        if not status:
            self.rows[at] = replace(self.rows[at], outcome="passed")
            self.new_files |= Worktree(self._repo).added(tree, left) if left != tree else set()
            self._remember(self._keys[at], None if row.status else left)
            return
        self.rows[at] = replace(self.rows[at], outcome="failed", output=checkout.output())
        self._remember(self._keys[at], None)
        self._waiting.clear()
        for above in [other for other in self._running if other > at]:
            self._running.pop(above).stop()

    def _remember(self, key: str, left: str | None) -> None:
        """Save a pass with the tree that it left, or forget the pass if `left` is None.

        The file is read and written at once, so that it outlasts Ctrl-C and keeps other runs'
        passes.
        """
        cache = self._cache()
        passes = cache.value.passes
        passes.pop(key, None)
        if left:
            passes[key] = left
        cache.value.passes = dict([*passes.items()][-MAX_PASSES:])
        cache.offer()

    def _cache(self) -> Cache[_Passes]:
        return Cache(self._repo.state_dir / "passes.json", _Passes)


def _key(commit: Commit, options: RunOptions, scripts: object) -> str:
    """Return the cache key of a pass: a hash of the commit, the command and its scripts.

    The trailers that `submit` writes are left out, since they are no reason to run again.
    """
    author = commit.author.name, commit.author.email
    change = commit.tree, without_link(commit.message).strip(), author
    how = options.command, options.fix, options.keep_ignored
    return sha256(json.dumps([change, how, scripts]).encode()).hexdigest()


def _named_files(command: Sequence[str]) -> list[tuple[str, int, int]]:
    """Return the path, size and time of the programs and absolute paths in a command.

    An argument may be a line of shell. A file that such a line writes to does not count.
    """
    words = {*command, *(word for argument in command for word in _SHELL_WORD.findall(argument))}
    paths = {os.path.expandvars(os.path.expanduser(word)) for word in words}  # noqa: PTH111
    paths |= {shutil.which(word) or "" for word in words if "/" not in word}
    found = []
    for path in filter(Path.is_absolute, map(Path, sorted(paths))):
        # A word may be too long to be a path at all.
        with suppress(OSError):
            found += [(str(path), path.stat().st_size, path.stat().st_mtime_ns)] * path.is_file()
    return found
