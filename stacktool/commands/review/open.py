"""`open`: where a change is on the web."""

from stacktool.errors import UsageError
from stacktool.forge.protocol import Query
from stacktool.read.naming import pull_number
from stacktool.values import Value
from stacktool.workspace.context import Context


class PageResult(Value, frozen=True):
    number: int
    url: str


def page(context: Context, name: str | None) -> PageResult:
    """Return the number and the URL of the named change's pull request."""
    number = pull_number(context, name)
    view = context.forge.read(Query(pulls=frozenset({number})))
    if number not in view.pulls:
        raise UsageError(
            f"{view.project.name} has no pull request #{number}", hint="Check the number."
        )
    return PageResult(number, view.pulls[number].url)
