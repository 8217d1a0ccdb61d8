"""An imported change holds its own work, and nothing else."""

import re
import shlex

import pytest

from tools.harness.looking import everything, lines


def branch(developer, name, base, *commits, **options):
    """An ordinary branch with a commit for each set of files, and its pull request."""
    developer.git("switch", "-q", "-c", name)
    for count, files in enumerate(commits):
        developer.commit(f"{name} {count}", files)
    developer.git("push", "-q", "-u", "origin", name)
    return developer.origin.open_pull(developer.login, name, base, f"Add {name}", **options)


def force(developer, name, *commands):
    developer.git("switch", "-q", name)
    for command in commands:
        developer.git(*command.split())
    developer.git("push", "-q", "-f", "origin", name)


def changed(developer, revision="HEAD"):
    return developer.git("show", "--format=", "--name-status", "-M", revision).splitlines()


def answers_in(run):
    return [shlex.split(text) for text in re.findall(r"`stacktool (import [^`]*)`", run.stderr)]


@pytest.fixture
def by_hand(ann):
    """#1 has a second commit that it should not have, and #2 stands on it."""
    branch(ann, "parser", "main", {"parser.txt": lines()}, {"debug.env": "oops\n"})
    branch(ann, "printer", "parser", {"printer.txt": "one\n"}, {"printer.txt": "two\n"})


@pytest.mark.parametrize("rewrite", ["amended", "cut back", "squashed", "reverted", "rebased"])
def test_a_fresh_clone_imports_only_own_work_above_a_rewritten_branch(
    ann, clone, origin, by_hand, rewrite
):
    origin.commit("main", "cat", {"news.txt": "news\n"})
    commands = {
        "amended": ["mv debug.env example.env", "commit -q --amend --no-edit"],
        "cut back": ["reset -q --hard HEAD~"],
        "squashed": ["reset -q --soft HEAD~2", "rm -qf debug.env", "commit -q -m Squashed"],
        "reverted": ["revert --no-edit HEAD"],
        "rebased": ["reset -q --hard HEAD~", "pull -q --rebase origin main"],
    }
    force(ann, "parser", *commands[rewrite])
    laptop = clone("ann", "--single-branch")

    laptop.run("import", 2)
    assert changed(laptop) == ["A\tprinter.txt"]
    laptop.run("submit")
    assert origin.pulls[2].changed_paths == ["printer.txt"]
    laptop.run("land")

    assert {"printer.txt", "debug.env"} & origin.files("main").keys() == {"printer.txt"}


def test_a_commit_that_is_left_out_is_named_and_can_be_kept(ann, by_hand):
    force(ann, "parser", "reset -q --hard HEAD~")

    assert "parser 1" in ann.run("import", 2, "--dry-run").output
    ann.run("import", 2, "--after", "2:parser")

    assert changed(ann) == ["A\tdebug.env", "A\tprinter.txt"]


def test_checking_an_imported_one_out_again_does_not_widen_it(ann, by_hand):
    force(ann, "parser", "reset -q --hard HEAD~")
    ann.run("import", 2)

    ann.run("checkout", 2, "--branch", "again")

    assert changed(ann) == ["A\tprinter.txt"]


@pytest.mark.parametrize("how", ["--rebase", "--no-rebase"])
def test_the_upper_branch_alone_was_brought_up_to_date(ann, origin, by_hand, how):
    origin.commit("main", "cat", {"news.txt": "news\n"})
    force(ann, "printer", f"pull -q --no-edit {how} origin main")

    ann.run("import")

    assert (ann.titles(), changed(ann)) == (["Add parser", "Add printer"], ["A\tprinter.txt"])
    ann.run("submit")
    assert origin.pulls[2].changed_paths == ["printer.txt"]


def test_two_branches_that_have_swapped_places_each_keep_their_work(ann, origin, by_hand):
    origin.edit(2, "ann", base="main")
    force(ann, "printer", "rebase -q --onto main parser")
    force(ann, "parser", "rebase -q printer")
    origin.edit(1, "ann", base="printer")

    ann.run("import")

    assert changed(ann, "HEAD~") == ["A\tprinter.txt"]
    assert changed(ann) == ["A\tdebug.env", "A\tparser.txt"]


@pytest.mark.parametrize("deletes", [True, False])
def test_the_lower_one_was_squashed_into_trunk(ann, origin, deletes):
    origin.settings.delete_on_merge = deletes
    branch(ann, "parser", "main", {"f.txt": lines()}, {"f.txt": lines(l3="two")})
    branch(ann, "printer", "parser", {"f.txt": lines(l3="three")})
    origin.merge(1, "bob", method="squash")

    ann.run("import")
    ann.run("sync")

    assert (ann.titles(), changed(ann)) == (["Add printer"], ["M\tf.txt"])


def test_what_was_merged_and_reverted_does_not_come_back(ann, origin, by_hand):
    origin.merge(1, "bob", delete_branch=True)
    origin.commit("main", "cat", {"parser.txt": None, "debug.env": None}, "Revert the parser")

    for step in ("import", "sync", "submit", "land"):
        ann.run(step)

    assert {"printer.txt", "debug.env"} & origin.files("main").keys() == {"printer.txt"}


def test_the_work_of_a_closed_one_stays_apart_and_can_be_dropped(ann, origin, by_hand):
    origin.close(1, "bob")

    assert "#1 is closed" in ann.run("import").output
    for step in ("drop 1", "submit", "land"):
        ann.run(*step.split())

    assert {"printer.txt", "parser.txt"} & origin.files("main").keys() == {"printer.txt"}


@pytest.mark.parametrize("doubt", ["retargeted", "edited", "unrecorded"])
def test_where_the_record_cannot_settle_it_import_asks(ann, origin, by_hand, doubt):
    if doubt == "retargeted":
        origin.edit(2, "ann", base="main")
        origin.close(1, "ann")
    elif doubt == "edited":
        amend = ["mv debug.env other.env", "commit -q --amend --no-edit"]
        force(ann, "printer", "reset -q --hard parser", *amend, "cherry-pick parser..@{upstream}")
    else:
        force(ann, "printer", "reset -q --hard HEAD~", "rm -q debug.env", "commit -q -m Tidy")
        origin.ref_log.clear()
    before = everything(ann)

    run = ann.run("import", status=3)

    assert everything(ann) == before
    narrow, wide = answers_in(run)
    ann.run(*narrow, "--branch", "narrow")
    ann.run(*wide, "--branch", "wide")
    assert len(changed(ann, "narrow")) == 1 < len(changed(ann, "wide"))


@pytest.mark.parametrize("answer", ["2", "7:HEAD~", "2:nowhere", "2:HEAD", "1:printer"])
def test_an_answer_that_names_no_commit_of_the_pull_request_is_an_error(ann, by_hand, answer):
    ann.run("import", "--after", answer, status=2)

    assert ann.git("branch", "--show-current") == "printer"


def test_a_branch_with_two_pull_requests_is_named(ann, origin):
    origin.set_branch("release", "cat", "main")
    branch(ann, "fix", "main", {"fix.txt": "fix\n"})
    origin.open_pull("bob", "fix", "release", "Backport the fix")

    assert "both #1 and #2" in ann.run("import", 1, status=3).stderr
    assert "both #2 and #1" in ann.run("import", status=3).stderr


def test_a_second_pull_request_that_is_opened_after_the_import_is_not_widened(ann, origin):
    origin.set_branch("release", "cat", "main")
    branch(ann, "fix", "main", {"fix.txt": "fix\n"})
    ann.run("import")
    origin.open_pull("bob", "fix", "release", "Backport the fix")
    origin.commit("main", "cat", {"next-version.txt": "not for the release\n"})
    ann.run("sync")

    assert "#2" in ann.run("submit", status=3).stderr
    assert origin.pulls[2].changed_paths == ["fix.txt"]


LISTS = {
    "stack-pr": "Stacked PRs:\n * #2\n * __->__#1\n\n--- --- ---\n\n### Add parser\n\nWords.\n",
    "sapling": "Words.\n\n---\n[//]: # (BEGIN SAPLING FOOTER)\n"
    "Made with Sapling.\n* #2\n* __->__ #1\n",
    "git-town": "Words.\n\n<!-- branch-stack-start -->\n- main\n  - #2\n<!-- branch-stack-end -->",
}


@pytest.mark.parametrize("tool", LISTS)
def test_the_list_of_another_tool_does_not_land(ann, origin, tool):
    branch(ann, "parser", "main", {"parser.txt": "parser\n"}, body=LISTS[tool])
    branch(ann, "printer", "parser", {"printer.txt": "printer\n"})
    for step in ("import", "submit", "land 1"):
        ann.run(*step.split())

    message = ann.remote_git("log", "-1", "--format=%B", "main")
    assert message.partition("\n\nPull-Request")[0] == "Add parser (#1)\n\nWords."


def test_a_commit_on_top_of_an_ordinary_pull_request_comes_along(ann, origin):
    branch(ann, "notes", "main", {"notes.txt": "one\n"}, {"notes.txt": "two\n"})
    ann.commit("The next change")

    [stack] = ann.run("status", "--json").json["stacks"]
    ann.run(*shlex.split(stack["next"]["command"])[1:])
    ann.run("submit")

    assert ann.open_pull_requests() == ["#1 Add notes", "#2 The next change"]
