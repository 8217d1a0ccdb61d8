"""`unlink`: give commits a new identity, so that the next submit opens new pull requests."""

from collections.abc import Sequence
from secrets import token_hex

from stacktool.read.offline import (
    find_commit,
    never_on_trunk,
    number_in,
    number_of,
    read_offline_stack,
)
from stacktool.rewrite.building import restacked
from stacktool.rewrite.engine import Engine
from stacktool.stack.commits import Commit
from stacktool.stack.links import read_link, unlinked
from stacktool.stack.rewrites import RewriteResult, in_place
from stacktool.values import replace


def unlink(engine: Engine, names: Sequence[str]) -> RewriteResult:
    start = engine.start()
    stack = read_offline_stack(engine.repo, engine.memory, start)
    chosen = [find_commit(engine.repo, stack, name) for name in names]
    # Unlinking a commit that trunk has lost proposes it anew, which takes naming it.
    chosen = chosen or never_on_trunk(engine.repo, engine.memory, stack)
    steps = []
    for commit in stack:
        step = restacked(engine.repo.objects, commit, number_of(commit))
        if commit in chosen and not _is_unlinked(commit):
            step = replace(step, action="unlinked", message=unlinked(commit.message, token_hex(8)))
        steps.append(step)
    kept = {step.number for step in steps if step.action != "unlinked"}
    freed = dict.fromkeys(f"#{s.number}" for s in steps if s.number and s.number not in kept)
    note = f"The remote keeps {', '.join(freed)}. `stacktool abandon PR` closes one."
    plan = in_place("unlink", start, stack[0].parents[0], steps)
    return engine.run(replace(plan, notes=(note,) if freed else ()))


def _is_unlinked(commit: Commit) -> bool:
    """Lacking trailers is not enough: such a commit would adopt the slot that it matches."""
    link = read_link(commit.text, number_in)
    return bool(link.unlinked and not link.numbers)
