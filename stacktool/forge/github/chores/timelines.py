"""Who did what on a pull request. Commits are left out: their dates are only claims."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime

import msgspec

from stacktool.forge.chores_protocol import Event, EventKind, Timeline
from stacktool.forge.github.documents import PAGE, TEAM, Field
from stacktool.forge.github.nodes import Named, Node, Page
from stacktool.forge.github.reader import Question, Reader
from stacktool.forge.github.replies import Actor, with_lf

_WHO = "{ __typename login }"
_ASKED = f"requestedReviewer {{ __typename ... on User {{ login }} {TEAM} }}"
_TYPES: dict[str, tuple[EventKind, str]] = {
    "IssueComment": ("comment", f"author {_WHO} fullDatabaseId body lastEditedAt"),
    "PullRequestReview": ("review", f"author {_WHO}"),
    "ReviewRequestedEvent": ("review-request", f"actor {_WHO} {_ASKED}"),
    "LabeledEvent": ("label", f"actor {_WHO} label {{ name }}"),
    "UnlabeledEvent": ("unlabel", f"actor {_WHO} label {{ name }}"),
    "ConvertToDraftEvent": ("other", f"actor {_WHO}"),
    "ReadyForReviewEvent": ("other", f"actor {_WHO}"),
    "RenamedTitleEvent": ("other", f"actor {_WHO}"),
    "ReopenedEvent": ("other", f"actor {_WHO}"),
}
_WANTED = ", ".join(re.sub(r"\B(?=[A-Z])", "_", name).upper() for name in _TYPES)
_ITEMS = " ".join(f"... on {name} {{ createdAt {own} }}" for name, (_, own) in _TYPES.items())
_TEXT = f"""pullRequest(number: $n) {{
    createdAt updatedAt lastEditedAt author {_WHO} editor {_WHO}
    timelineItems(itemTypes: [{_WANTED}], first: 100, after: $after) {{
        {PAGE} nodes {{ __typename {_ITEMS} }}
    }}
}}"""


class _Item(Node):
    kind: str = msgspec.field(name="__typename")
    created_at: datetime
    last_edited_at: datetime | None = None
    actor: Actor | None = None
    author: Actor | None = None
    requested_reviewer: Actor | None = None
    label: Named | None = None
    full_database_id: str | int | None = None
    body: str = ""

    def value(self) -> Event:
        subject = self.label or self.requested_reviewer
        return Event(
            kind=_TYPES[self.kind][0],
            actor=_name(self.actor or self.author),
            at=self.created_at.timestamp(),
            subject=subject.name if subject else with_lf(self.body),
            comment_id=int(self.full_database_id) if self.full_database_id else None,
        )


class _Pull(Node):
    created_at: datetime
    updated_at: datetime
    timeline_items: Page[_Item]
    last_edited_at: datetime | None = None
    author: Actor | None = None
    editor: Actor | None = None

    def value(self, items: list[_Item]) -> Timeline:
        events = [Event("other", _name(self.author), self.created_at.timestamp())]
        events += [item.value() for item in items]
        if self.last_edited_at:
            events.append(Event("other", _name(self.editor), self.last_edited_at.timestamp()))
        edits = sorted((i.last_edited_at, _name(i.author)) for i in items if i.last_edited_at)
        return Timeline(
            updated=self.updated_at.timestamp(),
            events=tuple(sorted(events, key=lambda event: event.at)),
            last_edits={author: at.timestamp() for at, author in edits},
        )


def timelines(reader: Reader, numbers: Collection[int]) -> dict[int, Timeline]:
    found: dict[int, Timeline] = {}

    def question(number: int, earlier: list[_Item], after: str | None = None) -> Question:
        def take(pull: _Pull) -> Iterator[Question]:
            items = earlier + pull.timeline_items.items
            if cursor := pull.timeline_items.cursor:
                yield question(number, items, cursor)
            else:
                found[number] = pull.value(items)

        field = Field(_TEXT, {"n": ("Int!", number), "after": ("String", after)})
        return Question(field, _Pull, take, 25)

    reader.ask(question(number, []) for number in sorted(numbers))
    return found


def _name(actor: Actor | None) -> str:
    return actor.name if actor else ""
