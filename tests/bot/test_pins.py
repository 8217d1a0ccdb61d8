"""The bot's job installs exactly the versions that these tests run with."""

import tomllib
from importlib.metadata import requires
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def installed_for(requirements, extras=()):
    """The packages that these requirements bring into the bot's job on Linux."""
    linux = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}
    places = [linux | {"python_version": "3.11", "extra": extra} for extra in ("", *extras)]
    for one in map(Requirement, requirements):
        if not one.marker or any(map(one.marker.evaluate, places)):
            yield canonicalize_name(one.name)
            yield from installed_for(requires(one.name) or (), one.extras)


def test_the_workflow_pins_every_dependency_and_the_build_backend(ann):
    ann.run("bot", "init")

    workflow = yaml.safe_load((ann.path / ".github/workflows/stacktool.yml").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {
        *installed_for(project["project"]["dependencies"] + project["build-system"]["requires"])
    }
    tested = (ROOT / "requirements-dev.txt").read_text().splitlines()
    wanted = [line for line in tested if canonicalize_name(line.partition("==")[0]) in needed]
    assert len(wanted) == len(needed)
    assert workflow["jobs"]["tick"]["steps"][0]["env"]["PINS"].splitlines() == wanted
