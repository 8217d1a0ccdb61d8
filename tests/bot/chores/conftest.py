import pytest

pytest.register_assert_rewrite("tests.bot.chores.robot")

from tests.bot.chores.robot import Robot  # noqa: E402


@pytest.fixture
def robot(sandbox, origin, tmp_path):
    return Robot(sandbox, origin, tmp_path)


@pytest.fixture
def three(clone):
    """Submits #1, #2 and #3 on trunk as it is now, and returns their author."""

    def three(*options):
        ann = clone("ann")
        ann.commit("Add parser", {"src/parser.py": "parse\n"})
        ann.commit("Add int8 kernels\n\nThey are fast.", {"quant/int8.py": "int8\n"})
        ann.commit("Describe it", {"docs/guide.md": "guide\n"})
        ann.run("submit", *options)
        return ann

    return three
