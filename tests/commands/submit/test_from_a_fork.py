"""A contributor without write access keeps the slots in a fork."""

import pytest


@pytest.fixture
def fork(sandbox, origin):
    origin.grant("dan", "read")
    return sandbox.fork(origin, "dan")


@pytest.fixture
def dan(clone, fork):
    dan = clone("dan")
    dan.git("remote", "add", "fork", fork.clone_url)
    dan.git("config", "stacktool.pushRemote", "fork")
    return dan


def shown(origin):
    return {pull.title: (pull.changed_paths, pull.draft) for pull in origin.open_pulls()}


def overlapping(dan):
    """Three changes, of which the second rewrites what the first adds."""
    dan.commit("A")
    dan.commit("B", {"a.txt": "rewritten\n"})
    dan.submit("C")


def test_without_write_access_the_user_is_told_about_forks(dan):
    dan.git("config", "--unset", "stacktool.pushRemote")
    dan.commit("A")

    assert "git config stacktool.pushRemote fork" in dan.run("submit", status=3).stderr


def test_submit_amend_and_reorder(sandbox, dan, origin, fork):
    dan.submit(*"ABC")

    assert dan.slots() == []
    assert {pull.base for pull in origin.pulls.values()} == {"main"}
    assert shown(origin) == {
        "A": (["a.txt"], False),
        "B": (["a.txt", "b.txt"], True),
        "C": (["a.txt", "b.txt", "c.txt"], True),
    }
    assert dan.table(1) == [
        f"#3 ([own diff]({fork.url}/compare/gh/dan/2/head...gh/dan/3/head))",
        f"#2 ([own diff]({fork.url}/compare/gh/dan/1/head...gh/dan/2/head))",
        "__->__ #1",
    ]
    dan.run("submit")
    assert dan.wrote_nothing()
    for flags in ((), ("--all",)):
        assert "#3" in dan.run("status", *flags).stdout

    dan.amend("B")
    dan.run("submit")
    assert (sandbox.traffic.write_count, len(sandbox.traffic.pushes)) == (0, 1)
    assert "+more" in origin.diff(2)

    dan.reorder(*"CAB")
    dan.run("submit")
    assert shown(origin) == {
        "C": (["c.txt"], False),
        "A": (["a.txt", "c.txt"], True),
        "B": (["a.txt", "b.txt", "c.txt"], True),
    }
    low, high = fork.tip("gh/dan/3/head"), fork.tip("gh/dan/1/head")
    assert fork.history.changed_paths(fork.history.merge_base(low, high), high) == ["a.txt"]
    assert not [update for update in fork.ref_log if update.forced and update.ref.endswith("head")]


def test_lost_trailers_and_state_open_no_duplicate(dan, origin):
    dan.stack("A", "B")
    before = dan.git("rev-parse", "HEAD")
    dan.run("submit")
    origin.edit(2, "dan", body=f"{origin.pulls[2].body}\n\nFrom the web.")
    dan.git("reset", "-q", "--hard", before)
    dan.forget()

    dan.run("submit")

    assert len(origin.pulls) == 2
    assert "From the web." in origin.pulls[2].body


def test_sync_shrinks_what_remains_and_readies_the_next(dan, origin):
    dan.submit(*"ABC")
    origin.merge(1, "ann")

    dan.run("sync", "--submit")

    assert shown(origin) == {"B": (["b.txt"], False), "C": (["b.txt", "c.txt"], True)}


@pytest.mark.parametrize("method", ["merge", "push"])
def test_a_maintainer_checks_out_and_lands_it(dan, ann, origin, method):
    overlapping(dan)
    dan.amend("C")
    dan.run("submit")

    ann.run("checkout", "3")
    assert (ann.titles(), ann.tree()) == (list("ABC"), dan.tree())
    ann.run("land", "3", "--method", method)

    assert ann.trunk_log() == ["A (#1)", "B (#2)", "C (#3)"]
    assert ann.trunk_tree() == dan.tree()
    assert {pull.state for pull in origin.pulls.values()} == {"merged"}
    assert ann.slots() == []


def test_the_gate_judges_each_change_by_its_own_patch(dan, ann, origin):
    files = {"CODEOWNERS": "a.txt @bob\n", ".github/stacktool.toml": "[land]\ncode_owners = true\n"}
    origin.commit("main", "ann", files)
    dan.submit("A", "B")
    assert "#2" not in ann.run("land", "2", status=3).stderr

    origin.review(1, "bob")
    ann.run("land", "2")


def test_approvals_outlast_the_restack_in_the_fork(dan, ann, origin):
    origin.protect("main", approvals=1)
    overlapping(dan)
    for number in origin.pulls:
        origin.review(number, "bob")

    ann.run("land", "3")

    assert ann.trunk_tree() == dan.tree()


def test_a_draft_at_the_bottom_is_the_authors_own_word(dan, ann):
    dan.stack("A", "B")
    dan.run("submit", "--draft")

    assert "#1: It is a draft" in ann.run("land", "2", status=3).stderr


def test_without_edits_by_maintainers_the_author_has_to_restack(dan, ann, origin):
    overlapping(dan)
    for pull in origin.pulls.values():
        pull.maintainer_can_modify = False

    assert "stacktool sync --submit" in ann.run("land", "3", status=4).stderr
    assert ann.trunk_log() == ["A (#1)"]

    dan.run("sync", "--submit")
    ann.run("land", "3")
    assert ann.trunk_tree() == dan.tree()


def test_prune_clears_the_fork(dan, ann, fork):
    dan.submit("A", "B")
    ann.run("land", "1")

    dan.run("prune", "--yes")

    assert sorted(fork.branches()) == ["gh/dan/2/head", "gh/dan/2/orig", "main"]


def test_stacking_inside_ones_own_fork(dan, origin, fork):
    dan.git("config", "stacktool.remote", "fork")

    dan.submit("A", "B")
    dan.run("land")

    assert origin.pulls == {}
    assert [pull.state for pull in fork.pulls.values()] == ["merged", "merged"]


def test_a_stack_that_began_in_the_repository_stays_there(sandbox, ann, origin):
    ann.submit("A")
    ann.git("remote", "add", "fork", sandbox.fork(origin, "ann").clone_url)
    ann.git("config", "stacktool.pushRemote", "fork")

    ann.submit("B")

    assert origin.pulls[2].base == "gh/ann/1/head"


def test_labels_and_reviewers_are_left_to_the_maintainers(dan, origin):
    dan.git("config", "stacktool.label", "stacked")
    dan.commit("A")

    run = dan.run("submit", "--reviewer", "bob")

    assert "left out" in run.stderr
    assert (origin.pulls[1].labels, origin.pulls[1].requested_reviewers) == ([], [])
    assert "Pull-Request" in dan.message()
    assert dan.run("submit").stderr == ""


def test_a_prefix_keeps_the_links_of_the_rows_above(dan):
    dan.submit(*"ABC")

    dan.run("submit", "HEAD~2")

    assert dan.wrote_nothing()


@pytest.mark.parametrize("style", ["squash", "merge", "rebase"])
def test_an_approved_stack_goes_through_the_merge_queue(dan, ann, origin, style):
    origin.add_ruleset("main", merge_queue=style, approvals=1)
    overlapping(dan)
    dan.amend("C")
    dan.run("submit")
    for number in origin.pulls:
        origin.review(number, "bob")

    ann.run("land", "3", "--wait")

    assert ann.trunk_tree() == dan.tree()
    assert {pull.state for pull in origin.pulls.values()} == {"merged"}


def test_an_edit_below_still_ends_an_approval_when_the_queue_is_used(dan, ann, origin):
    origin.add_ruleset("main", merge_queue="squash", approvals=1)
    dan.submit("A", "B")
    origin.review(2, "bob")
    dan.amend("A")
    dan.run("submit")
    origin.review(1, "bob")
    ann.run("land", "1", "--wait")

    assert "The patch has changed" in ann.run("land", "2", "--wait", status=3).stderr


def test_the_queue_takes_edits_by_maintainers(dan, ann, origin):
    origin.add_ruleset("main", merge_queue="squash")
    dan.submit("A")
    origin.pulls[1].maintainer_can_modify = False

    assert "allow edits by maintainers" in ann.run("land", "1", status=4).stderr


@pytest.mark.parametrize("number", [1, 3])
def test_a_merge_commit_passes_the_turn_on(dan, ann, origin, number):
    dan.submit(*"ABC")
    origin.merge(1, "ann", "merge")

    ann.run("land", number)

    assert not origin.pulls[2].draft


@pytest.mark.parametrize("titles", ["AB", "ABC"])
def test_abandoning_the_bottom_passes_the_turn_on(dan, origin, titles):
    dan.submit(*titles)
    dan.run("abandon", "1", "--yes")
    dan.reorder(*titles[1:])

    dan.run("submit")

    assert shown(origin)["B"] == (["b.txt"], False)


def test_a_draft_that_is_meant_outlasts_a_sync(dan, ann, origin):
    dan.submit("A", "B")
    ann.run("land", "1")
    origin.edit(2, "dan", draft=True)

    dan.run("sync", "--submit")

    assert origin.pulls[2].draft


def test_update_branch_above_the_bottom_waits_for_a_sync(dan, ann, origin):
    dan.submit("A", "B")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    origin.update_branch(2, "ann")

    assert "stacktool sync" in dan.run("submit", status=3).stderr
    assert "stacktool sync" in ann.run("land", "2", status=3).stderr

    dan.run("sync", "--submit")
    assert origin.pulls[2].changed_paths == ["a.txt", "b.txt"]
    ann.run("land", "2")
    assert ann.trunk_log()[1:] == ["A (#1)", "B (#2)"]


def test_update_branch_at_a_changes_turn_is_a_restack(dan, ann, origin):
    dan.submit("A", "B")
    ann.run("land", "1")
    origin.update_branch(2, "ann")

    ann.run("land", "2")

    assert ann.trunk_tree() == dan.tree()


def test_only_a_clone_that_pushes_to_the_fork_can_update_it(dan, ann, clone, origin):
    dan.submit("A")
    origin.grant("dan", "write")

    for who, advice in ((ann, "Ask dan"), (clone("dan"), "stacktool.pushRemote")):
        who.run("checkout", "1")
        who.amend("A")
        assert advice in who.run("submit", status=3).stderr


@pytest.mark.parametrize("kind", ["queue", "native"])
def test_an_ordinary_pull_request_leaves_its_parking_when_the_stack_lands(
    sandbox, ann, origin, kind
):
    origin.settings.native_stacks = True
    if kind == "queue":
        origin.add_ruleset("main", merge_queue="squash")
    ann.stack("A", "B")
    ann.run("submit", "--native" if kind == "native" else "--no-native")
    fork = sandbox.fork(origin, "dan")
    fork.commit("topic", "dan", {"gift.txt": "gift\n"}, start="gh/ann/2/head")
    gift = origin.open_pull("dan", "dan:topic", "gh/ann/2/head")
    origin.commit("main", "bob", {"news.txt": "news\n"})

    ann.run("land", "--wait")

    assert (gift.state, gift.base, ann.slots()) == ("open", "main", [])


def test_its_parking_goes_though_the_landed_branches_have_gone_already(sandbox, ann, bob, origin):
    origin.add_ruleset("main", merge_queue="squash")
    origin.settings.delete_on_merge = origin.settings.queue_paused = True
    ann.submit("A")
    sandbox.fork(origin, "dan").commit("topic", "dan", {"gift.txt": "\n"}, start="gh/ann/1/head")
    gift = origin.open_pull("dan", "dan:topic", "gh/ann/1/head")
    ann.run("land", status=4)
    origin.settings.queue_paused = False
    origin.settle()
    bob.run("land", "1")

    ann.run("land", "1")

    assert (gift.base, ann.slots()) == ("main", [])


def test_a_fork_inside_the_same_organisation(sandbox, origin, ann):
    fork = sandbox.fork(origin, origin.owner, f"{origin.name}-fork")
    fork.grant("ann", "write")
    ann.git("remote", "add", "fork", fork.clone_url)
    ann.git("config", "stacktool.pushRemote", "fork")

    ann.submit("A", "B")
    ann.amend("A")
    ann.run("submit")

    assert [pull.head_repo for pull in origin.pulls.values()] == [fork, fork]
    ann.run("land")
    assert ann.trunk_log() == ["A (#1)", "B (#2)"]


def test_an_outsider_is_told_beforehand_that_a_queued_change_cannot_be_edited(dan, origin):
    origin.add_ruleset("main", merge_queue="squash")
    origin.settings.queue_paused = True
    dan.submit("A")
    origin.enqueue(1, "ann")
    dan.amend("A")

    for flags in (["--dry-run"], []):
        assert "Ask a maintainer" in dan.run("submit", *flags, status=3).stderr
        assert dan.wrote_nothing()
