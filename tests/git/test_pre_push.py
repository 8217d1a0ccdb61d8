"""The pre-push hook sees every push, and no hook is handed the token."""

import base64
from urllib.parse import urlsplit

import pytest

from tools.harness.hooks import install

REFUSE = "echo found a password; exit 1"


def tips(origin):
    return {f"refs/heads/{branch}": origin.tip(branch) for branch in origin.branches()}


def test_a_pre_push_hook_also_stops_a_reordered_stack(add_hook, ann):
    ann.submit("A", "B")
    add_hook(ann, "pre-push", REFUSE)
    ann.amend("A", {"password.txt": "hunter2\n"})
    ann.run("submit", status=3)
    ann.reorder("B", "A")

    assert "found a password" in ann.run("submit", status=3).stderr

    assert ann.wrote_nothing()


def test_the_hook_gets_what_git_would_give_it(add_hook, ann, origin, tmp_path):
    ann.submit("A")
    ann.amend("A")
    old, log = origin.tip("gh/ann/1/head"), tmp_path / "log"
    add_hook(ann, "pre-push", f"{{ echo \"$@\"; cat; }} > '{log}'")

    ann.run("submit")

    new = origin.tip("gh/ann/1/head")
    assert log.read_text().splitlines()[:2] == [
        f"origin {origin.clone_url}",
        f"{new} {new} refs/heads/gh/ann/1/head {old}",
    ]


def test_the_hook_sees_every_branch_that_a_command_moves(ann, origin, tmp_path, layout):
    log = tmp_path / "log"
    install(ann, "pre-push", f"cat >> '{log}'")

    def check(*args):
        log.write_text("")
        before = tips(origin)
        ann.run(*args)
        after, rows = tips(origin), map(str.split, log.read_text().splitlines())
        seen = {(ref, new if new.strip("0") else None) for _, new, ref, _ in rows}
        moved = {(r, after.get(r)) for r in {*before, *after} if before.get(r) != after.get(r)}
        assert moved and moved <= seen

    ann.stack("A", "B", "C", "D")
    check("submit")
    ann.reorder("B", "A", "C", "D")
    check("submit")
    check("land", "2", "--method", "push")
    check("abandon", "3", "--yes")
    check("revert", "2", "-m", "Broken", "--yes")
    check("queue", "pause", "-m", "Release")


@pytest.mark.parametrize(
    "command",
    [
        "land 2 --method push",
        "abandon 2 --yes",
        "revert 1 -m Broken --yes",
        "prune --yes",
        "queue pause -m Release",
    ],
)
def test_a_refusal_comes_before_any_write_and_can_be_skipped(ann, command):
    ann.submit("A", "B", "C", "D")
    ann.run("land", "1")
    ann.run("abandon", "4", "--yes")
    install(ann, "pre-push", REFUSE)

    said = ann.run(*command.split(), status=3).stderr

    assert said.count("found a password") == 1 and "--no-verify" in said
    assert ann.wrote_nothing()
    assert "found a password" not in ann.run(*command.split(), "--no-verify").stderr
    assert not ann.wrote_nothing()


def test_a_landing_whose_cleanup_was_refused_is_finished_by_running_it_again(ann, origin):
    ann.submit("A", "B")
    install(ann, "pre-push", REFUSE)

    assert "pre-push hook refused" in ann.run("land", "1", status=3).stderr
    ann.run("land", "1", "--no-verify")

    assert ann.trunk_log() == ["A (#1)"] and "gh/ann/1/head" not in origin.branches()


def test_no_verify_holds_after_a_conflict(ann, origin):
    ann.commit("A", {"f.txt": "mine\n"})
    origin.commit("main", "bob", {"f.txt": "theirs\n"})
    install(ann, "pre-push", REFUSE)
    ann.run("sync", "--submit", "--no-verify", status=4)
    ann.write({"f.txt": "both\n"})

    ann.run("continue")

    assert ann.open_pull_requests() == ["#1 A"]


def test_sync_can_submit_without_the_hook(ann):
    ann.commit("A")
    install(ann, "pre-push", REFUSE)
    ann.run("sync", "--submit", status=3)

    ann.run("sync", "--submit", "--no-verify")

    assert ann.open_pull_requests() == ["#1 A"]


@pytest.mark.parametrize("source", ["file", "variable"])
def test_no_hook_is_handed_the_token(add_hook, ann, origin, home, tmp_path, source):
    token, log = ann.user.token, tmp_path / "log"
    ann.commit("A")
    origin.commit("main", "bob", {"other.txt": "other\n"})
    if source == "file":
        del ann.env["STACKTOOL_TOKEN"]
        host = urlsplit(origin.clone_url).netloc
        (home / ".ghstackrc").write_text(f"[ghstack]\ngithub_url={host}\ngithub_oauth={token}\n")
    for event in ("pre-push", "reference-transaction", "post-rewrite"):
        # The promise checker's own git has a token too, so only stacktool's hooks keep a log.
        look = f"{{ echo ran {event}; env; git config --list; }} >> '{log}'"
        add_hook(ann, event, f'[ -z "$GIT_NO_REPLACE_OBJECTS" ] || {look}')

    ann.run("sync", "--submit")

    header = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    lines = log.read_text().splitlines()
    assert {"ran pre-push", "ran reference-transaction", "ran post-rewrite"} <= set(lines)
    assert [line.partition("=")[0] for line in lines if header in line or token in line] == []
