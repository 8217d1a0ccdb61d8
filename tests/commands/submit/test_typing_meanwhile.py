"""Text that someone types on the web while a command runs is kept."""

import pytest

TYPED = "Roll out on Monday."


@pytest.fixture
def type_during(sandbox, origin):
    def type_during(number, match=lambda call: call.kind == "push", **options):
        def type_on_the_web(call):
            origin.edit(number, "bob", body=f"{origin.pulls[number].body}\n\n{TYPED}")

        sandbox.trap(type_on_the_web, match=match, **options)

    return type_during


def test_during_a_submits_push(ann, origin, type_during):
    ann.submit("A", "B")
    ann.commit("C")
    type_during(1)

    ann.run("submit")

    assert TYPED in origin.pulls[1].body
    assert ann.table(1) == ["#3", "#2", "__->__ #1"]


@pytest.mark.parametrize("options", [[], ["--update-fields"]])
def test_beside_a_reworded_commit(ann, origin, type_during, options):
    ann.submit("A\n\nFirst words.")
    ann.amend("A", message="Better title\n\nBetter words.")
    type_during(1)

    [change] = ann.run("submit", "--json", *options).json["changes"]

    assert TYPED in origin.pulls[1].body and change["web_text_kept"]
    assert origin.pulls[1].title == "Better title"
    ann.run("submit", "--update-fields")
    assert origin.pulls[1].body == "Better words."


def test_in_a_pull_request_that_was_only_just_opened(ann, origin, type_during):
    type_during(1, lambda call: "createPullRequest" in call.names, phase="after")

    ann.submit("A", "B")

    assert TYPED in origin.pulls[1].body
    assert ann.table(1) == ["#2", "__->__ #1"]


def test_on_the_other_side_of_a_fork(ann, origin, type_during):
    ann.submit("A", "B")
    ann.git("switch", "-q", "-c", "side", "HEAD~1")
    type_during(2)

    ann.submit("C")

    assert TYPED in origin.pulls[2].body and "#3" in origin.pulls[2].body


@pytest.mark.parametrize(
    ("command", "row"), [("land", "#1 (landed)"), ("abandon", "#2")], ids=["land", "abandon"]
)
def test_while_the_rest_of_a_stack_is_rebased(ann, origin, type_during, command, row):
    ann.submit("A", "B", "C")
    type_during(3)

    ann.run(command, 1, "--yes")

    assert TYPED in origin.pulls[3].body
    assert ann.table(3)[-1] == row
