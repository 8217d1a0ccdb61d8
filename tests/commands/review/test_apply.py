import pytest

from stacktool.review.line_ranges import with_replaced
from stacktool.stack.threads import suggestions
from tools.harness.looking import everything, lines, show
from tools.harness.reviewing import suggestion, threads


def reasons(run):
    return [one["reason"] for one in run.json["suggestions"]]


def test_suggestions_go_into_their_commits_as_one_step_and_submit_resolves(ann, origin, stack):
    made = [
        origin.start_thread(1, "bob", "a.txt", suggestion("two", "and a half"), line=2),
        origin.start_thread(1, "cat", "a.txt", suggestion(), start_line=5, line=6),
        origin.start_thread(2, "bob", "src/b.txt", suggestion("line 12", "line 13"), line=12),
    ]
    question = origin.start_thread(2, "bob", "src/b.txt", "Why?", line=1)
    ann.amend("A", {"a.txt": "top\n" + lines()})
    ann.commit("C", {"a.txt": None, "c.txt": "top\n" + lines(l3="next to it")})
    (ann.path / "src/b.txt").write_text(lines(l1="uncommitted"))
    before = everything(ann)
    ann.run("apply", "--all", "--dry-run")
    assert everything(ann) == before

    assert reasons(ann.run("apply", "--all", "--json")) == [None] * 3

    wanted = {"l2": "two\nand a half", "l5": None, "l6": None}
    assert show(ann, "A", "a.txt") == "top\n" + lines(**wanted)
    assert (ann.path / "c.txt").read_text() == "top\n" + lines(**wanted, l3="next to it")
    assert show(ann, "B", "src/b.txt") == lines(13)
    bob = ann.sandbox.add_user("bob")
    assert f"Co-authored-by: bob <{bob.id}+bob@users.noreply.127.0.0.1>" in ann.message("HEAD~1")
    assert [ann.message(sha).count("Co-authored-by") for sha in ("HEAD~2", "HEAD")] == [2, 0]
    assert reasons(ann.run("apply", "--all", "--json")) == ["applied-before"] * 3
    ann.run("undo")
    assert everything(ann) == before
    ann.run("submit")
    assert not any(thread.resolved for thread in made)
    ann.run("apply", "--all")
    assert "as applied" in ann.run("submit").stdout
    assert [thread.resolved for thread in (*made, question)] == [True, True, True, False]
    ann.run("submit")
    assert len(ann.sandbox.traffic.requests) == 1


def test_what_cannot_be_applied_is_left_with_its_reason(ann, origin, stack):
    for who, text, where in [
        ("bob", suggestion("first"), {"line": 1}),
        ("cat", suggestion("second"), {"start_line": 1, "line": 2}),
        ("bob", suggestion("stale"), {"line": 4}),
        ("bob", suggestion("undone above"), {"line": 7}),
        ("bob", f"{suggestion('this')}\nor\n{suggestion('that')}", {"line": 9}),
        ("bob", suggestion("on the file"), {}),
        ("eve", f"Stranger\n{suggestion('trust me')}", {"line": 12}),
    ]:
        origin.start_thread(1, who, "a.txt", text, **where)
    origin.start_thread(1, "bob", "a.txt", "Only words", line=3)
    ann.amend("A", {"a.txt": lines(l4="mine")})
    ann.commit("C", {"a.txt": lines(l4="mine", l7="above")})

    assert reasons(ann.run("apply", "--all", "--json")) == [
        None,
        "overlaps",
        "changed",
        "changed-above",
        "several",
        "not-new-lines",
        "outsider",
    ]
    found = threads(ann)
    named = ann.run("apply", found["Stranger"]["id"], found["Only words"]["id"], status=3)
    assert "it suggests nothing" in named.stdout
    assert show(ann, "A", "a.txt") == lines(l1="first", l4="mine", l12="trust me")


def test_a_user_who_cannot_write_still_takes_what_writers_suggest(stack, ann, origin):
    origin.start_thread(1, "bob", "a.txt", suggestion("better"), line=1)
    origin.start_thread(1, "eve", "a.txt", suggestion("trust me"), line=12)
    origin.grant("ann", "read")

    assert reasons(ann.run("apply", "--all", "--json")) == [None, "outsider"]


def test_an_outsiders_reply_to_a_writers_suggestion_is_not_taken(stack, ann, origin):
    thread = origin.start_thread(1, "bob", "a.txt", suggestion("better"), line=1)
    origin.reply(thread, "eve", suggestion("trust me"))

    assert reasons(ann.run("apply", "--all", "--json")) == ["outsider"]
    assert show(ann, "A", "a.txt") == lines()


def test_a_collaborator_who_can_only_read_is_an_outsider(stack, ann, origin):
    origin.grant("eve", "read")
    origin.start_thread(1, "eve", "a.txt", suggestion("trust me"), line=12)

    assert reasons(ann.run("apply", "--all", "--json")) == ["outsider"]
    assert show(ann, "A", "a.txt") == lines()


@pytest.mark.parametrize(
    ("text", "where", "new", "wanted"),
    [
        ("a\r\nb\r\n", range(1), ["x", "y"], "x\r\ny\r\nb\r\n"),
        ("a\r\nb", range(1, 2), ["x", "y"], "a\r\nx\r\ny"),
        ("a\nb\n", range(2), [], ""),
        ("a\x0c\nb\n", range(1, 2), [""], "a\x0c\n\n"),
        ("\ufeffa\nb\n", range(1), ["x"], "\ufeffx\nb\n"),
    ],
)
def test_a_file_keeps_its_line_ends(text, where, new, wanted):
    assert with_replaced(text, [(where, new)]) == wanted


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("````suggestion\n```\n\tx  \n````", [["```", "\tx  "]]),
        ("```suggestion  \n\n```", [[""]]),
        ("> ```suggestion\n> quoted\n> ```", []),
        ("````\n```suggestion\nshown\n```\n````", []),
    ],
)
def test_what_counts_as_a_suggestion(body, wanted):
    assert suggestions(body) == wanted


def test_apply_and_resolve_name_a_renamed_file_as_comments_does(ann, origin, stack):
    origin.start_thread(1, "bob", "a.txt", suggestion("two"), line=2)
    ann.commit("C", {"a.txt": None, "c.txt": lines()})
    [thread] = threads(ann).values()

    assert f"{thread['id']}  c.txt, from bob" in ann.run("apply", "--all").stdout
    assert ann.run("resolve", thread["id"]).stdout == f"resolved  {thread['id']}  c.txt\n"


def test_apply_finds_a_suggestion_whose_file_was_split_off_above(ann, origin):
    ann.commit("A", {"a.txt": lines(), "b.txt": "b\n"})
    ann.run("submit")
    origin.start_thread(1, "bob", "a.txt", suggestion("six"), line=6)
    ann.run("split", 1, "a.txt", "-m", "Part", "--above")
    assert "Take a suggestion" in ann.run("comments").output

    output = ann.run("apply", "--all").output

    assert (ann.path / "a.txt").read_text() == lines(l6="six")
    assert "Part\n           1-" in output


@pytest.mark.parametrize("moved_by", ["its own commit", "a later commit"])
def test_apply_follows_a_line_that_was_moved(ann, origin, stack, moved_by):
    origin.start_thread(1, "bob", "a.txt", suggestion("two"), line=2)
    rest = lines().replace("line 2\n", "")
    if moved_by == "its own commit":
        ann.amend("A", {"a.txt": rest + "line 2\n"})
    else:
        ann.commit("C", {"a.txt": rest + "line 2\n"})
    assert "Take a suggestion" in ann.run("comments").output

    ann.run("apply", "--all")

    assert (ann.path / "a.txt").read_text() == rest + "two\n"


def test_comments_offers_no_suggestion_that_apply_would_leave(ann, origin, stack):
    origin.start_thread(1, "bob", "a.txt", suggestion("line 2", "and more"), line=2)
    ann.run("apply", "--all")
    origin.start_thread(1, "bob", "a.txt", f"{suggestion('six')}\n{suggestion('6')}", line=6)

    assert "Take a suggestion" not in ann.run("comments").output
    assert reasons(ann.run("apply", "--all", "--json")) == ["applied-before", "several"]
