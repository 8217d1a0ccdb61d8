"""`absorb` sends each hunk to the one commit that last touched its lines."""

import difflib

from hypothesis import given, settings
from hypothesis import strategies as st

from stacktool.stack.absorbing import FilePatch, Hunk, absorb_file
from tools.harness.looking import actions, everything, lines, show


def reasons(run):
    return [(hunk["path"], hunk["line"], hunk["reason"]) for hunk in run.json["hunks"]]


def test_neighbouring_lines_go_to_their_own_commits_without_a_conflict(origin, clone):
    origin.commit("main", "bob", {"f.txt": lines()})
    ann = clone("ann")
    ann.commit("A", {"f.txt": lines(l2="a", l8="a")})
    ann.commit("B", {"f.txt": lines(l2="a", l3="b", l5="b", l8="a", l9="b")})
    ann.commit("C")
    staged = lines(l2="A", l3="b", l5="b\nB", l8="x", l9="y", l12="z")
    ann.write({"f.txt": staged})
    before = everything(ann)
    assert "#" not in ann.run("absorb", "--dry-run").stdout
    assert everything(ann) == before

    run = ann.run("absorb", "--json")

    assert actions(run) == [("A", "amended"), ("B", "amended"), ("C", "rebased")]
    assert [reason for _, _, reason in reasons(run)] == [None, None, "several", "untouched"]
    assert show(ann, "A", "f.txt") == lines(l2="A", l8="a")
    assert show(ann, "B", "f.txt") == lines(l2="A", l3="b", l5="b\nB", l8="a", l9="b")
    assert ann.git("show", ":f.txt") + "\n" == staged
    ann.run("undo")
    assert everything(ann) == before


def test_lines_are_followed_through_a_rename_whatever_the_name_and_line_ends(offline):
    ann, odd = offline, 'deep/er/ü "x" *\n.txt'
    text = lines().replace("\n", "\r\n").encode() + b"caf\xe9\rno newline"
    ann.commit("A", {"old.txt": text})
    ann.commit("B", {"old.txt": None, odd: text})
    ann.write({odd: text.replace(b"line 2\r", b"two\r").replace(b"no new", b"still no new")})
    ann.git("config", "diff.noprefix", "true")
    ann.env["GIT_DIFF_OPTS"] = "--unified=9"

    ann.run("absorb", cwd=ann.path / "deep")

    assert ann.git("status", "--porcelain") == ""
    assert ann.git("diff", "--name-status", "HEAD~", "HEAD").startswith("R100")


def test_what_is_not_an_edit_of_lines_stays_staged(offline):
    ann = offline
    ann.commit("A", {"binary": b"\0one", "gone": "x\n", "script": "one\n", "tail": "1\n2\n"})
    ann.commit("B", {"tail": "1\n"})
    (ann.path / "script").chmod(0o755)
    ann.write({"binary": b"\0two", "gone": None, "new": "y\n", "script": "two\n", "tail": "one"})

    assert reasons(ann.run("absorb", "--json")) == [
        ("binary", None, "not-text"),
        ("gone", None, "whole-file"),
        ("new", None, "whole-file"),
        ("script", 1, None),
        ("script", None, "mode"),
        ("tail", 1, "no-newline"),
    ]
    assert show(ann, "A", "script") == "two\n"
    assert len(ann.git("diff", "--cached", "--name-only").split()) == 5


def patch_between(old, new):
    codes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    hunks = [Hunk(range(a, b), range(c, d)) for tag, a, b, c, d in codes if tag != "equal"]
    return FilePatch("M", "f", "f", ("100644",) * 2, ("".join(old), "".join(new)), tuple(hunks))


edits = st.lists(st.tuples(*(st.integers(0, most) for most in (9, 2, 2))), min_size=1, max_size=3)


@settings(max_examples=300, deadline=None, database=None)
@given(st.lists(edits, min_size=2, max_size=5))
def test_the_top_gets_just_the_absorbed_hunks_and_the_other_commits_keep_their_patches(history):
    versions = [[f"trunk {number}\n" for number in range(8)]]
    for at, commit in enumerate(history):
        versions.append(versions[-1].copy())
        for edit, (start, gone, come) in enumerate(commit):
            versions[-1][start : start + gone] = [f"{at} {edit} {n}\n" for n in range(come)]
    *stack, staged = map(patch_between, versions, versions[1:])

    absorbed = absorb_file(staged, [[patch] for patch in stack], str.encode)

    after = [
        absorbed.files[at][1].decode().splitlines(True) if at in absorbed.files else version
        for at, version in enumerate(versions[:-1], -1)
    ]
    expected = versions[-2].copy()
    for hunk, verdict in reversed(list(zip(staged.hunks, absorbed.verdicts, strict=True))):
        if not verdict.reason:
            expected[hunk.old.start : hunk.old.stop] = versions[-1][hunk.new.start : hunk.new.stop]
    assert after[-1] == expected
    targets = {verdict.commits[0] for verdict in absorbed.verdicts if not verdict.reason}
    for at in set(range(len(stack))) - targets:
        assert set(after[at]) ^ set(after[at + 1]) == set(versions[at]) ^ set(versions[at + 1])
