"""Only committed attributes decide how a patch applies, so that every clone agrees."""

import pytest

from tools.harness.looking import lines, show

UNION = "version.txt merge=union\n"


@pytest.fixture
def clash(origin, clone):
    origin.commit("main", "bob", {"src/version.txt": "1\n"})
    ann = clone("ann")
    ann.commit("A", {"src/version.txt": "2\n"})
    origin.commit("main", "bob", {"src/version.txt": "3\n"})
    (ann.path / ".git/info").mkdir(exist_ok=True)
    return ann


def test_a_personal_union_attribute_cannot_land_a_conflict(each_git, clash, origin, home):
    ann = clash
    ann.run("submit", "--layout", "isolated")
    (home / ".config/git").mkdir(parents=True)
    for path in (".git/info/attributes", "src/.gitattributes", home / ".config/git/attributes"):
        (ann.path / path).write_text(UNION)

    assert "conflict" in ann.run("land", status=3).output

    assert origin.files()["src/version.txt"] == "3\n"


def test_a_sync_stops_to_show_what_a_personal_attribute_made_of_a_conflict(clash):
    (clash.path / ".git/info/attributes").write_text(UNION)

    assert "Your own git settings have resolved" in clash.run("sync", status=4).stderr

    clash.run("sync", "--continue")
    assert show(clash, "A", "src/version.txt") == "3\n2\n"


def test_trunks_attributes_count_and_cannot_be_overridden(each_git, clash, origin):
    origin.commit("main", "bob", {"src/.gitattributes": UNION})
    (clash.path / ".git/info/attributes").write_text("* -merge\n")

    clash.run("sync")

    assert show(clash, "A", "src/version.txt") == "3\n2\n"


def test_a_partial_clone_fetches_what_a_replay_reads(each_git, ann, origin, clone):
    origin.commit("main", "bob", {"f.txt": lines()})
    ann.git("pull", "-q")
    ann.commit("A", {"f.txt": lines(l1="mine")})
    ann.run("submit")
    origin.commit("main", "bob", {"f.txt": lines(l9="trunk")})
    bob = clone("bob", "--filter=blob:none")
    helper = f"!printf 'username=bob\\npassword={bob.user.token}\\n' #"
    bob.git("config", "credential.helper", helper)

    bob.run("land", 1, "--method", "push")

    assert origin.files()["f.txt"] == lines(l1="mine", l9="trunk")
