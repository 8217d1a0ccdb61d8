"""What reaches trunk has had every check that the sandbox's CI would have run on it.

This goes by the sandbox's workflows at the moment that trunk moves, whether or not their runs show
yet. A run counts if it passed on the tree that the pull request's head has.
"""

import re

from stacktool.sandbox.model import ci
from stacktool.sandbox.model.checks import PASSING
from tools.harness.shown import is_ordinary, named_pull

_SKIPS_CHECKS = {"--ignore-checks", "--admin"}
_BOT_SKIPS_CHECKS = re.compile(r"@\S+ +merge.* (-[fi]|--force|--ignore-current)\b")
_EXCUSES = re.compile(r"unstable_checks|excuse_broken_trunk")


class Checked:
    """Made before a command, and checked after it."""

    def __init__(self, developer, args):
        self._origin, self._login = developer.origin, developer.login
        self._faults = []
        self._listeners = [] if _SKIPS_CHECKS & {*args} else self._origin.site.listeners
        self._listeners.append(self._hear)

    def stop_listening(self):
        with self._origin.site.lock:
            self._listeners.remove(self._hear)

    def check(self):
        assert not self._faults, f"landed before CI had spoken: {self._faults[0]}"

    def _hear(self, happening):
        origin, update = self._origin, happening.subject
        is_ours = happening.event == "push" and happening.actor == self._login
        if not (is_ours and happening.repo is origin and update.old and update.new):
            return
        if update.branch and is_ordinary(update.branch) and not self._is_exempt(update):
            for commit in origin.history.between([update.old], update.new):
                pull = origin.pulls.get(named_pull(commit.message))
                if pull and pull.head != update.branch and len(commit.parents) == 1:
                    paths = origin.history.changed_paths(commit.parents[0], commit.sha)
                    self._faults += self._unchecked(pull, update.branch, paths)

    def _is_exempt(self, update):
        """A batch is judged by its trial, and a person or the policy can excuse a check."""
        origin = self._origin
        was_tried = any(
            run.sha == update.new and run.branch != update.branch for run in origin.runs
        )
        policy = origin.history.files(update.old).get(".github/stacktool.toml", "")
        said = (comment.body for pull in origin.pulls.values() for comment in pull.comments)
        return was_tried or _EXCUSES.search(policy) or any(map(_BOT_SKIPS_CHECKS.search, said))

    def _unchecked(self, pull, trunk, paths):
        origin, tree_of = self._origin, self._origin.history.tree
        tree, files = tree_of(pull.head_sha), origin.history.files(pull.head_sha)
        for workflow in ci.triggered(origin, "pull_request", trunk, lambda: paths):
            own = (
                run for run in origin.runs if (run.workflow, run.pull) == (workflow, pull.number)
            )
            runs = [run for run in own if tree_of(run.sha) == tree]
            ended = [run.conclusion for run in runs if run.conclusion]
            is_due = any(s.workflow is workflow and s.sha == pull.head_sha for s in origin.starting)
            if ended and ended[-1] not in PASSING:
                yield f"#{pull.number}: {workflow.name} has failed"
            elif not ended and (runs or is_due or workflow.path in files):
                yield f"#{pull.number}: {workflow.name} has not reported"
