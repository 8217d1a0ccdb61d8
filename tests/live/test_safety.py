"""A run touches only what is its own, leaves nothing behind, and tells nobody its tokens."""

import base64
import signal
import subprocess
from pathlib import Path

import httpx
import pytest

from stacktool.sandbox import Fault
from tools.live.limits import Limits
from tools.live.ownership import README
from tools.live.recording import Recording

QUICK = "contract/people"


def refused(sandbox, live):
    sandbox.traffic.clear()
    output = live.run(QUICK, status=2).output
    assert not sandbox.traffic.writes and not sandbox.traffic.pushes
    assert not live.folder.exists()
    return output


def test_a_repository_in_use_is_refused_unfetched(sandbox, origin, live):
    live.url = origin.url
    assert "did not make: refs/heads/main" in refused(sandbox, live)


def test_an_empty_repository_with_an_issue_is_refused(sandbox, spare, live):
    spare.open_issue("bob", "Plans")
    assert "did not make: #1" in refused(sandbox, live)


def test_whatever_was_added_since_the_last_run_is_refused(sandbox, spare, live):
    live.run(QUICK)
    spare.set_branch("keep", "ann", "main")
    spare.commit("gh/ann/1/head", "ann", {"mine": "Real work\n"})
    spare.add_ruleset("release")
    spare.open_issue("bob", "Plans")
    said = "the ruleset release, a commit on gh/ann/1/head, the branch keep, #1\n"
    assert said in refused(sandbox, live)
    spare.rules.clear()
    spare.protect("main")
    spare.commit("main", "ann", {"notes": "More work\n"})
    output = refused(sandbox, live)
    assert "a commit on main" in output and "protection of main" in output


def test_what_someone_adds_during_a_run_stays(sandbox, spare, live):
    def intrude(call):
        spare.commit("mine", "cat", {"mine": "Real work\n"}, start="gh/ann/1/head")
        spare.open_pull("cat", "mine", "gh/ann/1/head")

    sandbox.trap(intrude, match=lambda call: "createPullRequest" in call.names)
    run = live.run("contract/pull-requests-by", "contract/labels", status=2)
    assert "Someone else has added" in run.output and "contract/labels" not in run.output
    assert list(spare.branches()) == ["gh/ann/1/head", "main", "mine"]
    assert [pull.author for pull in spare.open_pulls()] == ["cat"]


def is_clean(repo):
    left = repo.open_pulls(), repo.rules, repo.settings.delete_on_merge
    is_bare = (list(repo.branches()), repo.files()) == (["main"], {"README.md": README})
    return is_bare and not any(left)


@pytest.mark.parametrize(
    "sent, trial", [(signal.SIGINT, "approvals-dismissed"), (signal.SIGTERM, "merge-queue")]
)
def test_an_interrupted_run_cleans_up(sandbox, spare, live, sent, trial):
    def interrupt(call):
        assert spare.rules
        live.process.send_signal(sent)

    sandbox.trap(interrupt, phase="after", match=lambda call: "createPullRequest" in call.names)
    live.run(f"assumption/{trial}", status=130)
    assert spare.pulls and is_clean(spare)


def test_the_next_run_cleans_up_after_a_killed_one(sandbox, spare, live):
    sandbox.trap(lambda call: live.process.kill(), phase="after", match=lambda c: c.method == "PUT")
    live.run("assumption/deleted-branches", status=-signal.SIGKILL)
    assert spare.settings.delete_on_merge and spare.open_pulls() and len(spare.files()) == 2
    live.run(QUICK)
    assert is_clean(spare)


def test_no_secret_is_saved_or_shown(sandbox, live):
    echo = {"message": f"No {live.tokens[0]}", "temp_clone_token": "AAAB", "a": "/raw?token=AAAC"}
    sandbox.trap(Fault(422, echo), match=lambda call: call.path.endswith("/labels") and call.writes)
    output = live.run("contract/labels", "contract/comments", status=1).output
    saved = b"".join(path.read_bytes() for path in live.folder.iterdir()) + output.encode()
    assert "No SECRET" in output
    for token in live.tokens:
        assert token.encode() not in saved
        assert base64.b64encode(f"x-access-token:{token}".encode()) not in saved
    assert b"AAAB" not in saved and b"AAAC" not in saved


def test_bad_input_is_explained(sandbox, spare, live):
    ann = live.tokens[0]
    for tokens, url, said in [
        ([], spare.url, "Set LIVE_TOKEN"),
        (["ghp_wrong"], spare.url, "LIVE_TOKEN does not open"),
        ([ann, ann], spare.url, "one account's"),
        ([ann], spare.url.replace("://", "://ann:password@"), "no password"),
    ]:
        live.tokens, live.url = tokens, url
        assert said in refused(sandbox, live)


def test_the_repository_has_no_default(spare, monkeypatch):
    monkeypatch.setenv("REPO", spare.url)
    command = ["make", "--dry-run", "--old-file=.venv/installed", "live"]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.returncode and "make live REPO=URL" in done.stderr


class Clock:
    now = 0

    def wait(self, seconds):
        self.now += seconds


def most_within(moments, seconds):
    return max(sum(start <= one <= start + seconds for one in moments) for start in set(moments))


def test_creations_and_writes_stay_under_githubs_limits():
    clock, created, edited = Clock(), [], []
    limits = Limits(lambda: clock.now, clock.wait)
    for _ in range(70):
        limits.admit("POST", {"query": "mutation {" + " createPullRequest(input: $a)" * 10 + "}"})
        created += [clock.now] * 10
    assert most_within(created, 60) <= 80 and most_within(created, 3600) <= 500
    assert clock.now < 2 * 3600
    for _ in range(400):
        limits.admit("PATCH", {"state": "closed"})
        edited.append(clock.now)
    assert 100 < most_within(edited, 60) <= 900 / 5


def test_a_low_hourly_budget_is_waited_out():
    clock = Clock()
    limits = Limits(lambda: clock.now, clock.wait)
    for resource, remaining, moment in (("search", 9, 0), ("core", 900, 0), ("core", 9, 501)):
        said = {"resource": resource, "remaining": str(remaining), "reset": "500"}
        limits.note({f"x-ratelimit-{name}": value for name, value in said.items()})
        limits.admit("GET", None)
        assert clock.now == moment


def test_a_paced_run_holds_back_whoever_sends(sandbox, spare, live, tmp_path, monkeypatch):
    recording, waits = Recording(live.tokens, tmp_path, paced=True), []
    monkeypatch.setattr(recording.interrupted, "wait", waits.append)
    sandbox.limits.requests_per_hour = 102
    headers = {"Authorization": f"Bearer {live.tokens[0]}"}
    with recording.listening(), httpx.Client(headers=headers, trust_env=False) as client:
        counts = [len(waits) for _ in range(4) if client.get(spare.api_url).is_success]
    assert counts == [0, 0, 0, 1] and waits[0] > 3000
