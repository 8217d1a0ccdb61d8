"""What branches are used for: their protection, and the pull requests from and into them."""

from collections.abc import Collection
from functools import partial
from itertools import islice

import msgspec

from stacktool.forge.gitea import pulls
from stacktool.forge.gitea.api import Api
from stacktool.forge.gitea.replies import Pull, Repository
from stacktool.forge.http import steps
from stacktool.stack.branches import BranchUse
from stacktool.stack.slots import Slot


class _Branch(msgspec.Struct):
    protected: bool


def branch_uses(api: Api, names: Collection[str]) -> dict[str, BranchUse]:
    repository = api.pacer.retry(lambda: api.find("", Repository, f"read {api.name}"))
    live = api.pacer.retry(lambda: list(pulls.all_open(api)))
    uses: dict[str, BranchUse] = {}

    def read(name: str) -> None:
        branch = api.find(f"branches/{steps(name)}", _Branch, f"read the rules of {name}")
        is_protected = bool(branch and branch.protected)
        uses[name] = BranchUse(
            is_default=bool(repository and repository.default_branch == name),
            is_protected=is_protected,
            limits_pushes=is_protected,
            pulls_from=tuple(pull.number for pull in live if pull.source == name),
            pulls_into=tuple(pull.number for pull in live if pull.base.label == name),
            has_taken_merges=not Slot.of(name) and _has_taken_merges(api, name),
        )

    api.together(partial(read, name) for name in names)
    return uses


def _has_taken_merges(api: Api, branch: str) -> bool:
    """Forgejo and older Giteas ignore the filter, and then the latest ones have to do."""
    closed = api.items("pulls", Pull, "read the pull requests", state="closed", base_branch=branch)
    latest = islice(closed, pulls.MAX_CLOSED)
    return any(pull.merged and pull.base.label == branch for pull in latest)
