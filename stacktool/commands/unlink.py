"""`unlink`: give commits a new identity, so that the next submit opens new pull requests."""

from collections.abc import Sequence
from secrets import token_hex

from stacktool.read.naming import find_change
from stacktool.read.offline import never_on_trunk, read_offline_stack
from stacktool.rewrite.building import restacked
from stacktool.rewrite.editor import Editor
from stacktool.stack.links import unlinked
from stacktool.stack.rewrites import RewriteResult, in_place
from stacktool.values import replace


def unlink(editor: Editor, names: Sequence[str]) -> RewriteResult:
    """Remove the pull request links from the named commits, by default from the whole stack."""
    start = editor.start()
    stack = read_offline_stack(editor.repo, editor.memory, start)
    chosen = [find_change(editor.repo, stack, name) for name in names]
    # Unlinking a commit that trunk has lost proposes it anew, which takes naming it.
    chosen = chosen or never_on_trunk(editor.repo, editor.memory, stack)
    steps = []
    for change in stack.local:
        step = restacked(editor.repo.objects, change)
        # Lacking trailers is not enough: such a commit would adopt the slot that it matches.
        if change in chosen and (change.link.numbers or not change.link.unlinked):
            message = unlinked(change.commit.message, token_hex(8))
            step = replace(step, action="unlinked", message=message)
        steps.append(step)
    kept = {step.number for step in steps if step.action != "unlinked"}
    freed = dict.fromkeys(f"#{s.number}" for s in steps if s.number and s.number not in kept)
    note = f"The remote keeps {', '.join(freed)}. `stacktool abandon PR` closes one."
    plan = in_place("unlink", start, stack.merge_base, steps)
    return editor.run(replace(plan, notes=(note,) if freed else ()))
