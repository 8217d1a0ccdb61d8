"""The `[bot]` table of the team's policy."""

import re
from typing import Annotated, Literal

import msgspec

from stacktool.errors import UsageError
from stacktool.policy.chores_config import ChoresPolicy
from stacktool.policy.tables import BadValue
from stacktool.stack.durations import parse_duration

Parallel = Annotated[int, msgspec.Meta(ge=1, le=16, description="a whole number from 1 to 16")]
# The forge takes a comma as "and" in a search by label.
Label = Annotated[str, msgspec.Meta(pattern=r"\A[^,]+\Z", description="a label without a comma")]


class BotPolicy(ChoresPolicy, frozen=True, kw_only=True):
    name: str = "stacktool"
    queue: Literal["direct", "batch"] = "direct"
    parallel: Parallel = 1
    timeout: str = "4h"
    freeze_label: Label | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,38}", self.name, re.ASCII):
            raise BadValue(
                '`name` must be like a login, without the @, such as "mergebot".', "name"
            )
        try:
            parse_duration(self.timeout)
        except UsageError:
            raise BadValue('`timeout` must be a time such as "90m" or "4h".', "timeout") from None

    @property
    def timeout_seconds(self) -> float:
        return parse_duration(self.timeout)
