"""The usual people and repository, on a real Gitea that stacktool has to recognise by itself."""

import itertools
import subprocess
from contextlib import closing

import pytest

from tests.gitea.developer import GiteaDeveloper
from tests.gitea.proxy import Proxy
from tools.harness.gitea_repository import Repository
from tools.harness.hosts import GiteaHost

_numbers = itertools.count(1)


@pytest.fixture
def origin(gitea_server, home):
    subprocess.run(["git", "config", "--global", "--unset", "stacktool.forge"], check=True)
    return Repository.create(gitea_server)


@pytest.fixture
def clone(origin, tmp_path):
    def clone(login):
        return GiteaDeveloper.on(origin, login, tmp_path / f"{login}-{next(_numbers)}")

    return clone


@pytest.fixture
def host(gitea_server):
    with closing(GiteaHost(gitea_server)) as host:
        yield host


@pytest.fixture
def proxy(gitea_server):
    with Proxy(gitea_server.url).running() as proxy:
        yield proxy
