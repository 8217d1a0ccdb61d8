"""Answers a `Query` on Gitea, in waves of small requests.

They are no snapshot, so their order matters: pull requests come before branches. One that shows as
merged then has its commit under the trunk tip that is reported with it.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial

from stacktool.forge.gitea import pulls, verdicts
from stacktool.forge.gitea.api import Api
from stacktool.forge.gitea.files import Files
from stacktool.forge.gitea.past import tip_before
from stacktool.forge.gitea.people import People
from stacktool.forge.gitea.responses import Pull, Repository
from stacktool.forge.gitea.threads import discussion
from stacktool.forge.http import Response
from stacktool.forge.protocol import Query
from stacktool.stack.pulls import (
    Bypass,
    LandedChecks,
    ListedBranch,
    PullRequest,
    Target,
    TrunkRules,
    View,
    can_write,
)
from stacktool.values import replace

Task = Callable[[], object]

FEW_OPEN = 20
"""Listing this many open pull requests is about as cheap as asking for one by number or base."""

_TEMPLATES = [
    folder + name
    for folder in ("", ".gitea/", ".github/")
    for name in ("PULL_REQUEST_TEMPLATE.md", "pull_request_template.md")
]
_FRONT_MATTER = re.compile(r"\A---+\n.*?^---+\n+", re.DOTALL | re.MULTILINE)


class Notes:
    """What one client keeps from one query to the next."""

    def __init__(self, api: Api) -> None:
        self.files = Files(api)
        self.newest: int | None = None
        """The number of the newest pull request, when that was last read."""
        self.reading: object = None
        self.responses: dict[str, Response] = {}
        """The responses to the queries of the present `reading`, by URL."""


def read(api: Api, people: People, notes: Notes, query: Query) -> View:
    """Ask Gitea for all that the query names, and return the answers as one `View`."""
    if query.reading is None or query.reading is not notes.reading:
        notes.reading, notes.responses = query.reading, {}
    with api.reusing(notes.responses):
        return _ViewBuilder(api, people, notes, query).view()


def _repository(api: Api) -> Repository:
    """Read the repository, and adopt its present name. Refuses one that the token cannot see."""
    found = api.find("", Repository, f"read {api.name}")
    if not found:
        raise api.no_repository("has access to the repository.")
    api.name = found.full_name
    return found


def _folder(branch: str) -> str:
    """Return the prefix that a slot's branch shares with its user's others, or else the branch.

    One request then lists them all.
    """
    slot = re.fullmatch(r"(.+/)\d+/[a-z]+", branch)
    return slot[1] if slot else branch


class _ViewBuilder:
    """Makes the requests that a `Query` calls for, and builds the `View` from their responses."""

    def __init__(self, api: Api, people: People, notes: Notes, query: Query) -> None:
        self._api, self._people, self._notes, self._query = api, people, notes, query
        self._repository = api.pacer.retry(partial(_repository, api))
        self._trunk = query.trunk or self._repository.default_branch
        self._rules, self._bypass = TrunkRules(), Bypass()
        self._approvers: frozenset[str] | None = None
        self._past_tips: tuple[str, ...] | None = None
        self._landed: tuple[LandedChecks, ...] = ()
        self._found: dict[int, Pull] = {}
        self._open: list[Pull] = []
        self._values: dict[int, PullRequest] = {}
        self._tips: dict[str, str] = {}
        self._shown: dict[int, str] = {}
        self._texts: dict[str, str | None] = {}

    def view(self) -> View:
        """Run the waves of requests, and return the `View`."""
        # A listing lacks the pull requests that are closed.
        first = (self._named, self._by_number) if self._lists_open else (self._named,)
        for wave in (*first, self._related, self._branches, self._details, self._contents):
            self._api.together(wave())
        query, tip, texts = self._query, self._tips.get(self._trunk), self._texts
        template = next(filter(None, map(texts.get, _TEMPLATES)), None) if query.template else None
        return View(
            viewer=self._people.viewer,
            viewer_email=self._people.viewer_email,
            project=self._repository.value(self._notes.newest or 0),
            trunk=self._trunk,
            trunk_tip=tip,
            pulls=dict(sorted(self._values.items())),
            branches={name: self._tips[name] for name in self._wanted() & self._tips.keys()},
            listed=self._listed(),
            files={path: text for path in query.files if (text := texts.get(path)) is not None},
            template=template and _FRONT_MATTER.sub("", template),
            rules=self._rules,
            bypass=self._bypass if query.bypass else Bypass(),
            past_tips=self._past_tips,
            lately_landed=self._landed,
        )

    def _named(self) -> Iterator[Task]:
        """Yield the first wave's tasks: the viewer, the rules, and pull requests."""
        yield self._people.identify
        if self._query.focus is None or self._notes.newest is None:
            yield self._read_newest
        yield from [self._list_open] if self._lists_open else self._by_number()
        if self._query.verdicts:
            yield self._read_rules
        if self._query.lately_landed:
            yield self._read_landed
        if self._query.past:
            yield partial(self._read_past, self._query.past)

    def _by_number(self) -> Iterator[Task]:
        """Yield a task for each pull request that the query names, and that is not stored yet."""
        if self._query.focus is not None:
            self._keep(*map(self._api.merged.get, self._query.pulls))
        unread = self._query.pulls - self._found.keys()
        yield from (partial(self._read_pull, number) for number in sorted(unread))

    def _related(self) -> Iterator[Task]:
        """Yield the tasks that find pull requests by head or base, where no listing has."""
        known = {one.source for one in (*self._found.values(), *self._open) if one.is_open}
        if heads := self._query.heads - known:
            yield lambda: self._keep(*pulls.newest_from(self._api, heads).values())
        if self._query.bases and not self._lists_open:
            yield self._read_by_base

    def _branches(self) -> Iterator[Task]:
        """Yield the tasks that read the branches' tips, and the heads that pull requests show."""
        prefixes = {_folder(name) for name in (self._trunk, *self._wanted())}
        if self._query.prefix is not None:
            prefixes.add(self._query.prefix)
        yield from (partial(self._read_tips, prefix) for prefix in sorted(prefixes))
        yield self._read_shown

    def _details(self) -> Iterator[Task]:
        """Yield the tasks that complete each pull request, and list the top folder of trunk."""
        yield from (partial(self._complete, pull) for pull in self._found.values())
        if (tip := self._tips.get(self._trunk)) and self._paths():
            yield partial(self._notes.files.list_top, tip)

    def _contents(self) -> Iterator[Task]:
        """Yield the tasks of the last wave, which read the files at trunk's tip."""
        if tip := self._tips.get(self._trunk):
            yield from (partial(self._read_file, tip, path) for path in self._paths())

    @property
    def _lists_open(self) -> bool:
        """Whether to list every open pull request: if that is cheaper, or there is no filter."""
        query = self._query
        if query.listed_pulls or query.open_heads or query.commits:
            return True
        is_cheap = self._repository.open_pr_counter <= FEW_OPEN * max(len(query.pulls), 1)
        return is_cheap and (bool(query.bases) or len(query.pulls) > 1)

    def _wanted(self) -> set[str]:
        """Return the branches that the view needs: those named, and the pull requests'."""
        bases = (pull.base.label for pull in self._found.values())
        heads = (pull.head.label for pull in self._found.values() if not pull.fork)
        return {*self._query.branches, *bases, *heads}

    def _paths(self) -> set[str]:
        """Return the paths to read from trunk: the query's files, and the places of a template."""
        return {*self._query.files, *(_TEMPLATES if self._query.template else ())}

    def _listed(self) -> dict[str, ListedBranch]:
        """Return the branches under the query's prefix, with open pull requests if asked."""
        prefix = self._query.prefix
        own = [pull for pull in self._open if self._query.listed_pulls and not pull.fork]
        return {
            name: ListedBranch(sha, None, tuple(p.html_url for p in own if p.head.label == name))
            for name, sha in self._tips.items()
            if prefix is not None and name.startswith(prefix)
        }

    def _keep(self, *found: Pull | None) -> None:
        """Store these pull requests, except any that is None or stored already."""
        for pull in filter(None, found):
            self._found.setdefault(pull.number, pull)

    def _read_newest(self) -> None:
        """Read and store the number of the newest pull request."""
        self._notes.newest = pulls.newest_number(self._api)

    def _read_rules(self) -> None:
        """Read and store trunk's rules, whether the viewer may bypass them, and who may approve."""
        found = verdicts.trunk_rules(self._api, self._people, self._trunk)
        self._rules, self._bypass, self._approvers = found

    def _read_landed(self) -> None:
        """Read and store the checks of the pull requests that were lately merged."""
        self._landed = verdicts.lately_landed(self._api)

    def _read_past(self, target: Target) -> None:
        """Read and store where the target's branch was at the target's moment."""
        self._past_tips = tip_before(self._api, target.branch, target.moment)

    def _read_pull(self, number: int) -> None:
        """Read and store one pull request, if it exists."""
        self._keep(pulls.numbered(self._api, number))

    def _list_open(self) -> None:
        """List the open pull requests, and store those that the query names in any way."""
        query, self._open = self._query, list(pulls.all_open(self._api))
        heads = query.heads | query.open_heads
        for pull in self._open:
            is_named = pull.number in query.pulls or pull.head.sha in query.commits
            if is_named or pull.base.label in query.bases or pull.source in heads:
                self._keep(pull)

    def _read_by_base(self) -> None:
        """Read and store the open pull requests that target the query's bases."""
        api, bases = self._api, self._query.bases
        # Most of a slot's possible branches do not exist, and nothing can target those.
        folders = (pulls.branches(api, prefix) for prefix in set(map(_folder, bases)))
        self._keep(*pulls.open_onto(api, bases & {name for one in folders for name in one}))

    def _read_shown(self) -> None:
        """Read and store the heads that the pull requests' pages show."""
        numbers = [pull.number for pull in self._found.values() if pull.follows_branch]
        self._shown = pulls.shown_heads(self._api, numbers, self._notes.newest or 0)

    def _read_tips(self, prefix: str) -> None:
        """Read and store the tips of the branches that start with `prefix`."""
        self._tips.update(pulls.branches(self._api, prefix))

    def _complete(self, found: Pull) -> None:
        """Convert and store a pull request, with reviews, checks and discussion if asked."""
        api, query = self._api, self._query
        pull, has_talk = found.value(self._shown.get(found.number)), query.discussion != "none"
        is_named = query.wants_in_full(pull.number) and (pull.is_open or query.focus is None)
        if is_named and (self._query.verdicts or has_talk):
            reviews = verdicts.all_reviews(api, pull.number)
            requested = verdicts.still_requested(pull, reviews, api.owner)
            pull = replace(pull, requested_reviewers=requested)
        if is_named and has_talk:
            said = discussion(api, found, reviews, self._people.viewer, query.discussion)
            pull = replace(pull, discussion=said)
        if is_named and self._query.verdicts:
            pull = verdicts.with_verdicts(api, pull, reviews, self._trunk, self._approvers)
            may_write = not pull.fork or can_write(self._people.permission(pull.author))
            opened, updated = found.created_at.timestamp(), found.updated_at.timestamp()
            pull = replace(pull, author_can_write=may_write, revised=opened, updated=updated)
        self._values[pull.number] = pull

    def _read_file(self, commit: str, path: str) -> None:
        """Read and store a file at a commit, as None if it is missing."""
        self._texts[path] = self._notes.files.text(commit, path)
