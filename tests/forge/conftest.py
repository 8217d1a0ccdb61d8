import itertools
import os

import pytest

from stacktool import clock
from stacktool.forge.gitea import merges
from tests.sandbox.contract import check_traffic
from tools.harness.hosts import GiteaHost, SandboxHost

_numbers = itertools.count(1)


@pytest.fixture(autouse=True)
def program(monkeypatch, tmp_path):
    """Puts a shell script first on the path. To begin with, gh is signed out."""
    folder = tmp_path / "programs"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def write(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    write("gh", "exit 1")
    return write


@pytest.fixture
def github(sandbox, monkeypatch):
    """A repository on the sandbox, with the clock stopped except for waits.

    Where GitHub's own schemas are at hand, every request of the test is held to them.
    """
    sandbox.clock.set(sandbox.clock.now())
    monkeypatch.setattr(clock, "now", sandbox.clock.now)
    monkeypatch.setattr(clock, "sleep", sandbox.clock.advance)
    host = SandboxHost(sandbox, f"acme/forge-{next(_numbers)}")
    yield host
    host.close()
    traffic = list(sandbox.traffic)
    sandbox.reset()
    if os.environ.get("STACKTOOL_TEST_DATA"):
        check_traffic(traffic)


@pytest.fixture
def gitea(gitea_server, monkeypatch):
    """A repository on the real Gitea, and so on the real clock."""
    monkeypatch.setattr(merges, "CHECK_SECONDS", 3)
    host = GiteaHost(gitea_server)
    yield host
    host.close()


@pytest.fixture(params=["github", "gitea"])
def host(request):
    """Each forge in turn. A name here is that of a fixture."""
    return request.getfixturevalue(request.param)
