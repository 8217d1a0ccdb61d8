"""stacktool beside the real ghstack, in turn, on one sandbox, with a stack of ten changes."""

import os
from collections import defaultdict

from tools.bench.rig import STACKTOOL, median, open_rig
from tools.harness.ghstack import Ghstack

ROUNDS = int(os.environ.get("ROUNDS", 5))
TEN = [f"Change {number}" for number in range(1, 11)]
GOALS = {
    "first submit": 0.85,
    "no-op submit": 0.3,
    "amend one": 0.55,
    "rebase": 0.55,
    "land, push": 0.2,
    "land, merge": 0.9,
    "--help": 0.6,
}


def play(developer, run, landing):
    """One stack's life. `run` times a command of the tool under test."""
    origin = developer.origin
    developer.stack(*TEN)
    yield "first submit", run("submit")
    assert [pull.title for pull in origin.pulls.values()] == TEN
    yield "no-op submit", run("submit")
    developer.amend("Change 5")
    yield "amend one", run("submit")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    developer.rebase()
    yield "rebase", run("submit")
    name, flags = landing
    yield name, run("land", origin.pulls[10].url, *flags)
    assert developer.trunk_tree() == developer.tree()
    yield "--help", run("--help")


def measure():
    """Samples by tool and then by step."""
    samples = defaultdict(lambda: defaultdict(list))
    with open_rig() as rig:

        def take(tool, layout, landing):
            developer = rig.developer(rig.repository(), layout)
            program, env = STACKTOOL, os.environ | developer.env
            if tool == "ghstack":
                program, home = os.environ["STACKTOOL_TEST_GHSTACK"], rig.folder / "ghstack"
                env = Ghstack(program, rig.sandbox, "ann", developer.path, home).env
            steps = play(
                developer, lambda *a: rig.time([program, *a], developer.path, env), landing
            )
            for step, sample in steps:
                samples[tool][step].append(sample)

        for _ in range(ROUNDS):
            take("ghstack", "isolated", ("land", ()))
            for layout in ("chain", "isolated"):
                for method in ("push", "merge"):
                    take(layout, layout, (f"land, {method}", ("--method", method)))
    return samples


def ci_runs():
    """How many runs a landing starts, once each pull request has passed, by what trunk asks for."""
    found = {}
    with open_rig() as rig:
        for method, required in (("push", False), ("merge", False), ("merge", True)):
            origin = rig.repository()
            origin.add_workflow("test", delay=0)
            if required:
                origin.add_ruleset("main", checks=["test"])
            developer = rig.developer(origin)
            developer.stack(*TEN)
            rig.stacktool(developer, "submit")
            before = len(origin.runs)
            rig.stacktool(developer, "land", "--method", method, "--wait")
            found[method + ", required check" * required] = len(origin.runs) - before
    return found


def counts(samples):
    most = {key: max(getattr(s, key) for s in samples) for key in ("requests", "writes", "pushes")}
    return "/".join(map(str, [*most.values(), max(s.connections for s in samples)]))


if __name__ == "__main__":
    found = measure()
    print(f"Medians of {ROUNDS} rounds. Counts are requests/writes/pushes/git connections.")
    print(f"{'':13} {'goal':>4}  {'ghstack':21}  {'chain':27}  isolated")
    for step, goal in GOALS.items():
        peer = found["ghstack"][step.partition(",")[0]]
        cells = [f"{median(peer):5.2f} s {counts(peer):13}"]
        for ours in (found["chain"][step], found["isolated"][step]):
            share = median(ours) / median(peer)
            mark = " " if share <= goal else "!"
            cells.append(f"{median(ours):5.2f} s {share:.2f}{mark} {counts(ours):13}")
        print(f"{step:13} {goal:4}  {'  '.join(cells)}".rstrip())
    print(f"CI runs that a landing starts: {ci_runs()}")
