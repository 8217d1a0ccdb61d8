"""Gathers from git and the forge what the gate needs to know, and asks `policy/gate.py`.

The forge is asked again only for owners and prerequisites that a change really involves.
"""

from collections.abc import Iterable, Sequence

from stacktool import clock
from stacktool.errors import Denied, Refused
from stacktool.forge.protocol import Query
from stacktool.git.objects import Conflict
from stacktool.landing.approvals import (
    co_authors,
    has_outsiders_work,
    is_of_same_patch,
    last_pushers,
)
from stacktool.landing.checks import silent_checks, trunk_excuses
from stacktool.policy import owners
from stacktool.policy.config import BotPolicy, LandPolicy, Policy
from stacktool.policy.dependencies import Prerequisite, Reference, depends_on
from stacktool.policy.facts import Candidate, GateFacts, GateOptions
from stacktool.policy.freezes import in_force
from stacktool.policy.gate import gate
from stacktool.policy.merge_rules import MERGE_RULES_PATH, parse_merge_rules
from stacktool.policy.reviews import binds, opinions
from stacktool.policy.verdicts import Reason, Verdict
from stacktool.read.folds import folded_reviews
from stacktool.read.landed import find_landed
from stacktool.read.remote import read_remote_stack
from stacktool.read.templates import template_of
from stacktool.stack.landed_message import closing
from stacktool.stack.markdown import code
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import PullRequest
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import (
    broken_between,
    changed_rule_files,
    is_sound,
    read_code_owners,
    read_policy,
    read_settings_file,
)


def judge(
    context: Context, stack: Stack, changes: Sequence[Submitted], options: GateOptions
) -> dict[int, Verdict]:
    """Return the gate's verdict on each of `changes`, from a stack that was read with `verdicts`.

    Each must pass under trunk's rule files, and under those that the changes below it bring.
    Refuses `--admin` from someone who is no admin.
    """
    project = stack.view.project
    if options.admin and project.permission != "admin":
        raise Refused(
            f"--admin is for admins, and {stack.view.viewer} is not one of {project.name}",
            hint="Leave it out, or ask an admin to land this.",
        )
    verdicts = _judge_by(context, stack, changes, options, stack.trunk_tip)
    for change in changes:
        if rules := _rules_at_its_turn(context, stack, change):
            later = _judge_by(context, stack, [change], options, rules)[change.number]
            verdicts[change.number] = _with_later_reasons(verdicts[change.number], later)
    return verdicts


def _rules_at_its_turn(context: Context, stack: Stack, change: Submitted) -> str | None:
    """Return trunk's tree after the changes below have landed, if they alter its rule files.

    The result is None if they do not, or if the new files cannot be read.
    """
    if not change.is_pending or all(step.landed for step in stack.path_to(change)[:-1]):
        return None
    tree = _trunk_at_its_turn(context, stack, change)
    if isinstance(tree, Conflict) or not changed_rule_files(context, stack.trunk_tip, tree):
        return None
    return tree if is_sound(context, tree) else None


def _with_later_reasons(now: Verdict, later: Verdict) -> Verdict:
    """Return the verdict `now`, with the further reasons that the rules of a lower change give."""
    added = (
        replace(reason, text=f"{reason.text} A change below it brings that rule.")
        for reason in later.reasons
        if reason not in now.reasons
    )
    excused = dict.fromkeys((*now.excused, *later.excused))
    return replace(now, reasons=(*now.reasons, *added), excused=tuple(excused))


def _judge_by(
    context: Context, stack: Stack, changes: Sequence[Submitted], options: GateOptions, files: str
) -> dict[int, Verdict]:
    """Return the gate's verdict on each of `changes`, under the rule files of one commit or tree.

    `files` names the commit or tree that the policy, CODEOWNERS and the merge rules are read from.
    """
    facts = _gate_facts(context, stack, changes, options, files)
    excuses = trunk_excuses(context, stack, changes, facts.policy)
    options = replace(options, excuses={**excuses, **options.excuses})
    verdicts = gate(facts, options)
    kinds = {reason.kind for verdict in verdicts.values() for reason in verdict.reasons}
    if not (named := facts.code_owners) or kinds.isdisjoint({"code-owners", "unknown-owner"}):
        return verdicts
    named.pass_over(context.forge.void_owners(stack.trunk_tip, named.names))
    return gate(facts, options)


def _gate_facts(
    context: Context, stack: Stack, changes: Sequence[Submitted], options: GateOptions, files: str
) -> GateFacts:
    """Look up all that the gate needs to judge `changes`, with the rule files that `files` has."""
    rules, settings = stack.view.rules, read_policy(context, files)
    policy = settings.land
    merge_rules = read_settings_file(context, files, MERGE_RULES_PATH, parse_merge_rules)
    may_be_frozen = not options.ignore_freeze and any(change.is_pending for change in changes)
    wants_owners = policy.code_owners or rules.code_owners
    code_owners = read_code_owners(context.repo, files) if wants_owners else None
    with_paths = bool(code_owners or merge_rules)
    silent = silent_checks(context, stack, changes, on_trunk=not options.in_batch)
    candidates = tuple(
        replace(
            _with_reviews(context, stack, candidate, policy, options),
            expected=silent.get(change.number, ()),
        )
        for change in changes
        for candidate in [_candidate(context, stack, change, settings, with_paths=with_paths)]
    )
    facts = GateFacts(
        trunk=stack.trunk,
        candidates=candidates,
        rules=rules,
        permission=stack.view.project.permission,
        policy=policy,
        freeze=freeze_reason(context, settings.bot) if may_be_frozen else None,
        code_owners=code_owners,
        merge_rules=merge_rules,
        prerequisites=_prerequisites(
            context, stack, (reference for one in candidates for reference in one.depends_on)
        ),
    )
    members, hidden = {}, {}
    for name in sorted(owners.lookups(facts)):
        try:
            members[name] = _members(context, name)
        except Denied as denial:
            hidden[name] = denial.advice
    return replace(facts, members=members, hidden_teams=hidden)


def _candidate(
    context: Context, stack: Stack, change: Submitted, policy: Policy, *, with_paths: bool
) -> Candidate:
    """Work out what one change would do to trunk: its files, conflicts, and what it would close.

    The files are listed only `with_paths`. Reviews and expected checks are added by the caller.
    """
    if not change.is_pending:
        return Candidate(change)
    objects = context.repo.objects
    lower = stack.path_to(change)[:-1]
    onto = _trunk_at_its_turn(context, stack, change)
    result = _apply_patch(context, change, onto)
    paths = objects.changed_paths(*change.patch) if with_paths else []
    breaks: list[str] = []
    if isinstance(onto, str) and isinstance(result, str):
        # A file that trunk has renamed since takes the patch with it, perhaps to other owners.
        paths += objects.changed_paths(onto, result) if with_paths else []
        breaks = broken_between(context, onto, result, policy)
    closes = closing(change, stack.view.project) if stack.obeys_keywords else []
    waiting = {n for n, c in stack.known.items() if c.is_pending}
    return Candidate(
        change=change,
        below=tuple(step.number for step in lower),
        paths=tuple(dict.fromkeys(paths)),
        is_current=result == objects.tree(change.head),
        conflicts=result.paths if isinstance(result, Conflict) and result is not onto else (),
        depends_on=declared_prerequisites(context, stack, change.pull),
        template=template_of(context.repo, stack, change)
        if stack.view.rules.message_rules
        else None,
        is_empty=isinstance(result, str) and result == onto,
        has_jj_conflict=objects.has_jj_conflict(change.head),
        breaks=tuple(breaks),
        closes=tuple(closes),
        closes_changes=tuple(n for n in closes if n in waiting - {s.number for s in lower}),
    )


def _with_reviews(
    context: Context, stack: Stack, candidate: Candidate, policy: LandPolicy, options: GateOptions
) -> Candidate:
    """Return the candidate with the facts that decide whose review counts.

    The record of pushes is read only where it matters.
    """
    change, pull, rules = candidate.change, candidate.change.pull, stack.view.rules
    if not change.is_pending:
        return candidate
    if approved := opinions(pull, "approved"):
        needs_last_push = binds(rules.last_push_approval, pull, stack.trunk, options)
        needs_same_patch = (
            policy.approvals_cover == "same-patch"
            or binds(rules.dismiss_stale, pull, stack.trunk, options)
            or has_outsiders_work(context, change)
        )
        lower = stack.path_to(change)[:-1]
        candidate = replace(
            candidate,
            same_patch=frozenset(
                review.author
                for review in approved
                if is_of_same_patch(
                    context, stack, change, review, lower, thorough=needs_same_patch
                )
            ),
            needs_same_patch=needs_same_patch,
            co_authors=co_authors(context, stack, change),
            last_pushers=last_pushers(context, change) if needs_last_push else frozenset(),
        )
    return replace(candidate, folded=folded_reviews(context, change, candidate.same_patch))


def _trunk_at_its_turn(context: Context, stack: Stack, change: Submitted) -> str | Conflict:
    """Return the tree that trunk will have once the changes below this one have landed."""
    tree: str | Conflict = context.repo.objects.tree(stack.trunk_tip)
    for step in stack.path_to(change)[:-1]:
        tree = tree if step.landed else _apply_patch(context, step, tree)
    return tree


def _apply_patch(context: Context, change: Submitted, onto: str | Conflict) -> str | Conflict:
    """Return the tree `onto` with the change's patch applied, or the conflict that arises."""
    objects = context.repo.objects
    if isinstance(onto, Conflict):
        return onto
    return objects.merge(objects.tree(change.base), onto, objects.tree(change.head))


def _members(context: Context, name: str) -> frozenset[str] | None:
    """Return the logins behind an `org/team` or an e-mail address. None is an unknown team."""
    if "/" in name:
        return context.forge.team_members(name)
    login = context.forge.login_for_email(name)
    return frozenset([login] if login else [])


def declared_prerequisites(
    context: Context, stack: Stack, pull: PullRequest
) -> tuple[Reference, ...]:
    """Return the pull requests that the `Depends-On:` lines in the description of `pull` name."""
    project = stack.view.project
    return depends_on(pull.body, project.name, context.number_of(stack.view), project.notation)


def _prerequisites(
    context: Context, stack: Stack, references: Iterable[Reference]
) -> dict[int, Prerequisite]:
    """Look up the state of the pull requests that `references` name, by number.

    Whatever the open ones among them are waiting for is looked up too, and so on.
    """
    found: dict[int, Prerequisite] = {}
    known = dict(stack.known)
    wanted = {reference for reference in references if isinstance(reference, int)}
    asked: set[int] = set()
    while wanted:
        asked |= wanted
        if outside := wanted - known.keys():
            view = context.forge.read(Query(trunk=stack.trunk, pulls=frozenset(outside)))
            pulls = view.pulls.values()
            landed = find_landed(context, view, pulls, trunk_tip=stack.trunk_tip, since=None)
            for pull in pulls:
                found[pull.number] = Prerequisite(pull.number in landed, pull.is_open)
                if pull.is_open and pull.number not in landed.keys() | known.keys():
                    known = {**read_remote_stack(context, pull.number).known, **known}
        for change in (known[number] for number in wanted & known.keys()):
            needs = (change.below, *declared_prerequisites(context, stack, change.pull))
            numbers = () if change.landed else tuple(n for n in needs if isinstance(n, int))
            found[change.number] = Prerequisite(bool(change.landed), change.pull.is_open, numbers)
        wanted = {number for one in found.values() for number in one.needs} - asked
    return found


# Whether merging is frozen: by the policy's schedule, or by an open issue with its label.


def frozen_until(context: Context, policy: BotPolicy) -> str | None:
    """Say until when merging is frozen, as in "until the freeze in #7 is closed". None if it is
    not.
    """
    if scheduled := in_force(policy.freezes, clock.now()):
        end, name = scheduled
        return f"until the freeze {code(name)} ends, on {end:%a %d %b at %H:%M %Z}"
    if policy.freeze_label and (issue := context.forge.bot.open_issue_with(policy.freeze_label)):
        return f"until the freeze in #{issue} is closed"
    return None


def freeze_reason(context: Context, policy: BotPolicy) -> Reason | None:
    """Return the gate's reason for holding changes back if merging is frozen, or may be."""
    try:
        until = frozen_until(context, policy)
    except Denied as denial:
        return Reason("rules-hidden", "It is not known whether merging is frozen.", denial.advice)
    return Reason("freeze", f"It is held {until}.", "Wait for that.") if until else None
