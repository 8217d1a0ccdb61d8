"""`absorb`: send each staged hunk to the commit that last touched its lines.

The new top commit is the old one with those hunks, so the index and the files stay as they are,
and what was not absorbed is still staged.
"""

from collections.abc import Sequence

from stacktool.errors import Refused
from stacktool.git.diffs import commit_patch, staged_patch
from stacktool.git.file_writer import unresolved
from stacktool.git.repository import Repository
from stacktool.read.offline import read_offline_stack
from stacktool.rewrite.building import restacked
from stacktool.rewrite.git_editor import GitEditor
from stacktool.stack.absorbing import Absorbed, WhyStaged, absorb_file
from stacktool.stack.model import Stack
from stacktool.stack.rewrites import RewriteResult, Step, in_place
from stacktool.values import Value, asdict, replace


class StagedHunk(Value, frozen=True):
    path: str
    line: int | None
    commits: tuple[str, ...]
    """The commits that last touched the hunk's lines, by the ids that they had before."""
    reason: WhyStaged | None
    """Why it stays staged. None if it was absorbed."""


class AbsorbResult(RewriteResult, frozen=True):
    hunks: tuple[StagedHunk, ...] = ()


def absorb(editor: GitEditor, *, every: bool = False) -> AbsorbResult:
    """Amend each commit with the staged hunks whose lines it touched last.

    With `every`, unstaged edits to tracked files are absorbed too.
    """
    repo, start = editor.repo, editor.start()
    stack = read_offline_stack(editor.repo, editor.memory, start)
    # Where the user stands on a lower change, those above it only follow.
    count = [commit.sha for commit in stack.commits].index(start.head) + 1
    above, stack = stack.local[count:], Stack(stack.local[:count])
    tree, unstaged = editor.edits(every=True) if every else ("", None)
    staged = commit_patch(repo, start.head, tree) if every else staged_patch(repo, start.head)
    if not staged:
        raise Refused("nothing is staged", hint="`git add` your edits first.")
    if unmerged := [patch.path for patch in staged if patch.status == "U"]:
        raise unresolved(unmerged)
    editor.progress.step("Tracing the staged lines")
    patches = [commit_patch(repo, commit.parents[0], commit.sha) for commit in stack.commits]
    files = [
        absorb_file(patch, patches, lambda blob: repo.objects.read(blob, "blob") or b"")
        for patch in staged
    ]
    steps = _steps(repo, stack, files)
    plan = in_place(
        "absorb", start, stack.merge_base, [*steps, *(restacked(repo.objects, c) for c in above)]
    )
    is_taking = any(step.action == "amended" for step in steps)
    done = editor.edit(
        replace(plan, staged=steps[-1].patches[0][1], unstaged=unstaged if is_taking else None)
    )
    hunks = tuple(
        StagedHunk(v.path, v.line, tuple(stack.local[at].commit.sha for at in v.commits), v.reason)
        for file in files
        for v in file.verdicts
    )
    return AbsorbResult(**asdict(done), hunks=hunks)


def _steps(repo: Repository, stack: Stack, files: Sequence[Absorbed]) -> list[Step]:
    """Return a rewrite step for each commit, whose tree has the absorbed hunks."""
    targets = {v.commits[0] for file in files for v in file.verdicts if not v.reason}
    steps, below = [], repo.objects.tree(stack.merge_base)
    for at, change in enumerate(stack.local):
        edits = dict(file.files[at] for file in files if at in file.files)
        tree = repo.objects.trees.with_files(change.commit.tree, edits)
        step = Step(change.commit.sha, ((below, tree),), number=change.link.number)
        steps.append(replace(step, action="amended") if at in targets else step)
        below = tree
    return steps
