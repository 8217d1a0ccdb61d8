"""After random edits, rebases and renames, a thread's `path:line` still holds the commented line.

The model gives every line an identity. Some lines have a text of their own, and must be found for
as long as they exist. The others repeat, as braces and blank lines do, and may only never be shown
at a place that holds another text.
"""

import itertools
import os
import random

import pytest

from tools.harness.reviewing import threads

SEEDS = int(os.environ.get("STACKTOOL_TEST_THREAD_SEEDS", 3))
TITLES = ("A", "B", "C")


class Story:
    def __init__(self, developer, origin, seed):
        self.ann, self.origin, self.dice = developer, origin, random.Random(seed)
        self.counter, self.commented = itertools.count(), {}

    def line(self):
        number = next(self.counter)
        return (
            self.dice.choice(["}", ""])
            if self.dice.random() < 0.2
            else f"statement number {number};"
        )

    def text(self, count):
        return "".join(f"{self.line()}\n" for _ in range(count))

    def files(self):
        return {path.name: path.read_text().split("\n")[:-1] for path in self.ann.path.glob("*.c")}

    def edited(self, lines, low, high):
        """One insertion, deletion or replacement, within a part of the file."""
        at = self.dice.randrange(int(len(lines) * low), int(len(lines) * high))
        new = [self.line() for _ in range(self.dice.randrange(4))]
        return "".join(
            f"{line}\n" for line in [*lines[:at], *new, *lines[at + self.dice.randrange(3) :]]
        )

    def begin(self):
        self.origin.commit("main", "bob", {"shared.c": self.text(60)})
        self.ann.rebase()
        shared = self.files()["shared.c"]
        shared[45:45] = self.text(8).split("\n")[:-1]
        self.ann.commit("A", {"a.c": self.text(40), "shared.c": "".join(f"{x}\n" for x in shared)})
        self.ann.commit("B", {"b.c": self.text(40)})
        self.ann.commit("C", {"c.c": self.text(40)})

    def comment(self):
        self.ann.run("submit")
        for pull in list(self.origin.pulls.values())[:3]:
            old, new = (self.origin.files(sha) for sha in (pull.merge_base, pull.head_sha))
            added = [
                (path, number, text)
                for path in pull.changed_paths
                for number, text in enumerate(new.get(path, "").split("\n")[:-1], 1)
                if path not in old or text not in old[path].split("\n")
            ]
            for path, number, text in self.dice.sample(added, 8):
                body = f"Thread {len(self.commented)}"
                self.origin.start_thread(pull.number, "bob", path, body, line=number)
                self.commented[body] = text

    def on_a_commit(self, change):
        """Changes one commit's own file. Those above are replayed, and follow a rename."""
        title = self.dice.choice(TITLES)
        sha, tip = self.ann.sha(title), self.ann.git("rev-parse", "HEAD")
        self.ann.git("reset", "-q", "--hard", sha)
        name = next(name for name in self.files() if name.startswith(title.lower()))
        change(name)
        self.ann.git("commit", "-q", "--amend", "--no-edit", "--all")
        if sha != tip:
            self.ann.git("cherry-pick", f"{sha}..{tip}")

    def edit(self, name):
        (self.ann.path / name).write_text(self.edited(self.files()[name], 0, 1))

    def rename(self, name):
        self.ann.git("mv", name, f"{name[0]}{next(self.counter)}.c")

    def rebase(self):
        name, text = next(pair for pair in self.origin.files().items() if pair[0].endswith(".c"))
        new = self.dice.choice([name, f"shared{next(self.counter)}.c"])
        self.origin.commit(
            "main", "bob", {name: None, new: self.edited(text.split("\n")[:-1], 0, 0.4)}
        )
        self.ann.rebase()

    def step(self):
        match self.dice.choice(["edit", "edit", "edit", "rename", "rebase", "reorder", "comment"]):
            case "edit" | "rename" as kind:
                self.on_a_commit(getattr(self, kind))
            case "reorder":
                self.ann.reorder(*self.dice.sample(TITLES, 3))
            case kind:
                getattr(self, kind)()

    def finish(self):
        """Commits above the reviewed ones, and then edits that are not committed."""
        for is_committed in (True, True, False):
            for change in (self.rename, self.edit, self.edit):
                change(self.dice.choice(sorted(self.files())))
            if is_committed:
                self.ann.git("commit", "-qam", "Above")

    def check(self):
        files, shown = self.files(), threads(self.ann)
        assert shown.keys() == self.commented.keys()
        for body, text in self.commented.items():
            where = shown[body]["location"]
            if where["state"] == "present":
                assert files[where["path"]][where["line"] - 1] == text, (body, where)
            else:
                is_there = any(text in lines for lines in files.values())
                assert not (is_there and text.startswith("statement")), (body, where)
            assert [row["text"] for row in shown[body]["code"] if row["commented"]] == [text]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_threads_place_holds_the_commented_line(ann, origin, seed):
    story = Story(ann, origin, seed)
    story.begin()
    story.comment()
    for _ in range(3):
        for _ in range(4):
            story.step()
        story.check()
    story.finish()
    story.check()
