"""A change goes to the branch that it was made for."""

import re
import shlex

import pytest

from tools.harness.branch_pulls import on_the_sandbox

RELEASE = "release/0.16"


def cut(origin, name=RELEASE, *, is_fresh=False):
    """Bob cuts a branch from main, which then moves on."""
    origin.set_branch(name, "bob", origin.tip("main"))
    if not is_fresh:
        origin.commit(name, "bob", {"VERSION": "0.16.1\n"}, "Release 0.16.1")
    origin.commit("main", "bob", {"feature.txt": "not for the release\n"}, "Unreleased feature")


def begin_on(developer, name=RELEASE, how="--track"):
    developer.git("fetch", "-q")
    if how == "local":
        developer.git("switch", "-q", name)
        developer.git("switch", "-q", "-c", "backport")
    elif how == "commit":
        developer.git("switch", "-q", "-c", "backport", developer.origin.tip(name))
    else:
        developer.git("switch", "-q", "-c", "backport", how, f"origin/{name}")


def status(developer, *args):
    [stack] = developer.run("status", *args, "--json").json["stacks"]
    return stack


def follow_advice(developer):
    return developer.run(*shlex.split(status(developer)["next"]["command"])[1:])


def commands_in(run):
    return re.findall(r"`stacktool ([^`]*)`", run.stderr)


def targets(origin):
    return [(pull.title, pull.base) for pull in origin.open_pulls()]


@pytest.mark.parametrize(
    ("how", "is_fresh"),
    [
        *((how, False) for how in ("--track", "commit")),
        *((how, True) for how in ("--track", "--no-track", "local")),
    ],
)
def test_a_hotfix_goes_to_the_release_that_its_branch_was_cut_from(ann, origin, how, is_fresh):
    cut(origin, is_fresh=is_fresh)
    begin_on(ann, how=how)
    ann.commit("Hotfix")
    main = origin.tip("main")

    assert (status(ann)["trunk"], status(ann, "--all")["trunk"]) == (RELEASE, RELEASE)
    assert ann.run("sync", "--json").json["trunk"] == RELEASE
    assert f"trunk is {RELEASE}" in ann.run("submit", "--dry-run").stdout
    assert f"trunk is {RELEASE}" in ann.run("submit").stdout
    ann.run("land")

    assert origin.tip("main") == main
    assert {"hotfix.txt", "feature.txt"} & origin.files(RELEASE).keys() == {"hotfix.txt"}


def test_other_peoples_branches_cost_a_stack_for_main_nothing(sandbox, ann, origin):
    cut(origin)
    origin.commit("topic", "bob", {"topic.txt": "topic\n"})
    ann.rebase()
    assert "trunk is" not in ann.submit("A").stdout

    ann.run("submit")

    assert len(sandbox.traffic.reads) == 1


@pytest.mark.parametrize("sign", ["protected", "targeted", "upstream"])
def test_a_trunk_of_any_name_is_known_by_its_use(ann, origin, sign):
    cut(origin, "qa")
    if sign == "protected":
        origin.add_ruleset("qa")
    elif sign == "targeted":
        origin.commit("other-fix", "bob", {"other.txt": "other\n"}, start="qa")
        origin.open_pull("bob", "other-fix", "qa")
    begin_on(ann, "qa", "--track" if sign == "upstream" else "commit")

    ann.submit("Hotfix")

    assert targets(origin)[-1] == ("Hotfix", "qa")


@pytest.mark.parametrize("command", ["submit", "sync"])
def test_a_branch_that_only_holds_the_lower_commits_leaves_two_readings(ann, origin, command):
    cut(origin, "qa")
    begin_on(ann, "qa", "commit")
    ann.commit("Hotfix")

    run = ann.run(command, status=3)

    assert ann.wrote_nothing()
    assert commands_in(run) == [f"{command} --base qa", f"{command} --base main"]
    assert "qa or main" in status(ann)["next"]["why"]
    assert ann.run(command, "--base", "qa", "--json").json["trunk"] == "qa"


def test_two_releases_that_hold_the_same_commits_are_both_named(ann, origin):
    cut(origin)
    origin.set_branch("release/0.17", "bob", RELEASE)
    begin_on(ann, how="commit")
    ann.commit("Hotfix")

    assert sorted(commands_in(ann.run("submit", status=3))) == [
        "submit --base release/0.16",
        "submit --base release/0.17",
    ]


@pytest.mark.parametrize("against", ["setting", "history"])
def test_an_upstream_that_other_evidence_contradicts_leaves_two_readings(ann, origin, against):
    cut(origin, is_fresh=True)
    begin_on(ann)
    ann.commit("Hotfix")
    if against == "setting":
        ann.git("config", "stacktool.trunk", "main")
    else:
        ann.rebase()

    run = ann.run("submit", status=3)

    assert commands_in(run) == [f"submit --base {RELEASE}", "submit --base main"]


@pytest.mark.parametrize("refspec", ["work", "work:ann/work"])
def test_a_branch_that_the_user_pushed_as_a_backup_is_no_trunk(ann, origin, refspec):
    ann.git("switch", "-q", "-c", "work")
    ann.commit("A")
    ann.git("push", "-q", "-u", "origin", refspec)

    ann.run("sync")
    ann.run("submit")

    assert targets(origin) == [("A", "main")]


def test_a_branch_that_has_merged_the_stack_to_try_it_is_no_trunk(ann, origin):
    cut(origin, "develop")
    ann.git("fetch", "-q")
    ann.commit("A")
    ann.git("switch", "-q", "develop")
    ann.git("merge", "-q", "--no-edit", "main")
    ann.git("push", "-q")
    ann.git("switch", "-q", "main")

    ann.run("submit")

    assert targets(origin) == [("A", "main")]


@pytest.mark.parametrize("is_fresh", [True, False])
def test_sync_never_moves_a_release_branch_onto_main(ann, origin, is_fresh):
    cut(origin, is_fresh=is_fresh)
    ann.git("fetch", "-q")
    ann.git("switch", "-q", RELEASE)

    ann.run("sync", "--base", "main", status=3)
    ann.run("sync", "--all", "--base", "main", "--yes")
    ann.run("sync", "--all", "--yes")
    assert ann.git("rev-parse", RELEASE) == origin.tip(RELEASE)

    origin.commit(RELEASE, "bob", {"VERSION": "0.16.2\n"}, "Release 0.16.2")
    ann.run("sync")
    assert ann.git("rev-parse", RELEASE) == origin.tip(RELEASE)


@pytest.mark.parametrize("name", ["develop", "qa"])
def test_sync_all_keeps_a_trunk_whose_release_was_merged(ann, origin, name):
    cut(origin, name)
    origin.merge(origin.open_pull("bob", name).number, "bob")
    if name == "qa":
        origin.add_ruleset(name)
    ann.git("fetch", "-q")
    ann.git("branch", name, f"origin/{name}")

    ann.run("sync", "--all", "--yes")

    assert ann.git("rev-parse", name) == origin.tip(name)


@pytest.mark.parametrize("how", ["--track", "commit"])
@pytest.mark.parametrize("is_fresh", [True, False])
def test_sync_all_keeps_an_unsent_backport_of_what_has_landed(ann, bob, origin, how, is_fresh):
    cut(origin, is_fresh=is_fresh)
    bob.rebase()
    bob.submit("Fix")
    bob.run("land")
    begin_on(ann, how=how)
    ann.git("cherry-pick", "origin/main")
    backport = ann.git("rev-parse", "HEAD")
    ann.git("switch", "-q", "main")

    ann.run("sync", "--all", "--yes")

    assert ann.git("rev-parse", "backport") == backport


def test_sync_all_takes_each_stack_to_its_own_trunk(ann, origin):
    cut(origin)
    begin_on(ann)
    ann.commit("Hotfix")
    ann.git("switch", "-q", "-c", "feature", "main")
    ann.commit("New work")
    origin.commit(RELEASE, "bob", {"VERSION": "0.16.2\n"}, "Release 0.16.2")

    ann.run("sync", "--all")

    assert ann.git("rev-parse", "backport~", "feature~").split() == [
        origin.tip(RELEASE),
        origin.tip("main"),
    ]


def test_a_second_backport_goes_where_the_first_has_landed(ann, origin):
    cut(origin)
    begin_on(ann)
    ann.submit("Hotfix")
    ann.run("land")
    ann.run("sync")
    ann.commit("Second hotfix")

    follow_advice(ann)

    assert targets(origin) == [("Second hotfix", RELEASE)]


def test_a_copy_of_an_open_change_does_not_take_the_release_to_main(ann, origin):
    cut(origin)
    ann.submit("Fix")
    begin_on(ann)
    ann.git("cherry-pick", "main")

    for command in ("submit", "sync"):
        assert "#1 is headed for main" in ann.run(command, status=3).stderr
    follow_advice(ann)
    follow_advice(ann)

    assert targets(origin) == [("Fix", "main"), ("Fix", RELEASE)]


def test_a_fix_that_is_picked_from_the_release_has_not_landed_on_main(ann, origin):
    cut(origin)
    begin_on(ann)
    ann.submit("Hotfix")
    ann.run("land")
    ann.git("switch", "-q", "-c", "forward", "origin/main")
    ann.git("cherry-pick", "backport")

    assert status(ann)["trunk"] == "main"
    ann.run("sync")

    assert ann.titles() == ["Hotfix"]


def test_the_local_edits_leave_the_commits_of_the_release_alone(ann, origin):
    cut(origin)
    begin_on(ann, how="commit")
    ann.stack("A", "B")

    ann.run("move", "HEAD", "--bottom")

    assert ann.titles() == ["Release 0.16.1", "B", "A"]


@pytest.mark.parametrize("flags", [[], ["--base", "main"]])
@pytest.mark.parametrize("method", ["squash", "merge"])
def test_what_is_imported_above_a_merged_branch_lands_on_trunk(ann, origin, method, flags):
    on_the_sandbox(ann, "parser", "printer")
    origin.merge(1, "bob", method=method)
    dead = origin.tip("parser")

    ann.run("import", *flags)
    for step in ("sync", "submit", "land"):
        ann.run(step)

    assert "printer.txt" in origin.files("main")
    assert origin.tip("parser") == dead


def test_nothing_lands_in_the_branch_of_a_closed_pull_request(ann, origin):
    on_the_sandbox(ann, "parser", "printer")
    origin.close(1, "bob")

    assert "#1" in ann.run("land", 2, status=3).output
    assert ann.wrote_nothing()


def test_a_merged_branch_that_a_stack_was_submitted_for_leaves_two_readings(ann, origin, layout):
    cut(origin, "qa")
    origin.open_pull("bob", "qa")
    begin_on(ann, "qa")
    ann.commit("A")
    ann.run("submit", "--base", "qa")
    origin.merge(1, "bob")

    assert commands_in(ann.run("land", status=3)) == ["land 2 --base qa", "land 2 --base main"]
    assert commands_in(ann.run("sync", status=3)) == ["sync --base qa", "sync --base main"]
    ann.run("sync", "--submit", "--base", "main")
    ann.run("land")

    assert "a.txt" in origin.files("main")
