"""The threads in `stacktool ui`."""

from tools.harness.reviewing import will_type
from tools.harness.screen import use_ui


def test_threads_stand_beside_the_diff_and_can_be_answered(ann, origin, stack):
    first = origin.start_thread(1, "bob", "a.txt", "Why [bold]\x1b one?", line=1)
    second = origin.start_thread(1, "cat", "a.txt", "And two?", line=2)
    will_type(ann, {}, then="path.write_text('Because.' + text)")

    screens = use_ui(ann, "j", "tab tab n", "c", "tab tab x", size=(100, 36)).screens

    assert "Thread" not in screens[0]
    for part in ("+line 1", "Thread 1 of 2", "a.txt:1", "bob: Why [bold]� one?", "x resolve"):
        assert part in screens[1]
    assert "cat: And two?" in screens[2]
    assert (first.resolved, second.resolved, second.comments[1].body) == (True, False, "Because.")
    assert "Thread 1 of 1" in screens[4] and "ann: Because." in screens[4]


def test_edits_that_wait_are_not_lost_to_an_answer(ann, origin, stack):
    thread = origin.start_thread(2, "bob", "src/b.txt", "Why?", line=1)

    screens = use_ui(ann, "r ! enter", "tab tab x", "u").screens

    assert "Edits are waiting" in screens[2] and not thread.resolved
