"""Carries out a submit, in an order that is safe to cut short at any point.

Park, push, open the new pull requests, link the local commits to them, and only then write the
tables and the final bases. A rerun finds what an earlier run left, and plans the rest.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from stacktool.errors import Refused, UsageError
from stacktool.forge.protocol import NewPull, PullEdit
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import commit_text
from stacktool.stack.links import with_link
from stacktool.stack.pulls import PullRequest
from stacktool.stack.submit.plan import SubmitPlan
from stacktool.stack.updates import Update
from stacktool.workflows import reading
from stacktool.workflows.context import Context
from stacktool.workflows.drafting import Written
from stacktool.workflows.home import Home
from stacktool.workflows.submit.edits import plan_edits
from stacktool.workflows.submit.native import Registration, plan_registration
from stacktool.workflows.submit.result import SubmitResult, describe


def apply_submit(context: Context, plan: SubmitPlan) -> SubmitResult:
    _check_reviewers(context, plan)
    home = Home(context, context.fork if plan.snapshot.fork else None)
    registration = plan_registration(context, plan)
    entries = [step.placed.entry for step in plan.steps]
    written = Written(context.repo.objects, plan.drafts)
    rewritten = _link(context, plan, [entry.pull for entry in entries])
    origs = _orig_updates(context, plan, rewritten)
    updates = [
        update
        for step, orig in zip(plan.steps, origs, strict=True)
        for update in (*written.updates(step.placed.updates), *filter(None, [orig]))
    ]
    _push(home, plan, updates, registration)

    pulls = _open(home, plan)
    _ask_for_reviews(context, plan, pulls)
    if plan.new_count:
        rewritten = _link(context, plan, pulls)
    _follow(context, plan, pulls, rewritten)

    edits = plan_edits(plan, pulls)
    pushed = {update.branch: update.new for update in updates}
    late = _orig_updates(context, plan, rewritten, pushed) if plan.new_count else []
    heads = [written[step.placed.head] for step in plan.steps]
    _finish(home, edits, dict(zip((p.number for p in pulls), heads, strict=True)), late)
    _remember_texts(context, plan, pulls)
    registration.register(pulls)
    home.transport.push(plan.obsolete)
    return describe(plan, pulls, edits, commits=rewritten, heads=heads)


def _check_reviewers(context: Context, plan: SubmitPlan) -> None:
    for name in dict.fromkeys(name for step in plan.steps for name in step.reviewers):
        if "/" in name:
            can_review = context.forge.team_members(name) is not None
        else:
            can_review = context.forge.permission(name) != "none"
        if not can_review:
            raise UsageError(
                f"{name} cannot review in {plan.snapshot.project.name}",
                hint="Nothing was pushed. Name a collaborator's login, or a team as ORG/TEAM.",
            )


def _link(
    context: Context, plan: SubmitPlan, pulls: Sequence[PullRequest | None]
) -> dict[str, str]:
    """Rewrite the local commits with their trailers, and return the new id of each that moved."""
    number_of = context.number_in(plan.snapshot.project)
    rewritten: dict[str, str] = {}

    def rewrite(commit: Commit, message: str | None = None) -> None:
        parents = [rewritten.get(parent, parent) for parent in commit.parents]
        sha = context.repo.objects.rewrite(commit, parents=parents, message=message)
        if sha != commit.sha:
            rewritten[commit.sha] = sha

    for step, pull in zip(plan.steps, pulls, strict=True):
        entry = step.placed.entry
        commit, message = entry.commit, None
        if pull and step.placed.is_submitted:
            message = with_link(commit.message, pull.url, commit.tree, number_of)
        elif pull and entry.orig and not entry.link.number:
            message = with_link(commit.message, pull.url, entry.orig.tree, number_of)
        rewrite(commit, message)
    for commit in plan.snapshot.later:
        rewrite(commit)
    return rewritten


def _orig_updates(
    context: Context,
    plan: SubmitPlan,
    rewritten: Mapping[str, str],
    pushed: Mapping[str, str | None] | None = None,
) -> list[Update | None]:
    """For each step, the push of `orig` that it needs."""
    objects, tips = context.repo.objects, {**plan.snapshot.branches, **(pushed or {})}

    def essence(sha: str) -> object:
        commit = objects.commit(sha)
        parents = [objects.commit(parent) for parent in commit.parents]
        return [(each.tree, each.message, each.author) for each in (commit, *parents)]

    updates: list[Update | None] = []
    for step in plan.steps:
        slot, local = step.placed.slot, step.placed.entry.commit.sha
        if not slot or not step.placed.is_submitted:
            updates.append(None)
            continue
        old, new = tips.get(slot.orig), rewritten.get(local, local)
        # Another clone's copy of the same commit has another id, which is no reason to push.
        has_news = any(updates) or (step.placed.updates and not pushed)
        is_current = old == new or (old and not has_news and essence(old) == essence(new))
        updates.append(None if is_current else Update(slot.orig, old, new))
    return updates


def _push(
    home: Home, plan: SubmitPlan, updates: Sequence[Update], registration: Registration
) -> None:
    context, transport = home.context, home.transport
    verify = plan.options.verify and bool(updates)
    if verify and context.repo.has_hook("pre-ghstack"):
        base, top = (
            f"{context.transport.name}/{plan.snapshot.trunk}",
            plan.steps[-1].placed.entry.commit,
        )
        if not context.repo.run_hook("pre-ghstack", base, top.sha):
            raise Refused(
                "the pre-ghstack hook refused the stack",
                hint="Nothing was pushed. Fix what it reports, or skip it with `--no-verify`.",
            )
    transport.upload_large_files(updates, hook=verify)
    is_first_write = not (plan.parkings or registration.outdated)
    if verify and not is_first_write:
        transport.rehearse(updates)
    registration.dissolve()
    if plan.parkings:
        context.progress.step("Parking pull requests that the push would merge")
        transport.push([parking.copy for parking in plan.parkings])
        context.forge.edit_pulls([PullEdit(p.pull, base=p.copy.branch) for p in plan.parkings])
    for step in plan.steps:
        entry = step.placed.entry
        if entry.pull and step.placed.updates:
            seen = context.memory.seen.pull(entry.pull.number)
            seen.unconfirmed = [*seen.unconfirmed, entry.commit.tree]
    context.memory.save()
    context.progress.step("Pushing")
    transport.push(updates, hook=verify and is_first_write)


def _open(home: Home, plan: SubmitPlan) -> list[PullRequest]:
    """Every step's pull request."""
    context = home.context
    new = [
        NewPull(home.qualified(s.placed.branch), s.placed.target, s.title, s.body, s.draft)
        for s in plan.steps
        if not s.placed.entry.pull
    ]
    if new:
        context.progress.step("Opening pull requests")
    opened = iter(context.forge.create_pulls(new) if new else ())
    return [step.placed.entry.pull or next(opened) for step in plan.steps]


def _ask_for_reviews(context: Context, plan: SubmitPlan, pulls: Sequence[PullRequest]) -> None:
    for step, pull in zip(plan.steps, pulls, strict=True):
        if step.labels:
            context.forge.add_labels(pull.number, step.labels)
        if step.reviewers:
            context.forge.request_reviews(pull, step.reviewers)


def _follow(
    context: Context, plan: SubmitPlan, pulls: Sequence[PullRequest], rewritten: Mapping[str, str]
) -> None:
    if rewritten:
        context.repo.follow(rewritten, "submit")
    for step, pull in zip(plan.steps, pulls, strict=True):
        seen = context.memory.seen.pull(pull.number)
        seen.head, seen.trunk = pull.head, plan.snapshot.trunk
        seen.related = sorted({*seen.related, *(other.number for other in pulls)} - {pull.number})
        if step.placed.is_submitted:
            seen.unconfirmed = []
    _remember_texts(context, plan, pulls, only_new=True)


def _remember_texts(
    context: Context, plan: SubmitPlan, pulls: Sequence[PullRequest], *, only_new: bool = False
) -> None:
    for step, pull in zip(plan.steps, pulls, strict=True):
        entry = step.placed.entry
        if step.placed.is_ours and not step.diverged and not (only_new and entry.pull):
            context.memory.seen.pull(pull.number).text = commit_text(entry.commit)
    context.memory.save()


def _finish(
    home: Home,
    edits: Sequence[PullEdit],
    heads: Mapping[int, str],
    origs: Sequence[Update | None],
) -> None:
    """Write the tables and the final bases while the linked commits go to `orig`."""
    context = home.context
    with ThreadPoolExecutor(1) as pool:
        pushing = pool.submit(home.transport.push, list(filter(None, origs)))
        # Paired with the head that it still shows, a new base could merge a pull request.
        moving = [edit.pull.number for edit in edits if edit.base]
        reading.await_heads(context, {number: heads[number] for number in moving})
        if edits:
            context.progress.step("Updating pull requests")
            context.forge.edit_pulls(edits)
        pushing.result()
