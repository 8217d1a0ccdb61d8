import pytest

from stacktool.bot.chores.cc import with_cc

POLICY = """
    [bot.labels]
    quantization = ["quant/**"]
    [bot.cc]
    quantization = ["bob", "@acme/kernels"]
"""


def is_edit(call):
    return "updatePullRequest" in call.names


def test_the_line_keeps_added_names_survives_submit_and_does_not_land(robot, origin, three, layout):
    robot.configure(POLICY)
    ann = three()
    pull = origin.pulls[2]
    origin.edit(2, "cat", body=pull.body.replace("They are", "cc @dan, @Bob\n\nThey are"))

    assert robot.tick() == ["#2 labels: add quantization", "#2 cc: @dan @Bob @acme/kernels"]
    assert pull.body.endswith("-->\n\nThey are fast.\n\ncc @dan @Bob @acme/kernels")
    robot.check_rests()
    ann.run("submit")
    assert ann.wrote_nothing()

    ann.amend("Add int8 kernels", message="Add int8 kernels\n\nThey are faster.")
    ann.run("submit")
    assert pull.body.endswith("They are faster.\n\ncc @dan @Bob @acme/kernels")
    assert robot.tick() == []
    ann.run("land")
    log = ann.remote_git("log", "--format=%B", "main")
    assert "They are faster." in log and "cc @" not in log


def test_an_edit_just_before_the_bots_write_is_not_lost(robot, origin, three, sandbox):
    robot.configure(POLICY)
    three()
    pull = origin.pulls[2]
    faster = pull.body.replace("fast", "faster")
    sandbox.trap(lambda call: origin.edit(2, "ann", body=faster), match=is_edit)
    robot.tick()
    assert pull.body == f"{faster}\n\ncc @bob @acme/kernels"

    # A submit that read before the bot wrote takes the line away, and the next tick brings it back.
    origin.edit(2, "ann", body=faster)
    robot.tick()
    assert pull.body == f"{faster}\n\ncc @bob @acme/kernels"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("", "cc @a"),
        ("Text\n\nCC: @A, @b", "Text\n\nCC: @A, @b"),
        ("cc @b\n\nOne\ncc @c\nTwo", "One\nTwo\n\ncc @b @c @a"),
        ("```\ncc @quoted\n```", "```\ncc @quoted\n```\n\ncc @a"),
        ("```\nnever closed", "```\nnever closed\n\ncc @a"),
        ("cc @b about this", "cc @b about this\n\ncc @a"),
        ("x" * 65_535, "x" * 65_535),
    ],
    ids=range(7),
)
def test_one_line_at_the_end(body, expected):
    assert with_cc(body, ["@a"]) == expected == with_cc(expected, ["@a"])
