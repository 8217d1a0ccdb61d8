"""`bot init`: the bot's policy and workflows, and the steps that only a person can take."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import yaml

from stacktool.bot.starter_files import (
    IDLE_RUNS,
    RELAY_NAME,
    RELAY_PATH,
    STARTER_RELAY,
    STARTER_TIMER,
    TIMER_PATH,
    WORKFLOW_PATH,
    starter_policy,
    starter_workflow,
)
from stacktool.errors import StacktoolError, UsageError
from stacktool.forge.connect import anonymous_status, identify_forge
from stacktool.forge.protocol import Query
from stacktool.forge.remote import Remote
from stacktool.git.repository import Repository
from stacktool.git.transport import remote_url
from stacktool.policy.bot_secret import (
    ENVIRONMENT,
    NO_ENVIRONMENTS,
    SECRET,
    SOURCE_VARIABLE,
    WEBHOOK_SECRET,
    limiting_commands,
    storing_command,
)
from stacktool.policy.config import POLICY_PATH, Policy, parse_policy
from stacktool.policy.files import file_text
from stacktool.progress import Progress
from stacktool.stack.pulls import View
from stacktool.values import Value
from stacktool.workspace.context import open_context
from stacktool.workspace.settings import read_settings

_SOURCE = re.compile(r"(git\+)?https://[\w.~:/@%+=#?&-]+", re.ASCII)
_COST = (
    f"In a private repository the bot spends about {IDLE_RUNS} minutes of Actions a month when "
    "idle, one more for each command, review, label and CI run, and six for each hour in which a "
    "request waits. The Free plan has 2,000."
)
_SERVER_COST = "The bot runs on a machine of your own, and spends no minutes of Actions."


class InitOptions(Value, frozen=True):
    source: str | None = None
    batch: bool = False
    force: bool = False


class StarterFile(Value, frozen=True):
    """One of the files of `bot init`, and what was done about it."""

    path: str
    action: Literal["written", "planned", "kept"]


class InitResult(Value, frozen=True):
    """The outcome of `bot init`. The field names are those of `--json`."""

    files: tuple[StarterFile, ...]
    steps: tuple[str, ...]
    warnings: tuple[str, ...]
    cost: str


class _Setup(Value, frozen=True):
    """What it takes to run the bot in one way: on Actions, or as a server."""

    workflows: dict[str, str]
    """The text of each workflow, by its path."""
    steps: tuple[str, ...]
    warnings: tuple[str, ...]
    cost: str


def init(directory: Path, options: InitOptions, progress: Progress, *, dry_run: bool) -> InitResult:
    """Write the bot's files into the clone, and list the steps left for a person.

    A forge that cannot host the bot gets only the policy, and the steps to run a server. An
    existing policy is never replaced, and an existing workflow only with `force`.
    """
    with closing(Repository(directory, progress)) as repo:
        if not repo.has_working_tree:
            raise UsageError("this repository has no working tree", hint="Run it in a clone.")
        root, remote = repo.root, _remote(repo, progress)
    text = _text_at(root, POLICY_PATH)
    text = starter_policy(batch=options.batch) if text is None else text
    policy, warnings = parse_policy(text), []
    if policy.land.approvals_cover != "same-patch":
        warnings.append(
            'An approval outlives a push. Set `approvals_cover = "same-patch"` under [land].'
        )
    try:
        view, has_environments = _read_forge(directory, progress)
    except StacktoolError as error:
        trunk, has_environments = "TRUNK", True
        warnings.append(
            f"Trunk's rules were not checked: {error.message}. "
            f"Where a step says {trunk}, put the default branch's name."
        )
    else:
        trunk = view.project.default_branch or "main"
        warnings += _rule_warnings(view, policy)
    if remote and not remote.can_host_bot:
        setup = _as_server(root, remote, options, policy)
    else:
        warnings += [] if options.source is None else _check_source(options.source, progress)
        warnings += ["The forge is not known, so these files are for GitHub."] * (not remote)
        setup = _on_actions(root, options, policy, trunk, has_environments=has_environments)
    warnings += setup.warnings
    files = []
    for path, wanted in {POLICY_PATH: text, **setup.workflows}.items():
        present = _text_at(root, path)
        differs = present != wanted
        if present is not None and not (differs and options.force):
            files.append(StarterFile(path, "kept"))
            warnings += [f"{path} differs from the starter. `--force` replaces it."] * differs
            continue
        if not dry_run:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(wanted, encoding="utf-8", newline="\n")
        files.append(StarterFile(path, "planned" if dry_run else "written"))
    if options.batch and policy.bot.queue != "batch":
        warnings.append(f'Set `queue = "batch"` under [bot] in {POLICY_PATH}, which was kept.')
    return InitResult(tuple(files), setup.steps, tuple(warnings), setup.cost)


def _text_at(root: Path, path: str) -> str | None:
    """Return the text of a file in the working tree, or None if there is no such file."""
    return file_text((root / path).read_bytes()) if (root / path).exists() else None


def _remote(repo: Repository, progress: Progress) -> Remote | None:
    """Return the clone's repository on its forge, or None if the forge cannot be told."""
    try:
        url = remote_url(repo, read_settings(repo.config).remote)
        return identify_forge(url, repo.config, progress, repo.state_dir)[1]
    except StacktoolError:
        return None


def _on_actions(
    root: Path, options: InitOptions, policy: Policy, trunk: str, *, has_environments: bool
) -> _Setup:
    """Return the workflows that run the bot on GitHub Actions, with their steps and warnings."""
    ci_workflows, warnings = list(_ci_workflows(root)), []
    if not has_environments:
        warnings.append(
            f"The token is not safe on Actions: {NO_ENVIRONMENTS}. Give its account no other "
            "access, or run the bot on a machine of your own."
        )
    if not ci_workflows:
        warnings.append(
            "No CI workflow was found. Name yours under `workflow_run`, if you add one."
        )
    workflow = starter_workflow(options.source, ci_workflows, policy.bot)
    workflows = {WORKFLOW_PATH: workflow, RELAY_PATH: STARTER_RELAY, TIMER_PATH: STARTER_TIMER}
    steps = _actions_steps(options, policy, trunk, has_environments=has_environments)
    return _Setup(workflows, tuple(steps), tuple(warnings), _COST)


def _as_server(root: Path, remote: Remote, options: InitOptions, policy: Policy) -> _Setup:
    """Return the steps to run the bot as a server with a token. Refuses a `--source`."""
    if options.source is not None:
        raise UsageError(
            f"--source is for GitHub's workflows, and the bot gets none on {remote.authority}",
            hint="Leave it out.",
        )
    steps = (
        f"Give the bot's own account write access. {remote.login_hint}",
        'On a machine that the forge can reach, run `pip install ".[bot]"` in a clone of '
        f"stacktool, and set {WEBHOOK_SECRET} to a long random text.",
        f"There, start `stacktool bot serve --repo {remote.web_url}`, behind a proxy that passes "
        "on /webhook to its port, 8080.",
        f"At {remote.web_url}/settings/hooks, add a webhook to https://YOUR-HOST/webhook, with "
        "that secret, the content type application/json, and all events. If that host has a "
        "private address, an administrator must add it to ALLOWED_HOST_LIST under [webhook].",
        *_last_steps(policy),
    )
    stale = (path for path in (WORKFLOW_PATH, RELAY_PATH, TIMER_PATH) if (root / path).exists())
    warnings = tuple(f"{path} is for GitHub, and does not work here. Delete it." for path in stale)
    return _Setup({}, steps, warnings, _SERVER_COST)


def _read_forge(directory: Path, progress: Progress) -> tuple[View, bool]:
    """Read trunk's rules, and whether the repository can have Actions environments."""
    with open_context(directory, progress, lock=False) as context:
        view, secrets = context.forge.read(Query(verdicts=True, bypass=True)), context.forge.secrets
        return view, secrets is not None and secrets.has_environments()


def _check_source(source: str, progress: Progress) -> list[str]:
    """Refuse a `--source` that the job could not install. Return a warning if that is unknown."""
    hint = "Give a public git+https://HOST/OWNER/stacktool@COMMIT, or the https URL of a wheel."
    # A bare name would install whatever somebody has published under it, next to the token.
    if not _SOURCE.fullmatch(source) or ":" in urlsplit(source).netloc.rpartition("@")[0]:
        raise UsageError(
            "--source must be an https URL without a password: the job has no SSH key, and a "
            "package's name could be anyone's",
            hint=hint,
        )
    url = urlsplit(source.removeprefix("git+"))._replace(fragment="")
    if source.startswith("git+"):
        repository = url.path.partition("@")[0].rstrip("/")
        url = url._replace(path=f"{repository}/info/refs", query="service=git-upload-pack")
    progress.step(f"Asking {url.hostname}")
    status = anonymous_status(url.geturl(), progress)
    if status in (401, 403, 404, 410):
        raise UsageError(
            f"the job could not fetch {source}",
            details=[f"It has no credentials for that, and without them the answer is {status}."],
            hint=hint,
        )
    is_unsure = status is None or status >= 400
    return [f"{url.hostname} did not answer, so check that the job can fetch --source."] * is_unsure


def _ci_workflows(root: Path) -> Iterator[str]:
    """Yield the names of the workflows for a pull request, a push or a merge group."""
    for path in sorted((root / ".github" / "workflows").glob("*.y*ml")):
        try:
            # This loader leaves the key `on` as text, where YAML 1.1 would read it as true.
            workflow = yaml.load(file_text(path.read_bytes()), yaml.BaseLoader)
        except (OSError, yaml.YAMLError, RecursionError):
            continue
        events = workflow.get("on", ()) if isinstance(workflow, dict) else ()
        events = [events] if isinstance(events, str) else events
        is_ci = any(event in ("pull_request", "push", "merge_group") for event in events)
        if is_ci and (name := workflow.get("name")) != RELAY_NAME:
            yield name if name and isinstance(name, str) else path.relative_to(root).as_posix()


def _actions_steps(
    options: InitOptions, policy: Policy, trunk: str, *, has_environments: bool
) -> Iterator[str]:
    """Yield the instructions for what a person must set up on GitHub, such as the token."""
    yield (
        "Give the bot's own account write access, and make it a classic token "
        "with the scopes repo, workflow and read:org. GITHUB_TOKEN will not do: what it pushes "
        "starts no CI."
    )
    if has_environments:
        create, limit = limiting_commands(ENVIRONMENT, trunk)
        yield f"As an admin, create the environment that will hold it: `{create}`."
        yield f"Let only {trunk} use that environment: `{limit}`."
        yield (
            f"Store the token there: `{storing_command(ENVIRONMENT)}`. Delete any repository or "
            "organisation secret of that name, since every branch can read those."
        )
    else:
        yield f"Store it: `gh secret set {SECRET}`."
    if not options.source:
        # Any writer can set a repository's variable, and so choose what runs beside the token.
        place = f" --env {ENVIRONMENT}" if has_environments else ""
        yield (
            f"Say where stacktool is installed from: `gh variable set {SOURCE_VARIABLE}{place} "
            "--body git+https://HOST/OWNER/stacktool@COMMIT`."
        )
    yield from _last_steps(policy)
    if has_environments:
        yield "Run `stacktool doctor`, which says whether another branch can still read the token."


def _last_steps(policy: Policy) -> Iterator[str]:
    """Yield the instructions that hold wherever the bot runs: for CI, branch rules and a test."""
    if policy.bot.queue == "batch":
        yield "Have CI run on a push to `stacktool/queue/**`, and let the bot push to trunk."
    yield "Let the bot push and force-push to `stacktool/**` and `gh/**`, if a rule covers them."
    yield f"Merge these files, and comment `@{policy.bot.name} help` on a pull request."


def _rule_warnings(view: View, policy: Policy) -> Iterator[str]:
    """Yield a warning for each of trunk's rules that would get in the way of the bot's queue."""
    rules, is_batch = view.rules, policy.bot.queue == "batch"
    if is_batch and not (rules.checks or policy.land.required_checks):
        yield "No check is required, and the batch queue needs one. Name it in `required_checks`."
    if rules.restricted or (is_batch and (rules.pull_request or rules.queue)):
        yield _bypass_warning(view, is_batch)
    if is_batch and rules.signatures:
        yield f"{view.trunk} requires signatures, so git must be set to sign where the bot runs."
    if not is_batch and rules.dismiss_stale:
        yield (
            f"{view.trunk} dismisses stale approvals, so each upper change of a stack will need "
            "a new one at its turn. `same-patch` protects as well without that."
        )


def _bypass_warning(view: View, is_batch: bool) -> str:
    """Return the warning that the bot must be allowed to bypass trunk's rules.

    The forge says only whether the present user may bypass them, and that need not be the bot.
    """
    act = "push" if is_batch else "merge"
    if view.bypass.may_push if is_batch else view.bypass.may_merge:
        return (
            f"{view.viewer} may bypass the rules of {view.trunk} to {act}. "
            "If the bot has another account, let that bypass them too."
        )
    return f"The rules of {view.trunk} forbid a {act}. Add the bot to their bypass list."
