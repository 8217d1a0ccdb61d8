"""A contributor without write access, on a real Gitea."""


def shown(origin):
    return {pull.title: origin.changed_paths(pull.number) for pull in origin.open_pulls()}


def test_a_stack_from_a_fork_is_submitted_amended_reordered_and_landed(clone, ann, origin):
    origin.call("PATCH", "", {"private": False})
    eve, fork = clone("eve"), origin.fork("eve")
    eve.git("remote", "add", "fork", fork.clone_url)
    eve.git("config", "stacktool.pushRemote", "fork")
    eve.commit("A")
    eve.commit("B", {"a.txt": "rewritten\n"})
    eve.submit("C")
    assert shown(origin) == {"A": ["a.txt"], "WIP: B": ["a.txt"], "WIP: C": ["a.txt", "c.txt"]}

    eve.amend("C")
    eve.reorder(*"CAB")
    eve.run("submit")

    both = ["a.txt", "c.txt"]
    assert shown(origin) == {"C": ["c.txt"], "WIP: A": both, "WIP: B": both}
    assert eve.slots() == []
    ann.run("checkout", "2")
    assert (ann.titles(), ann.tree()) == (list("CAB"), eve.tree())

    ann.run("land", "2")

    assert ann.trunk_log() == ["C (#3)", "A (#1)", "B (#2)"]
    assert ann.trunk_tree() == eve.tree()
    assert [pull.state for pull in origin.pulls.values()] == ["merged"] * 3
    eve.run("prune", "--yes")
    assert list(fork.branches()) == ["main"]
