import pytest

from stacktool.sandbox import BAD_GATEWAY
from tools.harness.looking import lines
from tools.harness.reviewing import suggestion, typed, will_type


def is_write(call):
    return bool(call.writes)


def given(pull):
    return [(review.state, review.body) for review in pull.reviews]


def placed(pull):
    return [(t.start_side, t.start_line, t.side, t.line, t.comments[0].body) for t in pull.threads]


def send(developer, draft, *args, status=0):
    (developer.path / ".git" / "draft").write_text(draft)
    return developer.run("review", *args, "--file", ".git/draft", status=status)


def inbox(developer):
    stacks = developer.run("inbox", "--json").json["stacks"]
    return [[(one["number"], one["news"]) for one in stack["changes"]] for stack in stacks]


@pytest.fixture
def edit(ann, origin):
    """#1 changes lines 5 and 25 of a file of thirty."""
    origin.commit("main", "bob", {"f ü.txt": lines(30)})
    ann.rebase()
    ann.commit("Edit", {"f ü.txt": lines(30, l5="five", l25="twenty-five")})
    ann.run("submit")
    return origin.pulls[1]


def test_what_is_typed_in_the_editor_goes_out_as_one_review(sandbox, bob, origin, edit):
    thread = origin.start_thread(1, "cat", "f ü.txt", "Is this right?", line=25)
    will_type(
        bob,
        {
            "verdict: comment": "verdict: request-changes\nNearly.",
            "+++ b/f ü.txt\t".rstrip(): "Rename it.",
            "-line 5": "> Quoting someone\n\nThis was fine.",
            "+five": "[",
            " line 7": suggestion("six and seven"),
            " line 24": "[",
            "+twenty-five": "Old and new.",
            "cat: Is this right?": "I think so.",
        },
    )
    sandbox.trap(BAD_GATEWAY, match=is_write, phase="after", skip=1)

    run = bob.run("review", 1)

    assert (
        run.stdout
        == f"Requested changes to #1 at {edit.head_sha[:7]}, with 3 comments and 1 reply.\n"
    )
    assert given(edit)[2:] == [("CHANGES_REQUESTED", "Nearly.\n\nOn `f ü.txt`:\n\nRename it.")]
    assert placed(edit)[1:] == [
        (None, None, "LEFT", 5, "> Quoting someone\n\nThis was fine."),
        ("RIGHT", 6, "RIGHT", 7, suggestion("six and seven")),
        ("LEFT", 25, "RIGHT", 25, "Old and new."),
    ]
    assert thread.comments[1].body == "I think so."
    assert not list((bob.path / ".git" / "stacktool").glob("draft*"))


def test_the_same_words_on_other_lines_are_a_new_comment(bob, edit):
    blank = bob.run("review", 1, "--print").stdout
    for typing in ({"+five": "No."}, {"-line 5": "No."}, {" line 4": "[", "+five": "No."}):
        assert "already" not in send(bob, typed(blank, typing), 1).stdout
        assert "already" in send(bob, typed(blank, typing), 1).stdout

    assert len(set(placed(edit))) == len(edit.threads) == 3


def test_a_file_is_sent_once_however_it_was_saved(bob, edit):
    draft = typed(bob.run("review", 1, "--print").stdout, {"+five": "One\nTwo"})
    send(bob, draft, 1, "--approve", "--dry-run")
    assert bob.wrote_nothing()

    send(bob, "\ufeff" + draft.replace("\n>", "  \n>").replace("\n", "\r\n"), 1, "--approve")

    assert "already" in send(bob, draft, 1, "--approve").stdout
    assert (given(edit), placed(edit)) == (
        [("APPROVED", "")],
        [(None, None, "RIGHT", 5, "One\nTwo")],
    )


def test_a_patch_that_has_changed_since_it_was_shown_is_not_approved(ann, bob, origin, edit):
    draft = typed(bob.run("review", 1, "--print").stdout, {"+five": "Hm"})
    shown = edit.head_sha
    ann.amend("Edit", {"f ü.txt": "evil\n" + lines(30, l5="five")})
    ann.run("submit")

    assert "nothing was approved" in send(bob, draft, 1, "--approve", status=3).stderr
    bob.run("review", 1, "--approve", status=3)
    assert not edit.reviews
    send(bob, draft, 1, "--comment")
    assert (edit.reviews[0].sha, edit.threads[0].line) == (shown, 5)
    bob.run("diff", 1, "--since-review")
    origin.commit("main", "cat", {"news.txt": "news\n"})
    ann.run("sync", "--submit")
    bob.run("review", 1, "--approve", "-m", "Good")
    assert (edit.reviews[1].state, edit.reviews[1].sha) == ("APPROVED", edit.head_sha)


def test_comments_follow_a_rebase_that_replaced_the_revision(bob, origin):
    origin.commit("main", "ann", {"f": lines(30)})
    origin.commit("topic", "ann", {"f": lines(30, l25="new")})
    pull = origin.open_pull("ann", "topic")
    draft = typed(bob.run("review", 1, "--print").stdout, {"-line 25": "Old", "+new": "New"})
    origin.commit("main", "cat", {"f": "top\n" + lines(30)})
    origin.commit("rebased", "ann", {"f": "top\n" + lines(30, l25="new")})
    origin.set_branch("topic", "ann", "rebased")

    send(bob, draft, 1, "--approve")

    assert pull.reviews[0].sha == origin.tip("topic")
    assert placed(pull) == [(None, None, "LEFT", 26, "Old"), (None, None, "RIGHT", 26, "New")]


def test_a_push_while_the_editor_is_open_keeps_the_draft(sandbox, bob, origin, edit):
    bob.run("status", 1)
    will_type(bob, {"verdict: comment": "verdict: approve", "+five": "Typed"})
    sandbox.trap(lambda call: origin.commit(edit.head, "ann", {"x": "evil\n"}), skip=1)

    failure = bob.run("review", 1, status=3).stderr

    draft = bob.path / ".git" / "stacktool" / "draft-review-1.diff"
    assert f"Your text is kept in {draft}" in failure
    assert not edit.reviews
    draft.write_text(draft.read_text().replace("verdict: comment\n", ""))
    bob.env["GIT_EDITOR"] = "true"
    bob.run("review", 1, "--comment")
    assert (given(edit), placed(edit)[0][-1]) == ([("COMMENTED", "")], "Typed")


def test_since_review_shows_only_what_is_new_and_loses_no_comment(ann, bob, origin, edit):
    bob.run("review", 1, "--request-changes", "-m", "No")
    origin.commit("main", "cat", {"f ü.txt": lines(30, l15="trunk")})
    ann.run("sync")
    ann.amend("Edit", {"f ü.txt": lines(30, l5="FIVE", l15="trunk")})
    ann.run("submit")

    draft = bob.run("review", 1, "--since-review", "--print").stdout

    changed = [line for line in draft.splitlines() if line[:3] in ("> +", "> -")]
    assert changed[2:] == ["> -five", "> +FIVE", "> -twenty-five", "> +line 25"]
    send(bob, typed(draft, {"+FIVE": "Better", "+line 25": "Why revert?"}), 1)
    assert placed(edit) == [(None, None, "RIGHT", 5, "Better")]
    assert edit.reviews[-1].body == "On `f ü.txt`:\n\n    +line 25\n\nWhy revert?"


def test_stack_walks_the_changes_below(ann, bob, origin, stack):
    draft = bob.run("review", 2, "--stack", "--print").stdout
    assert "--stack" in send(bob, draft, 2, status=2).stderr
    send(bob, typed(draft, {"+++ b/src/b.txt": "Only here"}), 2, "--stack")
    assert [len(origin.pulls[n].reviews) for n in (1, 2)] == [0, 1]
    will_type(bob, {"+line 1": "In each"})
    bob.run("review", 2, "--stack")
    assert [len(origin.pulls[n].threads) for n in (1, 2)] == [1, 1]

    ann.amend("B", {"src/b.txt": "other\n"})
    ann.run("submit")
    bob.run("review", 2, "--stack", "--approve", status=3)
    assert bob.wrote_nothing()


def test_refusals_come_before_anything_is_sent(ann, bob, origin, edit):
    assert "your own" in ann.run("review", 1, "--approve", status=3).stderr
    for args in (
        ["--approve", "--comment"],
        [],
        ["--request-changes"],
        ["--file", "none"],
        ["--print", "-m", "x"],
    ):
        assert bob.run("review", 1, *args, "--json", status=2).json["error"]["hint"]
    origin.start_review(1, "bob")
    assert "still pending" in bob.run("review", 1, "--approve", status=3).stderr
    assert not edit.reviews


def test_the_inbox_has_news_and_no_rebases(sandbox, ann, bob, clone, origin, stack):
    assert bob.run("inbox").stdout == "Nothing waits for your review.\n"
    sandbox.add_team("acme/readers", ["bob"])
    origin.grant("acme/readers")
    origin.commit("release", "cat", {"version": "1\n"})
    origin.commit("fix", "cat", {"version": "2\n"}, start="release")
    origin.open_pull("cat", "fix", "release", "Fix").requested_reviewers.append("acme/readers")
    ann.reorder("B", "A")
    ann.run("submit", "--reviewer", "bob")

    assert bob.run("inbox").stdout.splitlines() == [
        "#2  B    ann  +12 -0  1 file  new to you",
        "#1  A    ann  +12 -0  1 file  new to you",
        "",
        "#3  Fix  cat  +1 -1   1 file  new to you",
        "",
        "Next: stacktool review 2",
    ]
    for number in (1, 2, 3):
        origin.review(number, "bob")
    ann.amend("B", {"src/b.txt": "other\n"})
    ann.run("submit")
    assert inbox(bob) == [[(2, "changed")]]
    origin.pulls[1].requested_reviewers.append("bob")
    assert inbox(bob) == [[(2, "changed"), (1, "unchanged")]]
    assert inbox(ann) == []


@pytest.mark.parametrize(
    "look", [["checkout", 1], ["cherry-pick", 1], ["cherry-pick", 1, "--no-fetch"], ["diff", 1]]
)
def test_an_approval_is_for_the_revision_that_any_command_last_showed(ann, bob, origin, look):
    ann.submit("A")
    bob.git("fetch", "-q")
    bob.run(*look)
    ann.amend("A", {"a.txt": "bob has never seen this\n"})
    ann.run("submit")

    run = bob.run("review", 1, "--approve", status=3)

    assert "#1 has changed since it was shown to you" in run.stderr
    assert given(origin.pulls[1]) == []


def test_a_pull_shows_the_new_revision_and_its_dry_run_does_not(ann, bob, origin):
    ann.submit("A")
    bob.run("checkout", 1)
    ann.amend("A")
    ann.run("submit")
    bob.run("pull", "--dry-run")
    bob.run("review", 1, "--approve", status=3)

    bob.run("pull")
    bob.run("review", 1, "--approve")

    assert origin.pulls[1].reviews[0].sha == origin.pulls[1].head_sha
