from tools.harness.looking import lines

NOTES = [
    {"path": "a.txt", "line": 3, "message": "Undefined name\nDid you mean x?"},
    {"path": ".github", "message": "Process completed with exit code 1."},
]


def test_failures_come_with_their_triage_place_and_log(ann, origin, stack):
    log = "".join(f"\x1b[31mstep {number}\x1b[0m\n" for number in range(100_000))
    job = origin.report_check("gh/ann/1/head", "test", "failure", annotations=NOTES, log=log)
    origin.report_check("gh/ann/1/head", "lint")
    origin.report_check("gh/ann/2/head", "test", "failure", annotations=NOTES).log = None
    origin.report_status("gh/ann/2/head", "deploy", "failure", description="No quota")
    ann.amend("A", {"a.txt": "top\n" + lines()})

    shown = ann.run("checks", "--log").stdout.splitlines()

    assert shown[:37] == [
        "#1 A  1 failed, 1 passed",
        "  ✗ test failed (new)",
        f"    {job.url}",
        "    a.txt:4: error: Undefined name",
        "      Did you mean x?",
        "    error: Process completed with exit code 1.",
        *(f"    │ step {number}" for number in range(99_971, 100_000)),
        "    │ Process completed with exit code 1.",
        "#2 B  2 failed",
    ]
    assert {"  ✗ test failed (from #1)", "  ✗ deploy failed: No quota (new)"} < set(shown)
    assert shown.count("    The API has no log of it.") == 2
    assert "│" not in ann.run("checks", 1).stdout


def test_rerun_starts_what_the_api_can_and_says_why_not_the_rest(ann, origin, stack):
    origin.report_run("gh/ann/1/head", {"a": "failure", "b": "failure", "c": "success"})
    origin.report_run("gh/ann/2/head", {"d": "failure"}, waiting=["e"])
    origin.report_status("gh/ann/2/head", "deploy", "failure")
    ann.run("checks", "--rerun", "--dry-run")
    assert ann.wrote_nothing()

    changes = ann.run("checks", "--rerun", "--json").json["changes"]

    assert {check["name"]: check["rerun"] for one in changes for check in one["failing"]} == {
        "a": "started",
        "b": "started",
        "d": "still-running",
        "deploy": "not-possible",
    }
    again = ann.run("checks", 1, "--rerun")
    assert (again.stdout, ann.wrote_nothing()) == ("#1 A  2 pending, 1 passed\n", True)
    assert "`--rerun` did nothing" in again.stderr


def test_a_run_too_old_to_repeat_neither_blames_the_token_nor_stops_the_rest(ann, origin, sandbox):
    ann.submit("A", "B")
    origin.report_check("gh/ann/1/head", "old", "failure", workflow="CI")
    sandbox.clock.advance(31 * 24 * 3600)
    origin.report_check("gh/ann/2/head", "new", "failure", workflow="CI")

    run = ann.run("checks", "--rerun")

    assert "would not run it again: Unable to retry this workflow run because" in run.stdout
    assert "It runs again." in run.stdout
    assert "scope" not in run.output
