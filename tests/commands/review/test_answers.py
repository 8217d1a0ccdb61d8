import pytest

from stacktool.sandbox import BAD_GATEWAY
from tools.harness.reviewing import threads, will_type


@pytest.fixture
def thread(ann, origin, stack):
    thread = origin.start_thread(1, "bob", "a.txt", "Why?", line=2)
    thread.short = threads(ann)["Why?"]["id"]
    return thread


def said(thread):
    return [comment.body for comment in thread.comments[1:]]


def is_write(call):
    return bool(call.writes)


def test_a_reply_is_posted_once_whatever_is_lost_or_repeated(sandbox, ann, origin, thread):
    sandbox.trap(BAD_GATEWAY, match=is_write, phase="after")

    ann.run("reply", thread.short, "-m", "Speed.", "-m", "Really.", "--resolve")
    again = ann.run("reply", thread.comments[0].url, "-m", "Speed.\r\n\r\nReally.\n", "--resolve")

    assert said(thread) == ["Speed.\n\nReally."]
    assert thread.resolved_by == "ann"
    assert "already" in again.stdout
    assert ann.wrote_nothing()


@pytest.mark.parametrize("phase", ["before", "after"])
def test_the_same_reply_is_new_once_someone_has_answered(sandbox, ann, origin, thread, phase):
    ann.run("reply", thread.short, "-m", "Done")
    origin.reply(thread, "bob", "It is still wrong.")
    sandbox.trap(BAD_GATEWAY, match=is_write, phase=phase)

    ann.run("reply", thread.short, "-m", "Done")
    ann.run("reply", thread.short, "-m", "Done")

    assert said(thread) == ["Done", "It is still wrong.", "Done"]


@pytest.mark.parametrize("phase", ["before", "after"])
def test_the_same_comment_is_new_once_someone_has_answered(sandbox, ann, origin, stack, phase):
    ann.run("reply", 1, "-m", "Done")
    origin.comment(1, "bob", "It is still wrong.")
    sandbox.trap(BAD_GATEWAY, match=is_write, phase=phase)

    ann.run("reply", 1, "-m", "Done")
    ann.run("reply", 1, "-m", "Done")

    assert [one.body for one in origin.pulls[1].comments] == ["Done", "It is still wrong.", "Done"]


def test_an_answer_to_a_reply_whose_response_is_lost_does_not_repeat_it(
    sandbox, ann, origin, thread
):
    def answer_and_fail(call):
        origin.reply(thread, "bob", "Thanks.")
        return BAD_GATEWAY

    sandbox.trap(answer_and_fail, match=is_write, phase="after")

    ann.run("reply", thread.short, "-m", "Done")

    assert said(thread) == ["Done", "Thanks."]


def test_resolve_and_unresolve(ann, clone, origin, thread):
    origin.grant("eve", "read")
    assert "write access" in clone("eve").run("resolve", thread.short, status=3).stderr
    for args in (["resolve"], ["reply", "-m", "Hm", "--resolve"]):
        ann.run(*args, thread.short, "--dry-run")
        assert ann.wrote_nothing()
    ann.run("resolve", thread.short, "1-0000", status=2)
    assert not thread.resolved

    assert ann.run("resolve", thread.short).stdout == f"resolved  {thread.short}  a.txt\n"
    assert thread.resolved
    assert "already resolved" in ann.run("resolve", thread.short).stdout
    ann.run("unresolve", thread.short)
    assert not thread.resolved


def test_a_change_in_place_of_an_id_means_its_conversation(ann, origin, stack):
    for _ in range(2):
        ann.run("reply", "HEAD~1", "-m", "All done.")

    assert [comment.body for comment in origin.pulls[1].comments] == ["All done."]


def test_typed_text_outlasts_a_failed_send(sandbox, ann, thread):
    will_type(ann, {}, then="path.write_text('# Typed\\n' + text)")
    sandbox.trap(BAD_GATEWAY, match=is_write, times=5)

    failure = ann.run("reply", thread.short, status=1).stderr

    draft = ann.path / ".git" / "stacktool" / f"draft-reply-{thread.short}.md"
    assert f"Your text is kept in {draft}" in failure
    ann.env["GIT_EDITOR"] = "true"
    ann.run("reply", thread.short)
    assert said(thread) == ["# Typed"]
    assert "empty" in ann.run("reply", thread.short, status=3).stderr
    assert not draft.exists()


def test_a_reply_never_vanishes_into_a_pending_review(bob, origin, thread):
    origin.start_review(1, "bob")

    assert "still pending" in bob.run("reply", thread.short, "-m", "More", status=3).stderr
    assert said(thread) == []


def test_bad_input_is_a_usage_error(ann, thread):
    for args in (
        ["reply", thread.short],
        ["reply", thread.short, "-m", " \n"],
        ["reply", thread.short, "-m", "x" * 65_537],
        ["reply", "9-abcd", "-m", "x"],
        ["reply", "1", "-m", "x", "--resolve"],
        ["resolve", "1"],
        ["apply"],
        ["apply", thread.short, "--all"],
        ["apply", "9-abcd"],
    ):
        assert ann.run(*args, "--json", status=2).json["error"]["hint"]
        assert ann.wrote_nothing()
