"""Keeps the answer to each command during a tick, and posts it on the pull request.

Each command has one reply, which is edited until it is final. A final reply is the durable proof
that a command has run: it is written before the state forgets the request, and it outlives a state
that was lost or rewound.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from stacktool.bot.comments.answers import (
    Answer,
    from_error,
    pull_list,
)
from stacktool.errors import Denied, Refused, StacktoolError, UsageError
from stacktool.forge.protocol import Comment
from stacktool.values import replace
from stacktool.workspace.bot_state import BotState, Request, read_marker
from stacktool.workspace.context import Context

_MAX_DETAILS = 100
_NOUNS = {"merge": "Merge", "revert": "Revert", "rebase": "Rebase", "cherry-pick": "Backport"}


class Replies:
    """Collects the answer to each request during a tick, and posts it as the command's reply."""

    def __init__(
        self, context: Context, viewer: str, state: BotState, broken: UsageError | None
    ) -> None:
        """`viewer` is the bot's login, and `broken` the error in trunk's settings, if any."""
        self._context, self._viewer, self._state, self._broken = context, viewer, state, broken
        self.answers: dict[int, tuple[Request, Answer]] = {}
        """The latest answer to each request, by the id of its comment."""
        self.denial: Denied | None = None
        """The last error that the token's permissions caused, which the tick ends with."""
        self._verbs: dict[int, str] = {}

    def is_answered(self, request: Request, conversation: Sequence[Comment]) -> bool:
        """Return whether the conversation holds the bot's final reply to the request."""
        return any(final for _, final in self._replies(request, conversation))

    def set_verb(self, request: Request, verb: str) -> None:
        """Record which command the request is, so that `noun` can name it."""
        self._verbs[request.comment] = verb

    def noun(self, request: Request) -> str:
        """Return the word by which a reply calls the request, such as "Merge" or "Backport"."""
        verb = self._verbs.get(request.comment, "merge" if request.pins or request.labelled else "")
        return _NOUNS.get(verb, "Command")

    def place(self, request: Request) -> str:
        """Return the sentence that tells the request's place in the queue."""
        ahead = takewhile(lambda one: one is not request, self._state.queue)
        return f"Place in the queue: {len([*ahead]) + 1}."

    def queued(self, request: Request, *details: str, advice: str = "") -> Answer:
        """Return the answer for a request that waits in the queue. Nothing is posted."""
        headline = f"{self.noun(request)} started, for {pull_list(request.pins)}."
        return Answer("waiting", headline, details, advice)

    def note_queued(self, request: Request, *details: str, advice: str = "") -> None:
        """Record as the request's answer that it waits in the queue, with these details."""
        self.note(request, self.queued(request, *details, advice=advice))

    def note(self, request: Request, answer: Answer) -> None:
        """Record the request's latest answer.

        A final answer is posted at once. Any other may still change, and waits for `publish`.
        """
        self.answers[request.comment] = request, answer
        if answer.is_final:
            self.publish([request])
        elif request.pins:
            request.headline, request.advice = answer.headline, answer.advice
            request.paused = False
            request.details = answer.plain_details[:_MAX_DETAILS]
            self.answers[request.comment] = request, replace(answer, details=request.details)
            request.failing_since = request.failing_since if answer.status == "failed" else None

    def keep_earlier_answers(self) -> None:
        """Give each queued request that has no answer in this tick its stored one."""
        for one in self._state.queue:
            if one.headline and one.comment not in self.answers:
                answer = Answer("waiting", one.headline, one.details, one.advice)
                self.answers[one.comment] = one, answer

    def shown(self, request: Request, answer: Answer) -> Answer:
        """Return the answer as posted, with its place, or a word on the label or the settings."""
        if request.labelled and answer.status == "refused":
            again = "The bot takes the merge label off. Putting it on is a new command."
            answer = replace(answer, advice=f"{answer.advice} {again}".strip())
        if request.pins and not answer.is_final:
            return replace(answer, headline=f"{answer.headline} {self.place(request)}")
        if (broken := self._broken) and not request.pins:
            warning = f"Nothing lands until this is fixed: {broken.message}"
            return replace(answer, advice=f"{answer.advice} {warning}".strip())
        return answer

    def publish(self, requests: Sequence[Request]) -> None:
        """Post or update the replies to these requests, and forget those whose answer is final.

        If a final reply cannot be written, the request stays in the state for the next tick to post
        it. If the forge refuses the reply, that is only a notice, and it is not tried again.
        """
        for request in [one for one in requests if one.comment in self.answers]:
            answer = self.answers[request.comment][1]
            try:
                self._post(request, self.shown(request, answer))
            except (Refused, UsageError) as error:
                # A locked conversation, for one, takes no comment now or later.
                said = error.advice if isinstance(error, Denied) else error.message
                self._context.progress.notice(f"#{request.number}: {said}")
            except StacktoolError as error:
                failure = from_error("failed", "The reply could not be written", error)
                self.answers[request.comment] = request, failure
                # The next tick takes the command up again, and so comes to post its reply.
                request.awaits_landing = False
                if answer.is_final:
                    request.pins, request.parting = {}, answer.headline
                continue
            if answer.is_final:
                self.forget(request)

    def _post(self, request: Request, answer: Answer) -> None:
        """Create or edit the request's one reply to read as `answer`.

        Duplicates are deleted, and a final reply is never edited. The first reply comes with a
        reaction to the command's comment. Nothing is sent if `request.said`, which this sets, shows
        the same text.
        """
        body = answer.comment(request.comment)
        digest = hashlib.sha256(body.encode(errors="replace")).hexdigest()[:12]
        if digest == request.said:
            return
        forge = self._context.forge.bot
        posted = self._replies(request, forge.conversation(request.number) or [])
        if not posted:
            # A reaction takes a permission of its own, and the reply must not depend on that.
            with suppress(Denied):
                if not request.labelled:
                    forge.react(request.comment, "confused" if answer.status == "refused" else "+1")
            self._context.forge.add_comment(request.number, body)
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
        """Return the bot's replies to the request, each with whether it is final."""
        ours = (one for one in conversation if one.author == self._viewer)
        marked = ((one, read_marker(one.body)) for one in ours)
        return [(one, mark[1]) for one, mark in marked if mark and mark[0] == request.comment]

    def forget(self, request: Request) -> None:
        """Remove the request from the bot's state."""
        self._state.requests = [one for one in self._state.requests if one is not request]
