"""`stacktool demo`: the real commands, in a scratch repository, against the sandbox."""

from importlib.util import find_spec
from typing import Annotated

from typer import Option

from stacktool.cli.command import READING, command
from stacktool.cli.invocation import Invocation
from stacktool.errors import UsageError


@command(READING)
def demo(
    invocation: Invocation,
    shell: Annotated[
        bool, Option("--shell", help="Open a shell in the scratch repository, to try things.")
    ] = False,
    bot: Annotated[
        bool, Option("--bot", help="Watch the merge bot find the bad change in a batch.")
    ] = False,
) -> None:
    """Try it on a stand-in for GitHub. Nothing leaves this machine."""
    if bot and shell:
        raise UsageError("--bot and --shell do not go together", hint="Give one of them.")
    if not all(map(find_spec, ("graphql", "starlette", "uvicorn", "jwt"))):
        raise UsageError(
            "the demo needs the `sandbox` extra, which is not installed",
            hint='In a clone of stacktool, run `pip install ".[sandbox]"` or `make demo`.',
        )
    from stacktool.cli.demo import bot_tour, tour
    from stacktool.cli.demo.stage import open_stage

    scene = bot_tour.bisect_and_land if bot else tour.submit_and_land
    with open_stage(invocation.terminal, on_stderr=invocation.as_json) as stage:
        (tour.playground if shell else scene)(stage)
