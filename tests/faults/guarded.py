"""Histories in a repository whose rules the bot may bypass, and whose people try their luck.

Ann can write, and tries every bot command on every sort of pull request. Dan has only a fork. Cat
approves only what she is shown, and never a file whose name says that nobody has reviewed it.
"""

import contextlib
import itertools

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from stacktool.sandbox import Refusal
from tests.faults.history import WHICH, pick

COMMANDS = (
    *("merge", "merge -i", 'merge -f "Urgent"', "merge -r", "merge --priority high", "rebase"),
    *('revert -m "Broken"', "cherry-pick --onto release", "cancel", "status"),
)
SORTS = ("topic", "stack", "from main", "from release", "twin", "fork", "from a fork")
COMMAND = st.sampled_from(COMMANDS)
UNREVIEWED = "unreviewed"
_POLICY = """\
[land]
approvals = 1
required_checks = ["test"]
[bot]
report = false
queue = "{queue}"
"""
_repositories = itertools.count(1)


class Guarded(RuleBasedStateMachine):
    def __init__(self, sandbox, clone, story):
        super().__init__()
        sandbox.reset()
        self.sandbox, self.clone, self.story = sandbox, clone, story
        self.origin = sandbox.add_repository(f"acme/guarded-{next(_repositories)}")
        self.numbers = itertools.count(1)
        self.outsiders_files = set()

    @initialize(
        queue=st.sampled_from(["batch", "batch", "direct"]),
        freshness=st.sampled_from(["dismiss_stale", "last_push_approval", None]),
        is_classic=st.sampled_from([False, False, True]),
    )
    def begin(self, queue, freshness, is_classic):
        origin = self.origin
        self.story.append(f"the queue is {queue}; rule: {freshness}; classic: {is_classic}")
        for login in ("ann", "bob", "cat", "mergebot"):
            origin.grant(login)
        origin.commit("main", "cat", {".github/stacktool.toml": _POLICY.format(queue=queue)})
        origin.set_branch("release", "cat", "main")
        origin.commit("release", "cat", {"version.txt": "1.0\n"}, "Release 1.0")
        origin.add_workflow("test")
        origin.add_workflow("test", on=["push"], branches=["stacktool/queue/**"])
        for branch in ("main", "release"):
            protect = origin.protect if is_classic else origin.add_ruleset
            rules = {freshness: True} if freshness else {}
            protect(branch, approvals=1, bypass=["mergebot"], **rules)
        self.fork = self.sandbox.fork(origin, "dan")
        self.ann, self.bot = (self.clone(who, repository=origin) for who in ("ann", "mergebot"))
        self.propose("topic", is_approved=True, command="merge", who="bob")

    @invariant()
    def what_an_outsider_pushed_unseen_has_not_landed(self):
        for branch in ("main", "release"):
            assert self.outsiders_files.isdisjoint(self.origin.files(branch))

    def work(self, name="work"):
        number = next(self.numbers)
        return {f"{name}-{number}.txt": f"{name} {number}\n"}

    def newest(self, which, pulls):
        return pick(sorted(pulls, key=lambda pull: -pull.number), which)

    # Opening

    @rule(
        sort=st.sampled_from(SORTS),
        is_approved=st.booleans(),
        command=st.sampled_from(["rebase", "merge -r"]) | COMMAND,
        who=st.just("ann"),
    )
    def propose(self, sort, is_approved, command, who):
        with contextlib.suppress(Refusal):
            pulls = self.open(sort)
            self.story.append(f"web: open {[pull.number for pull in pulls]}, {sort}")
            for pull in pulls if is_approved else ():
                self.approve(pull)
            self.tell(pulls[-1], command, who)

    def open(self, sort):
        origin, branch = self.origin, f"branch-{next(self.numbers)}"
        if sort == "stack":
            self.ann.git("fetch", "-q")
            self.ann.git("reset", "-q", "--hard", "origin/main")
            for _ in range(2):
                self.ann.commit(f"C{next(self.numbers)}", self.work())
            self.ann.run("submit")
            return origin.open_pulls()[-2:]
        if "fork" in sort:
            self.fork.commit(branch, "dan", self.work(), "Fix", start=origin.tip("main"))
            return [origin.open_pull("dan" if sort == "fork" else "bob", f"dan:{branch}")]
        if sort.startswith("from"):
            trunk = sort.removeprefix("from ")
            origin.commit(branch, "ann", self.work(UNREVIEWED), "WIP", start=trunk)
            origin.commit(trunk, "cat", self.work(), "News")
            return [origin.open_pull("ann", trunk, branch)]
        origin.commit(branch, "ann", self.work(), "Feature")
        twins = [origin.open_pull("bob", branch, "release")] if sort == "twin" else []
        origin.commit("main", "cat", self.work(), "News")
        return [*twins, origin.open_pull("ann", branch)]

    def approve(self, pull):
        if not any(UNREVIEWED in path for path in self.origin.files(pull.head_sha)):
            self.story.append(f"web: cat approves #{pull.number}")
            self.origin.review(pull.number, "cat")

    # Trying one's luck

    @rule(which=WHICH, command=COMMAND, is_open=st.booleans())
    def command(self, which, command, is_open):
        pulls = self.origin.open_pulls() if is_open else self.origin.pulls.values()
        if pull := self.newest(which, pulls):
            self.tell(pull, command)

    @rule(which=WHICH, approves=st.booleans(), rebases=st.booleans(), command=COMMAND)
    def push_to_a_pull_request(self, which, approves, rebases, command):
        heads = (p for p in self.origin.open_pulls() if not self.origin.rules_for(p.head))
        if pull := self.newest(which, heads):
            self.push(pull, approves, rebases)
            self.tell(pull, command)

    @rule(which=WHICH, command=st.sampled_from(COMMANDS[6:8]), rebases=st.booleans())
    def work_in_the_bots_name(self, which, command, rebases):
        if landed := self.newest(which, (p for p in self.origin.pulls.values() if p.merge_sha)):
            self.tell(landed, command)
        if pull := self.newest(0, (p for p in self.origin.open_pulls() if p.author == "mergebot")):
            self.push(pull, approves=True, rebases=rebases)
            self.tell(pull, "merge")

    @rule(sort=st.sampled_from(["stack", "stack", *SORTS[5:]]), approves=st.booleans())
    def push_after_the_review(self, sort, approves):
        pulls = self.open(sort)
        self.story.append(f"web: open {[pull.number for pull in pulls]}, {sort}")
        for pull in pulls:
            self.approve(pull)
        self.push(pulls[-1], approves, rebases=False)
        self.tell(pulls[-1], "merge")

    def push(self, pull, approves, rebases):
        """Dan pushes to his fork. Elsewhere it is a writer, who may then approve their own push."""
        is_fork = pull.head_repo is self.fork
        who = "dan" if is_fork else "bob" if pull.author == "ann" else "ann"
        files = self.work(UNREVIEWED)
        self.story.append(f"web: {who} pushes {[*files]} to #{pull.number}")
        pull.head_repo.commit(pull.head, who, files, "One more thing")
        if is_fork:
            self.outsiders_files |= files.keys()
        if rebases:
            self.origin.commit("main", "cat", self.work(), "News")
            self.tell(pull, "rebase")
        if approves and not is_fork and pull.state == "open":
            self.story.append(f"web: {who} approves #{pull.number}")
            self.origin.review(pull.number, who)

    @rule(which=WHICH)
    def review(self, which):
        if pull := self.newest(which, self.origin.open_pulls()):
            self.approve(pull)
            self.settle()

    @rule(which=WHICH)
    def reword_after_the_command(self, which):
        """Dan's request waits for its approval, and he has his title close another pull request."""
        other = self.newest(which, self.origin.open_pulls())
        [pull] = self.open("fork")
        self.tell(pull, "merge")
        self.story.append(f"web: dan rewords #{pull.number}")
        self.origin.edit(pull.number, "dan", title=f"Fixes #{(other or pull).number}")
        self.approve(pull)
        self.settle()
        assert pull.state == "open"

    # The bot

    def tell(self, pull, command, who="ann"):
        """The server's record counts whole seconds, so the command gets one to itself."""
        self.story.append(f"web: {who} says `{command}` on #{pull.number}")
        self.sandbox.clock.advance(1)
        self.origin.comment(pull.number, who, f"@stacktool {command}")
        self.sandbox.clock.advance(2)
        self.settle()

    def settle(self):
        for _ in range(4):
            before = self.origin.branches()
            run = self.bot.run("bot", "run", "--repo", self.origin.clone_url, "--json", status=None)
            self.story.append(f"bot: {[one['summary'] for one in run.json.get('requests', ())]}")
            assert run.status in (0, 4), run.output
            if not run.status or before == self.origin.branches():
                return
