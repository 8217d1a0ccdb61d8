"""What an edit will cost: conflicts, approvals and runs of CI. It asks the forge nothing."""

from stacktool.git.objects import Conflict, Objects
from stacktool.policy.verdicts import counted, listing
from stacktool.rewrite.building import draft_of, own_patch
from stacktool.stack.links import link_url
from stacktool.stack.rewrites import Cost, Rewrite
from stacktool.workspace.memory import Memory


def cost_of(objects: Objects, memory: Memory, plan: Rewrite) -> Cost:
    """Predict which changes of a plan will conflict, lose an approved patch, or run CI again.

    Past a conflict, it goes on as if each change had kept its own lines.
    """
    conflicts, approved, reruns = [], [], []
    tree = objects.tree(plan.onto)
    for step in plan.steps:
        own = tree
        below = tree = objects.tree(step.to.onto) if step.to else own
        is_clean = True
        for base, theirs in step.patches:
            merged = objects.merge(base, tree, theirs)
            if isinstance(merged, Conflict):
                merged, is_clean = objects.merge_favouring_ours(base, theirs, tree), False
            tree = merged
        new, tree = tree, own if step.to else tree
        if not is_clean:
            conflicts.append(draft_of(objects, step).title)
        old = objects.commit(step.source)
        if not (step.number and step.is_local and (url := link_url(old.text))):
            continue
        if not step.patches or ((patch := own_patch(objects, old)) == (below, new) and is_clean):
            continue
        reruns.append(step.number)
        is_same = is_clean and objects.merge(patch[0], below, patch[1]) == new
        if not is_same and memory.pull_at(url).approved:
            approved.append(step.number)
    return Cost(tuple(conflicts), tuple(approved), tuple(reruns))


def in_words(cost: Cost) -> str:
    """Return the sentence that tells the user a cost, or an empty text if there is none."""
    parts = []
    if cost.conflicts:
        parts.append(listing([f'"{title}"' for title in cost.conflicts]) + " will conflict")
    if cost.approved:
        patches = "patch" if len(cost.approved) == 1 else "patches"
        names = listing([f"#{number}" for number in cost.approved])
        parts.append(f"the approved {patches} of {names} will change")
    if cost.reruns:
        parts.append(f"{counted(len(cost.reruns), 'pull request')} will run CI again")
    return f"Cost: {'; '.join(parts)}." if parts else ""
