"""`doctor`: check the set-up, and predict trouble.

It opens by hand what `open_context` opens at once, so that one failure hides as little as it can:
without a token there are still the clone, and trunk's files as they were last fetched.
"""

import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from stacktool.commands.doctor.bot_secret import examine_secret
from stacktool.commands.doctor.findings import DoctorResult, Finding, failure
from stacktool.commands.doctor.reads import examine_reads
from stacktool.commands.doctor.settings_files import examine_owners
from stacktool.commands.doctor.trunk_files import examine_files
from stacktool.commands.doctor.trunk_rules import examine_rules
from stacktool.errors import StacktoolError, UsageError
from stacktool.forge.connect import Connection
from stacktool.forge.protocol import Query
from stacktool.forge.tokens import NoToken
from stacktool.git.repository import Repository
from stacktool.git.runner import Git
from stacktool.git.transport import Transport
from stacktool.policy.files import nearest
from stacktool.policy.verdicts import counted
from stacktool.progress import Progress
from stacktool.stack.commits import readable
from stacktool.stack.pulls import Project, View, can_write
from stacktool.values import replace
from stacktool.workspace.context import reach
from stacktool.workspace.memory import Memory
from stacktool.workspace.settings import GIT_SETTINGS, Settings, read_settings

_OLDEST_GIT = (2, 38)


def doctor(directory: Path, progress: Progress) -> DoctorResult:
    """Run every check. If one finds a problem, raise an error that carries the findings."""
    result = DoctorResult(tuple(_examine(directory, progress)))
    if problems := sum(finding.level == "problem" for finding in result.findings):
        error = UsageError(
            f"found {counted(problems, 'problem')}",
            hint="Do what each one says, and run `stacktool doctor` again.",
        )
        error.result = result
        raise error
    return result


def _examine(directory: Path, progress: Progress) -> Iterator[Finding]:
    """Yield the findings of all checks, skipping those that an earlier failure rules out."""
    try:
        yield _git(Git(directory, progress).version())
    except StacktoolError as error:
        yield failure("git", error)
        return
    try:
        repo = Repository(directory, progress)
    except StacktoolError as error:
        yield failure("clone", error)
        return
    with closing(repo), ExitStack() as resources:
        yield _identity(repo)
        try:
            memory = Memory(repo.state_dir, "")
        except StacktoolError as error:
            yield failure("clone", error)
            return
        yield from _frontend(repo, memory)
        yield from _unknown_settings(repo.config)
        try:
            settings = read_settings(repo.config)
        except StacktoolError as error:
            yield failure("settings", error)
            settings = Settings(remote=repo.config.get("stacktool.remote") or "origin")
        view, in_fork = yield from _examine_forge(repo, settings, progress, resources)
        yield from examine_files(repo, settings, view, in_fork=in_fork)
        if view and view.trunk_tip:
            yield from examine_rules(repo, view)
        else:
            yield Finding("merging", "skipped", "trunk's rules could not be read")


def _git(version: str) -> Finding:
    """Report whether this version of git is new enough."""
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        oldest = ".".join(map(str, _OLDEST_GIT))
        return Finding("git", "problem", f"{version} is too old", f"Install git {oldest} or newer.")
    return Finding("git", "ok", version)


def _identity(repo: Repository) -> Finding:
    """Report the name and address that git commits with, or why it has none."""
    try:
        me = repo.objects.me
    except StacktoolError as error:
        return failure("identity", error)
    return Finding("identity", "ok", readable(f"{me.name} <{me.email}>"))


def _unknown_settings(config: Iterable[str]) -> Iterator[Finding]:
    """Warn of each `stacktool.*` key in git config that nothing reads, such as a mistyped one."""
    known = {key.lower().removeprefix("stacktool."): key for key in GIT_SETTINGS}
    for key in config:
        section, _, name = key.partition(".")
        if section == "stacktool" and name not in known:
            guess = nearest(name, known)
            remedy = f"Did you mean {known[guess]}?" if guess else "Remove it from your git config."
            yield Finding("settings", "warning", f"{readable(key)} is not a setting", remedy)


def _frontend(repo: Repository, memory: Memory) -> Iterator[Finding]:
    """Report on the settings of the program that manages the clone, if it has any that matter."""
    prefix = next((seen.branch_prefix for seen in memory.repositories.values()), "gh")
    if check := repo.frontend.check_setup(prefix):
        yield Finding("jujutsu", "warning" if check.remedy else "ok", check.text, check.remedy)


def _examine_forge(
    repo: Repository, settings: Settings, progress: Progress, resources: ExitStack
) -> Generator[Finding, None, tuple[View | None, bool]]:
    """Yield findings on the remote, the token, access and trunk.

    Return what was read from the forge, and whether the user's branches are pushed to a fork. It
    also tries a fetch of trunk, and checks the bot's secret and the code owners.
    """
    try:
        connection, transport = reach(repo, settings.remote, progress, resources)
    except StacktoolError as error:
        yield failure("token" if isinstance(error, NoToken) else "remote", error)
        return None, False
    yield Finding("remote", "ok", f"{settings.remote} is {connection.remote.web_url}")
    view = yield from _examine_access(connection, settings, progress)
    if not view:
        return None, False
    target: Project | None = view.project
    if settings.push_remote not in (None, settings.remote):
        target = yield from _examine_fork(repo, settings.push_remote or "", progress, resources)
    if target:
        yield _permission(target)
    if view.trunk_tip:
        yield _fetch(transport, view.trunk, view.trunk_tip)
        yield from examine_reads(repo, connection.forge, view, view.trunk_tip)
        yield from examine_secret(repo, connection.forge, view, view.trunk_tip)
    else:
        remedy = "Push it, or name another with `git config stacktool.trunk BRANCH`."
        lack = f"branch {view.trunk}" if view.trunk else "branches"
        yield Finding("trunk", "problem", f"{view.project.name} has no {lack}", remedy)
    yield from examine_owners(repo, connection.forge, view)
    return view, not target or target.name != view.project.name


def _examine_fork(
    repo: Repository, remote: str, progress: Progress, resources: ExitStack
) -> Generator[Finding, None, Project | None]:
    """Yield whether the push remote can be reached, and return its repository if so."""
    try:
        connection, transport = reach(repo, remote, progress, resources)
        project = connection.forge.read(Query()).project
        transport.tips([f"refs/heads/{project.default_branch}"])
    except StacktoolError as error:
        finding = failure("remote", error)
        remedy = "Run `git config stacktool.pushRemote NAME` with a remote that is your fork."
        yield replace(finding, text=f"stacktool.pushRemote: {finding.text}", remedy=remedy)
        return None
    yield Finding("remote", "ok", f"branches are pushed to {remote}, {connection.remote.web_url}")
    return project


def _permission(project: Project) -> Finding:
    """Report whether the user has write access to the repository."""
    if can_write(project.permission):
        text = f"{project.permission} access to {project.name}, unless the token allows less"
        return Finding("access", "ok", text)
    remedy = "Ask a maintainer for it, or name your fork with `git config stacktool.pushRemote`."
    return Finding("access", "problem", f"no write access to {project.name}", remedy)


def _examine_access(
    connection: Connection, settings: Settings, progress: Progress
) -> Generator[Finding, None, View | None]:
    """Yield whether the forge accepts the token, and return what was read with it."""
    progress.step(f"Asking {connection.remote.authority}")
    source = f"from {connection.token.source}"
    try:
        query = Query(trunk=settings.trunk, template=True, verdicts=True, bypass=True)
        view = connection.forge.read(query)
    except StacktoolError as error:
        yield Finding("token", "skipped", f"{source}, and not confirmed")
        yield failure("access", error)
        return None
    project = view.project
    yield Finding("token", "ok", f"{view.viewer}'s, {source}")
    if project.name.casefold() != connection.remote.full_name.casefold():
        remedy = f"Point the remote at {project.url} with `git remote set-url`."
        yield Finding("remote", "warning", f"the repository is now called {project.name}", remedy)
    return view


def _fetch(transport: Transport, trunk: str, tip: str) -> Finding:
    """Report whether git can fetch trunk. git has its own address, keys and certificates, so it can
    fail where the API works.
    """
    try:
        transport.tips([f"refs/heads/{trunk}"])
        transport.fetch([], {trunk: tip})
    except StacktoolError as error:
        return failure("fetch", error)
    return Finding("fetch", "ok", f"git can read {transport.name}/{trunk}")
