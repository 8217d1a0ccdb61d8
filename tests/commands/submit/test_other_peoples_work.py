"""Nobody's work is lost, and nobody is accused without cause."""

import re

import pytest

from stacktool.sandbox import BAD_GATEWAY


def take_over(developer, slot):
    developer.git("fetch", "-q")
    developer.git("reset", "-q", "--hard", f"origin/{slot}/orig")


def test_a_suggestion_stops_submit_even_after_a_fetch(ann, origin, layout):
    ann.submit("A", "B")
    sha = origin.commit("gh/ann/1/head", "bob", {"a.txt": "A!\n"}, "Apply suggestion from review")
    ann.git("fetch", "-q")

    run = ann.run("submit", status=3)

    assert run.stderr.splitlines() == [
        "error: #1 has 1 commit that your stack lacks",
        f"  {sha[:7]} Apply suggestion from review (bob)",
        "Nothing was pushed. Run `stacktool pull` to fold it in, "
        "or `stacktool submit --force` to discard it.",
    ]
    assert ann.wrote_nothing()

    ann.run("submit", "--force")
    assert "A!" not in origin.diff(1)
    assert origin.history.contains(origin.tip("gh/ann/1/head"), sha)


def test_making_the_same_edit_locally_is_enough(ann, origin):
    ann.submit("A", "B")
    origin.commit("gh/ann/1/head", "bob", {"a.txt": "A!\n"})
    ann.amend("A", {"a.txt": "A!\n"})

    assert "unchanged" in ann.run("submit").stdout


def test_a_merge_of_some_other_branch_is_no_restack(ann, bob, origin):
    ann.submit("A")
    bob.commit("Fix")
    bob.git("pull", "-q", "--no-rebase", "origin", "gh/ann/1/head")
    merged = bob.git("commit-tree", "-p", "HEAD^2", "-p", "HEAD^1", "-m", "Merge", "HEAD^{tree}")
    bob.git("push", "-q", "origin", f"{merged}:refs/heads/gh/ann/1/head")

    assert "Merge (Bob)" in ann.run("submit", status=3).stderr


def test_the_update_button_accuses_nobody(ann, origin):
    ann.submit("A", "B")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    origin.update_branch(1, "bob")
    ann.rebase()
    ann.amend("A")

    ann.run("submit")

    assert "+more" in origin.diff(1)


def test_a_second_laptop_cannot_overwrite_the_first(ann, clone, layout):
    ann.submit("A")
    laptop = clone("ann")
    take_over(laptop, "gh/ann/1")
    laptop.run("submit")
    assert laptop.wrote_nothing()
    ann.amend("A")
    ann.run("submit")
    laptop.amend("A", {"a.txt": "other\n"})

    assert "your stack lacks" in laptop.run("submit", status=3).stderr


def test_a_push_between_the_read_and_the_push_is_not_overwritten(sandbox, ann, origin):
    ann.submit("A", "B")
    ann.amend("A")
    before = origin.tip("gh/ann/1/head")
    sandbox.trap(
        lambda call: origin.commit("gh/ann/2/head", "bob", {"b.txt": "B!\n"}),
        phase="after",
    )

    assert "gh/ann/2/head changed on the remote" in ann.run("submit", status=3).stderr
    assert "B!" in origin.diff(2)
    assert origin.tip("gh/ann/1/head") == before


def test_an_interrupted_submit_and_a_further_edit_accuse_nobody(sandbox, ann, origin):
    ann.submit("A")
    ann.amend("A")
    ann.commit("B")
    trap = sandbox.trap(BAD_GATEWAY, match=lambda call: call.is_api and call.writes, times=99)
    ann.run("submit", status=1)
    sandbox.interceptors.remove(trap)
    ann.amend("A")

    ann.run("submit")

    assert ann.open_pull_requests() == ["#1 A", "#2 B"]


@pytest.mark.parametrize("since", ["nothing", "they amended", "we rebased"])
def test_building_on_a_colleagues_change_never_writes_to_it(ann, bob, origin, layout, since):
    bob.submit("Theirs")
    take_over(ann, "gh/bob/1")
    if since == "they amended":
        bob.amend("Theirs")
        bob.run("submit")
    if since == "we rebased":
        origin.commit("main", "cat", {"news.txt": "news\n"})
        ann.rebase()
    theirs = origin.pulls[1].head_sha, origin.pulls[1].body, origin.tip("gh/bob/1/orig")

    run = ann.submit("Mine")

    assert f"left alone  {origin.url}/pull/1" in run.stdout
    assert (origin.pulls[1].head_sha, origin.pulls[1].body, origin.tip("gh/bob/1/orig")) == theirs
    assert ann.table(2) == ["__->__ #2", "#1"]
    ann.run("submit")
    assert ann.wrote_nothing()
    ann.run("land")
    assert ann.trunk_log()[-2:] == ["Theirs (#1)", "Mine (#2)"]


def test_updating_a_colleagues_change_takes_adopt(ann, bob, origin, layout):
    bob.submit("Theirs")
    take_over(ann, "gh/bob/1")
    ann.amend("Theirs")

    assert "--adopt" in ann.run("submit", status=3).stderr
    ann.run("submit", "--adopt")

    assert "+more" in origin.diff(1)
    assert "your stack lacks" in bob.run("submit", status=3).stderr


def test_losing_the_trailers_does_not_overwrite_a_colleagues_update(ann, bob, origin):
    ann.submit("A")
    bob.run("checkout", "1")
    bob.amend("A")
    bob.run("submit", "--adopt")
    ann.git("commit", "-q", "--amend", "-m", "A")

    run = ann.run("submit", status=3)

    assert "#1 has 1 commit that your stack lacks" in run.stderr
    assert ann.wrote_nothing()
    trailers = re.findall(r"(?:Pull-Request|ghstack-source-id): \S+", run.stderr)
    ann.git("commit", "-q", "--amend", "-m", "A", "-m", "\n".join(trailers))
    ann.run("pull")
    assert ann.tree() == bob.tree()
