"""The chores' calls, over the connection and the pacing of the main client."""

from collections.abc import Callable, Collection, Sequence

from stacktool.errors import StacktoolError
from stacktool.forge.chores_protocol import Survey, Timeline
from stacktool.forge.github.chores import bodies, evidence, survey, timelines
from stacktool.forge.github.reader import Reader
from stacktool.forge.http import segment
from stacktool.forge.pacing import Setback
from stacktool.policy.triage import Evidence
from stacktool.stack.pulls import Check, PullRequest


class GitHubChores:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._api = reader.api

    def survey(
        self,
        *,
        since: float | None,
        pulls: Collection[int],
        commits: Collection[str],
        files: Sequence[str],
    ) -> Survey:
        return survey.survey(self._reader, since, pulls, commits, files)

    def timelines(self, numbers: Collection[int]) -> dict[int, Timeline]:
        return timelines.timelines(self._reader, numbers)

    def evidence(self, commits: Collection[str]) -> dict[int, Evidence]:
        return evidence.evidence(self._reader, commits)

    def remove_label(self, number: int, label: str) -> None:
        self._write("DELETE", f"issues/{number}/labels/{segment(label)}", f"unlabel #{number}")

    def rewrite_body(self, pull: PullRequest, rewrite: Callable[[str], str]) -> None:
        bodies.rewrite_body(self._reader, pull, rewrite)

    def rerun(self, checks: Sequence[Check]) -> None:
        first, *others = checks
        job, run = f"jobs/{first.run_id}/rerun", f"runs/{first.workflow_run_id}/rerun-failed-jobs"
        path = f"/repos/{self._reader.name}/actions/{run if others else job}"
        try:
            # Sent again after a lost reply, it could run the job a third time.
            response = self._api.rest("POST", path)
        except Setback as setback:
            raise StacktoolError(f"{first.name} may not have been run again: {setback}") from None
        if response.status >= 300:
            raise self._api.error(response, f"run {first.name} again")

    def set_status(self, sha: str, name: str, description: str) -> None:
        status = {"state": "success", "context": name, "description": description}
        self._write("POST", f"statuses/{segment(sha)}", f"set a status on {sha}", status)

    def _write(self, method: str, path: str, action: str, body: object = None) -> None:
        response = self._api.call(method, f"/repos/{self._reader.name}/{path}", body)
        is_gone = method == "DELETE" and response.status == 404
        if response.status >= 300 and not is_gone:
            raise self._api.error(response, action)
