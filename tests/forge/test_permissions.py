"""The manual's table of permissions is true, and each refusal says what to grant."""

import re
from pathlib import Path

import pytest

from stacktool.forge.github.permissions import remedy
from stacktool.forge.tokens import Token
from stacktool.forge.urls import parse_remote
from stacktool.sandbox.model.tokens import granular
from tests.test_docs import COMMANDS

KINDS = ("classic", "fine-grained", "app")
WORKFLOW = {".github/workflows/ci.yml": "on: push\n"}


def read_table():
    page = (Path(__file__).parents[2] / "docs/reference/hosts.md").read_text()
    rows = re.findall(r"^\| (.*) \|$", page.split("## What a token needs")[1].split("\n#")[0], re.M)
    cells = [row.split(" | ") for row in rows[1:]]
    return {first: dict(zip(KINDS, map(read_cell, rest), strict=True)) for first, *rest in cells}


def read_cell(cell):
    """Each level by its name on GitHub's pages. A scope has no level."""
    return dict.fromkeys(re.findall(r"`(.*?)`", cell)) or {
        name: level.lower()
        for level, names in re.findall(r"(Read|Write): ([^.]*)", cell)
        for name in names.split(", ")
    }


TABLE = read_table()


def needs(kind, *subjects):
    rows = [next(row for title, row in TABLE.items() if word in title) for word in subjects]
    return {name: level for row in rows for name, level in row[kind].items()}


class Holder:
    """Gives a developer one token after another, all of one kind."""

    def __init__(self, developer, kind):
        self.developer, self.kind = developer, kind

    def hold(self, granted):
        developer = self.developer
        keys = {
            name.lower().replace("commit ", "").replace(" ", "_"): level
            for name, level in granted.items()
        }
        if self.kind == "classic":
            token = developer.sandbox.classic_token(developer.login, granted)
        elif self.kind == "fine-grained":
            token = developer.sandbox.fine_grained_token(developer.login, keys)
        else:
            site = developer.origin.site
            token = site.issue_token(developer.user, granular("app", keys))
        developer.env["STACKTOOL_TOKEN"] = token

    def needs_exactly(
        self, subjects, *args, only=None, says=lambda run: run.status == 2 and run.output
    ):
        """With any one permission a step lower the command names it. With all, it works."""
        granted = needs(self.kind, *subjects)
        for name, level in sorted(granted.items(), key=lambda item: item[1] == "write"):
            if only and name not in needs(self.kind, only):
                continue
            lower = {name: "read"} if level == "write" and name != "Workflows" else {}
            self.hold({key: value for key, value in granted.items() if key != name} | lower)
            run = self.developer.run(*args, status=None)
            said = " ".join((says(run) or "").split())
            assert (f"{name}: {level}" if level else f"`{name}`") in said, (name, run.output)
            assert "STACKTOOL_TOKEN" in said
            assert f"{self.developer.sandbox.url}/settings/" in said
        self.hold(granted)
        return self.developer.run(*args)


@pytest.fixture(params=KINDS)
def holder(request, clone, origin):
    login = "helper[bot]" if request.param == "app" else "ann"
    origin.grant(login, "write")
    return Holder(clone(login), request.param)


def report(holder, *numbers):
    """All that this kind of token can see, with a cancelled run that a green one has replaced."""
    origin = holder.developer.origin
    for sha in (origin.pulls[number].head_sha for number in numbers):
        origin.report_status(sha, "lint")
        if holder.kind != "fine-grained":
            origin.report_run(sha, {"test": "cancelled"})
            origin.report_run(sha, {"test": "success"})


def test_the_table_has_every_command_that_uses_a_token():
    listed = {name for title in TABLE for name in re.findall(r"`([a-z -]+)`", title)}
    assert set(COMMANDS) - listed == {
        *("absorb", "amend", "bot init", "demo", "undo", "redo", "unlink", "continue", "abort"),
        *("move", "fold", "drop", "split", "restack", "run", "up", "down", "top", "bottom", "goto"),
    }


def test_each_command_needs_what_the_table_says(holder, origin):
    me = holder.developer
    me.stack("A", "B", "C")
    holder.needs_exactly(["`submit`"], "submit")
    me.run("abandon", 3)
    me.reorder("A", "B")
    holder.needs_exactly(["`prune`"], "prune", "--yes")

    holder.needs_exactly(["`log`"], "log", 1)
    for args in (["diff", 1], ["pull"], ["sync"]):
        me.run(*args)
    me.reorder()
    me.run("cherry-pick", 1)
    me.reorder()
    me.run("checkout", 2)

    report(holder, 1, 2)
    holder.needs_exactly(["`status`"], "status", "--json", says=lambda run: run.output)
    me.run("doctor")
    holder.needs_exactly(
        ["`land`"], "land", 1, says=lambda run: run.status in (2, 3) and run.output
    )
    assert me.trunk_log() == ["A (#1)"]

    holder.hold(needs(holder.kind, "`revert`"))
    me.run("revert", 1, "-m", "It broke the build")
    me.origin.set_branch("release", "bob", me.origin.history.log(me.origin.tip("main"))[-1])
    holder.hold(needs(holder.kind, "`backport`"))
    me.run("backport", 1, "--onto", "release")


def test_the_review_commands_need_what_the_table_says(holder, origin, bob):
    bob.submit("A")
    thread = origin.start_thread(1, "cat", "a.txt", "Why?", line=1).comments[0].url
    report(holder, 1)

    holder.needs_exactly(["`comments`"], "comments", 1)
    holder.developer.run("inbox")
    holder.needs_exactly(["`reply`"], "reply", thread, "-m", "Because.")
    holder.developer.run("review", 1, "--approve")
    holder.needs_exactly(["`resolve`"], "resolve", thread)
    holder.needs_exactly(["`checks`"], "checks", 1, says=lambda run: run.output)


def test_the_bot_needs_what_the_table_says(holder, origin, sandbox, tmp_path):
    origin.commit("main", "cat", {".github/stacktool.toml": "[bot]\nfreeze_label = 'freeze'\n"})
    origin.commit("topic", "bob", {"a.txt": "a\n"}, "A")
    origin.open_pull("bob", "topic")
    origin.review(1, "cat")
    report(holder, 1)
    tick = ("bot", "run", "--repo", origin.clone_url)
    granted = needs(holder.kind, "`bot run`")

    sandbox.clock.advance(1)
    origin.comment(1, "bob", "@stacktool merge")
    if "Issues" in granted:
        holder.hold({name: level for name, level in granted.items() if name != "Issues"})
        assert "Issues: read" in holder.developer.run(*tick, "--json", status=2).stdout
    holder.hold(granted)
    holder.developer.run(*tick)
    assert origin.pulls[1].state == "merged"

    (tmp_path / "lcov.info").write_text("SF:a.py\nDA:1,1\nend_of_record\n")
    upload = ("bot", "coverage", tmp_path / "lcov.info", "--sha", origin.pulls[1].head_sha)
    holder.needs_exactly(["`bot coverage`"], *upload)


def test_workflows_and_teams_need_what_the_table_says(holder, origin, sandbox):
    me = holder.developer
    me.commit("Add CI", WORKFLOW)
    holder.needs_exactly(["`submit`", "workflows"], "submit", only="workflows")

    origin.grant(sandbox.add_team("acme/keepers", ["bob"]).full_name, "write")
    files = {
        "CODEOWNERS": "* @acme/keepers\n",
        ".github/stacktool.toml": "[land]\ncode_owners = true\n",
    }
    origin.commit("main", "cat", files)
    origin.review(1, "bob")
    sandbox.clock.advance(600)  # The sandbox does not run the workflow that the change brings.
    holder.needs_exactly(["`land`", "workflows", "teams"], "land", only="teams")


def test_a_job_is_told_the_key_for_its_workflow(ann, origin):
    ann.submit("A")
    ann.env["STACKTOOL_TOKEN"] = origin.actions_token({"contents": "read"})
    ann.env["GITHUB_ACTIONS"] = "true"

    assert "`pull-requests: read`" in ann.run("log", "--json", status=2).stdout


def test_ghs_token_is_told_the_command_that_adds_a_scope():
    said = remedy(parse_remote("https://github.com/a/b"), Token("gho_1", "gh"), "workflows=write")

    assert "`gh auth refresh --hostname github.com --scopes workflow`" in said
