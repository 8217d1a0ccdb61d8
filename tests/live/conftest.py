"""The entry point of `make live` runs as a process of its own, and knows only a URL and tokens."""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from stacktool.sandbox import Annotation, Outcome

ROOT = Path(__file__).parents[2]
_numbers = itertools.count(1)


class Live:
    def __init__(self, url, tokens, scratch):
        self.url, self.tokens, self._scratch = url, tokens, scratch
        self.folder = self.process = None

    def start(self, *only):
        self.folder = self._scratch / f"recording-{next(_numbers)}"
        options = ["--size", "small", "--out", self.folder, *(["--only", *only] if only else [])]
        names = ("LIVE_TOKEN", "LIVE_SECOND_TOKEN")
        tokens = dict.fromkeys(names, "") | dict(zip(names, self.tokens, strict=False))
        self.process = subprocess.Popen(
            [sys.executable, "-m", "tools.live", self.url, *options],
            cwd=ROOT,
            env=os.environ | tokens | {"TMPDIR": str(self._scratch)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *only, status=0):
        self.start(*only)
        try:
            output, _ = self.process.communicate(timeout=300)
        except subprocess.TimeoutExpired:
            self.process.kill()
            pytest.fail(f"the run hangs after this:\n{self.process.communicate()[0][-600:]}")
        assert self.process.returncode == status, output
        found = re.findall(r"^(held|broken|skipped) +(\S+)((?:\n .*)*)", output, re.MULTILINE)
        by_outcome = {
            wanted: {name: text for outcome, name, text in found if outcome == wanted}
            for wanted in ("held", "broken", "skipped")
        }
        return SimpleNamespace(output=output, **by_outcome)


@pytest.fixture
def spare(sandbox):
    """An empty repository. The sandbox runs no workflow files, so these stand in for the run's."""
    repo = sandbox.add_repository(f"acme/spare-{next(_numbers)}", files={}, native_stacks=True)
    repo.grant("ann", "admin")
    repo.grant("bob", "write")
    repo.add_workflow("revision", paths=["revise-*"])
    for job in ("first", "second"):
        repo.add_workflow(job, paths=["stage-*"])
    failure = Outcome("failure", None, None, [Annotation("fail-1.txt", "Wrong")], "The last words")
    repo.add_workflow("fail", paths=["fail-*"], verdict=lambda files: failure)
    repo.add_workflow("filtered", on=["push"], paths=["filtered-*"])
    for workflow in repo.workflows:
        # These runs take real time.
        workflow.delay, workflow.rerun_delay = 0, 1
    yield repo
    sandbox.reset()


@pytest.fixture
def live(sandbox, spare, tmp_path):
    """With the tokens that docs/contributing/live.md asks for."""
    scopes = ["repo", "read:org"]
    tokens = [
        sandbox.classic_token("ann", [*scopes, "workflow"]),
        sandbox.classic_token("bob", scopes),
    ]
    return Live(spare.url, tokens, tmp_path)


@pytest.fixture
def live_on_gitea(gitea_server, tmp_path):
    name = f"spare-{next(_numbers)}"
    gitea_server.call("POST", "/user/repos", {"name": name, "private": True})
    for login, role in (("ann", "admin"), ("bob", "write")):
        gitea_server.token(login)
        gitea_server.call("PUT", f"/repos/root/{name}/collaborators/{login}", {"permission": role})
    tokens = [gitea_server.token(login) for login in ("ann", "bob")]
    return Live(f"{gitea_server.url}/root/{name}", tokens, tmp_path)
