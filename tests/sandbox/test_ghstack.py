"""A client written by others, against the real GitHub, must feel at home."""

import os

import pytest

from stacktool.sandbox import Sandbox
from tests.sandbox.contract import check_reply
from tests.sandbox.visitor import Visitor


def test_ghstack_submits_updates_and_lands_over_tls(tmp_path):
    ghstack = os.environ.get("STACKTOOL_TEST_GHSTACK")
    if not ghstack:
        pytest.skip("needs ghstack 0.18.0, from PyPI; point STACKTOOL_TEST_GHSTACK at it")
    with Sandbox(tmp_path / "sandbox", tls=True) as sandbox:
        repo = sandbox.add_repository("acme/widgets")
        repo.grant("ann")
        ann = Visitor(sandbox, None, repo, sandbox.add_user("ann").token, tmp_path / "clone")
        (tmp_path / ".ghstackrc").write_text(
            f"[ghstack]\ngithub_url = {sandbox.host}\n"
            f"github_oauth = {ann.token}\ngithub_username = ann\n"
        )
        ann.clone()
        ann.commit("one.txt")
        ann.commit("two.txt")
        ann.run(ghstack, "submit")
        (ann.folder / "two.txt").write_text("amended\n")
        ann.git("commit", "--all", "--amend", "--no-edit")
        ann.run(ghstack, "submit")
        assert [pull.changed_paths for pull in repo.pulls.values()] == [["one.txt"], ["two.txt"]]
        ann.run(ghstack, "land", repo.pulls[2].url)

        assert repo.files()["two.txt"] == "amended\n"
        assert repo.open_pulls() == []
        for call in sandbox.traffic.requests:
            if call.kind == "rest":
                check_reply(call.method, call.path, call.status, call.reply)
