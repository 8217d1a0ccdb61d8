import pytest

from tests.day.looking import lines


@pytest.fixture
def abc(ann):
    """Three submitted changes on the branch `work`, each with a file of twelve lines."""
    ann.git("switch", "-q", "-c", "work")
    for title in "ABC":
        ann.commit(f"{title}\n\nAbout {title}.", {f"{title.lower()}.txt": lines()})
    ann.run("submit")
    return ann
