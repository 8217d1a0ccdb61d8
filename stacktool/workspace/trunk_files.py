"""The team's settings, read from one trunk commit so that no change can rewrite its own rules."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from stacktool.errors import UsageError
from stacktool.git.repository import Repository
from stacktool.policy.codeowners import CODEOWNERS_PATHS, CodeOwners
from stacktool.policy.config import LABELER_PATH, POLICY_PATH, Policy, parse_policy
from stacktool.policy.files import file_text
from stacktool.policy.merge_rules import MERGE_RULES_PATH, parse_merge_rules
from stacktool.stack.pulls import View
from stacktool.values import replace
from stacktool.workspace.context import Context

T = TypeVar("T")

GATE_FILES: Mapping[str, Callable[[str], object]] = {
    POLICY_PATH: parse_policy,
    MERGE_RULES_PATH: parse_merge_rules,
}
"""The parser of each settings file that must be readable before anything can land."""
RULE_FILES = (*GATE_FILES, *CODEOWNERS_PATHS, LABELER_PATH)
"""The files that have a say in what may land. The labeler's labels can hold a change back."""
_MAX_VERSIONS = 50


def read_policy(context: Context, trunk_tip: str) -> Policy:
    """Return the team's policy as a commit of trunk has it."""
    return read_settings_file(context, trunk_tip, POLICY_PATH, parse_policy)


def last_sound_policy(context: Context, trunk_tip: str) -> Policy:
    """Fetch trunk and return its policy, or the last version of that which could be read."""
    context.transport.fetch([trunk_tip])
    return read_policy(replace(context, forgives_settings=True), trunk_tip)


def policy_in(context: Context, view: View) -> Policy:
    """Return the policy from a view that was read with the policy file."""
    if context.forgives_settings and view.trunk_tip:
        return last_sound_policy(context, view.trunk_tip)
    return parse_policy(view.files.get(POLICY_PATH))


def read_settings_file(context: Context, tip: str, path: str, parse: Callable[[str], T]) -> T:
    """Parse one of the team's files as the commit `tip` has it.

    If it is broken and the context `forgives_settings`, its last readable version is used.
    """
    try:
        return parse(read_file(context, tip, path) or "")
    except UsageError:
        for sha in (
            context.repo.history.edits_of(tip, path, _MAX_VERSIONS)
            if context.forgives_settings
            else ()
        ):
            parents = context.repo.objects.commit(sha).parents
            with suppress(UsageError):
                return parse((parents and read_file(context, parents[0], path)) or "")
        raise


def problem_with(text: str | None, parse: Callable[[str], object]) -> UsageError | None:
    """Return the error that parsing `text` raises, or None if it parses."""
    try:
        parse(text or "")
    except UsageError as error:
        return error
    return None


def is_sound(context: Context, tree: str) -> bool:
    """Return whether all of `GATE_FILES` can be read in that commit or tree."""
    texts = ((read_file(context, tree, path), parse) for path, parse in GATE_FILES.items())
    return not any(problem_with(text, parse) for text, parse in texts)


def broken_between(context: Context, before: str, after: str, policy: Policy) -> list[str]:
    """Return what is wrong with each settings file that is sound in `before` and not in `after`."""
    parsers = dict(GATE_FILES)
    if policy.has_bot:
        # Without the bot, a file of this name may be another tool's, in another format.
        from stacktool.policy.labels import parse_labeler

        parsers[LABELER_PATH] = parse_labeler
    problems = []
    for path, parse in parsers.items():
        old, new = read_file(context, before, path), read_file(context, after, path)
        if old != new and (error := problem_with(new, parse)) and not problem_with(old, parse):
            problems.append(error.message)
    return problems


def changed_rule_files(context: Context, before: str, after: str) -> list[str]:
    """Return those of `RULE_FILES` that differ between two commits or trees."""
    file = context.repo.objects.file
    return [path for path in RULE_FILES if file(before, path) != file(after, path)]


def read_code_owners(repo: Repository, trunk_tip: str) -> CodeOwners | None:
    """Return trunk's CODEOWNERS, from the first place that has one, or None."""
    for path in CODEOWNERS_PATHS:
        if (data := repo.objects.file(trunk_tip, path)) is not None:
            return CodeOwners(file_text(data), path)
    return None


def read_file(context: Context, commit: str, path: str) -> str | None:
    """Return the text of a file in a commit or tree, or None if it has no such file."""
    data = context.repo.objects.file(commit, path)
    return None if data is None else file_text(data)
