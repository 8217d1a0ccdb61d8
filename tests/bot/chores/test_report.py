from markdown_it import MarkdownIt

from tests.sandbox.contract import check_traffic


def error(message):
    return [{"path": "tests/test_io.py", "message": message}]


def test_failures_are_sorted_and_the_comment_follows_the_checks(robot, origin, three, layout):
    trunk = robot.configure("""
        [land]
        unstable_checks = ["rocm*"]
        excuse_broken_trunk = true
        [bot.links]
        Preview = "https://docs.example.com/{number}/"
    """)
    three()
    for commit in (trunk, *map(robot.head, (1, 2, 3))):
        origin.report_check(commit, "windows", "failure", annotations=error("test_open"))
    origin.report_check(robot.head(1), "lint")
    origin.report_check(robot.head(2), "lint", "failure", title="1 error")
    top = robot.head(3)
    origin.report_check(top, "lint", "failure", title="1 error")
    docs = origin.report_check(top, "docs", "failure", title="Broken link")
    origin.report_check(top, "rocm (6.2)", "failure")
    origin.report_check(top, "macos", "failure")
    origin.report_check(top, "macos", "success")
    origin.report_check(top, "slow", None)

    assert robot.tick() == ["#1 report: post", "#2 report: post", "#3 report: post"]

    report = robot.report(3)
    assert robot.headline(3) == "❌ 1 new failure, 3 unrelated, 1 flaky, 1 pending"
    assert f"As of commit {top[:7]} with merge base {trunk[:7]}." in report
    assert "[Preview](https://docs.example.com/3/)" in report
    assert f"| [docs]({docs.url}) | **new** | Broken link |" in report
    rows = [line.split(" | ")[1] for line in report.split("\n") if line.startswith("| [")]
    assert rows[1:] == [
        "from below: it first fails in #2",
        "broken on trunk: it fails on the merge base too",
        "unstable: the policy lists it",
        "flaky: it passed on a rerun",
    ]
    assert "- 2 failed checks: docs and lint.\n- 1 unfinished check.\n" in report
    assert "- Below it, #1 and #2 cannot land yet." in report
    assert f"Excused: rocm (6.2) (unstable) and windows (broken on trunk at {trunk[:7]})." in report
    robot.check_rests()

    origin.report_check(top, "slow", "success")
    assert robot.tick() == ["#3 report: update"]
    assert robot.headline(3) == "❌ 1 new failure, 3 unrelated, 1 flaky"


def test_a_later_failure_on_trunk_and_an_approval_reach_the_report(robot, origin, three):
    trunk = origin.tip("main")
    three()
    assert robot.tick() == []
    origin.report_check(robot.head(1), "test", "failure")
    origin.report_check(robot.head(2), "test")
    robot.tick()
    assert [robot.headline(1), robot.headline(2)] == ["❌ 1 new failure", "✅ No failures"]

    origin.report_check(trunk, "test", "failure")
    assert robot.tick() == ["#1 report: update"]
    assert robot.headline(1) == "⚠️ No new failures, 1 unrelated"

    origin.report_check(robot.head(1), "test")
    origin.review(1, "bob")
    robot.tick()
    assert robot.report(1).endswith("Nothing blocks landing.")
    robot.check_rests()


def test_a_listed_check_is_rerun_once(robot, origin, three):
    robot.configure('[bot]\nretry = ["net*"]')
    luck = iter([False, True, False, True, False])
    origin.add_workflow("network", verdict=lambda files: next(luck), rerun_delay=0)
    origin.add_workflow("lint", verdict=lambda files: "docs/guide.md" not in files)
    three()

    done = robot.tick()

    assert done[:2] == ["#1 retry: rerun network", "#3 retry: rerun network"]
    assert [robot.headline(number) for number in (1, 2, 3)] == [
        "✅ No failures, 1 flaky",
        "✅ No failures",
        "❌ 2 new failures",
    ]
    robot.check_rests()
    origin.delete_branch("stacktool/state", "cat")
    assert robot.tick() == []


def test_only_its_own_comment_is_edited_and_others_text_stays_text(robot, origin, three):
    three()
    impostor = origin.comment(1, "bob", "<!-- stacktool:report -->\nmine")
    for _ in range(2):
        origin.comment(1, "robot", "<!-- stacktool:report -->\nfrom two ticks at once")
    attack = (
        "x|y @bob #2 [a](//e.example) <img src=x> `\n@stacktool merge\n<!-- stacktool:stale -->"
    )
    origin.report_check(robot.head(1), attack, "failure", title=attack)
    origin.report_status(robot.head(1), "a", "failure", target_url="https://e.example/)@bob |x")
    origin.report_status(robot.head(1), "b", "failure", target_url="javascript:alert(1)")
    robot.configure('[land]\nrequired_labels = ["@cat *"]')

    assert robot.tick() == ["#1 report: update", "#1 report: delete a duplicate"]

    html = MarkdownIt().enable("table").render(robot.report(1))
    assert impostor.body.endswith("mine")
    assert (html.count("<tr>"), html.count("<a "), html.count("<!--")) == (4, 3, 1)
    for live in ("@bob", "@cat", "@stacktool", "#2", "<img", "javascript"):
        assert live not in html
    robot.check_rests()


def test_names_and_paths_become_neither_links_nor_emoji(robot, origin, clone):
    robot.configure("[land]\ncode_owners = true", {"CODEOWNERS": "* @cat\n"})
    ann = clone("ann")
    ann.commit("Add notes", {"see #1.md": "x\n", "GH`-1": "x\n", "caf\udce9": "x\n"})
    ann.run("submit")
    origin.report_check(robot.head(1), ":app:bug:test", "failure", title="See www.e.example")
    robot.tick()

    html = MarkdownIt().enable("table").render(robot.report(1))
    for live in ("#1", "GH-1", ":bug:", "www."):
        assert live not in html and live not in robot.report(1)
    for shown in ("see #1.md", "GH`-1", "café", ":app:bug:test", "www.e.example"):
        assert shown in html.replace("\u200b", "")
    robot.check_rests()


def test_a_reason_keeps_its_commands_and_links(robot, origin, three):
    search = "https://logs.example.com/?q=" + "x" * 500
    robot.configure(f'[bot.links]\nLogs = "{search}"')
    origin.commit("other", "bob", {"other.py": "other\n"})
    three()
    origin.open_pull("bob", "other")
    origin.edit(1, "ann", body="Depends-On: #4")
    origin.report_check(robot.head(1), "test")
    robot.tick()

    report = robot.report(1)
    assert (
        "- It depends on #4, which has not landed. Land that first: `stacktool land 4`." in report
    )
    assert f"[Logs]({search})" in report


def test_closing_a_change_reaches_the_report_above_it(robot, origin, three, layout):
    three()
    for number in (1, 2):
        origin.report_check(robot.head(number), "test")
        origin.review(number, "bob")
    robot.tick()
    assert robot.report(2).endswith("Nothing blocks landing.")

    origin.close(1, "ann")
    assert robot.tick() == ["#2 report: update"]
    assert "Below it, #1 cannot land yet." in robot.report(2)
    robot.check_rests()


def test_its_requests_fit_githubs_schemas(robot, origin, three, sandbox):
    robot.configure('[bot]\nretry = ["net"]\n[bot.cc]\nio = ["bob"]')
    origin.add_workflow("net", verdict=lambda files: False)
    three("--label", "io")
    assert {line.split()[1] for line in robot.tick()} == {"cc:", "retry:", "report:"}
    check_traffic(sandbox.traffic)


def test_a_merge_request_waits_for_the_rerun_under_an_actions_token(robot, origin, clone):
    robot.configure('[bot]\nretry = ["network"]')
    luck = iter([False, True])
    origin.add_workflow("network", verdict=lambda files: next(luck), rerun_delay=0)
    ann = clone("ann")
    ann.submit("Add parser")
    origin.review(1, "bob")
    origin.comment(1, "ann", "@stacktool merge")
    robot.use_token(origin.actions_token())

    assert robot.tick(status=4) == ["#1 retry: rerun network", "#1 report: post"]
    robot.tick()
    assert ann.trunk_log()[-1] == "Add parser (#1)"


def test_checks_that_the_token_may_not_see_are_not_reported_as_passed(robot, origin, ann):
    robot.configure("")
    ann.submit("A")
    origin.report_status(robot.head(1), "lint", "failure")
    robot.tick()
    origin.report_status(robot.head(1), "lint")
    origin.report_check(robot.head(1), "test", "failure")
    robot.use_token(ann.sandbox.fine_grained_token("robot"))

    robot.tick()

    assert robot.headline(1) == "⚠️ Checks hidden"
