"""The scene of `demo --bot`: three requests, one bad change, and a trunk that stays green."""

from collections.abc import Mapping

from stacktool.cli.demo.stage import Stage
from stacktool.cli.demo.tour import submit_three
from stacktool.errors import StacktoolError

_POLICY = '[land]\nrequired_checks = ["test"]\n\n[bot]\nqueue = "batch"\nreport = false\n'
_OTHERS = {
    "Add a farewell": {"farewell.py": "from greet import hello\n"},
    "Add a licence": {"LICENSE": "Do as you like.\n"},
}
_MAX_TICKS = 8


def bisect_and_land(stage: Stage) -> None:
    """Play the scene in which the bot finds the bad change in a batch, and lands the rest."""
    origin = stage.origin
    _set_up(stage)
    submit_three(stage)

    stage.narrate("Bob has two pull requests of his own. His #4 is green, but clashes with #1.")
    for index, (title, files) in enumerate(_OTHERS.items()):
        origin.commit(f"bob-{index}", "bob", files, title)
        stage.quote(f"#{origin.open_pull('bob', f'bob-{index}', title=title).number} {title}")
    for number, pull in origin.pulls.items():
        origin.review(number, "ann" if pull.author == "bob" else "bob")

    stage.narrate(
        "All five are approved. Ann comments on the top of her stack, and Bob on his two."
    )
    for number in (3, 4, 5):
        origin.comment(number, origin.pulls[number].author, "@stacktool merge")
        stage.quote(f"#{number} {origin.pulls[number].author}: @stacktool merge")

    stage.narrate("A comment or the end of a CI run wakes the bot, for one tick.")
    _tick_until_done(stage)

    for number in (3, 4):
        stage.narrate(f"The bot kept one comment current on #{number}. In the end it says:")
        stage.quote(origin.pulls[number].comments[-1].body)
    stage.narrate("Trunk only ever moved to a commit on which CI had passed.")
    stage.git("fetch")
    stage.type("git log --oneline --no-decorate origin/main")
    stage.say("Run `stacktool bot init` in a clone to set this up for your own repository.")


def _set_up(stage: Stage) -> None:
    """Give the demo's repository a merge bot with a batch queue, and a CI workflow."""
    origin = stage.origin
    origin.grant("mergebot", "write")
    origin.commit("main", "bob", {".github/stacktool.toml": _POLICY}, "Turn on the batch queue")
    origin.add_workflow("test", verdict=_passes, delay=0)
    queue = ["stacktool/queue/**"]
    origin.add_workflow("test", on=["push"], branches=queue, verdict=_passes, delay=0)
    stage.git("pull", "--ff-only", "origin", "main")


def _passes(files: Mapping[str, str]) -> bool:
    """Play the demo's CI, which fails only where the two clashing files are both present."""
    return not ("farewell.py" in files and "greet.py" in files)


def _tick_until_done(stage: Stage) -> None:
    """Run the bot again and again, until a run starts no more CI on a batch."""
    origin = stage.origin
    for _ in range(_MAX_TICKS):
        before = len(origin.runs)
        stage.type("stacktool bot run", expect=(0, 4), who="mergebot")
        trials = [run for run in origin.runs[before:] if run.event == "push"]
        if not trials:
            return
        for run in trials:
            outcome = "passes" if run.conclusion == "success" else "fails"
            stage.narrate(f"CI {outcome} on {run.branch}.")
    raise StacktoolError("the demo's queue did not empty", hint="Run the demo again.")
