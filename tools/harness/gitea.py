"""A real Gitea on loopback, with nothing switched on that would reach further."""

import contextlib
import os
import socket
import subprocess
import time

import httpx

PASSWORD = "not-a-secret-1"
_SETTINGS = """\
APP_NAME = Gitea
RUN_MODE = prod
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
LOCAL_ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[repository]
ROOT = {folder}/repositories
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$2$16
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[mailer]
ENABLED = false
[actions]
ENABLED = false
[migrations]
ALLOWED_DOMAINS = localhost
[webhook]
ALLOWED_HOST_LIST = loopback
[queue]
TYPE = channel
; The queue in memory can lose an entry for good, which leaves a pull request unchecked.
[queue.pr_patch_checker]
TYPE = level
[indexer]
ISSUE_INDEXER_TYPE = db
[git.config]
core.fsync = none
core.hooksPath = {folder}/hooks
[log]
MODE = console
LEVEL = Warn
"""
# Gitea's own hooks start its program for every ref, and also for the pushes that it makes itself,
# only for it to exit at once. These start it where it does something.
_HOOK = """\
#!/bin/sh
[ "$GITEA_INTERNAL_PUSH" = true ] || exec "{program}" hook --config "{folder}/app.ini" {name}
"""


class Server:
    def __init__(self, program, folder):
        self.folder = folder
        self._command = [program, "--config", folder / "app.ini"]
        self._environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": "gitea"}
        self._tokens = {}
        self._organisations = set()
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        (folder / "app.ini").write_text(_SETTINGS.format(folder=folder.as_posix(), port=port))
        (folder / "hooks").mkdir()
        for name in ("pre-receive", "post-receive"):
            hook = folder / "hooks" / name
            hook.write_text(_HOOK.format(program=program, folder=folder, name=name))
            hook.chmod(0o755)
        self._client = httpx.Client(base_url=f"{self.url}/api/v1", timeout=60, trust_env=False)

    @contextlib.contextmanager
    def running(self):
        self._run("migrate")
        account = ["--username", "root", "--password", PASSWORD, "--email", "root@example.com"]
        self._run("admin", "user", "create", "--admin", *account)
        with (self.folder / "log").open("w") as log:
            process = subprocess.Popen(
                [*self._command, "web"], env=self._environment, stdout=log, stderr=log
            )
        try:
            until(lambda: self._answers(process), "Gitea to start")
            yield self
        finally:
            self._client.close()
            process.kill()
            process.wait()

    def call(self, method, path, body=None, *, login="root", check=True):
        headers = {"Authorization": f"token {self.token(login)}"}
        reply = self._client.request(method, path, json=body, headers=headers)
        assert reply.is_success or not check, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply

    def token(self, login):
        """Makes the user too, at the first call."""
        if login not in self._tokens:
            if login != "root":
                account = {"username": login, "email": f"{login}@example.com", "password": PASSWORD}
                self.call("POST", "/admin/users", account | {"must_change_password": False})
            # What the manual tells users to grant, so that the tests hold it to be enough.
            scopes = ["write:repository", "write:issue", "read:user", "read:organization"]
            self._tokens[login] = self.new_token(login, ["all"] if login == "root" else scopes)
        return self._tokens[login]

    def new_token(self, login, scopes):
        request = {"name": os.urandom(8).hex(), "scopes": scopes}
        reply = self._client.post(f"/users/{login}/tokens", json=request, auth=(login, PASSWORD))
        return reply.raise_for_status().json()["sha1"]

    def add_organisation(self, name):
        if name not in self._organisations:
            self.call("POST", "/orgs", {"username": name})
            self._organisations.add(name)

    def _run(self, *args):
        done = subprocess.run(
            [*self._command, *args], env=self._environment, capture_output=True, text=True
        )
        assert not done.returncode, done.stdout + done.stderr

    def _answers(self, process):
        assert process.poll() is None, (self.folder / "log").read_text()
        with contextlib.suppress(httpx.TransportError):
            return self._client.get("/version").is_success


def until(condition, what):
    """Gitea does much of its work in queues, on the real clock."""
    end = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result
