"""The developer of the other tests, with the promises judged by what Gitea itself shows."""

import contextlib
import re
import time
from types import SimpleNamespace

from tools.harness.developer import Developer
from tools.harness.shown import is_ordinary

_FINISHED = (0, 3, 4)


class GiteaDeveloper(Developer):
    @classmethod
    def on(cls, origin, login, path):
        user = SimpleNamespace(token=origin.server.token(login), email=f"{login}@example.com")
        site = SimpleNamespace(add_user=lambda login: user)
        return cls.with_clone(site, origin, login, path)

    def run(self, *args, status=0, cwd=None):
        args = [str(arg) for arg in args]
        with self._keeping_promises("--force" in args or "--rewrite-history" in args):
            run = self._in_process(args, cwd or self.path)
            assert status in (None, run.status), f"{args} left with {run.status}:\n{run.output}"
        if run.status in _FINISHED:
            self._check_diffs()
        return run

    def table(self, number):
        """The rows of a pull request's stack table, top first."""
        rows = re.findall(r"^\|(.*)\| (#\d+.*) \| (.*) \|$", self.origin.pull(number).body, re.M)
        return [" ".join(cells).strip().replace("  ", " ") for cells in rows]

    def trunk_tree(self):
        return self.origin.git("rev-parse", f"{self.origin.default_branch}^{{tree}}")

    def wrote_nothing(self):
        return self._before == self._after

    @contextlib.contextmanager
    def _keeping_promises(self, may_force):
        origin = self.origin
        branches, pulls = self._before = origin.branches(), origin.pulls
        yield
        tips, now = self._after = origin.branches(), origin.pulls
        for name in branches.keys() & tips.keys():
            if name.endswith("/head") and tips[name] != branches[name] and not may_force:
                assert origin.git("merge-base", branches[name], tips[name]) == branches[name], name
        for number, pull in pulls.items():
            if pull.state == "open" != now[number].state:
                said = origin.comments(number)[-1:]
                if now[number].state == "closed" and said and said[0].startswith("Folded into"):
                    continue
                trunks = (_trunks(pulls) | _trunks(now)) & tips.keys()
                log = origin.git("log", "--format=%B", origin.default_branch, *trunks)
                assert f"/pulls/{number}\n" in f"{log}\n", f"#{number} ended before trunk had it"

    def _check_diffs(self):
        """What the command changed shows its commit's diff, once Gitea has caught up."""
        origin, (old_tips, before), (tips, pulls) = self.origin, self._before, self._after
        for number, pull in pulls.items():
            orig = tips.get(pull.head.removesuffix("head") + "orig")
            is_same = pull == before.get(number) and tips.items() <= old_tips.items()
            if pull.state == "open" and orig and not is_same:
                wanted = _lines(origin.git("diff", f"{orig}^", orig))
                for _ in range(200):
                    if (shown := _lines(origin.call("GET", f"pulls/{number}.diff").text)) == wanted:
                        break
                    time.sleep(0.1)
                assert shown == wanted, f"#{number} does not show its commit's diff"


def _trunks(pulls):
    """An upper change names its trunk only through the bottom of its stack."""
    return {pull.base for pull in pulls.values() if is_ordinary(pull.base)}


def _lines(diff):
    return [line for line in diff.splitlines() if line.startswith(("+", "-"))]
