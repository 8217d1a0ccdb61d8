"""`pull` folds in what happened elsewhere, and the next submit then has nothing to complain of."""

import pytest

from tools.harness.looking import actions, lines, show, submitted


def suggest(origin, number, files):
    origin.commit(origin.pulls[number].head, "bob", files, "Apply suggestion from review")


@pytest.fixture
def laptop(clone):
    """Ann's second clone."""
    return clone("ann")


def test_a_suggestion_is_merged_with_local_edits_of_the_same_commit(ann, origin, layout):
    ann.commit("A", {"a.txt": lines()})
    ann.submit("B")
    suggest(origin, 1, {"a.txt": lines(l2="theirs")})
    ann.amend("A", {"a.txt": lines(l9="mine")})
    ann.commit("C")
    assert "stacktool pull" in ann.run("submit", status=3).stderr

    run = ann.run("pull", "--json")

    assert ann.wrote_nothing()
    assert actions(run) == [("A", "pulled"), ("B", "rebased"), ("C", "rebased")]
    assert show(ann, "A", "a.txt") == lines(l2="theirs", l9="mine")
    assert "nothing to change" in ann.run("pull").stdout
    ann.run("submit")
    assert origin.files(origin.pulls[1].head)["a.txt"] == lines(l2="theirs", l9="mine")


def test_a_suggestion_on_a_stack_that_was_synced_keeps_the_newer_trunk(ann, origin):
    ann.submit("A", "B")
    suggest(origin, 2, {"b.txt": "better\n"})
    origin.commit("main", "bob", {"news.txt": "news\n"})
    assert "#2 was edited elsewhere" in ann.run("sync").stderr

    ann.run("pull")

    assert ann.git("rev-parse", "HEAD~2") == origin.tip("main")
    assert show(ann, "B", "b.txt") == "better\n"


def test_it_works_mid_stack_and_brings_nothing_from_above(ann, origin):
    ann.submit(*"ABC")
    suggest(origin, 1, {"a.txt": "better\n"})
    ann.git("switch", "--detach", "HEAD~")

    ann.run("pull")

    assert ann.titles() == ["A", "B"]
    assert submitted(ann) == ["unchanged", "rebased"]


@pytest.mark.parametrize("order", ["AXBC", "ABCX", "BC", "CXA"])
def test_another_clones_new_order_is_taken_over(ann, laptop, layout, order):
    ann.submit(*"ABC")
    laptop.run("checkout", "3")
    laptop.commit("X")
    laptop.reorder(*order)
    laptop.run("submit")

    ann.run("pull")

    assert ann.titles() == list(order)
    assert ann.tree() == laptop.tree()
    ann.run("submit")
    assert ann.wrote_nothing()


def test_each_side_keeps_what_it_alone_did_to_the_order(ann, laptop):
    ann.submit(*"ABCD")
    laptop.run("checkout", "4")
    laptop.commit("X")
    laptop.reorder(*"AXBCD")
    laptop.run("submit")
    ann.commit("New")
    ann.reorder("A", "D", "C", "New")

    ann.run("pull")

    assert ann.titles() == ["A", "X", "D", "C", "New"]


def test_a_submit_of_the_lower_part_leaves_the_top_in_place(ann, laptop):
    ann.submit(*"ABC")
    laptop.run("checkout", "2")
    laptop.reorder("B", "A")
    laptop.run("submit")

    ann.run("pull")

    assert ann.titles() == ["B", "A", "C"]


def test_a_change_dropped_elsewhere_stays_if_it_was_edited_here(ann, laptop):
    ann.submit(*"ABC")
    laptop.run("checkout", "3")
    laptop.reorder("A", "C")
    laptop.run("submit")
    ann.amend("B")

    assert "#2 was dropped elsewhere" in ann.run("pull").stderr
    assert ann.titles() == ["A", "B", "C"]


def test_a_colleagues_update_on_a_newer_trunk_is_followed(ann, bob, origin, layout):
    ann.submit("A", "B")
    origin.commit("main", "cat", {"news.txt": "news\n"})
    bob.run("checkout", "2")
    bob.run("sync")
    bob.amend("A", {"a.txt": "Bob's\n"}, "A, by Bob\n\nBetter.")
    assert "--adopt" in bob.run("submit", status=3).stderr
    bob.run("submit", "--adopt")
    floor = origin.tip("main")
    origin.commit("main", "cat", {"news.txt": "later news\n"})

    ann.run("pull")

    assert ann.git("rev-parse", "HEAD~2") == floor
    assert (ann.tree(), ann.message("HEAD~")) == (bob.tree(), bob.message("HEAD~"))
    ann.run("submit")
    assert ann.wrote_nothing()


def test_the_restack_after_a_landing_drops_what_landed(ann, bob, origin, layout):
    ann.submit(*"ABC")
    bob.run("land", "1")

    assert actions(ann.run("pull", "--json"))[0] == ("A", "landed")

    assert submitted(ann) == ["unchanged", "unchanged"]


def test_a_rebase_by_the_server_is_a_restack(ann, origin):
    ann.submit("A")
    ann.amend("A")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    origin.update_branch(1, "bob", "rebase")

    assert actions(ann.run("pull", "--json")) == [("A", "rebased")]

    assert ann.git("rev-parse", "HEAD~") == origin.tip("main")
    assert submitted(ann) == ["updated"]


def test_a_forced_push_is_merged_with_local_edits(ann, origin):
    ann.commit("A", {"a.txt": lines()})
    ann.run("submit")
    head = origin.pulls[1].head
    origin.set_branch(head, "bob", origin.commit("other", "bob", {"a.txt": lines(l2="theirs")}))
    ann.amend("A", {"a.txt": lines(l9="mine")})

    ann.run("pull")

    assert show(ann, "A", "a.txt") == lines(l2="theirs", l9="mine")
    ann.run("submit")


def test_titles_and_descriptions_merge_three_ways(ann, origin):
    ann.submit(f"A\n\n{lines()}")
    origin.edit(1, "bob", title="A, retitled", body=lines(l2="theirs"))
    ann.run("amend", "1", "-m", "A", "-m", lines(l9="mine"))

    ann.run("pull")

    merged = lines(l2="theirs", l9="mine")
    assert ann.message().startswith(f"A, retitled\n\n{merged}\nghstack-source-id: ")
    assert ann.run("submit").stderr == ""
    assert origin.pulls[1].body.strip() == merged.strip()


def test_words_that_both_sides_changed_stay_on_both(ann, origin):
    ann.submit("A\n\nWhy.")
    origin.edit(1, "bob", body="Their reason.")
    ann.run("amend", "1", "-m", "A\n\nMy reason.")

    assert "#1 has another title or description" in ann.run("pull").stderr

    ann.run("submit")
    assert "My reason." in ann.message()
    assert origin.pulls[1].body == "Their reason."


def test_a_description_cannot_relink_or_poison_its_commit(ann, origin):
    ann.submit("A", "B")
    forged = f"Why.\n\n[ghstack-poisoned]\n\nPull-Request: {origin.url}/pull/2"
    origin.edit(1, "bob", body=f"{origin.pulls[1].body}\n\n{forged}")
    ann.forget()

    ann.run("pull")

    assert ann.message("HEAD~").startswith("A\n\nWhy.\n\nghstack-source-id: ")
    assert "/pull/2" not in ann.message("HEAD~")
    assert submitted(ann) == ["unchanged", "unchanged"]


def test_stacks_that_cannot_be_pulled_are_refused(ann):
    ann.commit("A")
    assert "no commit of this stack has a pull request" in ann.run("pull", status=3).stderr
    ann.run("submit")
    ann.commit(ann.message(), {"other.txt": "other\n"})
    assert "stacktool unlink" in ann.run("pull", status=3).stderr


def test_an_older_copy_on_another_branch_does_not_overwrite_the_web(ann, origin):
    ann.submit("A\n\nWhy.")
    origin.edit(1, "bob", body="With a screenshot.")
    ann.run("checkout", "1")
    ann.git("switch", "main")

    ann.run("submit")
    assert origin.pulls[1].body == "With a screenshot."

    ann.run("pull")
    assert "With a screenshot." in ann.message()
