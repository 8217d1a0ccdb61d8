"""`run`: one command on every change, in worktrees of its own.

The clone's lock is only taken to write what `--fix` has made, so a long run holds nothing up.
"""

import json
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from hashlib import sha256
from typing import Literal

from stacktool.errors import StacktoolError
from stacktool.git.checkouts import Checkout, borrow_checkout
from stacktool.git.repository import Repository
from stacktool.policy.verdicts import listing
from stacktool.progress import Progress
from stacktool.read.offline import read_offline_stack
from stacktool.rewrite.editing import Editing
from stacktool.rewrite.engine import Engine
from stacktool.stack.commits import readable, short
from stacktool.stack.model import Change
from stacktool.stack.rewrites import Rewrite, RewriteResult
from stacktool.state_files import Cache
from stacktool.values import Value, field, replace

MAX_PASSES = 2000
_POLL_SECONDS = 0.01

Outcome = Literal["passed", "cached", "failed", "skipped"]


class RunOptions(Value, frozen=True):
    command: Sequence[str]
    jobs: int = 1
    fix: bool = False
    use_cache: bool = True
    dry_run: bool = False


class RanChange(Value, frozen=True):
    outcome: Outcome
    number: int | None
    title: str
    commit: str
    status: int | None = None
    """The command's exit status, if it ran to its end."""
    output: str | None = None
    """Only of a failure."""
    edited: bool = False
    """Whether the command has edited tracked files."""


class RunResult(Value, frozen=True):
    changes: tuple[RanChange, ...]
    """Bottom first."""
    fixed: RewriteResult | None = None


class _Passes(Value):
    passes: dict[str, str] = field(default_factory=dict)
    """By a hash of the tree and the command, the tree that it left. The oldest come first."""


def run(
    reader: Engine, writer: Callable[[], AbstractContextManager[Engine]], options: RunOptions
) -> RunResult:
    """`reader` holds no lock."""
    repo, start = reader.repo, reader.start()
    stack = read_offline_stack(repo, reader.memory, start)
    runs = _Runs(repo, reader.progress, stack.local, options)
    if options.fix or not options.dry_run:
        runs.run_all()
    result = RunResult(tuple(runs.rows))
    try:
        _check_passed(result, options)
        if not options.fix:
            return result
        if runs.new_files:
            names = listing([readable(path) for path in sorted(runs.new_files)], limit=3)
            reader.progress.notice(f"The command made new files, which are left out: {names}.")
        if not any(row.edited for row in runs.rows):
            return result
        plan = _plan_fix(Editing.of(repo.objects, start, stack), runs.trees)
        with writer() as engine:
            engine.check_unmoved(start, hint="Nothing was changed. Run the same command again.")
            return replace(result, fixed=engine.edit(plan))
    except StacktoolError as error:
        error.result = result
        raise


def _plan_fix(editing: Editing, trees: Sequence[str]) -> Rewrite:
    """Each change gets the very tree that the command left, so there is nothing to merge."""
    below = editing.objects.tree(editing.onto)
    for at, (step, tree) in enumerate(zip(editing.steps, trees, strict=True)):
        [(base, old)] = step.patches
        is_same = editing.objects.merge(base, below, old) == tree
        action = step.action if is_same else "amended"
        editing.steps[at], below = replace(step, patches=((below, tree),), action=action), tree
    return editing.plan("run")


def _check_passed(result: RunResult, options: RunOptions) -> None:
    if row := next((row for row in result.changes if row.outcome == "failed"), None):
        name = f"#{row.number}" if row.number else short(row.commit)
        goto = f"`stacktool goto {row.number or name}` takes you there."
        raise StacktoolError(
            f'`{shlex.join(options.command)}` fails on {name} "{row.title}", '
            f"with status {row.status}",
            hint=f"Nothing was changed. {goto}" if options.fix else goto,
        )


class _Runs:
    """Bottom first. A failure stops what runs above it, and lets what runs below it finish."""

    def __init__(
        self, repo: Repository, progress: Progress, changes: Sequence[Change], options: RunOptions
    ) -> None:
        self._repo, self._progress, self._options = repo, progress, options
        self.rows = [
            RanChange("skipped", c.link.number, c.commit.title, c.commit.sha) for c in changes
        ]
        self.trees = [change.commit.tree for change in changes]
        """As the command has left each."""
        self.new_files: set[str] = set()
        self._waiting: list[int] = []
        self._running: dict[int, Checkout] = {}
        self._idle: list[Checkout] = []
        passes = self._cache().value.passes if options.use_cache else {}
        for at, tree in enumerate(self.trees):
            left = passes.get(self._key(tree))
            # A tree with fixes is in no commit, and `git gc` may have taken it.
            if left == tree or (left and not options.fix):
                self.rows[at] = replace(self.rows[at], outcome="cached", edited=left != tree)
            else:
                self._waiting.append(at)

    def run_all(self) -> None:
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
        self._progress.step(f"Running on {at + 1} of {len(self.rows)}: {self.rows[at].title}")
        checkout.switch(self.rows[at].commit)
        checkout.start(self._options.command)
        self._running[at] = checkout

    def _finish(self, at: int, checkout: Checkout, status: int) -> None:
        row, tree = self.rows[at], self._repo.objects.tree(self.rows[at].commit)
        self.trees[at] = left = checkout.tree()
        self.rows[at] = replace(row, status=status, edited=left != tree)
        if status and self._options.fix and left != tree and row.status is None:
            # Some formatters fail to say that they have edited. A second run tells.
            checkout.start(self._options.command)
            return
        self._idle.append(self._running.pop(at))
        if not status:
            self.rows[at] = replace(self.rows[at], outcome="passed")
            self.new_files.update(checkout.untracked() if self._options.fix else ())
            self._remember(tree, None if row.status else left)
            return
        self.rows[at] = replace(self.rows[at], outcome="failed", output=checkout.output())
        self._remember(tree, None)
        self._waiting.clear()
        for above in [other for other in self._running if other > at]:
            self._running.pop(above).stop()

    def _remember(self, tree: str, left: str | None) -> None:
        """At once, so that it outlasts Ctrl-C, and beside what another run has saved."""
        cache = self._cache()
        passes = cache.value.passes
        passes.pop(self._key(tree), None)
        if left:
            passes[self._key(tree)] = left
        cache.value.passes = dict([*passes.items()][-MAX_PASSES:])
        cache.offer()

    def _cache(self) -> Cache[_Passes]:
        return Cache(self._repo.state_dir / "passes.json", _Passes)

    def _key(self, tree: str) -> str:
        return sha256(json.dumps([tree, *self._options.command]).encode()).hexdigest()
