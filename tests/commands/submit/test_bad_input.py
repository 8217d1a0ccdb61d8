"""Each mistake gets its cause, its next command and its exit status, and loses nothing."""

import json
import socket

import pytest


def refusal(ann, *args, status=3):
    head = ann.git("rev-parse", "HEAD")
    run = ann.run("submit", *args, status=status)
    assert run.stdout == ""
    assert ann.wrote_nothing()
    assert ann.git("rev-parse", "HEAD") == head
    return run.stderr


def test_not_a_repository(ann, tmp_path_factory):
    run = ann.run("submit", status=2, cwd=tmp_path_factory.mktemp("elsewhere"))
    assert "not in a git repository" in run.stderr


def test_no_remote(ann):
    ann.git("remote", "remove", "origin")
    assert "git remote add origin URL" in refusal(ann, status=2)


def test_an_unsupported_host(ann):
    ann.git("remote", "set-url", "origin", "../elsewhere.git")
    assert "the remote is a local path" in refusal(ann, status=2)


def test_no_token(ann):
    ann.commit("A")
    ann.env.clear()
    assert "no token found" in refusal(ann, status=2)


def test_a_bad_token_is_named_by_its_source_and_never_shown(ann):
    ann.commit("A")
    ann.env["STACKTOOL_TOKEN"] = "ghp_expired"
    said = refusal(ann, "--verbose", status=2)
    assert "STACKTOOL_TOKEN" in said
    assert "ghp_expired" not in said


def test_no_write_access(ann, origin):
    ann.commit("A")
    origin.grant("ann", "read")
    assert "ann has no write access" in refusal(ann)


def test_an_unreachable_host(ann):
    ann.commit("A")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        ann.git("remote", "set-url", "origin", f"http://127.0.0.1:{unused.getsockname()[1]}/a/b")
        assert "127.0.0.1" in refusal(ann, status=1)


def test_an_empty_stack(ann):
    assert "nothing to submit" in refusal(ann)


def test_a_trunk_that_does_not_exist(ann):
    ann.commit("A")
    assert "has no branch nope" in refusal(ann, "--base", "nope", status=2)


def test_a_revision_that_does_not_exist(ann):
    assert "--output=x is neither a commit" in refusal(ann, "--", "--output=x", status=2)


def test_a_merge_commit(ann, origin):
    ann.commit("A")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    ann.git("pull", "-q", "--no-rebase", "origin", "main")
    assert "git rebase origin/main" in refusal(ann)


def test_unrelated_history(ann):
    ann.git("switch", "-q", "--orphan", "other")
    ann.commit("A")
    assert "shares no history" in refusal(ann)


def test_an_empty_commit(ann):
    ann.commit("A")
    ann.git("commit", "-q", "--allow-empty", "-m", "Nothing")
    assert "Nothing is empty" in refusal(ann)


@pytest.mark.parametrize("prefix", ["fixup!", "squash!", "amend!"])
def test_a_commit_meant_for_autosquash(ann, prefix):
    ann.stack("A", f"{prefix} A")
    assert "stacktool restack" in refusal(ann)


def test_a_generated_commit(ann, layout):
    ann.submit("A", "B")
    ann.git("switch", "-q", "--detach", "origin/gh/ann/2/head")
    assert "stacktool checkout" in refusal(ann)


def test_one_trailer_on_two_commits(ann):
    ann.submit("A")
    ann.commit(ann.message(), {"other.txt": "other\n"})
    said = refusal(ann)
    assert "two commits name #1" in said
    assert "stacktool unlink" in said


def test_two_trailers_on_one_commit(ann):
    ann.submit("A", "B")
    squashed = f"{ann.message('HEAD~')}\n\n{ann.message()}"
    ann.git("reset", "-q", "--soft", "HEAD~2")
    ann.git("commit", "-q", "-m", squashed)
    assert "#1 and #2" in refusal(ann)


def test_a_pull_request_that_does_not_exist(ann, origin):
    ann.commit(f"A\n\nPull-Request: {origin.url}/pull/77")
    assert "names #77" in refusal(ann)


def test_a_closed_pull_request(ann, origin, layout):
    ann.submit("A", "B")
    origin.close(1, "bob")
    assert f"reopen {origin.url}/pull/1" in refusal(ann)

    origin.reopen(1, "bob")
    ann.run("submit")


def test_a_pull_request_merged_into_its_own_base_has_not_landed(ann, origin, layout):
    ann.submit("A", "B")
    origin.merge(2, "bob")
    assert "main does not have it" in refusal(ann, "--force")


def test_a_commit_that_the_button_landed(ann, origin):
    ann.submit("A", "B")
    origin.merge(1, "bob", delete_branch=True)
    assert "stacktool sync" in refusal(ann)


@pytest.mark.parametrize(
    ("message", "part"),
    [("T" * 257, "title"), ("Title\n\n" + "x" * 65_500, "description")],
    ids=["title", "description and table"],
)
def test_text_that_is_too_long(ann, message, part):
    ann.stack("A", message)
    assert f"the {part} of" in refusal(ann)


def many_commits(ann, count):
    script = f"reset refs/heads/many\nfrom {ann.git('rev-parse', 'HEAD')}\n" + "".join(
        f"commit refs/heads/many\ncommitter A <a@example.com> {n + 1} +0000\ndata <<.\nC{n}\n.\n"
        f"M 644 inline f{n}\ndata <<.\n{n}\n.\n"
        for n in range(count)
    )
    ann.git("fast-import", "--quiet", stdin=script)
    ann.git("switch", "-q", "many")


def test_more_than_200_changes(ann):
    many_commits(ann, 203)
    assert "stacktool submit HEAD~3" in refusal(ann, "--yes")


def test_many_new_pull_requests_need_a_yes(ann, origin):
    many_commits(ann, 16)
    assert "--yes" in refusal(ann)

    ann.run("submit", "--yes")
    assert len(origin.pulls) == 16


def test_a_reviewer_who_cannot_review(ann):
    ann.commit("A")
    assert "acme/nobody cannot review" in refusal(ann, "--reviewer", "acme/nobody", status=2)


def test_a_mistyped_policy_key(ann, origin):
    origin.commit("main", "bob", {".github/stacktool.toml": '[submit]\ntabel = "grid"\n'})
    ann.commit("A")
    assert "table" in refusal(ann, status=2)


@pytest.mark.parametrize("key", ["layout", "draft"])
def test_a_bad_personal_setting(ann, key):
    ann.git("config", f"stacktool.{key}", "sideways")
    assert f"stacktool.{key} is 'sideways'" in refusal(ann, status=2)


def test_an_error_is_json_too(ann):
    assert json.loads(ann.run("submit", "--json", status=3).stdout) == {
        "version": 1,
        "command": "submit",
        "ok": False,
        "dry_run": False,
        "error": {
            "kind": "refused",
            "status": 3,
            "message": "there is nothing to submit: origin/main already has every commit",
            "details": [],
            "hint": "Commit your work, and run `stacktool submit` again.",
        },
    }


def test_a_mistyped_flag_is_json_too(ann):
    error = ann.run("submit", "--json", "--drfat", status=2).json["error"]
    assert error["kind"] == "usage"
    assert "--drfat" in error["message"]


@pytest.mark.parametrize(
    "state", ["{", "[]", '{"version": 1, "repositories": 3}', '{"version": 9}']
)
def test_damaged_or_newer_local_state_is_passed_over(ann, state):
    ann.submit("A")
    path = ann.path / ".git" / "stacktool" / "seen.json"
    path.write_text(state)

    ann.run("submit")

    assert ann.wrote_nothing()
    assert json.loads(path.read_text())["version"] == (9 if "9" in state else 1)


def test_a_dry_run_foresees_a_reviewer_who_cannot_review(ann):
    ann.commit("A")

    assert "nobody cannot review" in ann.run("submit", "-n", "--reviewer=nobody", status=2).stderr


def test_an_empty_base_means_the_default(ann):
    ann.submit("A")

    assert "unchanged" in ann.run("submit", "--base", "").stdout


def test_no_git(ann, tmp_path):
    ann.env["PATH"] = str(tmp_path)
    assert "git is not on the PATH" in ann.run("submit", status=2).stderr
