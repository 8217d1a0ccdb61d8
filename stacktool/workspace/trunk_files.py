"""The team's settings, read from one trunk commit so that no change can rewrite its own rules."""

from stacktool.git.repository import Repository
from stacktool.policy.codeowners import CODEOWNERS_PATHS, CodeOwners
from stacktool.policy.config import POLICY_PATH, Policy, parse_policy
from stacktool.policy.files import file_text
from stacktool.workspace.context import Context


def read_policy(context: Context, trunk_tip: str) -> Policy:
    return parse_policy(read_file(context, trunk_tip, POLICY_PATH))


def read_code_owners(repo: Repository, trunk_tip: str) -> CodeOwners | None:
    for path in CODEOWNERS_PATHS:
        if (data := repo.objects.file(trunk_tip, path)) is not None:
            return CodeOwners(file_text(data), path)
    return None


def read_file(context: Context, commit: str, path: str) -> str | None:
    data = context.repo.objects.file(commit, path)
    return None if data is None else file_text(data)
