def test_only_those_whose_patch_has_changed_are_asked_again(ann, origin, stack):
    origin.review(1, "bob", "CHANGES_REQUESTED", "No.")
    origin.review(2, "bob")
    thread = origin.start_thread(1, "cat", "a.txt", "Why?", line=1)
    origin.review(1, "passer-by", "COMMENTED", "Nice.")
    origin.review(1, "linter[bot]", "COMMENTED", "Style.")
    assert "`--rerequest` did nothing" in ann.run("submit", "--rerequest").stderr
    ann.amend("A")
    assert "Would ask bob, cat" in ann.run("submit", "--rerequest", "-n").stdout
    assert ann.wrote_nothing()
    ann.run("submit")
    # A reply is no look at the new patch.
    origin.reply(thread, "cat", "Well?")

    run = ann.run("submit", "--rerequest")

    assert [origin.pulls[n].requested_reviewers for n in (1, 2)] == [["bob", "cat"], []]
    assert "Asked bob, cat to look at #1 again." in run.stdout
    assert "passer-by cannot be asked" in run.stderr


def test_assignees_join_those_there_are(ann, origin):
    ann.commit("A")
    assert "nobody cannot be assigned" in ann.run("submit", "--assignee", "nobody", status=2).stderr
    assert ann.wrote_nothing()

    ann.run("submit", "--assignee", "@me")
    ann.run("submit", "--assignee", "Bob,ann")

    assert origin.pulls[1].assignees == ["ann", "bob"]


def test_a_flag_that_does_nothing_says_so(ann, origin):
    ann.commit("A")
    flags = ["--reviewer", "bob", "--assignee", "cat", "--label", "docs", "-m", "News", "--ready"]
    assert ann.run("submit", *flags, "--json").json["notes"] == []

    notes = ann.run("submit", *flags, "-u", "--json").json["notes"]

    assert ann.wrote_nothing()
    assert [note.split("`")[1] for note in notes] == [
        "--reviewer bob",
        "--label",
        "--assignee",
        "--ready",
        "--message",
        "--update-fields",
    ]
    assert "`--draft` did nothing" in ann.run("submit", "--draft").stderr
