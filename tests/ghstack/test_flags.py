"""`submit` takes ghstack's flags, settings and hook with the meanings that they have there."""

import pytest


def subjects(ann, number):
    head = ann.origin.pulls[number].head
    return ann.remote_git("log", "--first-parent", "--format=%s", f"main..{head}").splitlines()


def actions(run):
    return [change["action"] for change in run.json["changes"]]


def test_a_message_names_the_revision_of_what_was_edited(ann, layout):
    ann.submit("A", "B")
    ann.amend("A")

    ann.run("submit", "-m", "Answer the review")

    assert subjects(ann, 1)[0] == "Answer the review"
    assert subjects(ann, 2)[0] == "B (rebase only)"


def test_update_fields_overwrites_what_was_typed_on_the_web(ann, origin):
    ann.submit("A\n\nLocal words.")
    origin.edit(1, "bob", title="Web title", body="Web words.\n\ncc @cat")
    ann.run("submit")
    assert origin.pulls[1].title == "Web title"

    ann.run("submit", "-u")

    assert (origin.pulls[1].title, origin.pulls[1].body) == ("A", "Local words.\n\ncc @cat")


def test_short_prints_only_the_addresses_and_the_top_first(ann, origin):
    ann.stack("A", "B")

    run = ann.run("submit", "--short")

    assert run.stdout.splitlines() == [origin.pulls[2].url, origin.pulls[1].url]


def test_force_discards_an_edit_made_elsewhere(ann, origin, layout):
    ann.submit("A")
    origin.commit("gh/ann/1/head", "bob", {"stray.txt": "stray\n"})
    ann.run("submit", status=3)

    ann.run("submit", "--force")

    assert origin.pulls[1].changed_paths == ["a.txt"]


def test_no_skip_pushes_a_revision_where_nothing_changed(ann, layout):
    ann.submit("A")
    before = subjects(ann, 1)

    ann.run("submit", "--no-skip", "-m", "Run CI again")

    assert subjects(ann, 1) == ["Run CI again", *before]


def test_draft_is_only_for_new_pull_requests(ann, origin):
    ann.submit("A")
    ann.commit("B")

    ann.run("submit", "--draft")
    ann.run("submit")

    assert [pull.draft for pull in origin.pulls.values()] == [False, True]


def test_base_names_the_trunk_and_the_stack_keeps_it(ann, origin, layout):
    origin.commit("release", "bob", {"version.txt": "1\n"})
    ann.git("fetch", "-q")
    ann.git("checkout", "-q", "origin/release")
    ann.commit("Fix")

    ann.run("submit", "-B", "release")
    ann.forget()
    ann.run("land")

    assert list(origin.pulls) == [1]
    assert "fix.txt" in origin.files("release")
    assert "fix.txt" not in origin.files("main")


def test_no_stack_submits_only_the_named_commits(ann, origin, layout):
    ann.submit("A", "B", "C")
    for title in "ABC":
        ann.amend(title)

    run = ann.run("submit", "--no-stack", "HEAD~1", "--json")

    assert actions(run) == ["skipped", "updated"]
    assert ["+more" in origin.diff(number) for number in (1, 2, 3)] == [False, True, False]
    assert actions(ann.run("submit", "--stack", "HEAD~1", "--json"))[0] == "updated"


@pytest.mark.parametrize(
    ("flags", "marker", "base"),
    [
        (["--direct"], False, "main"),
        (["--no-direct"], True, "gh/ann/2/base"),
        ([], True, "main"),
        ([], False, "gh/ann/2/base"),
    ],
)
def test_the_flag_then_the_marker_then_habit_pick_the_layout(ann, origin, flags, marker, base):
    ann.commit("Earlier")
    ann.run("submit", "--no-direct")
    if marker:
        origin.commit("main", "bob", {".github/ghstack_direct": ""})
    ann.reorder()
    ann.commit("A")

    ann.run("submit", *flags)

    assert ann.pull("A").base == base


def test_reviewers_and_labels_come_from_the_flags_or_else_from_ghstackrc(ann, origin, home):
    (home / ".ghstackrc").write_text("[ghstack]\nreviewer = bob, cat\nlabel = stacked,wip\n")

    ann.submit("A")
    ann.reorder()
    ann.commit("B")
    ann.run("submit", "--reviewer", "cat", "--label", "urgent, small")

    assert [(list(p.requested_reviewers), list(p.labels)) for p in origin.pulls.values()] == [
        (["bob", "cat"], ["stacked", "wip"]),
        (["cat"], ["urgent", "small"]),
    ]


def test_ghstackrc_names_the_remote_and_holds_the_token(sandbox, ann, origin, home):
    other = sandbox.fork(origin, "ann")
    ann.git("remote", "rename", "origin", "upstream")
    ann.git("remote", "add", "origin", other.clone_url)
    (home / ".ghstackrc").write_text(
        f"[ghstack]\nremote_name = upstream\ngithub_url = {sandbox.host}\n"
        f"github_oauth = {ann.env.pop('STACKTOOL_TOKEN')}\n"
    )

    ann.submit("A")

    assert (len(origin.pulls), len(other.pulls)) == (1, 0)


def test_no_fetch_leaves_trunk_unfetched(sandbox, ann, origin):
    ann.submit("A")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    ann.amend("A")

    ann.run("submit", "--no-fetch")

    assert not sandbox.traffic.fetches
    assert "+more" in origin.diff(1)


def test_the_hook_gets_trunk_and_the_top_and_can_refuse(ann, origin):
    hook = ann.path / ".git" / "hooks" / "pre-ghstack"
    hook.parent.mkdir()
    hook.write_text('#!/bin/sh\necho "checking $1 $2"\nexit 1\n')
    hook.chmod(0o755)
    ann.stack("A", "B")

    run = ann.run("submit", status=3)

    assert f"checking origin/main {ann.sha('B')}" in run.stderr
    assert ann.wrote_nothing()
    ann.run("submit", "--no-verify")
    assert len(origin.pulls) == 2
