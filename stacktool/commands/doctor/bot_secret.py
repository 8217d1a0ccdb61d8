"""Checks that no branch but trunk can read the token that the bot uses on Actions.

A workflow file is only as trusted as its branch. So the token is safe only in an environment that
is limited to the default branch, which is the one that the bot's job runs on.
"""

from collections.abc import Iterator

from stacktool.commands.doctor.findings import Finding, Level
from stacktool.errors import StacktoolError
from stacktool.forge.guarded import Forge
from stacktool.forge.protocol import Environment, Secrets
from stacktool.git.repository import Repository
from stacktool.policy.bot_secret import (
    NO_ENVIRONMENTS,
    SECRET,
    SOURCE_VARIABLE,
    TokenJob,
    jobs_with_token,
    storing_command,
)
from stacktool.policy.files import file_text
from stacktool.policy.verdicts import listing
from stacktool.policy.workflow_triggers import WORKFLOWS_PATH
from stacktool.stack.pulls import View

_FOLDERS = (WORKFLOWS_PATH, ".gitea/workflows", ".forgejo/workflows")
_RENEW = "Then replace the token, since it may have been read."


def examine_secret(repo: Repository, forge: Forge, view: View, tip: str) -> Iterator[Finding]:
    """Yield findings on who can read the bot's secret, if a workflow on trunk uses it.

    It yields nothing if the clone lacks `tip`.
    """
    if repo.objects.missing([tip]):
        return
    paths = (path for folder in _FOLDERS for path in repo.objects.files_in(tip, folder))
    jobs = [
        job
        for path in paths
        if path.endswith((".yml", ".yaml"))
        for job in jobs_with_token(file_text(repo.objects.file(tip, path) or b""), path)
    ]
    try:
        if jobs:
            yield from _examine(forge.secrets, jobs, view.project.default_branch)
    except StacktoolError as error:
        yield _unknown(f"whether other branches can read {SECRET}", error.message)


def _examine(secrets: Secrets | None, jobs: list[TokenJob], trunk: str) -> list[Finding]:
    """Return a finding for each way in which the secret is exposed, or one that all is well."""
    if not (secrets and secrets.has_environments()):
        remedy = "Run `stacktool bot run` on a machine of your own, and delete the secret."
        return [_finding("warning", NO_ENVIRONMENTS, remedy)]
    findings = [*_shared_copies(secrets)]
    for job in jobs:
        findings += _examine_job(secrets, job, trunk)
    fine = _finding("ok", f"only jobs on {trunk} can read {SECRET}")
    return list(dict.fromkeys(findings)) or [fine]


def _shared_copies(secrets: Secrets) -> Iterator[Finding]:
    """Warn if the bot's token is also a repository secret or an organisation secret."""
    for kind, names, flag in (
        ("a repository", secrets.of_repository(), ""),
        ("an organisation", secrets.of_organisation(), " --org NAME"),
    ):
        if names is None:
            yield _unknown(f"whether {SECRET} is {kind} secret, which every branch can read")
        elif SECRET in names:
            yield _finding(
                "warning",
                f"{SECRET} is {kind} secret, so a workflow on any branch can read it",
                "Store it in the bot's environment, as `stacktool bot init` describes, and run "
                f"`gh secret delete {SECRET}{flag}`. {_RENEW}",
            )


def _examine_job(secrets: Secrets, job: TokenJob, trunk: str) -> Iterator[Finding]:
    """Yield what is wrong with the environment from which a job gets the bot's token."""
    name = job.environment
    if name is None:
        yield _finding(
            "warning",
            f"{job.path} uses {SECRET} outside an environment, so it needs a secret that is open "
            "to every branch",
            "Run `stacktool bot init --force`, and take the steps that it prints.",
        )
        return
    if "${{" in name:
        yield _unknown(f"which environment {job.path} uses", "an expression names it")
        return
    environment = secrets.environment(name)
    if environment is None:
        yield _unknown(f"which branches can use the environment {name}")
        return
    yield from _branch_limit(environment, name, trunk)
    if environment.secrets is None:
        yield _unknown(f"whether the environment {name} holds {SECRET}")
    elif SECRET not in environment.secrets:
        text = f"the environment {name} does not hold {SECRET}"
        yield _finding("warning", text, f"Run `{storing_command(name)}`.")
    if job.installs_from_variable and environment.variables is None:
        yield _unknown(f"whether the environment {name} sets {SOURCE_VARIABLE}")
    elif job.installs_from_variable and SOURCE_VARIABLE not in (environment.variables or ()):
        yield _finding(
            "warning",
            f"the environment {name} does not set {SOURCE_VARIABLE}, so any writer can choose "
            "what is installed beside the token, with a repository variable",
            f"Run `gh variable set {SOURCE_VARIABLE} --env {name}`.",
        )


def _branch_limit(environment: Environment, name: str, trunk: str) -> Iterator[Finding]:
    """Warn unless trunk, and only trunk, can use the environment."""
    others = [f"the branch {one}" for one in environment.branches if one != trunk]
    others += [f"the tag {one}" for one in environment.tags]
    if environment.admits == "all":
        who = "every branch can"
    elif environment.admits == "protected":
        who = "every protected branch, or every branch if none is protected, can"
    elif others:
        who = f"{listing(others)} can"
    elif trunk not in environment.branches:
        who = f"{trunk} cannot"
    else:
        return
    remedy = (
        f"In the repository's Settings, under Environments, create or open {name}. "
        f'Choose "Selected branches and tags", and list only the branch {trunk}.'
    )
    text = f"{who} use the environment {name}"
    if not environment.exists:
        text = f"the environment {name} does not exist, and a job creates it open to every branch"
    yield _finding("warning", text, remedy)


def _unknown(question: str, reason: str = "this token may not look") -> Finding:
    """Return a finding that says that `question` could not be answered, and why."""
    remedy = "Ask an admin of the repository to check, or to run `stacktool doctor`."
    return _finding("skipped", f"unknown {question}: {reason}", remedy)


def _finding(level: Level, text: str, remedy: str = "") -> Finding:
    return Finding("secret", level, text, remedy)
