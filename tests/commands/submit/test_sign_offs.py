"""Generated commits pass a sign-off check wherever the author's own would."""

import pytest


def failing(developer, pull):
    """As the DCO App judges: each commit but a merge is signed off by its author or committer."""
    form = "--format=%h%n%an <%ae>%n%cn <%ce>%n%(trailers:key=Signed-off-by,valueonly)"
    log = developer.remote_git("log", "-z", "--no-merges", form, f"{pull.base}..{pull.head}")
    commits = [entry.split("\n") for entry in log.split("\0") if entry]
    assert commits
    return [
        sha for sha, author, committer, *signers in commits if not {author, committer} & {*signers}
    ]


@pytest.fixture
def signed(ann):
    return lambda title: f"{title}\n\nSigned-off-by: Ann <{ann.user.email}>"


def test_through_updates_and_a_colleagues_landing(ann, bob, origin, layout, signed):
    origin.add_ruleset("main", approvals=1)
    ann.submit(signed("A"), signed("B"), signed("C"))
    ann.amend("B")
    ann.run("submit")
    assert [failing(ann, pull) for pull in origin.open_pulls()] == [[], [], []]

    origin.review(1, "bob")
    bob.run("land", 1)
    bob.run("checkout", 3)
    bob.amend("C")
    bob.run("submit", "--adopt")

    assert [failing(ann, pull) for pull in origin.open_pulls()] == [[], []]


def test_nobody_is_signed_off_who_did_not(ann, layout):
    ann.submit("A", "B")

    assert "Signed-off-by" not in ann.remote_git("log", "--all")


def test_force_gives_earlier_revisions_a_late_sign_off(ann, origin, layout, signed):
    ann.submit("A", "B")
    for title in "AB":
        ann.amend(title, message=signed(title))

    ann.run("submit", "--force")

    assert [failing(ann, pull) for pull in origin.open_pulls()] == [[], []]
