"""Tries each kind of read that the commands make, so that none is first denied in a landing."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from stacktool import clock
from stacktool.commands.doctor.findings import Finding, failure
from stacktool.errors import Denied, StacktoolError, UsageError
from stacktool.forge.guarded import Forge
from stacktool.forge.protocol import Query
from stacktool.git.repository import Repository
from stacktool.policy.files import file_text
from stacktool.policy.merge_rules import MERGE_RULES_PATH, parse_merge_rules
from stacktool.stack.pulls import View
from stacktool.workspace.trunk_files import read_code_owners

_FINE = "no read was denied. Writes are not tried, and only a classic token lists what it has"


def examine_reads(repo: Repository, forge: Forge, view: View, tip: str) -> Iterator[Finding]:
    """Try each kind of read on the forge, and yield a finding for each lacking permission."""

    def foresee() -> None:
        findings.extend(failure("permissions", lack, "warning") for lack in forge.probe(tip))

    reads: list[Callable[[], object]] = [
        partial(forge.commit_checks, tip),
        partial(forge.past.former_tips, view.trunk, clock.now()),
        *(partial(forge.team_members, team) for team in _teams(repo, tip)),
    ]
    if number := view.project.newest_pull:
        reads += [partial(read, number) for read in (forge.comments, forge.reviews)]
        reads += [partial(forge.past.of_pull, number), partial(_read_pull, forge, view, number)]
    findings: list[Finding] = []
    for read in (*reads, foresee):
        try:
            read()
        except StacktoolError as error:
            findings.append(failure("permissions", error))
    # One remedy is said once, with the first thing that it mends.
    first = {finding.remedy: finding for finding in reversed(findings)}
    yield from [*first.values()][::-1] or [Finding("permissions", "ok", _FINE)]


def _read_pull(forge: Forge, view: View, number: int) -> None:
    """Read a pull request with its checks, and raise `Denied` if the token cannot see them."""
    query = Query(trunk=view.trunk, pulls=frozenset({number}), verdicts=True)
    pull = forge.read(query).pulls.get(number)
    if pull and pull.hidden_checks:
        raise Denied(f"the checks of #{number} are hidden", hint=pull.hidden_checks)


def _teams(repo: Repository, tip: str) -> list[str]:
    """Return the teams that CODEOWNERS and the merge rules name in the commit `tip`."""
    if repo.objects.missing([tip]):
        return []
    owners = read_code_owners(repo, tip)
    names = [*owners.names] if owners else []
    # A file that does not load has a finding of its own.
    with suppress(UsageError):
        rules = parse_merge_rules(file_text(repo.objects.file(tip, MERGE_RULES_PATH) or b""))
        names += [approver.name for rule in rules for approver in rule.approvers]
    return sorted({name.removeprefix("@") for name in names if "/" in name})
