"""Talks to the sandbox with plain git and HTTP, so that its tests owe nothing to the client."""

import os
import subprocess


class Visitor:
    """A user with a token, an HTTP client and, on demand, a clone."""

    def __init__(self, sandbox, client, repo, token, folder):
        self.sandbox, self.client, self.repo, self.token, self.folder = (
            sandbox,
            client,
            repo,
            token,
            folder,
        )

    def rest(self, method, path, body=None, **headers):
        path = path.replace("R", f"/repos/{self.repo.full_name}", 1) if path[0] == "R" else path
        headers = {"authorization": f"Bearer {self.token}", **headers}
        return self.client.request(method, self.sandbox.api_url + path, json=body, headers=headers)

    def graphql(self, query, **variables):
        headers = {"authorization": f"Bearer {self.token}"}
        body = {"query": query, "variables": variables}
        return self.client.post(self.sandbox.graphql_url, json=body, headers=headers).json()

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

    def run(self, *command, check=True):
        self.folder.mkdir(exist_ok=True)
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder.parent), "LC_ALL": "C"}
        environment |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
        for role in ("AUTHOR", "COMMITTER"):
            environment |= {f"GIT_{role}_NAME": "Ann", f"GIT_{role}_EMAIL": "ann@example.com"}
        if self.sandbox.ca_file:
            environment |= dict.fromkeys(
                ["GIT_SSL_CAINFO", "SSL_CERT_FILE"], str(self.sandbox.ca_file)
            )
        result = subprocess.run(
            command, cwd=self.folder, env=environment, input="", capture_output=True, text=True
        )
        assert not (check and result.returncode), result.stdout + result.stderr
        return result

    def git(self, *arguments, check=True):
        return self.run("git", *arguments, check=check)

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
