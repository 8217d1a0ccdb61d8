"""Carries out a submit, in an order that is safe to cut short at any point.

Dequeue, park, push, open the new pull requests, link the local commits to them, and only then write
the tables and the final bases. A rerun finds what an earlier run left, and plans the rest.
"""

from collections.abc import Sequence

from stacktool.commands.submit import linking, takeover
from stacktool.commands.submit.native import Registration, plan_registration
from stacktool.commands.submit.neighbours import close_ended
from stacktool.commands.submit.result import SubmitResult, describe
from stacktool.errors import Refused
from stacktool.forge.protocol import NewPull, PullEdit, Query
from stacktool.git.drafts import Written
from stacktool.stack.pulls import PullRequest
from stacktool.stack.scope import Update
from stacktool.stack.submit.plan import SubmitPlan
from stacktool.stack.submit.texts import with_web_edit
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.push_target import PushTarget
from stacktool.workspace.waiting import await_heads


def apply_submit(context: Context, plan: SubmitPlan) -> SubmitResult:
    target = PushTarget(context, context.fork if plan.inputs.fork else None)
    context.admit(plan.pulls, *plan.branches)
    registration = plan_registration(context, plan)
    changes = [step.placed.change for step in plan.steps]
    written = Written(context.repo.objects, plan.drafts)
    rewritten = linking.link(context, plan, [change.pull for change in changes])
    origs = linking.orig_updates(context, plan, rewritten)
    updates = [
        update
        for step, orig in zip(plan.steps, origs, strict=True)
        for update in (*written.updates(step.placed.updates), *filter(None, [orig]))
    ]
    _push(target, plan, updates, registration)
    takeover.replace_lists(context, plan)
    takeover.adopt(context, plan)

    pulls = _open(target, plan)
    context.admit(p for p, step in zip(pulls, plan.steps, strict=True) if step.placed.is_ours)
    _ask_for_reviews(context, plan, pulls)
    if plan.new_count:
        rewritten = linking.link(context, plan, pulls)
    commits = linking.follow(context, plan, pulls, rewritten)

    pushed = {update.branch: update.new for update in updates}
    late = linking.orig_updates(context, plan, rewritten, pushed) if plan.new_count else []
    heads = [written[step.placed.head] for step in plan.steps]
    target.transport.push(list(filter(None, late)))
    # Paired with the head that it still shows, a new base could merge a pull request.
    moving = {edit.pull.number for edit in plan_edits(plan, pulls) if edit.base}
    pairs = zip(pulls, heads, strict=True)
    await_heads(context, {pull.number: head for pull, head in pairs if pull.number in moving})
    plan, pulls = _with_web_edits(context, plan, pulls)
    if edits := plan_edits(plan, pulls):
        context.progress.step("Updating pull requests")
        context.forge.edit_pulls(edits)
    linking.remember_texts(context, plan, pulls)
    close_ended(context, plan, pulls)
    registration.finish(pulls)
    target.transport.push(plan.obsolete)
    return describe(plan, pulls, edits, commits=commits, heads=heads)


def _push(
    target: PushTarget, plan: SubmitPlan, updates: Sequence[Update], registration: Registration
) -> None:
    context, transport = target.context, target.transport
    if updates:
        _run_ghstacks_hook(context, plan)
    transport.prepare([*updates, *(parking.copy for parking in plan.parkings), *plan.obsolete])
    _dequeue(context, plan)
    registration.begin(plan)
    if plan.parkings:
        context.progress.step("Retargeting pull requests, so that the push does not merge them")
        transport.push([parking.copy for parking in plan.parkings])
        context.forge.edit_pulls([PullEdit(p.pull, base=p.copy.branch) for p in plan.parkings])
    linking.remember_attempt(context, plan)
    if updates:
        context.progress.step("Pushing")
        transport.push(updates)


def _dequeue(context: Context, plan: SubmitPlan) -> None:
    """From the top, so that no change is left in the queue without the one below it."""
    for number, pull in reversed(plan.leaving_queue.items()):
        context.progress.step(f"Taking #{number} out of the merge queue")
        if not context.forge.dequeue_pull(pull):
            raise Refused(
                f"the merge queue merged #{number} while this command ran",
                hint="Nothing was pushed. Run `stacktool sync`, and submit again.",
                command="stacktool sync",
            )


def _run_ghstacks_hook(context: Context, plan: SubmitPlan) -> None:
    repo, top = context.repo, plan.steps[-1].placed.change.commit.sha
    upstream = f"{context.transport.name}/{plan.inputs.view.trunk}"
    if not repo.hooks.run("pre-ghstack", upstream, top):
        raise Refused(
            "the pre-ghstack hook refused the stack",
            hint="Nothing was pushed. Fix what it reports, or skip it with `--no-verify`.",
        )


def _open(target: PushTarget, plan: SubmitPlan) -> list[PullRequest]:
    """Every step's pull request."""
    context = target.context
    fork = target.fork.name if target.fork else None
    new = [
        NewPull(target.qualified(s.placed.branch), s.placed.target, s.title, s.body, s.draft, fork)
        for s in plan.steps
        if not s.placed.change.pull
    ]
    if new:
        context.progress.step("Opening pull requests")
    opened = iter(context.forge.create_pulls(new) if new else ())
    return [step.placed.change.pull or next(opened) for step in plan.steps]


def _ask_for_reviews(context: Context, plan: SubmitPlan, pulls: Sequence[PullRequest]) -> None:
    for step, pull in zip(plan.steps, pulls, strict=True):
        if step.labels:
            context.forge.add_labels(pull.number, step.labels)
        if step.reviewers:
            context.forge.request_reviews(pull, step.reviewers)


def _with_web_edits(
    context: Context, plan: SubmitPlan, pulls: list[PullRequest]
) -> tuple[SubmitPlan, list[PullRequest]]:
    """Read again each text that is about to be written, since a push can take minutes."""
    due = {e.pull.number: e.pull for e in plan_edits(plan, pulls) if e.title or e.body is not None}
    if not due:
        return plan, pulls
    edited = {
        number: now
        for number, now in context.forge.read(Query(pulls=frozenset(due))).pulls.items()
        if number in due and (now.title, now.body) != (due[number].title, due[number].body)
    }

    def updated(pull: PullRequest) -> PullRequest:
        now = edited.get(pull.number, pull)
        return replace(pull, title=now.title, body=now.body)

    inputs = plan.inputs
    steps = tuple(
        with_web_edit(step, updated(pull), inputs) if pull.number in edited else step
        for step, pull in zip(plan.steps, pulls, strict=True)
    )
    view = replace(inputs.view, pulls={n: updated(p) for n, p in inputs.view.pulls.items()})
    inputs = replace(inputs, stack=replace(inputs.stack, view=view))
    return replace(plan, inputs=inputs, steps=steps), [*map(updated, pulls)]


# The writes that bring pull requests in line with a plan: only the fields that differ.


def plan_edits(plan: SubmitPlan, pulls: Sequence[PullRequest]) -> list[PullEdit]:
    return _edits(plan, pulls, [pull.number for pull in pulls])


def preview_edits(plan: SubmitPlan) -> list[PullEdit]:
    return _edits(plan, [step.placed.change.pull for step in plan.steps], plan.likely_numbers())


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
    sides = (PullEdit(pull, body=body) for pull, body in plan.sides(numbers))
    return [
        *edits,
        *(edit for edit in sides if (edit.body or "").strip() != edit.pull.body.strip()),
    ]
