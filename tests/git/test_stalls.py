"""A server that stops answering is given up, and a slow one is not."""

import os
import random
import re
import select
import shlex
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import pytest

from stacktool.git import transfer
from stacktool.git.repository import Repository
from stacktool.git.transport import PushRejected, Transport
from stacktool.progress import Silent
from stacktool.stack.scope import Scope, Update
from tools.harness.looking import lines

SLOW_SSH = """
import os, subprocess, sys, threading, time

def relay(source, target):
    while data := os.read(source, 8192):
        time.sleep(0.04)
        os.write(target, data)
    os.close(target)

(down, from_server), (to_server, up) = os.pipe(), os.pipe()
server = subprocess.Popen(sys.argv[-1], shell=True, stdin=to_server, stdout=from_server)
os.close(from_server)
threading.Thread(target=relay, args=(0, up), daemon=True).start()
relay(down, 1)
os._exit(server.wait())
"""


@pytest.fixture(autouse=True)
def short_limit(monkeypatch):
    monkeypatch.setattr(transfer, "_SECONDS", 2)


@pytest.fixture
def stall(sandbox):
    """Makes the sandbox leave each fetch or push unanswered until the test ends."""
    ended = threading.Event()
    yield lambda kind: sandbox.trap(
        lambda call: ended.wait(60), match=lambda call: call.kind == kind, times=9
    )
    ended.set()


def use_ssh(developer, command, path):
    developer.git("config", "ssh.variant", "ssh")
    developer.git("config", "core.sshCommand", command)
    developer.git("remote", "set-url", "origin", f"ssh://git@127.0.0.1{path}")


def test_a_stalled_fetch_over_http_is_given_up_without_a_retry(ann, origin, stall):
    ann.commit("A")
    origin.commit("main", "bob", {"app.py": "1\n"})
    trap = stall("fetch")

    assert "git fetch was given up" in ann.run("sync", status=1).stderr
    assert len(trap.sprung) == 1


def test_a_stalled_push_over_http_is_given_up(ann, stall):
    ann.commit("A")
    stall("push")

    assert "git push was given up" in ann.run("submit", status=1).stderr


def test_the_bot_gives_up_a_stalled_fetch(ann, origin, stall, tmp_path):
    origin.commit("main", "bob", {".github/stacktool.toml": "[bot]\n"})
    ann.submit("A")
    origin.comment(1, "ann", "@stacktool merge")
    stall("fetch")

    run = ann.run("bot", "run", "--repo", origin.clone_url, "--cache", tmp_path / "c", status=1)

    assert "was given up" in run.stderr


@pytest.mark.parametrize(("command", "given_up"), [("sync", "fetch"), ("submit", "push")])
def test_a_stalled_ssh_is_given_up_and_ended(ann, sandbox, origin, tmp_path, command, given_up):
    ann.commit("A")
    if command == "sync":
        origin.commit("main", "bob", {"app.py": "1\n"})
    os.mkfifo(tmp_path / "alive")
    alive = os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)
    use_ssh(ann, f"sleep 600 3>'{tmp_path}/alive'; :", f"/{origin.full_name}.git")
    ann.git("config", "stacktool.apiUrl", f"{sandbox.url}/api/v3")

    assert f"git {given_up} was given up" in ann.run(command, status=1).stderr

    # The pipe ends only when the stand-in for ssh does.
    assert select.select([alive], [], [], 30)[0]
    os.close(alive)


@pytest.fixture
def over_slow_ssh(tmp_path):
    """Gives a clone's transport to a bare repository, at about 200 kB a second."""
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "bare"], check=True)

    @contextmanager
    def connect(developer, progress=None):
        use_ssh(developer, shlex.join([sys.executable, "-c", SLOW_SSH]), tmp_path / "bare")
        scope = Scope()
        scope.admit_branches(["large"])
        with closing(Repository(developer.path, Silent())) as repo:
            progress = progress or Silent()
            yield Transport(repo, "origin", "ssh://127.0.0.1", lambda: None, None, progress, scope)

    return connect


def test_a_slow_push_and_a_slow_fetch_over_ssh_outlast_the_limit(ann, bob, over_slow_ssh):
    ann.commit("A", {"large": random.Random(0).randbytes(1_000_000)})
    sha = ann.git("rev-parse", "HEAD")

    with over_slow_ssh(ann) as transport:
        transport.push([Update("large", None, sha)])
    with over_slow_ssh(bob) as transport:
        transport.fetch([sha])

    assert bob.git("cat-file", "-s", f"{sha}:large") == "1000000"


def test_a_long_push_shows_how_far_it_has_got(ann, over_slow_ssh):
    ann.commit("A", {f"{n}.bin": random.Random(n).randbytes(50_000) for n in range(12)})
    progress, steps = Silent(), []
    progress.step = steps.append

    with over_slow_ssh(ann, progress) as transport:
        transport.push([Update("large", None, ann.git("rev-parse", "HEAD"))])

    assert any(re.match(r"Pushing: writing objects, \d+%", step) for step in steps), steps


def test_a_refusal_over_ssh_has_the_servers_words_and_no_progress(ann, over_slow_ssh, tmp_path):
    hook = tmp_path / "bare" / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho Not today.\nexit 1\n")
    hook.chmod(0o755)
    ann.commit("A", {f"{n}.txt": lines(l1=str(n)) for n in range(150)})

    with over_slow_ssh(ann) as transport, pytest.raises(PushRejected) as refusal:
        transport.push([Update("large", None, ann.git("rev-parse", "HEAD"))])

    assert list(refusal.value.details) == ["Not today."]
