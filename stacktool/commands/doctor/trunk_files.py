"""Checks trunk's files for a policy that will not load, and for CI that will not start."""

from collections.abc import Iterator, Sequence

from stacktool.commands.doctor.findings import Finding, failure
from stacktool.commands.doctor.lanes import examine_lanes
from stacktool.commands.doctor.settings_files import examine_settings
from stacktool.errors import StacktoolError
from stacktool.git.repository import Repository
from stacktool.policy.config import Policy
from stacktool.policy.files import file_text
from stacktool.policy.verdicts import counted, listing
from stacktool.policy.workflow_triggers import PULL_EVENTS, WORKFLOWS_PATH, Workflow, parse_workflow
from stacktool.stack.pulls import TrunkRules, View
from stacktool.stack.slots import Slot, branch_name_for
from stacktool.workspace.bot_state import QUEUE_PREFIX, folder_for
from stacktool.workspace.settings import Settings


def examine_files(
    repo: Repository, settings: Settings, view: View | None, *, in_fork: bool
) -> Iterator[Finding]:
    """Yield findings on the settings files and the workflows in this clone's copy of trunk."""
    trunk = (view and view.trunk) or settings.trunk
    tip = view.trunk_tip if view else None
    if not tip or repo.objects.missing([tip]):
        tip = repo.resolve(f"refs/remotes/{settings.remote}/{trunk or 'HEAD'}")
    if not tip:
        yield Finding("policy", "skipped", "this clone has no copy of trunk")
        yield Finding("workflows", "skipped", "this clone has no copy of trunk")
        return

    policy, findings = examine_settings(repo, tip, view)
    yield from findings
    yield from examine_lanes(repo, tip, policy, view.rules if view else TrunkRules())

    workflows = []
    for path in repo.objects.files_in(tip, WORKFLOWS_PATH):
        try:
            if path.endswith((".yml", ".yaml")):
                text = file_text(repo.objects.file(tip, path) or b"")
                workflows.append(parse_workflow(text, path))
        except StacktoolError as error:
            yield failure("workflows", error, "warning")
    slot = Slot(policy.submit.branch_prefix, branch_name_for(view.viewer) if view else "you", 1)
    is_isolated = (settings.layout or policy.submit.layout) == "isolated"
    # A fork's pull requests all target trunk, and its branches are not in this repository.
    filters = () if in_fork else _filters(workflows, slot, trunk, is_isolated)
    findings = [*filters, *_queue(workflows, view), *_batches(workflows, policy)]
    fine = f"no filter blocks stacks in {counted(len(workflows), 'file')}"
    yield from findings or [Finding("workflows", "ok", fine if workflows else "none on trunk")]


def _filters(
    workflows: Sequence[Workflow], slot: Slot, trunk: str | None, is_isolated: bool
) -> Iterator[Finding]:
    """Warn of branch filters that keep CI from a stack, or run it on each of its branches."""
    target, role = (slot.base, "base") if is_isolated else (slot.head, "head")
    filtered = [
        workflow.file
        for workflow in workflows
        if any(
            (not trunk or trigger.starts_for(trunk)) and not trigger.starts_for(target)
            for trigger in filter(None, map(workflow.triggers.get, PULL_EVENTS))
        )
    ]
    if filtered:
        which = "any change of an isolated stack" if is_isolated else "changes above the bottom"
        yield Finding(
            "workflows",
            "warning",
            f"a branch filter keeps {listing(filtered)} from running for {which}",
            f'Let the pull request filter accept "{slot.prefix}/*/*/{role}".',
        )
    if eager := [workflow.file for workflow in _on_push_to(workflows, slot.orig)]:
        yield Finding(
            "workflows",
            "warning",
            f"{listing(eager)} will run on a push to each of a change's branches",
            f'Limit the push filter to trunk, or let it ignore "{slot.prefix}/**".',
        )


def _queue(workflows: Sequence[Workflow], view: View | None) -> Iterator[Finding]:
    """Warn if trunk's merge queue requires checks, and no workflow runs in the queue."""
    if not (view and view.rules.queue and view.rules.checks and workflows):
        return
    has_event = any("merge_group" in workflow.triggers for workflow in workflows)
    if not (has_event or _on_push_to(workflows, f"gh-readonly-queue/{view.trunk}/pr-1")):
        yield Finding(
            "workflows",
            "warning",
            "no workflow runs in the merge queue, which waits for the required checks",
            "Add `merge_group` to the events of the workflows that report them.",
        )


def _batches(workflows: Sequence[Workflow], policy: Policy) -> Iterator[Finding]:
    """Warn if the bot lands in batches, and no workflow is sure to run for a batch.

    A repository with no workflow for pull requests is passed over: the bot's own test nothing.
    """
    if policy.bot.queue != "batch" or not any(workflow.on_revisions for workflow in workflows):
        return
    running = _on_push_to(workflows, f"{QUEUE_PREFIX}1-0000000")
    branches = (f"{QUEUE_PREFIX}{folder_for([lane])}1-0000000" for lane in policy.bot.lanes)
    if not (running and all(_on_push_to(workflows, branch) for branch in branches)):
        yield Finding(
            "workflows",
            "warning",
            "no workflow runs for the bot's batches, which wait for the required checks",
            f'Let the push filter of those that report them accept "{QUEUE_PREFIX}**".',
        )
    elif not any(workflow.triggers["push"].paths.is_open for workflow in running):
        yield Finding(
            "workflows",
            "warning",
            f"a path filter in {listing([workflow.file for workflow in running])} leaves a batch "
            "without its checks, unless it changes one of those paths",
            "Take the filter off the `push` event, and let jobs skip what they do not need.",
        )


def _on_push_to(workflows: Sequence[Workflow], branch: str) -> list[Workflow]:
    """Return the workflows that a push to `branch` starts."""
    pushed = (workflow for workflow in workflows if "push" in workflow.triggers)
    return [workflow for workflow in pushed if workflow.triggers["push"].starts_for(branch)]
