"""Which local commits a submit is about."""

from stacktool.errors import UsageError
from stacktool.git.repository import Repository
from stacktool.stack.submit.snapshot import SubmitOptions
from stacktool.values import Value


class Selection(Value, frozen=True):
    """The revisions on the command line, resolved."""

    top: str
    named: frozenset[str]
    exclude: frozenset[str]
    """The lower ends of ranges."""
    head: str | None


def select(repo: Repository, options: SubmitOptions) -> Selection:
    head = repo.resolve("HEAD")
    if not options.revisions:
        if not head:
            raise UsageError("this branch has no commits yet", hint="Commit your work first.")
        return Selection(head, frozenset({head}), frozenset(), head)
    tips: list[str] = []
    exclude: list[str] = []
    for revision in options.revisions:
        lower, dots, upper = revision.partition("..")
        if dots:
            exclude.append(_resolve(repo, lower or "HEAD"))
        if revision.startswith("^"):
            exclude.append(_resolve(repo, revision[1:]))
        else:
            tips.append(_resolve(repo, (upper or "HEAD") if dots else revision))
    tips = tips or [_resolve(repo, "HEAD")]
    top = tips[0]
    for tip in tips[1:]:
        if repo.history.is_ancestor(top, tip):
            top = tip
        elif not repo.history.is_ancestor(tip, top):
            raise UsageError(
                "those revisions are not in one stack", hint="Submit each stack by itself."
            )
    return Selection(top, frozenset(tips), frozenset(exclude), head)


def selected(repo: Repository, selection: Selection, trunk_tip: str, whole: bool) -> set[str]:
    if not whole and not selection.exclude:
        return set(selection.named)
    return set(repo.history.between([trunk_tip, *selection.exclude], [selection.top]))


def _resolve(repo: Repository, revision: str) -> str:
    if sha := repo.resolve(revision):
        return sha
    raise UsageError(
        f"{revision} is not a commit in this repository",
        hint="Name a commit such as `HEAD~2`, or leave it out to submit the whole stack.",
    )
