"""Which workflows of GitHub Actions are switched off, which their files do not show."""

from itertools import count

import msgspec

from stacktool.forge.github.api import Api

_PAGE = 100


class _Workflow(msgspec.Struct):
    path: str
    state: str


class _Workflows(msgspec.Struct):
    workflows: list[_Workflow]


def disabled(api: Api) -> frozenset[str] | None:
    """The names of their files. None if the token may not list them, or Actions is off."""
    found: list[_Workflow] = []
    for page in count(1):
        response = api.call("GET", f"actions/workflows?per_page={_PAGE}&page={page}")
        if response.status in (403, 404):
            return None
        found += (listed := api.expect(response, _Workflows, "read the workflows").workflows)
        if len(listed) < _PAGE:
            break
    return frozenset(one.path.rpartition("/")[2] for one in found if one.state != "active")
