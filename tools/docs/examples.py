"""The terminal sessions that the manual shows, each run for real on the sandbox.

A story gets a repository of its own. What it types inside `screen.example(NAME)` fills the
`console` block that follows `<!-- example: NAME -->` in a page.
Only the sandbox's address is changed, to github.com.
"""

import contextlib
import functools
import io
import os
import shlex
import tempfile
from pathlib import Path
from unittest import mock

from stacktool import clock
from stacktool.cli.demo import tour
from stacktool.cli.demo.stage import set_stage
from stacktool.cli.main import main
from stacktool.cli.terminal import Terminal
from stacktool.sandbox import Sandbox
from tools.harness import hooks
from tools.harness.auto_landing import holding_back_processes, work
from tools.harness.developer import Developer
from tools.harness.reviewing import suggestion, threads

PARSER = "def parse(text):\n    return text.split()\n"
PRINTER = 'def show(words):\n    print(" ".join(words))\n'


class _Tty(io.StringIO):
    """All three streams of a terminal without colour, whose user answers yes."""

    encoding = "utf-8"

    def isatty(self):
        return True

    def readline(self):
        self.write("y\n")
        return "y\n"


class Screen:
    def __init__(self, sandbox, folder):
        self.sandbox, self.folder, self.shown, self._tty = sandbox, folder, {}, _Tty()

    @functools.cached_property
    def origin(self):
        origin = self.sandbox.add_repository("acme/widgets", files={"README.md": "# Widgets\n"})
        for login in ("ann", "bob", "cat"):
            origin.grant(login, "write")
        return origin

    def clone(self, login):
        return Developer.with_clone(self.sandbox, self.origin, login, self.folder / login)

    def approve(self, *numbers):
        for number in numbers:
            self.origin.review(number, "bob")

    @contextlib.contextmanager
    def example(self, name):
        self._tty = _Tty()
        yield
        self.shown[name] = self._tty.getvalue().replace(self.sandbox.url, "https://github.com")

    def type(self, developer, line, status=0):
        tty = self._tty
        tty.write(f"$ {line}\n")
        for command in line.split(" && "):
            program, *args = shlex.split(command)
            if program == "echo":
                text, _, name = args
                (developer.path / name).write_text(f"{text}\n")
                continue
            if program == "git":
                tty.writelines(f"{text}\n" for text in developer.git(*args).splitlines())
                continue
            with (
                contextlib.chdir(developer.path),
                mock.patch.dict(os.environ, developer.env),
                mock.patch.multiple("sys", stdin=tty, stdout=tty, stderr=tty),
            ):
                try:
                    main(args)
                except SystemExit as end:
                    if (end.code or 0) != status:
                        raise RuntimeError(f"status {end.code}:\n{tty.getvalue()}") from None


def _three_commits(screen):
    ann = screen.clone("ann")
    ann.commit("Add parser", {"parser.py": PARSER})
    ann.commit("Add printer", {"printer.py": PRINTER})
    ann.commit("Add docs", {"USAGE.md": "Parse, then print.\n"})
    return ann


def first_steps(screen):
    ann = screen.clone("ann")
    (ann.path / "parser.py").write_text(PARSER)
    (ann.path / "printer.py").write_text(PRINTER)
    with screen.example("first-submit"):
        screen.type(ann, 'git add parser.py && git commit -qm "Add parser"')
        screen.type(ann, 'git add printer.py && git commit -qm "Add printer"')
        screen.type(ann, "stacktool submit")
    (ann.path / "parser.py").write_text(PARSER.replace("split()", "lower().split()"))
    with screen.example("first-land"):
        screen.type(ann, "git add parser.py && stacktool amend HEAD~1")
        screen.type(ann, "stacktool submit")
        screen.approve(1, 2)
        screen.type(ann, "stacktool land --yes")


def tutorial(screen):
    """Starts where `stacktool demo --shell` leaves its user."""
    with tempfile.TemporaryFile("w") as unseen, contextlib.redirect_stderr(unseen):
        stage = set_stage(Terminal(), screen.sandbox, screen.folder, on_stderr=True)
        tour.leave_a_reviewed_stack(stage)
    ann = Developer(screen.sandbox, stage.origin, "ann", stage.path)
    with screen.example("tutorial-submit"):
        screen.type(ann, "echo __pycache__ > .gitignore")
        screen.type(ann, 'git add .gitignore && git commit -qm "Ignore bytecode"')
        screen.type(ann, "stacktool submit")
    with screen.example("tutorial-status"):
        screen.type(ann, "stacktool status")
    with screen.example("tutorial-comments"):
        screen.type(ann, "stacktool comments")
    with screen.example("tutorial-apply"):
        screen.type(ann, "stacktool apply --all")
    code = ann.path / "main.py"
    code.write_text(code.read_text().replace("sys.argv[1]", '" ".join(sys.argv[1:]) or "world"'))
    with screen.example("tutorial-absorb"):
        screen.type(ann, "stacktool absorb -a")
    question = _thread_id(ann, "What")
    with screen.example("tutorial-reply"):
        screen.type(ann, "stacktool submit")
        screen.type(ann, f'stacktool reply {question} -m "It greets the world." --resolve')
    with screen.example("tutorial-land"):
        screen.type(ann, "stacktool land --wait")
        screen.type(ann, "stacktool sync")


def from_commit_to_trunk(screen):
    screen.origin.add_ruleset("main", approvals=1)
    ann = _three_commits(screen)
    with screen.example("submit"):
        screen.type(ann, "git log --oneline origin/main..")
        screen.type(ann, "stacktool submit")
    with screen.example("trailers"):
        screen.type(ann, "git log -1 --format=%B")
    screen.approve(1)
    (ann.path / "printer.py").write_text(PRINTER.replace('" "', '", "'))
    with screen.example("revise"):
        screen.type(ann, "git add printer.py && stacktool amend HEAD~1")
        screen.type(ann, 'stacktool submit -m "Separate with commas"')
    screen.approve(2)
    with screen.example("land"):
        screen.type(ann, "stacktool status")
        screen.type(ann, "stacktool land 2")
        screen.type(ann, "stacktool sync")
    bob = screen.clone("bob")
    with screen.example("colleague"):
        screen.type(bob, "stacktool checkout 3")
        bob.write({"USAGE.md": "Parse, then print.\n\n    show(parse(text))\n"})
        screen.type(bob, 'git commit -qam "Add an example"')
        screen.type(bob, "stacktool submit")


def rewriting(screen):
    origin, ann = screen.origin, _three_commits(screen)
    ann.run("submit")
    (ann.path / "printer.py").write_text(PRINTER.replace('" "', '", "'))
    (ann.path / "README.md").write_text("# Widgets, parsed and printed\n")
    with screen.example("absorb"):
        screen.type(ann, "git add -u && stacktool absorb")
    with screen.example("undo"):
        screen.type(ann, "stacktool undo")
    ann.git("reset", "-q", "--hard")
    suggestion = {"printer.py": PRINTER.replace("words", "parts")}
    origin.commit(origin.pulls[2].head, "bob", suggestion, "Apply suggestion from review")
    with screen.example("pull"):
        screen.type(ann, "stacktool submit", status=3)
        screen.type(ann, "stacktool pull")
    ann.run("submit")
    screen.clone("bob").run("land", 1)
    with screen.example("sync"):
        screen.type(ann, "stacktool sync")
    origin.commit("main", "bob", {"printer.py": "show = print\n"}, "Print plainly")
    with screen.example("conflict"):
        screen.type(ann, "stacktool sync", status=4)
    (ann.path / "printer.py").write_text(PRINTER)
    with screen.example("continue"):
        screen.type(ann, "git add printer.py && stacktool sync --continue")


def looking(screen):
    ann = _three_commits(screen)
    ann.run("submit")
    screen.approve(2)
    ann.amend("Add printer", {"printer.py": PRINTER.replace('" "', '", "')})
    ann.run("submit", "-m", "Separate with commas")
    ann.amend("Add parser", {"parser.py": PARSER.replace("text", "line")})
    ann.run("submit")
    with screen.example("log"):
        screen.type(ann, "stacktool log 2")
    with screen.example("diff"):
        screen.type(screen.clone("bob"), "stacktool diff 2 --since-review")
    with screen.example("abandon"):
        screen.type(ann, "stacktool abandon 2")
    ann.run("undo")
    with screen.example("json-error"):
        screen.type(ann, "stacktool submit --json", status=3)
    with screen.example("prune"):
        screen.type(ann, "stacktool prune")


def in_a_prompt(screen):
    ann = _three_commits(screen)
    ann.run("submit")
    screen.origin.review(3, "bob", "CHANGES_REQUESTED", "Add an example.")
    ann.run("status")
    with screen.example("status-offline"):
        screen.type(ann, "stacktool status --offline --short")


def switching(screen):
    origin, ann = screen.origin, screen.clone("ann")
    for branch, base, text in (("parser", "main", PARSER), ("printer", "parser", PRINTER)):
        ann.git("switch", "-qc", branch)
        ann.commit("Start", {f"{branch}.py": "pass\n"})
        ann.commit("Finish", {f"{branch}.py": text})
        ann.git("push", "-q", "origin", branch)
        origin.open_pull("ann", branch, base, f"Add {branch}")
    with screen.example("import"):
        screen.type(ann, "stacktool import --branch printing")
        screen.type(ann, "stacktool submit")
    ann.git("switch", "-qc", "linting", "HEAD~1")
    ann.submit("Add linter")
    with screen.example("fork"):
        screen.type(ann, "stacktool status")
    (ann.path / "parser.py").write_text(PARSER.replace("text", "line"))
    with screen.example("restack"):
        screen.type(ann, "stacktool amend 1 -a")
        screen.type(ann, "stacktool restack")
    ann.run("submit")
    ann.run("land")
    ann.git("switch", "-q", "main")
    ann.git("branch", "-qD", "parser")
    with screen.example("sync-all"):
        screen.type(ann, "stacktool sync --all")


def reshaping(screen):
    ann = _three_commits(screen)
    ann.amend("Add printer", {"test_printer.py": "import printer\n"})
    ann.run("submit")
    screen.approve(2)
    ann.run("status")
    with screen.example("down"):
        screen.type(ann, "stacktool down")
        screen.type(ann, "stacktool status")
        screen.type(ann, "stacktool top")
    with screen.example("run"):
        screen.type(ann, "stacktool run -- sh -c '! git grep -n -F \"print(\"'", status=1)
    with screen.example("split"):
        screen.type(ann, 'stacktool split 2 test_printer.py -m "Test the printer" --above')
    with screen.example("split-submit"):
        screen.type(ann, "stacktool submit")
    with screen.example("fold"):
        screen.type(ann, "stacktool fold 3 --into 1")
        screen.type(ann, "stacktool submit")


def landing(screen):
    origin, ann = screen.origin, _three_commits(screen)
    ann.amend("Add printer", message="Add printer\n\nIt joins the words with spaces.")
    origin.add_ruleset("main", approvals=1, checks=["test"])
    origin.add_workflow("test")
    ann.run("submit")
    screen.approve(1, 2)
    with screen.example("land-refused"):
        screen.type(ann, "stacktool land", status=3)
    with screen.example("land-passing"):
        screen.type(ann, "stacktool land --passing --wait")
    with screen.example("landed-commit"):
        screen.type(ann, "git fetch -q && git log -1 --format=%B origin/main")
    with screen.example("revert"):
        screen.type(ann, 'stacktool revert 1 -m "Breaks the Windows build"')


def walking_away(screen):
    screen.origin.add_ruleset("main", approvals=1)
    ann = _three_commits(screen)
    ann.run("submit")
    screen.approve(3)
    with screen.example("land-only"):
        screen.type(ann, "stacktool land 3 --only")
    ann.run("sync", "--submit")
    screen.approve(1)
    with screen.example("land-auto"), holding_back_processes() as files:
        screen.type(ann, "stacktool land --auto --yes")
        work(ann, files[0], lambda: screen.type(ann, "stacktool status"))
        screen.type(ann, "stacktool land --cancel")


def _thread_id(developer, start):
    return next(one["id"] for text, one in threads(developer).items() if text.startswith(start))


def answering(screen):
    origin, ann = screen.origin, _three_commits(screen)
    ann.run("submit")
    origin.start_thread(1, "bob", "parser.py", "What about commas?", line=2)
    shorter = suggestion("    print(*words)")
    origin.start_thread(2, "bob", "printer.py", f"Shorter:\n{shorter}", line=2)
    origin.review(2, "bob", "CHANGES_REQUESTED", "Nearly there.")
    ann.amend("Add parser", {"parser.py": f'"""Splits text."""\n\n{PARSER}'})
    with screen.example("comments"):
        screen.type(ann, "stacktool comments")
    with screen.example("apply"):
        screen.type(ann, "stacktool apply --all")
        screen.type(ann, "stacktool submit --rerequest")
    with screen.example("reply"):
        question = _thread_id(ann, "What")
        screen.type(ann, f'stacktool reply {question} -m "They stay in the word." --resolve')
    note = {"path": "printer.py", "line": 2, "message": "expected one string"}
    log = "FAILED test_show - expected one string\n1 failed, 11 passed"
    origin.report_check(origin.pulls[2].head, "test", "failure", annotations=[note], log=log)
    with screen.example("checks"):
        screen.type(ann, "stacktool checks 2 --log")


def reviewing(screen):
    ann, bob = _three_commits(screen), screen.clone("bob")
    ann.run("submit", "--reviewer", "bob")
    screen.approve(1, 2)
    screen.origin.start_thread(2, "cat", "printer.py", "Should it return the text?", line=1)
    printer = 'def show(words):\n    text = " ".join(words)\n    print(text)\n'
    ann.amend("Add printer", {"printer.py": printer})
    ann.run("submit")
    with screen.example("inbox"):
        screen.type(bob, "stacktool inbox")
    with screen.example("review-print"):
        screen.type(bob, "stacktool review 2 --print")
    with screen.example("approve"):
        screen.type(bob, 'stacktool review 2 --approve -m "Thanks!"')


def review_loop(screen):
    origin, ann = screen.origin, _three_commits(screen)
    ann.run("submit")
    origin.start_thread(1, "bob", "parser.py", "This should ignore case.", line=2)
    thread = _thread_id(ann, "This")
    with screen.example("loop"):
        screen.type(ann, "stacktool comments --format quickfix")
        (ann.path / "parser.py").write_text(PARSER.replace("split()", "lower().split()"))
        screen.type(ann, "git add parser.py && stacktool absorb")
        screen.type(ann, "stacktool run -- git grep -q lower parser.py")
        screen.type(ann, "stacktool submit --rerequest")
        screen.type(ann, f'stacktool reply {thread} -m "It does now." --resolve')


def two_trunks(screen):
    origin = screen.origin
    origin.commit("develop", "bob", {"parser.py": PARSER}, "Add parser")
    origin.open_pull("bob", "develop", title="Release 2.0")
    origin.set_branch("printer", "ann", "develop")
    origin.commit("printer", "ann", {"printer.py": PRINTER}, "Add printer")
    origin.open_pull("ann", "printer", base="develop", title="Add printer")
    with screen.example("which-trunk"):
        screen.type(screen.clone("ann"), "stacktool land 2", status=3)


def backporting(screen):
    screen.origin.commit("main", "cat", {"parser.py": PARSER}, "Add parser")
    for name in ("release/1", "release/2"):
        screen.origin.set_branch(name, "cat", "main")
    screen.origin.commit("release/1", "cat", {"parser.py": PARSER.replace("()", '(" ")')})
    ann = screen.clone("ann")
    ann.commit("Ignore case", {"parser.py": PARSER.replace("split()", "lower().split()")})
    ann.commit("Test the parser", {"test_parser.py": "import parser\n"})
    ann.run("submit")
    ann.run("land")
    with screen.example("backport"):
        screen.type(ann, "stacktool backport 1 2 --onto release/2 --onto release/1", status=4)
    with screen.example("backport-checkout"):
        screen.type(ann, "stacktool backport 1 2 --onto release/1 --checkout", status=4)
    (ann.path / "parser.py").write_text(PARSER.replace("split()", 'lower().split(" ")'))
    with screen.example("backport-continue"):
        screen.type(ann, "git add parser.py && stacktool continue")
        screen.type(ann, "stacktool submit")
        screen.type(ann, "stacktool backport 1 2 --onto release/1")


def leaking(screen):
    ann = screen.clone("ann")
    ann.commit("Add settings", {"settings.py": 'PASSWORD = "hunter2"\n'})
    ann.submit("Use settings")
    (ann.path / "settings.py").write_text('PASSWORD = input("Password: ")\n')
    with screen.example("rewrite-history"):
        screen.type(ann, "git log --oneline -S hunter2")
        screen.type(ann, 'git add settings.py && stacktool amend "Add settings"')
        screen.type(ann, "stacktool submit --rewrite-history")
        screen.type(ann, "git log --oneline -S hunter2")
    hooks.install(ann, "pre-commit", "! git grep -n hunter2")
    (ann.path / "settings.py").write_text('PASSWORD = "hunter2"\n')
    with screen.example("hook"):
        screen.type(ann, "stacktool amend -a", status=3)


def moving_out(screen):
    ann = _three_commits(screen)
    ann.run("submit")
    with screen.example("move-to"):
        screen.type(ann, "stacktool move 3 --to docs")
        screen.type(ann, "git switch -q docs && stacktool submit")


def merge_bot(screen):
    screen.origin.grant("mergebot", "write")
    _three_commits(screen).run("submit")
    screen.approve(1, 2)
    screen.origin.comment(2, "ann", "@stacktool merge")
    with screen.example("bot-run"):
        screen.type(screen.clone("mergebot"), "stacktool bot run")


def busy_queue(screen):
    origin, ann = screen.origin, _three_commits(screen)
    origin.grant("mergebot", "write")
    policy = '[land]\nrequired_checks = ["test"]\n[bot]\nqueue = "batch"\nreport = false\n'
    origin.commit("main", "cat", {".github/stacktool.toml": policy})
    origin.add_workflow("test")
    origin.add_workflow("test", on=["push"], branches=["stacktool/queue/**"], duration=1200)
    ann.run("submit")
    screen.approve(1, 2, 3)
    origin.commit("typo", "cat", {"README.md": "# Widgets!\n"}, "Fix a typo")
    origin.open_pull("cat", "typo", title="Fix a typo")
    bot = screen.clone("mergebot")
    for number, author, minutes in ((1, "ann", 20), (3, "ann", 4), (4, "cat", 1)):
        screen.sandbox.clock.advance(2)
        origin.comment(number, author, "@stacktool merge")
        bot.run("bot", "run", status=4)
        screen.sandbox.clock.advance(60 * minutes)
    with screen.example("queue"):
        screen.type(ann, "stacktool queue")


STORIES = (
    *(first_steps, from_commit_to_trunk, rewriting, looking, switching, reshaping),
    *(answering, reviewing, review_loop, landing, two_trunks, merge_bot, busy_queue),
    *(in_a_prompt, backporting, moving_out, walking_away, tutorial, leaking),
)


@contextlib.contextmanager
def scratch_sandbox():
    """Away from the user's own settings and tokens, with a clock that never makes it wait."""
    with tempfile.TemporaryDirectory() as folder:
        env = {"PATH": os.environ["PATH"], "HOME": folder, "GIT_CONFIG_NOSYSTEM": "1"}
        Path(folder, ".gitconfig").write_text("[stacktool]\nforge = github\n")
        with (
            mock.patch.dict(os.environ, env | {"TERM": "dumb", "COLUMNS": "88"}, clear=True),
            Sandbox(Path(folder, "hub")) as sandbox,
            mock.patch.multiple(clock, now=sandbox.clock.now, sleep=sandbox.clock.advance),
        ):
            yield sandbox, Path(folder)


def transcripts():
    shown = {}
    for story in STORIES:
        with scratch_sandbox() as (sandbox, folder):
            story(screen := Screen(sandbox, folder))
            shown |= screen.shown
    return shown
