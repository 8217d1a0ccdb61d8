"""The shared fixtures. Every test gets a home of its own, and a clock that never makes it wait."""

import gc
import itertools
import os
import re
import shutil
import signal
import subprocess
import zlib
from pathlib import Path

import pytest

from stacktool import clock
from stacktool.sandbox import Sandbox

pytest.register_assert_rewrite("tools.harness")

from tools.harness import hooks  # noqa: E402
from tools.harness.bot import Bot  # noqa: E402
from tools.harness.developer import Developer  # noqa: E402
from tools.harness.gitea import Server  # noqa: E402
from tools.harness.looking import lines  # noqa: E402

LAYOUTS = ("chain", "isolated")
_PURE = ("tests/policy/", "tests/stack/")
_numbers = itertools.count(1)
_FOREIGN = re.compile(r"(GIT|GH|GITHUB|GHSTACKRC|XDG)_.*|STACKTOOL_TOKEN|.*_PROXY|(NO|FORCE)_COLOR")
_GITCONFIG = """\
[init]
defaultBranch = main
[core]
fsync = none
[gc]
auto = 0
[maintenance]
auto = false
[advice]
detachedHead = false
# The sandbox stands for github.com, which is never asked what it runs.
[stacktool]
forge = github
"""


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if _FOREIGN.fullmatch(name.upper()):
            monkeypatch.delenv(name)
    (folder / ".gitconfig").write_text(_GITCONFIG)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_TERMINAL_PROMPT", "0")
    monkeypatch.setenv("COLUMNS", "80")
    return folder


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("sandbox")) as sandbox:
        yield sandbox


@pytest.fixture
def origin(sandbox, monkeypatch):
    """A new repository on the sandbox, to which ann, bob and cat can write."""
    monkeypatch.setattr(clock, "now", sandbox.clock.now)
    monkeypatch.setattr(clock, "sleep", sandbox.clock.advance)
    repository = sandbox.add_repository(f"acme/project-{next(_numbers)}")
    for login in ("ann", "bob", "cat"):
        repository.grant(login, "write")
    yield repository
    sandbox.reset()


@pytest.fixture(params=LAYOUTS)
def layout(request, home):
    """Runs the test in each layout, by way of everyone's git config."""
    with (home / ".gitconfig").open("a") as config:
        config.write(f"[stacktool]\nlayout = {request.param}\n")
    return request.param


@pytest.fixture
def clone(sandbox, origin, tmp_path):
    """Makes a developer with a clone of `origin` as it is now."""

    def clone(login, *options, folder=None, repository=origin):
        path = tmp_path / (folder or f"{login}-{next(_numbers)}")
        return Developer.with_clone(sandbox, repository, login, path, *options)

    return clone


@pytest.fixture
def ann(clone):
    return clone("ann")


@pytest.fixture
def bob(clone):
    return clone("bob")


@pytest.fixture(params=["system git", "new git"])
def each_git(request, monkeypatch):
    if request.param == "new git":
        tools = request.getfixturevalue("tools")
        monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def offline(ann):
    """Ann without a token, and with a remote that is no forge and does not exist."""
    ann.git("remote", "set-url", "origin", ann.path / "nowhere")
    ann.env = {}
    return ann


@pytest.fixture
def signing(ann, tmp_path):
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for name, value in (("gpg.format", "ssh"), ("user.signingKey", key), ("commit.gpgSign", "1")):
        ann.git("config", name, value)
    return key


@pytest.fixture
def abc(ann):
    """Three submitted changes on the branch `work`, each with a file of twelve lines."""
    ann.git("switch", "-q", "-c", "work")
    for title in "ABC":
        ann.commit(f"{title}\n\nAbout {title}.", {f"{title.lower()}.txt": lines()})
    ann.run("submit")
    return ann


@pytest.fixture
def stack(ann, origin):
    """#1 adds a.txt and #2 adds src/b.txt, with twelve lines each."""
    ann.commit("A", {"a.txt": lines()})
    ann.commit("B", {"src/b.txt": lines()})
    ann.run("submit")


@pytest.fixture
def on_trunk(origin):
    """Commits files straight to trunk."""
    return lambda files: origin.commit("main", "cat", files, "Set up")


@pytest.fixture
def policy(on_trunk):
    """Puts a `[land]` table on trunk."""
    return lambda text: on_trunk({".github/stacktool.toml": f"[land]\n{text}\n"})


@pytest.fixture
def approve(origin):
    def approve(*numbers, by="bob"):
        for number in numbers:
            origin.review(number, by)

    return approve


@pytest.fixture
def refusal(ann):
    """Lands, and returns the words of a refusal that wrote nothing."""

    def refusal(*args, status=3, by=ann):
        run = by.run("land", *args, status=status)
        assert by.wrote_nothing()
        return run.stderr

    return refusal


@pytest.fixture
def sign(home):
    """Makes a developer sign every commit."""
    key = home / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)

    def sign(developer):
        developer.git("config", "gpg.format", "ssh")
        developer.git("config", "user.signingKey", key)
        developer.git("config", "commit.gpgSign", "true")

    return sign


@pytest.fixture
def bot(sandbox, origin, tmp_path):
    origin.grant("mergebot", "write")
    bot = Bot(sandbox, origin, "mergebot", tmp_path)
    bot.configure()
    return bot


@pytest.fixture(params=["direct", "batch"])
def queue(request, bot):
    if request.param == "batch":
        bot.use_batches()
    return request.param


def _from_environment(name, what):
    if not os.environ.get(name):
        pytest.skip(f"needs {what}; point {name} at it")
    return Path(os.environ[name])


@pytest.fixture(scope="session")
def tools():
    return _from_environment(
        "STACKTOOL_TEST_TOOLS",
        "a folder with conda-forge's git, git-lfs, gh, gitea, jj, actionlint",
    )


@pytest.fixture(params=["file", "setting"])
def add_hook(request, monkeypatch):
    """Runs the test with a file under the system's git, and with a setting under a current git."""
    if request.param == "file":
        return hooks.install
    tools = request.getfixturevalue("tools")
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")
    return hooks.configure


@pytest.fixture(scope="session")
def gitea_server(tools, tmp_path_factory):
    """Under xdist, only a worker that gets one of its tests starts a server, and just one."""
    if not (program := shutil.which("gitea", path=tools)):
        pytest.skip("needs conda-forge's gitea in STACKTOOL_TEST_TOOLS")
    with Server(program, tmp_path_factory.mktemp("gitea")).running() as server:
        yield server


def pytest_configure():
    """A background job ignores Ctrl-C, and so would every command that the tests start."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Marks the quick tests, and takes the sample that CI has time for on two cores.

    The sample leaves out what is marked `long`, and runs each test in one layout, chosen by its
    name. `make test-all` takes everything. A test that is named on the command line always runs.
    """
    if not os.environ.get("STACKTOOL_TEST_ALL") and not any("::" in arg for arg in config.args):
        config.hook.pytest_deselected(items=[item for item in items if _is_left_out(item)])
        items[:] = [item for item in items if not _is_left_out(item)]
    files = set()
    for item in items:
        if item.nodeid.startswith(_PURE) or (item.path not in files and _is_of_a_command(item)):
            item.add_marker("quick")
            files.add(item.path)


def _is_left_out(item):
    layout = getattr(item, "callspec", None) and item.callspec.params.get("layout")
    chosen = LAYOUTS[zlib.crc32(item.originalname.encode()) % 2]
    return item.get_closest_marker("long") or (layout in LAYOUTS and layout != chosen)


def _is_of_a_command(item):
    return item.nodeid.startswith("tests/commands/") and "tools" not in item.fixturenames


def pytest_collection_finish():
    """Spares the garbage collector from going over thousands of collected tests again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_sessionfinish(session):
    """CI installs all that the tests need, so there a skip means that something went missing."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("STACKTOOL_TEST_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
