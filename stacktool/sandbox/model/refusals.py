"""GitHub's ways of saying no, each with its REST and its GraphQL form."""

from typing import Any

_GRAPHQL_TYPES = {403: "FORBIDDEN", 404: "NOT_FOUND"}


class Refusal(Exception):
    def __init__(
        self, status: int, message: str, *, graphql: str | None = None, kind: str | None = None
    ) -> None:
        super().__init__(graphql or message)
        self.status = status
        self.kind = kind or _GRAPHQL_TYPES.get(status, "UNPROCESSABLE")
        self.headers: dict[str, str] = {}
        self.body: dict[str, Any] = {
            "message": message,
            "documentation_url": "https://docs.github.com/rest",
            "status": str(status),
        }


class NotFound(Refusal):
    def __init__(self, graphql: str | None = None) -> None:
        super().__init__(404, "Not Found", graphql=graphql)


class Invalid(Refusal):
    """A 422 whose reason is in `errors`, not in `message`."""

    def __init__(
        self,
        reason: str | None,
        *,
        resource: str = "PullRequest",
        field: str | None = None,
        code: str = "custom",
        graphql: str | None = None,
    ) -> None:
        super().__init__(422, "Validation Failed", graphql=graphql or reason)
        error = {"resource": resource, "code": code, "field": field, "message": reason}
        self.body["errors"] = [{key: value for key, value in error.items() if value}]


class Throttled(Exception):
    """A rate limit, which fails the whole request."""

    def __init__(self, *, primary: bool, seconds: float) -> None:
        super().__init__("rate limit")
        self.primary = primary
        self.seconds = seconds
