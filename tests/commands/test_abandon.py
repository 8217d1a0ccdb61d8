import pytest

from stacktool.sandbox import Fault

DENIED = Fault(403, {"message": "Resource not accessible"})


def assert_freed(ann, gone, left):
    origin = ann.origin
    assert ann.pull(gone).state == "closed"
    for title in left:
        pull = ann.pull(title)
        assert (pull.state, pull.changed_paths) == ("open", [f"{title.lower()}.txt"])
        assert f"{gone.lower()}.txt" not in origin.files(pull.head)
        assert len(ann.table(pull.number)) == len(left)


@pytest.mark.parametrize("gone", "ABD")
def test_the_rest_goes_on_without_it(ann, bob, origin, layout, gone):
    ann.submit(*"ABCD")
    origin.commit("main", "bob", {"news.txt": "news\n"}, "News")
    number, left = ann.pull(gone).number, "ABCD".replace(gone, "")
    ann.run("abandon", number, "--dry-run")
    assert ann.wrote_nothing()

    run = ann.run("abandon", number)

    assert_freed(ann, gone, left)
    ann.run("abandon", number)
    assert ann.wrote_nothing()
    advice = next(line for line in run.stderr.splitlines() if "stacktool drop" in line)
    ann.run(*advice.split()[1:])
    assert {change["action"] for change in ann.run("submit", "--json").json["changes"]} == {
        "unchanged"
    }
    ann.run("prune", "--yes")
    bob.run("land", ann.pull(left[-1]).number)
    assert sorted(origin.files()) == ["README.md", *(f"{t.lower()}.txt" for t in left), "news.txt"]
    assert ann.slots() == []


def test_a_change_that_needs_it_keeps_its_diff_and_cannot_land(ann, origin, layout):
    ann.commit("A")
    ann.commit("B", {"a.txt": "edited\n"})
    ann.submit("C")
    diffs = origin.diff(2), origin.diff(3)

    (parked,) = ann.run("abandon", 1, "--json").json["above"]

    assert (parked["number"], parked["action"], parked["conflicts"]) == (2, "parked", ["a.txt"])
    assert origin.pulls[2].base == f"gh/ann/2/{'parked' if layout == 'chain' else 'base'}"
    ann.run("abandon", 1)
    assert ann.wrote_nothing()
    ann.run("prune", "--yes")
    assert (origin.diff(2), origin.diff(3)) == diffs
    assert "#1" in ann.run("land", 3, status=3).stderr


@pytest.mark.parametrize("gone", "AB")
@pytest.mark.parametrize("writes", range(3))
def test_a_rerun_finishes_what_a_failure_left(sandbox, ann, origin, gone, writes):
    ann.submit(*"ABCD")
    sandbox.trap(DENIED, skip=writes, match=lambda call: "mutation" in str(call.body))
    assert ann.run("abandon", ann.pull(gone).number, status=None).status

    ann.run("abandon", ann.pull(gone).number)

    assert_freed(ann, gone, "ABCD".replace(gone, ""))


def test_it_frees_those_above_one_that_was_closed_on_the_web(ann, origin, layout):
    ann.submit(*"ABC")
    origin.close(2, "bob")

    ann.run("abandon", 2)

    assert_freed(ann, "B", "AC")


def test_it_refuses_someone_elses_change_unasked_and_a_landed_one(ann, bob):
    ann.submit("A", "B")

    assert "ann's" in bob.run("abandon", 2, status=3).stderr
    assert bob.wrote_nothing()
    bob.run("abandon", 2, "--yes")
    assert ann.table(1) == []
    ann.run("land", 1)
    assert "stacktool revert 1" in ann.run("abandon", 1, status=3).stderr


def test_a_contributor_closes_it_and_leaves_the_rest_to_a_submit(sandbox, ann, origin):
    origin.grant("ann", "read")
    fork = sandbox.fork(origin, "ann")
    ann.git("remote", "add", "fork", fork.clone_url)
    ann.git("config", "stacktool.pushRemote", "fork")
    ann.submit("A", "B")

    assert "drops #1's commit and submits" in ann.run("abandon", 1).stderr
    assert [pull.state for pull in origin.pulls.values()] == ["closed", "open"]
    ann.git("rebase", "--onto", "HEAD~2", "HEAD~")
    ann.run("sync", "--submit")

    assert "a.txt" not in fork.files("gh/ann/2/head")
    assert ann.table(2) == []
