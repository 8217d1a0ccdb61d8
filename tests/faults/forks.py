"""Real processes to kill, at a tenth of the price of starting Python for each.

The tests' own process runs the sandbox's threads, and so cannot fork safely. A helper imports
stacktool once, and forks for each command.
"""

import contextlib
import importlib
import json
import os
import signal
import subprocess
import sys

_WARM = (
    "httpcore",
    "stacktool.forge.github.client",
    "stacktool.forge.network",
    "stacktool.commands.land",
    "stacktool.submit.run",
)


class Forks:
    def __init__(self, scratch):
        self._scratch = scratch
        self._helper = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def start(self, developer, args):
        env = os.environ | developer.env | {"TMPDIR": str(self._scratch)}
        print(json.dumps([str(developer.path), env, args]), file=self._helper.stdin, flush=True)
        self._pid = int(self._helper.stdout.readline())

    def go(self):
        """Lets the command run, and returns its status: negative if a signal ended it."""
        os.kill(self._pid, signal.SIGCONT)
        return int(self._helper.stdout.readline())

    def kill(self):
        """Ends the command and the git that it runs, with no chance to tidy up."""
        os.killpg(self._pid, signal.SIGKILL)

    def close(self):
        self._helper.communicate()


def _serve():
    for name in _WARM:
        importlib.import_module(name)
    from stacktool import clock
    from stacktool.cli.main import main

    clock.sleep = lambda seconds: None
    for line in sys.stdin:
        folder, env, args = json.loads(line)
        pid = os.fork()
        if not pid:
            os.setsid()
            os.kill(os.getpid(), signal.SIGSTOP)
            os._exit(_run(main, folder, env, args))
        os.waitpid(pid, os.WUNTRACED)
        os.write(1, b"%d\n" % pid)
        os.write(1, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _run(main, folder, env, args):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    with contextlib.redirect_stdout(sys.stderr):
        try:
            main(args)
        except SystemExit as exit:
            return exit.code or 0


if __name__ == "__main__":
    _serve()
