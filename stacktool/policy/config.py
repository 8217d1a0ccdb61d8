"""The team's policy in `.github/stacktool.toml`: its tables, their keys and their defaults.

The file comes from trunk, and can name neither a host nor a program. Every submit reads it, so this
module imports little. The docstring of each key is also its entry in the manual's list of settings.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec

from stacktool.errors import UsageError
from stacktool.policy.freezes import Freeze
from stacktool.policy.toml import BadValue, parse_tables
from stacktool.stack.durations import parse_duration
from stacktool.stack.markdown import code
from stacktool.stack.slots import Layout

GHSTACK_DIRECT = ".github/ghstack_direct"
LABELER_PATH = ".github/labeler.yml"
POLICY_PATH = ".github/stacktool.toml"

Count = Annotated[int, msgspec.Meta(ge=0, description="a whole number, 0 or more")]
Name = Annotated[str, msgspec.Meta(pattern=r"\S", description="a name in quotes")]

# git's own rules for a part of a branch name, kept to characters that need no quoting anywhere.
_REF_COMPONENT = re.compile(r"(?!.*\.\.)\w[\w.-]*(?<!\.)(?<!\.lock)")


class SubmitPolicy(msgspec.Struct, frozen=True, kw_only=True):
    """The table `[submit]`: how the team's stacks are laid out."""

    layout: Layout | None = None
    """The [layout](pull-requests.md#layouts) of new stacks: `"chain"` or `"isolated"`."""
    table: Literal["list", "grid"] = "list"
    """The form of the stack table. `"grid"` is a Markdown table, which ghstack cannot read."""
    branch_prefix: str = "gh"
    """The first part of each branch name, as in `gh/ann/1/head`. ghstack knows only `gh`."""
    native: bool = False
    """Registers stacks with GitHub, as `submit --native` does."""

    def __post_init__(self) -> None:
        """Refuse a `branch_prefix` that cannot be one part of a branch name."""
        if not _REF_COMPONENT.fullmatch(self.branch_prefix):
            raise BadValue(
                '`branch_prefix` must be one part of a branch name, without a slash, such as "gh".',
                "branch_prefix",
            )


class LandPolicy(msgspec.Struct, frozen=True, kw_only=True):
    """The table `[land]`: how changes land, and what they need beyond trunk's own rules."""

    method: Literal["auto", "merge", "push", "queue"] = "auto"
    """The [method](landing.md#methods): `"merge"`, `"push"` or `"queue"`."""
    via: Literal["self", "bot"] = "self"
    """With `"bot"`, `stacktool land` asks the merge bot to land."""
    trailers: Literal["git", "pytorch"] = "git"
    """With `"pytorch"`, landed commits say `Pull Request resolved:` and `Approved by:`."""
    approvals: Count | None = None
    """How many approvals a change needs. If unset, `land` asks for none, and the bot for one."""
    approvals_cover: Literal["any-revision", "same-patch"] = "any-revision"
    """With `"same-patch"`, an approval survives a rebase, but not a change to the diff. That is
    always so after a push by someone without write access.
    """
    code_owners: bool = False
    """Requires an owner's approval for each changed file."""
    required_checks: tuple[Name, ...] = ()
    """Checks that must report and pass. A pattern needs at least one match."""
    unstable_checks: tuple[Name, ...] = ()
    """Checks that are neither awaited nor counted."""
    excuse_broken_trunk: bool = False
    """Ignores a check that fails in the same way on trunk."""
    blocking_labels: tuple[Name, ...] = ()
    """Labels that keep a change from landing."""
    required_labels: tuple[Name, ...] = ()
    """Each entry must match one of the change's labels, as in `"release notes: *"`."""
    phabricator: Literal["refuse", "allow"] = "refuse"
    """With `"allow"`, pull requests that were exported from Phabricator can land too."""


# The table `[bot]`.

LONGEST_LABEL = 50

Days = Annotated[int, msgspec.Meta(ge=1, le=36_500, description="a number of days, 1 or more")]
Pattern = Annotated[str, msgspec.Meta(pattern=r"\S", description="a pattern in quotes")]
ReportLink = Annotated[
    str,
    msgspec.Meta(
        pattern=r"\Ahttps?://[^\s<>]+\Z",
        description='a URL without spaces, such as "https://ci.example.com/pull/{number}"',
    ),
]
Subscriber = Annotated[
    str,
    msgspec.Meta(
        pattern=r"\A@?[\w-]+(/[\w.-]+)?\Z", description="a login or an org/team in quotes"
    ),
]


class StalePolicy(msgspec.Struct, frozen=True, kw_only=True):
    """The table `[bot.stale]`: when an idle pull request is labelled, and when it is closed."""

    days: Days
    """The days without activity before a stack gets a warning."""
    close_after: Days | None = None
    """The days from the warning until the stack is closed. If unset, it stays open."""
    label: str = "stale"
    """The label that comes with the warning."""
    exempt_labels: tuple[Pattern, ...] = ()
    """Labels that keep a whole stack from turning stale."""

    def __post_init__(self) -> None:
        """Refuse a `label` that the forge would not take."""
        _check_label(self.label, "label")


class ChoresPolicy(msgspec.Struct, frozen=True, kw_only=True):
    """The keys of `[bot]` that set up the chores. Only the report runs unasked."""

    report: bool = True
    """Keeps a CI report on each pull request that has a check."""
    links: Mapping[str, ReportLink] = {}
    """Titles and URLs for the CI report. A URL can hold `{number}` and `{sha}`."""
    retry: tuple[Pattern, ...] = ()
    """Checks to run once more when they fail."""
    labels: Mapping[str, tuple[Pattern, ...]] = {}
    """For each label, the globs of the paths that get it. A leading `!` excludes."""
    title_labels: Mapping[str, tuple[Pattern, ...]] = {}
    """For each label, regular expressions to look for in the title, in any letter case."""
    reviewers: bool = False
    """Asks code owners for reviews."""
    cc: Mapping[str, tuple[Subscriber, ...]] = {}
    """For each label, the logins and teams to mention."""
    stale: StalePolicy | None = None
    """Warns about idle stacks. Its keys are below."""

    def __post_init__(self) -> None:
        """Refuse a link with an unknown placeholder, a bad label, or a bad regular expression."""
        for title, link in self.links.items():
            if unknown := re.search(r"\{(?!number\}|sha\})[^}]*\}?", link):
                advice = f"a link can hold `{{number}}` and `{{sha}}`, but not `{unknown[0]}`."
                raise BadValue(advice, "links", title)
        for label in self.labels:
            _check_label(label, "labels", label)
        for label, patterns in self.title_labels.items():
            _check_label(label, "title_labels", label)
            for pattern in patterns:
                if problem := expression_problem(pattern):
                    raise BadValue(problem, "title_labels", label)


def label_problem(label: str) -> str | None:
    """Return what is wrong with the name of a label, as a sentence, or None if it is valid."""
    fits = 0 < len(label) <= LONGEST_LABEL and label == label.strip()
    return None if fits else f"a label has 1 to {LONGEST_LABEL} characters, and no outer spaces."


def expression_problem(pattern: str) -> str | None:
    """Return what is wrong with a regular expression, as a sentence, or None if it is valid."""
    try:
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        return f"{code(pattern)} is not a regular expression: {error}."
    return None


def _check_label(label: str, *keys: str) -> None:
    """Raise `BadValue`, blaming the setting at `keys`, if `label` is no valid label."""
    if problem := label_problem(label):
        raise BadValue(problem, *keys)


Parallel = Annotated[int, msgspec.Meta(ge=1, le=16, description="a whole number from 1 to 16")]
# The forge takes a comma as "and" in a search by label.
Label = Annotated[str, msgspec.Meta(pattern=r"\A[^,]+\Z", description="a label without a comma")]


CheckNames = Annotated[
    tuple[Name, ...],
    msgspec.Meta(min_length=1, description='a list of one or more checks, such as ["test"]'),
]
Globs = Annotated[
    tuple[Pattern, ...],
    msgspec.Meta(min_length=1, description='a list of one or more globs, such as ["docs/**"]'),
]


COMMON_LANE = ""
"""The name of the lane that every batch queue has, and that no policy can name."""


class LanePolicy(msgspec.Struct, frozen=True, kw_only=True):
    """A table `[bot.lanes.NAME]`: a part of the repository, and the checks that test it."""

    paths: Globs
    """The globs of the lane's files. A leading `!` excludes."""
    checks: CheckNames
    """The checks that a change in the lane has to pass in the queue."""


class BotPolicy(ChoresPolicy, frozen=True, kw_only=True):
    """The table `[bot]`: the bot's name, its queue, freezes, and the chores."""

    name: str = "stacktool"
    """What follows the `@` in a command. GitHub notifies whoever has that login."""
    queue: Literal["direct", "batch"] = "direct"
    """With `"batch"`, changes are [tested together](../bot/queue.md) before they land."""
    parallel: Parallel = 1
    """How many CI runs the batch queue uses at once, up to 16."""
    batch_checks: CheckNames | None = None
    """The checks that a batch has to pass. If unset, it needs every required check."""
    lanes: Mapping[str, LanePolicy] = {}
    """Parts of the repository that are [tested side by side](../bot/lanes.md), by name."""
    timeout: str = "4h"
    """How long a request may wait for its reviews and checks. Time in line does not count."""
    merge_label: Label | None = None
    """Putting this label on a pull request [gives the command](../bot/commands.md#merge-by-label)
    `merge`.
    """
    freeze_label: Label | None = None
    """An open issue with this label starts a [freeze](../bot/operating.md#pause-or-freeze)."""
    freezes: Mapping[str, Freeze] = {}
    """Scheduled freezes, by name. Their keys are below."""
    force_by: tuple[Subscriber, ...] | None = None
    """The logins and teams that may use `merge -f`, and `merge -i` on a required check. If unset,
    everyone with write access may.
    """

    def __post_init__(self) -> None:
        """Refuse wrong settings of the chores, and a name or `timeout` in the wrong form."""
        super().__post_init__()
        for lane in self.lanes:
            if not re.fullmatch(r"\w[\w-]{0,39}", lane, re.ASCII):
                advice = 'the name of a lane must be one word, such as "docs" or "web-app".'
                raise BadValue(advice, "lanes", lane)
        if self.merge_label:
            _check_label(self.merge_label, "merge_label")
        if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,38}", self.name, re.ASCII):
            raise BadValue(
                '`name` must be like a login, without the @, such as "mergebot".', "name"
            )
        try:
            parse_duration(self.timeout)
        except UsageError:
            raise BadValue('`timeout` must be a time such as "90m" or "4h".', "timeout") from None

    def is_merge_label(self, label: str) -> bool:
        """Return whether this label is the `merge_label`, ignoring case."""
        return label.casefold() == (self.merge_label or "").casefold()

    @property
    def timeout_seconds(self) -> float:
        """The `timeout` setting, in seconds."""
        return parse_duration(self.timeout)


_NO_BOT = BotPolicy()


class Policy(msgspec.Struct, frozen=True, kw_only=True):
    """The whole of the team's policy file."""

    submit: SubmitPolicy = msgspec.field(default_factory=SubmitPolicy)
    """How stacks are laid out."""
    land: LandPolicy = msgspec.field(default_factory=LandPolicy)
    """How changes land, and what they need."""
    bot: BotPolicy = msgspec.field(default_factory=lambda: _NO_BOT)
    """The merge bot."""

    @property
    def has_bot(self) -> bool:
        """Whether the file says that the team uses the merge bot, if only by an empty `[bot]`."""
        return self.bot is not _NO_BOT or self.land.via == "bot"


def parse_policy(text: str | None) -> Policy:
    """Parse the text of the policy file, or return the defaults if there is none.

    Raises `UsageError` with the line of a mistake.
    """
    return parse_tables(text, Policy, POLICY_PATH) if text else Policy()
