"""A developer whose every command is held to the promises that need to know the whole story."""

import contextlib
import math
import re
import shlex

from stacktool.sandbox import DROP
from tests.faults import work
from tools.harness import auto_landing

_WRITE = ("submit", "land", "abandon", "prune", "revert")
_REPEATABLE = (*_WRITE, "sync", "pull", "checkout", "import", "restack")
_MAY_REMOVE = ("checkout", "import", "undo", "abandon", "drop", "restack")


class Conflict(Exception):
    """Two people extended the same file. Nobody here resolves that."""


class Person:
    def __init__(self, developer, name, story, purged):
        self.developer, self.origin, self.git = developer, developer.origin, developer.git
        self._name, self._story, self._purged = name, story, purged
        self._has_had = set()
        self._left_to_land = []
        self._draft = developer.path / "draft.md"
        self._draft.write_text("not committed")

    def tell(self, what):
        self._story.append(f"{self._name}: {what}")

    def head(self):
        return self.git("rev-parse", "HEAD")

    def stack(self):
        """Without what was once on trunk, as `git pull --rebase` sees it."""
        trunk = {*self.origin.history.log(self.origin.resolve("HEAD")), *self._purged}
        return [
            sha for sha in self.git("rev-list", "--reverse", "HEAD").split() if sha not in trunk
        ]

    def show(self):
        """Adds the stack to the story, with each commit's pull request."""
        form = "--format=%s%(trailers:key=Pull-Request)"
        log = self.git("log", "--reverse", form, "HEAD", "--not", "--remotes=origin/[mt]*")
        self._story[-1] += f"  {re.sub('Pull-Request: .*/', '#', log).split()}"

    def write(self, number):
        shared = (self.developer.path / work.SHARED).read_text()
        self.developer.write(work.added(number, shared))

    def has(self):
        return work.in_files(self.developer)

    def take_back(self, number):
        self.tell(f"stage the removal of work {number}")
        self._has_had |= self.has()
        shared = (self.developer.path / work.SHARED).read_text()
        self.developer.write(work.taken_back(number, shared))

    @contextlib.contextmanager
    def rewriting(self, what):
        """An edit with plain git, which is given up at a conflict."""
        head = self.head()
        self.tell(what)
        try:
            yield
        except Conflict:
            self.git("reset", "-q", "--hard", head)
        self.show()

    def replay(self, commits, onto="HEAD"):
        """As in a rebase, a commit that has become empty is dropped."""
        self.git("reset", "-q", "--hard", onto)
        for commit in commits:
            if "CONFLICT" in self.git("cherry-pick", "--no-commit", commit, check=False):
                raise Conflict
            self.git("commit", "-q", "--cleanup=verbatim", "-C", commit, check=False)

    def run(self, *args):
        """Returns the error, if any. A command may refuse, but it may never fail."""
        developer, origin, command = self.developer, self.origin, args[0]
        head, local = self.head(), work.in_files(developer)
        shown, trunk = work.in_pulls(origin), work.on_trunk(origin)
        removed = work.in_pulls(origin, "-") if command == "land" else {}
        self._has_had |= local
        self.tell(" ".join(map(str, ["stacktool", *args])))

        run = developer.run(*args, "--json", *["--yes"] * (command != "status"), status=None)

        error = run.json.get("error")
        self.show()
        self._story[-1] += f" -> {error['message']}" if error else ""
        assert run.status in (0, 3) or (run.status == 4 and command not in _WRITE), run.output
        if run.status or not (command in _WRITE or "--submit" in args):
            assert developer.wrote_nothing(), "it wrote to the forge"
        if run.status == 4 and "--all" in args:
            return error
        if run.status == 4:
            developer.run("abort")
        if run.status:
            assert error["hint"]
            assert (self.head(), work.in_files(developer)) == (head, local)
        if command == "land":
            for row in run.json.get("changes", ()):
                if row["status"] == "landed":
                    trunk = trunk - removed[row["number"]] | shown[row["number"]]
            assert work.on_trunk(origin) == trunk, "this is not what was reviewed"
        if "--to" in args and not run.status:
            local -= work.in_branch(developer, args[-1])
        self._check_work(command, local, shown)
        if not run.status and command in _REPEATABLE:
            self._check_rerun(args)
        return error

    def run_into_outage(self, calls, *args):
        """The network goes away for good after so many writes, and nobody runs it again yet."""
        sandbox = self.developer.sandbox
        local, shown = work.in_files(self.developer), work.in_pulls(self.origin)
        self._has_had |= local
        self.tell(" ".join(map(str, ["stacktool", *args, f"(cut off at write {calls + 1})"])))

        def cut(call):
            sandbox.trap(DROP, times=math.inf)
            return DROP

        sandbox.trap(cut, phase="after", match=lambda call: call.writes, skip=calls)
        run = self.developer.run(*args, status=None)
        sandbox.interceptors.clear()

        self.show()
        self._story[-1] += f" -> {run.status}"
        self._check_work(args[0], local, shown)

    def land_later(self, number):
        """Runs `land --auto`, and notes what each pull request showed at that moment."""
        with auto_landing.holding_back_processes() as files:
            self.run("land", number, "--auto", "--no-bot")
        if files:
            self._left_to_land = [e for e in self._left_to_land if e[0] != files[-1]]
            self._left_to_land.append((files[-1], work.in_pulls(self.origin)))

    def wake_up(self, cancels):
        """Gives the latest background process its time. Only what it was shown may land."""
        if not self._left_to_land:
            return
        file, shown = self._left_to_land.pop()
        if cancels:
            assert not self.run("land", file.number, "--cancel")
        pins = record.pins if (record := file.read()) else ()
        assert not (cancels and pins)
        allowed = work.on_trunk(self.origin).union(*(shown.get(number, ()) for number in pins))
        record = auto_landing.work(self.developer, file, *[lambda: None] * 10)
        self.tell(f"the process for #{file.number} -> {record and (record.state, *record.news)}")
        assert work.on_trunk(self.origin) <= allowed, "this is not what was pinned"

    def _check_work(self, command, local, shown):
        """Only someone who has had a piece of work can mean to take it out."""
        now, trunk = work.in_pulls(self.origin), work.on_trunk(self.origin)
        for number, pieces in shown.items():
            if command != "abandon" or number in now:
                lost = pieces - now.get(number, set()) - trunk - self._has_had
                assert not lost, f"#{number} lost the work {lost}"
        lost = local - work.in_files(self.developer)
        if command in ("pull", "sync"):
            # These follow a colleague who took something out, which was pushed before that.
            lost = lost and lost - work.ever_pushed(self.origin)
        assert not lost or command in _MAY_REMOVE, f"the clone lost {lost}"
        assert self._draft.read_text() == "not committed"

    def _check_rerun(self, args):
        head = self.head()
        again = self.developer.run(*args, "--yes", status=None)
        assert again.status == 0 or "no commit of this stack" in again.stderr, again.output
        assert self.developer.wrote_nothing(), "the first run left something to do"
        assert self.head() == head, "the rerun moved HEAD"

    def follow_advice(self, lands):
        """Runs what `status` says is next, until that takes a person: a fix, a name or patience."""
        taken = []
        while True:
            [stack] = self.developer.run("status", "--json").json["stacks"]
            if not (stack["changes"] and stack["next"]):
                return
            self.tell(f"status says `{stack['next']['command']}` {stack['next']['why']}")
            program, *args = shlex.split(stack["next"]["command"])
            needs_a_person = program != "stacktool" or {"status", "amend", "LOGIN"} & {*args}
            if needs_a_person or "--auto" in args or (args[0] == "land" and not lands):
                return
            step = args, self.head(), self.origin.branches()
            assert step not in taken and len(taken) < 12, "the advice goes round in a circle"
            taken.append(step)
            if error := self.run(*args):
                assert error["status"] == 4, f"the advice was refused: {error['message']}"
                return

    def insist(self, *args, patience=12):
        """Does what each refusal says, until the command goes through."""
        for attempts_left in reversed(range(patience)):
            error = self.run(*args)
            if not error or "nothing to submit" in error["message"]:
                return
            if error["status"] == 4 or "conflicts with" in error["message"]:
                raise Conflict
            if advice := re.search(r"`stacktool ([^`]+)`", error["hint"]):
                self.insist(*advice[1].split(), patience=attempts_left)
            else:
                assert "is empty" in error["message"], "the hint names no command"
                stack = self.stack()
                self.replay(stack, onto=f"{stack[0]}^")
        raise AssertionError("the hints go round in circles")
