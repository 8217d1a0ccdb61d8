"""What a submit costs, in requests and pushes."""

TEN = [f"Change {number}" for number in range(1, 11)]


def counts(sandbox):
    traffic = sandbox.traffic
    return len(traffic.reads), traffic.write_count, len(traffic.pushes), len(traffic.fetches)


def test_what_ten_changes_cost(sandbox, ann, origin, layout):
    ann.submit(*TEN)
    assert counts(sandbox)[1:] == (20, 2, 0)
    assert [pull.title for pull in origin.pulls.values()] == TEN

    head = ann.git("rev-parse", "HEAD")
    ann.run("submit")
    assert counts(sandbox) == (1, 0, 0, 0)
    assert not sandbox.traffic.git_connections
    assert ann.git("rev-parse", "HEAD") == head

    ann.amend("Change 5")
    ann.run("submit")
    assert counts(sandbox) == (1, 0, 1, 0)

    origin.commit("main", "bob", {"news.txt": "news\n"})
    ann.run("submit")
    assert counts(sandbox) == (1, 0, 0, 0)

    ann.rebase()
    ann.run("submit")
    assert counts(sandbox) == (1, 0, 1, 0)


def test_losing_local_state_costs_reads_and_no_writes(ann, layout):
    ann.submit("A", "B")
    ann.forget()

    ann.run("submit")

    assert ann.wrote_nothing()


def test_only_changed_starts_two_ci_runs_and_lands_the_right_tree(ann, origin, layout):
    origin.add_workflow("test")
    ann.submit(*TEN)
    origin.runs.clear()
    ann.amend("Change 2")

    ann.run("submit", "--only-changed")

    assert sorted(run.pull for run in origin.runs) == [2, 10]
    ann.run("submit", "--only-changed")
    assert ann.wrote_nothing()
    ann.run("land", "--wait")
    assert ann.trunk_tree() == ann.tree()
    assert ann.slots() == []


def test_a_full_submit_catches_up_after_only_changed(ann, origin):
    ann.git("config", "stacktool.onlyChanged", "true")
    ann.submit(*"ABCD")
    ann.amend("A")
    ann.run("submit")
    assert origin.pulls[4].base == "gh/ann/4/base"

    ann.run("submit", "--all")

    assert origin.pulls[4].base == "gh/ann/3/head"
    assert "gh/ann/4/base" not in ann.slots()
