"""Locates a pull request in git: its patch, the change below it and its trunk.

Anyone who can push can write a record, so a record only says where to look. The patch is trusted
when its base is also the merge base with what reviewers compared it to.
"""

from collections.abc import Mapping, Sequence

from stacktool.stack.branches import branches_of
from stacktool.stack.commits import Commit, short
from stacktool.stack.graph import Graph
from stacktool.stack.links import NumberOf, read_link
from stacktool.stack.model import Submitted
from stacktool.stack.pulls import PullRequest
from stacktool.stack.revisions import Record, Revision, layout_of, read_revisions
from stacktool.stack.slots import Slot, is_parking
from stacktool.values import Value, field, replace


def pull_from(
    branch: str, pulls: Mapping[int, PullRequest], fork: str | None = None
) -> PullRequest | None:
    """Return the open pull request whose head is `branch`, or else the newest, if there is any."""
    found = [pull for pull in pulls.values() if (pull.head, pull.fork) == (branch, fork)]
    return max(found, key=lambda pull: (pull.is_open, pull.number), default=None)


class Locator(Value, frozen=True):
    """Works out where pull requests stand, from the commit graph and the tips of the branches."""

    graph: Graph
    trunk: str
    branches: Mapping[str, str]
    """The tip of each branch that was read, and of trunk, by name."""
    pulls: Mapping[int, PullRequest]
    number_of: NumberOf
    former_names: frozenset[str] = frozenset()
    """Branches that are gone, and whose place trunk has taken."""
    _revisions: dict[int, list[Revision]] = field(default_factory=dict)
    _by_head: dict[tuple[str, str | None], PullRequest | None] = field(default_factory=dict)

    def _from(self, branch: str, fork: str | None = None) -> PullRequest | None:
        """Return what `pull_from` does. Each step down a stack asks, so it is looked up once."""
        if (branch, fork) not in self._by_head:
            self._by_head[branch, fork] = pull_from(branch, self.pulls, fork)
        return self._by_head[branch, fork]

    def revisions(self, pull: PullRequest) -> list[Revision]:
        """Return the revisions of a pull request, oldest first. They are read only once."""
        if pull.number not in self._revisions:
            self._revisions[pull.number] = self._read_revisions(pull)
        return self._revisions[pull.number]

    def _read_revisions(self, pull: PullRequest) -> list[Revision]:
        """Read a pull request's revisions from the graph, down to where its base branches begin."""
        targets = [self._tip_in_graph(pull.base), self._own_branch_tip(pull, "base")]
        if former := self.pulls.get(self._former_below(pull) or 0):
            tip = branches_of(former).tip(self.branches)
            targets.append(tip if tip in self.graph else None)
        head = branches_of(pull).tip(self.branches)
        if not branches_of(pull).starts_at_orig:
            return read_revisions(self.graph, pull.head, head, targets)
        orig = self._own_branch_tip(pull, "orig")
        title = "" if pull.is_open else pull.title
        own = self.graph[orig] if orig else None
        return read_revisions(self.graph, pull.head, head, targets, own, title)

    def record(self, pull: PullRequest) -> Record | None:
        """Return the newest record among a pull request's revisions, if any has one."""
        revisions = self.revisions(pull)
        return revisions[-1].record if revisions else None

    def trunk_of(self, pull: PullRequest) -> str | None:
        """Return the trunk that a pull request is headed for, or None if nothing names one."""
        named = self._named_trunk(pull)
        return self.trunk if named in self.former_names else named

    def bottom(self, pull: PullRequest) -> PullRequest:
        """Return the lowest pull request below `pull` through branches of ours, or `pull`."""
        seen = {pull.number}
        while True:
            record = self.record(pull)
            branch = record.below if record and not self._is_ours(pull.base, "head") else pull.base
            lower = self._from(branch) if branch and self._is_ours(pull.base) else None
            if not lower or lower.number in seen:
                return pull
            if record and not (lower.is_open and branches_of(lower).slot):
                return pull
            seen.add(lower.number)
            pull = lower

    def _is_ours(self, branch: str, role: str | None = None) -> bool:
        """Return whether `branch` is in a slot, with `role` if given, or is an imported branch."""
        source = self._from(branch) if branch != self.trunk else None
        return bool(Slot.of(branch, role) or (source and branches_of(source).takes_submits))

    def _named_trunk(self, pull: PullRequest) -> str | None:
        """Return the branch that the stack's bottom targets, or else the recorded trunk.

        The base outranks a record, since the server moves it when trunk is renamed or deleted. None
        if it targets one of stacktool's branches and there is no record.
        """
        bottom = self.bottom(pull)
        record = self.record(bottom)
        if not self._is_ours(bottom.base) and not (record and record.below == bottom.base):
            return bottom.base
        record = record or self.record(pull)
        return record.trunk if record else None

    def below(self, pull: PullRequest) -> int | str | None:
        """Return the number or the head branch of the change below `pull`, or None for trunk."""
        revisions = self.revisions(pull)
        if not revisions:
            return None
        latest = revisions[-1]
        own, target = branches_of(pull).in_slot, Slot.of(pull.base)
        is_on_own_branch = is_parking(pull.base) or pull.base in own
        if pull.base != self.trunk and not is_on_own_branch:
            return target.head if target else pull.base
        if is_parking(pull.base) and not latest.record and not own:
            return self._parked_from(pull)
        former = None if latest.record else self._former_below(pull)
        if self.graph.on_trunk(latest.base):
            # Until the former change below has been read, its revisions pass for this one's.
            return former if former not in self.pulls else None
        if former:
            return former
        if self._own_branch_tip(pull, "base") and (
            parent := self._parent_of_orig(pull, latest.base)
        ):
            if self.graph.on_trunk(parent.sha):
                return None
            if number := read_link(parent.message, self.number_of).number:
                return number
        return latest.record.below if latest.record else None

    def locate(self, pull: PullRequest) -> Submitted:
        """Return the forge's half of this pull request's change, not yet marked as landed."""
        head, revisions = branches_of(pull).tip(self.branches), self.revisions(pull)
        named = self.below(pull)
        below = self.pulls.get(named) if isinstance(named, int) else None
        if isinstance(named, str):
            fork = None if named == pull.base else pull.fork
            below = self._from(named, fork) or self._from(named)
        base, base_problem = (
            self._trusted_base(pull, revisions, below) if revisions else (head, None)
        )
        if named and not below:
            base_problem = f"It is stacked on {named}, which has no pull request."
        orig = self._own_branch_tip(pull, "orig")
        record = revisions[-1].record if revisions else None
        if record and self.trunk_of(pull) == self.trunk:
            record = replace(record, trunk=self.trunk)
        first = revisions[0].commit if revisions else self.graph[head]
        return Submitted(
            pull=pull,
            head=head,
            base=base,
            below=below.number if below else None,
            layout=layout_of(revisions, has_base_branch=bool(self._own_branch_tip(pull, "base"))),
            author=(self.graph[orig] if orig else first).readable_author,
            record=record,
            orig=self.graph[orig] if orig else None,
            base_problem=base_problem,
            base_is_on_trunk=self.graph.on_trunk(base),
            below_branch=below.head if below else str(named) if named else None,
            revisions=tuple(revisions),
        )

    def _trusted_base(
        self, pull: PullRequest, revisions: Sequence[Revision], below: PullRequest | None
    ) -> tuple[str, str | None]:
        """Return the commit that the patch is measured from, and any reason not to trust it."""
        latest = revisions[-1]
        if not below and (lost := self._lost_merge_base(pull, latest.sha)):
            return latest.base, f"It is based on {lost.label}, which {self.trunk} no longer has."
        compared = self._tip_in_graph(pull.base)
        was_retargeted = pull.base == self.trunk and not self.graph.on_trunk(latest.base)
        if was_retargeted or not compared:
            own = self._own_branch_tip(pull, "base")
            if own and self.graph.reaches(own, latest.base):
                compared = own
            elif below and branches_of(below).tip(self.branches) in self.graph:
                compared = branches_of(below).tip(self.branches)
        shown = self.graph.merge_bases(latest.sha, compared) if compared else []
        if len(shown) != 1:
            return latest.base, f"It has no single merge base with {pull.base}."
        if latest.record and self.graph.tree(shown[0]) != self.graph.tree(latest.base):
            return latest.base, (
                f"It records {short(latest.base)} as its base, "
                f"but reviewers saw its diff against {short(shown[0])}."
            )
        return shown[0], None

    def _lost_merge_base(self, pull: PullRequest, head: str) -> Commit | None:
        """Return the commit that a bottom change was submitted on, if trunk has lost it since."""
        orig = self._own_branch_tip(pull, "orig")
        parents = self.graph[orig].parents if orig else ()
        merge_base = next((sha for sha in parents if self.graph.reaches(head, sha)), None)
        return (
            self.graph[merge_base] if merge_base and not self.graph.on_trunk(merge_base) else None
        )

    def _former_below(self, pull: PullRequest) -> int | None:
        """Return what a change of `ghstack --direct` stood on before GitHub retargeted it to trunk.

        It has neither a record nor a `base` branch, so only the parent of its `orig` still tells.
        None for any other change, or if that parent is on trunk or names no pull request.
        """
        orig = self._own_branch_tip(pull, "orig")
        if not (orig and branches_of(pull).starts_at_orig):
            return None
        if pull.base != self.trunk or self._own_branch_tip(pull, "base"):
            return None
        parent = next((sha for sha in self.graph[orig].parents if sha in self.graph), None)
        if not parent or self.graph.on_trunk(parent):
            return None
        return read_link(self.graph[parent].message, self.number_of).number

    def _parked_from(self, pull: PullRequest) -> int | None:
        """Return the pull request whose head was copied as the parked base of `pull`.

        No record is pushed to a fork or a protected branch, so only that copy tells what it stood
        on. The copy's own record decides, or else a slot's head with its tree or fingerprint. None
        if the copy is not in the graph, or nothing matches.
        """
        if not (sha := self._tip_in_graph(pull.base)):
            return None
        copy = self.graph[sha]
        if record := Record.parse(copy.message):
            named = self._from(record.head)
            return named.number if named else None
        for other in (one for one in self.pulls.values() if branches_of(one).slot):
            tip = branches_of(other).tip(self.branches)
            if tip not in self.graph:
                continue
            if self.graph.tree(tip) == copy.tree or self.graph[tip].fingerprint == copy.fingerprint:
                return other.number
        return None

    def _parent_of_orig(self, pull: PullRequest, base: str) -> Commit | None:
        """Return the parent of the author's own commit, if it has the same tree as `base`."""
        orig = self._own_branch_tip(pull, "orig")
        parents = self.graph[orig].parents if orig else ()
        if len(parents) == 1 and parents[0] in self.graph:
            parent = self.graph[parents[0]]
            return parent if parent.tree == self.graph.tree(base) else None
        return None

    def _own_branch_tip(self, pull: PullRequest, role: str) -> str | None:
        """Return the tip of the slot's `base` or `orig` branch, as `role` says, if it exists."""
        slot = branches_of(pull).slot
        return self._tip_in_graph(f"{slot}/{role}") if slot else None

    def _tip_in_graph(self, branch: str) -> str | None:
        """Return the tip of `branch`, if the branch was read and that commit is in the graph."""
        tip = self.branches.get(branch)
        return tip if tip and tip in self.graph else None
