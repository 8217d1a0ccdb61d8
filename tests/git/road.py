"""One trip through the main commands, short enough to make in every kind of clone."""

POEM = "".join(f"line {number}\n" for number in range(20))


def prepare(origin):
    """Gives trunk some history, for a clone to lack."""
    for text in ("a draft\n", "a second draft\n", POEM):
        origin.commit("main", "cat", {"poem.txt": text})


def travel(ann, lander=None):
    """Trunk and the stack edit the same file, so that every restack takes a real merge."""
    origin, lander = ann.origin, lander or ann
    ann.commit("A", {"poem.txt": POEM.replace("line 2\n", "Ann's line\n")})
    ann.submit("B", "C")
    origin.commit("main", "cat", {"poem.txt": POEM.replace("line 17", "Cat's line")})
    ann.reorder("A", "C", "B")
    ann.run("submit")
    lander.run("land", "1", "--method", "merge")

    origin.commit("gh/ann/2/head", "cat", {"b.txt": "B, suggested\n"})
    ann.run("sync")
    ann.run("pull")
    ann.write({"c.txt": "C, mended\n"})
    ann.run("absorb")
    ann.run("submit")
    lander.run("land", "2", "--method", "push")

    assert ann.trunk_log()[-3:] == ["A (#1)", "C (#3)", "B (#2)"]
    assert [origin.files()[name] for name in ("b.txt", "c.txt")] == [
        "B, suggested\n",
        "C, mended\n",
    ]
    assert ann.trunk_tree() == ann.tree()
    assert ann.git("status", "--porcelain") == ""
    assert [pull.state for pull in origin.pulls.values()] == ["merged"] * 3
    assert ann.slots() == []
