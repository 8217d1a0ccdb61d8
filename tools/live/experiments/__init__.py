"""What the client assumes of GitHub and no public source confirms, each with its experiment.

An experiment is a public function of these modules. Its docstring is the assumption.
"""

import inspect
from collections.abc import Callable
from functools import partial

from tools.live.experiments import actions, landing, reviewing, rules, submitting
from tools.live.repository import Repository
from tools.live.verdicts import Needs, Trial

_FOR_ANY_FORGE = (submitting.reordering,)


def _run(experiment: Callable[[Repository], str | None], repo: Repository) -> str | None:
    if not repo.is_github and experiment not in _FOR_ANY_FORGE:
        raise Needs("GitHub")
    return experiment(repo)


TRIALS = [
    Trial(f"assumption/{name.replace('_', '-')}", inspect.getdoc(one) or "", partial(_run, one))
    for module in (rules, submitting, reviewing, landing, actions)
    for name, one in vars(module).items()
    if inspect.isfunction(one) and one.__module__ == module.__name__ and name[0] != "_"
]
