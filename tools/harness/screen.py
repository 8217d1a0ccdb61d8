"""`stacktool ui` at 80×24, with Textual's pilot at the keys."""

import asyncio
import contextlib
import io
import os
from unittest import mock

from rich.console import Console

from stacktool.cli.main import main
from stacktool.cli.ui.screen import StackApp
from tools.harness.developer import Run
from tools.harness.promises import keeping_promises


class _Tty(io.StringIO):
    encoding = "utf-8"

    def __init__(self, answers):
        super().__init__()
        self.answers = list(answers)

    def isatty(self):
        return True

    def readline(self):
        return f"{self.answers.pop(0)}\n"


def drawn(app):
    """A console that has recorded the screen. Textual itself only exports it in rich's frame."""
    width, height = app.size
    console = Console(
        width=width, height=height, file=io.StringIO(), record=True, color_system="truecolor"
    )
    console.print(app.screen._compositor.render_update(full=True, simplify=True))
    return console


def use_ui(developer, *steps, answers=(), status=0, size=(80, 24)):
    """Each step is keys with spaces between, or a function of the app.

    `answers` are typed while the screen is away. The run's `screens` has the text that each step
    began with, and then the last.
    """
    todo, screens, failures = [*steps, "q"], [], []
    tty, real_run = _Tty(answers), StackApp.run

    async def drive(pilot):
        app = pilot.app
        try:
            while app.state.reviews.is_reading:
                await asyncio.sleep(0.02)
            app.redraw()
            while not app._exit:
                await pilot.pause()
                screens.append(drawn(app).export_text())
                step = todo.pop(0)
                step(app) if callable(step) else await pilot.press(*step.split())
        except Exception as error:
            failures.append(error)
            app.exit()

    def run(app):
        return real_run(app, headless=True, size=size, auto_pilot=drive)

    with keeping_promises(developer, ["ui"]) as finished:
        with (
            contextlib.chdir(developer.path),
            mock.patch.dict(os.environ, {"TERM": "dumb", **developer.env}),
            mock.patch.multiple("sys", stdin=tty, stdout=tty, stderr=tty),
            mock.patch.object(StackApp, "run", run),
        ):
            try:
                main(["ui"])
            except SystemExit as end:
                result = Run(end.code or 0, tty.getvalue(), "")
        assert not failures, (failures, screens[-1:])
        assert result.status == status and not tty.answers, result.output
        finished(result)
    result.screens = screens
    return result
