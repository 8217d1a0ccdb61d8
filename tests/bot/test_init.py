"""`bot init`, and the workflow that it writes."""

import os
import subprocess
import sys

import pytest
import yaml

WORKFLOW = ".github/workflows/stacktool.yml"
POLICY = ".github/stacktool.toml"
SOURCE = "git+https://example.com/acme/stacktool@0123abc"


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

    subprocess.run([tools / "actionlint", WORKFLOW], cwd=ann.path, check=True)
    text = (ann.path / WORKFLOW).read_text()
    workflow = yaml.load(text, yaml.BaseLoader)
    assert workflow["on"]["workflow_run"]["workflows"] == [
        'Tests: "all"',
        ".github/workflows/b.yaml",
        r"C\+\+ \[fast\]",
    ]
    assert {"issue_comment", "schedule"} <= workflow["on"].keys()
    assert workflow["permissions"] == {}
    steps = workflow["jobs"]["tick"]["steps"]
    assert not any("uses" in step or "${{" in step["run"] for step in steps)
    assert "github.event" not in text
    assert steps[0]["env"]["SOURCE"] == (SOURCE if options else "${{ vars.STACKTOOL_SOURCE }}")


def test_the_starter_files_make_a_working_bot(bot, clone, sandbox, origin, tmp_path):
    origin.commit("main", "cat", {POLICY: None})
    ann = clone("ann")
    ann.run("bot", "init")
    origin.commit("main", "ann", {POLICY: (ann.path / POLICY).read_text()})
    step = yaml.safe_load((ann.path / WORKFLOW).read_text())["jobs"]["tick"]["steps"][-1]
    (tmp_path / "stacktool").symlink_to(sys.prefix)
    job = {"RUNNER_TEMP": str(tmp_path), "GITHUB_SERVER_URL": sandbox.url}
    job |= {"GITHUB_REPOSITORY": origin.full_name, **bot.env}
    bot.ask(bot.pull_request("A"))
    origin.commit("a", "ann", {"A.txt": "other\n"})
    sandbox.clock.advance(2)
    bot.ask(1)

    subprocess.run(["bash", "-ec", step["run"]], env=os.environ | job, cwd=tmp_path, check=True)

    assert "The patch has changed since cat approved" in bot.reply(1)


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
    ]


def test_a_source_is_never_a_name_an_expression_or_a_secret(ann):
    for source in ("stacktool", "https://x/${{ secrets.X }}", "git+https://me:pw@example.com/x"):
        ann.run("bot", "init", "--source", source, status=2)
    assert not (ann.path / ".github").exists()
