"""The branches of a pull request, and what stacktool may do with them.

    kind             head                       orig, base and parked
    in a slot        gh/USER/N/head             gh/USER/N/...
    imported         the author's own branch    gh/_pull/N/...
    ordinary         the author's own branch    gh/_pull/N/... (never an `orig`)
    a fork's slot    FORK:gh/USER/N/head        gh/_pull/N/... (never an `orig`)
    a fork's branch  FORK:any branch            gh/_pull/N/... (never an `orig`)

`branches_of` is the only code that tells these kinds apart. All other code asks the `Branches`
value what it needs to know. The base class documents each question, with the answer for a slot.
"""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, ClassVar

from stacktool.stack.pulls import PullRequest
from stacktool.stack.slots import Slot, spare_slot
from stacktool.values import Value

if TYPE_CHECKING:
    from stacktool.stack.revisions import Revision

BY_HAND = (
    "Open the pull request from a copy of that branch, or update the branch with git if you mean "
    "to change it for all who use it."
)
"""The hint for a pull request whose head branch stacktool will not push to."""


class BranchUse(Value, frozen=True):
    """What a branch is used for, and how the server guards it."""

    is_default: bool = False
    is_protected: bool = False
    """A rule covers the branch, if only one against deletion."""
    limits_pushes: bool = False
    """A rule may keep a person with write access from pushing to the branch."""
    pulls_from: tuple[int, ...] = ()
    """The open pull requests that have this branch as their head."""
    pulls_into: tuple[int, ...] = ()
    """The open pull requests that have this branch as their base."""
    has_taken_merges: bool = False
    """A pull request has been merged into the branch."""


class Advice(Value, frozen=True):
    """What a user can do, as the start of a sentence, and the command if there is one."""

    text: str
    command: str | None = None


class Branches(Value, frozen=True):
    """The branches of one pull request. Get one from `branches_of`."""

    pull: PullRequest

    # Where the branches are.

    @property
    def head_here(self) -> str | None:
        """The head branch, or None if it is in a fork and so cannot be a base or be deleted."""
        return self.pull.head

    @property
    def head_slot(self) -> Slot | None:
        """The slot that the head belongs to, in whichever repository has the head.

        None for an ordinary branch.
        """
        return Slot.of(self.pull.head, "head")

    @property
    def slot(self) -> Slot | None:
        """The slot that `submit` keeps for the change in this repository, if it keeps one."""
        return self.head_slot

    @property
    def orig(self) -> str | None:
        """The branch of this repository that holds the author's own commit, if there can be one."""
        return self.slot.orig if self.slot else None

    @property
    def base(self) -> str | None:
        """The branch that `submit` may create as the base of this pull request alone.

        None without a slot.
        """
        return self.slot.base if self.slot else None

    @property
    def in_slot(self) -> tuple[str, ...]:
        """The names of all branches that `submit` or ghstack may have made for the change here."""
        return self.slot.branches if self.slot else ()

    def slot_or_spare(self, prefix: str) -> Slot:
        """Return the slot where the pull request is parked and marked as merged.

        Its branches are those to delete once the change has landed. `prefix` is the team's branch
        prefix, under which a pull request without a slot gets a spare one.
        """
        return self.slot or spare_slot(prefix, self.pull.number)

    def tip(self, tips: Mapping[str, str]) -> str:
        """Return the commit that the head really is at, given the tips of this repository.

        An open pull request shows a push only after a while, so its branch is asked first.
        """
        pull = self.pull
        return tips.get(pull.head, pull.head_sha) if pull.is_open else pull.head_sha

    def branch_tip(self, tips: Mapping[str, str]) -> str | None:
        """Return where the head branch is, even once the pull request is closed. None if gone."""
        return tips.get(self.pull.head)

    stacks_on_trunk: ClassVar[bool] = False
    """Every pull request of the stack targets trunk, and all but the bottom one wait as drafts."""

    # Whose they are.

    only_writers_push: ClassVar[bool] = True
    """Only people with write access can have pushed the head, so CI has run it with secrets."""

    def belongs_to(self, login: str) -> bool:
        """Tell whether `login` owns the change: the slot names them, or else they opened it."""
        slot = Slot.of(self.pull.head, "head")
        return slot.belongs_to(login) if slot else self.pull.author.casefold() == login.casefold()

    def is_submitted_by(self, login: str) -> bool:
        """Tell whether this user's `submit` updates the pull request without `--adopt`."""
        return bool(self.slot) and self.belongs_to(login)

    # What the commits on the head are.

    takes_submits: ClassVar[bool] = True
    """`submit` updates the head from one local commit, and keeps a table in the description."""
    keeps_commits: ClassVar[bool] = False
    """The head's commits are their author's, and may land as they are. They are never replaced."""
    made_by_submit: ClassVar[bool] = True
    """`submit` created the head branch, so all of it is revisions and it is never a trunk."""
    starts_at_orig: ClassVar[bool] = True
    """The `orig` branch tells where the revisions begin, and what the change was submitted on."""
    replaces_other_tables: ClassVar[bool] = False
    """Another tool may have listed the stack in the pull request, and our table takes its place."""

    def has_trusted_base(self, revision: "Revision | None") -> bool:
        """Tell whether `submit` chose the base of a revision. None is one that left the branch."""
        return True

    def may_predate_submit(self, revision: "Revision | None") -> bool:
        """Tell whether a revision may be from before `submit` took the branch over."""
        return False

    # Whether and how the head may be pushed to.

    @property
    def fork_to_push_to(self) -> str | None:
        """The fork that a landing pushes to in order to restack the change, if it does so."""
        return None

    def can_be_pushed(self, fork: str | None) -> bool:
        """Tell whether the head is in reach of a command that pushes here and to `fork`."""
        return self.pull.fork in (None, fork)

    def needs_branch_use(self, *, by_bot: bool) -> bool:
        """Tell whether `why_not_pushable` needs the forge's word on what the head is used for.

        A user's push to a branch that stacktool made is left to the server to judge.
        """
        return by_bot

    def why_not_pushable(
        self,
        use: BranchUse,
        *,
        stack: Collection[PullRequest],
        people: Collection[str],
        by_bot: bool,
    ) -> str | None:
        """Return the reason not to push to the head, as a clause, or None if there is none.

        Anyone can open a pull request from any branch. So its head may be trunk, a release branch
        or the head of a second pull request, and a token that bypasses the server's rules would
        push there all the same. `stack` has the pull requests that the command works on. `people`
        are the bot, and whoever gave it the command.
        """
        branch = self.pull.head
        if use.is_default:
            return f"{branch} is the default branch"
        if why := self._why_protected(use, people):
            return why
        if others := [number for number in use.pulls_from if number != self.pull.number]:
            return f"{branch} is also the head of #{others[0]}"
        return self._why_like_a_trunk(use, stack)

    def _why_protected(self, use: BranchUse, people: Collection[str]) -> str | None:
        """Return the clause that says that a rule keeps `people` from the head, if one does."""
        slot = self.head_slot
        # Whoever submitted the change has pushed to it, whatever rule covers the branch.
        if slot and use.limits_pushes and not any(map(slot.belongs_to, people)):
            return f"{self.pull.head} is protected, and belongs to {slot.user}"
        return None

    def _why_like_a_trunk(self, use: BranchUse, stack: Collection[PullRequest]) -> str | None:
        """Return the clause that says why the head may be a trunk, if it may.

        A submit or an import has said that the branch holds one change, and so is no trunk.
        """
        return None

    # What to tell the user.

    update_verb: ClassVar[str] = "submit"
    """What the author does to update the head."""
    how_to_sign: ClassVar[str] = "run `stacktool submit --force`"
    """How the author replaces unsigned commits, once git is set to sign."""
    fetch_command: ClassVar[str] = "stacktool sync"
    """The command that brings the bot's rebase into the author's clone."""

    def how_to_update(self, viewer: str) -> Advice:
        """Say how `viewer` can update the pull request, after a plain `submit` has refused to."""
        command = "stacktool submit --adopt"
        return Advice(f"Run `{command}` to update it", command)

    def how_to_rebase(self, trunk: str) -> str:
        """Say, as the start of a sentence, how the author puts the change on the tip of trunk."""
        return "Run `stacktool sync`"

    def how_to_mend_base(self, trunk: str) -> str:
        """Say, in a sentence, how the author puts the change on a base that can be trusted."""
        return "Run `stacktool sync`, and submit it again."

    def checkout_note(self, viewer: str, *, is_adopted: bool, is_importing: bool) -> str | None:
        """Say what `viewer`, who has just checked the change out, has to do to update it.

        None if it is theirs, or they have adopted it.
        """
        if is_adopted or self.belongs_to(viewer):
            return None
        number, author = self.pull.number, self.pull.author
        return f"#{number} is {author}'s. Updating it takes `stacktool submit --adopt`."

    @property
    def restack_note(self) -> str | None:
        """What to say when a restack pushes to the head, if its author would not expect that."""
        return None

    @property
    def why_not_importable(self) -> str | None:
        """The reason that `import` cannot take the pull request, or None if it can."""
        return None

    @property
    def why_bot_cannot_rebase(self) -> str | None:
        """The reason that the bot's `rebase` leaves the pull request alone, if there is one."""
        return None


class _Slot(Branches, frozen=True):
    """`submit` or ghstack made the branches in this repository."""


class _Imported(Branches, frozen=True):
    """An ordinary branch that `import` has taken in. It stands in for the `head` of a slot."""

    made_by_submit: ClassVar[bool] = False
    starts_at_orig: ClassVar[bool] = False
    replaces_other_tables: ClassVar[bool] = True

    @property
    def head_slot(self) -> Slot:
        """The spare slot of the pull request, in which the author's branch stands in for `head`."""
        return spare_slot(self.pull.imported_under, self.pull.number, self.pull.head)

    def has_trusted_base(self, revision: "Revision | None") -> bool:
        """Trust only a revision with a record. Before the import, anyone may have chosen a base."""
        return bool(revision and revision.record)

    def may_predate_submit(self, revision: "Revision | None") -> bool:
        """Tell whether a revision lacks a record, and so may be from before the import."""
        return not self.has_trusted_base(revision)

    def needs_branch_use(self, *, by_bot: bool) -> bool:
        """Always ask the forge about the head, which stacktool did not make."""
        return True

    def _why_protected(self, use: BranchUse, people: Collection[str]) -> str | None:
        """Say that the head is protected, if a rule limits who may push to it."""
        return f"{self.pull.head} is protected" if use.limits_pushes else None


class _Ordinary(Branches, frozen=True):
    """A branch that its author made and pushes to with git."""

    takes_submits: ClassVar[bool] = False
    keeps_commits: ClassVar[bool] = True
    made_by_submit: ClassVar[bool] = False
    starts_at_orig: ClassVar[bool] = False
    update_verb: ClassVar[str] = "push"
    how_to_sign: ClassVar[str] = "sign and push it again"
    fetch_command: ClassVar[str] = "git pull"

    def has_trusted_base(self, revision: "Revision | None") -> bool:
        """Trust no revision's base, since `submit` made none of them."""
        return False

    def needs_branch_use(self, *, by_bot: bool) -> bool:
        """Always ask the forge about the head, which stacktool did not make."""
        return True

    def _why_protected(self, use: BranchUse, people: Collection[str]) -> str | None:
        """Say that the head is protected, if any rule at all covers it."""
        return f"{self.pull.head} is protected" if use.limits_pushes or use.is_protected else None

    def _why_like_a_trunk(self, use: BranchUse, stack: Collection[PullRequest]) -> str | None:
        """Say why the head may be a trunk, if other pull requests use it as their base."""
        pull = self.pull
        if use.has_taken_merges:
            return f"pull requests are merged into {pull.head}, as into a trunk"
        is_stacked = Slot.of(pull.base) or any(pull.base == other.head for other in stack)
        outside = set(use.pulls_into).difference(other.number for other in stack)
        if outside and not is_stacked:
            return f"{pull.head} is the base of #{min(outside)}, and so may be a trunk"
        return None

    def how_to_update(self, viewer: str) -> Advice:
        """Advise importing the pull request, so that `submit` can add to its branch."""
        command = f"stacktool import {self.pull.number}"
        return Advice(f"Run `{command}` to let `submit` add to {self.pull.head}", command)

    def how_to_rebase(self, trunk: str) -> str:
        """Advise rebasing the branch onto trunk with git."""
        return f"Rebase it onto {trunk}"

    def how_to_mend_base(self, trunk: str) -> str:
        """Advise recreating the branch's own commits on trunk with git."""
        return f"Recreate its own commits on {trunk}, and push them."

    def checkout_note(self, viewer: str, *, is_adopted: bool, is_importing: bool) -> str | None:
        """Advise importing the pull request, unless this checkout is an import."""
        if is_importing:
            return super().checkout_note(viewer, is_adopted=is_adopted, is_importing=True)
        return f"#{self.pull.number} has an ordinary branch. To update it, `stacktool import` it."

    @property
    def restack_note(self) -> str:
        """The warning that a restack adds a merge commit to the author's own branch."""
        return (
            f"#{self.pull.number} gets a merge commit on {self.pull.author}'s branch "
            f"{self.pull.head}, so that its diff stays as it is."
        )


class _InFork(Branches, frozen=True):
    """The answers that are the same for every head that is in a fork."""

    only_writers_push: ClassVar[bool] = False
    starts_at_orig: ClassVar[bool] = False
    fetch_command: ClassVar[str] = "git pull"

    @property
    def head_here(self) -> None:
        """None, since the head is not a branch of this repository."""
        return None

    @property
    def slot(self) -> None:
        """None, since `submit` keeps no branches in this repository for a fork's change."""
        return None

    def tip(self, tips: Mapping[str, str]) -> str:
        """Return the head that the pull request shows. The fork's branches are not read."""
        return self.pull.head_sha

    def branch_tip(self, tips: Mapping[str, str]) -> str:
        """Return the head that the pull request shows. The fork's branches are not read."""
        return self.pull.head_sha

    def has_trusted_base(self, revision: "Revision | None") -> bool:
        """Trust no revision's base, since a fork's owner can record whatever they like."""
        return False

    def needs_branch_use(self, *, by_bot: bool) -> bool:
        """Never ask the forge about the head. The fork's own rules judge a push to it."""
        return False

    def why_not_pushable(
        self,
        use: BranchUse,
        *,
        stack: Collection[PullRequest],
        people: Collection[str],
        by_bot: bool,
    ) -> str | None:
        """Return why the bot may not push to a fork that allows no edits by maintainers.

        None if it allows them, and always for a user, who may try.
        """
        if by_bot and not self.pull.allows_edits:
            return f"{self.pull.fork} does not allow edits by maintainers"
        return None

    def checkout_note(self, viewer: str, *, is_adopted: bool, is_importing: bool) -> None:
        """Give no advice, since neither `import` nor `--adopt` can update a fork."""
        return

    @property
    def why_not_importable(self) -> str:
        """The refusal of `import`, which cannot add to a branch in a fork."""
        number, fork = self.pull.number, self.pull.fork
        return f"#{number} comes from the fork {fork}, where `submit` cannot add to it"

    @property
    def why_bot_cannot_rebase(self) -> str:
        """The refusal of the bot's `rebase`, which does not push to forks."""
        return f"#{self.pull.number} lives in a fork, where the bot does not push"


class _ForkSlot(_InFork, frozen=True):
    """`submit` made the branches in a contributor's fork."""

    stacks_on_trunk: ClassVar[bool] = True

    @property
    def fork_to_push_to(self) -> str | None:
        """The contributor's fork, where a landing pushes the restacked head."""
        return self.pull.fork

    def how_to_update(self, viewer: str) -> Advice:
        """Advise the fork's owner to set their push remote, and anyone else to ask the owner."""
        fork = self.pull.fork
        if self.belongs_to(viewer):
            return Advice(f"Set `stacktool.pushRemote` to a remote for {fork} to update it")
        return Advice(f"Its branches are in {fork}. Ask {self.pull.author} to update it")


class _ForkBranch(_InFork, _Ordinary, frozen=True):
    """An ordinary branch in a contributor's fork."""

    def how_to_update(self, viewer: str) -> Advice:
        """Advise pushing to the fork's branch with git."""
        return Advice(f"It is an ordinary pull request: push to {self.pull.head} to update it")


def branches_of(pull: PullRequest) -> Branches:
    """Return the value that answers for the branches of this pull request."""
    if pull.imported_under:
        return _Imported(pull)
    if Slot.of(pull.head, "head"):
        return _ForkSlot(pull) if pull.fork else _Slot(pull)
    return _ForkBranch(pull) if pull.fork else _Ordinary(pull)
