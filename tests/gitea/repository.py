"""A repository on the real Gitea, handled as its administrator and its web users would."""

import base64
import itertools
import os
import subprocess
from types import SimpleNamespace

from tests.harness.gitea import until

_numbers = itertools.count(1)


class Repository:
    def __init__(self, server, name, default_branch="main"):
        self.server, self.name, self.default_branch = server, name, default_branch
        self.url = f"{server.url}/{name}"
        self.clone_url = f"{self.url}.git"
        self.path = server.folder / "repositories" / f"{name}.git"

    @classmethod
    def create(cls, server, default_branch="main"):
        """ann, bob and cat can write, and eve can read."""
        name = f"project-{next(_numbers)}"
        server.add_organisation("acme")
        settings = {"default_branch": default_branch, "auto_init": True, "private": True}
        server.call("POST", "/orgs/acme/repos", {"name": name, **settings})
        repository = cls(server, f"acme/{name}", default_branch)
        for login in ("ann", "bob", "cat", "eve"):
            repository.grant(login, "read" if login == "eve" else "write")
        return repository

    def call(self, method, path, body=None, **options):
        return self.server.call(method, f"/repos/{self.name}/{path}".rstrip("/"), body, **options)

    def git(self, *args, stdin=None):
        """Runs git in the server's own copy."""
        command = ["git", "--git-dir", self.path, *args]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return done.stdout.rstrip("\n")

    # Settings

    def grant(self, login, role):
        self.server.token(login)
        self.call("PUT", f"collaborators/{login}", {"permission": role})

    def add_team(self, members, role="write"):
        name, units = f"team-{os.urandom(3).hex()}", {"repo.code": role, "repo.pulls": role}
        request = {"name": name, "permission": role, "units_map": units}
        team = self.server.call("POST", "/orgs/acme/teams", request).json()["id"]
        for login in members:
            self.server.token(login)
            self.server.call("PUT", f"/teams/{team}/members/{login}")
        self.server.call("PUT", f"/teams/{team}/repos/{self.name}")
        return f"acme/{name}"

    def protect(self, **rule):
        self.call("POST", "branch_protections", {"rule_name": self.default_branch, **rule})

    def fork(self, login):
        name = self.call("POST", "forks", {}, login=login).json()["full_name"]
        return Repository(self.server, name, self.default_branch)

    # What people do on the web

    def commit(self, branch, login, files, *, start=None, message="Edit on the web"):
        tips = self.branches()
        parent = branch if branch in tips else start or self.default_branch
        listing = self.git("ls-tree", "-r", "--format=%(path):%(objectname)", parent)
        old = dict(line.rsplit(":", 1) for line in listing.splitlines())
        changes = [
            {
                "operation": "update" if path in old else "create",
                "path": path,
                "sha": old.get(path, ""),
                "content": base64.b64encode(text.encode()).decode(),
            }
            for path, text in files.items()
        ]
        request = {"branch": parent, "new_branch": branch, "files": changes, "message": message}
        return self.call("POST", "contents", request, login=login).json()["commit"]["sha"]

    def review(self, number, login, state="APPROVED"):
        self.settle(number)
        self.call("POST", f"pulls/{number}/reviews", {"event": state, "body": "Seen."}, login=login)

    def comment(self, number, login, body):
        return self.call("POST", f"issues/{number}/comments", {"body": body}, login=login).json()

    def report_status(self, sha, name, state="success"):
        self.call("POST", f"statuses/{sha}", {"context": name, "state": state})

    def settle(self, number):
        head = self.pull(number).head
        tip = self.tip(head)
        until(lambda: tip in (None, self.git("rev-parse", f"refs/pull/{number}/head")), "the head")

    # Looking

    def branches(self):
        listing = self.git(
            "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"
        )
        return dict(line.split() for line in listing.splitlines())

    def tip(self, branch):
        return self.branches().get(branch)

    def pull(self, number):
        return _pull(self.call("GET", f"pulls/{number}").json())

    @property
    def pulls(self):
        listed = self.call("GET", "pulls?state=all&limit=50").json()
        return {one["number"]: _pull(one) for one in sorted(listed, key=lambda one: one["number"])}

    def open_pulls(self):
        return [pull for pull in self.pulls.values() if pull.state == "open"]

    def comments(self, number):
        return [one["body"] for one in self.call("GET", f"issues/{number}/comments").json()]


def _pull(reply):
    return SimpleNamespace(
        number=reply["number"],
        state="merged" if reply["merged"] else reply["state"],
        title=reply["title"],
        body=reply["body"],
        draft=reply["draft"],
        base=reply["base"]["label"],
        head=reply["head"]["label"],
        head_sha=reply["head"]["sha"],
    )
