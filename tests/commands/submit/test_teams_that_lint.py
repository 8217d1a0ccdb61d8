"""What a submit generates suits a team that lints its commits and looks after its labels."""

import pytest

from stacktool.submit.labels import likely_meant

LONG = "feat(@acme/printer): " + "print every word on a line of its own".ljust(50, "!")


def test_every_generated_commit_begins_with_the_title_of_its_change(layout, ann, origin):
    titles = "fix: parse", LONG, "docs: explain"
    ann.submit(*titles)
    ann.amend(titles[0])
    ann.run("submit")
    assert [one["note"] for one in ann.run("log", 2, "--json").json["revisions"]] == [
        LONG,
        "Rebase only",
    ]
    ann.run("land", 2)

    pushed = (update for update in origin.ref_log if update.new and "/gh/" in update.ref)
    found = {origin.objects.commit(u.new).message.partition("\n")[0] for u in pushed}

    assert {"fix: parse (update)", "docs: explain (rebase only)"} <= found
    assert [one for one in found if not one.startswith(titles)] == []
    assert max(len(one) for one in found if "(#" not in one) <= 72


def test_a_mistyped_label_is_asked_about_and_a_new_one_is_created(ann, origin):
    origin.add_labels("bug", "needs review")
    ann.commit("A")

    run = ann.run("submit", "--label", "needs reveiw", "--yes", status=2)

    assert 'Did you mean "needs review"?' in run.stderr and ann.wrote_nothing()
    ann.run("submit", "--label", "Bug,parser")
    assert origin.pulls[1].labels == ["bug", "parser"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((slip, ["bug"]) for slip in ("bugg", "bg", "bgu", "Bag", "ubg")),
        *((name, []) for name in ("BUG", "debug", "gub", "backport-1.3", "backport-1.21")),
        ("backport 1.2", ["backport-1.2"]),
    ],
)
def test_what_counts_as_one_slip(typed, meant):
    assert likely_meant(typed, ["bug", "backport-1.2"]) == meant
