"""ghstack speaks only HTTPS, so these tests have a sandbox of their own."""

import os

import pytest

from stacktool.sandbox import Sandbox
from tools.harness.ghstack import Ghstack, trusting


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("tls-sandbox"), tls=True) as sandbox:
        yield sandbox


@pytest.fixture(autouse=True)
def _trust_the_sandbox(home, sandbox, monkeypatch):
    for name, value in trusting(sandbox).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def ghstack(sandbox, tmp_path):
    """Runs the real ghstack in a developer's clone: `ghstack(ann, "submit")`."""
    program = os.environ.get("STACKTOOL_TEST_GHSTACK")
    if not program:
        pytest.skip("needs ghstack 0.18.0, from PyPI; point STACKTOOL_TEST_GHSTACK at it")

    def run(developer, *args, **options):
        home = tmp_path / f"ghstack-home-{developer.login}"
        return Ghstack(program, sandbox, developer.login, developer.path, home).run(
            *args, **options
        )

    return run
