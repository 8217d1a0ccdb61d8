"""Rewrites under the settings and shapes of repository that break tools which run `git rebase`."""

import os

from tools.harness.looking import everything, lines, show


def clash_on(origin, ann, name):
    ann.commit("A", {name: lines(l2="mine")})
    origin.commit("main", "bob", {name: lines(l2="trunk")})


def test_sha256(sandbox, origin, clone):
    repository = sandbox.add_repository(f"{origin.full_name}-256", object_format="sha256")
    repository.grant("ann", "write")
    ann = clone("ann", repository=repository)
    ann.commit("A", {"src/a.txt": lines()})
    ann.commit("B")
    ann.write({"src/a.txt": lines(l2="fixed")})
    repository.commit("main", "bob", {"news.txt": "news\n"})

    ann.run("absorb")
    ann.run("sync")

    assert show(ann, "A", "src/a.txt") == lines(l2="fixed")
    assert ann.git("rev-parse", "HEAD~2") == repository.tip("main")


def test_reftable_and_lfs(origin, clone, tools, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")
    origin.commit("main", "bob", {".gitattributes": "*.bin filter=lfs -text\n", "f.txt": lines()})
    ann, bob = clone("ann", "--ref-format=reftable"), clone("bob", "--ref-format=reftable")
    for developer in (ann, bob):
        developer.git("lfs", "install", "--local")
    ann.commit("A", {"0.txt": "new\n", "a.bin": "first\n", "f.txt": lines(l2="mine")})
    ann.run("submit")
    origin.commit("main", "bob", {"f.txt": lines(l2="trunk")})

    bob.git("fetch")
    bob.git("config", "credential.helper", "")
    before = everything(bob)
    assert "smudge filter lfs failed" in bob.run("checkout", 1, status=1).stderr
    assert everything(bob) == before
    helper = f"!printf 'username=bob\\npassword={bob.user.token}\\n' #"
    bob.git("config", "credential.helper", helper)
    bob.run("checkout", 1)
    (bob.path / "a.bin").write_text("uncommitted\n")
    bob.run("sync", status=4)
    assert (bob.path / "a.bin").read_text() == "first\n"
    bob.write({"f.txt": lines(l2="both")})
    bob.run("sync", "--continue")
    bob.run("undo")
    assert (bob.path / "a.bin").read_text() == "uncommitted\n"
    bob.git("add", "a.bin")
    bob.run("absorb")

    assert show(bob, "A", "a.bin").startswith("version https://git-lfs")
    assert bob.git("status", "--porcelain", "--branch") == "## pr-1"
    bob.git("cherry-pick", "origin/main", check=False)
    bob.write({"f.txt": lines(l2="both")})
    assert "`git cherry-pick` is in progress" in bob.run("sync", status=3).stderr


def test_a_sparse_checkout_stays_sparse(origin, clone):
    origin.commit("main", "bob", {"in/f.txt": lines(), "out/f.txt": lines()})
    ann = clone("ann")
    ann.git("sparse-checkout", "set", "--sparse-index", "in")
    clash_on(origin, ann, "in/f.txt")
    origin.commit("main", "bob", {"out/f.txt": "news\n", "out/new.txt": "new\n"})
    (ann.path / "README.md").write_text("unstaged\n")

    ann.run("sync", status=4)
    ann.write({"in/f.txt": "both\n"})
    ann.run("sync", "--continue")

    assert not (ann.path / "out").exists()
    assert ann.git("status", "--porcelain") == " M README.md"
    assert show(ann, "A", "out/f.txt") == "news\n"


def test_a_submodule_that_is_on_another_commit_is_left_there(ann, origin):
    ann.git("init", "-q", "lib")
    commit = ("-C", "lib", "-c", "user.name=A", "-c", "user.email=a@b", "commit", "--allow-empty")
    ann.git(*commit, "-m", "One")
    ann.git("add", "lib")
    clash_on(origin, ann, "f.txt")
    ann.git(*commit, "-m", "Two")
    ann.git("config", "submodule.recurse", "true")
    before = everything(ann)
    ann.run("sync", status=4)
    ann.run("sync", "--abort")
    assert everything(ann) == before

    ann.run("sync", status=4)
    ann.write({"f.txt": "both\n"})
    ann.run("sync", "--continue")

    assert ann.git("status", "--porcelain") == " M lib"


def test_the_conflict_style_and_rerere_are_gits(ann, origin):
    ann.git("config", "merge.conflictStyle", "diff3")
    ann.git("config", "rerere.enabled", "true")
    clash_on(origin, ann, "f.txt")
    ann.run("sync", status=4)
    assert "|||||||" in (ann.path / "f.txt").read_text()
    ann.write({"f.txt": lines(l2="both")})
    ann.run("sync", "--continue")
    ann.run("undo")

    ann.run("sync", status=4)

    assert (ann.path / "f.txt").read_text() == lines(l2="both")


def test_names_that_are_not_utf8_outlast_a_conflict(offline):
    ann, name = offline, os.fsdecode(b"caf\xe9\nau lait")
    ann.git("switch", "-c", os.fsdecode(b"caf\xe9"))
    ann.commit("A", {name: "a\n"})
    ann.commit("B", {name: "b\n"})
    ann.write({name: "staged\n"})
    before = everything(ann)

    for command in ("HEAD~", "--continue"):
        ann.run("amend", command, status=4)
        ann.write({name: f"{command}\n"})
    ann.run("amend", "--continue")
    ann.run("undo")

    assert everything(ann) == before
