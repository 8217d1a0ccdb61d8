from stacktool.commands.prune import prune
from stacktool.progress import Silent
from stacktool.workspace.context import open_context


def submit_alone(developer, *titles):
    for title in titles:
        developer.reorder()
        developer.submit(title)


def test_it_says_which_slots_never_landed_and_how_to_keep_them(ann, bob, clone, origin):
    submit_alone(ann, "Landed", "Closed", "Late", "Open")
    bob.submit("Bob's")
    origin.close(5, "bob")
    origin.merge(1, "bob")
    origin.close(2, "ann")
    origin.merge(3, "bob")
    laptop = clone("ann")
    origin.commit("gh/ann/3/head", "ann", {"late.txt": "an afterthought\n"})
    origin.commit("gh/ann/9/head", "ann", {"draft.txt": "draft\n"}, "Never opened")
    origin.commit("gh/ann/notes", "ann", {"notes.txt": "not a slot\n"})

    refusal = laptop.run("prune", status=3)
    assert "the branches of 4 changes, 3 with work that never landed" in refusal.stderr
    assert laptop.wrote_nothing()
    plan = laptop.run("prune", "--dry-run", "--yes", "--json").json
    assert laptop.wrote_nothing()
    assert [(slot["title"], slot["fate"]) for slot in plan["slots"]] == [
        ("Landed", "landed"),
        ("Closed", "never-landed"),
        ("Late", "pushed-after-landing"),
        ("Never opened", "never-landed"),
    ]

    run = laptop.run("prune", "--yes")

    assert {name.removesuffix("/head").removesuffix("/orig") for name in ann.slots()} == {
        "gh/ann/4",
        "gh/bob/5",
        "gh/ann/notes",
    }
    for line in run.stdout.splitlines():
        if line.startswith("  git branch"):
            laptop.git(*line.split()[1:])
    assert laptop.git("show", "kept-3:late.txt", "kept-9:draft.txt") == "an afterthought\ndraft"
    assert "nothing to prune" in laptop.run("prune").stdout


def test_a_merge_into_its_own_base_is_no_landing(ann, origin):
    ann.commit("A")
    ann.run("submit", "--layout", "isolated")
    origin.merge(1, "bob")

    assert ann.run("prune", "-n", "--json").json["slots"][0]["fate"] == "never-landed"


def test_whatever_an_open_pull_request_uses_stays(ann, origin):
    submit_alone(ann, "Base of another", "Has a newer closed twin", "Opened from orig")
    origin.commit("topic", "bob", {"topic.txt": "topic\n"}, start="gh/ann/1/head")
    origin.open_pull("bob", "topic", "gh/ann/1/head")
    origin.close(origin.open_pull("ann", "gh/ann/2/head", "topic").number, "ann")
    origin.open_pull("bob", "gh/ann/3/orig")
    origin.close(1, "ann")
    origin.close(3, "ann")

    result = ann.run("prune", "--yes", "--json").json

    assert ann.wrote_nothing()
    assert result["kept"] == [{"slot": "gh/ann/1", "base_of": [4]}]


def test_a_forks_branch_stays_while_a_pull_request_upstream_uses_it(sandbox, clone, origin):
    fork = sandbox.fork(origin, "ann")
    fork.commit("gh/ann/1/head", "ann", {"a.txt": "a\n"})
    origin.open_pull("ann", "ann:gh/ann/1/head")

    clone("ann", repository=fork).run("prune", "--yes")

    assert fork.tip("gh/ann/1/head")


def test_a_push_at_the_last_moment_is_not_deleted(sandbox, ann, origin):
    ann.submit("A")
    origin.close(1, "ann")
    sandbox.trap(
        lambda call: origin.commit("gh/ann/1/head", "bob", {"late.txt": "late\n"}),
        match=lambda call: call.kind == "push",
    )

    ann.run("prune", "--yes", status=3)

    assert "late.txt" in origin.files("gh/ann/1/head")


def test_what_is_reopened_while_the_user_thinks_stays(ann, origin, monkeypatch):
    submit_alone(ann, "A", "B")
    origin.close(1, "ann")
    origin.close(2, "ann")
    monkeypatch.setenv("STACKTOOL_TOKEN", ann.user.token)

    with open_context(ann.path, Silent(), lock=True) as context:
        prune(context, confirm=lambda plan: origin.reopen(1, "bob"))

    assert ann.slots() == ["gh/ann/1/head", "gh/ann/1/orig"]
