"""From the forge's changes to local commits, for `checkout`, `cherry-pick` and `pull`.

A commit's patch is its head's, against the recorded base. `orig` can be stale, and anyone who can
push can replace it unseen, so it gives only the message and the author.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from stacktool.git.diffs import merge_lines
from stacktool.read.fork_work import remember_fork_work
from stacktool.read.templates import template_of
from stacktool.stack.commits import Commit
from stacktool.stack.credits import credits_in, credits_of, with_credits
from stacktool.stack.descriptions import Text, commit_text, pull_text, same_words
from stacktool.stack.links import read_link, with_link, without_link
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.rewording import as_message, pull_words, reworded
from stacktool.stack.rewrites import Patch, Rewrite, Step
from stacktool.values import replace
from stacktool.workspace.context import Context

_OUTDATED = 5


@dataclass(slots=True)
class FromPulls:
    """Makes rewrite steps from pull requests, and gathers the texts and notes that go with them."""

    context: Context
    stack: Stack
    texts: dict[int, Text] = field(default_factory=dict)
    shown: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def plan(self, plan: Rewrite) -> Rewrite:
        """Return `plan` with the gathered texts and notes.

        It also records the pull requests higher in the stack that the plan leaves out.
        """
        for number in {c.number for c in self.stack.rest} - {step.number for step in plan.steps}:
            self.context.memory.decided[number].left_out = True
        return replace(
            plan,
            trunk=self.stack.trunk,
            repository=self.context.memory.repository,
            texts=self.texts,
            shown=self.shown,
            notes=tuple(self.notes),
        )

    def patch(self, change: Submitted) -> Patch:
        """Return the patch that a pull request shows, as two trees."""
        return self.stack.graph.tree(change.base), self.stack.graph.tree(change.head)

    def added(self, change: Submitted) -> Step:
        """Return the step that makes a new local commit from a pull request."""
        if change.base_problem:
            self.notes.append(f"#{change.number} cannot land as it is. {change.base_problem}")
        source = change.orig or change.revisions[0].commit
        step = Step(source.sha, (self.patch(change),), "added", change.number, is_local=False)
        if not change.orig:
            web = self._web_text(change)
            message = as_message(Text(web.title, with_credits(web.description, credits_of(change))))
            source = replace(source, message=message, encoding=None)
            step = replace(step, is_utf8=True)
        elif self._names_another(source, change):
            source = replace(source, message=without_link(source.message))
        return self.worded(step, source, change, commit_text(source))

    def worded(self, step: Step, commit: Commit, change: Submitted, last: Text | None) -> Step:
        """Return `step` with the pull request's title and description merged into the message.

        `last` is the text that this clone last submitted or pulled. The trailers name the present
        head. It also records the head as shown, and the text as pulled, and remembers a fork's work
        and the outdated texts.
        """
        self.shown[change.pull.url] = change.head
        remember_fork_work(self.context, change)
        local, web = commit_text(commit), self._web_text(change)
        theirs = commit_text(change.orig) if change.orig else None
        if not last and theirs == local:
            last = local
        # The author's own spacing, and `cc` line, outlive the trip through the description.
        if theirs and theirs.title == web.title and same_words(theirs.description, web.description):
            web = Text(web.title, with_credits(theirs.description, credits_in(web.description)))
        pulled = pull_words(last, local, web, partial(merge_lines, self.context.repo))
        if pulled.last:
            self.texts[change.number] = pulled.last
            seen = self.context.memory.seen.pull(change.number)
            earlier = dict.fromkeys([*seen.outdated, seen.text, last])
            seen.outdated = [text for text in earlier if text and text != pulled.last][-_OUTDATED:]
        if pulled.diverged:
            self.notes.append(
                f"#{change.number} has another title or description than its commit. Each keeps "
                f"its own. Run `stacktool submit -u`, or `stacktool amend {change.number} -m TEXT`."
            )
        message = commit.message
        if pulled.text != local:
            message = reworded(commit, pulled.text)
            action = "reworded" if step.action == "rebased" else step.action
            step = replace(step, action=action, is_utf8=True)
        tree, number_of = self.patch(change)[1], self.context.number_of(self.stack.view)
        return replace(step, message=with_link(message, change.pull.url, tree, number_of))

    def merge_base(self, changes: Iterable[Submitted], *at_least: str) -> str:
        """The oldest trunk commit that a stack of these can be submitted from."""
        stack, history = self.stack, self.context.repo.history
        merge_bases = [*at_least]
        for change in changes:
            if not change.landed:
                merge_bases.append(
                    stack.graph.merge_base_with_trunk(change.head) or stack.trunk_tip
                )
            elif change.landed == change.pull.head_sha and not stack.graph.on_trunk(change.head):
                merge_bases.append(stack.trunk_tip)
            else:
                merge_bases.append(change.landed or stack.trunk_tip)
        newest, *others = dict.fromkeys(merge_bases)
        for merge_base in others:
            if history.is_ancestor(newest, merge_base):
                newest = merge_base
            elif not history.is_ancestor(merge_base, newest):
                return stack.trunk_tip
        return newest

    def _web_text(self, change: Submitted) -> Text:
        """Return a pull request's title and description as a commit message would have them."""
        text = pull_text(change.pull, template_of(self.context.repo, self.stack, change))
        title, _, description = as_message(text).partition("\n")
        return Text(title.strip(), description.strip("\n"))

    def _names_another(self, commit: Commit, change: Submitted) -> bool:
        """Return whether a commit's trailers name any pull request but that of `change`."""
        numbers = read_link(commit.text, self.context.number_of(self.stack.view)).numbers
        return numbers not in ((), (change.number,))
