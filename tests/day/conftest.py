import os
import subprocess

import pytest

pytest.register_assert_rewrite(
    "tests.day.week", "tests.day.week_of_switching", "tests.day.review_week"
)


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
