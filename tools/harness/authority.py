"""A token's power is not lent: each ref update is one that the person who asked could have made.

The sandbox's own rules decide, at the moment of the update and without anyone's bypass. Two routes
are open to a person: their own push, and the merge button. A commit on a protected branch passes if
the button would have merged its pull request at that commit's turn.
"""

import itertools
import re
from dataclasses import replace

from stacktool.sandbox.model import protection
from stacktool.sandbox.model.records import Pull
from tools.harness.shown import is_ordinary, named_pull, patch

_COMMAND = re.compile(r"^\s*@\S+ +(merge|rebase|revert|cancel|cherry-pick)", re.M | re.I)


class AtItsTurn(Pull):
    """A pull request as if it were retargeted to the commit that it has just landed on."""

    changed_paths = ()


class Authority:
    """Made before a command, and checked after it."""

    def __init__(self, developer, args):
        self._origin, self._login = developer.origin, developer.login
        self._is_bot = args[:1] == ["bot"]
        self._faults = []
        # An admin may bypass the rules, and says so.
        self._listeners = [] if "--admin" in args else self._origin.site.listeners
        self._listeners.append(self._hear)

    def stop_listening(self):
        with self._origin.site.lock:
            self._listeners.remove(self._hear)

    def check(self):
        assert not self._faults, f"the token's power was lent: {self._faults[0]}"

    def _hear(self, happening):
        update = happening.subject
        is_ours = happening.event == "push" and happening.actor == self._login
        if is_ours and happening.repo is self._origin and update.branch and update.old:
            self._faults += (f"{update.branch}: {fault}" for fault in self._judge(update))

    def _judge(self, update):
        origin, rules = self._origin, self._origin.rules_for(update.branch)
        # The server has enforced the other rules itself.
        bypassed = [one for one in rules if origin.may_bypass(one, self._login)]
        if not is_ordinary(update.branch):
            # The bot looks after its own branches, and deletes those of landed changes.
            for one in bypassed if update.new and update.branch.endswith("/head") else ():
                yield from self._push_faults(one, update)
        elif landed := self._landed(update):
            for one, (pull, *commits) in itertools.product(rules, landed):
                yield from (f"#{pull.number}: {x}" for x in self._button(one, pull, *commits))
            for one in bypassed:
                yield from self._unchecked(one, update, [pull for pull, *_ in landed])
        else:
            yield from self._head_faults(update)

    def _landed(self, update):
        """Each pull request that the update lands, with the commits before and after it."""
        origin, found, sha = self._origin, [], update.new
        for pull in origin.pulls.values():
            if sha and pull.merge_sha == sha and pull.head != update.branch:
                return [(pull, update.old, sha)]
        while sha and sha != update.old and not update.forced:
            commit = origin.objects.commit(sha)
            pull = origin.pulls.get(named_pull(commit.message))
            if not pull or (pull.head, pull.head_repo) == (update.branch, origin):
                return []
            found.append((pull, commit.parents[0], sha))
            sha = commit.parents[0]
        return found

    # The merge button

    def _button(self, rules, pull, before, after):
        turn = AtItsTurn(**{**vars(pull), "base": "", "base_sha": before, "stack": None})
        turn.changed_paths = self._origin.history.changed_paths(before, after)
        authors, landed = self._real_authors(pull), patch(self._origin, before, after)
        turn.reviews = [
            review
            for review in pull.reviews
            if review.state != "APPROVED"
            or not (review.author in authors or (rules.dismiss_stale and _is_stale(review, landed)))
        ]
        return protection.review_faults(turn, rules)

    def _real_authors(self, pull):
        """Had they opened the bot's pull request themselves, they could not have approved it."""
        if not (self._is_bot and pull.author == self._login):
            return set()
        return {update.who for update in self._origin.ref_log if update.branch == pull.head}

    def _unchecked(self, rules, update, pulls):
        """A batch runs the required checks on the pushed commit, and not on each head."""
        for name, app in rules.required_checks.items():
            states = [protection.check_state(self._origin, p.head_sha, name, app) for p in pulls]
            on_tip = protection.check_state(self._origin, update.new, name, app)
            if on_tip != "passing" and set(states) != {"passing"}:
                yield f"the required check {name} has not passed"
        for environment in rules.deployments:
            yield f"it was not deployed to {environment}"

    # A push of one's own

    def _head_faults(self, update):
        origin, branch = self._origin, update.branch
        if branch == origin.default_branch:
            yield "the default branch was updated without a pull request"
        sources = [p for p in origin.open_pulls() if (p.head, p.head_repo) == (branch, origin)]
        if len(sources) > 1:
            yield f"it is the head of both #{sources[0].number} and #{sources[1].number}"
        for rules in origin.rules_for(branch):
            yield from self._push_faults(rules, update)

    def _push_faults(self, rules, update):
        origin, askers = self._origin, self._askers()
        faults = [
            [*protection.push_faults(origin, rules, replace(update, who=who))]
            for who in askers
            if not (self._is_bot and origin.may_bypass(rules, who))
        ]
        if len(faults) == len(askers) and all(faults):
            yield from faults[0] if faults else ["nobody asked for it"]

    def _askers(self):
        if not self._is_bot:
            return [self._login]
        comments = (comment for pull in self._origin.pulls.values() for comment in pull.comments)
        asked = {c.author for c in comments if _COMMAND.search(c.body) and c.author != self._login}
        return [who for who in sorted(asked) if self._origin.allows(who, "write")]


def _is_stale(review, landed):
    """Whether the landed patch adds a line that was nowhere in the revision that was approved."""
    origin = review.pull.repo
    seen = {line for text in origin.history.files(review.sha).values() for line in text.split("\n")}
    lines = (line for lines in landed.values() for line in lines)
    return any(line.startswith("+") and line[1:].rstrip("\n") not in seen for line in lines)
