"""Edits of a stack's shape, which pile up as one plan. Nothing moves until the editor runs it."""

import re
from collections.abc import Mapping, Sequence

from stacktool.errors import Refused
from stacktool.git.objects import Conflict, Objects
from stacktool.rewrite.building import draft_of, restacked
from stacktool.stack.commits import Commit
from stacktool.stack.credits import credits_in, with_credits
from stacktool.stack.descriptions import Text
from stacktool.stack.links import link_url, split_off
from stacktool.stack.model import Stack
from stacktool.stack.rewording import as_message, joined, reworded, typed_text
from stacktool.stack.rewrites import (
    Destination,
    Patch,
    PendingClose,
    Position,
    Rewrite,
    RewriteCommand,
    Step,
    in_place,
)
from stacktool.values import Value, field, replace
from stacktool.workspace.memory import Memory

_FIXUP = re.compile(r"(fixup|squash|amend)! (?:(?:fixup|squash|amend)! )*(.+)")


class EditList(Value):
    """A stack's commits as a list of steps, which the user's edits change one after another.

    A change is named by its step's `source`, the id of its old commit, which no edit alters.
    """

    objects: Objects
    start: Position
    onto: str
    steps: list[Step]
    """A step for each change, bottom first, including dropped and folded ones."""
    earlier: Mapping[str, PendingClose]
    """The drops and folds of earlier commands that no submit has carried out yet, by URL."""
    endings: dict[str, PendingClose] = field(default_factory=dict)

    @classmethod
    def of(cls, objects: Objects, start: Position, stack: Stack, memory: Memory) -> "EditList":
        """Return the list that leaves a stack as it is."""
        steps = [restacked(objects, change) for change in stack.local]
        return cls(objects, start, stack.merge_base, steps, memory.endings_on(start.branch))

    @property
    def live(self) -> list[str]:
        """The changes that have not been dropped, folded or sent away, bottom first."""
        return [step.source for step in self.steps if step.patches and not step.to]

    def copy(self) -> "EditList":
        return replace(self, steps=[*self.steps], endings={**self.endings})

    def plan(self, command: RewriteCommand) -> Rewrite:
        """Return the plan that carries out the edits so far."""
        plan = in_place(command, self.start, self.onto, self.steps)
        closing = (f"#{s.number}" for s in self.steps if self._url(s.source) in self.endings)
        notes = tuple(f"The next `stacktool submit` closes {name}." for name in closing)
        return replace(plan, endings=self.endings, notes=notes)

    def step(self, change: str) -> Step:
        return self.steps[self._index(change)]

    def draft(self, change: str) -> Commit:
        """Return a change's commit, with the message that it is to have."""
        return draft_of(self.objects, self.step(change))

    def patch(self, change: str) -> Patch:
        """Return all that a change does, folds included, as one patch on its own base.

        Refuses if its parts conflict there.
        """
        (base, tree), *more = self.step(change).patches
        for old, new in more:
            merged = self.objects.merge(old, tree, new)
            if isinstance(merged, Conflict):
                raise Refused(
                    f'"{self.draft(change).title}" holds edits that conflict on its own base',
                    hint="Apply the edits so far, and go on from there.",
                )
            tree = merged
        return base, tree

    def move(self, change: str, *, above: str | None) -> None:
        """Put a change right above another, or at the bottom if `above` is None."""
        order = self.live
        if above in (change, [None, *order][order.index(change)]):
            return
        step = self.steps.pop(self._index(change))
        moved = replace(step, action="moved") if step.action == "rebased" else step
        self.steps.insert(self._index(above) + 1 if above else 0, moved)

    def send(self, change: str, to: Destination) -> None:
        """Put a change on another branch, whose next submit then closes what was folded into it."""
        for url, ending in self._folded_into(change).items():
            self.endings[url] = replace(ending, branch=to.branch)
        self._set(replace(self.step(change), action="moved", to=to))

    def drop(self, change: str) -> None:
        """Leave a change out, and have the next submit close its pull request."""
        self._end(change, None)
        self._set(replace(self.step(change), patches=(), action="dropped", replaces=()))

    def fold(self, change: str, into: str) -> None:
        """Join a change's patch and message into those of the change `into`."""
        kept = self.draft(into)
        self._merge(change, into, joined(kept.text, self.draft(change), kept.author))
        self.stand_in(into, change)

    def stand_in(self, change: str, old: str) -> None:
        """Make this change the successor of the commit `old`, for branches that stand on that."""
        self._set(replace(self.step(change), replaces=(*self.step(change).replaces, old)))

    def reword(self, change: str, text: Text) -> None:
        step = self.step(change)
        action = "reworded" if step.action == "rebased" else step.action
        self._set(
            replace(step, action=action, message=reworded(self.draft(change), text), is_utf8=True)
        )

    def amend(self, change: str, edits: Patch) -> None:
        """Add a patch to a change."""
        step = self.step(change)
        self._set(replace(step, action="amended", patches=(*step.patches, edits)))

    def check_splits(self, change: str, between: str) -> None:
        """Refuse a cut at the tree `between` if it would leave one half of the change empty."""
        if between in self.patch(change):
            raise Refused(
                f'that would leave "{self.draft(change).title}" in one piece',
                hint="Choose some of it, and not all or nothing.",
            )

    def split(self, change: str, between: str, text: Text, *, above: bool) -> str:
        """Cut a change in two at the tree `between`, and return the name of the new half.

        The new half has the message `text`, and lies below the rest unless `above`.
        """
        objects, step, old = self.objects, self.step(change), self.draft(change)
        base, tree = self.patch(change)
        self.check_splits(change, between)
        message = as_message(Text(text.title, with_credits(text.description, credits_in(old.text))))
        message = split_off(message, old.text)
        # A new date keeps the new half from being taken for a version of the old one.
        author = replace(old.readable_author, date=objects.me.date)
        source = objects.draft(Commit("", between, (), author, message), between, [])
        lower, upper = (base, between), (between, tree)
        self._set(replace(step, action="amended", patches=(lower if above else upper,)))
        replaces = step.olds if above else ()
        new = Step(source, (upper if above else lower,), "added", is_local=False, replaces=replaces)
        self.steps.insert(self._index(change) + above, new)
        return source

    def autosquash(self) -> None:
        """Fold each `fixup!`, `squash!` and `amend!` into its commit, as `git rebase` does."""
        for change in self.live:
            draft, at = self.draft(change), self.live.index(change)
            lower, upper = self.live[:at], self.live[at + 1 :]
            if not (match := _FIXUP.fullmatch(draft.title)):
                continue
            # A fixup that was made in mid-stack can be for a change further up.
            if not (into := self._named(match[2], lower) or self._named(match[2], upper)):
                continue
            kept, body = self.draft(into), draft.text.partition("\n")[2].strip()
            message = None
            if body and match[1] == "amend":
                message = reworded(kept, typed_text(body))
            elif body and match[1] == "squash":
                message = joined(
                    kept.text, replace(draft, message=body, encoding=None), kept.author
                )
            self._merge(change, into, message)
            if lower:
                self.stand_in(lower[-1], change)

    def stray_fixups(self) -> list[Commit]:
        """Return the `fixup!` commits that `autosquash` has left, because they name no change."""
        return [draft for draft in map(self.draft, self.live) if _FIXUP.fullmatch(draft.title)]

    def _named(self, name: str, among: Sequence[str]) -> str | None:
        """Return the change that a `fixup!` means by `name`: a title, an id, or a title's start.

        None if none fits.
        """
        titles = {change: self.objects.commit(change).title for change in among}
        found = (
            *(change for change in among if titles[change] == name),
            *(change for change in among if len(name) >= 4 and change.startswith(name)),
            *(change for change in among if titles[change].startswith(name)),
        )
        return next(iter(found), None)

    def _merge(self, change: str, into: str, message: str | None) -> None:
        """Give `into` the patches of `change`, and any `message`, and leave `change` out."""
        self._end(change, into)
        gone, kept = self.step(change), self.step(into)
        lower, upper = sorted((gone, kept), key=self.steps.index)
        patches, replaces = (*lower.patches, *upper.patches), (*kept.replaces, *gone.replaces)
        kept = replace(kept, action="amended", patches=patches, replaces=replaces)
        self._set(replace(kept, message=message, is_utf8=True) if message else kept)
        self._set(replace(gone, patches=(), action="folded", replaces=()))

    def _end(self, change: str, into: str | None) -> None:
        """Record that a change's pull request is to be closed, as folded `into` another or dropped.

        Pull requests that were folded into this change earlier share its fate.
        """
        branch = self.start.branch
        ending = PendingClose.folded(branch, self.draft(into)) if into else PendingClose(branch)
        self.endings.update(dict.fromkeys(self._folded_into(change), ending))
        # A split by hand leaves the link on both halves.
        url, others = self._url(change), (other for other in self.live if other != change)
        if url and url not in map(self._url, others):
            self.endings[url] = ending

    def _folded_into(self, change: str) -> dict[str, PendingClose]:
        """Return, by URL, the pull requests that were folded into a change and are not closed."""
        drafts, every = [self.draft(one) for one in self.live], {**self.earlier, **self.endings}
        return {url: e for url, e in every.items() if e.survivors(drafts) == [self.draft(change)]}

    def _url(self, change: str) -> str | None:
        """Return the URL of the pull request that a change's trailer names, if any."""
        return link_url(self.objects.commit(change).text)

    def _index(self, change: str) -> int:
        return [step.source for step in self.steps].index(change)

    def _set(self, step: Step) -> None:
        """Replace the step that has the same source as `step`."""
        self.steps[self._index(step.source)] = step
