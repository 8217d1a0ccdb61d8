"""`stacktool ui`."""

import re
import socket

from rich.cells import cell_len

from tools.harness.looking import everything, lines, show
from tools.harness.screen import drawn, use_ui

STYLED = r"\x1b\[([\d;]+)m([^\x1b]*)"


def words(screen):
    return " ".join(screen.split())


def test_it_shows_every_stack_with_reviews_checks_and_the_selected_diff(abc, origin):
    origin.review(2, "bob")
    origin.report_check(origin.pulls[3].head_sha, "test", "failure")
    abc.git("switch", "-qc", "gone", "origin/main")
    abc.submit("Elsewhere")
    abc.git("switch", "-qc", "side", "work~2")
    abc.git("branch", "-qD", "gone")
    abc.commit("Fork")
    abc.git("switch", "-q", "work")

    first, second = use_ui(abc, "down").screens

    for part in ("◉ #3 (work) C", "✗ 1 check", "approved by bob", "│ ○ new (side) Fork", "├─╯"):
        assert part in first
    assert "#4 Elsewhere" in first and "+line 1" in first and "q quit" in words(first)
    assert "b/c.txt" in first and "b/b.txt" in second


def test_edits_pile_up_with_their_cost_and_apply_as_one_undo_step(abc, origin):
    abc.commit("D")
    origin.review(2, "bob")
    before = everything(abc)

    def nothing_has_moved(app):
        assert everything(abc) == before

    run = use_ui(abc, "J J J", "r ! enter", "k d", "u", "k k f", nothing_has_moved, "a")

    assert "[dropped]" in run.screens[3] and "[dropped]" not in run.screens[4]
    assert "5 edits to apply. Cost: the approved patch of #2 will" in words(run.screens[5])
    assert abc.titles() == ["D!", "A", "B"] and show(abc, "B", "c.txt") == lines()
    assert "closes #3" in words(run.screens[-1])
    abc.run("undo")
    assert everything(abc) == before


def test_the_picker_splits_inside_a_file(abc):
    abc.commit("D", {"a.txt": lines(l1="first", l12="last")})

    run = use_ui(abc, "s enter", "down space a", "enter enter", "E enter", "a")

    assert "in one piece" in run.screens[1] and "[x] a.txt:12" in run.screens[2]
    assert "needs a title" in run.screens[3] and abc.titles() == list("ABCDE")
    assert show(abc, "D", "a.txt") == lines(l1="first")


def test_a_conflict_is_foretold_and_ends_the_view(abc):
    abc.commit("D", {"c.txt": lines(l1="edited")})
    before = everything(abc)

    run = use_ui(abc, "J", "a", "y", status=4)

    assert "[conflict]" in run.screens[1] and "stacktool continue" in run.output
    assert "stacktool continue" in words(use_ui(abc, "d").screens[0])
    abc.run("abort")
    assert everything(abc) == before


def test_it_holds_no_lock_and_refuses_once_the_branch_has_moved(abc):
    run = use_ui(abc, "d", lambda app: abc.run("move", 1, "--top"), "a", "R y")

    assert "work has moved" in run.screens[3] and "1 edit to apply" in run.screens[3]
    assert abc.titles() == list("BCA") and "(work) A" in run.screens[4]


def test_leaving_with_edits_asks_and_writes_nothing(abc):
    before = everything(abc)

    run = use_ui(abc, "d S", "q", "n", "q", "y")

    assert "Edits are waiting" in run.screens[1] and "Throw away 1 edit?" in run.screens[2]
    assert everything(abc) == before


def test_submit_and_land_show_their_plans_and_ask(abc):
    abc.commit("D")

    run = use_ui(abc, "S", "j j j L", answers=["n", "", "n", ""])

    assert "create" in run.output and "Will squash-merge 1 pull request" in run.output
    assert len(abc.open_pull_requests()) == 3
    use_ui(abc, "S", answers=["y", ""])
    assert len(abc.open_pull_requests()) == 4


def test_land_takes_the_selected_change(abc):
    run = use_ui(abc, "j j L", answers=["y", ""])

    assert abc.trunk_log() == ["A (#1)"] and "landed" in run.screens[-1]


def test_enter_goes_to_another_branch_whose_changes_can_then_be_edited(abc):
    abc.git("switch", "-qc", "other", "origin/main")
    abc.commit("Other")

    run = use_ui(abc, "j d", "enter", "d a")

    assert "not in this branch" in run.screens[1] and abc.titles() == ["A", "B"]


def test_it_edits_without_the_server(abc):
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{down.getsockname()[1]}/acme/widgets.git"
        abc.git("remote", "set-url", "origin", url)

        run = use_ui(abc, "J a")

    assert "Reviews and checks are unknown" in run.screens[0] and abc.titles() == list("ACB")


def test_the_selection_shows_without_colour(abc):
    abc.env["NO_COLOR"] = "1"
    shots = []

    use_ui(abc, "j", lambda app: shots.append(drawn(app).export_text(styles=True)))

    painted = [(codes.split(";"), text) for codes, text in re.findall(STYLED, shots[0])]
    selected = "".join(text for codes, text in painted if "7" in codes)
    assert "#2 B" in selected and "#3" not in selected
    assert {code for codes, _ in painted for code in codes} <= {"0", "1", "2", "7", "39", "49"}


def test_any_text_stays_text(ann):
    title = "[/b][@click=app.quit]\x1b[2J 日本語" + "語" * 40
    ann.commit(f"{title}\n\n[red]\x07", {"[b].txt": b"[/]\x1b]0;x\x07\xff\n", "two.txt": "2\n"})
    ann.env["NO_COLOR"] = "1"

    run = use_ui(ann, "s", "escape r", "tab x ctrl+s", "f", "a")

    assert all("[/b][@click=app.quit]" in run.screens[at] for at in (0, 2, 4))
    assert "[ ] [b].txt" in run.screens[1] and "[/]\ufffd]0;x" in run.screens[0]
    for screen in run.screens:
        assert not {"\x1b", "\x07"} & set(screen)
        assert {cell_len(line) for line in screen.splitlines()} == {80}
    assert ann.titles() == [title] and "x[red]" in ann.message()


def test_every_key_is_harmless_without_a_stack(ann):
    before = everything(ann)

    run = use_ui(ann, "j k J K f d s r u a L enter tab R")

    assert "There is no stack" in run.screens[-1] and everything(ann) == before


def test_it_needs_a_terminal(ann):
    assert "needs a terminal" in ann.run("ui", status=2).stderr
