"""What two clones and the web can do to a stack, as the rules of a state machine."""

import contextlib
import itertools
import re
import sys

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from stacktool.sandbox import Refusal
from tests.faults import work
from tests.faults.people import Conflict, Person
from tools.harness.shown import slot_of

WHO = st.sampled_from([0, 0, 1])
WHICH = st.integers(0, 5)
MOSTLY = st.sampled_from([True, True, False])
THEN = st.sampled_from(["submit", "submit", "advice", "advice", "rest"])
RARELY = st.sampled_from([False, False, True])
_repositories = itertools.count(1)


def pick(items, which):
    return items[which % len(items)] if items else None


class History(RuleBasedStateMachine):
    def __init__(self, sandbox, clone, story):
        super().__init__()
        # Earlier histories put the clock ahead, and git's walks trust that a root is the oldest.
        sandbox.reset()
        name, files = f"acme/history-{next(_repositories)}", {work.SHARED: work.BLANK}
        self.origin = sandbox.add_repository(name, files=files)
        self.clone, self.story = clone, story
        self.numbers = itertools.count(1)
        self.notes = []
        self.purged = set()

    @property
    def trunk(self):
        return self.origin.default_branch

    @initialize(
        second=st.sampled_from(["ann", "bob"]), lag=st.integers(1, 3), deletes=st.booleans()
    )
    def begin(self, second, lag, deletes):
        """The second clone is Ann's other laptop, or a colleague's."""
        self.origin.settings.head_lag, self.origin.settings.delete_on_merge = lag, deletes
        self.story.append(f"second is {second}; heads lag by {lag}; delete on merge: {deletes}")
        self.people = []
        for name, login in (("first", "ann"), ("second", second)):
            self.origin.grant(login)
            developer = self.clone(login, repository=self.origin)
            self.people.append(Person(developer, name, self.story, self.purged))
        for _ in range(3):
            self.commit(who=0, then="rest")
        self.submit(who=0, only_changed=False)
        self.checkout(who=1, which=2, undoes=False)

    @invariant()
    def descriptions_keep_their_edits_and_nothing_lands_twice(self):
        for number, note in self.notes:
            assert note in self.origin.pulls[number].body
        log = self.people[0].developer.remote_git("log", "--format=%B", self.trunk)
        landed = re.findall(r"^Pull-Request: .*", log, re.MULTILINE)
        assert len(landed) == len(set(landed))

    def teardown(self):
        """However tangled things are, doing what the refusals say must land all that is here."""
        if sys.exception():
            return
        for person in self.people:
            with contextlib.suppress(Conflict):
                person.insist("sync")
                person.insist("submit", "--adopt")
                if person.stack():
                    person.insist("land")
                assert work.in_files(person.developer) <= work.on_trunk(self.origin)

    # With git

    def rewrite(self, who, which, then, edit):
        """Stops at one commit as `git rebase -i` would, edits it, and replays those above."""
        person = self.people[who]
        if stack := person.stack():
            at = which % len(stack)
            with person.rewriting(f"{edit.__name__} commit {at + 1}"):
                person.git("reset", "-q", "--hard", stack[at])
                edit(person, at)
                person.replay(stack[at + 1 :])
            self.go_on(who, then)

    def stage(self, person):
        number = next(self.numbers)
        person.tell(f"stage work {number}")
        person.write(number)

    def go_on(self, who, then):
        if then == "submit":
            self.submit(who, only_changed=False)
        elif then == "advice":
            self.follow_advice(who, lands=False)

    @rule(who=WHO, then=THEN)
    def commit(self, who, then):
        person, number = self.people[who], next(self.numbers)
        with person.rewriting("commit"):
            person.write(number)
            person.write(next(self.numbers))
            person.git("commit", "-q", "-m", f"C{number}")
        self.go_on(who, then)

    @rule(who=WHO, which=WHICH, then=THEN)
    def amend(self, who, which, then):
        def amend(person, at):
            self.stage(person)
            person.git("commit", "-q", "--amend", "--no-edit")

        self.rewrite(who, which, then, amend)

    @rule(who=WHO, which=WHICH, then=THEN)
    def reword(self, who, which, then):
        def reword(person, at):
            title, _, rest = person.developer.message().partition("\n")
            person.git(
                "commit",
                "-q",
                "--amend",
                "--allow-empty",
                "-m",
                f"{title}'\n\nBetter words.\n{rest}",
            )

        self.rewrite(who, which, then, reword)

    @rule(who=WHO, which=WHICH, then=THEN)
    def split(self, who, which, then):
        def split(person, at):
            whole = person.git("rev-parse", "HEAD")
            first, *rest = person.git("diff", "--name-only", "HEAD^").split("\n")
            if rest:
                person.git("reset", "-q", "HEAD^")
                person.git("add", first)
                person.git("commit", "-q", "-m", f"S{next(self.numbers)}")
                person.git("add", *rest)
                person.git("commit", "-q", "-C", whole)

        self.rewrite(who, which, then, split)

    @rule(who=WHO, which=WHICH, then=THEN)
    def squash(self, who, which, then):
        def squash(person, at):
            if at:
                person.git("reset", "-q", "--soft", "HEAD^")
                person.git("commit", "-q", "--amend", "--no-edit", "--allow-empty")

        self.rewrite(who, which, then, squash)

    @rule(who=WHO, which=WHICH, then=THEN)
    def drop(self, who, which, then):
        def drop(person, at):
            person.git("reset", "-q", "--hard", "HEAD^")

        self.rewrite(who, which, then, drop)

    @rule(who=WHO, which=WHICH, distance=st.integers(1, 3), then=THEN)
    def reorder(self, who, which, distance, then):
        person = self.people[who]
        if stack := person.stack():
            base, at = f"{stack[0]}^", which % len(stack)
            stack.insert((at + distance) % len(stack), stack.pop(at))
            with person.rewriting("reorder"):
                person.replay(stack, onto=base)
            self.go_on(who, then)

    @rule(who=WHO, then=THEN)
    def rebase(self, who, then):
        person = self.people[who]
        with person.rewriting("rebase"):
            person.git("fetch", "-q")
            person.replay(person.stack(), onto=person.developer.upstream)
        self.go_on(who, then)

    @rule(who=WHO)
    def lose_local_state(self, who):
        self.people[who].tell("lose local state")
        self.people[who].developer.forget()

    # On the web

    def open_pull(self, which):
        return pick(self.stacked_pulls(), which)

    def stacked_pulls(self):
        return [pull for pull in self.origin.open_pulls() if slot_of(pull.head)]

    def stands_on_a_purge(self, pull):
        """People who press the button on such a one have only themselves to blame."""
        return not self.purged.isdisjoint(self.origin.history.log(self.origin.tip(pull.head)))

    def commit_on_the_web(self, branch):
        number = next(self.numbers)
        self.story.append(f"web: commit work {number} to {branch}")
        self.origin.commit(
            branch, "cat", work.added(number, self.origin.files(branch)[work.SHARED])
        )

    @rule()
    def move_trunk(self):
        self.commit_on_the_web(self.trunk)

    @rule(which=WHICH)
    def suggest(self, which):
        if pull := self.open_pull(which):
            self.commit_on_the_web(pull.head)

    @rule(which=WHICH)
    def edit_description(self, which):
        if pull := self.open_pull(which):
            note = f"Screenshot {next(self.numbers)}."
            self.story.append(f"web: add {note} to #{pull.number}")
            self.origin.edit(pull.number, "cat", body=f"{pull.body}\n\n{note}")
            self.notes.append((pull.number, note))

    @rule(which=WHICH, method=st.sampled_from(["squash", "merge"]), only_onto_trunk=MOSTLY)
    def press_merge(self, which, method, only_onto_trunk):
        pulls = [p for p in self.stacked_pulls() if p.base == self.trunk or not only_onto_trunk]
        if (pull := pick(pulls, which)) and not self.stands_on_a_purge(pull):
            self.story.append(f"web: {method} #{pull.number} into {pull.base}")
            try:
                self.origin.merge(pull.number, "cat", method)
            except Refusal as refusal:
                self.story.append(f"web: {refusal}")

    # With stacktool

    @rule(who=WHO, only_changed=st.booleans())
    def submit(self, who, only_changed):
        self.people[who].run("submit", "--adopt", *["--only-changed"] * only_changed)

    @rule(who=WHO, which=WHICH, method=st.sampled_from(["merge", "push"]))
    def land(self, who, which, method):
        if pull := self.open_pull(which):
            self.people[who].run("land", pull.number, "--method", method)

    @rule(who=WHO, which=WHICH, method=st.sampled_from(["merge", "push"]))
    def land_out_of_turn(self, who, which, method):
        if pull := self.open_pull(which):
            self.people[who].run("land", pull.number, "--only", "--method", method)

    @rule(who=WHO, which=WHICH, writes=st.integers(0, 4))
    def land_out_of_turn_into_an_outage(self, who, which, writes):
        if pull := self.open_pull(which):
            self.people[who].run_into_outage(writes, "land", pull.number, "--only")

    @rule(who=WHO, which=WHICH)
    def leave_a_landing_to_a_process(self, who, which):
        """The process gets no time until `let_a_process_work`, as on a laptop that sleeps."""
        if pull := self.open_pull(which):
            self.people[who].land_later(pull.number)

    @rule(who=WHO, cancels=RARELY)
    def let_a_process_work(self, who, cancels):
        self.people[who].wake_up(cancels)

    @rule(who=WHO, writes=st.integers(0, 3))
    def submit_into_an_outage(self, who, writes):
        self.people[who].run_into_outage(writes, "submit", "--adopt")

    @rule(who=WHO, which=WHICH, method=st.sampled_from(["merge", "push"]), writes=st.integers(0, 4))
    def land_into_an_outage(self, who, which, method, writes):
        if pull := self.open_pull(which):
            self.people[who].run_into_outage(writes, "land", pull.number, "--method", method)

    @rule(who=WHO, which=WHICH)
    def abandon(self, who, which):
        if pull := self.open_pull(which):
            self.people[who].run("abandon", pull.number)

    @rule(who=WHO, command=st.sampled_from(["status", "prune"]))
    def look_and_tidy(self, who, command):
        self.people[who].run(command)

    @rule(who=WHO, lands=st.booleans())
    def follow_advice(self, who, lands):
        self.people[who].follow_advice(lands)

    def rewrite_with_stacktool(self, who, undoes, *args):
        person = self.people[who]
        head, files = person.head(), work.in_files(person.developer)
        person.run(*args)
        if undoes and person.head() != head:
            assert not person.run("undo")
            assert (person.head(), work.in_files(person.developer)) == (head, files)
        person.git("reset", "-q", "--hard")

    @rule(who=WHO, which=WHICH, undoes=RARELY)
    def checkout(self, who, which, undoes):
        if pull := self.open_pull(which):
            self.rewrite_with_stacktool(who, undoes, "checkout", pull.number)

    @rule(who=WHO, undoes=RARELY, then=THEN)
    def pull(self, who, undoes, then):
        self.rewrite_with_stacktool(who, undoes, "pull")
        self.go_on(who, then)

    @rule(who=WHO, undoes=RARELY, then=THEN)
    def sync(self, who, undoes, then):
        self.rewrite_with_stacktool(who, undoes, "sync")
        self.go_on(who, then)

    @rule(who=WHO, which=WHICH, undoes=RARELY, then=THEN)
    def amend_with_stacktool(self, who, which, undoes, then):
        if commit := pick(self.people[who].stack(), which):
            self.stage(self.people[who])
            self.rewrite_with_stacktool(who, undoes, "amend", commit)
            self.go_on(who, then)

    @rule(who=WHO, which=WHICH, undoes=RARELY, then=THEN)
    def absorb(self, who, which, undoes, then):
        person = self.people[who]
        if path := pick(sorted(person.developer.path.glob("[0-9]*.txt")), which):
            number = next(self.numbers)
            person.tell(f"stage work {number} in {path.name}")
            person.developer.write({path.name: f"{path.read_text()}work {number}\n"})
            self.rewrite_with_stacktool(who, undoes, "absorb")
            self.go_on(who, then)

    @rule(who=WHO, which=WHICH, undoes=RARELY, then=THEN)
    def unlink(self, who, which, undoes, then):
        if commit := pick(self.people[who].stack(), which):
            self.rewrite_with_stacktool(who, undoes, "unlink", commit)
            self.go_on(who, then)

    @rule(who=WHO, then=THEN)
    def undo_later(self, who, then):
        self.rewrite_with_stacktool(who, False, "undo")
        self.go_on(who, then)
