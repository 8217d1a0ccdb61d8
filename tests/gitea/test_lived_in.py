"""Among other people's branches and pull requests, on a real Gitea."""

import pytest

BOX = "- [ ] I ran the tests"
RELEASE, TOPIC, PARSER, LEXER = 1, 2, 3, 4


@pytest.fixture
def origin(origin):
    """`develop` with its release and a topic, two branches stacked by hand, and a template."""
    origin.commit("main", "cat", {".github/pull_request_template.md": BOX}, message="Template")
    bases = {"develop": "main", "topic": "develop", "parser": "main", "lexer": "parser"}
    for head, base in bases.items():
        origin.commit(head, "bob", {f"{head}.py": "pass\n"}, start=base, message=f"Add {head}")
        request = {"head": head, "base": base, "title": f"Add {head}", "body": BOX}
        origin.call("POST", "pulls", request, login="bob")
    return origin


def seen(origin, *numbers):
    """These pull requests, with all that has happened in them but for pushes to their heads."""
    return {
        number: (
            origin.pull(number),
            [
                (event["type"], event["body"])
                for event in origin.call("GET", f"issues/{number}/timeline").json() or ()
                if event["type"] != "pull_push"
            ],
        )
        for number in numbers
    }


def test_a_stack_is_submitted_amended_and_landed_and_all_else_stays(ann, origin, layout):
    others, branches = seen(origin, RELEASE, TOPIC, PARSER, LEXER), origin.branches()

    ann.submit("A", "B")
    ticked = origin.pull(5).body.replace("[ ]", "[x]")
    origin.call("PATCH", "pulls/5", {"body": ticked}, login="ann")
    ann.write({"a.txt": "A\nfixed\n"})
    ann.run("amend", "HEAD~1")
    ann.run("submit")
    assert "- [x] I ran the tests" in origin.pull(5).body
    ann.run("land")

    assert ann.trunk_log() == ["Template", "A (#5)", "B (#6)"]
    assert origin.git("show", "main:a.txt") == "A\nfixed"
    assert BOX not in origin.git("log", "--format=%B", "main")
    assert seen(origin, *others) == others
    assert origin.branches() == branches | {"main": origin.tip("main")}


@pytest.mark.parametrize("method", ["merge", "push"])
def test_landing_on_develop_leaves_its_release_open(ann, origin, method):
    others, branches = seen(origin, RELEASE, PARSER, LEXER), origin.branches()
    for number in (TOPIC, LEXER):
        assert "--base" in ann.run("land", number, status=3).stderr
        assert ann.wrote_nothing()

    ann.run("land", TOPIC, "--base", "develop", "--method", method)

    assert origin.pull(TOPIC).state != "open"
    assert origin.changed_paths(RELEASE) == ["develop.py", "topic.py"]
    assert seen(origin, *others) == others
    moved = {name for name, _ in origin.branches().items() ^ branches.items()}
    assert moved - {"topic"} == {"develop"}
