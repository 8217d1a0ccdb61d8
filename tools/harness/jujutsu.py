"""A developer who edits with the real `jj`, in a colocated or a plain repository."""

import os
import shutil
import subprocess

from tools.harness.developer import file_for


class Jj:
    def __init__(self, developer, tools, kind):
        self.developer, developer.jj = developer, self
        developer.env |= {
            "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}",
            "JJ_USER": developer.login.title(),
            "JJ_EMAIL": f"{developer.login}@example.com",
        }
        helper = f"!f() {{ echo username=x; echo password={developer.user.token}; }}; f"
        developer.git("config", "credential.helper", helper)
        if kind == "colocated":
            self("git", "init", "--colocate")
            return
        store = shutil.move(developer.path / ".git", f"{developer.path}.git")
        subprocess.run(["git", "--git-dir", store, "config", "core.bare", "true"], check=True)
        subprocess.run(
            ["git", "--git-dir", store, "config", "--remove-section", "user"], check=True
        )
        for path in developer.path.iterdir():
            path.unlink()
        self("git", "init", "--git-repo", store)

    def __call__(self, *args):
        done = subprocess.run(
            ["jj", *map(str, args)],
            cwd=self.developer.path,
            env=os.environ | self.developer.env,
            capture_output=True,
            text=True,
        )
        assert not done.returncode, done.stderr
        return done.stdout

    def write(self, files):
        for name, text in files.items():
            (self.developer.path / name).write_text(text)

    def commit(self, title, files=None):
        self.write(files or {file_for(title): f"{title}\n"})
        self("commit", "-m", title)

    def log(self, template="change_id", revset="trunk()..@ ~ empty()"):
        """Bottom first."""
        options = ("--no-graph", "--reversed", "-r", revset)
        return self("log", *options, "-T", f'{template} ++ "\\n"').splitlines()

    def titles(self):
        return self.log("description.first_line()")

    def assert_healthy(self):
        """Nothing is divergent or in conflict, and the stack is mutable."""
        assert not self.log(revset="divergent() | conflicts() | (trunk()..@ & immutable())")
        assert "gh/" not in self("bookmark", "list", "--all-remotes")
        assert "stacktool" not in self("bookmark", "list")
