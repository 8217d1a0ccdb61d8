"""Creating a stack, and every way of changing its shape."""

import random

import pytest


def test_each_commit_gets_a_linked_pull_request(ann, origin, layout):
    run = ann.submit("Add parser\n\nIt reads text.", "Add printer", "Add docs")

    assert run.stdout.splitlines() == [
        f"created  {origin.url}/pull/3  Add docs",
        f"created  {origin.url}/pull/2  Add printer",
        f"created  {origin.url}/pull/1  Add parser",
    ]
    assert [pull.base for pull in origin.pulls.values()] == {
        "chain": ["main", "gh/ann/1/head", "gh/ann/2/head"],
        "isolated": ["gh/ann/1/base", "gh/ann/2/base", "gh/ann/3/base"],
    }[layout]
    assert ann.table(2) == ["#3", "__->__ #2", "#1"]
    assert ann.message("HEAD~2").splitlines() == [
        "Add parser",
        "",
        "It reads text.",
        "",
        f"ghstack-source-id: {ann.tree('HEAD~2')}",
        f"Pull-Request: {origin.url}/pull/1",
    ]
    assert origin.tip("gh/ann/3/orig") == ann.git("rev-parse", "HEAD")


def test_a_stack_of_one_is_an_ordinary_pull_request(ann, origin):
    ann.submit("Add parser\n\nIt reads text.")

    pull = origin.pulls[1]
    assert (pull.base, pull.body) == ("main", "It reads text.")
    assert [commit.message for commit in pull.commits] == ["Add parser\n\nIt reads text."]


def test_an_update_appends_revisions_that_say_what_they_are(ann, origin, layout):
    ann.submit("A", "B", "C")
    before = {number: pull.head_sha for number, pull in origin.pulls.items()}
    ann.amend("B")

    run = ann.run("submit", "-m", "Handle tabs, thanks @bob", "--json")

    assert [change["action"] for change in run.json["changes"]] == [
        "unchanged",
        "updated",
        "rebased",
    ]
    assert origin.pulls[1].head_sha == before[1]
    second, third = (origin.objects.commit(origin.pulls[n].head_sha) for n in (2, 3))
    assert (second.parents[0], third.parents[0]) == (before[2], before[3])
    assert second.message.startswith("Handle tabs, thanks bob\n")
    assert third.message.startswith("C (rebase only)\n")
    assert "Stack-Below: gh/ann/2/head\nStack-Trunk: main" in third.message
    assert ("[ghstack-poisoned]" in third.message) == (layout == "isolated")


def test_inserting_a_commit_puts_its_pull_request_between(ann, origin, layout):
    ann.submit("A", "C")
    ann.commit("B")
    ann.reorder("A", "B", "C")

    ann.run("submit")

    assert ann.table(1) == ["#2", "#3", "__->__ #1"]
    assert origin.pulls[2].base == ("gh/ann/3/head" if layout == "chain" else "gh/ann/2/base")


def test_a_dropped_change_stays_open_and_is_reported(ann, origin, layout):
    ann.submit("A", "B", "C")
    ann.reorder("A", "C")

    run = ann.run("submit")

    assert "#2 is open but not in this submit" in run.stderr
    assert ann.table(3) == ["__->__ #3", "#1"]
    assert origin.pulls[2].state == "open"


def test_a_squash_keeps_the_lower_pull_request(ann, origin, layout):
    ann.submit("A", "B", "C")
    top = ann.sha("C")
    ann.git("reset", "-q", "--hard", "HEAD~")
    ann.git("reset", "-q", "--soft", "HEAD~")
    ann.git("commit", "-q", "--amend", "--no-edit")
    ann.git("cherry-pick", top)

    ann.run("submit")

    assert origin.pulls[1].changed_paths == ["a.txt", "b.txt"]
    assert ann.table(1) == ["#3", "__->__ #1"]


@pytest.mark.parametrize("order", ["BCDA", "BDAC", "CABD", "ACBD", "DCBA"])
def test_any_order_keeps_every_pull_request_open(ann, origin, layout, order):
    origin.settings.head_lag = 2
    ann.submit(*"ABCD")
    ann.amend("A")
    ann.reorder(*order)

    ann.run("submit")

    assert len(ann.open_pull_requests()) == 4
    numbers = ["ABCD".index(title) + 1 for title in order]
    assert ann.table(numbers[0]) == [*(f"#{n}" for n in numbers[:0:-1]), f"__->__ #{numbers[0]}"]
    assert not [branch for branch in ann.slots() if branch.endswith("parked")]


def test_old_ancestry_that_piles_up_over_many_reorders_merges_nothing(ann, origin):
    origin.settings.head_lag = 1
    ann.submit(*"ABCD")
    shuffler = random.Random(4)
    for order in ["ACBD", "ABCD"] * 2 + [shuffler.sample("ABCD", 4) for _ in range(6)]:
        ann.reorder(*order)
        ann.run("submit")
    assert len(ann.open_pull_requests()) == 4


def test_only_pull_requests_at_risk_are_parked_and_never_on_trunk(ann, origin):
    ann.submit(*"ABCD")
    ann.reorder(*"ABDC")

    ann.run("submit")

    assert [pull.base_changes for pull in origin.pulls.values()] == [
        [],
        [],
        [("gh/ann/2/head", "gh/ann/4/head")],
        [("gh/ann/3/head", "gh/ann/4/parked"), ("gh/ann/4/parked", "gh/ann/2/head")],
    ]


def test_a_dropped_change_that_the_push_would_merge_stays_parked(ann, origin):
    ann.submit("A", "B", "C")
    dropped = ann.sha("B")
    ann.reorder("C", "A")

    run = ann.run("submit")

    assert origin.pulls[2].base == "gh/ann/2/parked"
    assert "#2 is open but not in this submit, and now targets a copy" in run.stderr
    assert ann.table(1) == ["__->__ #1", "#3"]

    ann.git("cherry-pick", dropped)
    ann.run("submit")
    assert origin.pulls[2].base == "gh/ann/1/head"
    assert "gh/ann/2/parked" not in ann.slots()


def test_someone_elses_pull_request_on_a_pushed_branch_is_parked_too(ann, origin):
    ann.submit("A", "B")
    origin.set_branch("copy", "bob", "gh/ann/2/head")
    theirs = origin.open_pull("bob", "copy", "gh/ann/1/head")
    ann.reorder("B", "A")

    said = ann.run("submit").stderr

    assert (theirs.state, theirs.changed_paths) == ("open", ["b.txt"])
    assert "tell its author" in said
    assert "abandon" not in said


def test_submit_never_rebases_and_a_rebase_brings_no_trunk_into_the_diffs(ann, origin, layout):
    ann.submit("A", "B")
    floor = origin.tip("main")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    ann.amend("A")
    ann.run("submit")
    assert ann.git("rev-parse", "HEAD~2") == floor

    ann.rebase()
    run = ann.run("submit", "--json")

    assert [change["action"] for change in run.json["changes"]] == ["rebased", "rebased"]
    assert [pull.changed_paths for pull in origin.pulls.values()] == [["a.txt"], ["b.txt"]]


def test_going_back_to_an_older_trunk_takes_force(ann, origin):
    floor = origin.tip("main")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    ann.rebase()
    ann.submit("A", "B")
    ann.git("rebase", "-q", "--onto", floor, "HEAD~2")

    assert "stacktool sync" in ann.run("submit", status=3).stderr
    assert ann.wrote_nothing()

    ann.run("submit", "--force")
    assert origin.pulls[1].merge_base == floor


def test_a_prefix_leaves_the_rest_alone(ann, origin, layout):
    ann.submit(*"ABC")
    head = origin.pulls[3].head_sha
    ann.amend("B")
    ann.amend("C")
    ann.commit("D")

    ann.run("submit", "HEAD~2")

    assert "+more" in origin.diff(2)
    assert origin.pulls[3].head_sha == head
    assert ann.table(2) == ["#3", "__->__ #2", "#1"]
    assert ann.titles() == list("ABCD")
    assert len(origin.pulls) == 3


def test_no_stack_updates_only_the_named_commit(ann, origin, layout):
    ann.submit("A", "B")
    ann.amend("A")
    ann.amend("B")

    ann.run("submit", "--no-stack")

    assert ["+more" in origin.diff(number) for number in (1, 2)] == [False, True]


def test_a_stack_keeps_its_layout_and_the_next_one_follows_the_habit(ann, origin):
    ann.commit("A")
    ann.run("submit", "--no-direct")
    ann.commit("B")
    assert "keeps its isolated layout" in ann.run("submit", "--layout", "chain").stderr
    ann.reorder()
    ann.submit("C")

    assert [pull.base for pull in origin.pulls.values()] == [f"gh/ann/{n}/base" for n in (1, 2, 3)]


def test_a_stack_keeps_its_trunk(origin, clone, layout):
    origin.commit("release/1.x", "bob", {"old.txt": "old\n"})
    ann = clone("ann", "--branch", "release/1.x")
    ann.stack("A", "B")
    ann.run("submit", "--base", "release/1.x")
    ann.forget()
    ann.commit("C")

    assert ann.run("submit", "--json").json["trunk"] == "release/1.x"
    assert len(origin.pulls) == 3
    assert (
        "headed for release/1.x, and not for main"
        in ann.run("submit", "--base", "main", status=3).stderr
    )


def test_trunk_is_the_default_branch_whatever_its_name(sandbox, clone):
    project = sandbox.add_repository("acme/develop-first", default_branch="develop")
    project.grant("ann")
    clone("ann", repository=project).submit("A")

    assert project.pulls[1].base == "develop"


def test_slots_are_never_reused(ann, origin, layout):
    ann.submit("A", "B")
    ann.run("land")
    ann.git("fetch", "-q")
    ann.reorder()
    ann.git("reset", "-q", "--hard", "origin/main")

    ann.submit("C")

    assert origin.pulls[3].head == "gh/ann/3/head"


def test_a_commit_that_lost_its_trailers_finds_its_pull_request_again(ann, origin, layout):
    ann.submit("A", "B")
    ann.write({"b.txt": "changed\n"})
    ann.git("commit", "-q", "--amend", "-m", "B")

    ann.run("submit")

    assert len(origin.pulls) == 2
    assert ann.message().endswith("/pull/2")
