"""Finds the workflow jobs that get the bot's token, and words the commands that keep it safe."""

import re
import shlex
from collections.abc import Iterator

from stacktool.policy.files import tidy
from stacktool.values import Value

SECRET = "STACKTOOL_TOKEN"
WEBHOOK_SECRET = "STACKTOOL_WEBHOOK_SECRET"
SOURCE_VARIABLE = "STACKTOOL_SOURCE"
ENVIRONMENT = "stacktool"
NO_ENVIRONMENTS = (
    f"this repository's plan or host has no environments, so whoever can push a branch can read "
    f"{SECRET}, and act as the bot in every repository that its token reaches"
)


class TokenJob(Value, frozen=True):
    """A job of GitHub Actions that is given the bot's token."""

    path: str
    environment: str | None
    installs_from_variable: bool


def jobs_with_token(text: str, path: str) -> Iterator[TokenJob]:
    """Yield a workflow's jobs that are given the bot's token, and none for bad YAML."""
    import yaml

    try:
        root = yaml.load(tidy(text), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return
    jobs = root.get("jobs") if isinstance(root, dict) else None
    for job in jobs.values() if isinstance(jobs, dict) else ():
        # Unlike `str`, this writes an alias once, however often the file repeats it.
        visible = yaml.dump([root.get("env"), job])
        if isinstance(job, dict) and _mentions(visible, "secrets", SECRET):
            environment = job.get("environment")
            name = environment.get("name") if isinstance(environment, dict) else environment
            name = name if name and isinstance(name, str) else None
            yield TokenJob(path, name, _mentions(visible, "vars", SOURCE_VARIABLE))


def _mentions(text: str, context: str, name: str) -> bool:
    """Tell whether a workflow refers to a name in a context, as in `secrets.NAME`."""
    return re.search(rf"(?i)\b{context}(\.|\['+){name}\b", text) is not None


def limiting_commands(environment: str, trunk: str) -> tuple[str, str]:
    """Return the `gh` commands that create an environment if need be, and let only trunk use it."""
    path = f"repos/{{owner}}/{{repo}}/environments/{environment}"
    protected = "deployment_branch_policy[protected_branches]=false"
    custom = "deployment_branch_policy[custom_branch_policies]=true"
    return (
        shlex.join(["gh", "api", "-X", "PUT", path, "-F", protected, "-F", custom]),
        shlex.join(["gh", "api", f"{path}/deployment-branch-policies", "-f", f"name={trunk}"]),
    )


def storing_command(environment: str) -> str:
    """Return the `gh` command that stores the bot's token as a secret of an environment."""
    return shlex.join(["gh", "secret", "set", SECRET, "--env", environment])
