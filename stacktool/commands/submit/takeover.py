"""What a submit says when it takes pull requests over, from another tool or another person."""

from stacktool.landing.messages import comment_once
from stacktool.stack.branches import branches_of
from stacktool.stack.other_tools import REPLACED, is_list
from stacktool.stack.submit.plan import SubmitPlan
from stacktool.stack.table import BEGIN
from stacktool.workspace.context import Context


def replace_lists(context: Context, plan: SubmitPlan) -> None:
    """Before our table is written, since that is how a later submit knows this to be done."""
    viewer, is_alone = plan.inputs.view.viewer, len(plan.steps) == 1
    for step in plan.steps:
        change, pull = step.placed.change, step.placed.change.pull
        if not (pull and branches_of(pull).replaces_other_tables and step.placed.is_submitted):
            continue
        # A stack of one has no table, and its `orig` has to tell.
        if change.orig if is_alone else BEGIN in pull.body:
            continue
        for comment in context.forge.comments(pull.number):
            if comment.author == viewer and is_list(comment.body):
                context.scope.admit_comment(comment.id)
                context.forge.bot.edit_comment(comment.id, REPLACED)


def adopt(context: Context, plan: SubmitPlan) -> None:
    """Tell each author once, on the topmost of their pull requests, and remember it."""
    viewer = plan.inputs.view.viewer
    taken: dict[str, list[int]] = {}
    for step in plan.steps:
        pull = step.placed.change.pull
        if (
            pull
            and step.placed.is_submitted
            and not (
                branches_of(pull).is_submitted_by(viewer) or pull.number in plan.inputs.adopted
            )
        ):
            taken.setdefault(pull.author, []).append(pull.number)
    for author, numbers in taken.items():
        names = ", ".join(f"#{number}" for number in numbers)
        if author != viewer:
            text = (
                f"@{author}, I have taken over {names}, and will push to them from now on. "
                "`stacktool pull` brings my edits into your own commits."
            )
            comment_once(context, viewer, numbers[-1], text)
        for number in numbers:
            context.memory.decided[number].adopted = True
