"""`inbox`, `log` and `apply` start the same git processes, however much they have to look at."""

from tools.harness.costs import git_commands
from tools.harness.looking import lines
from tools.harness.reviewing import suggestion


def test_the_inbox_starts_no_process_for_a_pull_request(clone, origin):
    def count(numbers):
        for number in numbers:
            origin.commit(f"topic-{number}", "ann", {f"{number}.txt": "text\n"})
            origin.open_pull("ann", f"topic-{number}").requested_reviewers.append("bob")
        return len(git_commands(clone("bob"), "inbox"))

    assert count(range(2)) == count(range(2, 5))


def test_the_log_starts_no_process_for_a_revision(clone, origin):
    def count(numbers):
        for number in numbers:
            origin.commit("topic", "ann", {"a.txt": f"{number}\n"})
        return len(git_commands(clone("bob"), "log", 1))

    origin.commit("topic", "ann", {"a.txt": "first\n"})
    origin.open_pull("ann", "topic")

    assert count(range(1)) == count(range(1, 4))


def test_applying_suggestions_starts_no_process_for_a_change(ann, origin):
    def count(numbers):
        for number in numbers:
            ann.commit(f"Change {number}", {f"{number}.txt": lines()})
        ann.run("submit")
        for number in numbers:
            origin.start_thread(number, "bob", f"{number}.txt", suggestion("two"), line=2)
        return len(git_commands(ann, "apply", "--all", "--dry-run"))

    assert count(range(1, 3)) == count(range(3, 6))
