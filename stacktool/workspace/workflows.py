"""The CI workflows that a commit holds."""

import re
from contextlib import suppress
from functools import lru_cache

from stacktool.errors import UsageError
from stacktool.git.objects import Objects
from stacktool.policy.files import file_text
from stacktool.policy.workflow_triggers import Workflow, parse_workflow
from stacktool.stack.pulls import Project

_JOBS = re.compile(r"^jobs:", re.MULTILINE)


def workflow_files(objects: Objects, commit: str, project: Project) -> dict[str, str]:
    """Return the blob id of each CI workflow file in a commit, by path."""
    for folder in project.workflow_folders:
        blobs = objects.files_in(commit, folder)
        if found := {path: id_ for path, id_ in blobs.items() if path.endswith((".yml", ".yaml"))}:
            return found
    return {}


def read_workflow(objects: Objects, path: str, blob: str) -> Workflow | None:
    """Read a workflow's name and triggers. Return None for a broken file, which starts no job."""
    return _name_and_triggers(file_text(objects.read(blob, "blob") or b""), path)


@lru_cache(maxsize=1024)
def _name_and_triggers(text: str, path: str) -> Workflow | None:
    """Parse a workflow file, first without its jobs, which are most of it and slow to parse.

    None if it is not a valid workflow.
    """
    for part in (_JOBS.split(text, maxsplit=1)[0], text):
        with suppress(UsageError):
            return parse_workflow(part, path)
    return None
