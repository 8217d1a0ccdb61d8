"""`Forge`: a forge as every command sees it, with each write held to the command's `Scope`.

No class here is given a forge's client as such. Each takes its reads from a value whose type has no
writes, and keeps a `_Guard`, which gives out the client only as the result of a check. So a write
that is added to `protocol.py` cannot be called until it has a method here, and that method has to
choose a check. Any other way is a type error.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Generic, TypeVar

from stacktool.errors import UsageError
from stacktool.forge.protocol import (
    BotForge,
    BotReads,
    ChoresForge,
    ChoresReads,
    Client,
    Comment,
    DirectMerge,
    NativeStacks,
    NewPull,
    Past,
    PullEdit,
    RateLimit,
    Reaction,
    Reads,
    ReviewForge,
    ReviewReads,
    Secrets,
    StackReads,
)
from stacktool.forge.remote import Remote
from stacktool.stack.pulls import Check, NativeStack, Project, PullRequest
from stacktool.stack.scope import Scope
from stacktool.stack.threads import NewReview, Thread
from stacktool.values import Value

if TYPE_CHECKING:
    from stacktool.policy.triage import Evidence

Writer = TypeVar("Writer")
Part = TypeVar("Part")


class _Guard(Generic[Writer]):
    """Holds something that can write, and returns it only once the scope has allowed a write.

    Each method raises `OutOfScope` if the scope does not.
    """

    def __init__(self, writer: Writer, scope: Scope) -> None:
        self.__writer, self.__scope = writer, scope

    def for_pulls(self, numbers: Iterable[int]) -> Writer:
        """Return the writer if all of these pull requests are in the command's plan."""
        self.__scope.check_pulls(numbers)
        return self.__writer

    def for_any_of(self, numbers: Sequence[int]) -> Writer:
        """Return the writer if at least one of these pull requests is in the command's plan."""
        return self.for_pulls([n for n in numbers if n in self.__scope][:1] or numbers)

    def for_chore(self, number: int) -> Writer:
        """Return the writer if the pull request is in the plan, or the command is the bot."""
        self.__scope.check_chore(number)
        return self.__writer

    def for_branches(self, branches: Iterable[str]) -> Writer:
        """Return the writer if all of these branches are in the command's plan."""
        self.__scope.check_branches(branches)
        return self.__writer

    def for_comment(self, comment: int) -> Writer:
        """Return the writer if the comment is in the plan, or the command is the bot."""
        self.__scope.check_comment(comment)
        return self.__writer

    def for_bot(self) -> Writer:
        """Return the writer if the command is the bot."""
        self.__scope.check_bot()
        return self.__writer

    def for_commit_status(self) -> Writer:
        """Return the writer to any command, since a status changes no pull request or branch."""
        return self.__writer


class GuardedStacks:
    """A forge's `NativeStacks`, whose writes need their pull requests to be in the plan."""

    def __init__(self, reads: StackReads, guard: _Guard[NativeStacks]) -> None:
        self._guard = guard
        self.holding = reads.holding

    def register(self, numbers: Sequence[int]) -> None:
        """Make a native stack of these pull requests, or extend the one that they have."""
        self._guard.for_pulls(numbers).register(numbers)

    def dissolve(self, stack: NativeStack) -> None:
        """Take a native stack apart. One member in the plan is enough: the rest are only freed."""
        self._guard.for_any_of((*stack.pulls, *stack.merged)).dissolve(stack)

    def merge(self, pull: PullRequest, *, head: str, how: DirectMerge | None) -> None:
        """Merge a layer of a native stack, or queue it if `how` is None, and wait for that."""
        self._guard.for_pulls([pull.number]).merge(pull, head=head, how=how)


class GuardedReview:
    """A forge's `ReviewForge`, whose writes need their pull request to be in the plan."""

    def __init__(self, reads: ReviewReads, guard: _Guard[ReviewForge]) -> None:
        self._guard = guard
        self.to_review = reads.to_review
        self.annotations = reads.annotations
        self.log = reads.log
        self.can_resolve = reads.can_resolve
        self.workflow_run = reads.workflow_run

    def reply(self, pull: PullRequest, thread: Thread, body: str) -> None:
        """Add a comment to a review thread."""
        self._guard.for_pulls([pull.number]).reply(pull, thread, body)

    def resolve(self, pull: PullRequest, thread: Thread, resolved: bool) -> None:
        """Mark a review thread as resolved, or as unresolved."""
        self._guard.for_pulls([pull.number]).resolve(pull, thread, resolved)

    def submit(self, pull: PullRequest, review: NewReview) -> None:
        """Submit a review with its comments."""
        self._guard.for_pulls([pull.number]).submit(pull, review)

    def assign(self, pull: PullRequest, logins: Sequence[str]) -> list[str]:
        """Add these assignees, and return who is assigned now."""
        return self._guard.for_pulls([pull.number]).assign(pull, logins)

    def rerun(self, pull: PullRequest, checks: Sequence[Check]) -> None:
        """Run the failed jobs of one workflow run again."""
        self._guard.for_pulls([pull.number]).rerun(pull, checks)


class GuardedBot:
    """A forge's `BotForge`, through which any command may read, and the bot may write."""

    def __init__(self, reads: BotReads, guard: _Guard[BotForge]) -> None:
        self._guard = guard
        self.comments_since = reads.comments_since
        self.conversation = reads.conversation
        self.bulk_read = reads.bulk_read
        self.head_at = reads.head_at
        self.target_at = reads.target_at
        self.author_edited_since = reads.author_edited_since
        self.open_issue_with = reads.open_issue_with
        self.open_pulls_with = reads.open_pulls_with
        self.has_label = reads.has_label

    def edit_comment(self, comment: int, body: str) -> None:
        """Replace a comment's text. A command other than the bot must have admitted the comment."""
        self._guard.for_comment(comment).edit_comment(comment, body)

    def delete_comment(self, comment: int) -> None:
        self._guard.for_bot().delete_comment(comment)

    def react(self, comment: int, reaction: Reaction) -> None:
        """Add an emoji reaction to a comment."""
        self._guard.for_bot().react(comment, reaction)


class GuardedChores:
    """A forge's `ChoresForge`. Only the bot may write through it, except for a commit status."""

    def __init__(self, reads: ChoresReads, guard: _Guard[ChoresForge]) -> None:
        self._guard = guard
        self.survey = reads.survey
        self.timelines = reads.timelines
        self.evidence = reads.evidence

    def remove_label(self, number: int, label: str) -> None:
        self._guard.for_bot().remove_label(number, label)

    def rewrite_body(self, pull: PullRequest, rewrite: Callable[[str], str]) -> None:
        """Apply `rewrite` to the pull request's description as it is now."""
        self._guard.for_bot().rewrite_body(pull, rewrite)

    def rerun(self, checks: Sequence[Check]) -> None:
        """Run again either one job, or all the failed jobs of one workflow run."""
        self._guard.for_bot().rerun(checks)

    def set_status(self, sha: str, name: str, description: str) -> None:
        """Record a passing commit status."""
        self._guard.for_commit_status().set_status(sha, name, description)


class _Parts(Value, frozen=True):
    """The optional parts of a forge, guarded. Those that most commands never need load late."""

    stacks: GuardedStacks | None
    review: Callable[[], GuardedReview | None]
    bot: Callable[[], GuardedBot | None]
    chores: Callable[[], GuardedChores | None]


class Forge:
    """One repository on a forge, for one command. `protocol.py` documents each read and write.

    `review`, `bot` and `chores` raise `UsageError` on a forge that lacks that part.
    """

    def __init__(self, remote: Remote, reads: Reads, guard: _Guard[Client], parts: _Parts) -> None:
        self._remote, self._reads, self._guard, self._parts = remote, reads, guard, parts
        self.capabilities = reads.capabilities
        self.read = reads.read
        self.branch_uses = reads.branch_uses
        self.opened_by = reads.opened_by
        self.labels = reads.labels
        self.comments = reads.comments
        self.reviews = reads.reviews
        self.commit_checks = reads.commit_checks
        self.permission = reads.permission
        self.team_members = reads.team_members
        self.login_for_email = reads.login_for_email
        self.void_owners = reads.void_owners
        self.disabled_workflows = reads.disabled_workflows
        self.glance = reads.glance
        self.probe = reads.probe
        self.close = reads.close
        self.stacks = parts.stacks

    @property
    def past(self) -> Past:
        """The forge's record of pushes and retargets."""
        return self._reads.past

    @property
    def secrets(self) -> Secrets | None:
        """The names of the secrets of Actions, or None on a forge that cannot keep any safe."""
        return self._reads.secrets

    @property
    def rate_limit(self) -> RateLimit | None:
        """The hourly limit that is nearest to its end, as of the last response.

        None if the forge has named none.
        """
        return self._reads.rate_limit

    @property
    def points(self) -> int:
        """What the reads have cost so far, on a forge that limits them by their size."""
        return self._reads.points

    @property
    def review(self) -> GuardedReview:
        """The part for threads, reviews, assignees and logs."""
        return self._required(self._parts.review(), "reviewing")

    @property
    def bot(self) -> GuardedBot:
        """The part that the merge bot needs."""
        return self._required(self._parts.bot(), "the merge bot")

    @property
    def chores(self) -> GuardedChores:
        """The part that the bot's chores need."""
        return self._required(self._parts.chores(), "the bot's chores")

    def pull_number(self, url: str, project: Project | None = None) -> int | None:
        """Return the number in the URL of one of this repository's pull requests, or else None.

        This makes no request. `project` adds the repository's present name to the remote's.
        """
        return self._remote.pull_number(url, project.url if project else None)

    def head_at(self, pull: PullRequest, moment: float) -> str | None:
        """Return the pull request's head at that moment, or None if the forge has no record."""
        return bot.head_at(pull, moment) if (bot := self._parts.bot()) else None

    def evidence(self, commits: Collection[str]) -> "dict[int, Evidence]":
        """Return the errors of the failed check runs on these commits, if the forge shows them."""
        return chores.evidence(commits) if (chores := self._parts.chores()) else {}

    def create_pulls(self, pulls: Sequence[NewPull]) -> list[PullRequest]:
        """Open these pull requests, whose head branches must be in the plan, and return them."""
        heads = (pull.head.rpartition(":")[2] for pull in pulls)
        return self._guard.for_branches(heads).create_pulls(pulls)

    def edit_pulls(self, edits: Sequence[PullEdit]) -> None:
        """Change the title, description, base or draft state of pull requests in the plan."""
        self._guard.for_pulls(edit.pull.number for edit in edits).edit_pulls(edits)

    def merge_pull(self, pull: PullRequest, *, head: str, how: DirectMerge) -> str:
        """Merge a pull request if its head is still `head`, and return the commit it landed as."""
        return self._guard.for_pulls([pull.number]).merge_pull(pull, head=head, how=how)

    def enqueue_pull(self, pull: PullRequest, *, head: str) -> None:
        """Put a pull request in the forge's merge queue, if its head is still `head`."""
        self._guard.for_pulls([pull.number]).enqueue_pull(pull, head=head)

    def dequeue_pull(self, pull: PullRequest) -> bool:
        """Take a pull request out of the forge's merge queue. Return False if that merged it."""
        return self._guard.for_chore(pull.number).dequeue_pull(pull)

    def request_reviews(self, pull: PullRequest, reviewers: Sequence[str]) -> None:
        """Request reviews from logins and `ORG/TEAM` names."""
        self._guard.for_chore(pull.number).request_reviews(pull, reviewers)

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        self._guard.for_chore(number).add_labels(number, labels)

    def add_comment(self, number: int, body: str) -> Comment:
        return self._guard.for_chore(number).add_comment(number, body)

    def close_pull(self, pull: PullRequest) -> None:
        self._guard.for_chore(pull.number).close_pull(pull)

    def _required(self, part: Part | None, purpose: str) -> Part:
        """Return an optional part of the forge, or refuse because this forge lacks it."""
        if part is None:
            raise UsageError(
                f"stacktool does not support {purpose} on {self._remote.authority}",
                hint="Do that on the server's web pages.",
            )
        return part


def guard_client(remote: Remote, client: Client, scope: Scope) -> Forge:
    """Wrap a forge's client and its parts, so that every write is checked against the scope."""
    parts = _Parts(
        stacks=_guarded(client.stacks, GuardedStacks, scope),
        review=cache(lambda: _guarded(client.review, GuardedReview, scope)),
        bot=cache(lambda: _guarded(client.bot, GuardedBot, scope)),
        chores=cache(lambda: _guarded(client.chores, GuardedChores, scope)),
    )
    return Forge(remote, client, _Guard(client, scope), parts)


def _guarded(
    part: Writer | None, wrap: Callable[[Writer, _Guard[Writer]], Part], scope: Scope
) -> Part | None:
    """Wrap an optional part of a client so that its writes are checked against the scope.

    None if the client lacks that part.
    """
    return None if part is None else wrap(part, _Guard(part, scope))
