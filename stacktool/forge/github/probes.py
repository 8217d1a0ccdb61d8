"""What a token will be denied once there is something to see.

GraphQL withholds a check only where there is one. REST refuses the empty list too.
"""

from collections.abc import Iterator

from stacktool.errors import Denied
from stacktool.forge.github.permissions import lacks_scope
from stacktool.forge.github.reader import Reader


def probe(reader: Reader, sha: str) -> Iterator[Denied]:
    api = reader.api
    for path, action, need in (
        (f"commits/{sha}/check-runs", "read check runs", "checks=read"),
        (f"commits/{sha}/statuses", "read commit statuses", "statuses=read"),
        ("actions/runs", "tell a workflow's runs apart", "actions=read"),
    ):
        response = api.call("GET", f"/repos/{reader.name}/{path}?per_page=1")
        if response.status == 403:
            yield api.denial(action, (), need)
    if lacks_scope(response.headers, "repo", "public_repo"):
        yield api.denial("push", (), "contents=write")
    if lacks_scope(response.headers, "workflow"):
        yield api.denial("push a change to .github/workflows", (), "workflows=write")
