"""A week that begins with three approved pull requests from ordinary branches, on any forge.

`web` is as in `week.py`, and can also `open(login, head, base, title)`.
"""

from tools.harness.branch_pulls import push_branches
from tools.harness.looking import submitted


class WithGit:
    def __init__(self, developer):
        self.developer, self.titles = developer, developer.titles
        self.commit = developer.commit

    def fix(self, files):
        self.developer.write(files)
        self.developer.run("absorb")

    def move_top_down(self):
        self.developer.run("move", "HEAD", "--below", "HEAD~1")


class WithJj:
    def __init__(self, jj):
        self.jj, self.titles, self.commit = jj, jj.titles, jj.commit

    def fix(self, files):
        self.jj.write(files)
        self.jj("absorb")

    def move_top_down(self):
        self.jj("rebase", "-r", "@-", "--insert-before", "@--")


def play_the_week_of_switching(ann, author, web, hands):
    """`author` is Ann's old clone, in which she made the branches."""
    numbers = push_branches(
        author, lambda *pull: web.open("ann", *pull), "parser", "printer", "docs"
    )
    first, second, third = numbers
    for number in numbers:
        web.approve(number, "bob")

    # Monday: one command, and one more change.
    ann.run("import", third)
    hands.commit("Add tests")
    added = ann.run("submit", "--json").json["changes"][-1]["number"]

    # Tuesday: a suggestion, and a round of fixes.
    web.suggest(second, "bob", {"printer.txt": "printer\nprinter\nsuggested\n"})
    ann.run("submit", status=3)
    ann.run("pull")
    hands.fix({"parser.txt": "parser\nfixed\n"})
    assert submitted(ann) == ["updated", "rebased", "rebased", "rebased"]

    # Wednesday: the tests go below the docs, and Bob merges the bottom with the button.
    hands.move_top_down()
    ann.run("submit")
    web.merge(first, "bob")
    ann.run("sync", "--submit")
    assert hands.titles() == ["Add printer", "Add tests", "Add docs"]

    # Friday: the rest lands, each under the number that it always had.
    ann.run("land")
    ann.run("sync")
    assert hands.titles() == []
    author.git("fetch", "-q")
    assert author.git("log", "-4", "--reverse", "--format=%s", author.upstream).splitlines() == [
        f"Add parser (#{first})",
        f"Add printer (#{second})",
        f"Add tests (#{added})",
        f"Add docs (#{third})",
    ]
    assert (ann.path / "parser.txt").read_text() == "parser\nfixed\n"
    assert "suggested" in (ann.path / "printer.txt").read_text()
    assert web.states() == ["merged"] * 4
    assert not [name for name in web.branches() if name.startswith("gh/")]
