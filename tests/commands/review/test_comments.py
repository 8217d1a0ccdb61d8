import shlex
import sys

from tools.harness.looking import lines
from tools.harness.reviewing import place, suggestion, threads


def test_it_shows_each_thread_in_the_present_files_in_one_request(sandbox, ann, origin, stack):
    origin.review(1, "bob", "CHANGES_REQUESTED", "Two things.")
    origin.comment(1, "cat", "I agree.")
    origin.comment(1, "ci[bot]", "Coverage is fine.")
    origin.reply(origin.start_thread(1, "bob", "a.txt", "Why?", line=2), "ann", "For speed.")
    origin.start_thread(1, "bob", "a.txt", "Fine", line=3).resolved = True
    origin.start_thread(2, "cat", "src/b.txt", f"Shorter:\n{suggestion('two')}", line=12)
    ann.amend("A", {"a.txt": "new\n" + lines()})
    why, shorter = (thread["id"] for thread in threads(ann).values())

    run = ann.run("comments")

    assert len(sandbox.traffic.requests) == 1
    assert run.stdout.splitlines() == [
        "#1 A",
        "  bob requested changes: Two things.",
        "  cat: I agree.",
        "",
        f"  {why}  a.txt:3",
        "    1 │ new",
        "    2 │ line 1",
        "  > 3 │ line 2",
        "    4 │ line 3",
        "    5 │ line 4",
        "  bob: Why?",
        "  ann: For speed.",
        "",
        "#2 B",
        "",
        f"  {shorter}  src/b.txt:12",
        "    10 │ line 10",
        "    11 │ line 11",
        "  > 12 │ line 12",
        "  cat: Shorter:",
        "    ```suggestion",
        "    two",
        "    ```",
        "",
        "2 unresolved threads, 1 waiting for your answer. `--all` shows 1 resolved.",
    ]
    assert "Coverage is fine." in (everything := ann.run("comments", "--all").stdout)
    assert "a.txt:4  resolved" in everything
    assert ann.run(
        "comments", "--format", "quickfix", cwd=ann.path / "src"
    ).stdout.splitlines() == [
        f"../a.txt:3:1: [{why}] bob: Why? | ann: For speed.",
        f"b.txt:12:1: [{shorter}] cat: Shorter: ```suggestion two ```",
    ]


def test_a_line_is_followed_above_into_a_rename_and_into_uncommitted_edits(ann, bob, origin, stack):
    origin.start_thread(1, "bob", "a.txt", "Kept", line=5)
    origin.start_thread(1, "bob", "a.txt", "Range", start_line=7, line=9)
    origin.start_thread(1, "bob", "a.txt", "Rewritten", line=11)
    origin.start_thread(1, "bob", "a.txt", "File")
    origin.start_thread(2, "bob", "src/b.txt", "Removed", line=1)
    ann.commit("C", {"a.txt": None, "src/b.txt": None, "c ü.txt": lines(l1=None, l11="other")})
    ann.git("mv", "c ü.txt", "d.txt")
    (ann.path / "d.txt").write_text(
        "1\r\n2\r\n3\r\n" + lines(l1=None, l11="other").replace("\n", "\r\n")
    )
    ann.git("add", "d.txt")
    found = threads(ann)

    assert {text: place(thread) for text, thread in found.items()} == {
        "File": "d.txt:None",
        "Kept": "d.txt:7",
        "Range": "d.txt:9",
        "Rewritten": "gone",
        "Removed": "gone",
    }
    assert [row["text"] for row in found["Rewritten"]["code"] if row["commented"]] == ["line 11"]
    assert "d.txt:13  the line is gone\n    was │ line 9" in ann.run("comments").stdout
    theirs = threads(bob, 1)["Kept"]
    assert (theirs["id"], place(theirs), theirs["location"]["local"]) == (
        found["Kept"]["id"],
        "a.txt:5",
        False,
    )


def test_from_a_lower_change_those_above_are_not_in_the_files(ann, origin, stack):
    origin.start_thread(1, "bob", "a.txt", "Below", line=2)
    origin.start_thread(2, "bob", "src/b.txt", suggestion("above"), line=3)
    ann.run("down")

    found = [(place(one), one["location"]["local"]) for one in threads(ann).values()]

    assert found == [("a.txt:2", True), ("src/b.txt:3", False)]
    ann.run("apply", "--all")
    ann.run("top")
    assert (ann.path / "src/b.txt").read_text() == lines(l3="above")


def test_a_deleted_line_and_a_replaced_revision_keep_their_code(ann, clone, origin):
    origin.commit("main", "bob", {"old.txt": lines()})
    ann.rebase()
    ann.commit("A", {"old.txt": None, "new.txt": lines(l4=None)})
    ann.run("submit")
    origin.start_thread(1, "bob", "new.txt", "Deleted", line=4, side="LEFT")
    origin.start_thread(1, "bob", "new.txt", "Context", line=5, side="LEFT")
    origin.start_thread(1, "bob", "new.txt", "New", line=5)
    origin.commit("other", "ann", {"old.txt": None, "new.txt": "top\n" + lines(l4=None)})
    origin.set_branch("gh/ann/1/head", "ann", "other")

    found = threads(clone("bob", "--single-branch"), 1)

    assert {text: place(one) for text, one in found.items()} == {
        "Deleted": "gone",
        "Context": "new.txt:5",
        "New": "new.txt:6",
    }
    assert {"line": 4, "text": "line 4", "commented": True} in found["Deleted"]["code"]


def test_every_page_is_read_and_ids_stay_apart(ann, origin, stack):
    for number in range(230):
        thread = origin.start_thread(1, "bob", "a.txt", f"Note {number}", line=1 + number % 12)
    for number in range(140):
        origin.reply(thread, "cat", f"Reply {number}")
        origin.comment(1, "cat", f"Aside {number}")

    (first, _) = ann.run("comments", "--json").json["changes"]
    (status, _) = ann.run("status", "--json").json["stacks"][0]["changes"]

    assert len({one["id"] for one in first["threads"]}) == status["unanswered_threads"] == 230
    assert max(len(one["comments"]) for one in first["threads"]) == 141
    assert len(first["comments"]) == 140


def test_what_is_pending_is_not_shown(ann, bob, origin, stack):
    origin.start_review(1, "bob")
    origin.start_thread(1, "bob", "a.txt", "Not yet", line=1)

    assert threads(ann) == threads(bob, 1) == {}
    assert "still pending" in bob.run("comments", 1).stderr


def test_other_peoples_text_is_only_text(ann, bob, origin, stack):
    text = "\x1b]0;owned\x07 $(touch owned) [bold]\u202e\n> +line 1\n>| thread 1-ffff"
    origin.start_thread(1, "cat", "a.txt", text, line=1)
    origin.start_thread(1, "cat", "../../etc/passwd", "Outside")
    origin.report_check(
        "gh/ann/1/head", text, "failure", log=text, annotations=[{"path": "/\x1b", "message": text}]
    )

    for developer, args in [
        (ann, ["comments"]),
        (ann, ["comments", "--format", "quickfix"]),
        (ann, ["checks", "--log"]),
        (bob, ["review", 1, "--print"]),
    ]:
        output = developer.run(*args).stdout
        assert "�]0;owned� $(touch owned) [bold]�" in output
        assert "\x1b" not in output
    assert place(threads(ann)["Outside"]) == "unknown"
    (bob.path / "draft").write_text(output)
    assert "Nothing was typed" in bob.run("review", 1, "--file", "draft").stdout


def test_status_says_who_commented_and_what_waits(sandbox, ann, bob, origin, stack):
    thread = origin.start_thread(2, "cat", "src/b.txt", "Why?", line=1)
    origin.comment(2, "bob", "Later.")
    assert "Next: stacktool land" in ann.run("status").stdout
    origin.add_ruleset("main", approvals=1)

    shown = ann.run("status").stdout

    assert len(sandbox.traffic.requests) == 1
    assert (
        "! comments by cat and bob\n│     ! 1 unresolved thread, 1 waiting for your answer" in shown
    )
    assert "Next: stacktool comments  to answer the threads on #2" in shown
    assert "your answer" not in bob.run("status", 2).stdout
    origin.reply(thread, "ann", "Because.")
    assert "answer" not in ann.run("status").stdout


def test_open_prints_the_url_and_hands_it_to_a_browser(ann, origin, stack, tmp_path):
    assert ann.run("open").stdout == f"{origin.pulls[2].url}\n"
    browser = tmp_path / "browser.py"
    browser.write_text("import sys; print('opened', sys.argv[1])")
    ann.env["BROWSER"] = f"{shlex.join([sys.executable, str(browser)])} %s"

    assert f"opened {origin.pulls[1].url}\n" in ann.run("open", "HEAD~1", process=True).stdout
    assert "no pull request #9" in ann.run("open", 9, status=2).stderr


def test_a_branch_without_pull_requests_is_told_so(ann):
    ann.commit("A")

    assert "stacktool submit" in ann.run("comments", status=3).stderr
