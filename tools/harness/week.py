"""A week of review, from the first submit to the last deleted branch, on any forge.

`web` is what other people do in a browser, and what they see there:

    approve(number, login)          suggest(number, login, files)       merge(number, login)
    branches() -> names             states() -> each pull request's, by rising number
"""

from tools.harness.looking import lines, show, submitted


def play_the_week(ann, bob, new_clone, web, layout):
    # Monday: three changes go up for review.
    ann.commit("Add parser", {"parser.txt": lines()})
    ann.commit("Add printer", {"printer.txt": lines()})
    ann.commit("Add docs")
    first, second, third = (c["number"] for c in ann.run("submit", "--json").json["changes"])

    # Tuesday: Bob approves one, and commits a suggestion to the next.
    web.approve(first, "bob")
    web.suggest(second, "bob", {"printer.txt": lines(l2="suggested")})
    assert ann.run("status", "--json").json["stacks"][0]["next"]["command"] == "stacktool pull"
    ann.run("submit", status=3)
    ann.run("pull")

    # Wednesday: one round of fixes, across the stack.
    printer = lines(l2="suggested", l9="fixed")
    ann.write({"parser.txt": lines(l5="fixed"), "printer.txt": printer})
    ann.run("absorb")
    assert show(ann, "Add parser", "parser.txt") == lines(l5="fixed")
    assert submitted(ann) == ["updated", "updated", "rebased"]

    # That afternoon: the same stack in other shapes, and back.
    ann.run("down", 2)
    ann.write({"grammar.txt": lines()})
    ann.run("amend")
    ann.run("split", first, "grammar.txt", "-m", "Add grammar", "--above")
    ann.run("top")
    ann.run("move", third, "--below", second)
    grammar = ann.run("submit", "--json").json["changes"][1]["number"]
    assert ann.titles() == ["Add parser", "Add grammar", "Add docs", "Add printer"]
    web.approve(grammar, "bob")
    ann.commit("Try something")
    ann.run("drop", "HEAD")
    ann.run("fold", grammar, "--into", second)
    ann.run("move", third, "--top")
    assert [one["number"] for one in ann.run("submit", "--json").json["closed"]] == [grammar]

    # Thursday: Bob merges the bottom. In the isolated layout the button would miss trunk.
    if layout == "chain":
        web.merge(first, "bob")
    else:
        bob.run("land", first)
    ann.run("sync", "--submit")
    assert ann.titles() == ["Add printer", "Add docs"]

    # Friday: a last fix from another computer, and the rest lands.
    laptop = new_clone("ann")
    laptop.run("checkout", third)
    laptop.write({"add-docs.txt": "From home\n"})
    laptop.run("amend", third)
    assert submitted(laptop) == ["unchanged", "updated"]
    ann.run("pull")
    assert ann.tree() == laptop.tree()
    web.approve(second, "bob")
    web.approve(third, "bob")
    ann.run("land")
    ann.run("prune", "--yes")

    for developer in (ann, laptop):
        developer.run("sync")
        assert developer.titles() == []
        assert developer.git("log", "-3", "--reverse", "--format=%s").splitlines() == [
            f"Add parser (#{first})",
            f"Add printer (#{second})",
            f"Add docs (#{third})",
        ]
        files = (developer.path / f"{name}.txt" for name in ("parser", "printer", "add-docs"))
        assert [file.read_text() for file in files] == [lines(l5="fixed"), printer, "From home\n"]
    assert list(web.branches()) == [ann.origin.default_branch]
    assert web.states() == ["merged"] * 3 + ["closed"]
