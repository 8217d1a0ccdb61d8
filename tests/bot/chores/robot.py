"""The bot's account, and what a maintainer does to set it up."""

import textwrap

from tools.harness.developer import Developer

DAY = 86_400


class Robot:
    def __init__(self, sandbox, origin, folder):
        origin.grant("robot", "write")
        self.sandbox, self.origin = sandbox, origin
        self._account = Developer(sandbox, origin, "robot", folder)

    def configure(self, policy, files=None):
        files = {".github/stacktool.toml": policy, **(files or {})}
        return self.origin.commit(
            "main", "cat", {path: textwrap.dedent(text) for path, text in files.items()}
        )

    def use_token(self, token):
        self._account.env["STACKTOOL_TOKEN"] = token

    def run(self, *options, status=0):
        where = ("--repo", self.origin.clone_url, "--cache", self._account.path / "cache")
        return self._account.run("bot", "run", *where, *options, status=status)

    def tick(self, status=0):
        """What the chores did, each as `#1 labels: add docs`."""
        result = self.run("--json", status=status).json
        assert not result["problems"]
        return [f"#{one['number']} {one['chore']}: {one['text']}" for one in result["chores"]]

    def check_rests(self):
        """A tick now writes nothing, not even its state, and makes at most five requests."""
        traffic = self.sandbox.traffic
        assert self.tick() == []
        assert not traffic.writes and not traffic.pushes
        assert len(traffic.requests) <= 5

    def comments(self, number):
        return [c.body for c in self.origin.pulls[number].comments if c.author == "robot"]

    def report(self, number):
        [report] = [body for body in self.comments(number) if "stacktool:report" in body]
        return report

    def headline(self, number):
        return self.report(number).split("\n")[1].removeprefix("### ")

    def head(self, number):
        return self.origin.pulls[number].head_sha
