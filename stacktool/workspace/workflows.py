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
    """By path, the blob of each."""
    for folder in project.workflow_folders:
        blobs = objects.files_in(commit, folder)
        if found := {path: id_ for path, id_ in blobs.items() if path.endswith((".yml", ".yaml"))}:
            return found
    return {}


def read_workflow(objects: Objects, path: str, blob: str) -> Workflow | None:
    """None for a file that cannot be read, which starts no job either."""
    return _name_and_triggers(file_text(objects.read(blob, "blob") or b""), path)


@lru_cache(maxsize=1024)
def _name_and_triggers(text: str, path: str) -> Workflow | None:
    """The jobs are most of a file, and slow to parse. What is needed usually stands above them."""
    for part in (_JOBS.split(text, maxsplit=1)[0], text):
        with suppress(UsageError):
            return parse_workflow(part, path)
    return None
