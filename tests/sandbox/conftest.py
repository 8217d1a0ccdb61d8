import itertools
import os
import subprocess

import httpx
import pytest

from stacktool.sandbox import Sandbox

NUMBERS = itertools.count(1)


class Visitor:
    """A user with a token, an HTTP client and, on demand, a clone."""

    def __init__(self, hub, client, repo, token, folder):
        self.hub, self.client, self.repo, self.token, self.folder = hub, client, repo, token, folder

    def rest(self, method, path, body=None, **headers):
        path = path.replace("R", f"/repos/{self.repo.full_name}", 1) if path[0] == "R" else path
        headers = {"authorization": f"Bearer {self.token}", **headers}
        return self.client.request(method, self.hub.api_url + path, json=body, headers=headers)

    def graphql(self, query, **variables):
        headers = {"authorization": f"Bearer {self.token}"}
        body = {"query": query, "variables": variables}
        return self.client.post(self.hub.graphql_url, json=body, headers=headers).json()

    def read(self, fields):
        where = f'owner: "{self.repo.owner}", name: "{self.repo.name}"'
        reply = self.graphql(f"{{ repository({where}) {{ {fields} }} }}")
        assert "errors" not in reply, reply["errors"]
        return reply["data"]["repository"]

    def pull(self, number, fields):
        return self.read(f"pullRequest(number: {number}) {{ {fields} }}")["pullRequest"]

    def mutate(self, name, fields="clientMutationId", **arguments):
        kind = f"{name[0].upper()}{name[1:]}Input!"
        query = f"mutation($input: {kind}) {{ {name}(input: $input) {{ {fields} }} }}"
        return self.graphql(query, input=arguments)

    @property
    def remote(self):
        return self.repo.clone_url.replace("://", f"://x-access-token:{self.token}@")

    def git(self, *arguments, check=True):
        self.folder.mkdir(exist_ok=True)
        identity = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LC_ALL": "C"}
        environment |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
        command = ["git", *identity, *arguments]
        result = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        assert not (check and result.returncode), result.stderr
        return result

    def clone(self, *options):
        self.git("clone", "-q", *options, self.remote, ".")

    def commit(self, path, text="text\n", message=None):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)
        self.git("add", path)
        self.git("commit", "-qm", message or f"Change {path}")
        return self.git("rev-parse", "HEAD").stdout.strip()

    def push(self, *arguments):
        """What git said if the push failed, or else None."""
        result = self.git("push", "origin", *arguments, check=False)
        return result.stderr if result.returncode else None


@pytest.fixture(scope="session")
def running_hub(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("hub")) as hub, httpx.Client(trust_env=False) as client:
        yield hub, client


@pytest.fixture
def hub(running_hub):
    yield running_hub[0]
    running_hub[0].reset()


@pytest.fixture
def hosted(hub):
    repo = hub.add_repository(f"acme/widgets-{next(NUMBERS)}")
    for login in ("ann", "bob", "cat"):
        repo.grant(login, "write")
    return repo


@pytest.fixture
def visit(running_hub, hub, hosted, tmp_path):
    def visit(login=None, token=None, repo=hosted):
        token = token or hub.add_user(login).token
        return Visitor(hub, running_hub[1], repo, token, tmp_path / f"clone-{next(NUMBERS)}")

    return visit


@pytest.fixture
def user(visit):
    return visit("ann")


@pytest.fixture
def chain(hosted):
    """Two pull requests by ann: `two` on `one` on `main`."""
    hosted.commit("one", "ann", {"one.txt": "1\n"}, "Add one")
    hosted.commit("two", "ann", {"two.txt": "2\n"}, "Add two", start="one")
    return hosted.open_pull("ann", "one"), hosted.open_pull("ann", "two", "one")
