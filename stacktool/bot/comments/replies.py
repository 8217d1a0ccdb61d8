"""Where requests are read and answered.

Each command has one reply, which is edited until it is final. A final reply is the durable proof
that a command has run: it is written before the state forgets the request, and it outlives a state
that was lost or rewound.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile

from stacktool import clock
from stacktool.bot.comments.answers import (
    Answer,
    Stopped,
    from_error,
    numbered,
    usage_lines,
)
from stacktool.bot.comments.syntax import Command, Mistyped, command_lines, near_miss, parse_command
from stacktool.bot.tick import Session
from stacktool.errors import Denied, NotYet, Refused, StacktoolError, UsageError
from stacktool.forge.protocol import Comment, HeadMoved, MergeRefused
from stacktool.git.transport import BranchMoved
from stacktool.policy.verdicts import listing
from stacktool.stack.markdown import code
from stacktool.stack.pulls import can_write
from stacktool.values import Value, replace
from stacktool.workspace.bot_state import Request, State, read_marker

# A race with another tick looks like any of these, and the next reading shows who won.
_PASSING = (NotYet, BranchMoved, HeadMoved, MergeRefused)
_MAX_KEPT = 100
_NOUNS = {"merge": "Merge", "revert": "Revert", "rebase": "Rebase", "cherry-pick": "Backport"}


class AuthorisedCommand(Value, frozen=True):
    """A command, as the forge has it now, from someone who may give it."""

    comment: Comment
    command: Command


class _NoReplyNeeded(Exception):
    """The request needs no answer: it has one, or there is nowhere to put it."""


class Replies:
    def __init__(
        self, session: Session, state: State, withdraw: Callable[["Replies", Request], None]
    ) -> None:
        """`withdraw` is called before a request in the queue ends without having landed."""
        self.session, self.state, self._withdraw = session, state, withdraw
        self.answers: dict[int, tuple[Request, Answer]] = {}
        """The latest for each request, by its comment."""
        self.denial: Denied | None = None
        self.conversations: Mapping[int, Sequence[Comment]] = {}
        """Those that this round has read in bulk."""
        self._given: dict[int, AuthorisedCommand] = {}
        self._writers: dict[str, bool] = {}
        self._nouns: dict[int, str] = {}

    def given(self, request: Request) -> AuthorisedCommand:
        if not (given := self._given.get(request.comment)):
            said = self.conversations.get(request.number)
            given = self._give(request, said or self.session.forge.conversation(request.number))
        self._act_for(given)
        return given

    def _act_for(self, given: AuthorisedCommand | None) -> None:
        """The pushes that follow are held to what the author of this command may do."""
        asker = [given.comment.author] if given else []
        self.session.context.scope.people = [self.session.view.viewer, *asker]

    def read_given(self, request: Request) -> AuthorisedCommand:
        """Read the comment and its author's permission afresh."""
        self._given.pop(request.comment, None)
        self._writers.clear()
        return self._give(request, self.session.forge.conversation(request.number))

    def _give(self, request: Request, conversation: Sequence[Comment] | None) -> AuthorisedCommand:
        if conversation is None or self.is_answered(request, conversation):
            raise _NoReplyNeeded
        comment = next((one for one in conversation if one.id == request.comment), None)
        if comment is None:
            raise Stopped("command", "its comment was deleted")
        command = self._parse(comment)
        self._nouns[request.comment] = _NOUNS.get(command.verb, "Command")
        if command.needs_write and not self.can_write(comment.author):
            raise Stopped(
                "command",
                f"it needs write access, which {comment.author} lacks",
                hint="Ask a maintainer to give the command.",
            )
        if command.is_forced:
            self.check_may_force(comment.author, "`merge -f`")
        if request.pins and self._has_cancel(request, comment, conversation):
            raise NotYet("a `cancel` has just come in")
        return self._given.setdefault(request.comment, AuthorisedCommand(comment, command))

    def _parse(self, comment: Comment) -> Command:
        lines, name = self._lines(comment), self.session.policy.bot.name
        meant = None if lines or comment.edited else near_miss(comment.body, name)
        if meant is not None:
            raise Mistyped(
                "a command starts its line with the bot's exact name and a space",
                hint=f"If you meant {code(meant or 'help')}, give it so in a new comment.",
            )
        if comment.edited or not lines:
            hint = "Give the command in a new comment."
            raise Stopped("command", "its comment was edited", hint=hint)
        return parse_command(lines)

    def check_may_force(self, login: str, what: str) -> None:
        """`what` names the skipping of checks that was asked for."""
        allowed, forge = self.session.policy.bot.force_by, self.session.context.forge
        if allowed is None:
            return
        names = [name.removeprefix("@") for name in allowed]
        for name in sorted(names, key=lambda name: "/" in name):
            members = forge.team_members(name) or () if "/" in name else [name]
            if login.casefold() in {member.casefold() for member in members}:
                return
        raise Stopped(
            "command",
            f"`force_by` in the policy leaves {what} to {listing(names) or 'nobody'}",
            hint="`merge --priority high` goes first, and is tested.",
        )

    def is_answered(self, request: Request, conversation: Sequence[Comment]) -> bool:
        return any(final for _, final in self._replies(request, conversation))

    def noun(self, request: Request) -> str:
        return self._nouns.get(request.comment, "Merge" if request.pins else "Command")

    def place(self, request: Request) -> str:
        ahead = takewhile(lambda one: one is not request, self.state.queue)
        return f"Place in the queue: {len([*ahead]) + 1}."

    @contextmanager
    def handling(self, request: Request) -> Iterator[None]:
        """Whatever goes wrong inside becomes this request's answer, and troubles no other."""
        self._act_for(self._given.get(request.comment))
        try:
            with self.session.context.scope.apart(), self._answering(request):
                yield
        except Exception as fault:
            self.fail(request, fault)

    @contextmanager
    def _answering(self, request: Request) -> Iterator[None]:
        try:
            yield
        except _NoReplyNeeded:
            self._forget(request)
        except Mistyped as error:
            answer = from_error("refused", "Not understood", error)
            self.note(request, replace(answer, details=usage_lines(self.session.policy.bot.name)))
        except _PASSING as error:
            lead = f"{self.noun(request)} started, and waits"
            self._wait(request, from_error("waiting", lead, error), error)
        except Refused as error:
            self._end(request, from_error("refused", f"{self.noun(request)} stopped", error))

    def fail(self, request: Request, fault: Exception) -> None:
        """A request keeps its place in the queue for as long as it cannot be read."""
        self.denial = fault if isinstance(fault, Denied) else self.denial
        known = fault if isinstance(fault, StacktoolError) else _unexpected(fault)
        lead = f"{self.noun(request)} hit an error, and will be tried again"
        answer = from_error("failed", lead, known)
        if request.pins:
            request.facts, request.failing_since = "", request.failing_since or int(clock.now())
            self.note(request, answer)
        else:
            self._wait(request, answer, known)

    def note(self, request: Request, answer: Answer) -> None:
        """A final answer is posted now. Others may yet change, and wait for `publish`."""
        self.answers[request.comment] = request, answer
        if answer.is_final:
            self.publish([request])
        elif request.pins:
            request.headline, request.advice = answer.headline, answer.advice
            request.paused = False
            request.details = answer.plain_details[:_MAX_KEPT]
            self.answers[request.comment] = request, replace(answer, details=request.details)
            request.failing_since = request.failing_since if answer.status == "failed" else None

    def repeat(self) -> None:
        """Those that this tick had no cause to look at keep the answer that they had."""
        for one in self.state.queue:
            if one.headline and one.comment not in self.answers:
                answer = Answer("waiting", one.headline, one.details, one.advice)
                self.answers[one.comment] = one, answer

    def shown(self, request: Request, answer: Answer) -> Answer:
        """With what holds for every answer."""
        if request.pins and not answer.is_final:
            return replace(answer, headline=f"{answer.headline} {self.place(request)}")
        if (broken := self.session.broken) and not request.pins:
            warning = f"Nothing lands until this is mended: {broken.message}"
            return replace(answer, advice=f"{answer.advice} {warning}".strip())
        return answer

    def publish(self, requests: Sequence[Request]) -> None:
        for request in [one for one in requests if one.comment in self.answers]:
            answer = self.answers[request.comment][1]
            try:
                self._post(request, self.shown(request, answer))
            except (Refused, UsageError) as error:
                # A locked conversation, for one, takes no comment now or later.
                said = error.advice if isinstance(error, Denied) else error.message
                self.session.context.progress.notice(f"#{request.number}: {said}")
            except StacktoolError as error:
                failure = from_error("failed", "The reply could not be written", error)
                self.answers[request.comment] = request, failure
                if answer.is_final:
                    request.pins, request.parting = {}, answer.headline
                continue
            if answer.is_final:
                self._forget(request)

    def _wait(self, request: Request, answer: Answer, error: StacktoolError) -> None:
        policy = self.session.policy.bot
        if request.waiting_since is None:
            request.waiting_since = int(clock.now())
        if clock.now() - request.waiting_since > policy.timeout_seconds:
            lead = f"{self.noun(request)} timed out after {policy.timeout}"
            answer = from_error("refused", lead, error)
            advice = f"{answer.advice} Give the command again.".strip()
            self._end(request, replace(answer, advice=advice, cause="timeout"))
        else:
            self.note(request, answer)

    def _end(self, request: Request, answer: Answer) -> None:
        if request.pins:
            self._withdraw(self, request)
        self.note(request, replace(answer, cause=answer.cause or "other" if request.pins else None))

    def _post(self, request: Request, answer: Answer) -> None:
        body = answer.comment(request.comment)
        digest = hashlib.sha256(body.encode(errors="replace")).hexdigest()[:12]
        if digest == request.said:
            return
        forge = self.session.forge
        posted = self._replies(request, forge.conversation(request.number) or [])
        if not posted:
            # A reaction takes a permission of its own, and the reply must not depend on that.
            with suppress(Denied):
                forge.react(request.comment, "confused" if answer.status == "refused" else "+1")
            self.session.context.forge.add_comment(request.number, body)
            posted = self._replies(request, forge.conversation(request.number) or [])
        if posted and posted[0][0].body.strip() != body and not posted[0][1]:
            forge.edit_comment(posted[0][0].id, body)
        # Two ticks at once can both find no reply. Whichever posts last then sees both.
        for twin, _ in posted[1:]:
            forge.delete_comment(twin.id)
        request.said = digest

    def _replies(
        self, request: Request, conversation: Sequence[Comment]
    ) -> list[tuple[Comment, bool]]:
        """Ours to this command, each with whether it is final."""
        ours = (one for one in conversation if one.author == self.session.view.viewer)
        marked = ((one, read_marker(one.body)) for one in ours)
        return [(one, mark[1]) for one, mark in marked if mark and mark[0] == request.comment]

    def _has_cancel(self, request: Request, command: Comment, own: Sequence[Comment]) -> bool:
        """One that hit a fault still holds the request, from whichever of its changes."""
        unfinished = {one.number for one in self.state.requests if not one.pins}
        others = sorted((unfinished & request.pins.keys()) - {request.number})
        conversations = [own, *(self.session.forge.conversation(n) or [] for n in others)]
        return any(self._is_cancel(one, command, page) for page in conversations for one in page)

    def _is_cancel(self, comment: Comment, after: Comment, conversation: Sequence[Comment]) -> bool:
        """Whether it is a good `cancel` that no tick has carried out yet."""
        request = Request(comment=comment.id, number=comment.number)
        return (
            comment.id > after.id
            and not comment.edited
            and [line.lower() for line in self._lines(comment)] == ["cancel"]
            and not self.is_answered(request, conversation)
            and self.can_write(comment.author)
        )

    def _lines(self, comment: Comment) -> list[str]:
        return command_lines(comment.body, self.session.policy.bot.name)

    def can_write(self, login: str) -> bool:
        if login and login not in self._writers:
            self._writers[login] = can_write(self.session.context.forge.permission(login))
        return self._writers.get(login, False)

    def _forget(self, request: Request) -> None:
        self.state.requests = [one for one in self.state.requests if one is not request]


def _unexpected(fault: Exception) -> StacktoolError:
    return StacktoolError(
        f"stacktool did not expect a {type(fault).__name__}", details=[str(fault)]
    )


def queued(replies: Replies, request: Request, *details: str, advice: str = "") -> Answer:
    headline = f"{replies.noun(request)} started, for {numbered(request.pins)}."
    return Answer("waiting", headline, details, advice)
