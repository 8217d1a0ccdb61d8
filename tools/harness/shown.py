"""What the sandbox's pull requests and commits show, read without the client's help."""

import difflib
import re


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


def named_pulls(text):
    return [int(n) for n in re.findall(r"^Pull.Request.*/pulls?/(\d+)\r?$", text, re.MULTILINE)]


def named_pull(message):
    return (named_pulls(message) or [None])[-1]


def bases_of(pulls):
    """Every branch that one of these has been aimed at."""
    return {base for pull in pulls for base in (pull.base, *(old for old, _ in pull.base_changes))}


def slot_of(branch):
    """`gh/ann/1` for `gh/ann/1/head`, and None for an ordinary branch."""
    found = re.fullmatch(r"(.+/[^/]+/\d+)/(head|base|orig|parked|next)", branch)
    return found and found[1]


def is_ordinary(branch):
    """Whether people made the branch, and not stacktool, its bot or the merge queue."""
    return not (slot_of(branch) or branch.startswith(("stacktool/", "gh-readonly-queue/")))


def _lines(files, path):
    """A submodule has none, like a file that is not there."""
    return files.get(path, "").splitlines(keepends=True)
