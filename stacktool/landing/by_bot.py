"""`land --bot`: post the merge bot's command as a comment, and follow the bot's reply.

The reply only says when to look. Whether the stack has landed is read from trunk.
"""

import html
import re
import shlex
from collections.abc import Callable, Mapping, Sequence

from stacktool import clock
from stacktool.errors import NotYet, Refused, UsageError
from stacktool.forge.protocol import Comment
from stacktool.landing.gating import judge
from stacktool.landing.result import LandingChange, LandingStatus, LandResult
from stacktool.policy.config import BotPolicy
from stacktool.policy.landing_plan import LandOptions, obstacles_error
from stacktool.policy.verdicts import Verdict
from stacktool.read.queries import check_can_write
from stacktool.read.remote import read_remote_stack
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import can_write
from stacktool.values import replace
from stacktool.workspace.bot_state import read_marker
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import read_policy
from stacktool.workspace.waiting import pauses

_ANSWER_SECONDS = 600


def goes_by_bot(context: Context, stack: Stack, options: LandOptions) -> bool:
    """Tell whether this landing is to be handed to the bot, and refuse flags that do not fit.

    With nothing left to land there is only tidying up, which needs no bot.
    """
    via = options.via
    if not via:
        policy = read_policy(context, stack.trunk_tip)
        via = "bot" if options.auto and policy.has_bot else policy.land.via
    if via != "bot" and options.priority:
        raise UsageError("--priority is for the bot's queue", hint="Add `--bot`, or leave it out.")
    if via != "bot" or not stack.unlanded:
        return False
    own = {
        "--method": options.method,
        "--passing": options.passing,
        "--only": options.only,
        "--timeout with --auto": options.auto and options.timeout is not None,
        "--admin": options.gate.admin,
        "--base": options.trunk,
        "--ignore-freeze": options.gate.ignore_freeze,
    }
    if flag := next((flag for flag, value in own.items() if value), None):
        raise UsageError(
            f"the bot takes no {flag}", hint="Leave it out, or land it yourself with `--no-bot`."
        )
    return True


def land_by_bot(
    context: Context,
    stack: Stack,
    options: LandOptions,
    *,
    dry_run: bool,
    confirm: Callable[[LandResult], bool] | None,
) -> LandResult:
    """Ask the bot to merge the stack, wait for its final reply, and report what has landed.

    `confirm` sees the plan first, and raises to stop. Raises `Refused` if the bot did not land it
    all. With `--auto` this returns the plan as soon as the bot has been asked.
    """
    check_can_write(stack.view)
    context = replace(context, forgives_settings=True)
    top, policy = stack.path[-1], read_policy(context, stack.trunk_tip)
    gate = replace(options.gate, default_approvals=1)
    verdicts = judge(context, stack, stack.unlanded, gate)
    plan = replace(_result(stack, stack, verdicts), left_to="bot" if options.auto else None)
    if options.auto:
        _check_worth_asking(stack, verdicts, policy.bot, options)
    if dry_run:
        return plan
    if confirm:
        confirm(plan)
        # An earlier command may have been carried out while the question stood.
        if not (now := read_remote_stack(context, top.number, also=stack.known)).unlanded:
            return _result(stack, now, {})
        if options.auto and not _has_same_heads(stack, now):
            raise Refused(
                f"the stack of #{top.number} changed while you were being asked",
                rerun=f"Look at what changed, and run `{options.command}` again.",
            )
    words = ["merge", "-f", " ".join(why.split())] if (why := gate.ignore_checks) else ["merge"]
    words += _priority_flags(options)
    context.admit([top.pull])
    command = _post_command(context, stack, f"@{policy.bot.name} {shlex.join(words)}", options)
    if options.auto:
        return plan
    said = _await_final_reply(context, command, options)
    now = read_remote_stack(context, top.number, also=stack.known, verdicts=True)
    result = _result(stack, now, judge(context, now, now.unlanded, gate))
    if now.unlanded:
        error = Refused(
            f"the bot did not land #{top.number}",
            details=said,
            rerun=f"When that is fixed, run `{_rerun_command(options)}` again.",
        )
        error.result = result
        raise error
    return result


def _check_worth_asking(
    stack: Stack, verdicts: Mapping[int, Verdict], bot: BotPolicy, options: LandOptions
) -> None:
    """Refuse now what the bot would refuse later, when nobody is there to hear it."""
    obstacles = [
        (change, reason)
        for change in stack.unlanded
        for reason in verdicts[change.number].reasons
        # The bot may rerun a check, and its token may see more than the user's.
        if not (reason.may_clear or reason.is_about_access or (reason.check and bot.retry))
    ]
    if obstacles:
        raise obstacles_error(obstacles, options.command)


def _has_same_heads(one: Stack, other: Stack) -> bool:
    """Tell whether two readings of a stack have the same heads to land."""
    return [c.head for c in one.unlanded] == [c.head for c in other.unlanded]


def _priority_flags(options: LandOptions) -> list[str]:
    """Return the `--priority` flag to pass on to the bot, if the user asked for a high one."""
    return ["--priority", "high"] if options.priority == "high" else []


def _rerun_command(options: LandOptions) -> str:
    """Return the command line with which the user can repeat this landing by the bot."""
    return " ".join([options.command, "--bot", *_priority_flags(options)])


def _post_command(context: Context, stack: Stack, text: str, options: LandOptions) -> Comment:
    """Post `text` on the top pull request as a command to the bot, and return that comment.

    If the user has posted the same command and it still stands, that one is returned instead. For
    `--auto` it must also be newer than every head, since the bot ends it if a patch has changed.
    """
    number = stack.path[-1].number
    comments = context.forge.comments(number)
    standing = _standing_merges(context, stack, comments)
    same = [c for c in standing if c.author == stack.view.viewer and c.body.strip() == text]
    for one in same[-1:]:
        is_heard = clock.now() - one.created < _ANSWER_SECONDS or _reply_to(context, one, comments)
        heads = ((context.forge.head_at(c.pull, one.created), c.head) for c in stack.unlanded)
        if is_heard and not (options.auto and any(then != now for then, now in heads)):
            return one
    context.progress.step(f"Asking the bot on #{number}")
    return context.forge.add_comment(number, text)


def merge_askers(context: Context, stack: Stack, change: Submitted) -> set[str]:
    """Return who has a `merge` standing on the change's pull request, by comment or by label."""
    number, policy = change.number, read_policy(context, stack.trunk_tip).bot
    askers = {c.author for c in _standing_merges(context, stack, context.forge.comments(number))}
    for label in filter(policy.is_merge_label, change.pull.labels):
        for timeline in context.forge.chores.timelines([number]).values():
            askers.update(event.actor for event in timeline.labellings(label)[-1:])
    return askers


def _standing_merges(context: Context, stack: Stack, comments: Sequence[Comment]) -> list[Comment]:
    """Pick from `comments` the `merge` commands without a final reply or a `cancel` after them."""
    name = re.escape(read_policy(context, stack.trunk_tip).bot.name)
    command = re.compile(rf"^ {{0,3}}@{name}[ \t]+(merge|cancel)\b", re.IGNORECASE | re.MULTILINE)
    standing: list[Comment] = []
    for one in comments:
        if not (found := command.search(one.body)) or one.edited or read_marker(one.body):
            continue
        if (reply := _reply_to(context, one, comments)) and reply[1]:
            continue
        if found[1].lower() == "merge":
            standing.append(one)
        elif one.author and can_write(context.forge.permission(one.author)):
            standing.clear()
    return standing


def ask_to_cancel(context: Context, stack: Stack, change: Submitted) -> None:
    """Post the bot's `cancel` command on a change's pull request."""
    name = read_policy(context, stack.trunk_tip).bot.name
    context.admit([change.pull])
    context.forge.add_comment(change.number, f"@{name} cancel")


def _await_final_reply(context: Context, command: Comment, options: LandOptions) -> list[str]:
    """Wait for the bot's final reply to `command`, and return its lines as plain text.

    Earlier versions of the reply are shown meanwhile. Raises `NotYet` if the time runs out.
    """
    lengths, asked, shown = pauses(options.timeout, longest=15), clock.now(), None
    again = f"The request is still active. `{_rerun_command(options)}` follows it."
    while True:
        reply = _reply_to(context, command, context.forge.comments(command.number))
        lines = _plain_lines(reply[0].body) if reply else []
        if reply and reply[1]:
            return lines
        if lines and lines != shown:
            context.progress.notice(" ".join(shown := lines))
        if not reply and clock.now() - asked > _ANSWER_SECONDS:
            raise NotYet(
                f"the bot has not answered on #{command.number}",
                details=["It may not be running. `stacktool bot init` sets it up."],
                rerun=again,
            )
        if (pause := next(lengths, None)) is None:
            raise NotYet(
                f"the bot has not landed #{command.number} yet", details=lines, rerun=again
            )
        context.progress.wait(max(pause, 1), "Waiting for the bot")


def _reply_to(
    context: Context, command: Comment, comments: Sequence[Comment]
) -> tuple[Comment, bool] | None:
    """Find the bot's reply to `command` among `comments`, and tell whether it is final.

    None if it has not replied.
    """
    for one in comments:
        mark = read_marker(one.body)
        if mark and mark[0] == command.id and one.author and _may_be_the_bot(context, one.author):
            return one, mark[1]
    return None


def _may_be_the_bot(context: Context, login: str) -> bool:
    """Tell whether a login is an App or has write access. Anyone can imitate the bot's marker."""
    return login.endswith("[bot]") or can_write(context.forge.permission(login))


def _plain_lines(body: str) -> list[str]:
    """Return the lines of a reply by the bot as plain text, without its marker and its Markdown."""
    text = re.sub(r"\\([^\w\s]|_)|<(https?://[^<>]*)>|\u200b", r"\1\2", body.partition("\n")[2])
    return [html.unescape(line.removeprefix("* ")) for line in text.splitlines() if line.strip()]


def _result(first: Stack, now: Stack, verdicts: dict[int, Verdict]) -> LandResult:
    """Describe a landing by the bot, from the stack as it was at the start and as it is now."""
    changes = []
    for was in first.path:
        change, verdict = now.known.get(was.number, was), verdicts.get(was.number, Verdict())
        status: LandingStatus = "ready" if verdict.passes else "waiting"
        if change.landed:
            status = "already-landed" if was.landed else "landed"
        changes.append(
            LandingChange(
                number=change.number,
                url=change.pull.url,
                title=change.pull.title,
                status="blocked" if verdict.refused and now is not first else status,
                head=change.head,
                commit=change.landed,
                approvers=verdict.approvers,
                checks=verdict.checks,
                reasons=verdict.reasons,
                notes=verdict.notes,
                excused=verdict.excused,
                loses_approvals=False,
            )
        )
    return LandResult(
        trunk=now.trunk,
        method="bot",
        why="`--bot` or the team's policy says so",
        style="squash",
        rechecked=(),
        changes=tuple(changes),
        restacked=(),
        stranded=(),
        deleted=(),
        others=(),
    )
