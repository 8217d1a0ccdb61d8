import subprocess

import pytest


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
