"""What trunk's files foretell: a policy that will not load, and CI that will not start."""

from collections.abc import Iterator, Mapping

from stacktool.commands.doctor.findings import Finding, failure
from stacktool.commands.doctor.settings_files import examine_settings
from stacktool.errors import StacktoolError
from stacktool.git.repository import Repository
from stacktool.policy.files import file_text
from stacktool.policy.verdicts import counted, listing
from stacktool.policy.workflow_triggers import WORKFLOWS_PATH, Trigger, parse_triggers
from stacktool.stack.pulls import View
from stacktool.stack.slots import Slot, branch_name_for
from stacktool.workspace.settings import Settings

Workflows = Mapping[str, Mapping[str, Trigger]]
"""The triggers in each file, by event."""


def examine_files(
    repo: Repository, settings: Settings, view: View | None, *, in_fork: bool
) -> Iterator[Finding]:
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

    workflows = {}
    for path in repo.objects.files_in(tip, WORKFLOWS_PATH):
        try:
            if path.endswith((".yml", ".yaml")):
                text = file_text(repo.objects.file(tip, path) or b"")
                workflows[path.rpartition("/")[2]] = parse_triggers(text, path)
        except StacktoolError as error:
            yield failure("workflows", error, "warning")
    slot = Slot(policy.submit.branch_prefix, branch_name_for(view.viewer) if view else "you", 1)
    is_isolated = (settings.layout or policy.submit.layout) == "isolated"
    # A fork's pull requests all target trunk, and its branches are not in this repository.
    filters = () if in_fork else _filters(workflows, slot, trunk, is_isolated)
    findings = [*filters, *_queue(workflows, view)]
    fine = f"no branch filter in the way in {counted(len(workflows), 'file')}"
    yield from findings or [Finding("workflows", "ok", fine if workflows else "none on trunk")]


def _filters(
    workflows: Workflows, slot: Slot, trunk: str | None, is_isolated: bool
) -> Iterator[Finding]:
    target, role = (slot.base, "base") if is_isolated else (slot.head, "head")
    filtered = [
        name
        for name, triggers in workflows.items()
        for event in ("pull_request", "pull_request_target")
        if (trigger := triggers.get(event))
        and (not trunk or trigger.starts_for(trunk))
        and not trigger.starts_for(target)
    ]
    if filtered:
        which = "any change of an isolated stack" if is_isolated else "changes above the bottom"
        yield Finding(
            "workflows",
            "warning",
            f"a branch filter keeps {listing(list(dict.fromkeys(filtered)))} "
            f"from running for {which}",
            f'Let the pull request filter accept "{slot.prefix}/*/*/{role}".',
        )
    eager = [
        name
        for name, triggers in workflows.items()
        if "push" in triggers and triggers["push"].starts_for(slot.orig)
    ]
    if eager:
        yield Finding(
            "workflows",
            "warning",
            f"{listing(eager)} will run on a push to each of a change's branches",
            f'Limit the push filter to trunk, or let it ignore "{slot.prefix}/**".',
        )


def _queue(workflows: Workflows, view: View | None) -> Iterator[Finding]:
    if not (view and view.rules.queue and view.rules.checks and workflows):
        return
    branch = f"gh-readonly-queue/{view.trunk}/pr-1"
    if not any(
        "merge_group" in triggers or ("push" in triggers and triggers["push"].starts_for(branch))
        for triggers in workflows.values()
    ):
        yield Finding(
            "workflows",
            "warning",
            "no workflow runs in the merge queue, which waits for the required checks",
            "Add `merge_group` to the events of the workflows that report them.",
        )
