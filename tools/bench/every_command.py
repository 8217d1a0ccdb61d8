"""Every command, on the sandbox and on a real Gitea, at a usual size and at ten times that.

A journey starts in a new repository and times some commands. It is run at the usual size, and then
once for each thing that those commands depend on, with ten times as many of that thing.

Arguments choose journeys or forges by name. `SEED` chooses the inputs.
"""

import compileall
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from stacktool.sandbox import Sandbox
from tools.bench.worlds import OnGitea, OnSandbox, World
from tools.harness.gitea import Server

ROOT = Path(__file__).parents[2]
SEED = int(os.environ.get("SEED", 1))
RELEASE = "3c1f168"
"""The journeys that are marked `against_release` also run with this commit's stacktool."""
JOURNEYS = {}


def journey(*dimensions, needs_forge=True, against_release=False):
    def register(function):
        JOURNEYS[function.__name__] = function, dimensions, needs_forge, against_release
        return function

    return register


def _changes(world):
    return [world.edited_file() | world.new_files() for _ in range(world.size.changes)]


def _extend(world, files):
    """Stages one more line in each of these files."""
    world.ann.write({path: text + world.text(1) for path, text in files.items()})


@journey("changes", "files")
def from_submit_to_land(world):
    ann, bob, count = world.ann, world.bob, world.size.changes
    ann.git("push", "-q", "origin", "main:release/1")
    changes = _changes(world)
    world.stack(ann, "work", changes)
    title = ann.git("log", "-1", "--format=%s")
    world.time("submit --yes", name="submit, first")
    world.time("submit", name="submit, nothing to do")
    _extend(world, changes[0])
    world.run("amend 1")
    world.time("submit", name="submit, bottom amended")
    for line in ("status", "status --offline", "diff --from 0", "checks", "open", "doctor"):
        world.time(line)
    world.time_until("ui", title, "ui")
    world.time(f"cherry-pick --stack {count}", bob, name="cherry-pick --stack")
    world.time(f"checkout {count} --branch theirs", bob, name="checkout")
    world.time("pull", bob)
    world.time(f"abandon {count} --drop --yes", name="abandon")
    world.time(f"land {count - 2} --method merge", name="land, all but the top")
    world.time("sync")
    world.time("prune --yes")
    world.time("backport 1 2 --onto release/1", name="backport, of two")
    world.time(f"revert {count - 3} -m Broken", name="revert, of two")


@journey("changes", "files", needs_forge=False)
def editing(world):
    ann, changes = world.ann, _changes(world)
    clash = next(iter(changes[-2]))
    changes[-1][clash] = changes[-2][clash] + world.text(1)
    world.stack(ann, "work", changes)
    world.run("submit --yes")
    for line in ("down", "up", "bottom", "goto 2", "top", "run true"):
        world.time(line)
    moved = next(iter(changes[1]))
    for line in ("move 1 --above 3", "fold 2", "drop 1", f"split 2 {moved} -m Half", "unlink"):
        world.time(line, name=line.split()[0])
        world.time("undo")
    world.time("redo")
    world.run("undo")
    _extend(world, changes[0])
    world.time("amend 1", name="amend")
    for files in changes[1:-2]:
        _extend(world, files)
    world.time("absorb")
    world.run("bottom")
    ann.commit("Inserted")
    world.time("restack")
    world.run("top")
    world.run("drop HEAD~", status=4)
    world.time("abort")
    world.run("drop HEAD~", status=4)
    ann.write({clash: world.text()})
    world.time("continue")


@journey("threads", "changes")
def reviewing(world):
    changes = [{f"new/{number}.txt": world.text(200)} for number in range(world.size.changes)]
    world.stack(world.ann, "work", changes)
    world.run("submit --yes")
    for index in range(world.size.threads):
        line, number = divmod(index, len(changes))
        text = f"```suggestion\n{world.text(1)}```"
        path = f"new/{number}.txt"
        world.forge.comment_on_line(world.origin, number + 1, path, 1 + 5 * line, text)
    world.time("comments")
    thread = json.loads(world.run("comments 1 --json"))["changes"][0]["threads"][0]["id"]
    world.time(f"reply {thread} -m Done", name="reply")
    # Gitea 1.25 cannot resolve a thread.
    for command in ("resolve", "unresolve") if world.forge.name == "sandbox" else ():
        world.time(f"{command} {thread}", name=command)
    world.time("apply --all")
    world.time("review 1 --print", world.bob, name="review --print")


@journey("branches", against_release=True)
def among_local_branches(world):
    """Each has a commit of its own on trunk's tip, and so needs nothing."""
    ann, count = world.ann, world.size.branches
    world.commit(ann, [(f"own-{n}", "origin/main", world.new_files()) for n in range(count)])
    world.stack(ann, "work", _changes(world))
    world.run("submit")
    world.time("status --all")
    world.time_until("ui", ann.git("log", "-1", "--format=%s"), "ui")
    world.time("sync --all")


@journey("pulls")
def among_pull_requests(world):
    """Bob has opened them, and Ann has reviewed a tenth."""
    names = [f"topic-{n}" for n in range(world.size.pulls)]
    world.commit(world.bob, [(name, "origin/main", world.new_files()) for name in names])
    world.bob.git("push", "-q", "origin", *names)
    numbers = [world.forge.open_pull(world.origin, "bob", name, "main") for name in names]
    for number in numbers[::10]:
        world.origin.review(number, "ann")
    world.stack(world.ann, "work", _changes(world))
    world.run("submit")
    world.time("inbox")
    world.time("status --all")


@journey("revisions")
def with_revisions(world):
    world.stack(world.bob, "topic", [world.new_files() for _ in range(world.size.revisions)])
    world.bob.git("push", "-q", "origin", "topic")
    world.time(f"log {world.forge.open_pull(world.origin, 'bob', 'topic', 'main')}", name="log")


@journey("imported", against_release=True)
def importing(world):
    names = [f"part-{n}" for n in range(world.size.imported)]
    pairs = list(zip(names, ["main", *names], strict=False))
    world.commit(
        world.ann, [(name, f"refs/heads/{base}", world.new_files()) for name, base in pairs]
    )
    world.ann.git("push", "-q", "origin", *names)
    numbers = [world.forge.open_pull(world.origin, "ann", *pair) for pair in pairs]
    world.time(f"import {numbers[-1]}", name="import")


@journey("megabytes", needs_forge=False)
def with_a_large_file(world):
    files = world.new_files()
    world.stack(
        world.ann, "work", [files | {"large.txt": world.text(20_400 * world.size.megabytes)}]
    )
    world.run("submit --reviewer bob")
    world.time("inbox", world.bob)
    world.time("review 1 --print", world.bob, name="review --print")
    world.time("log")
    world.time("split 1 --list", name="split --list")
    _extend(world, files)
    world.time("absorb")


@journey("changes")
def with_the_bot(world):
    ann, count, url = world.ann, world.size.changes, world.origin.clone_url
    policy = '[land]\napprovals = 0\nrequired_checks = ["test"]\n[bot]\nqueue = "batch"\n'
    world.commit(ann, [("rules", "origin/main", {".github/stacktool.toml": policy})])
    ann.git("push", "-q", "origin", "rules:main")
    world.stack(ann, "work", _changes(world))
    world.run("submit --yes")
    world.time("bot init --dry-run")
    (ann.path / "lcov.info").write_text("SF:a.py\nDA:1,1\nend_of_record\n")
    world.time("bot coverage lcov.info --sha origin/main", name="bot coverage")

    def pass_checks(prefix):
        for name, sha in world.origin.branches().items():
            if name.startswith(prefix) and not name.endswith("/orig"):
                world.origin.report_status(sha, "test", "success")

    pass_checks("gh/")
    world.origin.comment(count, "ann", "@stacktool merge")
    world.time("bot run", world.bob, status=4, name="bot run, starts a batch")
    world.time("queue")
    pass_checks("stacktool/queue/")
    world.time("bot run", world.bob, status=None, name="bot run, lands the batch")
    # A long stack takes several batches.
    while world.origin.open_pulls():
        pass_checks("stacktool/queue/")
        world.run("bot run", world.bob, status=None)
    world.run("bot run", world.bob)
    world.time("bot run", world.bob, name="bot run, nothing to do")
    serve = f"bot serve --repo {url} --port 0 --cache {ann.path.parent / 'cache'}"
    world.time_until(serve, '"tick"', "bot serve, until its first tick")


@journey(needs_forge=False)
def trying_it(world):
    world.time("demo")


def measure(name, forges, folder, release):
    """The costs of a journey's commands, by the title of each run."""
    play, dimensions, needs_forge, against_release = JOURNEYS[name]
    runs = {}
    for forge in (forge for forge in forges if needs_forge or forge.name == "sandbox"):
        runs[forge.name] = forge, forge.usual, ROOT
        for dimension in dimensions:
            count = 10 * getattr(forge.usual, dimension)
            size = replace(forge.usual, **{dimension: count})
            runs[f"{count:,} {dimension} on {forge.name}"] = forge, size, ROOT
            if against_release and forge.name == "sandbox":
                runs[f"the same, at {RELEASE}"] = forge, size, release
    for title, (forge, size, source) in runs.items():
        play(world := World(forge, size, SEED, folder, source))
        yield title, world.costs


def table(name, columns):
    rows = dict.fromkeys(row for costs in columns.values() for row in costs)
    lines = [[name.replace("_", " ").capitalize(), *columns], ["---"] * (len(columns) + 1)]
    for row in rows:
        command, comma, remark = row.partition(",")
        cells = (str(costs.get(row, "")) for costs in columns.values())
        lines.append([f"`{command}`{comma}{remark}", *cells])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main(names):
    with tempfile.TemporaryDirectory() as root:
        folder = Path(root)
        for part in ("release", "gitea"):
            (folder / part).mkdir()
        archive = subprocess.check_output(["git", "archive", RELEASE, "stacktool"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder / "release", check=True)
        for source in (ROOT, folder / "release"):
            compileall.compile_dir(source / "stacktool", quiet=1)
        os.environ.update(HOME=root, GIT_CONFIG_NOSYSTEM="1", NO_PROXY="127.0.0.1")
        (folder / ".gitconfig").write_text("[core]\nfsync = none\n[gc]\nauto = 0\n")
        gitea = Server(Path(os.environ["STACKTOOL_TEST_TOOLS"], "gitea"), folder / "gitea")
        with Sandbox(folder / "sandbox") as sandbox, gitea.running():
            both = [OnSandbox(sandbox), OnGitea(gitea)]
            forges = [forge for forge in both if forge.name in names] or both
            print(f"Seed {SEED}. Seconds/git processes/requests/GraphQL points/peak megabytes.\n")
            for name in [name for name in JOURNEYS if name in names] or JOURNEYS:
                columns = dict(measure(name, forges, folder, folder / "release"))
                print(table(name, columns), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
