"""The scenes of the demo."""

import os
import subprocess
from collections.abc import Mapping

from stacktool.cli.demo.stage import Stage
from stacktool.cli.terminal import Span
from stacktool.sandbox import Annotation, Outcome

_GREET = 'def greet(name):\n    return f"Hello, {name}!"\n'
_MAIN = "import sys\n\nfrom greet import greet\n\nprint(greet(sys.argv[1]))\n"
_TO_TRY = {
    "stacktool ui": "see the stack, and reshape it",
    "stacktool comments": "read the review, and answer with `reply`",
    "stacktool apply --all": "take the suggested edit",
    "stacktool checks --log": "see why a check fails",
    "stacktool absorb -a": "put your edits into their commits",
    "stacktool run -- ls main.py": "find the first change where a command fails",
    "stacktool submit --rerequest": "update the pull requests",
    "stacktool land": "merge them, once the checks pass",
}


def submit_and_land(stage: Stage) -> None:
    """Play the default demo: submit three commits, amend one, and land the stack."""
    submit_three(stage)

    pull = stage.origin.pulls[2]
    stage.narrate(
        f"Each pull request shows its own commit, and where it stands. This is {pull.url}"
    )
    stage.quote(f"{pull.title}\n\n{pull.body}")

    stage.narrate("A reviewer asks for a default name. Ann edits main.py, in the middle commit.")
    stage.write("main.py", _MAIN.replace("sys.argv[1]", '" ".join(sys.argv[1:]) or "world"'))
    stage.type("git commit --quiet --fixup HEAD~1")
    stage.type("git -c sequence.editor=: rebase --quiet --interactive --autosquash origin/main")
    stage.type("stacktool submit -m 'Greet the world by default'")

    stage.narrate("Bob approves all three, and Ann lands the stack.")
    for number in stage.origin.pulls:
        stage.origin.review(number, "bob")
    stage.type("stacktool land")

    stage.narrate("Trunk has one clean commit for each pull request.")
    stage.git("fetch")
    stage.type("git log --oneline --no-decorate origin/main")
    stage.type("git log -1 --format=%B origin/main~1")
    stage.say("Run `stacktool demo --shell` to try it yourself.")


def playground(stage: Stage) -> None:
    """Set up a reviewed stack with a failing check, and open a shell in its clone."""
    leave_a_reviewed_stack(stage)
    stage.narrate("Your turn. The URLs open in a browser. `exit` throws all of this away.")
    for command, what in _TO_TRY.items():
        stage.say([Span(f"  {command}".ljust(max(map(len, _TO_TRY)) + 4), "cyan"), what])
    shell = os.environ.get("SHELL") or os.environ.get("COMSPEC") or "sh"
    subprocess.run([shell], cwd=stage.path, env=stage.env, check=False)


def leave_a_reviewed_stack(stage: Stage) -> None:
    """Submit three commits, which get a review and a failing check. The tutorial starts here."""
    stage.origin.add_workflow("test", verdict=_test, delay=0)
    submit_three(stage)
    _review(stage)


def _test(files: Mapping[str, str]) -> Outcome:
    """Play the demo's CI, which fails while `main.py` needs a name as its argument."""
    lines = files.get("main.py", "").split("\n")
    failing = [
        at for at, line in enumerate(lines, 1) if line.startswith("print(greet(sys.argv[1]))")
    ]
    if not failing:
        return Outcome("success")
    problem = "IndexError: list index out of range"
    log = f'Traceback (most recent call last):\n  File "main.py", line {failing[0]}\n{problem}'
    return Outcome(
        "failure", "No name given", None, [Annotation("main.py", problem, failing[0])], log
    )


def _review(stage: Stage) -> None:
    """Have Bob review the demo's stack with a suggestion and a question."""
    stage.narrate("Bob has a suggestion and a question, and a check has failed.")
    friendlier = 'Friendlier:\n```suggestion\n    return f"Hello there, {name}!"\n```'
    stage.origin.start_thread(1, "bob", "greet.py", friendlier, line=2)
    stage.origin.start_thread(2, "bob", "main.py", "What if no name is given?", line=5)
    stage.origin.review(2, "bob", "COMMENTED", "Nearly there.")
    stage.type("stacktool status")


def submit_three(stage: Stage) -> None:
    """Make three commits in the demo's clone, and submit them."""
    stage.commit("Add a greeting\n\nThe wording lives in one place.", "greet.py", _GREET)
    stage.commit("Add a command line\n\nIt greets the name that it is given.", "main.py", _MAIN)
    stage.commit("Explain how to run it", "USAGE.md", "Run `python main.py NAME`.\n")
    stage.narrate(f"Ann has three commits on top of main. {stage.sandbox.url} plays GitHub.")
    stage.type("git log --oneline --no-decorate origin/main..")
    stage.type("stacktool submit")
