"""What a tick costs when 1,000 pull requests are open and nothing is new."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from stacktool.sandbox import Sandbox

PULLS = 1000
_MAX_TICKS = 200
_EVERY_CHORE = {
    "CODEOWNERS": "* @cat\n",
    ".github/stacktool.toml": """
        [bot]
        retry = ["network"]
        reviewers = true
        labels = {text = ["**/*.txt"]}
        cc = {text = ["bob"]}
        stale = {days = 60}
    """,
}

# A child starts with its parent's peak, and the sandbox's is large, so a small process measures.
_MEASURING = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak if sys.platform == "darwin" else peak * 1024)
"""


def measure(pulls: int = PULLS) -> dict[str, float]:
    """With an empty cache, as on Actions. Requests are those to the API and to git together."""
    with tempfile.TemporaryDirectory() as root, Sandbox(Path(root, "forge")) as sandbox:
        origin = sandbox.add_repository("acme/widgets")
        for login in ("mergebot", "cat"):
            origin.grant(login, "write")
        origin.commit("main", "ann", _EVERY_CHORE)
        sandbox.clock.advance(-8 * 24 * 3600)
        for number in range(1, pulls + 1):
            origin.commit(f"topic-{number}", "ann", {f"{number}.txt": "text\n"})
            origin.open_pull("ann", f"topic-{number}")
            origin.comment(number, "bob", "Looks fine.")
        sandbox.clock.reset()
        env = os.environ | {"STACKTOOL_TOKEN": sandbox.add_user("mergebot").token}

        def tick(cache: str) -> float:
            sandbox.traffic.clear()
            options = ["--repo", origin.clone_url, "--cache", str(Path(root, cache))]
            command = [sys.executable, "-m", "stacktool", "bot", "run", *options]
            measuring = [sys.executable, "-c", _MEASURING, *command]
            return int(subprocess.check_output(measuring, env=env)) / 1e6

        for _ in range(_MAX_TICKS):
            tick("catching-up")
            if not sandbox.traffic.pushes:
                break
        megabytes, traffic = tick("empty"), sandbox.traffic
        return {
            "requests": len(traffic.requests) + len(traffic.git_connections),
            "writes": len(traffic.writes) + len(traffic.pushes),
            "megabytes": megabytes,
        }


if __name__ == "__main__":
    print(f"An idle tick with {PULLS:,} open pull requests: {measure()}")
