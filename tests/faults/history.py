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

WHO = st.sampled_from([0, 0, 1])
WHICH = st.integers(0, 5)
MOSTLY = st.sampled_from([True, True, False])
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
        story.clear()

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
            self.people.append(Person(self.clone(login, repository=self.origin), name, self.story))
        for _ in range(3):
            self.commit(who=0, submits=False)
        self.submit(who=0, only_changed=False)
        self.checkout(who=1, which=2, undoes=False)

    @invariant()
    def descriptions_keep_their_edits_and_nothing_lands_twice(self):
        for number, note in self.notes:
            assert note in self.origin.pulls[number].body
        log = self.people[0].developer.remote_git("log", "--format=%B", "main")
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

    def rewrite(self, who, which, submits, edit):
        """Stops at one commit as `git rebase -i` would, edits it, and replays those above."""
        person = self.people[who]
        if stack := person.stack():
            at = which % len(stack)
            with person.rewriting(f"{edit.__name__} commit {at + 1}"):
                person.git("reset", "-q", "--hard", stack[at])
                edit(person, at)
                person.replay(stack[at + 1 :])
            self.maybe_submit(who, submits)

    def stage(self, person):
        number = next(self.numbers)
        person.tell(f"stage work {number}")
        person.write(number)

    def maybe_submit(self, who, submits):
        if submits:
            self.submit(who, only_changed=False)

    @rule(who=WHO, submits=MOSTLY)
    def commit(self, who, submits):
        person, number = self.people[who], next(self.numbers)
        with person.rewriting("commit"):
            person.write(number)
            person.write(next(self.numbers))
            person.git("commit", "-q", "-m", f"C{number}")
        self.maybe_submit(who, submits)

    @rule(who=WHO, which=WHICH, submits=MOSTLY)
    def amend(self, who, which, submits):
        def amend(person, at):
            self.stage(person)
            person.git("commit", "-q", "--amend", "--no-edit")

        self.rewrite(who, which, submits, amend)

    @rule(who=WHO, which=WHICH, submits=MOSTLY)
    def reword(self, who, which, submits):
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

        self.rewrite(who, which, submits, reword)

    @rule(who=WHO, which=WHICH, submits=MOSTLY)
    def split(self, who, which, submits):
        def split(person, at):
            whole = person.git("rev-parse", "HEAD")
            first, *rest = person.git("diff", "--name-only", "HEAD^").split("\n")
            if rest:
                person.git("reset", "-q", "HEAD^")
                person.git("add", first)
                person.git("commit", "-q", "-m", f"S{next(self.numbers)}")
                person.git("add", *rest)
                person.git("commit", "-q", "-C", whole)

        self.rewrite(who, which, submits, split)

    @rule(who=WHO, which=WHICH, submits=MOSTLY)
    def squash(self, who, which, submits):
        def squash(person, at):
            if at:
                person.git("reset", "-q", "--soft", "HEAD^")
                person.git("commit", "-q", "--amend", "--no-edit", "--allow-empty")

        self.rewrite(who, which, submits, squash)

    @rule(who=WHO, which=WHICH, submits=MOSTLY)
    def drop(self, who, which, submits):
        def drop(person, at):
            person.git("reset", "-q", "--hard", "HEAD^")

        self.rewrite(who, which, submits, drop)

    @rule(who=WHO, which=WHICH, distance=st.integers(1, 3), submits=MOSTLY)
    def reorder(self, who, which, distance, submits):
        person = self.people[who]
        if stack := person.stack():
            base, at = f"{stack[0]}^", which % len(stack)
            stack.insert((at + distance) % len(stack), stack.pop(at))
            with person.rewriting("reorder"):
                person.replay(stack, onto=base)
            self.maybe_submit(who, submits)

    @rule(who=WHO, submits=MOSTLY)
    def rebase(self, who, submits):
        person = self.people[who]
        with person.rewriting("rebase"):
            person.git("fetch", "-q")
            person.replay(person.stack(), onto="origin/main")
        self.maybe_submit(who, submits)

    @rule(who=WHO)
    def lose_local_state(self, who):
        self.people[who].tell("lose local state")
        self.people[who].developer.forget()

    # On the web

    def open_pull(self, which):
        return pick(self.origin.open_pulls(), which)

    def commit_on_the_web(self, branch):
        number = next(self.numbers)
        self.story.append(f"web: commit work {number} to {branch}")
        self.origin.commit(
            branch, "cat", work.added(number, self.origin.files(branch)[work.SHARED])
        )

    @rule()
    def move_trunk(self):
        self.commit_on_the_web("main")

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
        pulls = [p for p in self.origin.open_pulls() if p.base == "main" or not only_onto_trunk]
        if pull := pick(pulls, which):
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

    @rule(who=WHO, undoes=RARELY, submits=MOSTLY)
    def pull(self, who, undoes, submits):
        self.rewrite_with_stacktool(who, undoes, "pull")
        self.maybe_submit(who, submits)

    @rule(who=WHO, undoes=RARELY, submits=MOSTLY)
    def sync(self, who, undoes, submits):
        self.rewrite_with_stacktool(who, undoes, "sync")
        self.maybe_submit(who, submits)

    @rule(who=WHO, which=WHICH, undoes=RARELY, submits=MOSTLY)
    def amend_with_stacktool(self, who, which, undoes, submits):
        if commit := pick(self.people[who].stack(), which):
            self.stage(self.people[who])
            self.rewrite_with_stacktool(who, undoes, "amend", commit)
            self.maybe_submit(who, submits)

    @rule(who=WHO, which=WHICH, undoes=RARELY, submits=MOSTLY)
    def absorb(self, who, which, undoes, submits):
        person = self.people[who]
        if path := pick(sorted(person.developer.path.glob("[0-9]*.txt")), which):
            number = next(self.numbers)
            person.tell(f"stage work {number} in {path.name}")
            person.developer.write({path.name: f"{path.read_text()}work {number}\n"})
            self.rewrite_with_stacktool(who, undoes, "absorb")
            self.maybe_submit(who, submits)

    @rule(who=WHO, which=WHICH, undoes=RARELY, submits=MOSTLY)
    def unlink(self, who, which, undoes, submits):
        if commit := pick(self.people[who].stack(), which):
            self.rewrite_with_stacktool(who, undoes, "unlink", commit)
            self.maybe_submit(who, submits)

    @rule(who=WHO, submits=MOSTLY)
    def undo_later(self, who, submits):
        self.rewrite_with_stacktool(who, False, "undo")
        self.maybe_submit(who, submits)
