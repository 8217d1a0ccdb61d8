"""The commands, and the entry point.

Start-up is most of what a quick command costs. So only the command that runs is loaded, and its
module imports typer and little else at the top, and its workflow only when it is called.
"""

import io
import sys
from importlib import import_module
from keyword import iskeyword
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from stacktool import __version__
from stacktool.cli.invocation import Invocation
from stacktool.errors import UsageError
from stacktool.git.environment import set_aside_repository_variables

JOBS = {
    "Send commits for review": {
        "submit": "--reviewer bob",
        "status": "--watch",
        "diff": "15 --since-review",
        "log": "15",
    },
    "Answer a review": {
        "comments": "--format quickfix",
        "reply": '15-3f9a -m "Done" --resolve',
        "resolve": "15-3f9a",
        "unresolve": "15-3f9a",
        "apply": "--all",
        "checks": "--log",
        "open": "15",
    },
    "Review someone else's stack": {"review": "15 --since-review", "inbox": ""},
    "Edit your stack": {
        "amend": "HEAD~1",
        "absorb": "--dry-run",
        "sync": "--submit",
        "pull": "",
        "unlink": "HEAD",
        "move": "HEAD --below 15",
        "fold": "HEAD~1",
        "drop": "15",
        "split": '15 docs/ -m "Document the cache"',
        "restack": "",
        "ui": "",
        "run": "--jobs 4 -- make test",
    },
    "Move around in it": {"down": "2", "up": "", "goto": "15", "top": "", "bottom": ""},
    "Go on, or go back": {"undo": "--list", "redo": "", "continue": "", "abort": ""},
    "Work on existing pull requests": {
        "import": "15",
        "checkout": "15",
        "cherry-pick": "15 --stack",
    },
    "Merge and clean up": {
        "land": "15 --wait",
        "queue": "--watch",
        "revert": '15 -m "It breaks the build"',
        "backport": "15 16 --onto release/2",
        "abandon": "15",
        "prune": "--dry-run",
    },
    "Set up": {"demo": "--shell", "doctor": "", "bot": "init"},
}
"""The groups of `--help`, with the arguments of an example for each command."""

COMMANDS = tuple(name for job in JOBS.values() for name in job)
"""Each is a module here, with a function of the same name or a group of commands as `app`."""

_SHARED_MODULES = {
    **dict.fromkeys(("up", "down", "top", "bottom", "goto"), "navigate"),
    **dict.fromkeys(("move", "fold", "drop", "restack"), "reshape"),
    **dict.fromkeys(("continue", "abort"), "conflicts"),
    "redo": "undo",
    "unresolve": "resolve",
}

_MEANT = {
    "ls": "`stacktool status` shows this stack, and `stacktool status --all` all of yours.",
    "merge": "`stacktool land` merges a pull request and those below it.",
    "push": "`stacktool submit` pushes the stack, and opens or updates its pull requests.",
    "rebase": "`stacktool sync` rebases onto trunk, and `stacktool move` reorders.",
    "create": "`git commit` makes a change, and `stacktool submit` opens its pull request.",
    "init": "A clone needs no set-up: `git commit`, and then `stacktool submit`. "
    "`stacktool doctor` checks your access, and `stacktool bot init` adds the merge bot.",
}


class _ByJob(TyperGroup):
    """The top command, which groups its help by job and answers other tools' command names.

    Its arguments are `Any` because typer keeps their types private.
    """

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name, self.commands[name].short_help) for name in names])
                formatter.write_text(_example(next(iter(names))))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in _MEANT:
            ctx.fail(f"No such command {args[0]!r}. {_MEANT[args[0]]}")
        return super().resolve_command(ctx, args)


def _example(name: str) -> str:
    arguments = next(job[name] for job in JOBS.values() if name in job)
    return f"Example: stacktool {name} {arguments}".rstrip()


def build_app(names: tuple[str, ...] = COMMANDS, *, only_listed: bool = False) -> typer.Typer:
    """Build the typer application with the commands `names`, importing only their modules.

    `only_listed` leaves out their flags, which are slow to read and which `--help` does not need.
    """
    app = typer.Typer(
        name="stacktool",
        help="Stacked pull requests: one for each commit, landed from the bottom up.",
        cls=_ByJob,
        callback=_options,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in names:
        identifier = name.replace("-", "_") + "_" * iskeyword(name)
        module = import_module(f"stacktool.cli.{_SHARED_MODULES.get(name, identifier)}")
        group = getattr(module, "app", None)
        command: Any = getattr(module, identifier, None)
        summary = group.info.help if group else (command.function.__doc__ or "").partition("\n")[0]
        if group and not only_listed:
            app.add_typer(group, name=name, short_help=summary, epilog=_example(name))
        else:
            register = app.command(name, short_help=summary, epilog=_example(name))
            register(command.for_typer() if command and not only_listed else lambda: None)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"stacktool {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", "-V", callback=_show_version, is_eager=True, help="Show the version."
        ),
    ] = False,
) -> None: ...


def main(args: list[str]) -> None:
    """Run the command that `args` name, and exit with its status."""
    set_aside_repository_variables()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A title may hold letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="replace")
    if args[:1] == ["help"]:
        args = [*args[1:], "--help"]
    names = (args[0],) if args and args[0] in COMMANDS else COMMANDS
    app = build_app(names, only_listed=args in (["--help"], ["-h"]))
    if "--json" not in args:
        app(args, prog_name="stacktool")
    try:
        sys.exit(app(args, prog_name="stacktool", standalone_mode=False))
    except typer.TyperException as mistake:
        # A script that asked for JSON gets it, even if its command line does not parse.
        command = " ".join(args[: 2 if args[0] == "bot" else 1])
        error = UsageError(mistake.format_message(), hint="Run `stacktool --help`.")
        Invocation(command, as_json=True).print_json(None, error)
        sys.exit(error.exit_status)
