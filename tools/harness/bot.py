"""The bot as a user who runs ticks, in a repository whose pull requests need one approval."""

import json

from stacktool.bot.starter_files import starter_policy
from tools.harness.developer import Developer

POLICY = ".github/stacktool.toml"
QUEUE = "stacktool/queue/**"


class Bot(Developer):
    def configure(self, land="", bot=""):
        text = f"[land]\n{land}\n[bot]\nreport = false\n{bot}\n"
        self.origin.commit("main", "cat", {POLICY: text}, "Set the policy")
        self.configured = self.origin.tip("main")

    def use_batches(self, bot="", **ci):
        """A tree with a file named `bug` passes on its pull request, and fails in the queue."""
        self.configure('required_checks = ["test"]', f'queue = "batch"\n{bot}')
        self.origin.add_workflow("test")
        ci.setdefault("verdict", lambda files: "bug" not in files)
        self.origin.add_workflow("test", on=["push"], branches=[QUEUE], **ci)

    def use_lanes(self, bot="parallel = 2", land="", lanes=("docs", "server"), **ci):
        """Each lane has a folder and a check of its name, which a `bug` in that folder fails.

        Returns the workflows that run for the trials, by lane.
        """
        tables = (f'[bot.lanes.{x}]\npaths = ["{x}/**"]\nchecks = ["{x}"]\n' for x in lanes)
        self.configure(land, f'queue = "batch"\n{bot}\n{"".join(tables)}')
        for lane in lanes:
            self.origin.add_workflow(lane)
        return {
            lane: self.origin.add_workflow(
                lane,
                on=["push"],
                branches=["stacktool/queue/*", f"stacktool/queue/**/{lane}/**"],
                verdict=lambda files, lane=lane: f"{lane}/bug" not in files,
                **ci,
            )
            for lane in lanes
        }

    def switch_on(self, queue="direct", land=""):
        """The policy that `bot init` writes, and the one required check that a batch needs."""
        text = starter_policy(batch=queue == "batch").replace("[land]\n", f"[land]\n{land}\n")
        if queue == "batch":
            text = text.replace("required_checks = []", 'required_checks = ["test"]')
            self.origin.add_workflow("test")
            self.origin.add_workflow("test", on=["push"], branches=[QUEUE])
        self.origin.commit("main", "cat", {POLICY: text}, "Add the bot")
        self.configured = self.origin.tip("main")

    @property
    def arguments(self):
        return "bot", "run", "--repo", self.origin.clone_url

    def tick(self, *args, status=0):
        return self.run(*self.arguments, *args, status=status)

    def drain(self):
        for _ in range(10):
            if not (run := self.tick(status=None)).status:
                return
            assert run.status == 4, run.output
        raise AssertionError(f"the queue did not empty:\n{run.output}")

    def settle(self):
        """Gives every request the ticks that it would need to land, whether it does or not."""
        for _ in range(4):
            if not self.tick(status=None).status:
                return

    def land(self, title, files=None, **options):
        number = self.pull_request(title, files, **options)
        self.ask(number)
        self.drain()
        assert self.origin.pulls[number].state != "open"
        return number

    def pull_request(self, title, files=None, *, who="ann", approved=True, **options):
        """An ordinary one, made on the web. Returns its number."""
        self.origin.commit(title.lower(), who, files or {f"{title}.txt": f"{title}\n"}, title)
        number = self.origin.open_pull(who, title.lower(), title=title, **options).number
        if approved:
            self.approve(number)
        return number

    def approve(self, *numbers):
        for number in numbers:
            self.origin.review(number, "cat")

    def ask(self, number, command="merge", who="bob"):
        """The server's record counts whole seconds, so the command gets one to itself."""
        self.sandbox.clock.advance(1)
        comment = self.origin.comment(number, who, f"@stacktool {command}")
        self.sandbox.clock.advance(2)
        return comment

    def replies(self, number):
        comments = self.origin.pulls[number].comments
        mine = (comment.body for comment in comments if comment.author == self.login)
        return [body.partition("\n")[2] for body in mine if body.startswith("<!-- stacktool:reply")]

    def reply(self, number):
        return self.replies(number)[-1]

    def landed(self):
        log = self.remote_git("log", "--reverse", "--format=%s", f"{self.configured}..main")
        return log.splitlines()

    def trials(self):
        return [name for name in self.origin.branches() if name.startswith("stacktool/queue/")]

    @property
    def state(self):
        return json.loads(self.origin.files("stacktool/state")["state.json"])

    def write_state(self, state):
        text = state if isinstance(state, str) else json.dumps(state)
        self.origin.commit("stacktool/state", "ann", {"state.json": text})
