"""A repository on a forge, as the contract suite handles it.

Another forge joins the suite with a subclass of `Host`, and an entry in the `host`
fixture. ann and bob can write, and eve can read.
"""

import time

from stacktool.forge.connect import connect
from stacktool.forge.protocol import NewPull
from stacktool.progress import Silent
from tools.harness.gitea import until
from tools.harness.gitea_repository import Repository


class Recorder(Silent):
    def __init__(self):
        self.waits, self.traces = [], []

    def trace(self, text):
        self.traces.append(text)

    def wait(self, seconds, reason):
        self.waits.append(seconds)
        super().wait(seconds, reason)


class Host:
    kind = "github"
    trunk = "trunk"
    role = "write"
    """ann's."""
    newest_pull = 0
    """When the test starts."""

    def __init__(self, repo, name):
        self.repo, self.name, self.url = repo, name, repo.url
        self.progress = Recorder()
        self._forges = []

    def forge(self, login="ann", *, token=None, url=None, **settings):
        settings = {"forge": self.kind, **settings}
        connection = connect(
            url or f"{self.url}.git",
            settings={f"stacktool.{key}": value for key, value in settings.items()},
            credential=lambda url: token or self.token(login),
            progress=self.progress,
        )
        self._forges.append(connection.forge)
        return connection.forge

    def login(self, name):
        return name

    def commit(self, branch, files, start=None):
        return self.repo.commit(branch, "ann", files, start=start or self.trunk)

    def tip(self, branch):
        return self.repo.tip(branch)

    def report_status(self, sha, name, state):
        self.repo.report_status(sha, name, state)

    def next_second(self):
        """Servers count whole seconds, so this is what makes one event later than another."""
        time.sleep(1)

    def eventually(self, look):
        """What `look` returns once that is true. A server may record things in the background."""
        return until(look, "the server's record")

    def close(self):
        for forge in self._forges:
            forge.close()


class SandboxHost(Host):
    def __init__(self, sandbox, name):
        super().__init__(sandbox.add_repository(name, "trunk"), name)
        self.sandbox = sandbox
        for login, role in (("ann", "write"), ("bob", "write"), ("eve", "read")):
            self.repo.grant(login, role)

    def token(self, login):
        return self.sandbox.add_user(login).token

    def review(self, number, login, *, approve=True):
        self.repo.review(number, login, "APPROVED" if approve else "CHANGES_REQUESTED", "Seen.")

    def add_label(self, name):
        self.repo.add_labels(name)

    def open_issue(self, title):
        return self.repo.open_issue("ann", title).number

    def reopen(self, number):
        self.repo.reopen(number, "ann")

    def force_push(self, branch, sha):
        self.repo.set_branch(branch, "ann", sha)

    def next_second(self):
        self.sandbox.clock.advance(1)

    def add_team(self, slug, members):
        team = f"{self.name.partition('/')[0]}/{slug}"
        self.sandbox.add_team(team, members)
        self.repo.grant(team)
        return team


class GiteaHost(Host):
    kind = "gitea"

    def __init__(self, server):
        repo = Repository.create(server, "trunk")
        super().__init__(repo, repo.name)
        self.token = server.token

    def review(self, number, login, *, approve=True):
        self.repo.review(number, login, "APPROVED" if approve else "REQUEST_CHANGES")

    def add_label(self, name):
        self.repo.call("POST", "labels", {"name": name, "color": "#00aabb"})

    def add_team(self, slug, members):
        return self.repo.add_team(members)

    def open_issue(self, title):
        return self.repo.call("POST", "issues", {"title": title}).json()["number"]

    def reopen(self, number):
        self.repo.call("PATCH", f"pulls/{number}", {"state": "open"})

    def force_push(self, branch, sha):
        url = self.repo.clone_url.replace("://", f"://ann:{self.token('ann')}@")
        self.repo.git("push", "--force", url, f"{sha}:refs/heads/{branch}")


def chain(host, count):
    """Push a stack of branches, and return the pull requests that it calls for."""
    pulls, below = [], host.trunk
    for number in range(1, count + 1):
        head = f"gh/ann/{number}/head"
        host.commit(head, {f"{number}.txt": f"{number}\n"}, start=below)
        pulls.append(NewPull(head, below, f"Change {number}", f"Body {number}"))
        below = head
    return pulls
