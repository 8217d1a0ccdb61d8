"""`status --offline` shows what the clone last saw, and asks no server."""


def states(developer):
    [stack] = developer.run("status", "--offline", "--json").json["stacks"]
    assert not developer.sandbox.traffic.requests
    return [change["state"] for change in stack["changes"]]


def test_it_shows_the_last_reviews_and_their_age(ann, origin, sandbox):
    ann.submit("A", "B")
    origin.review(1, "bob")
    origin.review(2, "bob", "CHANGES_REQUESTED", "No.")
    ann.run("status")
    ann.commit("C")
    origin.review(2, "bob")
    sandbox.clock.advance(2 * 3600 + 300)

    shown = ann.run("status", "--offline").stdout

    assert "approved by bob" in shown and "As the server had it 2h 5m ago." in shown
    assert states(ann) == ["ready", "blocked", "unsubmitted"]
    line = ann.run("status", "--offline", "--short").stdout
    assert line == "1 ready, 1 blocked, 1 new (2h 5m ago)\n"


def test_what_was_submitted_since_is_unknown(ann):
    ann.submit("A", "B")
    ann.run("status")
    ann.amend("B")
    assert "edited here" in ann.run("status", "--offline").stdout

    ann.run("submit")

    assert states(ann) == ["ready", "unknown"]


def test_a_prompt_gets_nothing_where_there_is_no_stack(ann):
    assert ann.run("status", "--offline", "--short").output == ""
    assert "takes no pull request" in ann.run("status", 1, "--offline", status=2).stderr
