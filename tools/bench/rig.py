"""A sandbox over TLS with the latency of a real network, and a stopwatch for commands on it."""

import compileall
import contextlib
import gc
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import stacktool
from stacktool.sandbox import Latency, Sandbox
from tools.harness.developer import Developer
from tools.harness.ghstack import trusting

NETWORK = Latency(request=0.08, write=0.25, push=0.3)
STACKTOOL = str(Path(sys.executable).with_name("stacktool"))

# A child's peak memory counts its parent's at the fork, so a small process stands between.
_WEIGH = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
_numbers = itertools.count(1)


@dataclass(frozen=True)
class Sample:
    seconds: float
    requests: int
    writes: int
    pushes: int
    connections: int


def median(samples):
    return statistics.median(sample.seconds for sample in samples)


class Rig:
    def __init__(self, sandbox, folder):
        self.sandbox, self.folder = sandbox, folder

    def repository(self, **options):
        origin = self.sandbox.add_repository(f"acme/bench-{next(_numbers)}", **options)
        origin.grant("ann")
        return origin

    def developer(self, origin, layout="chain"):
        path = self.folder / f"clone-{next(_numbers)}"
        config = f"stacktool.layout={layout}"
        return Developer.with_clone(self.sandbox, origin, "ann", path, "-c", config)

    def time(self, command, cwd, env):
        traffic = self.sandbox.traffic
        traffic.clear()
        self.sandbox.latency = NETWORK
        # The sandbox shares this process, whose collector would stall it for a tenth of a second.
        gc.collect()
        gc.freeze()
        start = time.perf_counter()
        done = subprocess.run(command, cwd=cwd, env=env, input="", capture_output=True, text=True)
        seconds = time.perf_counter() - start
        self.sandbox.latency = Latency()
        assert done.returncode == 0, f"{command}:\n{done.stdout}{done.stderr}"
        counts = traffic.requests, traffic.pushes, traffic.git_connections
        requests, pushes, connections = map(len, counts)
        return Sample(seconds, requests, traffic.write_count, pushes, connections)

    def stacktool(self, developer, *args):
        return self.time([STACKTOOL, *args], developer.path, os.environ | developer.env)

    def megabytes(self, developer, *args):
        """The peak memory of a command, or of the largest git process under it."""
        done = subprocess.run(
            [sys.executable, "-c", _WEIGH, STACKTOOL, *args],
            cwd=developer.path,
            env=os.environ | developer.env,
            input="",
            capture_output=True,
            text=True,
            check=True,
        )
        return int(done.stdout.split()[-1]) / (2**20 if sys.platform == "darwin" else 2**10)


@contextlib.contextmanager
def open_rig():
    # As pip does for the peer, whatever PYTHONDONTWRITEBYTECODE says.
    compileall.compile_dir(Path(stacktool.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as root, Sandbox(Path(root, "forge"), tls=True) as sandbox:
        for name in [name for name in os.environ if name.upper().endswith("_PROXY")]:
            del os.environ[name]
        os.environ.pop("SSL_CERT_DIR", None)
        os.environ.update(trusting(sandbox), HOME=root, GIT_CONFIG_NOSYSTEM="1")
        Path(root, ".gitconfig").write_text(
            # As ghstack is told its host. Nobody asks github.com which forge it runs.
            "[stacktool]\nforge = github\n"
            "[core]\nfsync = none\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
        )
        yield Rig(sandbox, Path(root))
