"""What a submit does to the clone, and what it leaves alone."""

import subprocess

import pytest

from tools.harness.hooks import install


def test_branches_follow_and_uncommitted_work_stays(ann):
    ann.stack("A", "B")
    ann.git("branch", "lower", "HEAD~")
    ann.write({"staged.txt": "staged\n"})
    (ann.path / "a.txt").write_text("unstaged\n")

    ann.run("submit")

    assert ann.git("rev-parse", "lower") == ann.git("rev-parse", "HEAD~")
    assert "Pull-Request" in ann.message("lower")
    assert ann.git("status", "--short").splitlines() == [" M a.txt", "A  staged.txt"]


def test_it_works_from_a_subfolder(ann, origin):
    ann.commit("A", {"deep/a.txt": "a\n"})
    ann.run("submit", cwd=ann.path / "deep")
    assert origin.pulls[1].changed_paths == ["deep/a.txt"]


def test_a_dry_run_shows_the_plan_and_writes_nothing(ann, origin):
    ann.submit("A", "B")
    ann.amend("A")
    ann.commit("C")
    head = ann.git("rev-parse", "HEAD")

    run = ann.run("submit", "--dry-run")

    assert run.stdout.splitlines() == [
        "create  gh/ann/3/head  C",
        f"rebase  {origin.url}/pull/2  B (stack table)",
        f"update  {origin.url}/pull/1  A (stack table)",
    ]
    assert ann.wrote_nothing()
    assert ann.git("rev-parse", "HEAD") == head


@pytest.mark.parametrize("reorder", [False, True])
def test_the_pre_push_hook_runs_once_for_an_update_and_is_heard(ann, reorder):
    ann.submit("A", "B")
    ann.reorder("B", "A") if reorder else ann.amend("A")
    install(ann, "pre-push", 'echo "linting $(grep -c "/head ") heads"; echo "looks fine" >&2')

    said = ann.run("submit").stderr

    assert sorted(said.splitlines()) == ["linting 2 heads", "looks fine"]


@pytest.mark.parametrize("reorder", [False, True])
def test_a_failing_hook_comes_before_any_write_and_can_be_skipped(ann, reorder):
    ann.stack("A", "B")
    if reorder:
        ann.run("submit")
        ann.reorder("B", "A")
    install(ann, "pre-push", 'echo "error: HTTP 503 from the lint server"; exit 1')

    said = ann.run("submit", status=3).stderr

    assert said.count("from the lint server") == 1
    assert "--no-verify" in said
    assert ann.wrote_nothing()
    assert "lint" not in ann.run("submit", "--no-verify").stderr


def test_the_token_is_in_no_argument_and_no_file(ann):
    ann.commit("A")

    run = ann.run("submit", "--verbose")

    assert " push " in run.stderr
    assert ann.user.token not in run.output
    files = (path for path in (ann.path / ".git").rglob("*") if path.is_file())
    assert not [path for path in files if ann.user.token.encode() in path.read_bytes()]


def test_force_rebuilds_a_history_that_predates_signing(ann, origin, home, layout):
    ann.submit("A", "B")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / "key"], check=True)
    for setting in ("gpg.format=ssh", f"user.signingKey={home / 'key'}", "commit.gpgSign=true"):
        ann.git("config", *setting.split("=", 1))

    ann.run("submit", "--force")

    history = origin.history.between([origin.tip("main")], origin.tip("gh/ann/2/head"))
    assert [commit.signed for commit in history] == [True, True]
    ann.run("submit", "--force")
    assert ann.wrote_nothing()
