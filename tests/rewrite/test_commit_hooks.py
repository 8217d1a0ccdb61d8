"""New content and new messages pass `pre-commit` and `commit-msg`, as with `git commit --amend`."""

import shlex
import subprocess
import sys

import pytest

from tools.harness.hooks import install
from tools.harness.looking import everything, lines, show
from tools.harness.screen import use_ui

SCANNER = "! git diff --cached | grep SECRET"
FORMAT = 'for f in $(git diff --cached --name-only); do sed -i "s/ugly/neat/" "$f"; done'
EDITS = {
    "amend": ["amend", "1"],
    "reword": ["amend", "2", "--title", "New"],
    "absorb": ["absorb"],
    "apply": ["apply", "--all"],
    "split": ["split", "HEAD", "d.txt", "-m", "Half"],
    "fold": ["fold", "2"],
    "run": ["run", "--fix", "--", "sed", "-i", "s/line 9/fixed/", "a.txt"],
}


def run_with_formatter(developer, *args, status=0):
    """The check for lost edits is left out, since a formatter changes them on purpose."""
    run = developer._in_process([str(arg) for arg in args], developer.path)
    assert run.status == status, run.output
    return run


@pytest.mark.parametrize("command", ["amend", "absorb"])
def test_new_content_passes_the_pre_commit_hook(add_hook, ann, command):
    ann.commit("A", {"conf.py": "a = 1\n"})
    add_hook(ann, "pre-commit", SCANNER)
    ann.write({"conf.py": "a = 'SECRET'\n"})

    run = ann.run(command, status=3)

    assert "+a = 'SECRET'" in run.stderr and 'the pre-commit hook refused "A"' in run.stderr
    assert "SECRET" not in ann.git("show", "HEAD:conf.py")


@pytest.mark.parametrize("name", EDITS)
def test_a_refusal_changes_nothing_and_no_verify_skips_the_hooks(abc, origin, name):
    command, *args = EDITS[name]
    origin.start_thread(1, "bob", "a.txt", "```suggestion\nbetter\n```", line=6)
    abc.commit("D", {"d.txt": "d\n", "e.txt": "e\n"})
    abc.write({"a.txt": lines(l1="staged")})
    (abc.path / "c.txt").write_text(lines(l1="unstaged"))
    before, top = everything(abc), abc.git("rev-parse", "HEAD")

    for event in ("commit-msg", "pre-commit"):
        install(abc, event, "echo not today; exit 1")
        said = abc.run(command, *args, status=3).stderr
        assert f"the {event} hook refused" in said and "--no-verify" in said
        assert everything(abc) == before

    assert "not today" not in abc.run(command, "--dry-run", *args).output
    assert everything(abc) == before
    assert "not today" not in abc.run(command, "--no-verify", *args).output
    assert abc.git("rev-parse", "HEAD") != top


@pytest.mark.parametrize("command", ["move 3 --bottom", "drop 1", "sync", "unlink"])
def test_a_mere_rebase_runs_no_commit_hook(abc, origin, command):
    origin.commit("main", "bob", {"other.txt": "other\n"})
    top = abc.git("rev-parse", "HEAD")
    for event in ("pre-commit", "commit-msg"):
        install(abc, event, "exit 1")

    abc.run(*command.split())

    assert abc.git("rev-parse", "HEAD") != top


@pytest.mark.parametrize(("flags", "second"), [([], "line 2"), (["-a"], "unstaged")])
def test_in_mid_stack_the_hook_sees_that_commit_and_the_ignored_files(abc, flags, second):
    (abc.path / ".git/info").mkdir(exist_ok=True)
    (abc.path / ".git/info/exclude").write_text("linter\n")
    (abc.path / "linter").write_text("installed\n")
    abc.write({"b.txt": lines(l1="staged")})
    (abc.path / "b.txt").write_text(lines(l1="staged", l2="unstaged"))
    look = "git log -1 --format=%s; git status --short; sed -n 2p b.txt; echo *; cat linter"
    install(abc, "pre-commit", look)

    said = abc.run("amend", 2, *flags).stderr.splitlines()

    assert said[1:4] == ["B", "M  b.txt", second]
    assert said[4].endswith("a.txt b.txt linter") and said[5:] == ["installed"]
    assert show(abc, "B", "b.txt") == lines(l1="staged", l2=second)
    assert abc.git("status", "--short", "--branch").splitlines()[0] == "## work"


def test_absorb_shows_the_hook_each_commits_own_hunks(abc):
    abc.write({"a.txt": lines(l1="one"), "c.txt": lines(l1="three")})
    install(abc, "pre-commit", 'echo "$(git log -1 --format=%s): $(git diff --cached --name-only)"')

    assert abc.run("absorb").stderr.splitlines()[1:] == ["A: a.txt", "C: c.txt"]


def test_running_hooks_is_no_switch_for_git_or_for_a_user_who_stands_lower(abc):
    install(abc, "pre-commit", "true")
    abc.run("amend", 1, "--title", "First")
    assert abc.git("rev-parse", "--abbrev-ref", "@{-1}") == "main"

    abc.run("bottom")
    install(abc, "pre-commit", "exit 1")
    abc.run("amend", 3, "--title", "Third", status=3)
    abc.run("up")
    assert abc.message().startswith("B\n")


@pytest.mark.parametrize("command", ["amend 1", "amend 1 -a", "absorb", "absorb -a"])
def test_what_a_formatter_stages_goes_into_the_commit(abc, command):
    (abc.path / "a.txt").write_text(lines(l1="ugly"))
    if "-a" not in command:
        abc.git("add", "a.txt")
    install(abc, "pre-commit", f"{FORMAT}; git add -u")

    run_with_formatter(abc, *command.split())

    assert show(abc, "A", "a.txt") == (abc.path / "a.txt").read_text() == lines(l1="neat")
    assert abc.git("status", "--short") == ""
    abc.run("undo")
    assert show(abc, "A", "a.txt") == lines()
    abc.run("redo")
    assert show(abc, "A", "a.txt") == lines(l1="neat")


def test_a_formatter_does_not_take_in_unstaged_edits(abc):
    abc.write({"a.txt": lines(l1="ugly")})
    (abc.path / "a.txt").write_text(lines(l1="ugly", l9="later"))
    install(abc, "pre-commit", f"{FORMAT}; git add -u")

    run_with_formatter(abc, "amend", 1)

    assert show(abc, "A", "a.txt") == lines(l1="neat")
    assert (abc.path / "a.txt").read_text() == lines(l1="neat", l9="later")


@pytest.mark.parametrize(("status", "committed"), [(0, "ugly"), (3, "line 1")])
def test_edits_that_a_hook_does_not_stage_are_left_in_the_files(abc, status, committed):
    abc.write({"a.txt": lines(l1="ugly")})
    install(abc, "pre-commit", f"{FORMAT}; exit {status}")

    run_with_formatter(abc, "amend", 1, status=status)

    assert show(abc, "A", "a.txt") == lines(l1=committed)
    assert abc.git("show", ":a.txt").startswith("ugly")
    assert (abc.path / "a.txt").read_text() == lines(l1="neat")


def test_edits_of_a_hook_that_conflict_with_the_files_are_kept_in_a_commit(abc):
    abc.write({"a.txt": lines(l1="ugly")})
    (abc.path / "a.txt").write_text(lines(l1="mine"))
    before = everything(abc)
    install(abc, "pre-commit", f"{FORMAT}; exit 1")

    said = abc.run("amend", 1, status=3).stderr

    assert everything(abc) == before
    assert "+neat" in abc.git(*said.partition("`git ")[2].partition("`")[0].split())


@pytest.mark.parametrize("status", [0, 3])
def test_an_untracked_file_that_a_hook_adds_is_not_lost(abc, status):
    abc.write({"a.txt": lines(l1="new")})
    (abc.path / "notes.txt").write_text("notes\n")
    install(abc, "pre-commit", f"git add --all; exit {status}")

    abc.run("amend", 1, status=status)

    assert (abc.path / "notes.txt").read_text() == "notes\n"
    assert abc.git("status", "--short") == ("M  a.txt\nA  notes.txt" if status else "")


def test_the_hook_sees_a_resolved_conflict_and_a_refusal_keeps_the_resolution(abc):
    abc.commit("D", {"a.txt": lines(l1="D")})
    abc.write({"a.txt": lines(l1="D", l2="edit")})
    install(abc, "pre-commit", SCANNER)
    abc.run("amend", 1, status=4)
    abc.write({"a.txt": lines(l2="SECRET")})

    assert "stacktool amend --continue" in abc.run("continue", status=3).stderr

    assert abc.git("show", ":a.txt") + "\n" == lines(l2="SECRET")
    abc.run("continue", "--no-verify", status=4)
    abc.write({"a.txt": lines(l1="D", l2="edit")})
    abc.run("continue")
    assert show(abc, "A", "a.txt") == lines(l2="SECRET")


@pytest.mark.parametrize(("signal", "status"), [("INT", 130), ("KILL", -9)])
def test_an_interruption_during_a_hook_loses_nothing(abc, signal, status):
    abc.write({"a.txt": lines(l1="staged")})
    (abc.path / "c.txt").write_text(lines(l1="unstaged"))
    before = everything(abc)
    install(abc, "pre-commit", f"kill -{signal} 0")
    abc.run("amend", 1, process=True, status=status)
    install(abc, "pre-commit", "exit 1")

    assert "hook refused" in abc.run("amend", 1, status=3).stderr

    assert everything(abc) == before


def test_after_ctrl_c_a_hook_may_finish_putting_its_files_back(abc):
    abc.write({"a.txt": lines(l1="staged")})
    before = everything(abc)
    tidy = "echo tidying; sleep 1; cp .git/saved b.txt; exit 1"
    borrow = f"cp b.txt .git/saved; echo scratch > b.txt; trap '' TERM; trap '{tidy}' INT"
    install(abc, "pre-commit", f"{borrow}; kill -INT 0")

    abc.run("amend", 2, process=True, status=130)

    assert everything(abc) == before


@pytest.mark.parametrize("change", [1, 3])
def test_work_that_a_kill_left_aside_is_stashed_if_head_has_moved_since(abc, change):
    abc.write({"a.txt": lines(l1="staged")})
    (abc.path / "c.txt").write_text(lines(l1="unstaged"))
    install(abc, "pre-commit", "kill -KILL 0")
    abc.run("amend", change, process=True, status=-9)
    abc.git("commit", "--no-verify", "-m", "By hand")

    assert "git stash pop" in abc.run("amend", "--no-verify", "--title", "New").stderr

    assert abc.git("show", "stash:c.txt") + "\n" == lines(l1="unstaged")


def test_a_hooks_edit_of_a_suggestion_can_stop_at_a_conflict(abc, origin):
    origin.start_thread(1, "bob", "a.txt", "```suggestion\nbetter\n```", line=6)
    abc.commit("D", {"a.txt": lines(l1="D")})
    install(abc, "pre-commit", "sed -i 1s/.*/header/ a.txt; git add a.txt")

    stopped = abc.run("apply", "--all", "--json", status=4).json

    assert stopped["conflicts"] == ["a.txt"] and len(stopped["suggestions"]) == 1
    abc.write({"a.txt": lines(l1="D", l6="better")})
    abc.run("continue")
    assert show(abc, "A", "a.txt") == lines(l1="header", l6="better")


@pytest.mark.parametrize("edit", [">>", ">"], ids=["appends", "replaces"])
def test_a_commit_msg_hook_can_edit_the_message_and_the_link_stays(add_hook, abc, edit):
    add_hook(abc, "commit-msg", f'echo "Change-Id: I123" {edit} "$1"')

    abc.run("amend", 1, "--title", "First")

    message = abc.message("HEAD~2")
    assert "Change-Id: I123" in message and message.count("Pull-Request: ") == 1
    assert "Change-Id" not in abc.message("HEAD~1")


def test_a_message_that_was_typed_in_the_editor_outlasts_a_refusal(abc):
    abc.env["GIT_EDITOR"] = "sed -i 's/About A/A long story/'"
    install(abc, "commit-msg", ': > "$1"')

    said = abc.run("amend", 1, "--edit", status=3).stderr

    kept = abc.path / ".git/COMMIT_EDITMSG"
    assert f"Your message is kept in {kept}" in said
    assert "A long story" in kept.read_text()


def test_ui_keeps_its_edits_when_a_hook_refuses_them(abc):
    install(abc, "commit-msg", 'echo "no shouting"; rm "$0"; exit 1')

    run = use_ui(abc, "J", "r ! enter", "a", "a", answers=[""])

    assert "no shouting" in run.output and "commit-msg hook refused" in run.screens[3]
    assert abc.titles() == ["A", "C!", "B"]


def test_the_pre_commit_package_fixes_a_file_and_then_lets_it_pass(ann):
    config = """\
repos:
- repo: local
  hooks:
  - {id: neat, name: neat, language: system, entry: sed -i s/ugly/neat/, files: txt$}
  - {id: wip, name: wip, language: system, entry: grep -q About, stages: [commit-msg]}
"""
    ann.commit("A\n\nAbout A.", {".pre-commit-config.yaml": config, "a.txt": lines()})
    ann.commit("B")
    command = "-m pre_commit install -t pre-commit -t commit-msg"
    subprocess.run([sys.executable, *shlex.split(command)], cwd=ann.path, check=True)
    ann.write({"a.txt": lines(l1="ugly")})
    (ann.path / "b.txt").write_text("unstaged\n")

    said = run_with_formatter(ann, "amend", "HEAD~", status=3).stderr

    assert "files were modified by this hook" in said and "The hook has edited a.txt" in said
    ann.git("add", "a.txt")
    ann.run("amend", "HEAD~")
    assert show(ann, "A", "a.txt") == lines(l1="neat")
    assert ann.git("status", "--short") == " M b.txt"
    assert "commit-msg hook refused" in ann.run("amend", "HEAD~", "-m", "Bare", status=3).stderr
