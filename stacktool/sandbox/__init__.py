"""A local GitHub for the demo and the tests. It shares no code with the client."""

from stacktool.sandbox.http.faults import (
    BAD_CREDENTIALS,
    BAD_GATEWAY,
    DROP,
    GATEWAY_TIMEOUT,
    GRAPHQL_TIMEOUT,
    HEAD_OUT_OF_DATE,
    PUSH_FUMBLES,
    Fault,
    Latency,
    primary_limit,
    secondary_limit,
    single_sign_on,
    unknown_pull,
)
from stacktool.sandbox.http.traffic import Call, Traffic
from stacktool.sandbox.model.checks import Annotation
from stacktool.sandbox.model.ci import Outcome
from stacktool.sandbox.model.limits import Limits
from stacktool.sandbox.model.records import Accident, Pull, User
from stacktool.sandbox.model.refusals import Refusal
from stacktool.sandbox.model.site import ACTIONS_APP_ID
from stacktool.sandbox.repository import Repository
from stacktool.sandbox.sandbox import Sandbox

__all__ = [
    "ACTIONS_APP_ID",
    "BAD_CREDENTIALS",
    "BAD_GATEWAY",
    "DROP",
    "GATEWAY_TIMEOUT",
    "GRAPHQL_TIMEOUT",
    "HEAD_OUT_OF_DATE",
    "PUSH_FUMBLES",
    "Accident",
    "Annotation",
    "Call",
    "Fault",
    "Latency",
    "Limits",
    "Outcome",
    "Pull",
    "Refusal",
    "Repository",
    "Sandbox",
    "Traffic",
    "User",
    "primary_limit",
    "secondary_limit",
    "single_sign_on",
    "unknown_pull",
]
