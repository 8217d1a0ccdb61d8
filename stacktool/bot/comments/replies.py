"""Where requests are read and answered.

Each command has one reply, which is edited until it is final. A final reply is the durable proof
that a command has run: it is written before the state forgets the request, and it outlives a state
that was lost or rewound.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile

from stacktool import clock
from stacktool.bot.comments.answers import (
    Answer,
    from_error,
    numbered,
    read_marker,
    usage_lines,
)
from stacktool.bot.comments.syntax import Command, Mistyped, command_lines, parse_command
from stacktool.bot.session import Session
from stacktool.bot.state import Request, State
from stacktool.errors import Denied, NotYet, Refused, StacktoolError, UsageError
from stacktool.forge.protocol import Comment, HeadMoved, MergeRefused
from stacktool.git.transport import BranchMoved
from stacktool.stack.pulls import can_write
from stacktool.values import Value, replace

# A race with another tick looks like any of these, and the next reading shows who won.
_PASSING = (NotYet, BranchMoved, HeadMoved, MergeRefused)
_NOUNS = {"merge": "Merge", "revert": "Revert", "rebase": "Rebase", "cherry-pick": "Backport"}


class AuthorisedCommand(Value, frozen=True):
    """A command, as the forge has it now, from someone who may give it."""

    comment: Comment
    command: Command


class _NoReplyNeeded(Exception):
    """The request needs no answer: it has one, or there is nowhere to put it."""


class Replies:
    def __init__(self, session: Session, state: State) -> None:
        self.session, self.state = session, state
        self.answers: dict[int, tuple[Request, Answer]] = {}
        """The latest for each request, by its comment."""
        self.denial: Denied | None = None
        self._given: dict[int, AuthorisedCommand] = {}
        self._nouns: dict[int, str] = {}

    def given(self, request: Request) -> AuthorisedCommand:
        return self._given.get(request.comment) or self.read_given(request)

    def read_given(self, request: Request) -> AuthorisedCommand:
        """Read the comment and its author's permission afresh."""
        self._given.pop(request.comment, None)
        conversation = self.session.forge.conversation(request.number)
        if conversation is None or any(final for _, final in self._replies(request, conversation)):
            raise _NoReplyNeeded
        comment = next((one for one in conversation if one.id == request.comment), None)
        if comment is None:
            raise Refused("its comment was deleted")
        lines = self._lines(comment)
        if comment.edited or not lines:
            raise Refused("its comment was edited", hint="Give the command in a new comment.")
        command = parse_command(lines)
        self._nouns[request.comment] = _NOUNS.get(command.verb, "Command")
        if command.needs_write and not self._can_write(comment.author):
            raise Refused(
                f"it needs write access, which {comment.author} lacks",
                hint="Ask a maintainer to give the command.",
            )
        if request.pins and self._has_cancel(request, comment, conversation):
            raise NotYet("a `cancel` has just come in")
        return self._given.setdefault(request.comment, AuthorisedCommand(comment, command))

    def noun(self, request: Request) -> str:
        return self._nouns.get(request.comment, "Merge" if request.pins else "Command")

    def place(self, request: Request) -> str:
        ahead = takewhile(lambda one: one is not request, self.state.requests)
        return f"Place in the queue: {sum(bool(one.pins) for one in ahead) + 1}."

    @contextmanager
    def handling(self, request: Request) -> Iterator[None]:
        """Whatever goes wrong inside becomes this request's answer, and troubles no other."""
        try:
            with self.session.context.scope.apart():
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
            self.note(request, from_error("refused", f"{self.noun(request)} stopped", error))
        except Exception as fault:
            self.denial = fault if isinstance(fault, Denied) else self.denial
            known = fault if isinstance(fault, StacktoolError) else _unexpected(fault)
            lead = f"{self.noun(request)} hit an error, and will be tried again"
            self._wait(request, from_error("failed", lead, known), known)

    def note(self, request: Request, answer: Answer) -> None:
        """A final answer is posted now. Others may yet change, and wait for `publish`."""
        self.answers[request.comment] = request, answer
        if answer.is_final:
            self.publish([request])

    def publish(self, requests: Sequence[Request]) -> None:
        for request in [one for one in requests if one.comment in self.answers]:
            answer = self.answers[request.comment][1]
            try:
                self._post(request, answer)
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
            answer = replace(answer, advice=f"{answer.advice} Give the command again.".strip())
        elif request.pins:
            answer = replace(answer, headline=f"{answer.headline} {self.place(request)}")
        self.note(request, answer)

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
            and not any(final for _, final in self._replies(request, conversation))
            and self._can_write(comment.author)
        )

    def _lines(self, comment: Comment) -> list[str]:
        return command_lines(comment.body, self.session.policy.bot.name)

    def _can_write(self, login: str) -> bool:
        return bool(login) and can_write(self.session.context.forge.permission(login))

    def _forget(self, request: Request) -> None:
        self.state.requests = [one for one in self.state.requests if one is not request]


def _unexpected(fault: Exception) -> StacktoolError:
    return StacktoolError(
        f"stacktool did not expect a {type(fault).__name__}", details=[str(fault)]
    )


def queued(replies: Replies, request: Request) -> Answer:
    noun, numbers = replies.noun(request), numbered(request.pins)
    return Answer("waiting", f"{noun} started, for {numbers}. {replies.place(request)}")
