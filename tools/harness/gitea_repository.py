"""A repository on the real Gitea, handled as its administrator and its web users would."""

import base64
import itertools
import os
import sqlite3
import subprocess
from collections import namedtuple
from contextlib import closing
from functools import partial

from tools.harness.gitea import until

_numbers = itertools.count(1)
_PULLS = """
select issue.`index`, iif(has_merged, 'merged', iif(is_closed, 'closed', 'open')),
    issue.name, content, base_branch, head_branch
from pull_request join issue on issue.id = issue_id join repository on repository.id = repo_id
where owner_name = ? and repository.name = ? order by 1
"""

Pull = namedtuple("Pull", "number state title body base head")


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

    def merge(self, number, login):
        """The button, which is off until Gitea has looked for conflicts."""
        press = partial(self.call, "POST", f"pulls/{number}/merge", {"Do": "squash"}, login=login)
        until(lambda: press(check=False).is_success, "the merge")

    def comment(self, number, login, body):
        return self.call("POST", f"issues/{number}/comments", {"body": body}, login=login).json()

    def report_status(self, sha, name, state="success"):
        self.call("POST", f"statuses/{sha}", {"context": name, "state": state})

    def settle(self, number):
        tip = self.head(number)
        until(lambda: tip == self.git("rev-parse", f"refs/pull/{number}/head"), "the new head")

    # Looking

    def branches(self):
        listing = self.git(
            "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"
        )
        return dict(line.split() for line in listing.splitlines())

    def tip(self, branch):
        return self.branches().get(branch)

    def pull(self, number):
        return self.pulls[number]

    def head(self, number):
        return self.call("GET", f"pulls/{number}").json()["head"]["sha"]

    @property
    def pulls(self):
        """From the database: the API starts several gits for each, and tests look often."""
        with closing(sqlite3.connect(self.server.folder / "gitea.db", timeout=20)) as database:
            rows = database.execute(_PULLS, self.name.split("/")).fetchall()
        return {row[0]: Pull(*row) for row in rows}

    def open_pulls(self):
        return [pull for pull in self.pulls.values() if pull.state == "open"]

    def changed_paths(self, number):
        self.settle(number)
        return [file["filename"] for file in self.call("GET", f"pulls/{number}/files").json()]

    def comments(self, number):
        return [one["body"] for one in self.call("GET", f"issues/{number}/comments").json()]
