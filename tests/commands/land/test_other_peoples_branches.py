"""Pull requests that were opened from ordinary branches."""

import pytest


def stack_of(developer, *args):
    return developer.run("status", *args, "--json").json["stacks"][0]


def push_ordinary_pull_requests(developer, origin, *branches):
    """Each branch stands on the one before it, and has a pull request against it."""
    below = "main"
    for branch in branches:
        developer.git("switch", "-q", "-c", branch)
        developer.commit(f"Add {branch}")
        developer.git("push", "-q", "origin", branch)
        origin.open_pull(developer.login, branch, below, f"Add {branch}")
        below = branch


def pick_onto_trunk(developer, *numbers):
    developer.git("switch", "-q", "-c", "stack", "--no-track", "origin/main")
    for number in numbers:
        developer.run("cherry-pick", number)


def on_trunk(origin, files):
    origin.commit("main", "cat", files, "Set up")


def test_landing_on_develop_leaves_a_colleagues_release_pull_request_open(ann, origin):
    origin.commit("develop", "bob", {"next.txt": "next\n"})
    origin.open_pull("bob", "develop", "main", "Release")
    origin.commit("topic", "ann", {"topic.txt": "topic\n"}, start="develop")
    origin.open_pull("ann", "topic", "develop", "Add topic")

    ann.run("land", 2, status=None)

    assert origin.pulls[1].state == "open"


def test_status_does_not_call_an_open_ordinary_pull_request_landed(ann, origin):
    push_ordinary_pull_requests(ann, origin, "table", "endpoint")
    pick_onto_trunk(ann, 1, 2)

    assert "landed" not in [change["state"] for change in stack_of(ann)["changes"]]


def test_land_does_not_merge_into_the_branch_of_another_open_pull_request(ann, origin):
    origin.add_ruleset("main", approvals=1)
    push_ordinary_pull_requests(ann, origin, "table", "endpoint")
    before = origin.tip("table")

    ann.run("land", 2, status=None)

    assert origin.tip("table") == before


def test_submit_does_not_silently_duplicate_the_open_pull_request_of_the_branch(ann, origin):
    push_ordinary_pull_requests(ann, origin, "table")

    run = ann.run("submit", status=None)

    assert len(origin.open_pulls()) == 1 or "#1" in run.output


def test_abandon_names_prune_only_for_branches_that_prune_deletes(ann, origin):
    push_ordinary_pull_requests(ann, origin, "table")
    ann.git("switch", "-q", "main")

    promised = "prune" in ann.run("abandon", 1).output
    ann.run("prune", "--yes")

    assert not promised or "table" not in origin.branches()


def test_a_commit_from_a_colleagues_ordinary_pull_request_gets_no_second_one(ann, origin):
    origin.commit("parser", "bob", {"parser.py": "pass\n"}, "Add parser")
    origin.open_pull("bob", "parser", title="Add parser")
    ann.git("fetch", "-q")
    ann.git("switch", "-q", "-c", "mine", "origin/parser")
    ann.commit("Use parser")

    ann.run("submit", status=None)

    assert [pull.author for pull in origin.pulls.values() if pull.title == "Add parser"] == ["bob"]


def test_a_closing_keyword_does_not_close_an_unlanded_change_of_the_stack(ann, origin, layout):
    ann.submit("A\n\nGroundwork for the fix. The next change fixes #2.", "B")

    ann.run("land", 1, status=None)

    assert origin.pulls[2].state == "open"


def test_submit_does_not_take_a_change_out_of_the_merge_queue_in_silence(ann, origin):
    origin.add_ruleset("main", merge_queue="squash")
    origin.settings.queue_paused = True
    ann.submit("A", "B")
    ann.run("land", "1", status=4)
    on_trunk(origin, {"other.txt": "other\n"})
    ann.rebase()
    ann.amend("B")

    run = ann.run("submit", status=None)

    origin.settings.queue_paused = False
    origin.settle()
    assert origin.pulls[1].state == "merged" or "queue" in run.output


@pytest.fixture
def release(origin):
    """#1 takes `develop` to `main`, and #2 is a topic for `develop`."""
    origin.commit("develop", "bob", {"next.txt": "next\n"}, "Add next")
    origin.open_pull("bob", "develop", "main", "Release")
    origin.commit("topic", "ann", {"topic.txt": "topic\n"}, start="develop")
    origin.open_pull("ann", "topic", "develop", "Add topic")


def states(origin):
    return [(pull.state, pull.base) for pull in origin.pulls.values()]


def test_land_names_both_readings_of_a_branch_that_has_a_pull_request(ann, release):
    run = ann.run("land", 2, status=3)

    assert "land 2 --base develop" in run.stderr and "land 2 --base main" in run.stderr
    assert ann.wrote_nothing()
    assert stack_of(ann, 2)["next"]["command"] == "stacktool land 2 --base BRANCH"


@pytest.mark.parametrize("how", ["flag", "setting", "protection", "ruleset"])
@pytest.mark.parametrize("method", ["merge", "push"])
def test_a_branch_that_is_named_or_protected_is_a_trunk(ann, origin, release, how, method):
    if how == "setting":
        ann.git("config", "stacktool.trunk", "develop")
    elif how == "protection":
        origin.protect("develop")
    elif how == "ruleset":
        origin.add_ruleset("develop")

    run = ann.run("land", 2, "--method", method, *["--base", "develop"] * (how == "flag"))

    assert "On develop:" in run.stdout
    assert "topic.txt" in origin.files("develop") and "next.txt" not in origin.files("main")
    assert (states(origin)[0], origin.pulls[1].comments) == (("open", "main"), [])


@pytest.mark.parametrize("titles", [["A"], ["A", "B"]])
def test_a_stack_that_was_submitted_for_a_branch_lands_there(
    clone, origin, release, layout, titles
):
    ann = clone("ann", "--branch", "develop")
    ann.stack(*titles)
    ann.run("submit", "--base", "develop")

    clone("cat").run("land", 2 + len(titles))

    assert "a.txt" in origin.files("develop")
    assert states(origin)[:2] == [("open", "main"), ("open", "develop")]


def test_a_change_that_someone_retargeted_by_hand_is_in_doubt(ann, origin, release):
    ann.submit("A")
    origin.edit(3, "ann", base="develop")

    assert "--base develop" in ann.run("land", status=3).stderr


@pytest.mark.parametrize("deletes", [False, True])
def test_a_stack_made_by_hand_lands_whole_when_told_its_trunk(ann, origin, deletes):
    origin.settings.delete_on_merge = deletes
    push_ordinary_pull_requests(ann, origin, "table", "endpoint", "page")

    ann.run("land", 3, "--base", "main")

    assert ann.trunk_log() == ["Add table (#1)", "Add endpoint (#2)", "Add page (#3)"]


def test_landing_the_release_leaves_what_is_headed_for_develop_alone(ann, origin, release):
    ann.run("status", 2)
    topic = origin.tip("topic")

    ann.run("land", 1)

    assert (states(origin)[1], origin.tip("topic")) == (("open", "develop"), topic)


def test_the_bot_does_not_guess_either(bot, origin, release):
    bot.approve(2)
    bot.ask(2)
    bot.tick(status=None)
    assert "protect it" in bot.reply(2)

    origin.protect("develop")
    bot.ask(2)
    bot.drain()

    assert states(origin) == [("open", "main"), ("merged", "develop")]


@pytest.mark.parametrize("copy", ["same", "rebased", "amended", "by-number", "from-a-stack"])
def test_a_commit_under_review_gets_a_second_pull_request_only_when_asked(ann, bob, origin, copy):
    if copy == "from-a-stack":
        bob.submit("Add parser")
    else:
        origin.commit("parser", "bob", {"parser.py": "pass\n"}, "Add parser")
        origin.open_pull("bob", "parser", title="Add parser")
    source = "pull/1/head" if copy == "by-number" else origin.pulls[1].head
    ann.git("fetch", "-q", "origin", source)
    ann.git("switch", "-q", "-c", "mine", "FETCH_HEAD")
    if copy == "amended":
        ann.amend("Add parser", {"parser.py": "better\n"})
    elif copy == "rebased":
        on_trunk(origin, {"other.txt": "other\n"})
        ann.rebase()
    ann.commit("Use parser")

    assert "bob's pull request #1" in ann.run("submit", status=3).stderr
    assert ann.wrote_nothing()
    ann.run("submit", "--new")
    assert ann.open_pull_requests() == ["#1 Add parser", "#2 Add parser", "#3 Use parser"]


def test_a_backport_of_an_open_change_is_no_duplicate(ann, origin):
    origin.commit("stable", "bob", {"version.txt": "1\n"})
    push_ordinary_pull_requests(ann, origin, "fix")
    ann.git("fetch", "-q")
    ann.git("switch", "-q", "-c", "backport", "origin/stable")
    ann.git("cherry-pick", "fix")

    ann.run("submit", "--base", "stable")

    assert origin.pulls[2].base == "stable"


def test_what_a_keyword_closes_is_announced(ann, origin):
    origin.commit("old", "bob", {"old.txt": "old\n"})
    origin.open_pull("bob", "old", title="An earlier try")
    ann.submit("A\n\nCloses #1.")

    assert "closes #1" in ann.run("land", "--dry-run").stdout
    assert "closes #1" in ann.run("land").stdout


def test_a_queued_change_stays_queued_unless_its_patch_changes(ann, origin, layout):
    origin.add_ruleset("main", merge_queue="squash")
    origin.settings.queue_paused = True
    ann.submit("A", "B")
    ann.run("land", "1", status=4)
    on_trunk(origin, {"other.txt": "other\n"})
    ann.rebase()

    ann.run("submit")
    assert stack_of(ann)["changes"][0]["state"] == "queued"
    assert stack_of(ann)["next"]["command"] == "stacktool status --watch"

    ann.amend("A")
    assert "#1 would leave the merge queue" in ann.run("submit", "--dry-run").output
    assert "#1 has left the merge queue" in ann.run("submit").output
    assert stack_of(ann)["changes"][0]["state"] == "ready"


def test_the_plan_names_the_rest_of_the_stack(ann):
    ann.submit("A", "B", "C")

    assert ann.run("land", 1, "--dry-run", "--json").json["others"] == [2, 3]
    assert ann.run("land", 1, "--json").json["others"] == [2, 3]


def test_land_names_a_forks_pull_request_that_it_retargets(sandbox, ann, origin):
    ann.submit("A")
    sandbox.fork(origin, "cat").commit("gh/ann/1/head", "cat", {"y": "2\n"})
    origin.open_pull("cat", "cat:gh/ann/1/head", "gh/ann/1/head")

    run = ann.run("land")

    assert origin.pulls[2].base == "main"
    assert "#2" in run.output


@pytest.mark.parametrize("by_bot", [False, True])
def test_land_names_an_ordinary_pull_request_that_its_merge_retargets(ann, bot, origin, by_bot):
    origin.settings.delete_on_merge = True
    for head, base in [("parser", "main"), ("lexer", "parser")]:
        origin.commit(head, "bob", {head: "new\n"}, start=base)
        origin.open_pull("bob", head, base)

    if by_bot:
        bot.approve(1)
        bot.ask(1)
        bot.drain()
    said = bot.reply(1) if by_bot else ann.run("land", 1).stdout

    assert origin.pulls[2].base == "main"
    assert "retargets #2" in said
