"""`checkout` and `cherry-pick` make clean commits from the forge alone."""

from tools.harness.looking import everything, show, submitted


def test_a_second_clone_gets_the_very_same_commits(ann, clone, layout):
    ann.submit("A\n\nWhy.\n\ncc @bob", "B", "C")
    laptop = clone("ann")

    laptop.run("checkout", "#2")

    assert laptop.git("rev-parse", "HEAD") == ann.sha("B")
    assert laptop.git("branch", "--show-current") == "pr-2"
    laptop.run("submit")
    assert laptop.wrote_nothing()
    laptop.run("pull")
    assert laptop.titles() == ["A", "B"]
    laptop.git("switch", "-")
    assert laptop.git("branch", "--show-current") == "main"


def test_web_edits_are_included_and_origs_files_are_not(ann, bob, origin, layout):
    ann.submit("A", "B")
    origin.commit("gh/ann/1/head", "cat", {"a.txt": "better\n"})
    origin.edit(2, "cat", title="B, retitled")
    bob.git("fetch", "-q")
    bob.git("switch", "-q", "--detach", "origin/gh/ann/2/orig")
    bob.write({"unreviewed.txt": "surprise\n"})
    bob.git("commit", "-q", "--amend", "--no-edit")
    bob.git("push", "-qf", "origin", "HEAD:gh/ann/2/orig")

    assert "#2 is ann's" in bob.run("checkout", f"{origin.url}/pull/2").stderr

    assert bob.titles() == ["A", "B, retitled"]
    assert bob.git("log", "-2", "--format=%an").split() == ["Ann", "Ann"]
    assert show(bob, "B, retitled", "a.txt") == "better\n"
    assert not (bob.path / "unreviewed.txt").exists()
    bob.run("submit")
    assert bob.wrote_nothing()
    head = bob.git("rev-parse", "HEAD")
    assert bob.run("checkout", "2", "--json").json["after"] == head


def test_what_has_landed_below_is_left_to_trunk(ann, clone, origin):
    ann.submit("A", "B")
    origin.merge(1, "bob")
    laptop = clone("ann")

    assert "#1 has landed" in laptop.run("checkout", "1", status=3).stderr
    laptop.run("checkout", "2", "--detach")

    assert (laptop.titles(), laptop.tree()) == (["B"], ann.tree())
    assert submitted(laptop) == ["edited"]


def test_an_ordinary_pull_request_becomes_one_commit_to_build_on(ann, origin):
    origin.commit("topic", "bob", {"one.txt": "1\n"})
    origin.commit("topic", "bob", {"two.txt": "2\n"})
    origin.open_pull("bob", "topic", title="Count", body="To two.")

    ann.run("checkout", "1", "-b", "counting")

    assert ann.message().startswith("Count\n\nTo two.\n\n")
    assert ann.git("show", "--format=%ae", "--name-only").split()[1:] == ["one.txt", "two.txt"]
    ann.commit("Three")
    assert submitted(ann) == ["borrowed", "created"]
    origin.commit("topic", "bob", {"two.txt": "two\n"})
    ann.run("pull")
    assert show(ann, "Three", "two.txt") == "two\n"


def test_a_branch_with_work_of_its_own_is_never_replaced(ann, bob, origin, tmp_path):
    ann.submit("A")
    bob.run("checkout", "1")
    bob.git("switch", "main")
    bob.git("worktree", "add", tmp_path / "other", "pr-1")
    assert "is checked out in" in bob.run("checkout", "1", status=3).stderr
    bob.git("worktree", "remove", tmp_path / "other")
    bob.git("switch", "pr-1")
    bob.amend("A")
    before = everything(bob)

    assert "holds work that was never submitted" in bob.run("checkout", "1", status=3).stderr

    assert everything(bob) == before


def test_bad_input_changes_nothing(ann, origin, clone):
    ann.submit("A")
    origin.commit("main", "cat", {"news.txt": "news\n"})
    bob = clone("bob")
    before = everything(bob)

    for args, status, said in [
        ([], 2, "name a pull request"),
        (["99"], 2, "has no pull request #99"),
        (["one"], 2, "is not a pull request"),
        (["1", "-b", "a..b"], 2, "cannot be the name of a branch"),
        (["1", "-b", "x", "--detach"], 2, "contradict"),
        (["1", "-b", "main/x"], 1, "refs/heads/main' exists"),
        (["1", "--same-base"], 3, "and HEAD is not"),
    ]:
        assert said in bob.run("checkout", *args, status=status).stderr
        assert everything(bob) == before


def test_cherry_pick_takes_one_change_or_all_that_is_missing(ann, bob, origin):
    ann.submit(*"ABC")
    origin.commit("gh/ann/2/head", "cat", {"b.txt": "better\n"})
    bob.commit("Mine")

    bob.run("cherry-pick", "2")
    assert show(bob, "B", "b.txt") == "better\n"
    assert "already in this stack" in bob.run("cherry-pick", "2", status=3).stderr
    bob.run("cherry-pick", "--stack", "3")

    assert bob.titles() == ["Mine", "B", "A", "C"]
    assert bob.message().endswith("/pull/3")


def test_cherry_pick_without_fetching_takes_what_the_clone_has(ann, bob, sandbox):
    ann.submit("A", "B")
    assert "has no copy of #2" in bob.run("cherry-pick", "--no-fetch", "2", status=2).stderr
    bob.git("fetch")

    bob.run("cherry-pick", "--no-fetch", "--stack", "2")

    assert (bob.tree(), sandbox.traffic.git_connections) == (ann.tree(), [])


def test_a_landed_change_is_picked_as_a_new_one(ann, bob, origin):
    origin.set_branch("release", "cat", "main")
    ann.submit("Fix")
    ann.run("land")

    bob.run("cherry-pick", "1")

    assert submitted(bob, "--base", "release") == ["created"]
