"""The checker that runs around every command. It judges by the sandbox's own records.

1. A pull request shows exactly its commit's diff.
2. Review history is append-only.
3. Nothing is merged or closed by accident.
4. `submit`, `land` and `status` leave the index and the working tree alone.
5. What lands is what was reviewed.

The rest needs to know what people did and meant, and is left to the random histories.
"""

import contextlib
import difflib
import os
import re
from collections import Counter
from pathlib import Path

_FINISHED = (0, 3, 4)
_LEAVE_FILES_ALONE = ("submit", "land", "status")


@contextlib.contextmanager
def keeping_promises(developer, args):
    """Yields a function, to be called with the run."""
    origin, command = developer.origin, args[0] if args else None
    updates, accidents = len(origin.ref_log), len(origin.accidents)
    before = views(origin)
    files = local_files(developer.path) if command in _LEAVE_FILES_ALONE else None
    runs = []
    yield runs.append
    if "--force" not in args:
        check_append_only(origin, origin.ref_log[updates:], developer.login)
    check_no_accidents(origin, _by(developer.login, origin.accidents[accidents:]))
    if runs[0].status in _FINISHED:
        check_diffs(origin, before)
    if runs[0].status == 0 and command == "submit" and _submits_all(args):
        check_local_stack(developer)
    if command == "land":
        check_landed(origin, _by(developer.login, origin.ref_log[updates:]), before)
    if files is not None:
        check_files(developer.path, files)


def check_append_only(origin, updates, login):
    """A head may be replaced only by the commit that is to land, or in a native stack."""
    for update in _by(login, updates):
        if update.forced and re.search(r"/\d+/(head|base)$", update.ref):
            is_last_step = _named_pull(origin.objects.commit(update.new).message)
            assert is_last_step or origin.settings.native_stacks, f"history was rewritten: {update}"


def check_no_accidents(origin, accidents):
    """The one exception is marking a change merged once trunk has it."""
    for accident in accidents:
        assert accident.cause == "reachable", f"closed by accident: {accident}"
        others = [tip for name, tip in origin.branches().items() if _is_other_trunk(origin, name)]
        shas = (sha for tip in (accident.trunk_sha, *others) for sha in origin.history.log(tip))
        named = (_named_pull(origin.objects.commit(sha).message) for sha in shas)
        assert accident.number in named, f"merged before trunk had it: {accident}"


def check_diffs(origin, before):
    """A pull request whose view has changed shows its author's commit.

    Where there is none, or others have pushed on top of it, it shows no more files than it did.
    """
    for number, view in views(origin).items():
        if view == before.get(number):
            continue
        head = origin.pulls[number].head
        orig = head.endswith("/head") and origin.tip(head.removesuffix("head") + "orig")
        if orig and patch(origin, *view) == patch_of(origin, orig):
            continue
        assert not orig or _has_other_peoples_commits(origin, view[1]), (
            f"#{number} does not show its commit's diff:\n{origin.diff(number)}"
        )
        if number in before and not _was_edited(origin, before[number], view):
            assert _touched(origin, view) <= _touched(origin, before[number]), f"#{number} widened"


def check_local_stack(developer):
    """After a whole submit, each of the user's commits is what its pull request shows."""
    origin, shown = developer.origin, views(developer.origin)
    trunk = origin.history.log(origin.tip(origin.default_branch))
    log = developer.git("log", "-z", "--first-parent", "--no-show-signature", "--format=%H%n%B")
    for entry in log.split("\0"):
        sha, number = entry.partition("\n")[0], _named_pull(entry)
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
        if update.branch != origin.default_branch:
            continue
        for commit in origin.history.between([update.old], update.new):
            number = _named_pull(commit.message)
            if number in before and len(commit.parents) == 1:
                landed, shown = patch_of(origin, commit.sha), patch(origin, *before[number])
                assert _changed_lines(landed) <= _changed_lines(shown), (
                    f"#{number} landed what nobody reviewed: {landed}"
                )


def local_files(clone):
    """When each file of the working tree, and the index, was last written."""
    paths = [clone / ".git" / "index"]
    for folder, folders, names in os.walk(clone):
        folders[:] = set(folders) - {".git"}
        paths += [Path(folder, name) for name in names]
    return {path: path.lstat().st_mtime_ns for path in paths if path.is_file()}


def check_files(clone, before):
    """A hook of the user's own may add files."""
    touched = [path for path, _ in before.items() - local_files(clone).items()]
    assert not touched, f"local files were touched: {touched}"


def views(origin):
    """Each open pull request's merge base and head, once the forge has caught up."""
    with origin.site.lock:
        heads = {pull: origin.tip(pull.head) or pull.head_sha for pull in origin.open_pulls()}
        return {
            pull.number: (origin.history.merge_base(pull.base_tip, head) or pull.base_tip, head)
            for pull, head in heads.items()
            if pull.head_repo is origin
        }


def patch(origin, base, head):
    """The lines that go and come in each file, wherever in the file that is."""
    old, new = origin.history.files(base), origin.history.files(head)
    diffs = {
        path: list(difflib.unified_diff(_lines(old, path), _lines(new, path), n=0))[2:]
        for path in origin.history.changed_paths(base, head)
    }
    return {path: [line for line in diff if line[0] != "@"] for path, diff in diffs.items()}


def patch_of(origin, sha):
    return patch(origin, origin.objects.commit(sha).parents[0], sha)


def _by(login, events):
    return [event for event in events if event.who == login]


def _lines(files, path):
    """A submodule has none, like a file that is not there."""
    return files.get(path, "").splitlines(keepends=True)


def _changed_lines(patch):
    return Counter(line for lines in patch.values() for line in lines)


def _named_pull(message):
    named = re.findall(r"^Pull.Request.*/pulls?/(\d+)\r?$", message, re.MULTILINE)
    return int(named[-1]) if named else None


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


def _was_edited(origin, old, new):
    trunk = origin.tip(origin.default_branch)
    added = origin.history.between([old[1], trunk], new[1])
    return any(commit.sha in origin.web_commits for commit in added)


def _is_other_trunk(origin, name):
    return name != origin.default_branch and not re.search(r"^(gh|stacktool)/|/\d+/\w+$", name)


def _submits_all(args):
    return not {"--dry-run", "-n", "--no-stack", "-S", "--help"} & set(args) and not any(
        "HEAD" in arg or re.fullmatch(r"[0-9a-f]{7,}", arg) for arg in args
    )
