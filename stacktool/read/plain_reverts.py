"""Decides whether a revert simply undoes a change, which spares it an approval and a freeze.

That holds for the exact inverse of a landed change, since what it restores was on trunk before. It
does not hold for the revert of a revert, which lands a feature, nor for one that changes the rules
by which the next change is judged.
"""

import re
from collections.abc import Iterable

from stacktool.errors import Refused
from stacktool.read.remote import read_remote_stack
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.revisions import is_generated
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import changed_rule_files

_ORIGINAL = re.compile(r"^Reverts #([0-9]{1,9}):", re.MULTILINE)
_SAYS_REVERT = re.compile(r'\A(Revert|Reapply) "|^This reverts commit |^Reverts \S*#[0-9]', re.M)
_EDITS_TO_COMPARE = 10


def landed_patch(context: Context, change: Submitted) -> tuple[str, str]:
    """Return trunk's commits just before and after a change landed, even as several commits.

    Refuses one that got there by a plain push, which does not show where it began.
    """
    objects = context.repo.objects
    first = objects.commit(change.own_landing)
    if change.landed == change.head and (
        not change.branches.starts_at_orig or is_generated(first.message)
    ):
        raise Refused(
            f"#{change.number} reached trunk by a plain push, which does not show where it began",
            hint="Revert or cherry-pick its commits with git, and run `stacktool submit`.",
        )
    own = [revision.commit.fingerprint for revision in change.revisions]
    while first.fingerprint in own:
        own.remove(first.fingerprint)
        if (parent := objects.commit(first.parents[0])).fingerprint not in own:
            break
        first = parent
    return first.parents[0], change.own_landing


def why_not_simply_undoing(context: Context, originals: Iterable[Submitted]) -> str | None:
    """Return why reverting these landed changes would do more than undo them, or None if not."""
    for original in originals:
        patch = landed_patch(context, original)
        if paths := changed_rule_files(context, *patch):
            return f"Reverting #{original.number} changes the rules in {paths[0]}."
        if _is_revert(context, patch):
            return f"#{original.number} is itself a revert, so reverting it lands a change anew."
    return None


def why_not_plain_reverts(context: Context, stack: Stack) -> str | None:
    """Return why the stack's unlanded changes are not all plain reverts, or None if they are.

    Each must say what it reverts, be its exact inverse, and pass `why_not_simply_undoing`.
    """
    claims: dict[int, Submitted] = {}
    for change in stack.unlanded:
        if not (named := _ORIGINAL.search(change.orig.text if change.orig else "")):
            return f"#{change.number} does not say what it reverts."
        if claims.setdefault(int(named[1]), change) is not change:
            return f"#{change.number} reverts #{named[1]} a second time."
    if not claims:
        return None
    known = read_remote_stack(context, stack.path[-1].number, also=claims).known
    for number, change in claims.items():
        original = known.get(number)
        if not (original and original.landed and _undoes(context, change, original)):
            return f"#{change.number} is not the exact inverse of #{number}."
    return why_not_simply_undoing(context, (known[number] for number in claims))


def _undoes(context: Context, change: Submitted, original: Submitted) -> bool:
    """Return whether the patch of `change` is the exact inverse of what `original` landed."""
    before, after = landed_patch(context, original)
    return context.repo.objects.same_patch((after, before), change.patch)


def _is_revert(context: Context, patch: tuple[str, str]) -> bool:
    """Return whether a landed patch is a revert: it says so, or it undoes a recent edit."""
    objects, (before, after) = context.repo.objects, patch
    if _SAYS_REVERT.search(objects.commit(after).text):
        return True
    for path in objects.changed_paths(before, after)[:1]:
        for sha in context.repo.history.edits_of(before, path, _EDITS_TO_COMPARE):
            if any(
                objects.same_patch((sha, old), patch) for old in objects.commit(sha).parents[:1]
            ):
                return True
    return False
