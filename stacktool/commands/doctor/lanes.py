"""Checks that the batch queue's lanes take effect, and cover the repository."""

from collections.abc import Iterator, Sequence

from stacktool.commands.doctor.findings import Finding
from stacktool.git.repository import Repository
from stacktool.policy.config import POLICY_PATH, Policy
from stacktool.policy.lanes import Lanes
from stacktool.policy.verdicts import counted, listing
from stacktool.stack.pulls import TrunkRules
from stacktool.workspace.trunk_files import RULE_FILES

_MAX_FOLDERS = 20


def examine_lanes(
    repo: Repository, tip: str, policy: Policy, rules: TrunkRules
) -> Iterator[Finding]:
    """Yield findings on the lanes of trunk's policy, if it has any, by the files at `tip`."""
    lanes = Lanes(policy, rules, RULE_FILES)
    if not lanes.named:
        return
    if policy.bot.queue != "batch":
        remedy = f'Set `queue = "batch"` under [bot] in {POLICY_PATH}.'
        yield Finding("lanes", "warning", "only the batch queue has lanes", remedy)
    elif lanes.why_merged:
        text = f"every change is in all lanes, since {lanes.why_merged}"
        remedy = f"Change that, or take the lanes out of {POLICY_PATH}."
        yield Finding("lanes", "warning", text, remedy)
    else:
        findings = [*_coverage(lanes, repo.objects.all_paths(tip)), *_runners(policy)]
        fine = f"no folder is outside the {counted(len(lanes.named), 'lane')}"
        yield from findings or [Finding("lanes", "ok", fine)]


def _coverage(lanes: Lanes, paths: Sequence[str]) -> Iterator[Finding]:
    """Warn of top folders with files that are in no lane, and of lanes that have no file.

    The folder of the policy is passed over, since a change there is meant to be in all lanes.
    """
    covering = {path: lanes.covering(path) for path in paths}
    folders: dict[str, set[bool]] = {}
    for path in (path for path in paths if "/" in path):
        folders.setdefault(path.partition("/")[0], set()).add(bool(covering[path]))
    folders.pop(POLICY_PATH.partition("/")[0], None)
    if bare := [f"{'part of ' * any(f)}{name}/" for name, f in folders.items() if not all(f)]:
        which = listing(bare, "or", _MAX_FOLDERS)
        yield Finding(
            "lanes",
            "warning",
            f"no lane covers {which}, so a change there is in all lanes",
            "Unless every check depends on it, add it to the `paths` of a lane.",
        )
    used = frozenset().union(*covering.values())
    for name in (name for name in lanes.named if name not in used):
        remedy = 'Look at its `paths`. A whole folder is written as "docs/**".'
        yield Finding("lanes", "warning", f"the lane {name} has no file on trunk", remedy)


def _runners(policy: Policy) -> Iterator[Finding]:
    """Warn if the lanes have to take turns with a single CI run."""
    if policy.bot.parallel == 1:
        remedy = f"Raise `parallel` under [bot] in {POLICY_PATH}."
        yield Finding("lanes", "warning", "with `parallel = 1`, the lanes take turns", remedy)
