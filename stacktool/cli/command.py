"""The decorator that makes a function into a command of the command line.

A command's function takes an `Invocation` and its own arguments, and returns its result. The
decorator adds the flags that commands share, and prints that result or an error, as text or JSON.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Annotated, Any, Concatenate, Generic, ParamSpec, TypeVar

from typer import Option

from stacktool.cli.invocation import Invocation

_SHARED_FLAGS = {
    "no_verify": Option("--no-verify", help="Skip the hooks."),
    "dry_run": Option("--dry-run", "-n", help="Show the plan, and write nothing."),
    "as_json": Option("--json", help="Print one JSON document, also for an error."),
    "yes": Option("--yes", "-y", help="Do not ask before going ahead."),
    "verbose": Option("--verbose", "-v", help="Show each request and git command."),
}
"""Each flag, by the field of `Invocation` that it sets."""

READING = ("as_json", "verbose")
"""The shared flags of a command that changes nothing."""
WRITING = ("dry_run", "as_json", "yes", "verbose")
"""The shared flags of a command that changes the clone or the server."""
WRITING_WITH_HOOKS = ("no_verify", *WRITING)
"""The shared flags of a command that commits or pushes, and so runs the user's hooks."""

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Show = TypeVar("Show", bound=Callable[..., None])


class Command(Generic[Arguments, Result]):
    """A command's function, together with its shared flags and the function that shows it."""

    def __init__(
        self,
        function: Callable[Concatenate[Invocation, Arguments], Result],
        name: str,
        flags: Sequence[str],
        show: Callable[..., None],
    ) -> None:
        self.function, self.name = function, name
        self._flags, self._show = flags, show

    def shows(self, show: Show) -> Show:
        """Decorate the function that prints this command's result as text.

        That function takes the invocation and the result. Any keyword-only parameter of it is given
        the command's argument of the same name.
        """
        self._show = show
        return show

    def run(
        self, invocation: Invocation, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> None:
        """Run the command and print its result. If it fails, print why and raise `typer.Exit`."""
        call = inspect.signature(self.function).bind(invocation, *args, **kwargs)
        call.apply_defaults()
        wanted = {
            name: call.arguments[name]
            for name, parameter in inspect.signature(self._show).parameters.items()
            if parameter.kind is parameter.KEYWORD_ONLY and name in call.arguments
        }
        work = partial(self.function, invocation, *args, **kwargs)
        invocation.run(work, partial(self._show, invocation, **wanted))

    def for_typer(self) -> Callable[..., None]:
        """Return a function from whose signature typer reads the arguments and the shared flags."""

        @wraps(self.function)
        def callback(*args: Any, **kwargs: Any) -> None:
            flags = {name: kwargs.pop(name) for name in self._flags}
            self.run(Invocation(self.name, **flags), *args, **kwargs)

        _, *parameters = inspect.signature(self.function).parameters.values()
        parameters += map(_shared_flag, self._flags)
        callback.__dict__["__signature__"] = inspect.Signature(parameters)
        callback.__annotations__ = {one.name: one.annotation for one in parameters}
        return callback


def command(
    flags: Sequence[str],
    show: Callable[..., None] = lambda invocation, result: None,
    *,
    name: str | None = None,
) -> Callable[[Callable[Concatenate[Invocation, Arguments], Result]], Command[Arguments, Result]]:
    """Make a function into the command of its name, with its docstring as the help.

    `flags` are the shared flags that it takes. `show` prints its result, unless the command has a
    function of its own for that: see `Command.shows`. Its return type gives the schema of its JSON.
    """

    def decorate(
        function: Callable[Concatenate[Invocation, Arguments], Result],
    ) -> Command[Arguments, Result]:
        own_name = function.__name__.rstrip("_").replace("_", "-")
        return Command(function, name or own_name, flags, show)

    return decorate


def _shared_flag(name: str) -> inspect.Parameter:
    """The parameter by which a function declares that shared flag to typer."""
    annotation = Annotated[bool, _SHARED_FLAGS[name]]
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=False, annotation=annotation)
