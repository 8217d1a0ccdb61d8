"""The shortcut for merging trees must never disagree with git."""

import random
from contextlib import closing

from stacktool.git.repository import Repository
from stacktool.progress import Silent

PATHS = ["a", "a.txt", "a-b", "d/x", "d/y", "d/e/z", "d.c", "f/g", "h", "h/i", "new/x", "\u00e9"]
MODES = ["100644", "100755", "120000"]


def edited(files, rng):
    files = dict(files)
    for _ in range(rng.randint(1, 2)):
        path, other = rng.choice(PATHS), rng.choice(sorted(files))
        content = files.pop(other) if rng.random() < 0.5 and len(files) > 1 else None
        if content is None or rng.random() < 0.6:
            files = {p: c for p, c in files.items() if f"{p}/"[: len(path) + 1] != f"{path}/"}
            files = {p: c for p, c in files.items() if not path.startswith(f"{p}/")}
            files[path] = content or (rng.choice(MODES), f"{rng.random()}\n" * 5)
    return files


def test_it_agrees_with_merge_tree(ann):
    rng = random.Random(7)
    base = {path: ("100644", f"{path}\n" * 5) for path in PATHS[:9]}
    versions = [base, *(edited(base, rng) for _ in range(14))]
    script = "".join(
        f"commit refs/heads/v{n}\ncommitter A <a@example.com> 1 +0000\ndata 0\n"
        + "".join(f"M {mode} inline {p}\ndata <<.\n{text}.\n" for p, (mode, text) in files.items())
        for n, files in enumerate(versions)
    )
    ann.git("fast-import", "--quiet", stdin=script)
    root, *sides = ann.git("rev-parse", *(f"v{n}^{{tree}}" for n in range(len(versions)))).split()

    with closing(Repository(ann.path, Silent())) as repo:
        objects, pairs = repo.objects, [(a, b) for a in sides for b in sides if a < b]
        quick = {pair: objects.trees.merge_disjoint(root, *pair) for pair in pairs}
        taken = {pair: tree for pair, tree in quick.items() if tree}
        assert 10 < len(taken) < len(pairs) - 10
        assert taken == {pair: objects._merge(root, *pair) for pair in taken}
