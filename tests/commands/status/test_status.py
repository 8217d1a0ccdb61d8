import io
import json
import sys

from stacktool.cli.terminal import Terminal
from stacktool.sandbox import BAD_GATEWAY


def stack_of(developer, *args):
    (stack,) = developer.run("status", *args, "--json").json["stacks"]
    return stack


def column(stack, field):
    return [change[field] for change in stack["changes"]]


def advice(developer, *args):
    return stack_of(developer, *args)["next"]["command"]


def test_it_draws_the_stack_in_80_columns_without_colour(ann, origin):
    origin.add_ruleset("main", approvals=1)
    ann.submit("Add the cache", "Evict the entry that has gone unused for the longest time of all")
    ann.submit("缓存" * 30)
    ann.commit("Document it")
    origin.review(1, "bob")
    origin.review(2, "bob", "CHANGES_REQUESTED")
    origin.start_thread(2, "cat", "a.txt", "Why?")
    origin.report_check("gh/ann/1/head", "test")
    origin.report_check("gh/ann/2/head", "test", "failure")
    origin.report_check("gh/ann/3/head", "test", None)
    origin.commit("main", "bob", {"news.txt": "news\n"})

    lines = ann.run("status").stdout.splitlines()

    assert lines == [
        "○ new  Document it                                        not submitted",
        f"● #3   {'缓存' * 9} …  … 1 check  needs review",
        "● #2   Evict the entry that has gone unused …  ✗ 1 check  changes requested",
        "│      ✗ changes requested by bob",
        "│      ! comments by cat",
        "│      ! 1 unresolved thread, 1 waiting for your answer",
        "│      ✗ test failed (new)",
        "● #1   Add the cache                           ✓ 1 check  ready, approved by bob",
        "┴ main  1 new commit",
        "",
        "Next: stacktool submit  to show reviewers what you have",
    ]


def test_a_fresh_pull_request_takes_one_line_unless_it_is_asked_why(ann, origin):
    origin.add_ruleset("main", approvals=1, checks=["test"])
    ann.submit("A", "B")

    assert ann.run("status").stdout.splitlines()[:3] == [
        "● #2  B  needs review",
        "● #1  A  needs review",
        "┴ main",
    ]
    assert ann.run("status", "--verbose").stdout.count("It needs 1 approval and has none.") == 2


def test_it_takes_one_request_after_a_submit_and_after_itself(sandbox, ann, bob, layout):
    ann.submit(*"ABC")
    bob.run("status", 2)
    ann.run("status", "--all")

    for developer, args in [(ann, []), (ann, [1]), (ann, ["--all"]), (bob, [2])]:
        developer.run("status", *args)
        # `--all` also asks which ordinary pull requests are the user's.
        assert len(sandbox.traffic.requests) == 1 + (args == ["--all"]), args
        assert not sandbox.traffic.git_connections


def test_it_compares_each_commit_with_its_pull_request(ann, origin, layout):
    ann.submit(*"ABCD")
    assert column(stack_of(ann), "local") == ["in-step"] * 4

    ann.amend("D", message="D, reworded")
    assert column(stack_of(ann), "local") == ["in-step"] * 3 + ["edited-here"]
    ann.amend("B")
    assert column(stack_of(ann), "local")[:3] == ["in-step", "edited-here", "rebased-here"]
    assert advice(ann) == "stacktool submit"

    for number in (1, 2):
        origin.commit(f"gh/ann/{number}/head", "bob", {f"{number}.txt": "suggested\n"})
    assert column(stack_of(ann), "local")[:2] == ["edited-elsewhere", "edited-both"]
    assert advice(ann) == "stacktool pull"


def test_a_landing_elsewhere_accuses_nobody(ann, bob, origin, layout):
    ann.submit("A", "B")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    bob.run("land", 1)

    stack = stack_of(ann)

    assert column(stack, "state") == ["landed", "ready"]
    assert column(stack, "local") == ["in-step", "restacked-elsewhere"]
    assert (stack["behind"], stack["next"]["command"]) == (2, "stacktool sync")


def test_the_next_command_follows_the_bottom_change(ann, bob, origin):
    origin.add_ruleset("main", approvals=1, checks=["test"])
    assert advice(ann) == "stacktool submit"
    ann.stack("A", "B")
    ann.run("submit", "--draft")
    assert advice(ann) == "stacktool submit --ready"
    ann.run("submit", "--ready")
    assert advice(ann) == "stacktool submit --reviewer LOGIN"
    origin.review(1, "bob")
    assert advice(ann) == "stacktool land 1 --wait"
    origin.report_check("gh/ann/1/head", "test", "failure")
    assert advice(ann) == f"stacktool amend {ann.sha('A')[:7]}"
    assert advice(bob, 2) == "stacktool checkout 1"
    origin.report_check("gh/ann/1/head", "test")
    assert advice(ann) == "stacktool land 1"
    origin.review(1, "cat", "CHANGES_REQUESTED")
    assert advice(ann).startswith("stacktool amend")
    ann.amend("A")
    ann.run("submit")
    assert advice(ann) == "stacktool status --watch"
    origin.close(1, "ann")
    assert advice(bob, 2) == "stacktool abandon 1"


def test_it_advises_nothing_that_cannot_help(ann, bob, origin):
    ann.submit("A")
    origin.grant("bob", "read")
    assert advice(bob, 1) == "stacktool status --watch"

    for branch in ("main", "gh/ann/1/head"):
        origin.report_check(branch, "test", "failure")
    assert advice(ann) == "stacktool sync --submit"


def test_from_the_middle_it_shows_what_is_above_and_lands_only_what_is_below(ann, layout):
    ann.submit(*"ABC")
    ann.git("checkout", "-q", "HEAD~1")

    stack = stack_of(ann)

    assert column(stack, "local") == ["in-step", "in-step", "absent"]
    assert stack["next"]["command"] == "stacktool land 2"


def test_all_lists_each_of_the_users_open_stacks_on_its_own_trunk(ann, bob, clone, origin, layout):
    assert "no open stacks" in ann.run("status", "--all").stdout
    origin.commit("release", "bob", {"version.txt": "1\n"})
    ann.submit("A", "B")
    bob.submit("Not ann's")
    ann.reorder()
    ann.submit("Closed")
    origin.close(4, "ann")
    ann.git("fetch", "-q")
    ann.git("checkout", "-q", "origin/release")
    ann.commit("Fix")
    ann.run("submit", "--base", "release")

    stacks = clone("ann").run("status", "--all", "--json").json["stacks"]

    assert [(stack["trunk"], column(stack, "title")) for stack in stacks] == [
        ("release", ["Fix"]),
        ("main", ["A", "B"]),
    ]
    ann.env = bob.env
    assert column(stack_of(ann, "--all"), "title") == ["Not ann's"]


def test_watch_draws_each_new_state_and_outlasts_an_outage(sandbox, ann, origin):
    ann.submit("A")
    sandbox.trap(lambda call: origin.review(1, "bob"), skip=2)
    sandbox.trap(BAD_GATEWAY, skip=4, times=12)
    sandbox.trap(
        lambda call: origin.merge(1, "bob"), match=lambda _: len(sandbox.traffic.calls) > 20
    )

    run = ann.run("status", "--watch")

    frames = run.stdout.split("● ")[1:]
    assert ["approved by bob" in frame for frame in frames] == [False, True, False]
    assert "landed" in frames[-1]
    assert "Trying again" in run.stderr


def test_it_does_not_write_over_what_another_command_remembered_meanwhile(sandbox, ann):
    ann.submit("A")
    ann.forget()
    memory = ann.path / ".git" / "stacktool" / "seen.json"
    site = ann.origin.url.lower()
    other = {"version": 1, "repositories": {site: {"pulls": {"1": {"source": "a tree"}}}}}
    sandbox.trap(lambda call: memory.write_text(json.dumps(other)))

    ann.run("status")

    kept = json.loads(memory.read_text())["repositories"][site]["pulls"]["1"]
    assert (kept["source"], kept["head"]) == ("a tree", "gh/ann/1/head")


def test_a_terminal_gets_links_and_no_escape_from_a_title(ann, origin):
    ann.submit("A")
    origin.edit(1, "bob", title="\x1b]0;owned\x07[bold]A")
    ann.env |= {"FORCE_COLOR": "1", "TERM": "xterm-256color"}

    output = ann.run("status").stdout

    assert f";{origin.pulls[1].url}\x1b\\" in output
    assert "�]0;owned�[bold]A" in output


def test_a_stream_without_unicode_gets_plain_marks(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))

    Terminal().say("● ✓ café 缓")

    assert sys.stdout.buffer.getvalue().decode("cp1252").strip() == "* + café ?"


def test_bad_input_is_a_usage_error(ann):
    for args in (["7"], ["seven"], ["1", "--all"]):
        assert ann.run("status", *args, "--json", status=2).json["error"]["hint"]
