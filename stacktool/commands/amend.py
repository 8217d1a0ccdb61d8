"""`amend`: fold the staged edits into one commit of the stack, or reword it."""

from stacktool.errors import Refused, UsageError
from stacktool.read.naming import find_change
from stacktool.read.offline import read_offline_stack
from stacktool.rewrite.building import restacked
from stacktool.rewrite.engine import Engine
from stacktool.stack.descriptions import Text
from stacktool.stack.rewording import reworded
from stacktool.stack.rewrites import RewriteResult, in_place
from stacktool.values import replace


def amend(engine: Engine, name: str, message: str | None) -> RewriteResult:
    objects, start = engine.repo.objects, engine.start()
    stack = read_offline_stack(engine.repo, engine.memory, start)
    change = find_change(engine.repo, stack, name)
    commit = change.commit
    step, *above = (restacked(objects, c) for c in stack.local[stack.local.index(change) :])
    edits = objects.tree(start.commit), engine.worktree.staged_tree()
    is_staged, notes = edits[0] != edits[1], []
    if message is not None:
        step = replace(
            step, action="reworded", message=reworded(commit, _text(message)), is_utf8=True
        )
        notes = ["The staged edits stay staged: `-m` only rewords."] if is_staged else []
    elif is_staged:
        step = replace(step, action="amended", patches=(*step.patches, edits))
    else:
        raise Refused(
            "nothing is staged",
            hint="`git add` your edits first, or pass `-m` to reword the commit.",
        )
    plan = in_place("amend", start, commit.parents[0], [step, *above])
    return engine.run(
        replace(plan, staged=edits[1] if message is None else None, notes=tuple(notes))
    )


def _text(message: str) -> Text:
    title, _, description = message.replace("\r\n", "\n").strip().partition("\n")
    if not title:
        raise UsageError("the message is empty", hint="Give `-m` at least a title.")
    return Text(title.strip(), description.strip("\n"))
