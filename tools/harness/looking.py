"""What the tests of local rewrites look at."""


def actions(run):
    return [(change["title"], change["action"]) for change in run.json["changes"]]


def lines(count=12, **changed):
    """Numbered lines. `l3="x"` replaces the third, and `l3=None` removes it."""
    texts = (changed.get(f"l{number}", f"line {number}") for number in range(1, count + 1))
    return "".join(f"{text}\n" for text in texts if text is not None)


def everything(developer):
    """`HEAD`, the branches, the index and the files."""
    files = (path for path in developer.path.rglob("*") if ".git" not in path.parts)
    return (
        developer.git("status", "--porcelain=v2", "--branch", "--no-ahead-behind"),
        developer.git("for-each-ref", "refs/heads", "refs/stash"),
        {path: path.read_bytes() for path in files if path.is_file()},
    )


def show(developer, title, path):
    return developer.git("show", f"{developer.sha(title)}:{path}") + "\n"


def submitted(developer, *options):
    """Submits, and returns what that did to each change."""
    changes = developer.run("submit", "--json", *options).json["changes"]
    return ["edited" if change["edited"] else change["action"] for change in changes]
