"""The writes that bring pull requests in line with a plan: only the fields that differ."""

from collections.abc import Sequence

from stacktool.forge.protocol import PullEdit
from stacktool.stack.pulls import PullRequest
from stacktool.stack.submit.plan import SubmitPlan
from stacktool.values import replace


def plan_edits(plan: SubmitPlan, pulls: Sequence[PullRequest]) -> list[PullEdit]:
    return _edits(plan, pulls, [pull.number for pull in pulls])


def preview_edits(plan: SubmitPlan) -> list[PullEdit]:
    return _edits(plan, [step.placed.entry.pull for step in plan.steps], plan.likely_numbers())


def _edits(
    plan: SubmitPlan, pulls: Sequence[PullRequest | None], numbers: Sequence[int]
) -> list[PullEdit]:
    parked = {parking.pull.number: parking.copy.branch for parking in plan.parkings}
    edits = []
    for step, pull, body in zip(plan.steps, pulls, plan.bodies(numbers), strict=True):
        if not pull or not step.placed.is_ours:
            continue
        base, target = parked.get(pull.number, pull.base), step.placed.target
        edit = PullEdit(
            replace(pull, base=base),
            title=step.title if step.title != pull.title else None,
            body=body if body.strip() != pull.body.strip() else None,
            base=target if target != base and step.placed.is_submitted else None,
            draft=step.draft if step.draft != pull.draft else None,
        )
        if edit != PullEdit(edit.pull):
            edits.append(edit)
    return edits
