"""Unusual git config, locales and encodings."""

import pytest

from tests.git.road import POEM, prepare, travel

UNUSUAL = {
    "alias.rev-list": "!false",
    "branch.sort": "-committerdate",
    "color.ui": "always",
    "column.ui": "always",
    "commit.cleanup": "scissors",
    "core.abbrev": "4",
    "core.commentChar": ";",
    "core.pager": "false",
    "diff.external": "false",
    "diff.noprefix": "true",
    "diff.renames": "copies",
    "fetch.prune": "true",
    "fetch.pruneTags": "true",
    "format.pretty": "oneline",
    "grep.patternType": "fixed",
    "i18n.logOutputEncoding": "ISO-8859-1",
    "log.abbrevCommit": "true",
    "log.date": "relative",
    "log.decorate": "full",
    "log.showSignature": "true",
    "merge.conflictStyle": "diff3",
    "merge.ff": "only",
    "merge.renames": "false",
    "protocol.version": "0",
    "push.default": "nothing",
    "push.followTags": "true",
    "rebase.autoSquash": "true",
    "rebase.updateRefs": "true",
    "remote.origin.push": "refs/heads/*:refs/heads/ann/*",
    "remote.pushDefault": "nowhere",
    "status.branch": "true",
    "status.short": "true",
    "status.showStash": "true",
    "trailer.separators": "=",
    "transfer.fsckObjects": "true",
    "user.useConfigOnly": "true",
}


def test_unusual_config(origin, clone):
    prepare(origin)
    ann = clone("ann", *(f"--config={key}={value}" for key, value in UNUSUAL.items()))
    ann.git("tag", "-m", "Private", "private")

    travel(ann)

    assert origin.resolve("private") is None


def test_names_that_could_be_taken_for_others(ann):
    ann.git("tag", "origin/main")
    ann.commit("A", {"HEAD": "a file\n", "main": "another\n"})
    ann.git("branch", "gh/ann/1/head")
    ann.git("tag", "main")

    ann.run("submit")
    ann.run("land")

    assert ann.trunk_tree() == ann.tree()


@pytest.mark.parametrize("chosen_by", ["attributes", "default"])
def test_a_personal_merge_driver_cannot_change_what_lands(origin, clone, chosen_by):
    prepare(origin)
    ann, bob = clone("ann"), clone("bob", "--config=merge.mine.driver=true")
    if chosen_by == "attributes":
        (bob.path / ".gitattributes").write_text("* merge=mine\n")
    else:
        bob.git("config", "merge.default", "mine")
    ann.commit("A", {"poem.txt": POEM.replace("line 2\n", "Ann's line\n")})
    ann.run("submit")
    origin.commit("main", "cat", {"poem.txt": POEM.replace("line 17", "Cat's line")})

    bob.run("land", "1", "--method", "push")

    assert {"Ann's line", "Cat's line"} <= set(origin.files()["poem.txt"].splitlines())


@pytest.mark.parametrize("declared", [True, False])
def test_a_message_that_is_not_utf_8(ann, origin, declared):
    ann.write({"a.txt": "a\n"})
    who = b"Ren\xe9e <renee@example.com> 1700000000 +0100"
    header = [f"tree {ann.git('write-tree')}\nparent {origin.tip('main')}".encode()]
    header += [b"author " + who, b"committer " + who, *[b"encoding ISO-8859-1"] * declared]
    commit = b"\n".join([*header, b"", b"Caf\xe9", b"", b"D\xe9j\xe0 vu.\n"])
    ann.git("reset", ann.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=commit))

    ann.submit("B")
    assert origin.pulls[1].title == "Café"
    assert ann.message("HEAD~").startswith("Caf\udce9\n")
    ann.run("land", "--method", "push")

    assert ann.remote_git("log", "-1", "--format=%an%n%B", "main~").startswith(
        "Renée\nCafé (#1)\n\nDéjà vu."
    )


def test_file_and_branch_names_that_are_not_utf_8(ann, origin):
    ann.git("checkout", "-q", "-b", "caf\udce9")
    ann.commit("A", {"caf\udce9.txt": "a\n"})
    ann.run("submit")
    origin.commit("main", "cat", {"news.txt": "news\n"})

    ann.run("land")

    assert "caf\udce9.txt" in origin.files()


def test_a_terminal_that_has_only_ascii_and_a_git_that_speaks_german(ann, origin):
    ann.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "LANGUAGE": "de"}
    ann.commit("Café 日本", {"a.txt": "a\n"})

    run = ann.run("submit", process=True)

    assert f"{origin.url}/pull/1  Caf" in run.stdout
    assert origin.pulls[1].title == "Café 日本"


def test_hooks_keep_the_users_character_set(ann):
    ann.env |= {"LC_ALL": "C.UTF-8"}
    ann.git("config", "core.hooksPath", "my hooks")
    hook = ann.path / "my hooks" / "pre-push"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\nlocale charmap\n")
    hook.chmod(0o755)

    assert set(ann.submit("A").stderr.splitlines()) == {"UTF-8"}
