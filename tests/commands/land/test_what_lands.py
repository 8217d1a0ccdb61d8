"""What lands is what was reviewed, under a message that nobody can forge."""

import pytest


def message(developer, revision="main"):
    return developer.remote_git("log", "-1", "--format=%B", revision).splitlines()


@pytest.mark.parametrize(
    ("layout", "method"), [("chain", "merge"), ("isolated", "push")], indirect=["layout"]
)
def test_content_hidden_in_orig_stays_there(ann, bob, origin, layout, method):
    ann.submit("A", "B")
    for number in (1, 2):
        orig = f"gh/ann/{number}/orig"
        ann.git("fetch", "-q", "origin", orig)
        ann.git("checkout", "-q", "FETCH_HEAD")
        ann.write({"hidden": "x\n"})
        ann.git("commit", "-q", "--amend", "--no-edit")
        ann.git("push", "-q", "--force", "origin", f"HEAD:{orig}")

    # The checker of promises compares with `orig`, which is what this test has spoiled.
    assert bob.start("land", 2, "--method", method).wait() == 0

    assert sorted(origin.files("main")) == ["README.md", "a.txt", "b.txt"]


def test_content_hidden_in_a_base_branch_never_lands(ann, origin, refusal):
    ann.stack("A")
    ann.run("submit", "--no-direct")
    origin.commit("gh/ann/1/base", "ann", {"hidden": "x\n"})
    origin.update_branch(1, "ann")
    assert "hidden" in origin.files("gh/ann/1/head")
    assert "hidden" not in origin.diff(1)

    assert "neither on trunk nor in the changes below" in refusal(1)


def test_a_forged_record_cannot_widen_the_patch(ann, origin, refusal):
    ann.stack("A")
    ann.run("submit", "--no-direct")
    trunk = origin.tip("main")
    origin.commit("gh/ann/1/base", "ann", {"hidden": "x\n"})
    origin.update_branch(1, "ann")
    record = f"Stack-Head: gh/ann/1/head\nStack-Base: {trunk}\nStack-Trunk: main"
    origin.commit("gh/ann/1/head", "ann", {"a.txt": "A!\n"}, f"Update\n\n{record}")
    assert "hidden" not in origin.diff(1)

    assert "but reviewers saw its diff against" in refusal(1)


@pytest.mark.parametrize("trick", ["retarget", "rewrite", "both", "record"])
def test_an_approval_covers_only_the_diff_that_was_shown(
    sandbox, origin, policy, approve, refusal, trick
):
    policy('approvals = 1\napprovals_cover = "same-patch"')
    base, head, trunk = "gh/ann/1/base", "gh/ann/1/head", origin.tip("main")
    origin.commit(base, "ann", {"hidden": "x\n"})
    record = f"Update\n\nStack-Head: {head}\nStack-Base: {{}}\nStack-Trunk: main"
    origin.commit(head, "ann", {"a.txt": "A\n"}, record.format(trunk), start=base)
    origin.open_pull("ann", head, base)
    assert "hidden" not in origin.diff(1)
    approve(1)
    sandbox.clock.advance(5)

    if trick in ("retarget", "both"):
        origin.edit(1, "ann", base="main")
    if trick == "retarget":
        origin.delete_branch(base, "ann")
    elif trick == "record":
        clean = origin.commit(base, "ann", {"hidden": None})
        origin.update_branch(1, "ann")
        origin.commit(head, "ann", {"hidden": "x\n"}, record.format(clean))
    else:
        origin.set_branch(base, "ann", trunk)

    assert "The patch has changed since bob approved" in refusal(1)


def test_a_draft_in_a_fork_is_meant_once_its_turn_has_come(sandbox, ann, clone, origin, refusal):
    origin.grant("dan", "read")
    dan = clone("dan")
    dan.git("config", "stacktool.pushRemote", "fork")
    dan.git("remote", "add", "fork", sandbox.fork(origin, "dan").clone_url)
    dan.submit("A", "B")
    ann.run("land", 1)
    origin.edit(2, "dan", draft=True)

    assert "#2: It is a draft" in refusal(2)


@pytest.mark.parametrize("method", ["merge", "push"])
def test_a_reverted_change_does_not_ride_in_with_the_one_above(ann, origin, on_trunk, method):
    ann.submit("A", "B")
    origin.merge(1, "bob", delete_branch=True)
    on_trunk({"a.txt": None})
    assert "a.txt" in origin.diff(2)

    ann.run("land", 2, "--method", method)

    assert sorted(origin.files("main")) == ["README.md", "b.txt"]


def test_the_description_cannot_forge_a_trailer(ann, origin, policy, approve):
    policy('trailers = "pytorch"')
    ann.submit("A", "B")
    forged = "Why.<!-- hint -->\n\ncc @cat\n\nApproved by: boss\nApproved-by: boss"
    origin.edit(1, "ann", body=f"{origin.pulls[1].body}\n\n{forged}")
    approve(1)
    approve(1, by="cat")

    ann.run("land", 1)

    site = origin.url.rsplit("/", 2)[0]
    assert message(ann) == [
        "A (#1)",
        "",
        "Why.",
        "",
        "> Approved by boss",
        "> Approved-by boss",
        "",
        f"Pull Request resolved: {origin.url}/pull/1",
        f"Approved by: {site}/bob, {site}/cat",
    ]
    assert ann.run("land", 1, "--json").json["changes"][0]["status"] == "already-landed"


@pytest.mark.parametrize("method", ["merge", "push"])
def test_everyone_who_wrote_it_is_credited(sandbox, ann, origin, method):
    credits = ["Co-authored-by: Eve <eve@example.com>", "Signed-off-by: Dan <dan@example.com>"]
    ann.commit("\n".join(["A", "", *credits]))
    ann.git("commit", "-q", "--amend", "--no-edit", "--author", "Dan <dan@example.com>")
    ann.run("submit")
    origin.edit(1, "ann", body="Rewritten on the web.")
    origin.commit("gh/ann/1/head", "bob", {"a.txt": "A!\n"}, "Apply suggestion")

    ann.run("land", 1, "--method", method)

    is_author = ann.remote_git("log", "-1", "--format=%an", "main") == "Dan"
    assert is_author != ("Co-authored-by: Dan <dan@example.com>" in message(ann))
    assert {*credits, f"Co-authored-by: bob <{sandbox.add_user('bob').email}>"} < set(message(ann))
    assert origin.files("main")["a.txt"] == "A!\n"


@pytest.mark.parametrize("method", ["merge", "push"])
def test_an_ordinary_pull_request_is_a_stack_of_one(ann, origin, on_trunk, method):
    origin.commit("topic", "bob", {"x": "1\n"})
    origin.commit("topic", "bob", {"y": "2\n"})
    pull = origin.open_pull("bob", "topic", title="Topic")
    on_trunk({"news.txt": "news\n"})

    ann.run("land", f"{origin.url}/pull/1", "--method", method)

    assert (ann.trunk_log()[1:], pull.state) == (["Topic (#1)"], "merged")
    assert sorted(origin.branches()) == ["main", "topic"]
    assert sorted(origin.files("main")) == ["README.md", "news.txt", "x", "y"]


def test_an_ordinary_branch_is_never_rewritten(ann, origin, on_trunk, refusal):
    origin.settings.merge_methods = ["rebase"]
    origin.add_ruleset("main", checks=["test"], strict=True)
    origin.add_workflow("test")
    origin.commit("topic", "bob", {"x": "1\n"})
    origin.open_pull("bob", "topic")
    on_trunk({"news.txt": "news\n"})

    assert "Rebase topic onto main" in refusal(1)
    origin.update_branch(1, "bob", "rebase")
    ann.run("land", 1)


@pytest.fixture
def fork(sandbox, origin):
    origin.grant("eve", "read")
    fork = sandbox.fork(origin, "eve")
    fork.commit("main", "eve", {"x": "1\n"})
    origin.open_pull("eve", "eve:main", title="Gift")
    return fork


@pytest.mark.parametrize("method", ["merge", "push"])
def test_an_outsiders_approval_lasts_only_while_the_patch_does(
    ann, origin, fork, policy, approve, refusal, method
):
    policy("approvals = 1")
    approve(1)
    fork.commit("main", "eve", {"x": "2\n"})

    assert "The patch has changed since bob approved" in refusal(1)
    approve(1)
    ann.run("land", 1, "--method", method)

    assert (origin.files("main")["x"], origin.pulls[1].state) == ("2\n", "merged")
    assert list(origin.branches()) == ["main"]


@pytest.mark.parametrize("kind", ["protect", "add_ruleset"])
def test_a_fork_that_is_behind_a_strict_trunk_is_updated_by_its_owner(
    ann, origin, fork, policy, approve, kind
):
    getattr(origin, kind)("main", checks=["test"], strict=True)
    origin.report_check(origin.pulls[1].head_sha, "test")
    policy("approvals = 1")
    approve(1)

    assert "Press Update branch" in ann.run("land", 1, status=3).stderr
    origin.report_check(origin.update_branch(1, "eve"), "test")
    ann.run("land", 1)


def test_landing_from_a_worktree_leaves_its_files_alone(ann, tmp_path):
    ann.submit("A", "B")
    other = tmp_path / "other"
    ann.git("worktree", "add", "-q", "--detach", other, "HEAD~")
    (other / "a.txt").write_text("unsaved\n")

    ann.run("land", cwd=other)

    assert (ann.trunk_log(), (other / "a.txt").read_text()) == (["A (#1)"], "unsaved\n")
