"""Every experiment can come out broken, and for its own reason."""

import json
import re
from dataclasses import replace

import pytest

from stacktool.sandbox import BAD_GATEWAY, Fault, Limits
from stacktool.sandbox.http.faults import Trap
from tools.live import experiments, replay
from tools.live.recording import TRAFFIC


def saying(pattern, replacement, asked=""):
    """Rewrites the replies to those requests whose path or document holds `asked`."""

    def bend(call, phase):
        if phase == "after" and call.is_api and asked in call.path + call.document:
            text, count = re.subn(pattern, replacement, json.dumps(call.reply))
            return Fault(200, json.loads(text)) if count else None
        return None

    return bend


def answering(fault, match):
    return lambda call, phase: fault if phase == "before" and match(call) else None


def bending(sandbox, live, bends):
    """Applies each bend during its own trial, which the recording names before it starts."""
    position, trial = 0, None

    def intercept(call, phase):
        nonlocal position, trial
        if (path := live.folder / TRAFFIC).exists():
            with path.open("rb") as file:
                file.seek(position)
                news = file.read().rpartition(b"\n")[0]
            position += len(news)
            for line in re.findall(rb'^{"kind": "trial".*', news, re.MULTILINE):
                trial = json.loads(line)["name"]
        return bends[trial][0](call, phase) if trial in bends else None

    sandbox.interceptors.append(intercept)


def expect_broken(sandbox, live, bends):
    bending(sandbox, live, bends)
    run = live.run(*bends, status=1)
    assert run.broken.keys() == bends.keys(), run.output
    for name, (_, reason) in bends.items():
        assert reason in run.broken[name], run.broken[name]


def after_a_merge(repo, act):
    def bend(call, phase):
        if phase == "after" and call.path.endswith("/merge"):
            for pull in repo.open_pulls():
                act(pull)

    return bend


def labels(call):
    return call.writes and "/issues/" in call.path


def bends_for(sandbox, repo):
    def take_five(call, phase):
        sandbox.limits = Limits(mutations_per_request=5 if phase == "before" else None)

    def never_dismiss(call, phase):
        for rules in repo.rules:
            rules.dismiss_stale = False

    unlock = Trap(lambda call: repo.queue.clear(), match=lambda c: c.kind == "push", times=99)
    not_yet = Fault(405, {"message": "Pull Request is not mergeable"})
    revision, *_, failing, _ = repo.workflows

    def run_twice(call, phase):
        repo.workflows[:] = [revision, replace(revision, name="twin")]

    def lose_the_log(call, phase):
        repo.workflows[:] = [failing]
        return Fault(404) if phase == "before" and call.path.endswith("/logs") else None

    def forget_attempts(call, phase):
        repo.workflows[:] = [failing]
        return saying(r'{"conclusion": "FAILURE"}, ', "", "checkType: ALL}")(call, phase)

    def compare_with_trunk(call, phase):
        def start_once(files):
            repo.workflows.clear()
            return True

        if not repo.tip("live/trial"):
            options = {"on": ["push"], "paths": ["filtered-*"], "verdict": start_once}
            repo.workflows[:] = [replace(failing, **options)]

    def hold_the_second_job(call, phase):
        repo.workflows[:] = [replace(revision, name="first", paths=["stage-*"])]

    fail_one_edit = Trap(BAD_GATEWAY, match=lambda call: call.writes and "again" in str(call.body))
    dismiss_at_a_merge = after_a_merge(repo, lambda pull: repo.dismiss(pull.reviews[0], "ann"))
    close_at_a_merge = after_a_merge(repo, lambda pull: repo.close(pull.number, "ann"))
    merges = Fault(422, {"message": "A head holds a merge commit"})
    return {
        "viewer-can-push": (saying('Push": true', 'Push": false'), "bob reads"),
        "no-review-count": (saying('Count": null', 'Count": 0'), "it is 0"),
        "classic-bypass": (saying('"REVIEW_REQUIRED"', "null"), "reviewDecision: null"),
        "ruleset-bypass": (saying("PULL_REQUEST", "DELETION"), "`Ref.rules` is"),
        "activity": (saying(r"^\[.*\]$", "[]", "/activity"), "lacks the last push"),
        "earlier-heads": (saying(r"^\[.*\]$", "[]", "/activity"), "lacks the head"),
        "former-base": (saying('"oldBase": ".*?"', '"oldBase": "gone"'), "work of the merged one"),
        "reordering": (
            saying('"merged": false', '"merged": true', "/pulls/"),
            "they are ['merged'",
        ),
        "creations": (take_five, "RESOURCE_LIMITS_EXCEEDED"),
        "new-pull-writes": (
            answering(Fault(422, {"message": "No such pull"}), labels),
            "No such pull",
        ),
        "queued-head": (unlock, "took a push"),
        "merge-at-once": (answering(not_yet, lambda call: "/merge" in call.path), "405"),
        "large-requests": (fail_one_edit, "answered 502"),
        "ref-listing": (saying(r'{"number": \d+}', "", "name prefix"), "requests are {}"),
        "edit-history": (saying(r"Kept\\n\\n", "", "userContentEdits"), "starts with ['Second'"),
        "thread-places": (saying('"LEFT"', '"RIGHT"'), "they are {"),
        "replies": (saying('"isResolved": true', '"isResolved": false'), "are [(False"),
        "pending-review": (saying('"PENDING"', '"COMMENTED"'), "is not listed"),
        "review-search": (saying(r'{"number": \d+}', "", "search("), "request is not found"),
        "job-log": (lose_the_log, "ends in None"),
        "rerun-shows": (forget_attempts, "the attempts ['FAILURE']"),
        "paths-of-a-new-branch": (compare_with_trunk, "no run has started"),
        "mergeable-soon": (saying('"MERGEABLE"', '"UNKNOWN"'), "is not mergeable"),
        "approvals-stay": (dismiss_at_a_merge, "DISMISSED"),
        "approvals-dismissed": (never_dismiss, "is still approved"),
        "deleted-branches": (close_at_a_merge, "closed"),
        "pushed-base": (saying('"merged": true', '"merged": false', "/pulls/"), "are ['closed'"),
        "merge-queue": (saying('"unnamed": {.*?}', '"unnamed": null'), "the queues are"),
        "native-stack": (answering(merges, lambda c: c.writes and "stacks" in c.path), "422"),
        "one-run-a-push": (run_twice, "['success', 'success']"),
        "no-green-gap": (hold_the_second_job, "were ['first']"),
    }


OF_APPS = {"assumption/app-identity", "assumption/workflow-scope"}


@pytest.mark.long
def test_each_assumption_breaks_when_the_sandbox_is_bent(sandbox, spare, live):
    bends = {f"assumption/{name}": bend for name, bend in bends_for(sandbox, spare).items()}
    below = {"assumption/free-plan", *OF_APPS}
    assert bends.keys() | below == {trial.name for trial in experiments.TRIALS}
    expect_broken(sandbox, live, bends)
    assert (list(spare.branches()), spare.open_pulls(), spare.rules) == (["main"], [], [])


def test_those_that_need_an_app_hold_and_break(sandbox, spare, live):
    live.tokens[1] = spare.actions_token()
    spare.settings.actions_open_pulls = True
    assert live.run(*OF_APPS).held.keys() == OF_APPS

    def carries_workflows(call):
        is_apps = call.kind == "push" and call.user.endswith("[bot]")
        return is_apps and ".github/workflows/live.yml" in spare.files()

    permission = saying('Permission": null', 'Permission": "WRITE"')
    refusal = answering(Fault(403), carries_workflows)
    bends = {
        "assumption/app-identity": (permission, "and WRITE"),
        "assumption/workflow-scope": (refusal, "`stacktool sync --submit` left with"),
    }
    expect_broken(sandbox, live, bends)


def test_the_free_plan_skips_what_needs_rules(sandbox, spare, live):
    """The sandbox guesses that GraphQL refuses there as REST does. The assumption is the other."""
    spare.settings.free_plan = True
    run = live.run("assumption/free-plan", "assumption/ruleset-bypass", status=1)
    assert "Upgrade to GitHub Pro" in run.broken["assumption/free-plan"]
    assert "Upgrade to GitHub Pro" in run.skipped["assumption/ruleset-bypass"]
    assert replay.differences(live.folder) == {}
    spare.settings.free_plan = False
    refusal = Fault(403, {"message": "Upgrade to GitHub Pro or make this repository public."})
    sandbox.interceptors.append(answering(refusal, lambda call: "/rules" in call.path))
    assert list(live.run("assumption/free-plan").held) == ["assumption/free-plan"]


def test_the_contract_and_the_week_break_too_and_a_replay_shows_where(sandbox, live):
    bends = {
        "contract/labels": (saying("stacktool live", "other", "/graphql"), "assert reread("),
        "week/chain": (saying('"merged": true', '"merged": false', "/pulls/"), "web.states()"),
    }
    expect_broken(sandbox, live, bends)
    found = replay.differences(live.folder)
    assert found.keys() == bends.keys()
    [label] = found["contract/labels"]
    assert label.endswith('.name: recorded "other", sandbox "stacktool live"')
    assert all(".merged: recorded false, sandbox true" in line for line in found["week/chain"])
