"""The revisions of a change: the first-parent history of its head, each with its base.

B1 ──── B2 ──── B3      B1 starts on its base, A1. B2 merges a new base, A2.
│       │               B3 is a suggestion from the web: it has no record,
A1 ──── A2              and so keeps the base of B2.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

from stacktool.stack import trailers
from stacktool.stack.commits import Commit, is_id
from stacktool.stack.graph import Graph
from stacktool.stack.skip_markers import SKIP_CI, without_skip_markers
from stacktool.stack.slots import Layout, Slot
from stacktool.values import Value

POISON = "[ghstack-poisoned]"
_MAX_TITLE = 72
"""The longest title that the usual linters of commit messages let through."""

# What a generated revision says of itself, where the user has not described it with `--message`.
UPDATE = "Update"
REBASE_ONLY = "Rebase only"
RECORD_ONLY = "Record the base"
BASE_UPDATE = "Base update"
ONTO_TRUNK = "Rebase only, onto trunk"
ONTO_TRUNK_UNTESTED = f"{ONTO_TRUNK} {SKIP_CI}"
WAKE_NOTE = "Start the checks for trunk"
_NOTES = (UPDATE, REBASE_ONLY, RECORD_ONLY, ONTO_TRUNK, ONTO_TRUNK_UNTESTED, WAKE_NOTE)


class Record(Value, frozen=True):
    """The `Stack-` trailers of a revision, which say where it stood when it was pushed.

    The merge base stops defining a patch once the change below is squashed or the pull request is
    retargeted, so each revision records its base. The record also names its own branch, because a
    first-parent walk runs on into the revisions of the change below.
    """

    head: str
    """The branch that this is a revision of."""
    base: str
    below: str | None
    """The head branch of the change below."""
    trunk: str

    @staticmethod
    @lru_cache(maxsize=1024)
    def parse(message: str) -> "Record | None":
        """Return the record in a commit message, or None if it has no complete one."""
        found = dict(trailers.read(message))
        head, base, trunk = (found.get(f"Stack-{key}") for key in ("Head", "Base", "Trunk"))
        if not (head and base and trunk and is_id(base)):
            return None
        return Record(head, base, found.get("Stack-Below"), trunk)

    def message(self, note: str, *, poisoned: bool) -> str:
        """Return a revision's message: `note`, ghstack's marker if `poisoned`, and the record.

        Mentions in `note` lose their `@`, so that each revision does not notify those people.
        """
        lines = [f"Stack-Head: {self.head}", f"Stack-Base: {self.base}"]
        if self.below:
            lines.append(f"Stack-Below: {self.below}")
        lines.append(f"Stack-Trunk: {self.trunk}")
        return "\n\n".join([quiet(note), *([POISON] if poisoned else []), "\n".join(lines)]) + "\n"


def titled(title: str, note: str) -> str:
    """Return the words for a generated commit: its change's `title`, and then a stock `note`.

    A linter of commit messages then passes it wherever it would pass the author's own commit. So
    the note goes below the title if it would make that too long.
    """
    title = without_skip_markers(" ".join(title.split()))
    line = f"{title} ({note.lower()})"
    return line if len(line) <= _MAX_TITLE else f"{title}\n\n{note}"


def note_of(commit: Commit) -> str:
    """Return what a revision says of itself: the note that `titled` gave it, or else its title."""
    title, lines = commit.title, commit.text.split("\n")
    found = (note for note in _NOTES if title.endswith(f" ({note.lower()})") or note in lines[2:3])
    return next(found, title) if is_generated(commit.message) else title


def base_message(title: str) -> str:
    """Return the message for a generated commit on the `base` branch of the change `title`."""
    return f"{quiet(titled(title, BASE_UPDATE))}\n\n{POISON}\n"


def is_generated(message: str) -> bool:
    """Return whether stacktool or ghstack generated the commit with this message."""
    return is_poisoned(message) or Record.parse(message) is not None


def is_poisoned(message: str) -> bool:
    """Return whether a message has ghstack's marker for generated commits on a line of its own."""
    return POISON in map(str.strip, message.split("\n"))


def quiet(note: str) -> str:
    """Return `note` without the `@` of its mentions, since older servers notify on every push.

    The scope in a title such as `fix(@acme/parser): …` names a package, and stays.
    """
    scope_or_mention = r"\A(\w+\([^()\n]*\)!?:)|(?<![\w`])@(?=[A-Za-z0-9])"
    return re.sub(scope_or_mention, r"\1", note.strip())


class Revision(Value, frozen=True):
    """One commit on a change's head branch, with the commit that its patch is measured from."""

    commit: Commit
    base: str
    record: Record | None
    """The newest record at or before this revision."""

    @property
    def sha(self) -> str:
        return self.commit.sha

    @property
    def patch(self) -> tuple[str, str]:
        """The two commits whose diff is this revision's patch."""
        return self.base, self.commit.sha

    @property
    def current_record(self) -> Record | None:
        """The record, unless ghstack or the Update button has merged another base since."""
        return self.record if self.record and self.record.base == self.base else None


def read_revisions(
    graph: Graph,
    branch: str,
    head: str,
    targets: Iterable[str | None] = (),
    orig: Commit | None = None,
    title: str = "",
) -> list[Revision]:
    """Return the revisions of `branch`, whose tip is `head`, oldest first.

    `targets` are the tips of the branches that it is, or was, compared with. `orig` and `title`
    help to find the first revision, which may have no record. Where a revision has no usable
    record, its base is inferred: the commit of trunk or a target that it merged, or else the
    previous base, or for the first its parent. One without a record inherits the previous one's.
    """
    tips = [tip for tip in targets if tip]
    commits = _own_commits(graph, branch, head, tips)[::-1]
    revisions: list[Revision] = []
    for commit, record in commits[_first_own(graph, [c for c, _ in commits], orig, title) :]:
        previous = revisions[-1] if revisions else None
        base = previous.base if previous else commit.parents[0]
        merged = commit.parents[-1]
        if record and graph.reaches(commit.sha, record.base):
            base = record.base
        elif len(commit.parents) > 1 and (
            graph.on_trunk(merged) or any(graph.reaches(tip, merged) for tip in tips)
        ):
            base = merged
        inherited = previous.record if previous else None
        revisions.append(Revision(commit, base, record or inherited))
    return revisions


def _first_own(graph: Graph, commits: Sequence[Commit], orig: Commit | None, title: str) -> int:
    """Return the index in `commits` of the first revision. Below it can be lost commits of trunk.

    A plain first revision has no record, but it has the author and the date of `orig`. Once that is
    deleted, only its title tells.
    """
    plain = list(takewhile(lambda commit: not is_generated(commit.message), commits))
    if not orig or not orig.parents or orig.parents[0] not in graph:
        return next((at for at, commit in enumerate(plain) if title and commit.title == title), 0)
    beneath = sum(graph.reaches(orig.parents[0], commit.sha) for commit in plain)
    copies = (at for at, c in enumerate(plain) if at >= beneath and c.author == orig.author)
    return min(next(copies, beneath), max(len(commits) - 1, 0))


def _own_commits(
    graph: Graph, branch: str, head: str, targets: Sequence[str]
) -> list[tuple[Commit, Record | None]]:
    """Return the first-parent commits of `branch` alone, newest first, with their records."""
    in_slot = Slot.of(branch, "head") is not None
    found: list[tuple[Commit, Record | None]] = []
    bounds, is_recorded, sha = targets, False, head
    while sha in graph and not graph.on_trunk(sha) and graph[sha].parents:
        commit = graph[sha]
        record = Record.parse(commit.message)
        own = record if record and record.head == branch else None
        # After a reorder, the base holds a slot's own older revisions too. Those that have no
        # record are the first revision of a former bottom, and commits made on the web.
        is_plain = not is_generated(commit.message)
        may_be_own = is_recorded and is_plain and sha not in bounds
        # An imported branch runs on into plain commits of the branch below it.
        may_be_own = may_be_own and (in_slot or _next_recorded(graph, sha) == branch)
        if not (own or may_be_own) and any(graph.reaches(bound, sha) for bound in bounds):
            break
        found.append((commit, own))
        if own and own.base == commit.parents[0]:
            break
        if own and graph.reaches(sha, own.base):
            bounds, is_recorded = [own.base], True
        sha = commit.parents[0]
    return found


def _next_recorded(graph: Graph, sha: str) -> str | None:
    """Return the branch that the first record at or below the commit `sha` names, if any."""
    while sha in graph and not graph.on_trunk(sha) and graph[sha].parents:
        if record := Record.parse(graph[sha].message):
            return record.head
        sha = graph[sha].parents[0]
    return None


def layout_of(revisions: Sequence[Revision], *, has_base_branch: bool) -> Layout:
    """Return the layout that a change with these revisions was submitted in.

    A chain's change can have a `base` branch too, but only isolated revisions have ghstack's
    marker.
    """
    messages = [revision.commit.message for revision in reversed(revisions)]
    newest = next(filter(is_generated, messages), "")
    return "isolated" if has_base_branch and is_poisoned(newest) else "chain"


def with_tree(revisions: Sequence[Revision], *trees: str | None) -> int | None:
    """Return the index of the newest revision that has one of these trees, or None."""
    positions = reversed(range(len(revisions)))
    return next((at for at in positions if revisions[at].commit.tree in trees), None)
