"""What the view shows, and the edits that have piled up. It holds no lock, and moves nothing."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from stacktool.cli.ui.reviews import Reviews
from stacktool.commands.reshape import begin_editing, plan_of
from stacktool.errors import Refused, StacktoolError
from stacktool.git import heads
from stacktool.progress import Silent
from stacktool.read.branches import read_branches
from stacktool.rewrite.cost import cost_of
from stacktool.rewrite.edit_list import EditList
from stacktool.rewrite.editors import git_only, open_editor
from stacktool.rewrite.git_editor import GitEditor
from stacktool.stack.rewrites import Cost, RewriteResult
from stacktool.workspace.memory import Memory


class ViewState:
    """The stacks that `ui` shows, its selection, and the edits that wait to be applied."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.selected: str | None = None
        """The key of the selected row."""
        self.index: int | None = None
        """The selected row's index, for when a rewrite has given it another key."""
        self._resources = ExitStack()
        self._load()
        self.reviews = Reviews(directory)

    def close(self) -> None:
        self._resources.close()

    def reload(self) -> None:
        """Forget the waiting edits, and read the stacks and the reviews again."""
        self._load()
        if not self.reviews.is_reading:
            self.reviews = Reviews(self.directory)

    def _load(self) -> None:
        """Open the clone without its lock, read its stacks, and start an empty list of edits."""
        self.close()
        opening = open_editor(self.directory, Silent(), "ui", dry_run=True)
        editor = git_only(self._resources.enter_context(opening), "ui")
        self.repo, self.here = editor.repo, heads.place(editor.repo)
        self.branch = self.here.branch or "HEAD"
        tips = {**self.repo.branches(), self.branch: self.here.commit}
        self.stacks = read_branches(self.repo, editor.memory, tips, own=self.branch).stacks
        self.message = ""
        self._history: list[EditList] = []
        self.obstacle: StacktoolError | None = None
        """Why nothing can be edited."""
        try:
            self._history.append(begin_editing(editor)[0])
        except StacktoolError as error:
            self.obstacle = error
            self.complain(error)

    def complain(self, error: StacktoolError) -> None:
        """Make an error the message of the status bar."""
        details = f" ({', '.join(error.details[:3])})" if error.details else ""
        self.message = f"{error.sentence[:-1]}{details}. {error.hint}"

    @property
    def editing(self) -> EditList | None:
        """The current branch's stack with the waiting edits, or None if it cannot be edited."""
        return self._history[-1] if self._history else None

    @property
    def edit_count(self) -> int:
        return len(self._history[1:])

    def memory(self) -> Memory:
        """Read the clone's memory afresh, since reading the reviews adds approvals to it."""
        return Memory(self.repo.state_dir, "")

    def cost(self) -> Cost:
        """Return the conflicts, lost approvals and CI runs that the waiting edits would cause."""
        if not self.edit_count:
            return Cost()
        return cost_of(self.repo.objects, self.memory(), self._history[-1].plan("ui"))

    def editable(self, change: str | None) -> EditList:
        """Return the edit list if `change` can be edited in it, and otherwise raise the reason."""
        if self.editing and change in self.editing.live:
            return self.editing
        if self.editing and any(step.source == change for step in self.editing.steps):
            raise Refused("that change is taken out", hint="Press u to step back.")
        if self.obstacle and self.stacks.get(self.branch) and self.stacks[self.branch].local:
            raise self.obstacle
        raise Refused("that change is not in this branch", hint="Press Enter to go there.")

    def edit(self, change: str, how: Callable[[EditList], object]) -> None:
        """Make an edit to a copy of the edit list, and add that to the waiting edits."""
        before = self.editable(change)
        how(after := before.copy())
        if after.steps != before.steps:
            self._history.append(after)

    def step_back(self) -> None:
        """Take back the last waiting edit."""
        if not self.edit_count:
            raise Refused(
                "no edit is waiting", hint="`stacktool undo` takes back what has been applied."
            )
        self._history.pop()

    def apply(self, editor: GitEditor) -> RewriteResult:
        """Rewrite the branch with the waiting edits, unless it has moved since it was read."""
        editing = self._history[-1]
        hint = "Nothing was changed. Press R to start again from what it has now."
        editor.check_unmoved(editing.start, hint=hint)
        return editor.edit(plan_of(editor.memory, editing, "ui"))
