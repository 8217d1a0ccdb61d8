import pytest

from tests.day.looking import lines


@pytest.fixture
def stack(ann, origin):
    """#1 adds a.txt and #2 adds src/b.txt, with twelve lines each."""
    ann.commit("A", {"a.txt": lines()})
    ann.commit("B", {"src/b.txt": lines()})
    ann.run("submit")
