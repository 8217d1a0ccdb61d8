"""Carries out a submit's plan, in an order that is safe to cut short at any point.

Dequeue, park, push, open the new pull requests, add their trailers to the local commits, and only
then write the tables and the final bases. A rerun finds what an earlier run left, and plans the
rest.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from stacktool.errors import Refused, UsageError
from stacktool.forge.protocol import NewPull, PullEdit, Query
from stacktool.git.drafts import Written
from stacktool.landing.messages import comment_once
from stacktool.rewrite.editors import editor_for
from stacktool.stack.branches import branches_of
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import commit_text
from stacktool.stack.links import read_link, with_change_id, with_link, without_link
from stacktool.stack.other_tools import REPLACED, is_list
from stacktool.stack.pulls import NativeStack, PullRequest
from stacktool.stack.scope import Update
from stacktool.stack.table import BEGIN
from stacktool.submit.plan import SubmitPlan, with_web_edit
from stacktool.submit.result import SubmitResult, describe
from stacktool.values import Value, replace
from stacktool.workspace.context import Context
from stacktool.workspace.push_target import PushTarget
from stacktool.workspace.waiting import await_heads


class NativeRegistration(Value, frozen=True):
    """Keeps GitHub's record of a native stack in step with a submit.

    GitHub locks the base of every pull request in a native stack, and can only add to its top. Any
    other change of shape dissolves the stack first, and registers it again at the end.
    """

    context: Context
    outdated: tuple[NativeStack, ...] = ()
    """The native stacks to dissolve before the push."""
    is_due: bool = False
    """Whether to register the stack once its pull requests are up to date."""

    def begin(self, plan: SubmitPlan) -> None:
        """Dissolve the outdated stacks, after noting that one is to be registered again."""
        self._remember(_existing_numbers(plan), unregistered=self.is_due)
        if stacks := self.context.forge.stacks:
            for stack in self.outdated:
                stacks.dissolve(stack)

    def finish(self, pulls: Sequence[PullRequest]) -> None:
        """Register these pull requests as a native stack if that is due, and note it as done."""
        stacks, numbers = self.context.forge.stacks, [pull.number for pull in pulls]
        if stacks and self.is_due and len(numbers) > 1:
            stacks.register(numbers)
            self.context.progress.notice(
                "Pull requests that just joined the native stack may have missed workflows that "
                "are limited to trunk. `stacktool submit --no-skip` starts those."
            )
        self._remember(numbers, unregistered=False)

    def _remember(self, numbers: Sequence[int], *, unregistered: bool) -> None:
        """Save whether these pull requests still wait to be registered, for a rerun to find."""
        memory = self.context.memory
        for number in numbers:
            memory.decided[number].unregistered = unregistered
        memory.save()


def plan_registration(context: Context, plan: SubmitPlan) -> NativeRegistration:
    """Work out which native stacks a submit has to dissolve, and whether it registers one.

    Someone may have registered a plain chain on the web, so the forge is asked whenever the stack's
    shape changes.
    """
    stacks, preferences = context.forge.stacks, plan.inputs.preferences
    if not stacks or preferences.layout != "chain" or plan.inputs.fork:
        return NativeRegistration(context)
    placed = [step.placed for step in plan.steps]
    own, moving = _existing_numbers(plan), _retargeted_numbers(plan)
    is_wanted = preferences.native or any(context.memory.decided[n].unregistered for n in own)
    if not (is_wanted or moving or plan.new_count):
        return NativeRegistration(context)
    present = (stacks.holding([*own, *sorted(moving)]) or []) if own else []
    locked = tuple(stack for stack in present if not moving.isdisjoint(stack.pulls))
    if any(one.action == "borrowed" for one in placed):
        # A stack on a colleague's change is not registered, since theirs is for them to shape.
        return NativeRegistration(context, locked)
    order = plan.likely_numbers()
    outdated = tuple(stack for stack in present if stack in locked or not _can_grow(stack, order))
    is_whole = not outdated and any(set(order) <= set(stack.pulls) for stack in present)
    is_chain = all(upper.target == lower.branch for lower, upper in pairwise(placed))
    is_due = is_chain and not is_whole and (is_wanted or bool(present))
    return NativeRegistration(context, outdated, is_due)


def _existing_numbers(plan: SubmitPlan) -> list[int]:
    """Return the numbers of the local changes' pull requests that existed before this submit."""
    return [change.pull.number for change in plan.inputs.stack.local if change.pull]


def _retargeted_numbers(plan: SubmitPlan) -> set[int]:
    """Return the pull requests whose base branch this submit changes, for a while or for good."""
    pairs = ((step.placed.change.pull, step.placed.target) for step in plan.steps)
    retargeted = {pull.number for pull, target in pairs if pull and pull.base != target}
    return retargeted | {parking.pull.number for parking in plan.parkings}


def _can_grow(stack: NativeStack, order: Sequence[int]) -> bool:
    """Return whether the native `stack` can come to hold `order` by only adding to its top."""
    if stack.has_closed and len(order) > len(stack.pulls):
        return False
    return all(held == wanted for held, wanted in zip(stack.pulls, order, strict=False))


def apply_submit(context: Context, plan: SubmitPlan) -> SubmitResult:
    """Make every write of `plan`, to the forge and to the clone, and return what was done."""
    target = PushTarget(context, context.fork if plan.inputs.fork else None)
    context.admit(plan.pulls, *plan.branches)
    registration = plan_registration(context, plan)
    changes = [step.placed.change for step in plan.steps]
    written = Written(context.repo.objects, plan.drafts)
    rewritten = add_trailers(context, plan, [change.pull for change in changes])
    origs = orig_updates(context, plan, rewritten)
    updates = [
        update
        for step, orig in zip(plan.steps, origs, strict=True)
        for update in (*written.updates(step.placed.updates), *filter(None, [orig]))
    ]
    _push(target, plan, updates, registration)
    replace_other_tools_lists(context, plan)
    announce_adoption(context, plan)

    pulls = _open_new_pulls(target, plan)
    context.admit(p for p, step in zip(pulls, plan.steps, strict=True) if step.placed.is_ours)
    _ask_for_reviews(context, plan, pulls)
    if plan.new_count:
        rewritten = add_trailers(context, plan, pulls)
    commits = move_local_branches(context, plan, pulls, rewritten)

    pushed = {update.branch: update.new for update in updates}
    late = orig_updates(context, plan, rewritten, pushed) if plan.new_count else []
    heads = [written[step.placed.head] for step in plan.steps]
    target.transport.push(list(filter(None, late)))
    # The forge shows a pushed head only after a while. Paired with the old head, a new base could
    # make it mark the pull request as merged.
    moving = {edit.pull.number for edit in plan_edits(plan, pulls) if edit.base}
    pairs = zip(pulls, heads, strict=True)
    await_heads(context, {pull.number: head for pull, head in pairs if pull.number in moving})
    plan, pulls = _with_web_edits(context, plan, pulls)
    if edits := plan_edits(plan, pulls):
        context.progress.step("Updating pull requests")
        context.forge.edit_pulls(edits)
    remember_texts(context, plan, pulls)
    close_dropped_and_folded(context, plan, pulls)
    registration.finish(pulls)
    target.transport.push(plan.obsolete)
    return describe(plan, pulls, edits, commits=commits, heads=heads)


def _push(
    target: PushTarget,
    plan: SubmitPlan,
    updates: Sequence[Update],
    registration: NativeRegistration,
) -> None:
    """Run the hooks, then dequeue, unstack and park what is in the way, and push `updates`.

    Just before the push, the attempt is noted in the clone's memory.
    """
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
    remember_attempt(context, plan)
    if updates:
        context.progress.step("Pushing")
        transport.push(updates)


def _dequeue(context: Context, plan: SubmitPlan) -> None:
    """Take the pull requests that the submit changes out of the merge queue.

    It starts at the top, so that no change is left in the queue without the one below it.
    """
    for number, pull in reversed(plan.leaving_queue.items()):
        context.progress.step(f"Taking #{number} out of the merge queue")
        if not context.forge.dequeue_pull(pull):
            raise Refused(
                f"the merge queue merged #{number} while this command ran",
                hint="Nothing was pushed. Run `stacktool sync`, and submit again.",
                command="stacktool sync",
            )


def _run_ghstacks_hook(context: Context, plan: SubmitPlan) -> None:
    """Run the repository's `pre-ghstack` hook, if it has one, and refuse if the hook fails."""
    repo, top = context.repo, plan.steps[-1].placed.change.commit.sha
    upstream = f"{context.transport.name}/{plan.inputs.view.trunk}"
    if not repo.hooks.run("pre-ghstack", upstream, top):
        raise Refused(
            "the pre-ghstack hook refused the stack",
            hint="Nothing was pushed. Fix what it reports, or skip it with `--no-verify`.",
        )


def _open_new_pulls(target: PushTarget, plan: SubmitPlan) -> list[PullRequest]:
    """Open a pull request for each step that lacks one, and return every step's pull request."""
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
    """Add each step's missing labels to its pull request, and request its missing reviewers."""
    for step, pull in zip(plan.steps, pulls, strict=True):
        if step.labels:
            context.forge.add_labels(pull.number, step.labels)
        if step.reviewers:
            context.forge.request_reviews(pull, step.reviewers)
        for name in step.former_reviewers:
            try:
                context.forge.request_reviews(pull, [name])
            except UsageError:
                # Anyone can review a public repository, and only its collaborators can be asked.
                context.progress.notice(f"{name} cannot be asked to review #{pull.number}.")


def _with_web_edits(
    context: Context, plan: SubmitPlan, pulls: list[PullRequest]
) -> tuple[SubmitPlan, list[PullRequest]]:
    """Return the plan and the pull requests, updated with any text edited on the web meanwhile.

    A push can take minutes, so each text that is about to be overwritten is read again.
    """
    due = {e.pull.number: e.pull for e in plan_edits(plan, pulls) if e.title or e.body is not None}
    if not due:
        return plan, pulls
    edited = {
        number: now
        for number, now in context.forge.read(Query(pulls=frozenset(due))).pulls.items()
        if number in due and (now.title, now.body) != (due[number].title, due[number].body)
    }

    def updated(pull: PullRequest) -> PullRequest:
        """Return `pull` with the title and the description that it has on the web now."""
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


def plan_edits(plan: SubmitPlan, pulls: Sequence[PullRequest]) -> list[PullEdit]:
    """Return the edits that bring `pulls`, one for each step, in line with the plan."""
    return _differing_fields(plan, pulls, [pull.number for pull in pulls])


def preview_edits(plan: SubmitPlan) -> list[PullEdit]:
    """Return the edits that the plan would make to the pull requests that exist already."""
    return _differing_fields(
        plan, [step.placed.change.pull for step in plan.steps], plan.likely_numbers()
    )


def _differing_fields(
    plan: SubmitPlan, pulls: Sequence[PullRequest | None], numbers: Sequence[int]
) -> list[PullEdit]:
    """Return an edit for each pull request that differs from the plan, with only those fields.

    `pulls` and `numbers` have one item for each step. The tables of the other sides are included.
    """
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


def add_trailers(
    context: Context, plan: SubmitPlan, pulls: Sequence[PullRequest | None]
) -> dict[str, str]:
    """Write copies of the local commits whose trailers name `pulls`, and move no branch.

    Return the new id of each commit that changed, by its old id.
    """
    number_of = context.number_in(plan.inputs.view.project)
    rewritten: dict[str, str] = {}

    def rewrite(commit: Commit, message: str | None = None) -> None:
        """Copy `commit` onto its rewritten parents, with any `message`, and note its new id."""
        parents = [rewritten.get(parent, parent) for parent in commit.parents]
        sha = context.repo.objects.rewrite(commit, parents=parents, message=message)
        if sha != commit.sha:
            rewritten[commit.sha] = sha

    shas = (step.placed.change.commit.sha for step in plan.steps)
    change_ids = context.repo.frontend.change_ids(shas)
    for step, pull in zip(plan.steps, pulls, strict=True):
        change = step.placed.change
        commit, message = change.commit, change.commit.message
        if read_link(commit.text, number_of).number != change.link.number:
            message = without_link(message)
        if pull and step.placed.is_submitted:
            message = with_link(message, pull.url, commit.tree, number_of)
            if change_id := change_ids.get(commit.sha):
                message = with_change_id(message, change_id)
        elif pull and change.orig and not change.link.number:
            message = with_link(message, pull.url, change.orig.tree, number_of)
        rewrite(commit, message)
    for commit in plan.inputs.later:
        rewrite(commit)
    return rewritten


def orig_updates(
    context: Context,
    plan: SubmitPlan,
    rewritten: Mapping[str, str],
    pushed: Mapping[str, str | None] | None = None,
) -> list[Update | None]:
    """Return, for each step, the push that puts its local commit on its `orig` branch, or None.

    `rewritten` has the commits' ids with trailers, and `pushed` the tips that this submit has
    pushed so far.
    """
    objects, tips = context.repo.objects, {**plan.inputs.stack.tips, **(pushed or {})}

    def essence(sha: str) -> object:
        """Return what matters of a commit and its parents: their trees, messages and authors."""
        commit = objects.commit(sha)
        parents = [objects.commit(parent) for parent in commit.parents]
        return [(each.tree, each.message, each.author) for each in (commit, *parents)]

    updates: list[Update | None] = []
    for step in plan.steps:
        slot, local = step.placed.slot, step.placed.change.commit.sha
        if not slot or not step.placed.is_submitted:
            updates.append(None)
            continue
        old, new = tips.get(slot.orig), rewritten.get(local, local)
        # Another clone's copy of the same commit has another id, which is no reason to push.
        has_news = any(updates) or (step.placed.updates and not pushed)
        is_current = old == new or (old and not has_news and essence(old) == essence(new))
        updates.append(None if is_current else Update(slot.orig, old, new))
    return updates


def remember_attempt(context: Context, plan: SubmitPlan) -> None:
    """Save the trees that are about to be pushed, so that a rerun knows them as the user's own."""
    for step in plan.steps:
        change = step.placed.change
        if change.pull and step.placed.updates:
            seen = context.memory.seen.pull(change.pull.number)
            seen.unconfirmed = [*seen.unconfirmed, change.commit.tree]
    context.memory.save()


def move_local_branches(
    context: Context, plan: SubmitPlan, pulls: Sequence[PullRequest], rewritten: Mapping[str, str]
) -> Mapping[str, str]:
    """Move the local branches to the commits with trailers, and remember what was submitted.

    Return the id that each commit has now. Under jj, those in `rewritten` are only copies.
    """
    rewritten = editor_for(context, dry_run=False).relink(rewritten)
    for step, pull in zip(plan.steps, pulls, strict=True):
        seen = context.memory.seen.pull(pull.number)
        seen.head, seen.trunk = pull.head, plan.inputs.view.trunk
        seen.related = sorted({*seen.related, *(other.number for other in pulls)} - {pull.number})
        if step.placed.is_submitted:
            seen.source, seen.unconfirmed = step.placed.change.commit.tree, []
            context.memory.decided[pull.number].native = plan.inputs.preferences.native
    remember_texts(context, plan, pulls, only_new=True)
    return rewritten


def remember_texts(
    context: Context, plan: SubmitPlan, pulls: Sequence[PullRequest], *, only_new: bool = False
) -> None:
    """Save each submitted commit's message, as the base for the next merge with the web's text.

    With `only_new`, do so only for the pull requests that this submit has opened.
    """
    for step, pull in zip(plan.steps, pulls, strict=True):
        change = step.placed.change
        if step.placed.is_ours and not step.diverged and not (only_new and change.pull):
            context.memory.seen.pull(pull.number).text = commit_text(change.commit)
    context.memory.save()


def replace_other_tools_lists(context: Context, plan: SubmitPlan) -> None:
    """Replace the comments in which another stacking tool listed an imported stack with a pointer.

    This comes before our table is written, since a later submit takes the table to mean it is done.
    """
    viewer, is_alone = plan.inputs.view.viewer, len(plan.steps) == 1
    for step in plan.steps:
        change, pull = step.placed.change, step.placed.change.pull
        if not (pull and branches_of(pull).replaces_other_tables and step.placed.is_submitted):
            continue
        # A stack of one has no table, so there an `orig` branch shows that this was done.
        if change.orig if is_alone else BEGIN in pull.body:
            continue
        for comment in context.forge.comments(pull.number):
            if comment.author == viewer and is_list(comment.body):
                context.scope.admit_comment(comment.id)
                context.forge.bot.edit_comment(comment.id, REPLACED)


def announce_adoption(context: Context, plan: SubmitPlan) -> None:
    """Remember the pull requests that `--adopt` took over, and tell each author in one comment."""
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


def close_dropped_and_folded(
    context: Context, plan: SubmitPlan, pulls: Sequence[PullRequest]
) -> None:
    """Close, with a comment, the pull requests whose commits the user has dropped or folded.

    This comes last, when no pull request of the stack targets one of them any more. It then forgets
    the drops and folds that are settled.
    """
    view, decided = plan.inputs.view, context.memory.decided
    for number, heir in plan.inputs.neighbours.closing.items():
        if heir:
            into = pulls[plan.inputs.stack.local.index(heir)].number
            text = f"Folded into #{into}, where this work and its review go on."
        else:
            text = f"Dropped from the stack, which goes on without it in #{pulls[-1].number}."
        comment_once(context, view.viewer, number, text)
        context.forge.close_pull(view.pulls[number])
    ended = (n for n, pull in view.pulls.items() if not pull.is_open)
    for number in (*plan.inputs.neighbours.closing, *ended, *(pull.number for pull in pulls)):
        decided[number].ending = None
