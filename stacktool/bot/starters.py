"""The files that `bot init` writes."""

import json
import re
from collections.abc import Sequence
from string import Template

SOURCE_VARIABLE = "STACKTOOL_SOURCE"
WORKFLOW_NAME = "stacktool bot"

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
$workflow_run  # The timer sweeps up what no event above reports, such as an approval.
  schedule:
    - cron: "3/10 * * * *"
  workflow_dispatch:

# GITHUB_TOKEN is not used: what it pushes would start no CI.
permissions: {}

# A run that GitHub drops from this group is not missed, since the next does all there is to do.
concurrency:
  group: stacktool-bot
  cancel-in-progress: false

jobs:
  tick:
    name: $name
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

_WORKFLOW_RUN = Template("""\
  # Name here each workflow whose checks the bot waits for. Escape * ? + ! [ and ].
  workflow_run:
    workflows: $names
    types: [requested, completed]
""")


def starter_policy(*, batch: bool) -> str:
    return _POLICY.substitute(queue="batch" if batch else "direct")


def starter_workflow(source: str | None, ci_workflows: Sequence[str]) -> str:
    # GitHub reads these names as globs, and runs nothing of a file with a bad one, like `C++`.
    patterns = [re.sub(r"[][*?+!\\]", r"\\\g<0>", name) for name in ci_workflows]
    # JSON is also YAML, and quotes whatever a name holds.
    names = json.dumps(patterns or ["CI"], ensure_ascii=False)
    return _WORKFLOW.substitute(
        name=WORKFLOW_NAME,
        variable=SOURCE_VARIABLE,
        source=json.dumps(source) if source else f"${{{{ vars.{SOURCE_VARIABLE} }}}}",
        workflow_run=_WORKFLOW_RUN.substitute(names=names),
    )
