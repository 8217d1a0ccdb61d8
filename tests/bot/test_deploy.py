"""The Dockerfile and the systemd unit, as far as they can be checked without running either."""

import configparser
import json
import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()


def entry_point():
    return json.loads(re.search(r"(?m)^ENTRYPOINT (.*)", DOCKERFILE)[1])


def exec_start():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "deploy/stacktool-bot.service")
    return shlex.split(unit["Service"]["ExecStart"])


@pytest.mark.parametrize("command", [entry_point, exec_start])
def test_the_command_gets_as_far_as_asking_for_the_secret(bot, command):
    program, *arguments = command()

    assert Path(program).name == "stacktool"
    assert "without a webhook secret" in bot.run(*arguments, status=2).stderr


def test_the_image_copies_only_what_exists():
    sources = [name for line in re.findall(r"(?m)^COPY (.*) ", DOCKERFILE) for name in line.split()]

    assert "pyproject.toml" in sources
    assert [name for name in sources if not (ROOT / name).exists()] == []
