"""How time and memory grow with the stack, and with the repository."""

import base64
import os
import subprocess

from tools.bench.rig import median, open_rig

ROUNDS = int(os.environ.get("ROUNDS", 5))
FILES, COMMITS, BRANCHES = 100_000, 50_000, 10_000


def titles(count):
    return [f"Change {number}" for number in range(1, count + 1)]


def updates(rig, developer):
    """The median seconds of a no-op submit, and of one that amends the lowest change."""
    idle, amending = [], []
    for _ in range(ROUNDS):
        idle.append(rig.stacktool(developer, "submit"))
        developer.amend("Change 1")
        amending.append(rig.stacktool(developer, "submit"))
    return {"no-op submit": median(idle), "amend the bottom": median(amending)}


def stack_of(rig, count):
    developer = rig.developer(rig.repository())
    developer.stack(*titles(count))
    figures = {"first submit": rig.stacktool(developer, "submit", "--yes").seconds}
    figures |= updates(rig, developer)
    developer.amend("Change 1")
    megabytes = rig.megabytes(developer, "submit")
    megabytes = max(megabytes, rig.megabytes(developer, "land", "--dry-run"))
    figures["land, push"] = rig.stacktool(developer, "land", "--method", "push").seconds
    return figures, megabytes


def large_history():
    """A fast-import stream."""

    def commit(number, changes):
        who = f"A <a@example.com> {1_600_000_000 + number} +0000"
        return f"commit refs/heads/main\nmark :{number}\ncommitter {who}\ndata 2\nc\n{changes}\n"

    def path(number):
        return f"d{number % 50}/e{number // 50 % 50}/f{number}"

    yield "blob\nmark :9999999\ndata 2\nx\n"
    yield commit(1, "".join(f"M 644 :9999999 {path(number)}\n" for number in range(FILES)))
    for number in range(2, COMMITS + 1):
        yield commit(number, f"M 644 inline {path(number)}\ndata <<.\n{number}\n.\n")
    for number in range(BRANCHES):
        role = ("head", "orig", "base")[number % 3]
        branch = f"gh/user{number // 300}/{number // 3}/{role}"
        yield f"reset refs/heads/{branch}\nfrom :{COMMITS - number // 3}\n\n"


def large_repository(rig):
    origin = rig.repository(files={})
    git = ["git", "--git-dir", origin.path]
    script = "".join(large_history())
    subprocess.run([*git, "fast-import", "--quiet"], input=script, text=True, check=True)
    subprocess.run([*git, "pack-refs", "--all"], check=True)
    origin.reload()
    return origin


def plain_push(rig, developer):
    """What git itself needs to push as many new commits and refs as the amending submit does."""
    secret = base64.b64encode(f"ann:{developer.user.token}".encode()).decode()
    git = ["git", "-c", f"http.extraHeader=Authorization: Basic {secret}"]
    refs = [f"+HEAD~{number // 2}:refs/heads/plain/{number}" for number in range(20)]
    samples = []
    for _ in range(ROUNDS):
        developer.amend("Change 1")
        samples.append(rig.time([*git, "push", "--atomic", "origin", *refs], developer.path, None))
    return median(samples)


def in_repository(rig, origin):
    developer = rig.developer(origin)
    developer.stack(*titles(10))
    rig.stacktool(developer, "submit")
    return updates(rig, developer) | {"git's own push": plain_push(rig, developer)}


def measure():
    with open_rig() as rig:
        stacks = {count: stack_of(rig, count) for count in (10, 100)}
        return (
            stacks,
            in_repository(rig, rig.repository()),
            in_repository(rig, large_repository(rig)),
        )


if __name__ == "__main__":
    stacks, small, large = measure()
    (ten, _), (hundred, megabytes) = stacks[10], stacks[100]
    print(f"{'':18} 10 changes  100 changes  ratio (goal: 10 at most)")
    for step, seconds in ten.items():
        print(f"{step:18} {seconds:8.2f} s {hundred[step]:10.2f} s {hundred[step] / seconds:6.1f}")
    print(f"Peak memory at 100 changes: {megabytes:.0f} MB (goal: under 100)")
    print(f"\n{FILES:,} files, {COMMITS:,} commits, {BRANCHES:,} branches")
    print(f"{'':18}    small    large  ratio beyond git's push (goal: 1.5 at most)")
    extra = large["git's own push"] - small["git's own push"]
    for step in small:
        own = large[step] - (0 if step.startswith("no-op") else extra)
        print(f"{step:18} {small[step]:6.2f} s {large[step]:6.2f} s {own / small[step]:6.2f}")
