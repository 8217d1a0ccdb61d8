"""On a real Gitea, a command reads each pull request once, and only those that it needs."""

import re
from collections import Counter


def requests(run):
    """How often each request was sent, going by `--verbose`."""
    return Counter(re.findall(r"^((?:GET|POST|PATCH) \S+?):?(?: |$)", run.stderr, re.MULTILINE))


def ending(asked, *ends):
    """How often the requests whose paths end so were sent, in all."""
    return sum(count for request, count in asked.items() if request.split("?")[0].endswith(ends))


def test_what_only_reads_asks_once_for_what_matters(ann, bob, clone, origin):
    team = origin.add_team(["ann", "cat"])
    ann.stack("A", "B", "C")
    ann.run("submit", "--reviewer", team)
    origin.call("POST", "pulls/2/requested_reviewers", {"reviewers": ["bob"]}, login="ann")

    inbox = requests(bob.run("inbox", "--verbose"))
    status = requests(clone("ann").run("status", "--all", "--verbose"))
    submit = requests(ann.run("submit", "--verbose"))

    assert ending(inbox, "/reviews") == ending(inbox, "/2/reviews") == 1
    assert ending(status, "/reviews") == ending(status, "/statuses") == 3
    assert ending(submit, "/pulls/1", "/pulls/2", "/pulls/3", "/head") == 0
    assert submit.total() <= 15
    # A listing of pull requests does not show which teams were asked.
    assert "POST" not in ann.run("submit", "--reviewer", team, "--verbose").stderr


def test_land_does_not_read_the_verdicts_of_what_stays_at_every_step(ann, origin):
    ann.submit("A", "B")
    top = origin.head(2)

    asked = requests(ann.run("land", 1, "--method", "merge", "--yes", "--verbose"))

    assert ann.trunk_log() == ["A (#1)"]
    assert ending(asked, "/2/reviews") == ending(asked, f"{top}/statuses") == 1
