import pytest

from tests.sandbox.contract import check_traffic

LINES = [f"line {number}\n" for number in range(30)]


def text(**edits):
    return "".join(edits.get(f"at{at}", line) for at, line in enumerate(LINES))


def changed(developer, *args):
    lines = developer.run("diff", *args).stdout.splitlines()
    return [line for line in lines if line[:1] in "+-" and line[:3] not in ("+++", "---")]


@pytest.fixture
def revised(origin, clone, layout):
    """#2 has a first revision, an edit, a rebase past news in the same file, and another edit."""
    origin.commit("main", "bob", {"code.txt": text()})
    ann = clone("ann")
    ann.commit("A")
    ann.commit("B", {"code.txt": text(at1="one\n")})
    ann.run("submit")
    origin.review(2, "bob", "CHANGES_REQUESTED")
    ann.amend("B", {"code.txt": text(at1="two\n")})
    ann.run("submit", "-m", "Say two")
    origin.review(2, "bob", "COMMENTED")
    origin.commit("main", "bob", {"code.txt": text(at20="news\n")})
    ann.rebase()
    ann.run("submit")
    ann.amend("A")
    ann.amend("B", {"code.txt": text(at1="three\n", at20="news\n")})
    ann.run("submit", "-m", "Say three")
    return ann


def test_any_two_revisions_compare_without_the_rebase(revised, bob):
    assert changed(bob, 2, "--from", 1) == ["-one", "+three"]
    assert changed(bob, 2, "--from", 4, "--to", 1) == ["-three", "+one"]
    assert changed(bob, 2, "--to", 2) == ["-one", "+two"]
    assert changed(bob, 2, "--to", 3) == []
    assert changed(bob, 2, "--from", 0) == ["-line 1", "+three"]
    assert changed(bob, 2) == ["-two", "+three"]
    # A comment is a review too.
    assert changed(bob, 2, "--since-review") == ["-two", "+three"]
    assert "has not reviewed" in revised.run("diff", "--since-review", status=3).stderr


def test_log_lists_the_revisions_with_their_reviews_and_the_local_edit(revised):
    revised.amend("B", {"new.txt": "new\n"})

    revisions = revised.run("log", "--json").json["revisions"]

    assert [(one["revision"], one["kind"], one["note"]) for one in revisions] == [
        (1, "first", "B"),
        (2, "edit", "Say two"),
        (3, "rebase", "Rebase only"),
        (4, "edit", "Say three"),
        ("local", "edit", "B"),
    ]
    states = [[review["state"] for review in one["reviews"]] for one in revisions]
    assert states == [["changes-requested"], ["commented"], [], [], []]
    assert revisions[3]["files"] == [
        {"path": "code.txt", "added": 1, "removed": 1, "too_large": False}
    ]
    assert max(map(len, revised.run("log").stdout.splitlines())) <= 80


def test_by_default_it_shows_only_the_users_own_unsubmitted_edit(ann, origin):
    ann.submit("A")
    assert "has the same patch" in ann.run("diff").stderr
    origin.commit("gh/ann/1/head", "bob", {"suggested.txt": "bob's\n"})
    origin.commit("main", "bob", {"news.txt": "news\n"})
    ann.rebase()
    ann.amend("A")

    assert changed(ann) == ["+more"]


def test_a_file_that_conflicted_is_named_and_shown_without_markers(origin, clone):
    origin.commit("main", "bob", {"a*.txt": "old\n", "ab.txt": text()})
    ann = clone("ann")
    ann.commit("A", {"a*.txt": "mine\n", "ab.txt": text(at1="one\n")})
    ann.run("submit")
    origin.commit("main", "bob", {"a*.txt": "theirs\n", "ab.txt": text(at20="news\n")})
    message = ann.message()
    ann.git("fetch", "-q")
    ann.git("reset", "-q", "--hard", "origin/main")
    ann.commit(message, {"a*.txt": "both\n", "ab.txt": text(at1="two\n", at20="news\n")})

    assert changed(ann) == ["-one", "+two", "-mine", "+both"]
    assert ann.run("diff", "--json").json["with_rebase"] == ["a*.txt"]


def test_a_review_of_a_revision_that_was_forced_away_still_counts(bob, origin):
    origin.commit("topic", "ann", {"a.txt": "one\n"})
    origin.open_pull("ann", "topic")
    origin.review(1, "bob")
    origin.commit("main", "cat", {"news.txt": "news\n"})
    origin.set_branch("topic", "ann", origin.commit("again", "ann", {"a.txt": "two\n"}))

    assert changed(bob, 1, "--since-review") == ["-one", "+two"]


def test_a_pipe_gets_a_patch_that_applies(ann):
    ann.commit("A", {"odd.txt": b"caf\xe9 \r\n", "old.txt": text()})
    ann.run("submit")
    ann.amend("A", {"odd.txt": b"caf\xe9 \r\n\x1b\t\r\n", "old.txt": None, "née.txt": text()})
    tree, process = ann.tree(), ann.start("diff")
    patch = process.stdout.buffer.read()
    process.communicate()

    assert [file["path"] for file in ann.run("diff", "--json").json["files"]] == [
        "née.txt",
        "odd.txt",
    ]
    ann.git("checkout", "-q", "origin/gh/ann/1/head")
    ann.git("apply", "--index", stdin=patch)
    assert ann.git("write-tree") == tree


def test_a_revision_that_does_not_exist_is_a_usage_error(ann, bob):
    ann.submit("A")

    for args in ("--from 2", "--to -1", "--to local", "--from 1 --since-review"):
        assert bob.run("diff", 1, *args.split(), "--json", status=2).json["error"]["hint"]


def test_the_queries_for_reviews_and_for_open_stacks_fit_githubs_schema(sandbox, ann):
    ann.submit("A")

    for args in (["log"], ["status", "--all"]):
        ann.run(*args)
        check_traffic(sandbox.traffic)
