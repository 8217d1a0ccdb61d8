"""Catches a mistyped label before a submit, since the forge would make a new label of it."""

from collections.abc import Iterable

from stacktool.errors import UsageError
from stacktool.policy.verdicts import listing
from stacktool.submit.plan import SubmitPlan
from stacktool.workspace.context import Context


def check_labels(context: Context, plan: SubmitPlan) -> None:
    """Refuse a label that the repository lacks, if it is one slip from a label that it has.

    If any label is wanted, the repository's labels are read and kept in the clone's memory.
    """
    wanted = dict.fromkeys(name for step in plan.steps for name in step.labels)
    if not wanted:
        return
    known = context.memory.seen.labels = sorted(context.forge.labels())
    project = plan.inputs.view.project
    for name in wanted:
        if meant := likely_meant(name, known):
            source = "`--label`" if plan.inputs.options.labels else "git config stacktool.label"
            near = listing([f'"{label}"' for label in meant], "or")
            raise UsageError(
                f'{project.name} has no label "{name}". Did you mean {near}?',
                hint=f"Nothing was pushed. Correct {source}, or create the label first at "
                f"{project.url}/labels.",
            )


def likely_meant(name: str, known: Iterable[str]) -> list[str]:
    """Return the `known` labels that `name` is one slip from, or none if it is itself known."""
    folded = {label.casefold(): label for label in known}
    if name.casefold() in folded:
        return []
    return [label for key, label in folded.items() if _is_one_slip(name.casefold(), key)]


def _is_one_slip(typed: str, label: str) -> bool:
    """Return whether one character was added, left out, replaced, or swapped with the next.

    Another number is no slip, as `backport-1.3` is meant to stand beside `backport-1.2`.
    """
    ours, theirs = typed, label
    while ours and theirs and ours[0] == theirs[0]:
        ours, theirs = ours[1:], theirs[1:]
    while ours and theirs and ours[-1] == theirs[-1]:
        ours, theirs = ours[:-1], theirs[:-1]
    is_swap = len(ours) == 2 and ours == theirs[::-1]
    return (is_swap or max(len(ours), len(theirs)) == 1) and not (ours + theirs).isdecimal()
