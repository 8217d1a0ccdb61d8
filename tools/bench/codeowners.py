"""The time to read a CODEOWNERS file of 10,000 rules and find the owners of 3,000 files."""

import random
import time

from stacktool.policy.codeowners import CodeOwners

RULES = 10_000
FILES = 3_000

# Each shape of rule, and a file that it matches. Most cannot be found by a path's prefix.
SHAPES = [
    ("/services/team{t}/part{n}/", "services/team{t}/part{n}/src/main.py"),
    ("/libs/team{t}/module{n}.py", "libs/team{t}/module{n}.py"),
    ("/apps/*/feature{n}/*", "apps/team{t}/feature{n}/view.tsx"),
    ("/docs/**/topic{n}/*.md", "docs/en/team{t}/topic{n}/index.md"),
    ("vendor{n}/", "third_party/team{t}/vendor{n}/lib/build.sh"),
    ("*.format{n}", "assets/team{t}/picture.format{n}"),
    ("test_unit{n}_*.py", "tests/team{t}/test_unit{n}_edges.py"),
    ("**/*-widget{n}-*", "ui/team{t}/blue-widget{n}-large.css"),
]


def measure() -> float:
    """The seconds for both, best of three. Every answer is checked."""
    pairs = [[text.format(n=n, t=n % 50) for text in SHAPES[n % len(SHAPES)]] for n in range(RULES)]
    text = "".join(f"{pattern} @org/team{n}\n" for n, (pattern, _) in enumerate(pairs))
    expected = {pairs[n][1]: n + 1 for n in random.Random(0).sample(range(RULES), FILES)}
    times = []
    for _ in range(3):
        start = time.perf_counter()
        owned = CodeOwners(text).owned(expected)
        times.append(time.perf_counter() - start)
        if {path: rule.line for rule, paths in owned.items() for path in paths} != expected:
            raise AssertionError("a file was given to the wrong rule")
    return min(times)


if __name__ == "__main__":
    print(f"{RULES:,} rules against {FILES:,} files: {measure():.2f} s")
