"""A command writes to its own stack, and to nothing else in the repository.

Its own are the pull requests that it was given, by number, by a comment, by the merge label or by
the trailers of the local commits, those that it opens, and the stacks of all those as they were
before it ran. One that stands on these may be parked or restacked, if the command says so.
"""

import re
from functools import cached_property
from typing import NamedTuple

from tools.harness.shown import bases_of, named_pulls, slot_of

_RESTACKING = {
    "base_ref_changed",
    "automatic_base_change_succeeded",
    "base_ref_force_pushed",
    "head_ref_force_pushed",
    "review_dismissed",
    "review_requested",
    "removed_from_merge_queue",
    "table",
}
_CHORES = {"comment", "labeled", "unlabeled", "review_requested", "cc"}
_PARTS = {
    "table": re.compile(r"(?s:<!-- stacktool:stack -->.*<!-- /stacktool:stack -->)"),
    "cc": re.compile(r"^cc:? .*", re.MULTILINE | re.IGNORECASE),
}


class Before(NamedTuple):
    is_open: bool
    base: str
    head_sha: str
    body: str
    labels: tuple
    comments: dict
    events: int
    versions: int


class Bystanders:
    """Made before a command, and checked after it."""

    def __init__(self, developer, args):
        self._developer, self._origin, self._args = developer, developer.origin, args
        self._login, self._command = developer.login, args[0] if args else None
        with self._origin.site.lock:
            self._before = {n: self._note(pull) for n, pull in self._origin.pulls.items()}

    def _note(self, pull):
        return Before(
            pull.state == "open",
            pull.base,
            pull.head_repo.tip(pull.head) or pull.head_sha,
            pull.body,
            tuple(pull.labels),
            {comment: comment.body for comment in pull.comments},
            len(pull.events),
            max(1, len(pull.versions)),
        )

    def check(self, updates, said):
        """`said` is None for a command that did not get as far as its report."""
        with self._origin.site.lock:
            writes = {n: self._writes(self._origin.pulls[n]) for n in self._before}
        self._said = said
        for number, kinds in writes.items():
            if self._command == "bot":
                is_stale = any("stale" in label for label in self._before[number].labels)
                kinds -= _CHORES | ({"closed"} if is_stale else set())
            if self._command == "prune" and not self._before[number].is_open:
                continue
            if "closed by a keyword" in kinds:
                assert self._names(number), f"#{number} was closed by a keyword, unannounced"
            elif kinds and number not in self._own:
                may = kinds <= _RESTACKING and self._may_restack(number)
                assert may, f"the bystander #{number} was touched: {sorted(kinds)}"
        for update in updates:
            assert self._may_move(update), f"the bystander {update.ref} was moved or deleted"

    def _writes(self, pull):
        before = self._before[pull.number]
        events = [event for event in pull.events[before.events :] if event.actor == self._login]
        kinds = {event.kind for event in events}
        closings = (e.details["commit"] for e in events if e.kind == "closed")
        for sha in filter(None, closings):
            if pull.number not in named_pulls(self._origin.objects.commit(sha).message):
                kinds.add("closed by a keyword")
        for comment in pull.comments:
            writer = comment.editor or comment.author
            if writer == self._login and before.comments.get(comment) != comment.body:
                kinds.add("comment")
        for at in range(before.versions, len(pull.versions)):
            if pull.versions[at][0] == self._login:
                *earlier, new = (text for _, _, text in pull.versions[before.versions - 1 : at + 1])
                kinds.add(_edited_part(earlier, new))
        return kinds

    # Whose is what

    @cached_property
    def _own(self):
        pulls = self._origin.pulls
        todo, own = self._given() | (pulls.keys() - self._before.keys()), set()
        while todo := (todo & pulls.keys()) - own:
            own |= todo
            todo = {other for number in todo for other in self._stack_of(number)}
        return own

    def _given(self):
        pulls = self._origin.pulls.values()
        mine = {pull.number for pull in pulls if pull.author == self._login}
        if self._command == "bot":
            order = re.compile(r"^\s*@\S+ +(merge|rebase|revert|cancel|cherry-pick)", re.M | re.I)
            # A command that was deleted has left its reply.
            taken_up = re.compile(r"\A<!-- stacktool:reply \d+ open -->\nMerge (started|is)")
            mine |= {
                n
                for n, was in self._before.items()
                if any(map(taken_up.match, was.comments.values()))
            }
            mine |= self._labelled_for_merging()
            return mine | {p.number for p in pulls if any(order.search(c.body) for c in p.comments)}
        names = (re.fullmatch(r"(?:#|.*/pulls?/)?(\d+)(?:/\D*)?", arg) for arg in self._args)
        given = {int(name[1]) for name in names if name}
        if self._command == "revert":
            return given | {n for n in mine if self._origin.pulls[n].title.startswith("Re")}
        if self._command == "backport":
            copy = re.compile(r"^Backport of #\d+", re.M)
            return given | {n for n in mine if copy.search(self._origin.pulls[n].body)}
        if given and self._command in ("land", "abandon"):
            return given
        git = self._developer.git
        log = ("log", "--no-show-signature", "--format=%B", "--ignore-missing")
        revisions = [a for a in self._args[1:] if re.fullmatch(r"\w[\w/~^-]*(\.\.[\w/~^-]+)?", a)]
        local = named_pulls(git(*log, "HEAD", *revisions, "--", check=False))
        if jj := getattr(self._developer, "jj", None):
            local = named_pulls("\n".join(jj.log("description", "::@")))
        branch = git("branch", "--show-current", check=False)
        return given | {*local} | {pull.number for pull in pulls if pull.head == branch}

    def _labelled_for_merging(self):
        """Those on which someone other than the bot had put the policy's `merge_label`."""
        origin = self._origin
        policy = origin.files(origin.default_branch).get(".github/stacktool.toml", "")
        names = re.findall(r'^merge_label = "(.*)"', policy.lower(), re.M)
        return {
            number
            for number, was in self._before.items()
            for event in origin.pulls[number].events[: was.events]
            if event.kind == "labeled" and event.actor != self._login
            if event.details["label"].name.lower() in names
        }

    def _stack_of(self, number):
        """An ordinary branch links nothing: it may be a `develop`, with its release under way."""
        before = self._before.get(number)
        if not before:
            return set()
        # `ghstack --direct` keeps its table in a comment.
        comments = (c.body for c in self._origin.pulls[number].comments if "[ghstack]" in c.body)
        tables = "\n".join([before.body, *comments])
        rows = re.findall(r"^(?:\* (?:\*\*|__->__ )?|\|[^|]*\| )#(\d+)", tables, re.MULTILINE)
        heads = {before.base, *self._recorded(number, "Below")}
        if "--base" in self._args and before.base not in self._args:
            # The user has named a trunk further down, and so said that this base is none.
            return {p.number for p in self._origin.pulls.values() if p.head == before.base} | {
                *map(int, rows)
            }
        below = {p.number for p in self._origin.pulls.values() if p.head in filter(slot_of, heads)}
        return {*map(int, rows), *below}

    def _recorded(self, number, key):
        pull = self._origin.pulls[number]
        tip = self._before[number].head_sha if number in self._before else pull.head_sha
        record = rf"^Stack-Head: {re.escape(pull.head)}\n(?:Stack-.*\n)*Stack-{key}: (.*)"
        trunk = self._origin.tip(self._origin.default_branch)
        commits = self._origin.history.between([trunk] if trunk else [], tip)
        commits.append(self._origin.objects.commit(tip))
        return {name for commit in commits for name in re.findall(record, commit.message, re.M)}

    @cached_property
    def _standing_on_it(self):
        pulls, found = self._origin.pulls, set(self._own)
        while True:
            heads = {pulls[number].head for number in found}
            above = {
                number
                for number, before in self._before.items()
                if number not in found
                # Only stacktool parks one, and only for having stood on a change.
                if before.base in heads
                or before.base.endswith(f"/_pull/{number}/parked")
                or self._stack_of(number) & found
            }
            if not above:
                return found - self._own
            found |= above

    def _may_restack(self, number):
        return number in self._standing_on_it and self._names(number)

    def _names(self, number):
        """The bot speaks in its comments."""
        if self._said is None:
            return True
        pulls = self._origin.pulls.values()
        replies = [c.body for pull in pulls for c in pull.comments if c.author == self._login]
        said = "\n".join([self._said, *(replies if self._command == "bot" else [])])
        in_json = rf'"number": ?{number}\b|"(restacked|others)": ?\[[^]]*\b{number}\b'
        return bool(re.search(rf"(#|/pulls?/){number}\b|{in_json}", said))

    # Branches

    def _may_move(self, update):
        branch, pulls = update.branch or update.ref, self._origin.pulls.values()
        if branch.startswith("gh-readonly-queue/"):
            return True
        if branch.startswith("stacktool/"):
            return self._command == "bot" or (self._command, branch) == (
                "queue",
                "stacktool/paused",
            )
        slot = slot_of(branch)
        users = [
            pull.number
            for pull in pulls
            if pull.head == branch
            or (slot and (slot_of(pull.head) == slot or slot.endswith(f"/_pull/{pull.number}")))
        ]
        if slot and not any(n not in self._before or self._before[n].is_open for n in users):
            mine = re.escape(self._login.replace("[bot]", "-bot"))
            if re.search(rf"/({mine}|_pull)/\d+$", slot, re.IGNORECASE):
                return True
        if any(number in self._own or self._may_restack(number) for number in users):
            return True
        return not slot and self._is_landing(update)

    def _is_landing(self, update):
        """The head of an open pull request is a trunk only if someone has said so."""
        origin, branch = self._origin, update.branch
        if self._command not in ("land", "ui", "revert", "bot") or update.forced or not update.new:
            return False
        recorded = {name for number in self._own for name in self._recorded(number, "Trunk")}
        if branch in (origin.default_branch, *self._args, *recorded):
            return True
        bases = bases_of(origin.pulls[n] for n in self._own)
        heads = {origin.pulls[n].head for n, before in self._before.items() if before.is_open}
        is_ours = any(slot_of(origin.pulls[n].head) for n in self._own)
        if branch in bases and (branch not in heads or origin.rules_for(branch) or is_ours):
            return True
        settings = origin.files().get(".github/stacktool.toml", "")
        return f'"{branch}"' in settings or branch == self._developer.git(
            "config", "stacktool.trunk", check=False
        )


def _edited_part(earlier, new):
    """The bot puts back a text that it has overwritten, so the last is not the only one to ask."""
    for name, part in _PARTS.items():
        if part.sub("", new).split() in (part.sub("", old).split() for old in earlier):
            return name
    return "description"
