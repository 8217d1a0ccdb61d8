"""Finds the trunk that a stack's pull requests name.

The branch that they name may be gone, or may be no trunk at all: the head of another pull request
is as likely a change that someone stacked on by hand. A stack without an open pull request is
judged by its commits and its local branch, in `read/trunk_evidence.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from shlex import quote

from stacktool.errors import Refused, UsageError
from stacktool.forge.protocol import Query
from stacktool.git import heads
from stacktool.read.queries import no_trunk, with_imports
from stacktool.stack.branches import BranchUse, branches_of
from stacktool.stack.limits import MAX_CHANGES
from stacktool.stack.locating import Locator, pull_from
from stacktool.stack.model import AmbiguousTrunk
from stacktool.stack.pulls import PullRequest, View
from stacktool.stack.slots import Slot
from stacktool.stack.trunk_evidence import is_named_like_a_trunk
from stacktool.values import Value, replace
from stacktool.workspace.context import Context


class _Target(Value, frozen=True):
    """A branch that a pull request targets, and that may be a trunk or the head of another."""

    tip: str | None
    pull: PullRequest | None
    """The pull request whose head it is."""
    use: BranchUse | None
    """What the forge uses it for. That is read only if it has a pull request."""


@dataclass(slots=True)
class TrunkFinder:
    """Works out a stack's trunk during one reading, and keeps what it learns between requests."""

    context: Context
    base: str | None
    """The trunk that the command was given, as with `--base`."""
    presumed: str | None = None
    """The branch that the local commits were cut from, if that is not the usual trunk."""
    ambiguous: AmbiguousTrunk | None = None
    """Set by `choose` if it passed over a branch that could be a trunk as well."""
    _successors: dict[str, str | None] = field(default_factory=dict)
    """For each branch that turned out to be gone, the one that has taken its place, if known."""
    passed: list[PullRequest] = field(default_factory=list)
    """The pull requests stacked by hand that `choose` went past on its way to trunk, top first."""
    _targets: dict[str, _Target] = field(default_factory=dict)
    """The forge's answer about each branch that might be a trunk."""

    @property
    def fallback(self) -> str | None:
        """The trunk of a stack whose pull requests name none, or None for the default branch."""
        return self.base or self.presumed or self.context.settings.trunk

    def former_names(self, trunk: str) -> frozenset[str]:
        """Return the branches that were found to be gone, and whose place `trunk` has taken."""
        return frozenset(old for old, new in self._successors.items() if new == trunk)

    def read(self, query: Query, ask: Callable[[Query], View]) -> tuple[Query, View]:
        """Send `query` with `ask`, and again with the successor for as long as its trunk is gone.

        Return the query that was asked last, and its answer. It remembers the default branch and
        each successor. Raises if the missing trunk is `--base` or the default branch.
        """
        while True:
            view = with_imports(ask(query), self.context.memory)
            self.context.memory.seen.note_default(view.project.default_branch)
            if view.trunk_tip is not None:
                return query, view
            gone = view.trunk
            if gone in (self.base, view.project.default_branch) or gone in self._successors:
                raise no_trunk(view)
            successor = self.base or self._successor(view)
            earlier = [old for old, new in self._successors.items() if new == gone]
            self._successors |= dict.fromkeys([*earlier, gone], successor)
            query = replace(query, trunk=successor)

    def choose(self, view: View, locator: Locator, top: PullRequest | None) -> str:
        """Return the trunk of the stack that ends at `top`, or raise if that branch is gone."""
        self.passed = []
        own = self._named_by_pulls(view, locator, top) if top else None
        name = own or self.fallback or view.project.default_branch
        if name not in self._successors:
            return name
        if successor := self._successors[name] or self._remembered_successor(top, name):
            self._successors[name] = successor
            return successor
        if not (top and own):
            raise UsageError(
                f"git config stacktool.trunk names {name}, which {view.project.name} does not have",
                hint="Set it to a branch that exists, or run `git config --unset stacktool.trunk`.",
            )
        again = f"stacktool sync --submit --base {quote(view.project.default_branch)}"
        raise UsageError(
            f"#{top.number} is headed for {name}, which {view.project.name} no longer has",
            hint=f"Name its new trunk with `--base`, as in `{again}`.",
        )

    def _named_by_pulls(self, view: View, locator: Locator, top: PullRequest) -> str | None:
        """Return the trunk that `top` leads to, past any branches stacked by hand, or None.

        It sets `ambiguous` if a branch that it passed could be a trunk itself.
        """
        self.ambiguous = None
        pull, passed = top, {top.number}
        while (trunk := locator.trunk_of(pull)) and (
            lower := self._stacked_on(view, locator, pull, trunk)
        ):
            if lower.number in passed:
                break
            if not self.base and self._may_be_trunk(locator, pull, lower):
                self.ambiguous = self.ambiguous or AmbiguousTrunk(locator.bottom(pull), lower)
            passed.add(lower.number)
            self.passed.append(lower)
            pull = lower
        return trunk

    def _stacked_on(
        self, view: View, locator: Locator, pull: PullRequest, branch: str
    ) -> PullRequest | None:
        """Return the pull request whose head is `branch`, unless that is known to be a trunk.

        None too if there is none. The forge is asked once for each branch.
        """
        named = (view.project.default_branch, self.base, self.context.settings.trunk)
        if branch in named:
            return None
        if branch not in self._targets:
            # A second pull request below suggests a long line of them.
            is_deep = len(self.passed) == 1
            self._read_targets({branch, *(self._branches_beneath(locator) if is_deep else ())})
        lower, use = self._targets[branch].pull, self._targets[branch].use
        if not (lower and use) or use.is_protected:
            return None
        if not lower.is_open and (is_named_like_a_trunk(branch) or not self._head_tip(lower)):
            return None
        is_alive = lower.is_open or self._head_tip(lower) != lower.head_sha
        return None if is_alive and self._was_submitted_for(locator, pull, branch) else lower

    def _read_targets(self, branches: set[str]) -> None:
        """Ask the forge about all these branches at once."""
        forge, names = self.context.forge, frozenset(branches - self._targets.keys())
        view = forge.read(Query(branches=names, heads=names, open_heads=names))
        pulls = {name: pull for name in names if (pull := pull_from(name, view.pulls))}
        uses = forge.branch_uses(pulls.keys()) if pulls else {}
        for name in names:
            self._targets[name] = _Target(view.branches.get(name), pulls.get(name), uses.get(name))

    def _branches_beneath(self, locator: Locator) -> list[str]:
        """Return the remote's ordinary branches that end at a commit of the stack.

        Those are likely to be the heads further down, each of which would else take a request.
        """
        graph, tips = locator.graph, self.context.transport.branch_tips().items()
        found = (name for name, tip in tips if tip in graph and not graph.on_trunk(tip))
        return [name for name in found if not Slot.of(name)][:MAX_CHANGES]

    def _head_tip(self, pull: PullRequest) -> str | None:
        """Return where the head branch of `pull` is now, or None if it has been deleted."""
        return self._targets[pull.head].tip

    def _may_be_trunk(self, locator: Locator, pull: PullRequest, lower: PullRequest) -> bool:
        """Return whether the head branch of `lower`, which `pull` targets, could also be a trunk.

        The branch of a merged or closed pull request cannot, unless it has served as one.
        """
        branch, use = lower.head, self._targets[lower.head].use
        return (
            lower.is_open
            or self._head_tip(lower) != lower.head_sha
            or self._was_submitted_for(locator, pull, branch)
            or bool(use and use.has_taken_merges)
        )

    def _was_submitted_for(self, locator: Locator, pull: PullRequest, branch: str) -> bool:
        """Return whether the stack of `pull` was submitted with `branch` as its trunk.

        A plain first revision has no record, so the base that it was opened with stands in for one.
        """
        bottom = locator.bottom(pull)
        if any(record and record.trunk == branch for record in map(locator.record, (pull, bottom))):
            return True
        is_plain = branches_of(bottom).made_by_submit and not locator.record(bottom)
        return is_plain and not self.context.forge.past.of_pull(bottom.number).was_retargeted

    def _successor(self, view: View) -> str | None:
        """Return the branch that has taken the place of the view's missing trunk, if one has.

        That is its new name, the default branch if it was once the default, or the base that its
        own pull request was merged into. It asks the forge.
        """
        forge, gone = self.context.forge, view.trunk
        if renamed := forge.past.new_name(gone):
            return renamed
        if gone in former_defaults(self.context):
            return view.project.default_branch
        merged = pull_from(gone, forge.read(Query(heads=frozenset({gone}))).pulls)
        return merged.base if merged and merged.state == "merged" else None

    def _remembered_successor(self, top: PullRequest | None, gone: str) -> str | None:
        """Return the trunk that an earlier command used for `top` in place of `gone`, if any."""
        trunk = self.context.memory.seen.pull(top.number).trunk if top else ""
        return trunk if trunk and trunk != gone and trunk not in self._successors else None


def guess_tip(context: Context, trunk: str | None) -> str | None:
    """Return the clone's copy of the tip of `trunk`, or of the usual trunk, without any request.

    None if the clone has no copy.
    """
    name = trunk or context.settings.trunk or context.memory.seen.default_branch or "HEAD"
    return context.repo.resolve(context.transport.tracking_ref(name))


def former_defaults(context: Context) -> set[str]:
    """Return the branches that this clone has at some time known as the default branch."""
    cloned = heads.remote_head(context.repo, context.transport.name)
    return set(filter(None, [cloned, *context.memory.seen.former_defaults]))


def check_base(base: str | None, trunk: str, pull: PullRequest) -> None:
    """Refuse a `--base` that differs from the trunk that the open pull request `pull` targets."""
    if base not in (None, trunk):
        raise Refused(
            f"#{pull.number} is headed for {trunk}, and not for {base}",
            hint="Leave out `--base`. To take its commits there as new pull requests, run "
            "`stacktool cherry-pick` on a branch of that trunk, and then `stacktool unlink`.",
        )


def ambiguous_trunk_error(ambiguous: AmbiguousTrunk, command: str, trunk: str) -> Refused:
    """Return the refusal that asks whether a targeted branch is a trunk or a change below.

    `command` is the one that was run, without `--base`.
    """
    pull, lower = ambiguous.pull, ambiguous.lower
    into, past = (f"{command} --base {quote(name)}" for name in (lower.head, trunk))
    goes = f"takes both to {trunk}" if lower.is_open else f"takes it to {trunk}"
    return Refused(
        f"#{pull.number} targets {lower.head}, "
        f"the branch of the {lower.state} pull request #{lower.number}",
        details=[
            f"If {lower.head} is a trunk, `{into}` keeps it there.",
            f"If #{pull.number} is stacked on #{lower.number}, `{past}` {goes}.",
        ],
        hint="Run one of these. A protected branch always counts as a trunk.",
        command=past,
    )
