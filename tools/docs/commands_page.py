"""commands.md: every command and flag, from the command line's own help."""

from typing import Any

from tools.docs.interface import command_line, commands

_HEADING = """\
<!-- Written by `make docs` from the command line's own help. Change that, and not this page. -->

# Commands and flags

`stacktool COMMAND --help` prints the same. See also [how to name a change, and the exit
statuses](README.md#naming-a-change), and what `--json` prints in [JSON](json.md).
"""


def commands_page() -> str:
    root = command_line()
    every = dict(commands(root))
    rows = {name: _rows(command) for name, command in every.items()}
    shared = [
        row
        for row in dict.fromkeys(row for some in rows.values() for row in some)
        if row.startswith("| `-") and sum(row in some for some in rows.values()) > len(rows) / 2
    ]
    index = " · ".join(f"[`{name}`](#{name.replace(' ', '-')})" for name in every)
    parts = [_HEADING, f"{index}\n", "Before any command:\n", _table(_rows(root))]
    parts += ["Most commands also take these:\n", _table(shared)]
    for name, command in every.items():
        arguments = [_usage(one) for one in command.params if one.param_type_name == "argument"]
        flags = [row.split("`")[1] for row in shared if row in rows[name]]
        usage = " ".join(["stacktool", name, *arguments, *(f"[{flag}]" for flag in flags)])
        parts += [f"## {name}\n", f"```\n{usage}\n```\n", f"{command.help.strip()}\n"]
        example = (command.epilog or "").removeprefix("Example: ")
        parts += [f"For example, `{example}`.\n"] if example.count(" ") > 1 else []
        if own := [row for row in rows[name] if row not in shared]:
            parts.append(_table(own))
    return "\n".join(parts)


def _usage(argument: Any) -> str:
    name = (argument.metavar or argument.name.upper()).removesuffix("...").strip("[]")
    return (name if argument.required else f"[{name}]") + "..." * (argument.nargs == -1)


def _rows(command: Any) -> list[str]:
    rows = []
    for one in command.params:
        if one.hidden:
            continue
        if one.param_type_name == "argument":
            names = f"`{_usage(one)}`"
        else:
            value = one.metavar or "|".join(getattr(one.type, "choices", ())) or "VALUE"
            first, *others = one.opts
            spellings = [first if one.is_flag else f"{first} {value}", *others]
            sides = (", ".join(f"`{flag}`" for flag in s) for s in (spellings, one.secondary_opts))
            names = " / ".join(filter(None, sides))
        text = one.help or ""
        if one.default and not isinstance(one.default, bool):
            text += f" By default, `{one.default}`."
        if one.envvar:
            text += f" Or set `{one.envvar}`."
        cells = (cell.replace("|", r"\|") for cell in (names, text))
        rows.append("| {} | {} |".format(*cells))
    return rows


def _table(rows: list[str]) -> str:
    return "\n".join(["| Argument | Means |", "|---|---|", *rows, ""])
