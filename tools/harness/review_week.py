"""A week in which an author and a reviewer never leave the terminal, on any forge.

`ci.report(number, passed)` is all that happens elsewhere. `resolves` says whether the forge's API
can resolve a thread.
"""

from tools.harness.looking import lines, show
from tools.harness.reviewing import place, suggestion, threads, typed, will_type


def inbox(developer):
    stacks = developer.run("inbox", "--json").json["stacks"]
    return [(one["number"], one["news"]) for stack in stacks for one in stack["changes"]]


def advice(developer):
    return developer.run("status", "--json").json["stacks"][0]["next"]["command"]


def play_the_review(ann, bob, ci, *, resolves):
    # Monday: two changes go up, and Bob finds them.
    ann.commit("Add parser", {"parser.txt": lines()})
    ann.commit("Add printer", {"printer.txt": "print\n"})
    ann.run("submit", "--reviewer", "bob", "--assignee", "@me")
    ci.report(1, passed=False)
    assert inbox(bob) == [(1, "new"), (2, "new")]

    # Tuesday: he has a question and a suggestion for one, and approves the other.
    below = {"+line 2": "Why two?", "+line 7": "[", "+line 9": f"Join\n{suggestion('eight, nine')}"}
    will_type(bob, {"verdict: comment": "verdict: request-changes\nNearly.", **below})
    bob.run("review", 1)
    bob.run("review", 2, "--approve")
    assert inbox(bob) == []

    # Wednesday: Ann reads, edits, takes the suggestion and asks again.
    assert advice(ann) == "stacktool comments"
    assert "✗ test failed" in ann.run("checks", "--log").stdout
    ann.write({"parser.txt": "header\n" + lines()})
    ann.run("absorb")
    found = threads(ann)
    assert {text: place(one) for text, one in found.items()} == {
        "Why two?": "parser.txt:3",
        "Join": "parser.txt:9",
    }
    ann.run("apply", "--all")
    parser = "header\n" + lines(l8="eight, nine", l9=None)
    assert show(ann, "Add parser", "parser.txt") == parser
    (done,) = ann.run("submit", "--rerequest", "--json").json["follow_ups"]
    assert (done["number"], done["rerequested"]) == (1, ["bob"])
    assert done["resolved"] == [found["Join"]["id"]] * resolves
    assert inbox(bob) == [(1, "changed")]
    for _ in range(2):
        ann.run("reply", found["Why two?"]["id"], "-m", "It has two halves.")

    # Thursday: Bob reads only what is new, answers, and approves.
    draft = bob.run("review", 1, "--since-review", "--print").stdout
    assert "> +header" in draft
    assert "> +line 1" not in draft
    (bob.path / "draft").write_text(typed(draft, {"ann: It has two halves.": "Fair enough."}))
    bob.run("review", 1, "--file", "draft", "--approve")
    bob.run("resolve", found["Why two?"]["id"], status=0 if resolves else 3)
    question = threads(ann, "--all")["Why two?"]
    assert [one["body"] for one in question["comments"][1:]] == [
        "It has two halves.",
        "Fair enough.",
    ]
    assert question["resolved"] == resolves
    assert inbox(bob) == []

    # Friday: it lands, with credit.
    for number in (1, 2):
        ci.report(number, passed=True)
    ann.run("land", "--wait")
    ann.run("sync")
    assert (ann.path / "parser.txt").read_text() == parser
    assert "Co-authored-by: bob <" in ann.message("HEAD~1")
    assert ann.git("log", "-2", "--format=%s").splitlines() == [
        "Add printer (#2)",
        "Add parser (#1)",
    ]
