"""The text of the policy and of the Actions workflows that `bot init` writes."""

import json
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from string import Template

from stacktool.policy.bot_secret import (
    ENVIRONMENT,
    SECRET,
    SOURCE_VARIABLE,
)
from stacktool.policy.config import BotPolicy

WORKFLOW_NAME = "stacktool bot"
RELAY_NAME = "stacktool wake-up"
TIMER_NAME = "stacktool timer"
TIMER_FILE = "stacktool-timer.yml"
WORKFLOW_PATH = ".github/workflows/stacktool.yml"
RELAY_PATH = ".github/workflows/stacktool-wake-up.yml"
TIMER_PATH = f".github/workflows/{TIMER_FILE}"
TIMER_HOURS = 8
IDLE_RUNS = 31 * 24 // TIMER_HOURS
"""How often an idle bot is started in a month. GitHub bills each run as a minute at least."""
_PINS = Path(__file__).with_name("pins.txt")
"""The versions of all that it takes to build and run stacktool, as the tests have them."""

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
# Putting this label on a pull request does what the command `merge` does.
# merge_label = "merge"
# An open issue with this label holds the queue.
freeze_label = "merge freeze"
""")

_WORKFLOW = Template("""\
# The merge bot. An event only wakes it: it reads what to do from GitHub's API.
#
# Never add a checkout here: this job holds a token that can write. Nor add a pull_request trigger
# of any kind: the job would become a check on the pull request, and the bot would wait for itself.
# Each event below runs on the default branch, which alone may use the job's environment. A review
# runs on its pull request's ref, so it comes by way of the wake-up workflow, which has no secret.
name: $name

on:
  issue_comment:
    types: [created]
  status:
  check_suite:
    types: [completed]
  issues:
    types: [closed, unlabeled]
  # `queue resume` deletes a branch.
  delete:
  # Name here each workflow whose checks the bot waits for. Escape * ? + ! [ and ].
  workflow_run:
    workflows: $names
    types: [requested, completed]
  # This schedule is only a net, for an event that was lost and for the chores.
  schedule:
    - cron: "3 */$hours * * *"
  workflow_dispatch:

# GITHUB_TOKEN only switches the timer workflow: what it pushes would start no CI.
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
      (github.event_name != 'delete' || github.event.ref == 'stacktool/paused') &&
      (github.event_name != 'workflow_dispatch' ||
        github.ref_name == github.event.repository.default_branch) &&
      (github.event_name != 'status' || github.event.state != 'pending') &&
      (github.event_name != 'issues' || github.event.label.name == $freeze ||
        contains(github.event.issue.labels.*.name, $freeze)) &&
      (github.event_name != 'workflow_run' ||
        (github.event.workflow_run.event != 'schedule' ||
          github.event.workflow_run.name == '$timer') &&
        (github.event.action == 'completed' ||
          github.event.workflow_run.event == 'pull_request' &&
          github.event.workflow_run.name != '$relay'))
    # A job that GitHub drops from this group is not missed, since the next does all there is to do.
    # The group is the job's and not the workflow's, or a skipped run could push a real one out.
    concurrency:
      group: stacktool-bot
      cancel-in-progress: false
    # It holds the token. Limit it to the default branch, or any branch's workflow can read that.
    environment: $environment
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      actions: write
    steps:
      - name: Install stacktool
        env:
          SOURCE: $source
          # Fixed versions, so that nobody else's release can change or break the bot. When you
          # upgrade stacktool, `stacktool bot init --force` writes the versions that go with it.
          PINS: |
$pins
        run: |
          cd "$$RUNNER_TEMP"
          python3 -m venv stacktool
          echo "$$PINS" >pins.txt
          stacktool/bin/pip install --quiet --constraint pins.txt hatchling
          stacktool/bin/pip install --quiet --constraint pins.txt --no-build-isolation \\
            "$${SOURCE:?Set the variable $variable}"
      - name: Tick
        id: tick
        env:
          STACKTOOL_TOKEN: $${{ secrets.$secret }}
        # Status 4 means that a request is waiting, which is no failure.
        run: |
          "$$RUNNER_TEMP/stacktool/bin/stacktool" bot run \\
            --repo "$$GITHUB_SERVER_URL/$$GITHUB_REPOSITORY" && status=0 || status=$$?
          echo "status=$$status" >>"$$GITHUB_OUTPUT"
          [ "$$status" -eq 4 ] || exit "$$status"
      # The timer runs while a request waits (4), or a fault is to be tried again (1). Anything
      # else switches it off, so that a job which cannot run the bot uses up no minutes.
      - name: Switch the timer
        if: always()
        env:
          STATUS: $${{ steps.tick.outputs.status }}
          TOKEN: $${{ github.token }}
        run: |
          timer="$$GITHUB_API_URL/repos/$$GITHUB_REPOSITORY/actions/workflows/$timer_file"
          api() { curl -fsS --retry 3 -H "Authorization: Bearer $$TOKEN" "$$@"; }
          workflow=$$(api "$$timer")
          case "$$STATUS $$workflow" in
            [14]*'"active"'*) ;;
            [14]*) api -X PUT "$$timer/enable" ;;
            *'"active"'*) api -X PUT "$$timer/disable" ;;
          esac
""")

# A workflow whose one job is skipped, and whose end starts the bot's.
_SIGNAL = Template("""\
name: $name

on:
$events

permissions: {}

jobs:
  skipped:
    name: $name
    if: github.event_name == 'never'
    runs-on: ubuntu-latest
    steps:
      - run: "true"
""")

STARTER_RELAY = """\
# Tells the merge bot of approvals and labels. It runs nothing, and so costs nothing: the bot's own
# workflow starts when this one ends, from trunk's file, and without becoming a check.
""" + _SIGNAL.substitute(
    name=RELAY_NAME,
    events="""\
  pull_request_review:
    types: [submitted, dismissed]
  pull_request:
    types: [labeled, unlabeled, ready_for_review, closed]""",
)

STARTER_TIMER = """\
# Wakes the merge bot every ten minutes, for what no event announces, such as the end of a freeze.
# The bot enables this workflow while a request waits, and disables it afterwards. It runs nothing:
# the bot's own workflow starts when this one ends.
""" + _SIGNAL.substitute(name=TIMER_NAME, events='  schedule:\n    - cron: "7-57/10 * * * *"')


def starter_policy(*, batch: bool) -> str:
    """Return the text of the policy file that `bot init` writes."""
    return _POLICY.substitute(queue="batch" if batch else "direct")


def starter_workflow(source: str | None, ci_workflows: Sequence[str], bot: BotPolicy) -> str:
    """Return the text of the Actions workflow that runs the bot.

    `source` is where pip installs stacktool from, and `ci_workflows` names the workflows whose runs
    wake the bot.
    """
    # GitHub reads these names as globs, and runs nothing of a file with a bad one, like `C++`.
    patterns = [re.sub(r"[][*?+!\\]", r"\\\g<0>", name) for name in ci_workflows]
    # JSON is also YAML, and quotes whatever a name holds.
    names = json.dumps([*(patterns or ["CI"]), RELAY_NAME, TIMER_NAME], ensure_ascii=False)
    return _WORKFLOW.substitute(
        name=WORKFLOW_NAME,
        environment=ENVIRONMENT,
        secret=SECRET,
        variable=SOURCE_VARIABLE,
        source=json.dumps(source) if source else f"${{{{ vars.{SOURCE_VARIABLE} }}}}",
        pins=textwrap.indent(_PINS.read_text(encoding="utf-8").strip(), " " * 12),
        names=names,
        hours=TIMER_HOURS,
        relay=RELAY_NAME,
        timer=TIMER_NAME,
        timer_file=TIMER_FILE,
        mention=_actions_string(f"@{bot.name}"),
        freeze=_actions_string(bot.freeze_label or "merge freeze"),
    )


def _actions_string(text: str) -> str:
    """Quote the text as a one-line string literal in an expression of GitHub Actions."""
    return "'" + " ".join(text.split()).replace("'", "''") + "'"
