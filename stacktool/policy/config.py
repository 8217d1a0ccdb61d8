"""The team's policy. It comes from trunk, and can name neither a host nor a program.

Every submit reads it, so this module imports little.
"""

import re
from typing import Annotated, Literal

import msgspec

from stacktool.policy.bot_config import BotPolicy
from stacktool.policy.tables import BadValue, parse_tables
from stacktool.stack.slots import Layout

GHSTACK_DIRECT = ".github/ghstack_direct"
LABELER_PATH = ".github/labeler.yml"
POLICY_PATH = ".github/stacktool.toml"

Count = Annotated[int, msgspec.Meta(ge=0, description="a whole number, 0 or more")]
Name = Annotated[str, msgspec.Meta(pattern=r"\S", description="a name in quotes")]

# git's own rules for a part of a branch name, kept to characters that need no quoting anywhere.
_REF_COMPONENT = re.compile(r"(?!.*\.\.)\w[\w.-]*(?<!\.)(?<!\.lock)")


class SubmitPolicy(msgspec.Struct, frozen=True, kw_only=True):
    layout: Layout | None = None
    table: Literal["list", "grid"] = "list"
    branch_prefix: str = "gh"
    native: bool = False

    def __post_init__(self) -> None:
        if not _REF_COMPONENT.fullmatch(self.branch_prefix):
            raise BadValue(
                '`branch_prefix` must be one part of a branch name, without a slash, such as "gh".',
                "branch_prefix",
            )


class LandPolicy(msgspec.Struct, frozen=True, kw_only=True):
    method: Literal["auto", "merge", "push", "queue"] = "auto"
    via: Literal["self", "bot"] = "self"
    trailers: Literal["git", "pytorch"] = "git"
    approvals: Count | None = None
    """None when unset: `land` then asks for none, and the bot for one."""
    approvals_cover: Literal["any-revision", "same-patch"] = "any-revision"
    code_owners: bool = False
    required_checks: tuple[Name, ...] = ()
    unstable_checks: tuple[Name, ...] = ()
    excuse_broken_trunk: bool = False
    blocking_labels: tuple[Name, ...] = ()
    required_labels: tuple[Name, ...] = ()
    phabricator: Literal["refuse", "allow"] = "refuse"


_NO_BOT = BotPolicy()


class Policy(msgspec.Struct, frozen=True, kw_only=True):
    submit: SubmitPolicy = msgspec.field(default_factory=SubmitPolicy)
    land: LandPolicy = msgspec.field(default_factory=LandPolicy)
    bot: BotPolicy = msgspec.field(default_factory=lambda: _NO_BOT)

    @property
    def has_bot(self) -> bool:
        """Whether the file says so, if only with an empty `[bot]`."""
        return self.bot is not _NO_BOT or self.land.via == "bot"


def parse_policy(text: str | None) -> Policy:
    """None is a repository without the file."""
    return parse_tables(text, Policy, POLICY_PATH) if text else Policy()
