"""The checker that runs around every command and tick. It judges by the sandbox's own records.

1. A pull request shows exactly its commit's diff.
2. Review history is append-only.
3. Nothing is merged or closed by accident, and no bystander is touched.
4. No local edit is lost, and only a rewrite touches the index and the working tree at all.
5. What lands is what was reviewed and checked, and what was taken off trunk does not come back.
10. No ref moves for a person who could not have moved it by their own push or the merge button.

The rest needs to know what people did and meant, and is left to the random histories.
"""

import contextlib
import re
from collections import Counter

from tools.harness.authority import Authority
from tools.harness.bystanders import Bystanders
from tools.harness.checked import Checked
from tools.harness.local_work import Disk, check_edits, check_files, local_edits, local_files
from tools.harness.purges import check_nothing_came_back, holds_purged, note_proposals
from tools.harness.shown import bases_of, is_ordinary, named_pull, patch, patch_of, slot_of, views

_FINISHED = (0, 3, 4)
_REWRITE = (
    *("sync", "pull", "amend", "absorb", "undo", "redo", "checkout", "cherry-pick", "unlink"),
    *("import", "restack", "move", "fold", "drop", "split", "continue", "abort", "apply"),
    *("up", "down", "top", "bottom", "goto", "run", "ui"),
)


@contextlib.contextmanager
def keeping_promises(developer, args):
    """Yields a function, to be called with the run."""
    command = "drop" if "--drop" in args else args[0] if args else None
    command = "checkout" if "--checkout" in args else command
    note_proposals(developer, args)
    forge = ForgePromises(developer, args)
    # jj commits the working copy at every step, and keeps git's index to itself.
    is_jj = hasattr(developer, "jj")
    edits = local_edits(developer) if command in _REWRITE and not is_jj else []
    has_files = (developer.path / ".git").exists() and not is_jj
    files = local_files(developer.path) if has_files and command not in (*_REWRITE, "bot") else {}
    disk = Disk(developer) if has_files and command in _REWRITE else None
    is_abort = bool({"--abort", "abort"} & {*args})
    if is_abort and disk and developer.git("branch", "--show-current"):
        # The user has left the conflict for other work, which `abort` leaves alone.
        developer.before_conflict = None
    runs = []
    yield runs.append
    [run] = runs
    forge.check(said=run.output if run.status == 0 else None)
    if run.status in _FINISHED:
        check_diffs(developer.origin, forge.views)
    if run.status == 0 and command == "submit" and _submits_all(args) and not is_jj:
        check_local_stack(developer)
    if files:
        check_files(developer.path, files)
    is_halfway = run.status == 4 or run.status < 0 or developer.was_interrupted
    is_halfway = is_halfway or is_abort or bool({"--continue", "continue"} & {*args})
    if is_halfway:
        # A rewrite that has stopped halfway has its own state in the tracked files.
        edits = [edit for edit in edits if edit.kind == "untracked"]
    check_edits(developer, edits)
    if disk:
        disk.check(is_halfway=is_halfway)
        if is_abort and not run.status and developer.before_conflict:
            developer.before_conflict.check_aborted()
        if run.status in (0, 4):
            developer.before_conflict = (developer.before_conflict or disk) if run.status else None


class ForgePromises:
    """Those that hold at every moment, and so also for a command that is raced or killed."""

    def __init__(self, developer, args):
        self._origin = origin = developer.origin
        self._login, self._args = developer.login, args
        self._updates, self._accidents = len(origin.ref_log), len(origin.accidents)
        self._bystanders = Bystanders(developer, args)
        self._listeners = [Authority(developer, args), Checked(developer, args)]
        self.views = views(origin)

    def check(self, said=None):
        origin, login = self._origin, self._login
        for listener in self._listeners:
            listener.stop_listening()
        updates = _by(login, origin.ref_log[self._updates :])
        if not {"--force", "--rewrite-history"} & {*self._args}:
            check_append_only(origin, updates, login)
        check_no_accidents(origin, _by(login, origin.accidents[self._accidents :]))
        check_nothing_came_back(origin, updates, self.views)
        check_landed(origin, updates, self.views)
        self._bystanders.check(updates, said)
        for listener in self._listeners:
            listener.check()


def check_append_only(origin, updates, login):
    """A head may be replaced only by the commit that is to land, or in a native stack.

    Any branch may be replaced to take out of it what was purged from trunk.
    """
    for update in _by(login, updates):
        if update.forced and re.search(r"/\d+/(head|base)$", update.ref):
            if holds_purged(origin, update.old):
                continue
            is_last_step = named_pull(origin.objects.commit(update.new).message)
            assert is_last_step or origin.settings.native_stacks, f"history was rewritten: {update}"


def check_no_accidents(origin, accidents):
    """The one exception is marking a change merged once trunk has it."""
    for accident in accidents:
        assert accident.cause == "reachable", f"closed by accident: {accident}"
        others = [tip for name, tip in origin.branches().items() if is_ordinary(name)]
        shas = (sha for tip in (accident.trunk_sha, *others) for sha in origin.history.log(tip))
        named = (named_pull(origin.objects.commit(sha).message) for sha in shas)
        assert accident.number in named, f"merged before trunk had it: {accident}"


def check_diffs(origin, before):
    """A pull request whose view has changed shows its author's commit.

    Where there is none, or others have pushed on top of it, it shows no more files than it did.
    """
    for number, view in views(origin).items():
        if _followed_an_ordinary_branch(origin, number):
            continue
        if view == before.get(number):
            continue
        head = origin.pulls[number].head
        if _has_taken_a_landing(origin, head, before.get(number)):
            continue
        slot = slot_of(head) or f"gh/_pull/{number}"
        orig = origin.tip(f"{slot}/orig")
        if orig and patch(origin, *view) == patch_of(origin, orig):
            continue
        assert not orig or _has_other_peoples_commits(origin, view[1]), (
            f"#{number} does not show its commit's diff:\n{origin.diff(number)}"
        )
        if number in before and not _was_edited(origin, before[number], view):
            assert _touched(origin, view) <= _touched(origin, before[number]), f"#{number} widened"


def _followed_an_ordinary_branch(origin, number):
    """GitHub widens one that was stacked by hand when it deletes the branch under it."""
    moves = [event for event in origin.pulls[number].events if "base_" in event.kind]
    is_automatic = moves and moves[-1].kind == "automatic_base_change_succeeded"
    return is_automatic and not any("gh/" in str(value) for value in moves[-1].details.values())


def check_local_stack(developer):
    """After a whole submit, each of the user's commits is what its pull request shows."""
    origin, shown = developer.origin, views(developer.origin)
    trunk = origin.history.log(origin.tip(origin.default_branch))
    log = developer.git("log", "-z", "--first-parent", "--no-show-signature", "--format=%H%n%B")
    for entry in log.split("\0"):
        sha, number = entry.partition("\n")[0], named_pull(entry)
        if number not in shown or sha in trunk:
            break
        if origin.pulls[number].author != developer.login:
            continue
        if origin.objects.kind(sha):
            is_shown = patch(origin, *shown[number]) == patch_of(origin, sha)
        else:
            paths = developer.git("diff-tree", "-r", "-z", "--name-only", f"{sha}^", sha)
            is_shown = _touched(origin, shown[number]) == set(paths.split("\0")[:-1])
        assert is_shown, f"#{number} is not the local commit"


def check_landed(origin, updates, before):
    """A landed commit changes no line that its pull request did not show.

    It may change fewer, or under other paths, since trunk has moved on.
    """
    for update in updates:
        if not (update.old and update.new and update.branch and is_ordinary(update.branch)):
            continue
        for commit in origin.history.between([update.old], update.new):
            pull = origin.pulls.get(named_pull(commit.message))
            if pull and pull.head != update.branch and len(commit.parents) == 1:
                view = before.get(pull.number) or _first_view(origin, pull)
                landed = patch_of(origin, commit.sha)
                assert not view or _changed_lines(landed) <= _changed_lines(patch(origin, *view)), (
                    f"#{pull.number} landed what nobody reviewed: {landed}"
                )


def _first_view(origin, pull):
    """For a pull request that was opened and landed in one go, as a revert can be."""
    if pull.head_repo is origin and pull.title.startswith("Revert"):
        head = [u.new for u in origin.ref_log if u.branch == pull.head and not u.old][-1]
        return origin.objects.commit(head).parents[0], head
    return None


def _by(login, events):
    return [event for event in events if event.who == login]


def _changed_lines(patch):
    return Counter(line for lines in patch.values() for line in lines)


def _touched(origin, view):
    return set(origin.history.changed_paths(*view))


def _has_other_peoples_commits(origin, head):
    trunk = origin.tip(origin.default_branch)
    return any(
        commit.sha in origin.web_commits
        or not (
            re.search("Stack-Base: |poisoned", commit.message)
            or origin.history.contains(trunk, commit.parents[0])
        )
        for commit in origin.history.between([trunk], head)
    )


def _has_taken_a_landing(origin, head, view):
    """The release of a `develop` grows with what lands there."""
    has_moved = view and is_ordinary(head) and origin.tip(head) != view[1]
    return has_moved and head in bases_of(origin.pulls.values())


def _was_edited(origin, old, new):
    trunk = origin.tip(origin.default_branch)
    added = origin.history.between([old[1], trunk], new[1])
    return any(commit.sha in origin.web_commits for commit in added)


def _submits_all(args):
    return not {"--dry-run", "-n", "--no-stack", "-S", "--help"} & set(args) and not any(
        "HEAD" in arg or re.fullmatch(r"[0-9a-f]{7,}", arg) for arg in args
    )
