"""What a person types into a review, and reads from `comments`."""

import shlex
import sys


def suggestion(*lines):
    return "\n".join(["```suggestion", *lines, "```"])


def typed(draft, below):
    """The draft with text below some of its lines, each named by how it ends."""
    lines = draft.split("\n")
    for end, text in below.items():
        at = next(at for at, line in enumerate(lines) if line.endswith(end))
        lines.insert(at + 1, text)
    return "\n".join(lines)


def will_type(developer, below, then=""):
    """Makes their editor a program that types so, and then runs the Python in `then`."""
    script = (
        "import pathlib, sys; path = pathlib.Path(sys.argv[1]); text = path.read_text()\n"
        f"for end, new in {below!r}.items():\n"
        "    text = text.replace(end + '\\n', f'{end}\\n{new}\\n', 1)\n"
        f"path.write_text(text)\n{then}"
    )
    developer.env["GIT_EDITOR"] = shlex.join([sys.executable, "-S", "-c", script])


def threads(developer, *args):
    """By the first line of their first comment."""
    changes = developer.run("comments", "--json", *args).json["changes"]
    return {t["comments"][0]["body"].partition("\n")[0]: t for c in changes for t in c["threads"]}


def place(thread):
    where = thread["location"]
    return f"{where['path']}:{where['line']}" if where["state"] == "present" else where["state"]
