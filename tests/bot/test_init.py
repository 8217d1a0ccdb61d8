"""`bot init`, and the workflow that it writes."""

import os
import re
import shlex
import subprocess
import sys

import pytest
import yaml

from stacktool.sandbox import Sandbox
from tools.harness.ghstack import trusting

WORKFLOW = ".github/workflows/stacktool.yml"
POLICY = ".github/stacktool.toml"
RELAY = ".github/workflows/stacktool-wake-up.yml"
TIMER = ".github/workflows/stacktool-timer.yml"
# Nothing listens there.
SOURCE = "git+https://127.0.0.1:1/acme/stacktool@0123abc"


@pytest.mark.parametrize("options", [(), ("--source", SOURCE)])
def test_the_workflow_passes_actionlint_and_runs_nothing_from_an_event(ann, tools, options):
    ann.write(
        {
            ".github/workflows/a.yml": "name: 'Tests: \"all\"'\non: [pull_request]\n",
            ".github/workflows/b.yaml": "on: push\n",
            ".github/workflows/c.yml": "name: C++ [fast]\non: push\n",
            ".github/workflows/nightly.yml": "name: Nightly\non: {schedule: []}\n",
            ".github/workflows/broken.yml": "{",
        }
    )
    ann.run("bot", "init", *options)

    subprocess.run([tools / "actionlint", WORKFLOW, RELAY, TIMER], cwd=ann.path, check=True)
    text = (ann.path / WORKFLOW).read_text()
    workflow = yaml.load(text, yaml.BaseLoader)
    assert workflow["on"]["workflow_run"]["workflows"] == [
        'Tests: "all"',
        ".github/workflows/b.yaml",
        r"C\+\+ \[fast\]",
        "stacktool wake-up",
        "stacktool timer",
    ]
    assert {"issue_comment", "schedule"} <= workflow["on"].keys()
    assert workflow["permissions"] == {}
    steps = workflow["jobs"]["tick"]["steps"]
    assert not any("uses" in step or "${{" in step["run"] for step in steps)
    assert "github.event" not in str(steps)
    assert steps[0]["env"]["SOURCE"] == (SOURCE if options else "${{ vars.STACKTOOL_SOURCE }}")


def test_the_bots_token_is_out_of_reach_of_other_branches(ann):
    ann.run("bot", "init")

    workflow, relay = ((ann.path / path).read_text() for path in (WORKFLOW, RELAY))
    assert yaml.safe_load(workflow)["jobs"]["tick"]["environment"] == "stacktool"
    assert "secrets" not in relay and "environment" not in relay
    # Any other event would run on a ref that the environment refuses, and wake nobody.
    on_trunk = {"issue_comment", "status", "check_suite", "issues", "delete", "workflow_run"}
    assert yaml.safe_load(workflow)[True].keys() == {*on_trunk, "schedule", "workflow_dispatch"}


def test_the_printed_commands_make_an_environment_for_the_default_branch(ann, origin, tools):
    origin.rename_branch("main", "dev", "ann")
    origin.grant("ann", "admin")
    steps = " ".join(ann.run("bot", "init", "--json").json["steps"])
    env = {"GH_REPO": f"127.0.0.1/{origin.full_name}", "GH_HOST": "127.0.0.1"}
    env |= {"GH_ENTERPRISE_TOKEN": ann.user.token, "GH_NO_UPDATE_NOTIFIER": "1"}

    for command in re.findall(r"`gh (api .*?)`", steps):
        # gh would ask for HTTPS, unless it is given a whole URL.
        words = shlex.split(command.replace("repos/", f"{ann.sandbox.url}/api/v3/repos/"))
        header = ("-H", f"Authorization: token {ann.user.token}")
        subprocess.run([tools / "gh", *words, *header], env=os.environ | env, check=True)

    assert origin.environments["stacktool"].branches == ["dev"]
    assert "gh secret set STACKTOOL_TOKEN --env stacktool" in steps
    assert "gh variable set STACKTOOL_SOURCE --env stacktool" in steps


def test_without_environments_it_says_what_that_exposes(ann, origin):
    origin.settings.free_plan = True

    result = ann.run("bot", "init", "--json").json

    assert "whoever can push a branch can read STACKTOOL_TOKEN" in " ".join(result["warnings"])
    assert "Store it: `gh secret set STACKTOOL_TOKEN`." in result["steps"]
    assert "--env" not in " ".join(result["steps"])


def test_the_starter_files_make_a_bot_whose_timer_runs_only_while_a_request_waits(
    bot, clone, sandbox, origin, tmp_path
):
    origin.commit("main", "cat", {POLICY: None})
    ann = clone("ann")
    ann.run("bot", "init")
    origin.commit("main", "ann", {POLICY: (ann.path / POLICY).read_text()})
    timer = origin.add_workflow("stacktool-timer", on=["schedule"])
    job = yaml.safe_load((ann.path / WORKFLOW).read_text())["jobs"]["tick"]
    _, tick, switch = job["steps"]
    (tmp_path / "stacktool").symlink_to(sys.prefix)
    env = {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": str(tmp_path / "output")}
    env |= {"GITHUB_SERVER_URL": sandbox.url, "GITHUB_API_URL": f"{sandbox.url}/api/v3"}
    env |= {"GITHUB_REPOSITORY": origin.full_name, **bot.env}

    def run(step, **more):
        command = ["bash", "-ec", step["run"]]
        subprocess.run(command, env=os.environ | env | more, cwd=tmp_path, check=True)

    def is_timer_on_after(status):
        run(switch, STATUS=status, TOKEN=origin.actions_token(job["permissions"]))
        return not timer.disabled

    def status_of_tick():
        run(tick)
        return (tmp_path / "output").read_text().split()[-1].removeprefix("status=")

    # The job of a repository that is not set up yet fails before its tick.
    assert switch["if"] == "always()" and not is_timer_on_after("")
    bot.ask(bot.pull_request("A"))
    origin.commit("a", "ann", {"A.txt": "other\n"})
    sandbox.clock.advance(2)
    bot.ask(1)

    assert is_timer_on_after(status_of_tick())
    assert "The patch has changed since cat approved" in bot.reply(1)
    assert is_timer_on_after("1")

    bot.approve(1)
    assert not is_timer_on_after(status_of_tick())
    assert origin.pulls[1].state == "merged" and not is_timer_on_after("0")


def test_it_keeps_what_is_there_and_warns_of_rules_that_stop_the_batch(ann, origin):
    origin.add_ruleset("main", pull_request=True, bypass=["ann"])
    assert "ann may bypass" in ann.run("bot", "init", "--batch", "--dry-run").stderr
    origin.add_ruleset("main", pull_request=True)
    assert not (ann.path / ".github").exists()

    warnings = ann.run("bot", "init", "--batch").stderr
    assert "The rules of main forbid a push" in warnings
    assert "No check is required" in warnings
    ann.write({POLICY: "# Ours\n", WORKFLOW: "# Ours\n"})
    assert "`--force` replaces it" in ann.run("bot", "init").stderr
    assert ann.run("bot", "init", "--force", "--json").json["files"] == [
        {"path": POLICY, "action": "kept"},
        {"path": WORKFLOW, "action": "written"},
        {"path": RELAY, "action": "kept"},
        {"path": TIMER, "action": "kept"},
    ]


def test_a_source_is_never_a_name_an_expression_or_a_secret(ann):
    others = ("git+https://me:pw@127.0.0.1/x", "git+ssh://git@127.0.0.1/x")
    for source in ("stacktool", "https://x/${{ secrets.X }}", *others):
        ann.run("bot", "init", "--source", source, status=2)
    assert not (ann.path / ".github").exists()


def test_a_source_must_be_readable_without_credentials(ann, tmp_path):
    with Sandbox(tmp_path / "host", tls=True) as host:
        public, private = host.add_repository("acme/public"), host.add_repository("acme/private")
        public.settings.private, private.settings.private = False, True
        ann.env |= trusting(host)

        for url in (private.clone_url, f"{host.url}/acme/mistyped"):
            run = ann.run("bot", "init", "--source", f"git+{url}@main", status=2)
            assert "could not fetch" in run.stderr
        run = ann.run("bot", "init", "--source", f"git+{public.clone_url}@main")

    assert "can fetch" not in run.stderr
    assert "can fetch" in ann.run("bot", "init", "--source", SOURCE).stderr


def starts_a_runner(job, name, event):
    """Evaluates the job's `if`, in the part of Actions' language that the starter uses."""

    def look_up(path):
        value = {"event_name": name, "event": event, "ref_name": "main"}
        for key in path.replace(".*", "").split("."):
            value = (
                [one[key] for one in value] if isinstance(value, list) else (value or {}).get(key)
            )
        return value

    code = re.sub(r"github\.([\w.*]+)", r'look_up("\1")', " ".join(job["if"].split()))
    code = re.sub(r"!(?=\w)", "not ", code.replace("&&", "and").replace("||", "or"))
    names = {"contains": lambda whole, part: part in (whole or ()), "startsWith": str.startswith}
    return bool(eval(code, {"look_up": look_up, **names}))


def comment(body, is_pull=True):
    return "issue_comment", {"issue": {"pull_request": is_pull}, "comment": {"body": body}}


def run_of(name, cause, action):
    return "workflow_run", {"action": action, "workflow_run": {"name": name, "event": cause}}


def test_only_events_that_can_be_news_cost_minutes(ann):
    ann.write({POLICY: '[bot]\nname = "robo"\nfreeze_label = "ice"\n'})
    said = ann.run("bot", "init").output
    workflow, relay = (yaml.safe_load((ann.path / path).read_text()) for path in (WORKFLOW, RELAY))
    job = workflow["jobs"]["tick"]
    news = [
        comment("Thanks!\n@robo merge"),
        run_of("CI", "pull_request", "requested"),
        run_of("CI", "push", "completed"),
        run_of("stacktool wake-up", "pull_request_review", "completed"),
        run_of("stacktool wake-up", "pull_request", "completed"),
        run_of("stacktool timer", "schedule", "completed"),
        ("status", {"state": "failure"}),
        ("issues", {"issue": {"labels": [{"name": "ice"}]}}),
        ("issues", {"issue": {"labels": []}, "label": {"name": "ice"}}),
        ("schedule", {}),
        ("workflow_dispatch", {"repository": {"default_branch": "main"}}),
    ]
    noise = [
        comment("Looks good"),
        comment("@robo merge", is_pull=False),
        comment("<!-- stacktool:reply 1 -->\nTry `@robo help`."),
        run_of("CI", "schedule", "completed"),
        run_of("stacktool wake-up", "pull_request", "requested"),
        run_of("stacktool timer", "schedule", "requested"),
        ("status", {"state": "pending"}),
        ("workflow_dispatch", {"repository": {"default_branch": "another"}}),
        ("issues", {"issue": {"labels": [{"name": "bug"}]}}),
    ]

    assert [event for event in news if not starts_a_runner(job, *event)] == []
    assert [event for event in noise if starts_a_runner(job, *event)] == []
    assert not starts_a_runner(relay["jobs"]["skipped"], "pull_request_review", {})
    assert "labeled" in relay[True]["pull_request"]["types"]
    timer = yaml.safe_load((ann.path / TIMER).read_text())
    assert not starts_a_runner(timer["jobs"]["skipped"], "schedule", {})
    assert timer[True] == {"schedule": [{"cron": "7-57/10 * * * *"}]}
    assert "concurrency" in job and "concurrency" not in workflow
    hours = int(re.fullmatch(r"\d+ \*/(\d+) \* \* \*", workflow[True]["schedule"][0]["cron"])[1])
    assert 31 * 24 // hours < 100 and f"{31 * 24 // hours} minutes" in said
