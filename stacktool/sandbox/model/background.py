"""What GitHub does in its own time.

Here that time is counted in API reads, so a client that polls sees every stage, and the same ones
on every run.
"""

from stacktool.sandbox.model import pulls, queue, stacks
from stacktool.sandbox.model.state import RepositoryState


def after_read(repo: RepositoryState) -> None:
    """Move GitHub's background work on by one step, as happens after each API read."""
    for pull in repo.open_pulls():
        pull.unknown_for_reads = max(0, pull.unknown_for_reads - 1)
        if pull.lag:
            pull.lag.reads -= 1
            if pull.lag.reads <= 0:
                pulls.catch_up(pull)
    _work(repo)


def settle(repo: RepositoryState) -> None:
    """Finish all lagging updates and background work of a repository at once."""
    _show_heads(repo)
    _work(repo)
    _show_heads(repo)


def _show_heads(repo: RepositoryState) -> None:
    """Make every open pull request show its branch's tip, and know if it is mergeable."""
    for pull in repo.open_pulls():
        pulls.catch_up(pull)
        pull.unknown_for_reads = 0


def _work(repo: RepositoryState) -> None:
    """Run the pending background jobs, and advance the merge queue."""
    while repo.background:
        repo.background.pop(0)()
    if repo.queue:
        queued = {entry.pull.stack: entry.enqueuer for entry in repo.queue if entry.pull.stack}
        queue.advance(repo)
        for stack, who in queued.items():
            stacks.rebase_remainder(stack, who)
