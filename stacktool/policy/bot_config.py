"""The `[bot]` table of the team's policy."""

import msgspec


class BotPolicy(msgspec.Struct, frozen=True, kw_only=True):
    name: str = "stacktool"
