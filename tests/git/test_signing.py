"""With `commit.gpgSign`, every commit that stacktool makes is signed, or nothing is pushed."""

import os
import shutil
import subprocess
import tempfile

import pytest

from tests.git.road import prepare, travel


def run(*command, env=None):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}, from OpenSSH or GnuPG")
    subprocess.run(command, check=True, capture_output=True, env=env)


@pytest.fixture
def ssh(tmp_path):
    key, signers = tmp_path / "key", tmp_path / "signers"
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    signers.write_text(f"ann@example.com {key.with_suffix('.pub').read_text()}")
    return {"gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": signers}


@pytest.fixture
def gpg(monkeypatch):
    # The agent's socket lives here, and the path of a socket has to be short.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("GNUPGHOME", folder)
        run(
            "gpg", "--batch", "--passphrase=", "--quick-gen-key", "Ann <ann@example.com>", "ed25519"
        )
        yield {}
        run("gpgconf", "--kill", "gpg-agent", env=os.environ | {"GNUPGHOME": folder})


def signing(clone, settings):
    settings = {"commit.gpgSign": "true", **settings}
    return clone("ann", *(f"--config={key}={value}" for key, value in settings.items()))


@pytest.mark.parametrize(("kind", "setting"), [("ssh", "isolated"), ("gpg", "chain")])
def test_every_commit_that_we_push_has_a_good_signature(origin, clone, request, kind, setting):
    prepare(origin)
    origin.add_ruleset("main", signatures=True)
    ann = signing(clone, {"stacktool.layout": setting, **request.getfixturevalue(kind)})

    travel(ann)

    tips = {update.new for update in origin.ref_log if update.new}
    pushed = {sha for tip in tips for sha in origin.history.log(tip)} - origin.web_commits
    assert len(pushed) > 15
    assert set(ann.git("log", "--no-walk", "--format=%G?", *pushed).split()) == {"G"}


@pytest.mark.parametrize(
    "command",
    [["submit"], *(["land", "2", "--as-submitted", "--method", way] for way in ("merge", "push"))],
    ids=" ".join,
)
def test_a_key_that_fails_stops_the_command_before_any_push(origin, clone, ssh, command):
    ann = signing(clone, ssh)
    ann.submit("A", "B")
    ann.reorder("B", "A")
    origin.commit("main", "cat", {"news.txt": "news\n"})
    ssh["user.signingKey"].unlink()

    said = ann.run(*command, status=1).stderr

    assert "could not sign" in said
    assert "git commit -S" in said
    assert not ann.sandbox.traffic.pushes
