"""Each release, taken from this repository's own history, to run beside today's client."""

import copy
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# Add each release here. If it needs a package that today's code does not, pin that too.
RELEASES = ["633693a1edfbfc6a5942321154af4f9d2b28c322", "3c1f16835a9b295d5c4b0c377847b0769d8042b8"]


@pytest.fixture(scope="session", params=RELEASES, ids=lambda commit: commit[:7])
def release(request, tmp_path_factory):
    """The folder that holds its `stacktool` package."""
    archive = subprocess.run(
        ["git", "archive", request.param, "stacktool"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"needs a full clone, with the commit {request.param}: {archive.stderr}")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


@pytest.fixture
def run_released(release):
    """As `Developer.run`, with the release in place of today's client."""

    def run_released(developer, *args, status=0):
        earlier = copy.copy(developer)
        earlier.env = developer.env | {"PYTHONPATH": str(release), "PYTHONDONTWRITEBYTECODE": ""}
        return earlier.run(*args, status=status, process=True)

    return run_released
