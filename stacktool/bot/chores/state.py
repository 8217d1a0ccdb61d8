"""What the chores remember, so that a tick in which nothing happened costs next to nothing.

It only says where to look. What to write is decided from the forge, so losing it costs one more
look at each recent pull request.
"""

import random
from collections.abc import Mapping, Set
from typing import Annotated, Any

import msgspec

from stacktool.bot.chores.stale import DAY
from stacktool.forge.protocol import PullSummary, Survey
from stacktool.stack.pulls import CheckState
from stacktool.workspace.bot_state import Moment, Number, Sha

DORMANT = 7 * DAY
"""A pull request that has rested this long when the chores start, or change, is left in peace."""
WRITES_AN_HOUR = 300
"""GitHub allows 500 creations, and the merge bot needs some."""

# A check that ends does not update its pull request, so these are asked about by number. The rest
# of each quota goes to the next kind, and together they fit two requests.
_WATCHED: dict[CheckState | None, int] = {"pending": 100, "failed": 130, None: 150}
_WATCHED_COMMITS = 40


class TrackedPull(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What the chores remember of one open pull request."""

    digest: str
    updated: Moment
    checks: CheckState | None = None
    due: bool = False
    """Whether something has changed since its chores were last done."""
    wake: Moment | None = None
    head: str | None = None
    """The start of its head's id when its chores were last done. None if they never were."""
    active: Moment | None = None
    """When a person was last active in its stack."""
    merge_base: Sha | None = msgspec.field(default=None, name="floor")
    """The commit of trunk on whose checks its report depends."""
    below: Number | None = None
    """The change under it, whose closing changes the report but does not update this one."""
    asked: tuple[str, ...] = ()
    retried: tuple[str, ...] = ()
    ejected: bool = False


class ChoreState(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What the chores remember between ticks, under the key `chores` of the bot's state."""

    since: Moment | None = None
    settings: str = ""
    """A digest of trunk's settings files, as the chores last saw them."""
    notes: dict[Number, TrackedPull] = {}
    merge_bases: dict[Sha, str] = msgspec.field(default_factory=dict, name="floors")
    """A digest of the checks on each commit of trunk that a report depends on."""
    hour: Moment = 0
    writes: Annotated[int, msgspec.Meta(ge=0)] = 0
    """How many writes the chores have made since the moment `hour`."""

    def watched(self) -> list[int]:
        """Return the pull requests whose checks this tick asks about, sorted by number.

        Pending and failed ones get places first. They are chosen by lot, so that each gets its turn
        and a quiet tick has nothing to record.
        """
        chosen: set[int] = set()
        for state, quota in _WATCHED.items():
            pool = [n for n, note in self.notes.items() if state in (None, note.checks)]
            pool = [number for number in pool if number not in chosen]
            chosen.update(random.sample(pool, min(len(pool), quota - len(chosen))))
        return sorted(chosen)

    def watched_commits(self) -> list[str]:
        """Return a random sample of the commits of trunk whose checks a report depends on."""
        merge_bases = sorted({note.merge_base for note in self.notes.values() if note.merge_base})
        return random.sample(merge_bases, min(len(merge_bases), _WATCHED_COMMITS))

    def take_in(self, survey: Survey, now: float, stale_days: int | None) -> None:
        """Update the notes from a survey, and mark those with news as due.

        With `stale_days`, it also schedules a wake-up for when they turn stale.
        """
        is_reconfigured, self.settings = self.settings != survey.files, survey.files
        strangers = survey.summaries.keys() - self.notes.keys()
        for number, summary in survey.summaries.items():
            self._take_summary(number, summary, now)
        self.since = max([self.since or 0, survey.newest]) or None
        moved = {
            sha for sha, digest in survey.commits.items() if self.merge_bases.get(sha) != digest
        }
        for number, note in self.notes.items():
            is_recent = now - note.updated < DORMANT
            note.due |= note.merge_base in moved or (is_reconfigured and is_recent)
            if stale_days and (is_reconfigured or number in strangers):
                turns_stale = (note.active or note.updated) + stale_days * DAY
                note.wake = min(note.wake or turns_stale, turns_stale)
        merge_bases = {note.merge_base for note in self.notes.values()}
        known = {**self.merge_bases, **survey.commits}
        self.merge_bases = {sha: digest for sha, digest in known.items() if sha in merge_bases}

    def take_in_ejections(self, numbers: Set[int]) -> None:
        """Mark as due each pull request that has joined or left the ejected `numbers`.

        The queue may only edit a reply to say so, which does not count as an update of the pull
        request.
        """
        for number, note in self.notes.items():
            note.due |= note.ejected != (number in numbers)
            note.ejected = number in numbers

    def due(self, now: float) -> list[int]:
        """Return the pull requests whose chores are due, the most recently updated first."""
        found = [n for n, note in self.notes.items() if note.due or (note.wake or now + 1) <= now]
        return sorted(found, key=lambda number: -self.notes[number].updated)

    def allowance(self, now: float) -> int:
        """Return how many more writes the chores may make in the present hour."""
        return WRITES_AN_HOUR - (self.writes if self._is_this_hour(now) else 0)

    def count_write(self, now: float) -> None:
        """Count one write against the hourly limit, starting a new hour if the last is over."""
        if not self._is_this_hour(now):
            self.hour, self.writes = now, 0
        self.writes += 1

    def _is_this_hour(self, now: float) -> bool:
        """Return whether `now` falls within the hour for which writes are being counted."""
        return abs(now - self.hour) < 3600

    def _take_summary(self, number: int, summary: PullSummary, now: float) -> None:
        """Create or update a pull request's note, or drop it if that has been closed.

        News makes it due. A closing makes those directly above it due.
        """
        note = self.notes.get(number)
        if not summary.is_open:
            if self.notes.pop(number, None):
                for other in self.notes.values():
                    other.due |= other.below == number
            return
        if note is None:
            note = self.notes[number] = TrackedPull(digest=summary.digest, updated=summary.updated)
            note.due = self.since is not None or now - summary.updated < DORMANT
        note.due |= note.digest != summary.digest
        note.digest, note.updated, note.checks = summary.digest, summary.updated, summary.checks


def load_chore_state(saved: Mapping[str, Any]) -> ChoreState:
    """Convert the saved JSON to the chores' state. A damaged one gives an empty state."""
    try:
        return msgspec.convert(saved, ChoreState, str_keys=True)
    except msgspec.ValidationError:
        return ChoreState()


def save_chore_state(state: ChoreState) -> dict[str, Any]:
    """Convert the chores' state to plain JSON values, so that an unchanged one compares equal."""
    return msgspec.json.decode(msgspec.json.encode(state), type=dict[str, Any])
