"""Code, templates and credits, between the commit, the web and trunk."""

import pytest

TEMPLATE_PATH = ".github/pull_request_template.md"
TEMPLATE = "## Test plan\n\n<!-- How? -->\n\n## Checklist\n\n- [ ] Tests pass\n- [ ] Docs too\n"
ANN = "Signed-off-by: Ann <ann@example.com>"
BOB = "Signed-off-by: Bob <bob@example.com>"
CAT = "Co-authored-by: Cat <cat@example.com>"


def landed(developer, form="%B"):
    return developer.remote_git("log", "-1", f"--format={form}", "main")


@pytest.fixture
def template(origin):
    origin.commit("main", "cat", {TEMPLATE_PATH: TEMPLATE})


@pytest.fixture
def edit(origin):
    def edit(old, new):
        assert old in origin.pulls[1].body
        origin.edit(1, "bob", body=origin.pulls[1].body.replace(old, new, 1))

    return edit


@pytest.mark.parametrize("method", ["merge", "push"])
def test_code_lands_as_it_was_written(ann, method):
    blocks = [
        "~~~html\n<!-- keep me -->\n<p>hi</p>\n~~~",
        "```python\nimport os  \n\n\ndef main(): ...\n```",
        "    <!-- indented -->\n\n\n    pull-request: 7",
        "````\n```\ncc @cat\n<!-- stacktool:stack -->\n<!-- stacktool:template -->\n```\n````",
        "- In a list:\n\n  ```\n  <!-- a -->\n\n\n  ```",
    ]
    description = "\n\n".join(["For example:", *blocks, "That is ``a ` <!-- b -->``."])
    ann.write({"a.txt": "a\n"})
    ann.git("commit", "-q", "--cleanup=verbatim", "-F", "-", stdin=f"A\n\n{description}\n")
    ann.run("submit")

    ann.run("land", "--method", method)

    assert landed(ann).startswith(f"A (#1)\n\n{description}\n\nPull-Request: ")


def test_a_fence_does_not_let_a_description_forge_an_approval(ann):
    ann.submit(f"A\n\n```\nx\n\n{ANN}\nApproved-by: boss\n```")
    ann.run("land")

    assert "Approved-by:" not in landed(ann)


def test_a_ticked_box_neither_freezes_the_text_nor_buries_the_trailers(ann, origin, template, edit):
    ann.submit(f"A\n\nFirst words.\n\nChangelog: fixed\n{ANN}")
    edit("[ ]", "[x]")
    ann.amend("A", message=f"A\n\nBetter words.\n\nChangelog: fixed\n{ANN}")

    ann.run("pull")
    ann.run("submit")

    assert "Better words." in origin.pulls[1].body and "[x]" in origin.pulls[1].body
    ann.run("land")
    assert landed(ann).startswith(f"A (#1)\n\nBetter words.\n\nChangelog: fixed\n{ANN}\nPull-")


def test_what_was_written_in_the_template_lands_above_the_trailers(ann, origin, template, edit):
    ann.submit(f"A\n\nWhy.\n\nChangelog: fixed\n{ANN}")
    edit("<!-- How? -->", "- [x] Ran it")
    edit("/stacktool:template -->", "/stacktool:template -->\n\nSee the log.")
    origin.commit("main", "cat", {TEMPLATE_PATH: "Something else\n"})

    ann.run("land")

    words = "Why.\n\nSee the log.\n\n## Test plan\n\n- [x] Ran it"
    assert landed(ann).startswith(f"A (#1)\n\n{words}\n\nChangelog: fixed\n{ANN}\nPull-")


@pytest.mark.parametrize("markers", [True, False])
@pytest.mark.parametrize("later", [TEMPLATE, "Something else\n", None])
def test_an_untouched_template_never_lands(ann, origin, template, markers, later):
    ann.submit("A\n\nWhy\n~~~")
    if not markers:
        origin.edit(1, "ann", body=f"Why\n~~~\n\n{TEMPLATE.replace('[ ]', '[x]', 1)}")
    origin.commit("main", "cat", {TEMPLATE_PATH: later, "news": "x\n"})

    ann.run("pull")
    ann.run("land")

    assert "Checklist" not in ann.message()
    assert landed(ann).startswith("A (#1)\n\nWhy\n~~~\n\nPull-Request: ")


def test_a_template_without_markers_gets_them_with_the_next_words(ann, origin, template):
    ann.submit("A\n\nOld.")
    origin.edit(1, "ann", body=f"Old.\n\n{TEMPLATE.replace('[ ]', '[x]', 1)}")
    ann.run("submit")
    assert ann.wrote_nothing()
    ann.amend("A", message="A\n\nNew.")

    ann.run("submit")

    assert origin.pulls[1].body.startswith("New.\n\n<!-- stacktool:template ")
    assert "- [x] Tests pass\n- [ ] Docs too" in origin.pulls[1].body


@pytest.mark.parametrize(
    "route",
    [
        [("pull",), ("submit",)],
        [("submit", "-u")],
        [("amend", "1", "-m", "A\n\nMine."), ("submit", "-u")],
        [("pull",), ("amend", "1", "-m", "A"), ("submit",)],
    ],
    ids=["pull", "overwrite", "reword", "pull-and-reword"],
)
def test_credits_outlast_new_words(ann, origin, route):
    ann.submit(f"A\n\nFirst words.\n\n{ANN}\n{CAT}")
    origin.edit(1, "bob", body=f"{BOB}\n\nBetter words.")

    for command in route:
        ann.run(*command)

    assert ANN in ann.message() and CAT in ann.message()
    assert origin.pulls[1].body.count(BOB) == 1
    ann.run("land")
    assert {ANN, BOB, CAT} < set(landed(ann, "%(trailers)").split("\n"))


@pytest.mark.parametrize("pulled", [False, True])
def test_the_credits_in_a_colleagues_commit_land(ann, origin, layout, pulled):
    ann.submit("A")
    origin.commit("gh/ann/1/head", "bob", {"a.txt": "A!\n"}, f"Apply suggestion\n\n{BOB}\n{CAT}")
    if pulled:
        ann.run("pull")
        ann.run("submit")

    ann.run("land")

    assert {BOB, CAT} < set(landed(ann, "%(trailers)").split("\n"))


def test_a_credit_that_the_author_takes_out_is_gone(ann):
    ann.submit(f"A\n\nWhy.\n\n{ANN}\n{CAT}")
    ann.git("commit", "-q", "--amend", "-m", ann.message().replace(f"{CAT}\n", ""))
    ann.run("submit")
    ann.run("land")

    assert ANN in landed(ann) and CAT not in landed(ann)


def test_lines_that_gits_editor_strips_stay_on_the_web(ann, origin):
    rest = "\n\n## Test plan\n\nRan it.\n#7 must be deployed first.\n\n## Notes"
    ann.submit("A\n\nWords.")
    origin.edit(1, "bob", body=f"Words.{rest}")
    ann.run("pull")
    ann.git("commit", "-q", "--amend")  # The editor is closed without a change.
    assert "Test plan" not in ann.message()

    ann.run("submit")
    assert origin.pulls[1].body.replace("\r", "") == f"Words.{rest}"

    ann.git("commit", "-q", "--amend", "-m", ann.message().replace("Words.", "More\nwords."))
    ann.run("submit")
    assert origin.pulls[1].body == f"More\nwords.{rest}"

    ann.run("submit", "-u")
    assert origin.pulls[1].body == "More\nwords.\n\nRan it."
