"""The checker that runs after every command. It judges by the sandbox's own records.

1. A pull request shows exactly its commit's diff.
2. Review history is append-only.
3. Nothing is merged or closed by accident.
"""

import contextlib
import difflib
import re

_FINISHED = (0, 3, 4)
_LEAVE_FILES_ALONE = ("submit", "land", "status")


@contextlib.contextmanager
def keeping_promises(developer, args):
    origin, index = developer.origin, developer.path / ".git" / "index"
    updates, accidents = len(origin.ref_log), len(origin.accidents)
    views, staged = _views(origin), index.is_file() and index.read_bytes()
    runs = []
    yield runs.append
    check_append_only(origin, origin.ref_log[updates:], developer.login, "--force" in args)
    check_no_accidents(origin, origin.accidents[accidents:], developer.login)
    if runs[0].status in _FINISHED:
        check_diffs(origin, views)
    if runs[0].status == 0 and args[:1] == ["submit"] and _submits_all(args):
        check_local_stack(developer)
    if args and args[0] in _LEAVE_FILES_ALONE:
        assert staged == (index.is_file() and index.read_bytes()), "the index was touched"


def check_append_only(origin, updates, login, may_force=False):
    for update in updates:
        if update.forced and update.who == login and re.search(r"/\d+/head$", update.ref):
            commit = origin.objects.commit(update.new)
            is_last_step = re.search(r"^Pull.Request.*: ", commit.message, re.MULTILINE)
            assert may_force or is_last_step or origin.settings.native_stacks, f"forced {update}"


def check_no_accidents(origin, accidents, login=None):
    """The one exception is marking a change merged once trunk has it."""
    for accident in accidents:
        if login in (None, accident.who):
            assert accident.cause == "reachable", accident
            tips = [accident.trunk_sha] + [
                tip for name, tip in origin.branches().items() if _is_other_trunk(origin, name)
            ]
            log = origin.objects.run("log", "--format=%B", *tips).stdout.decode(errors="replace")
            named = re.search(rf"^Pull.Request.*/pull/{accident.number}$", log, re.MULTILINE)
            assert named, f"merged before trunk had it: {accident}"


def check_diffs(origin, before):
    """A pull request whose view has changed shows its author's commit, or else what it showed."""
    for number, view in _views(origin).items():
        pull = origin.pulls[number]
        if view == before.get(number):
            continue
        orig = pull.head.endswith("/head") and origin.tip(pull.head.removesuffix("head") + "orig")
        if orig and patch(origin, *view) == patch_of(origin, orig):
            continue
        if not orig or _has_other_peoples_commits(origin, view[1]):
            grew = number in before and not _touched(origin, view) <= _touched(
                origin, before[number]
            )
            assert not grew or _was_edited(origin, before[number], view), f"#{number} widened"
        else:
            raise AssertionError(
                f"#{number} does not show its commit's diff:\n{origin.diff(number)}"
            )


def check_local_stack(developer):
    """After a whole submit, each of the user's commits is what its pull request shows."""
    origin, views = developer.origin, _views(developer.origin)
    for entry in developer.git("log", "-z", "--first-parent", "-220", "--format=%H%n%B").split(
        "\0"
    ):
        number = re.search(r"^Pull.Request.*/pull/(\d+)\r?$", entry, re.MULTILINE)
        sha = entry.partition("\n")[0]
        if not number or int(number[1]) not in views:
            break
        pull = origin.pulls[int(number[1])]
        if pull.author == developer.login and origin.objects.kind(sha):
            assert patch(origin, *views[pull.number]) == patch_of(origin, sha), f"#{pull.number}"
        elif pull.author == developer.login:
            local = developer.git("diff-tree", "-r", "-z", "--name-only", f"{sha}^", sha)
            assert _touched(origin, views[pull.number]) == set(local.split("\0")[:-1])


def patch(origin, base, head):
    """The lines that go and come in each file, wherever in the file that is."""
    old, new = origin.history.files(base), origin.history.files(head)
    return {
        path: [
            line
            for line in difflib.unified_diff(_lines(old, path), _lines(new, path), n=0)
            if not line.startswith("@@")
        ]
        for path in origin.history.changed_paths(base, head)
    }


def patch_of(origin, sha):
    return patch(origin, origin.objects.commit(sha).parents[0], sha)


def _lines(files, path):
    with contextlib.suppress(Exception):
        return files[path].splitlines(keepends=True)
    return []


def _touched(origin, view):
    return set(origin.history.changed_paths(*view))


def _views(origin):
    """Each open pull request's merge base and head, once the forge has caught up."""
    with origin.site.lock:
        heads = {p: p.head_repo.tip(p.head) or p.head_sha for p in origin.open_pulls()}
        return {
            pull.number: (origin.history.merge_base(pull.base_tip, head) or pull.base_tip, head)
            for pull, head in heads.items()
            if pull.head_repo is origin
        }


def _has_other_peoples_commits(origin, head):
    trunk = origin.tip(origin.default_branch)
    return any(
        commit.sha in origin.web_commits or not re.search("Stack-Base: |poisoned", commit.message)
        for commit in origin.history.between([trunk], head)
        if not origin.history.contains(trunk, commit.parents[0]) or commit.sha in origin.web_commits
    )


def _was_edited(origin, old, new):
    return any(
        commit.sha in origin.web_commits for commit in origin.history.between([old[1]], new[1])
    )


def _is_other_trunk(origin, name):
    return name != origin.default_branch and not name.startswith(("gh/", "stacktool/"))


def _submits_all(args):
    return not {"--dry-run", "-n", "--no-stack", "-S", "--help"} & set(args) and not any(
        "HEAD" in arg or re.fullmatch(r"[0-9a-f]{7,}", arg) for arg in args
    )
