"""How `comments` compares with `status`, and how it grows with the threads."""

import os

from tools.bench.rig import median, open_rig
from tools.harness.looking import lines

ROUNDS = int(os.environ.get("ROUNDS", 5))
CHANGES, COUNTS = 10, (0, 200, 500, 1000, 2000)


def stack_with(rig, count):
    """Every thread has to be followed: its change was amended since, and then submitted."""
    origin = rig.repository()
    developer = rig.developer(origin)
    for number in range(1, CHANGES + 1):
        developer.commit(f"Change {number}", {f"{number}.txt": lines(300)})
    developer.run("submit")
    for at in range(count):
        number = 1 + at % CHANGES
        text = f"Thread {at}: could this line be simpler? It took me a while to follow."
        origin.start_thread(number, "bob", f"{number}.txt", text, line=1 + at // CHANGES)
    for number in range(1, CHANGES + 1):
        developer.amend(f"Change {number}", {f"{number}.txt": "A new top\n" + lines(300)})
    developer.run("submit")
    changes = developer.run("comments", "--json").json["changes"]
    places = [thread["location"]["line"] for change in changes for thread in change["threads"]]
    assert sorted(places) == [2 + at // CHANGES for at in range(count)]
    return developer


def measure():
    figures = {}
    with open_rig() as rig:
        for count in COUNTS:
            developer = stack_with(rig, count)
            pairs = [
                [rig.stacktool(developer, name) for name in ("status", "comments")]
                for _ in range(ROUNDS)
            ]
            figures[count] = list(zip(*pairs, strict=True))
    return figures


if __name__ == "__main__":
    figures = measure()
    empty = median(figures[0][1])
    print("threads   status  comments  ratio  requests  ms for each thread")
    for count, (status, comments) in figures.items():
        ours, theirs = median(comments), median(status)
        each = f"{1000 * (ours - empty) / count:.2f}" if count else ""
        times = f"{theirs:6.2f} s {ours:7.2f} s {ours / theirs:6.2f}"
        print(f"{count:7} {times} {comments[0].requests:9} {each:>8}")
    print("Goals: a ratio of 1.5 at most with 200, and no more time for each thread with 2,000.")
