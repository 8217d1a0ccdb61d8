"""The files that `bot init` writes."""

import json
import re
from collections.abc import Sequence
from string import Template

from stacktool.policy.bot_config import BotPolicy

SOURCE_VARIABLE = "STACKTOOL_SOURCE"
WORKFLOW_NAME = "stacktool bot"
RELAY_NAME = "stacktool wake-up"
TIMER_HOURS = 8
IDLE_RUNS = 31 * 24 // TIMER_HOURS
"""In a month. GitHub bills each as a whole minute at least."""

_POLICY = Template("""\
# The team's policy for stacktool. It is always read from trunk.

[land]
# An approval counts only while the patch is the one that was approved.
approvals_cover = "same-patch"
# Checks that must pass, besides those in trunk's rules: whole names, or globs.
required_checks = []

[bot]
# Commands start with @stacktool.
name = "stacktool"
# "direct" lands each stack by itself. "batch" tests the waiting ones together, and pushes.
queue = "$queue"
# A request that has waited this long for its checks or approvals is given up.
timeout = "4h"
# An open issue with this label holds the queue.
freeze_label = "merge freeze"
""")

_WORKFLOW = Template("""\
# The merge bot. An event only wakes it: it reads what to do from GitHub's API.
#
# Never add a checkout here: this job holds a token that can write. Nor add a pull_request trigger
# of any kind: the job would become a check on the pull request, and the bot would wait for itself.
name: $name

on:
  issue_comment:
    types: [created]
  status:
  check_suite:
    types: [completed]
  issues:
    types: [closed, unlabeled]
  # Name here each workflow whose checks the bot waits for. Escape * ? + ! [ and ].
  workflow_run:
    workflows: $names
    types: [requested, completed]
  # The timer is only a net, for an event that was lost and for the chores.
  schedule:
    - cron: "3 */$hours * * *"
  workflow_dispatch:

# GITHUB_TOKEN is not used: what it pushes would start no CI.
permissions: {}

jobs:
  tick:
    name: $name
    # A job that is skipped gets no runner, and costs nothing. The bot's name and its freeze label
    # are those of the policy: change them in both files.
    if: >-
      (github.event_name != 'issue_comment' || github.event.issue.pull_request &&
        contains(github.event.comment.body, $mention) &&
        !startsWith(github.event.comment.body, '<!-- stacktool:')) &&
      (github.event_name != 'status' || github.event.state != 'pending') &&
      (github.event_name != 'issues' || github.event.label.name == $freeze ||
        contains(github.event.issue.labels.*.name, $freeze)) &&
      (github.event_name != 'workflow_run' || github.event.workflow_run.event != 'schedule' &&
        (github.event.action == 'completed' ||
          github.event.workflow_run.event == 'pull_request' &&
          github.event.workflow_run.name != '$relay'))
    # A job that GitHub drops from this group is not missed, since the next does all there is to do.
    # The group is the job's and not the workflow's, or a skipped run could push a real one out.
    concurrency:
      group: stacktool-bot
      cancel-in-progress: false
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - name: Install stacktool
        env:
          SOURCE: $source
        run: |
          python3 -m venv "$$RUNNER_TEMP/stacktool"
          "$$RUNNER_TEMP/stacktool/bin/pip" install --quiet "$${SOURCE:?Set the variable $variable}"
      - name: Tick
        env:
          STACKTOOL_TOKEN: $${{ secrets.STACKTOOL_TOKEN }}
        # Status 4 means that a request is waiting, which is no failure.
        run: |
          "$$RUNNER_TEMP/stacktool/bin/stacktool" bot run \\
            --repo "$$GITHUB_SERVER_URL/$$GITHUB_REPOSITORY" || [ $$? -eq 4 ]
""")

_RELAY = Template("""\
# Tells the merge bot of approvals and labels. It runs nothing, and so costs nothing: the bot's own
# workflow starts when this one ends, from trunk's file, and without becoming a check.
name: $relay

on:
  pull_request_review:
    types: [submitted, dismissed]
  pull_request:
    types: [labeled, unlabeled, ready_for_review, closed]

permissions: {}

jobs:
  skipped:
    name: $relay
    if: github.event_name == 'never'
    runs-on: ubuntu-latest
    steps:
      - run: "true"
""")


def starter_policy(*, batch: bool) -> str:
    return _POLICY.substitute(queue="batch" if batch else "direct")


def starter_workflow(source: str | None, ci_workflows: Sequence[str], bot: BotPolicy) -> str:
    # GitHub reads these names as globs, and runs nothing of a file with a bad one, like `C++`.
    patterns = [re.sub(r"[][*?+!\\]", r"\\\g<0>", name) for name in ci_workflows]
    # JSON is also YAML, and quotes whatever a name holds.
    names = json.dumps([*(patterns or ["CI"]), RELAY_NAME], ensure_ascii=False)
    return _WORKFLOW.substitute(
        name=WORKFLOW_NAME,
        variable=SOURCE_VARIABLE,
        source=json.dumps(source) if source else f"${{{{ vars.{SOURCE_VARIABLE} }}}}",
        names=names,
        hours=TIMER_HOURS,
        relay=RELAY_NAME,
        mention=_literal(f"@{bot.name}"),
        freeze=_literal(bot.freeze_label or "merge freeze"),
    )


def starter_relay() -> str:
    return _RELAY.substitute(relay=RELAY_NAME)


def _literal(text: str) -> str:
    """A string in an expression of Actions, on one line."""
    return "'" + " ".join(text.split()).replace("'", "''") + "'"
