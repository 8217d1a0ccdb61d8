"""Every command that takes a change takes it in every form."""

import io

import pytest


def forms(developer, origin):
    """Of #1, which is below HEAD."""
    return ["HEAD~1", developer.git("rev-parse", "HEAD~1"), "1", "#1", origin.pulls[1].url]


@pytest.mark.parametrize(
    "command",
    [
        "status",
        "log",
        "diff",
        "submit -n",
        "amend -n -m Better",
        "unlink -n",
        "checkout -n",
        "land -n",
        "abandon -n",
    ],
)
def test_each_form_names_the_same_change(ann, origin, command):
    ann.submit("A", "B")
    origin.review(1, "bob")
    origin.review(2, "bob")

    def answer(name):
        document = ann.run(*command.split(), name, "--json").json
        # The commits that a dry run builds need not be the same twice.
        for part in (document, *document.get("changes", ())):
            part.pop("after", None)
        return document

    first, *others = map(answer, forms(ann, origin))

    assert others == [first] * 4
    assert answer("HEAD") != first


def test_cherry_pick_takes_each_form(ann, origin):
    ann.submit("A", "B")
    _, *names = forms(ann, origin)
    ann.git("checkout", "-q", "-b", "other", "origin/main")

    for name in ["main~1", *names]:
        (picked,) = ann.run("cherry-pick", name, "-n", "--json").json["changes"]
        assert picked["number"] == 1


def test_revert_takes_each_form_and_the_commit_on_trunk(ann, origin):
    ann.submit("A", "B")
    origin.review(1, "bob")
    ann.run("land", 1)
    ann.git("fetch", "-q")

    for name in ["origin/main", *forms(ann, origin)]:
        (reverted,) = ann.run("revert", name, "-m", "Broken", "-n", "--json").json["changes"]
        assert reverted["number"] == 1


def test_digits_are_a_branch_to_submit_and_a_number_to_the_rest(ann):
    ann.submit("A", "B")
    ann.git("branch", "1")

    assert len(ann.run("submit", "1", "--json").json["changes"]) == 2
    assert ann.run("log", "1", "--json").json["number"] == 1


def test_a_commit_that_was_never_submitted_has_no_pull_request(ann):
    ann.commit("A")
    ann.commit("B")

    assert "HEAD~1 has no pull request" in ann.run("land", "HEAD~1", status=2).stderr


def test_landing_a_commit_refuses_to_land_less_than_it_holds(ann, origin):
    ann.submit("A", "B")
    origin.review(1, "bob")
    ann.amend("A")

    assert "#1 has local edits" in ann.run("land", "HEAD~1", status=3).stderr


def test_a_short_id_of_digits_alone_is_a_commit(ann):
    ann.submit("A")
    header, _, message = ann.git("cat-file", "commit", "HEAD").partition("\n\n")
    copies = (f"{header}\nnonce {count}\n\n{message}\n" for count in range(1000))
    shas = (ann.git("hash-object", "-wt", "commit", "--stdin", stdin=copy) for copy in copies)
    digits = next(sha[:7] for sha in shas if sha[:7].isdecimal() and sha[0] != "0")

    assert ann.run("log", digits, "--json").json["number"] == 1


def test_words_of_a_title_name_the_one_change_that_they_fit(ann):
    ann.submit("Add the parser", "Add the printer", "Parse comments")

    assert ann.run("log", "print", "--json").json["number"] == 2
    assert ann.run("log", "PARSER add", "--json").json["number"] == 1
    assert "fits the titles of 2 changes" in ann.run("drop", "pars", status=3).stderr
    assert "nor a commit" in ann.run("land", "inter", status=2).stderr
    ann.run("drop", "comments")
    assert ann.titles() == ["Add the parser", "Add the printer"]


def test_a_branch_or_a_title_names_a_change_of_another_stack(ann):
    ann.git("switch", "-q", "-c", "cache")
    ann.submit("Evict old entries", "Count the hits")
    ann.git("switch", "-q", "-c", "docs", "origin/main")
    ann.commit("Describe the cache")

    assert ann.run("log", "cache", "--json").json["number"] == 2
    assert ann.run("log", "evict", "--json").json["number"] == 1
    moved = ann.run("goto", "evict", "--json").json
    assert (moved["branch"], moved["number"]) == ("cache", 1)


def test_goto_offers_a_list_in_a_terminal_and_nowhere_else(ann, monkeypatch):
    ann.git("switch", "-q", "-c", "work")
    ann.submit("A", "B")
    assert "no change was chosen" in ann.run("goto", status=2).stderr
    monkeypatch.setattr("stacktool.cli.terminal.Terminal.is_interactive", True)
    monkeypatch.setattr("sys.stdin", io.StringIO("b\n"))

    run = ann.run("goto")

    assert " B (#2), in work" in run.stderr and "On #1 A" in run.stdout
