import json
import subprocess
import sys

import pytest

from stacktool.bot.chores import coverage_files
from stacktool.bot.chores.coverage import Totals
from stacktool.bot.chores.coverage_files import read_totals
from stacktool.errors import UsageError

PROGRAM = """\
def sign(number):
    if number < 0:
        return -1
    return 1


for number in (1, 2):
    sign(number)
"""


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A folder with the reports that coverage.py writes for PROGRAM."""
    folder = tmp_path_factory.mktemp("coverage")
    (folder / "signs.py").write_text(PROGRAM)
    for command in (["run", "--branch", "signs.py"], ["xml"], ["lcov"], ["json"]):
        subprocess.run([sys.executable, "-m", "coverage", *command], cwd=folder, check=True)
    return folder


def lcov(path, hits, misses, partials):
    lines = [f"DA:{n},{int(n <= hits + partials)}" for n in range(1, hits + misses + partials + 1)]
    forks = [f"BRDA:{n},0,{side},{side}" for n in range(1, partials + 1) for side in (0, 1)]
    path.write_text("\n".join(["SF:a.py", *lines, *forks, "end_of_record"]))
    return path


@pytest.mark.parametrize("name", ["coverage.xml", "coverage.lcov", "coverage.json"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_what_coverage_py_writes(written, tmp_path, name, encoding):
    report = tmp_path / "report"
    report.write_text((written / name).read_text(), encoding, newline="\r\n")
    assert read_totals(report) == Totals(files=1, branches=4, hits=4, misses=1, partials=1)


@pytest.mark.parametrize(
    "text",
    [
        "SF:a\nDA:1,1\nDA:2,0\nBRDA:1,0,0,1\nBRDA:1,0,1,-\nend_of_record\n"
        "SF:b\nDA:1,0\nend_of_record\n"
        "TN:two\nSF:a\nDA:1,1\nDA:2,1e3,sum\nBRDA:1,0,0,0\nBRDA:1,0,1,4\nend_of_record\n",
        '<!DOCTYPE coverage SYSTEM "coverage-04.dtd"><coverage>'
        '<class filename="a"><methods><method><lines><line number="1" hits="1"/></lines></method>'
        '</methods><lines><line number="1" hits="1" condition-coverage="100% (2/2)"/>'
        '<line number="2" hits="0"/></lines></class>'
        '<class filename="b"><lines><line number="1" hits="0"/></lines></class>'
        '<class filename="a"><lines><line number="2" hits="3"/></lines></class></coverage>',
    ],
    ids=["lcov", "cobertura"],
)
def test_a_line_that_is_listed_twice_counts_once(tmp_path, text):
    (tmp_path / "report").write_text(text)
    assert read_totals(tmp_path / "report") == Totals(2, 2, hits=2, misses=1, partials=0)


@pytest.mark.parametrize(
    "text",
    [
        '<coverage><class filename="a"><methods><method><lines><line number="1" hits="1"/></lines>'
        '</method></methods><lines><line number="2" hits="1"/></lines></class></coverage>',
        '<coverage><class filename="a"><lines><line number="2" hits="1"/>'
        '<line number="undefined" hits="0"/></lines></class></coverage>',
        "SF:a\nBRDA:undefined,3,0,0\nDA:undefined,0\nDA:2,1\nend_of_record",
        "SF:a\nBRDA:2,U0,0,0\nBRDA:2,eU0,1,-\nDA:2,1\nend_of_record",
    ],
    ids=["istanbul's function heads", "unmapped line", "node's unmapped branch", "unreachable"],
)
def test_what_a_tool_lists_beside_the_lines_of_code_does_not_count(tmp_path, text):
    (tmp_path / "report").write_text(text)
    assert read_totals(tmp_path / "report") == Totals(1, 0, hits=1, misses=0, partials=0)


BAD = {
    "this is Clover's XML": '<coverage><project><class name="A"/></project></coverage>',
    "more than 65,536 branches": "SF:a\n" + "BRDA:1,0,0,1\n" * 65_537,
    "has no lines": "",
    ":1: XML with entities": '<!DOCTYPE coverage [<!ENTITY a "b">]><coverage>&a;</coverage>',
    ":2: XML with entities": '<!DOCTYPE coverage SYSTEM "none.dtd">\n<coverage>&a;</coverage>',
    "it is cut short": '<coverage><class filename="a"><line number="1" hits="1"/>',
    "not valid XML: mismatched tag": "<coverage></class>",
    "nor JaCoCo: it starts with <testsuite>": "<testsuite/>",
    "lacks `hits`": '<coverage><class filename="a"><line number="1"/>',
    "this tag is too long": '<coverage a="' + "x" * 2_000_000,
    "nested too deeply": "<coverage>" * 100,
    ":2: `many` is not a count": "SF:a\nDA:1,many\nend_of_record",
    ":2: `-1` is not a line number": "SF:a\nDA:-1,1\nend_of_record",
    "`end_of_record` is missing": "SF:a\nDA:1,1\n",
    ":1: this is not a known format of coverage": "Name Stmts Miss",
    "not coverage.py's JSON: Object missing required field `files`": '{"totals": {}}',
    ":2: this is not a block of a Go profile": "mode: set\na.go:1.2,1",
    "more than 250,000 lines": "mode: set\na.go:1.2,999999999.1 1 1",
    "this line is too long": "SF:" + "x" * 2_000_000,
    "is larger than 3 MB": "\n" * 3_000_001,
}


@pytest.mark.parametrize("complaint", BAD)
def test_a_bad_report_gets_a_clear_error(tmp_path, monkeypatch, complaint):
    monkeypatch.setattr(coverage_files, "LARGEST_REPORT", 3_000_000)
    (tmp_path / "report").write_text(BAD[complaint])
    with pytest.raises(UsageError) as caught:
        read_totals(tmp_path / "report")
    assert complaint in caught.value.message


def test_each_change_is_compared_with_the_one_below(robot, origin, three, tmp_path, layout):
    trunk = origin.tip("main")
    ann = three()

    def record(commit, *counts):
        return ann.run("bot", "coverage", lcov(tmp_path / "lcov", *counts), "--sha", commit).stdout

    assert record(robot.head(1), 20424, 2901, 26).startswith("recorded  87.46% on ")
    record(robot.head(2), 20437, 2901, 26)
    record(robot.head(3), 2, 1, 0)
    robot.tick()

    assert robot.report(2).endswith("""\
#### Coverage: 87.47% (+0.01%)
| | #1 | This change | Difference |
|---|--:|--:|--:|
| Coverage | 87.46% | 87.47% | +0.01% |
| Files | 1 | 1 |  |
| Lines | 23,351 | 23,364 | +13 |
| Branches | 52 | 52 |  |
| Hits | 20,424 | 20,437 | +13 |
| Misses | 2,901 | 2,901 |  |
| Partials | 26 | 26 |  |""")
    assert "Coverage: 66.66% (-20.81%)" in robot.report(3)
    assert f"No coverage is recorded for main at {trunk[:7]}" in robot.report(1)
    robot.check_rests()

    record(trunk, 9, 1, 0)
    assert robot.tick() == ["#1 report: update"]
    assert "Coverage: 87.46% (-2.54%)" in robot.report(1)
    assert record(trunk, 9, 1, 0).startswith("unchanged") and ann.wrote_nothing()


def test_in_actions_the_totals_go_to_the_head_and_not_the_test_merge(
    ann, origin, written, tmp_path
):
    ann.submit("Add parser")
    head, event = origin.pulls[1].head_sha, tmp_path / "event.json"
    ann.commit("Stand in for the test merge")
    report = written / "coverage.xml"
    assert "No commit found" in ann.run("bot", "coverage", report, status=3).stderr

    ann.env |= {"GITHUB_EVENT_NAME": "pull_request", "GITHUB_EVENT_PATH": str(event)}
    assert "--sha" in ann.run("bot", "coverage", report, status=2).stderr
    event.write_text(json.dumps({"pull_request": {"head": {"sha": head}}}))
    ann.run("bot", "coverage", report, "--dry-run")
    assert ann.wrote_nothing()
    result = ann.run("bot", "coverage", report, "--json").json
    assert (result["commit"], result["coverage"], result["lines"]) == (head, 66.66, 6)
    [status] = origin.statuses[head]
    assert status.description == "66.66% (files 1, branches 4, hits 4, misses 1, partials 1)"


def test_totals_that_are_recorded_again_reach_the_report(robot, origin, three, tmp_path):
    trunk, ann = origin.tip("main"), three()

    def record(commit, hits):
        ann.run("bot", "coverage", lcov(tmp_path / "lcov", hits, 10 - hits, 0), "--sha", commit)

    record(trunk, 5)
    record(robot.head(1), 6)
    robot.tick()

    record(robot.head(1), 9)
    assert robot.tick() == ["#1 report: update"]
    record(trunk, 8)
    assert robot.tick() == ["#1 report: update"]
    assert "Coverage: 90.00% (+10.00%)" in robot.report(1)
    robot.check_rests()


OTHER_TOOLS = {
    "jacoco": (
        '<!DOCTYPE report PUBLIC "-//JACOCO//DTD Report 1.1//EN" "report.dtd"><report name="r">'
        + "".join(
            f'<group name="{module}"><package name="p"><class name="A"><method name="f" line="1"/>'
            '</class><sourcefile name="A.java"><line nr="1" mi="0" ci="2" mb="0" cb="0"/>'
            '<line nr="2" mi="1" ci="2" mb="1" cb="1"/><line nr="3" mi="3" ci="0" mb="0" cb="0"/>'
            "</sourcefile></package></group>"
            for module in ("core", "web")
        )
        + "</report>",
        Totals(files=2, branches=4, hits=2, misses=2, partials=2),
    ),
    "go": (
        "mode: atomic\napp/a.go:1.20,3.16 2 7\napp/a.go:3.16,5.3 1 0\napp/a.go:8.2,8.9 0 0\n"
        "mode: atomic\nC:/app/b.go:1.2,1.9 1 0\napp/a.go:1.20,3.16 2 0\nC:/app/b.go:1.2,1.9 1 1\n",
        Totals(files=2, branches=0, hits=4, misses=2, partials=0),
    ),
    "lines-under-methods": (
        '<coverage><packages><package><classes><class filename="a.cpp"><methods><method name="f">'
        '<lines><line number="1" hits="1"/><line number="2" hits="0"/></lines></method></methods>'
        "<lines/></class></classes></package></packages></coverage>",
        Totals(files=1, branches=0, hits=1, misses=1, partials=0),
    ),
}


@pytest.mark.parametrize(("text", "totals"), OTHER_TOOLS.values(), ids=OTHER_TOOLS)
def test_what_other_tools_write(tmp_path, text, totals):
    (tmp_path / "report").write_text(text)

    assert read_totals(tmp_path / "report") == totals
