"""In the isolated layout, ghstack and stacktool take turns on one stack."""

import re

import pytest

from tools.harness.promises import check_append_only, check_local_stack, check_no_accidents

GHSTACKS_TABLE = re.compile(r"Stack.*:\r?\n(\* [^\r\n]+\r?\n)+")


@pytest.fixture(params=["ghstack", "stacktool"], ids=["ghstack first", "stacktool first"])
def tools(request, ghstack):
    """Two functions that each run one of the tools. The first makes the stack."""

    def stacktool(developer, *args):
        return developer.run(*args)

    return (ghstack, stacktool) if request.param == "ghstack" else (stacktool, ghstack)


def assert_in_step(ann, titles):
    origin = ann.origin
    check_local_stack(ann)
    check_no_accidents(origin, origin.accidents)
    check_append_only(origin, origin.ref_log, "ann")
    pulls = [ann.pull(title) for title in titles]
    assert len(origin.pulls) == len(pulls)
    for pull in pulls:
        assert pull.state == "open"
        assert pull.base == pull.head.replace("/head", "/base")
        assert len(GHSTACKS_TABLE.findall(pull.body)) == 1
        rows = [row.removeprefix("__->__ ") for row in ann.table(pull.number)]
        assert rows == [f"#{other.number}" for other in reversed(pulls)]


def test_updating_reordering_and_rebasing(ann, origin, tools):
    first, second = tools
    ann.stack("A\n\nWhy A.", "B", "C")
    first(ann, "submit", "--no-direct")

    ann.amend("B")
    ann.commit("D")
    second(ann, "submit")
    assert_in_step(ann, "ABCD")

    ann.reorder("C", "A", "B", "D")
    first(ann, "submit")
    assert_in_step(ann, "CABD")

    origin.commit("main", "bob", {"news.txt": "news\n"})
    ann.rebase()
    ann.reorder("D", "B", "A", "C")
    second(ann, "submit")
    assert_in_step(ann, "DBAC")

    origin.commit("main", "bob", {"news.txt": "more news\n"})
    ann.rebase()
    ann.amend("A")
    first(ann, "submit")
    assert_in_step(ann, "DBAC")
    assert "Why A." in ann.pull("A").body


def test_neither_pushes_a_revision_for_what_the_other_submitted(ann, origin, tools):
    first, second = tools
    ann.stack("A", "B")
    first(ann, "submit", "--no-direct")
    heads = [pull.head_sha for pull in origin.pulls.values()]

    second(ann, "submit")

    assert [pull.head_sha for pull in origin.pulls.values()] == heads


def test_checking_out_on_a_second_laptop_and_submitting_from_there(ann, clone, origin, tools):
    first, second = tools
    ann.stack("A", "B")
    first(ann, "submit", "--no-direct")
    laptop = clone("ann")

    second(laptop, "checkout", origin.pulls[2].url)

    assert laptop.titles() == ["A", "B"]
    assert laptop.tree() == ann.tree()
    laptop.amend("A")
    second(laptop, "submit")
    assert_in_step(laptop, "AB")
    first(ann, "checkout", origin.pulls[2].url)
    assert ann.tree() == laptop.tree()


def test_one_lands_the_bottom_and_the_other_the_rest(ann, origin, tools):
    first, second = tools
    ann.stack("A", "B", "C")
    first(ann, "submit", "--no-direct")
    origin.commit("main", "bob", {"news.txt": "news\n"}, "News")

    second(ann, "land", ann.pull("A").url)
    ann.rebase()
    ann.amend("C")
    first(ann, "submit")
    first(ann, "land", ann.pull("C").url)

    numbered = [f"{title} (#{ann.pull(title).number})" for title in "ABC"]
    assert ann.trunk_log() == ["News", *numbered]
    assert ann.trunk_tree() == ann.tree()
    assert [pull.state for pull in origin.pulls.values()] == ["merged"] * 3
    assert ann.slots() == []


def test_landing_the_rest_straight_after_the_other_landed_the_bottom(ann, origin, tools):
    first, second = tools
    ann.stack("A", "B")
    first(ann, "submit", "--no-direct")
    first(ann, "land", ann.pull("A").url)

    second(ann, "land", ann.pull("B").url)

    assert [title[0] for title in ann.trunk_log()] == ["A", "B"]
    assert ann.trunk_tree() == ann.tree()
    assert ann.slots() == []


def test_neither_overwrites_what_the_other_pushed_from_elsewhere(ann, clone, origin, ghstack):
    ann.commit("A")
    ann.run("submit", "--no-direct")
    laptop = clone("ann")
    ghstack(laptop, "checkout", origin.pulls[1].url)
    laptop.amend("A", {"laptop.txt": "one\n"})
    ghstack(laptop, "submit")

    ann.amend("A", {"desk.txt": "two\n"})
    assert "stacktool pull" in ann.run("submit", status=3).stderr
    ann.run("submit", "--force")

    laptop.amend("A", {"laptop.txt": "three\n"})
    assert "Cowardly refusing" in ghstack(laptop, "submit", status=1).output
    assert origin.pulls[1].changed_paths == ["a.txt", "desk.txt"]


def test_ghstacks_table_is_adopted_where_it_stands(ann, origin, ghstack):
    ann.stack("A\n\nWhy A.", "B")
    ghstack(ann, "submit")
    pull = ann.pull("A")
    origin.edit(pull.number, "ann", body=f"Read this first.\n\n{pull.body}\n\ncc @bob")

    ann.submit("C")

    before, _, after = GHSTACKS_TABLE.split(pull.body)
    assert before.split() == ["Read", "this", "first.", "<!--", "stacktool:stack", "-->"]
    assert after.split() == ["<!--", "/stacktool:stack", "-->", "Why", "A.", "cc", "@bob"]
    assert len(ann.table(pull.number)) == 3


def test_ghstacks_stack_can_be_inspected_and_cut_short(ann, origin, ghstack):
    ann.stack("A", "B", "C")
    ghstack(ann, "submit")
    ann.amend("A")
    ghstack(ann, "submit")

    (stack,) = ann.run("status", "--json").json["stacks"]
    assert [change["local"] for change in stack["changes"]] == ["in-step"] * 3
    assert [one["kind"] for one in ann.run("log", "--json").json["revisions"]] == [
        "first",
        "rebase",
    ]

    ann.run("abandon", ann.pull("B").number)
    ghstack(ann, "land", ann.pull("C").url)
    assert sorted(origin.files()) == ["README.md", "a.txt", "c.txt"]
