"""Titles, descriptions, tables, templates, drafts, reviewers and labels."""

import re

import pytest

GHSTACK_FINDS = re.compile(r"Stack.*:\r?\n(\* [^\r\n]+\r?\n)+")


def test_the_list_table(ann, origin):
    ann.submit("A\n\nWhy A.", "B\n\n* one\n* two")

    assert origin.pulls[1].body.splitlines() == [
        "<!-- stacktool:stack -->",
        "Stack (oldest at bottom):",
        "* #2",
        "* __->__ #1",
        "",
        "<!-- /stacktool:stack -->",
        "",
        "Why A.",
    ]
    assert GHSTACK_FINDS.search(origin.pulls[2].body)[0].endswith("* #1\n")
    assert origin.pulls[2].body.endswith("\n---\n\n<!-- /stacktool:stack -->\n\n* one\n* two")


def test_the_grid_table_shows_titles_as_text(ann, origin):
    origin.commit("main", "bob", {".github/stacktool.toml": '[submit]\ntable = "grid"\n'})
    ann.submit("Use a|b", "Fixes #9 for @bob")

    assert origin.pulls[1].body.splitlines()[3:7] == [
        "| | Pull request | Title |",
        "|---|---|---|",
        "|  | #2 | Fixes #&#8203;9 for @&#8203;bob |",
        "| → | #1 | Use a\\|b |",
    ]
    ann.run("land", "1")
    assert "|  | #1 (landed) | Use a\\|b |" in origin.pulls[2].body


def test_the_team_can_choose_the_layout_and_the_prefix(ann, origin):
    policy = '[submit]\nlayout = "isolated"\nbranch_prefix = "stack"\n'
    origin.commit("main", "bob", {".github/stacktool.toml": policy})
    ann.submit("A")

    assert (origin.pulls[1].head, origin.pulls[1].base) == ("stack/ann/1/head", "stack/ann/1/base")


def test_a_local_reword_reaches_an_untouched_pull_request(ann, origin, layout):
    ann.submit("A\n\nOld.", "B")
    head = origin.pulls[1].head_sha
    ann.amend("A", message="Better\n\nNew.")

    run = ann.run("submit")

    assert f"edited     {origin.url}/pull/1  Better (new title, new description)" in run.stdout
    assert origin.pulls[1].body.endswith("-->\n\nNew.")
    assert origin.pulls[1].head_sha == head


def test_submit_says_what_it_edited(ann, origin):
    ann.submit("A\n\nOld.", "B", "C")
    ann.amend("A", message="A")
    ann.amend("C", message="Better")
    ann.commit("D")

    _, c, b, a = ann.run("submit").stdout.splitlines()

    assert a.endswith("A (description erased)")
    assert b.endswith("B (stack table)")
    assert c.endswith("Better (new title, stack table)")


def test_a_web_edit_survives_updates_and_a_changed_table(ann, origin):
    ann.submit("A\n\nOld.", "B")
    origin.edit(1, "bob", title="Web", body=f"Intro\n\n{origin.pulls[1].body}\n\n![shot](a.png)")
    assert ann.run("submit").stderr == ""
    assert ann.wrote_nothing()
    ann.amend("A")

    ann.submit("C")

    pull = origin.pulls[1]
    assert pull.title == "Web"
    assert re.fullmatch(r"Intro\n\n<!--.*\* #3.*-->\n\nOld.\n\n!\[shot\]\(a.png\)", pull.body, re.S)


def test_title_and_description_merge_separately(ann, origin):
    ann.submit("A\n\nOld.")
    origin.edit(1, "bob", title="Web")
    ann.amend("A", message="A\n\nNew.")

    ann.run("submit")

    assert (origin.pulls[1].title, origin.pulls[1].body) == ("Web", "New.")


@pytest.mark.parametrize("cause", ["both changed", "the last message is unknown"])
def test_in_doubt_the_webs_text_stays_until_overwritten(ann, origin, cause):
    ann.submit("A\n\nOld.")
    if cause == "both changed":
        origin.edit(1, "bob", body="Web.")
    else:
        ann.forget()
    body = origin.pulls[1].body
    ann.amend("A", message="A\n\nLocal.")

    assert "stacktool submit -u" in ann.run("submit").stderr
    assert origin.pulls[1].body == body

    assert ann.run("submit", "-u").stderr == ""
    assert origin.pulls[1].body == "Local."


@pytest.mark.parametrize("flags", [(), ("-u",)])
def test_cc_and_phabricator_lines_always_survive(ann, origin, flags):
    ann.submit("A\n\nOld.")
    origin.edit(1, "bob", body="Old.\n\nDifferential Revision: D123\n\ncc @bob @acme/core")
    ann.amend("A", message="A\n\nNew.\n\ncc @cat")

    ann.run("submit", *flags)

    assert origin.pulls[1].body == "New.\n\nDifferential Revision: D123\n\ncc @bob @acme/core @cat"


def test_the_template_follows_the_description_and_can_place_the_table(ann, origin):
    template = "## Checklist\r\n\r\n- [ ] Tested\r\n\r\n<!-- stacktool:stack -->\r\n\r\nThanks!\r\n"
    origin.commit("main", "bob", {".github/pull_request_template.md": template})
    ann.submit("A\n\nOld.", "B")
    ann.amend("A", message="A\n\nNew.")

    ann.run("submit")

    shape = (
        r"New.\n\n<!--.*-->\n## Checklist\n\n- \[ \] Tested\n\n<!--.*__->__ #1.*Thanks!\n\n<!--.*"
    )
    assert re.fullmatch(shape, origin.pulls[1].body, re.S)
    ann.run("land", "1")
    assert "Checklist" not in ann.remote_git("log", "-1", "--format=%B", "main")


def test_draft_state_changes_only_on_request(ann, origin):
    ann.commit("A")
    ann.run("submit", "--draft")
    ann.submit("B")
    assert [pull.draft for pull in origin.pulls.values()] == [True, False]

    ann.git("config", "stacktool.draft", "yes")
    ann.submit("C")
    assert [pull.draft for pull in origin.pulls.values()] == [True, False, True]

    ann.run("submit", "--ready")
    assert not any(pull.draft for pull in origin.pulls.values())


def test_reviewers_teams_and_labels_are_asked_for_once(sandbox, ann, origin):
    sandbox.add_team("acme/core", ["cat"])
    origin.grant("acme/core")
    flags = "--reviewer", "@bob,ann", "--reviewer", "acme/core", "--label", "needs review"
    ann.stack("A", "B")

    ann.run("submit", *flags)

    for pull in origin.pulls.values():
        assert (pull.requested_reviewers, pull.labels) == (["bob", "acme/core"], ["needs review"])
    origin.review(1, "bob")
    ann.run("submit", *flags)
    assert ann.wrote_nothing()


def test_a_label_from_the_settings_goes_on_new_pull_requests_only(ann, origin):
    ann.submit("A")
    ann.git("config", "stacktool.label", "stacked")
    ann.submit("B")

    assert [pull.labels for pull in origin.pulls.values()] == [[], ["stacked"]]


@pytest.mark.parametrize(
    "title",
    [
        "--force \"a\" \\ `id` $(id) 'b' {x} [bold]",
        '") { evil } #',
        "日本語 עברית 🎉",
        "a \x1b[2J b",
    ],
)
def test_commit_text_stays_text(ann, origin, title):
    description = f"{title}\n\n<!-- stacktool:stack -->\n* #99\n<!-- /stacktool:stack -->"
    ann.commit(f"{title}\n\n{description}", {"a.txt": "a\n"})
    ann.commit("B")

    run = ann.run("submit", "-m", title)

    assert origin.pulls[1].title == title
    assert "* #99" in origin.pulls[1].body
    assert title.replace("\x1b", "\N{REPLACEMENT CHARACTER}") in run.stdout
    ann.run("submit")
    assert ann.wrote_nothing()
    ann.run("land")
    assert ann.trunk_log() == [f"{title} (#1)", "B (#2)"]


def test_a_rewrite_keeps_the_author_the_date_and_every_byte(ann, origin):
    message = "Title  \r\n\r\n# Not a comment\r\n\r\nSigned-off-by:  Zoë <z@example.com>\r\n"
    ann.write({"a.txt": "a\n"})
    author = "--author=Zoë Ó <z@example.com>"
    ann.git("commit", "-q", "--cleanup=verbatim", author, "-F", "-", stdin=message)
    before = ann.git("log", "-1", "--format=%an %ae %ad", "--date=raw")

    ann.run("submit")

    assert ann.git("log", "-1", "--format=%an %ae %ad", "--date=raw") == before
    assert ann.message() == (
        f"{message}ghstack-source-id: {ann.tree()}\r\nPull-Request: {origin.url}/pull/1\r"
    )
    ann.run("submit")
    assert ann.wrote_nothing()


@pytest.mark.parametrize("key", ["Pull Request resolved", "Pull-Request-resolved"])
def test_older_trailers_are_read_and_kept(ann, origin, key):
    ann.submit("A")
    ann.write({"a.txt": "changed\n"})
    ann.git("commit", "-q", "--amend", "-m", ann.message().replace("Pull-Request", key))

    ann.run("submit")

    assert len(origin.pulls) == 1
    assert ann.message().endswith(f"{ann.tree()}\n{key}: {origin.url}/pull/1")


def test_a_list_of_issues_is_not_taken_for_ghstacks_table(ann, origin):
    description = "Stack overflows that this mends:\n* #71 in the parser\n* #72"

    ann.submit(f"A\n\n{description}", "B")

    assert origin.pulls[1].body.endswith(description)


def test_a_title_that_names_ghstacks_marker_does_not_change_the_layout(ann):
    ann.submit("A", "B", "Explain [ghstack-poisoned]")
    ann.amend("A")
    ann.run("submit", "--only-changed", "-m", "Drop [ghstack-poisoned]")
    ann.amend("Explain [ghstack-poisoned]")
    ann.run("submit", "--only-changed", "-m", "Drop [ghstack-poisoned]")

    assert ann.run("submit", "--dry-run", "--json").json["layout"] == "chain"


@pytest.mark.parametrize(("folder", "encoding"), [(".github", "utf-16"), ("docs", "utf-16")])
def test_a_template_that_is_not_utf_8_keeps_its_letters(ann, origin, folder, encoding):
    template = "## Prüfung\r\n".encode(encoding)
    origin.commit("main", "bob", {f"{folder}/pull_request_template.md": template})

    ann.submit("A")

    assert "\n## Prüfung\n" in origin.pulls[1].body
