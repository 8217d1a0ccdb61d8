"""What a force-push took off a trunk stays off it, and out of pull requests."""

import re
import weakref

from tools.harness.shown import bases_of, is_ordinary, named_pull, patch, patch_of, views

_PROPOSED = weakref.WeakKeyDictionary()


def note_proposals(developer, args):
    """Naming a purged commit to `unlink` is the one way to bring it back."""
    names = [arg for arg in args[1:] if not arg.startswith("-")] if args[:1] == ["unlink"] else []
    for name in names:
        mark = developer.git("log", "-1", "--format=%ae %at", name, "--", check=False)
        _PROPOSED.setdefault(developer.origin, set()).add(mark)


def holds_purged(origin, tip):
    """Whether a branch has a commit that trunk lost, or a change whose squash trunk lost."""
    lost = {commit.sha for commit in _taken_off(origin)}
    squashed = [pull for pull in origin.pulls.values() if pull.merge_sha in lost]
    trees = {origin.history.tree(pull.head_sha) for pull in squashed}
    below = {f"Stack-Below: {pull.head}" for pull in squashed}
    return any(
        commit.sha in lost or commit.tree in trees or below & {*commit.message.splitlines()}
        for commit in map(origin.objects.commit, origin.history.log(tip))
    )


def check_nothing_came_back(origin, updates, before):
    """A change that landed and was then taken off may land again, since it has been reviewed."""
    commits = _purged(origin) if updates else []
    if not commits:
        return
    plain = [c for c in commits if len(c.parents) == 1 and not named_pull(c.message)]
    lines = {line for commit in plain for line in _added(patch_of(origin, commit.sha))}
    for update in updates:
        if update.old and update.new and update.branch and is_ordinary(update.branch):
            back = {*commits} & {*origin.history.between([update.old], update.new)}
            back = back or lines & _added(patch(origin, update.old, update.new))
            assert not back, f"what was purged came back to {update.branch}: {back}"
    for number, view in views(origin).items():
        if view != before.get(number):
            back = lines & _added(patch(origin, *view))
            if number in before:
                back -= _added(patch(origin, *before[number]))
            assert not back, f"what was purged came back in #{number}: {back}"
    trunks = [tip for name, tip in origin.branches().items() if name in _trunks(origin)]
    for update in updates:
        if update.new and re.search(r"/\d+/(head|orig)$", update.ref):
            held = {*plain} & {*origin.history.between(trunks, update.new)}
            assert not held, f"what was purged was pushed to {update.branch}: {held}"


def _purged(origin):
    return [c for c in _taken_off(origin) if _mark(c) not in _PROPOSED.get(origin, ())]


def _trunks(origin):
    return {origin.default_branch, *filter(is_ordinary, bases_of(origin.pulls.values()))}


def _taken_off(origin):
    """Rewriting the branch of a pull request is everyday work, and no purge."""
    heads = {pull.head for pull in origin.pulls.values()} - bases_of(origin.pulls.values())
    return [
        commit
        for update in origin.ref_log
        if update.forced and update.branch and is_ordinary(update.branch)
        if update.branch not in heads
        for commit in origin.history.between([update.new], update.old)
        if not _was_only_restacked(origin, update, commit)
    ]


def _was_only_restacked(origin, update, commit):
    """The lower branch of a stack that was made by hand is rewritten, and keeps most lines."""
    if not commit.parents or all(pull.head != update.branch for pull in origin.pulls.values()):
        return False
    kept = _added(patch(origin, commit.parents[0], update.new))
    return _added(patch_of(origin, commit.sha)) <= kept


def _added(patch):
    return {(path, line) for path, lines in patch.items() for line in lines if line[0] == "+"}


def _mark(commit):
    return f"{commit.author.email} {int(commit.author.time)}"
