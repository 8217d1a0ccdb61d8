"""The scenes of the demo."""

import os
import subprocess

from stacktool.cli.demo.stage import Stage

_GREET = 'def greet(name):\n    return f"Hello, {name}!"\n'
_MAIN = "import sys\n\nfrom greet import greet\n\nprint(greet(sys.argv[1]))\n"


def submit_and_land(stage: Stage) -> None:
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
    submit_three(stage)
    stage.narrate("Your turn. The URLs open in a browser. `exit` throws all of this away.")
    stage.say("Try `stacktool status`, edit and `stacktool submit`, and then `stacktool land`.")
    shell = os.environ.get("SHELL") or os.environ.get("COMSPEC") or "sh"
    subprocess.run([shell], cwd=stage.path, env=stage.env, check=False)


def submit_three(stage: Stage) -> None:
    stage.commit("Add a greeting\n\nThe wording lives in one place.", "greet.py", _GREET)
    stage.commit("Add a command line\n\nIt greets the name that it is given.", "main.py", _MAIN)
    stage.commit("Explain how to run it", "USAGE.md", "Run `python main.py NAME`.\n")
    stage.narrate(f"Ann has three commits on top of main. {stage.sandbox.url} plays GitHub.")
    stage.type("git log --oneline --no-decorate origin/main..")
    stage.type("stacktool submit")
