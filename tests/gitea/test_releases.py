"""Release branches and rewritten branches, on a real Gitea."""

from tools.harness.branch_pulls import push_branches

RELEASE = "release/0.16"


def test_a_hotfix_goes_to_the_release_that_it_was_cut_from_behind_a_late_check(ann, origin):
    origin.commit(RELEASE, "bob", {"VERSION": "0.16.1\n"}, message="Release 0.16.1")
    origin.report_status(origin.commit("feature", "bob", {"feature.txt": "unreleased\n"}), "test")
    origin.call("POST", "pulls", {"head": "feature", "base": "main", "title": "New"}, login="bob")
    origin.merge(1, "bob")
    main = origin.tip("main")
    ann.git("fetch", "-q")
    ann.git("switch", "-q", RELEASE)
    ann.git("switch", "-q", "-c", "hotfix")

    assert f"trunk is {RELEASE}" in ann.submit("Hotfix").stdout
    assert [(pull.title, pull.base) for pull in origin.open_pulls()] == [("Hotfix", RELEASE)]
    assert "`test` is expected, and has not begun" in ann.run("land", status=4).stderr
    origin.report_status(origin.head(2), "test", "pending")
    assert "`test` has not finished" in ann.run("land", status=4).stderr
    origin.report_status(origin.head(2), "test")
    ann.run("land")
    ann.run("sync")

    log = origin.git("log", "-2", "--format=%s", RELEASE)
    assert log.splitlines() == ["Hotfix (#2)", "Release 0.16.1"]
    assert (origin.tip("main"), ann.git("rev-parse", "HEAD")) == (main, origin.tip(RELEASE))


def test_what_was_forced_out_of_a_merged_lower_branch_is_not_imported(ann, clone, origin):
    def open_pull(head, base, title):
        request = {"head": head, "base": base, "title": title}
        return origin.call("POST", "pulls", request, login="ann").json()["number"]

    push_branches(ann, open_pull, "parser", "printer")
    ann.git("push", "-q", "-f", "origin", "parser~:parser")
    origin.settle(1)
    origin.merge(1, "bob")
    laptop = clone("ann")

    laptop.run("import", 2)
    laptop.run("submit")
    laptop.run("land")

    assert origin.git("show", "main:parser.txt", "main:printer.txt").split() == [
        "parser",
        "printer",
        "printer",
    ]


def test_what_a_hotfix_closes_on_a_release_is_announced(ann, origin):
    origin.commit(RELEASE, "bob", {"VERSION": "0.16.1\n"})
    origin.call("POST", "issues", {"title": "It crashes"})
    ann.git("fetch", "-q")
    ann.git("switch", "-q", "-c", "hotfix", f"origin/{RELEASE}")
    ann.submit("Hotfix\n\nFixes #1")

    assert "closes #1" in ann.run("land").stdout
    assert origin.call("GET", "issues/1").json()["state"] == "closed"


def test_a_stack_is_backported_once_and_lands_on_the_release(ann, origin):
    origin.commit(RELEASE, "bob", {"VERSION": "0.16.1\n"}, message="Release 0.16.1")
    ann.submit("A", "B")
    ann.run("land")

    for _ in range(2):
        ann.run("backport", "1", "2", "--onto", RELEASE)

    assert [pull.title for pull in origin.open_pulls()] == [f"[{RELEASE}] {x}" for x in "AB"]
    assert origin.comments(2).count(f"The backport to `{RELEASE}` is #4.") == 1
    ann.run("land", "4")
    assert ann.run("backport", "1", "2", "--onto", RELEASE).stdout.count("already there") == 2
