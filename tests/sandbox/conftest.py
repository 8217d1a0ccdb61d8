import itertools

import httpx
import pytest

from tests.sandbox.visitor import Visitor

NUMBERS = itertools.count(1)


@pytest.fixture(scope="session")
def http():
    with httpx.Client(trust_env=False) as client:
        yield client


@pytest.fixture
def visit(sandbox, origin, http, tmp_path):
    def visit(login=None, token=None, repo=origin):
        token = token or sandbox.add_user(login).token
        return Visitor(sandbox, http, repo, token, tmp_path / f"clone-{next(NUMBERS)}")

    return visit


@pytest.fixture
def user(visit):
    return visit("ann")


@pytest.fixture
def chain(origin):
    """Two pull requests by ann: `two` on `one` on `main`."""
    origin.commit("one", "ann", {"one.txt": "1\n"}, "Add one")
    origin.commit("two", "ann", {"two.txt": "2\n"}, "Add two", start="one")
    return origin.open_pull("ann", "one"), origin.open_pull("ann", "two", "one")
