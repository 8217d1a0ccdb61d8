"""Histories in which CI takes its time, and nobody waits for it before the next command.

A change with a file named `bug` fails its checks, however often they are run.
"""

import itertools

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from stacktool.bot.starter_files import starter_policy
from tests.faults.history import RARELY, WHICH, pick

LANDING = st.sampled_from([[], ["--wait", "--timeout", "20m"], ["--passing"]])
_repositories = itertools.count(1)


def has_no_bug(files):
    return not any(path.startswith("bug") for path in files)


class LateCi(RuleBasedStateMachine):
    def __init__(self, sandbox, clone, story):
        super().__init__()
        sandbox.reset()
        self.sandbox, self.clone, self.story = sandbox, clone, story
        self.origin = sandbox.add_repository(f"acme/late-{next(_repositories)}")
        self.numbers = itertools.count(1)

    @initialize(
        delay=st.sampled_from([0, 5, 600]),
        duration=st.sampled_from([0, 0, 120]),
        branches=st.sampled_from([None, None, ["main"]]),
    )
    def begin(self, delay, duration, branches):
        origin = self.origin
        self.story.append(f"CI for {branches or 'all'} starts in {delay} s, and takes {duration}")
        for login in ("ann", "cat", "mergebot"):
            origin.grant(login)
        policy = starter_policy(batch=False) + 'retry = ["test"]\n'
        origin.commit("main", "cat", {".github/stacktool.toml": policy})
        options = {"delay": delay, "duration": duration, "branches": branches}
        origin.commit_workflow("test", verdict=has_no_bug, **options)
        self.ann, self.bot = (self.clone(who, repository=origin) for who in ("ann", "mergebot"))
        self.ann.is_hasty = self.bot.is_hasty = True
        self.ann.git("switch", "-q", "-c", "work")

    @invariant()
    def no_bug_has_landed(self):
        assert has_no_bug(self.origin.files("main"))

    def run(self, developer, *args):
        run = developer.run(*args, status=None)
        self.story.append(f"{developer.login}: {' '.join(map(str, args[:4]))} -> {run.status}")
        assert run.status in (0, 3, 4), run.output

    @rule(has_bug=st.booleans(), lands=RARELY)
    def submit(self, has_bug, lands):
        number = next(self.numbers)
        self.ann.commit(f"C{number}", {f"{'bug' if has_bug else 'work'}-{number}.txt": "x\n"})
        self.run(self.ann, "sync", "--submit")
        if lands:
            self.land([])

    @rule(which=WHICH)
    def mend(self, which):
        bugs = self.ann.git("ls-files", "bug*").split()
        if bug := pick(bugs, which):
            number = bug.removeprefix("bug-").removesuffix(".txt")
            self.ann.amend(f"C{number}", {bug: None, f"work-{number}.txt": "x\n"})
            self.run(self.ann, "sync", "--submit")

    @rule(seconds=st.sampled_from([3, 60, 900]))
    def wait(self, seconds):
        self.story.append(f"{seconds} s pass")
        self.sandbox.clock.advance(seconds)

    @rule(flags=LANDING)
    def land(self, flags):
        if pulls := self.origin.open_pulls():
            self.run(self.ann, "land", pulls[-1].number, *flags)

    @rule(flags=LANDING)
    def rerun_and_land(self, flags):
        self.submit(has_bug=True, lands=False)
        self.wait(900)
        self.wait(900)
        self.run(self.ann, "checks", "--rerun")
        self.land(flags)

    @rule(which=WHICH, ticks=st.integers(1, 3), pause=st.sampled_from([2, 900]))
    def ask_the_bot(self, which, ticks, pause):
        if pull := pick(self.origin.open_pulls(), which):
            for one in self.origin.open_pulls():
                self.origin.review(one.number, "cat")
            self.origin.comment(pull.number, "ann", "@stacktool merge")
            for _ in range(ticks):
                self.wait(pause)
                self.run(self.bot, "bot", "run", "--repo", self.origin.clone_url)
