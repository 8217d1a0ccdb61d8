"""Fetches and pushes.

A fetch names commits, not branches, so it brings exactly what the forge reported. A push is
atomic and leased, so it either fits the snapshot that it was planned from or changes nothing.

A git that has been lent the token runs no hook, because a hook inherits git's environment. So the
`pre-push` hook is run from here, before each push and without the token.
"""

import base64
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, product
from pathlib import PurePosixPath
from shlex import quote
from urllib.parse import urlsplit

from stacktool.errors import Denied, Refused, StacktoolError, UsageError
from stacktool.git.hooks import HookRefused
from stacktool.git.isolation import as_options
from stacktool.git.repository import Repository
from stacktool.git.runner import GitFailed, Outcome
from stacktool.git.transfer import Stalled, run_transfer
from stacktool.progress import Progress
from stacktool.stack.graph import Graph
from stacktool.stack.scope import Scope, Update
from stacktool.stack.slots import Slot

_ATTEMPTS = 4
# Push rulesets allow 1,000 refs, and a Windows command line holds about 150 with their leases.
_MAX_REFS = 150 if os.name == "nt" else 1000
_CAP = re.compile(r"can ?not update more than (\d+) branches")
_PORCELAIN = re.compile(r"([ +*=!-])\t\S*:(\S+)\t(.*)")
_RACE = re.compile(r"stale info|fetch first|non-fast-forward|cannot lock ref|failed to update ref")
_WORKFLOW = re.compile(r"\((refusing to allow .* workflow .*)\)")
_SIGNED_OUT = re.compile(r"Authentication failed|could not read Username")
_TRANSIENT = re.compile(
    r"error: 5\d\d|HTTP 5\d\d|hung up|unexpected disconnect|early EOF|Empty reply|"
    r"Connection reset|Recv failure|Send failure|transfer closed|remote failed to report"
)
# The server's own faults, which git reports as it does a rule's refusal.
_FUMBLE = re.compile(
    r"^remote: (\w+: )?(fatal error in commit_refs|Internal Server Error)|"
    r"\[remote rejected\] \((Internal Server Error|Unable to determine if workflow .* timeout)",
    re.MULTILINE,
)


class BranchMoved(Refused):
    """Someone else moved a branch between the snapshot and the push."""

    def __init__(self, branches: Sequence[str]) -> None:
        super().__init__(
            f"{', '.join(branches)} changed on the remote while this command ran",
            rerun="That push changed nothing. Run the same command again.",
        )
        self.branches = tuple(branches)


class PushRejected(Refused):
    """One of the server's rules turned the push down."""


class PushFumbled(StacktoolError):
    """The server failed at every try. No rule is against the push, so a later one may pass."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(
            "the server failed to take the push",
            details=dict.fromkeys(_remarks(outcome) or _rejected(outcome).values()),
            rerun="Run the same command again later. It carries on where it stopped.",
        )


class BranchInTheWay(Refused):
    """A branch cannot be made, because the remote has one whose name is a folder of its name."""

    def __init__(self, existing: str, wanted: str) -> None:
        super().__init__(
            f"the remote's branch {existing} is in the way of {wanted}",
            details=["git cannot have a branch and a folder of branches under one name."],
            hint=f"Rename {existing} on the server or delete it, and run the same command again.",
        )


class PushDenied(Denied, PushRejected):
    """The token that git was lent may not make the push."""


class Transport:
    """Fetches from one remote and pushes to it, within what the command's `Scope` allows."""

    def __init__(
        self,
        repo: Repository,
        name: str,
        url: str,
        token: Callable[[], str | None],
        deny: Callable[[str, Sequence[str], str], Denied],
        progress: Progress,
        scope: Scope,
        fork: str | None = None,
    ) -> None:
        """`name` is the remote's name or URL, and `fork` its repository if it is another's.

        `deny` makes the error for a forbidden action, from the action, the server's words and the
        permission that it needs.
        """
        self.name = name
        self._scope = scope
        self._fork = fork
        self._repo = repo
        self._url = url
        self._token = token
        self._deny = deny
        self._progress = progress
        self._max_refs = _MAX_REFS
        self._prepared: set[Update] = set()

    def to_sibling(self, full_name: str) -> "Transport":
        """Return the transport for another repository on the same server, such as a fork."""
        url = re.sub(r"[^/:]+/[^/]+/*$", lambda _: f"{full_name}.git", self._url)
        url = re.sub(r"^(https?://)[^/]*@", r"\1", url)
        return Transport(
            self._repo, url, url, self._token, self._deny, self._progress, self._scope, full_name
        )

    def tracking_ref(self, branch: str) -> str:
        """Return the full name of the remote-tracking ref of one of the remote's branches."""
        return f"refs/remotes/{self.name}/{branch}"

    def fetch(self, shas: Iterable[str], track: Mapping[str, str] | None = None) -> None:
        """Fetch those of these commits that the clone lacks.

        `track` gives branches and their tips. Those are fetched too, into their remote-tracking
        refs. If the clone lacks nothing, those refs are not moved either.
        """
        track = track or {}
        missing = self._repo.objects.missing([*shas, *track.values()])
        if not missing:
            return
        self._progress.step("Fetching")
        tracked = [f"+{sha}:{self.tracking_ref(branch)}" for branch, sha in track.items()]
        try:
            self._fetch([*sorted(missing - set(track.values())), *tracked])
        except GitFailed as failure:
            # Another git may hold the lock of a remote-tracking ref. Only the commits are needed.
            is_locked = "cannot lock ref" in failure.outcome.stderr
            if not is_locked or self._repo.objects.missing(missing):
                raise

    def can_get(self, shas: Sequence[str]) -> bool:
        """Fetch commits that the server may have deleted, and tell if all are here now."""
        try:
            self.fetch(shas)
        except GitFailed as failure:
            if "not our ref" not in failure.outcome.stderr:
                raise
        return not self._repo.objects.missing(shas)

    def gone(self, shas: Iterable[str]) -> set[str]:
        """Fetch those of these commits that the server still has, and return the others."""
        missing = self._repo.objects.missing(shas)
        if len(missing) > 1 and self.can_get(sorted(missing)):
            return set()
        # One commit that is gone fails the fetch of all.
        return {sha for sha in sorted(missing) if not self.can_get([sha])}

    def graph(self, tips: Iterable[str], trunk: str) -> Graph:
        """Return the graph of `tips` above `trunk`. A shallow clone is deepened until they meet."""
        tips = set(tips)
        depth = 64
        while self._repo.is_shallow and self._is_cut_off(tips, trunk):
            self._progress.step("Deepening this shallow clone")
            self._fetch([trunk, *tips], f"--deepen={depth}" if depth < 10_000 else "--unshallow")
            depth *= 8
        return self._repo.history.graph(tips, trunk)

    def tips(self, refs: Iterable[str]) -> dict[str, str]:
        """Ask the remote where these full ref names point. Refs that it lacks are left out."""
        listing = self._retrying("ls-remote", ["--", self.name, *refs])
        return {ref: sha for sha, ref in map(str.split, listing.stdout.splitlines())}

    def branch_tips(self) -> dict[str, str]:
        """Ask the remote where each of its branches points, and return the tips by name."""
        rows = map(
            str.split, self._retrying("ls-remote", ["--heads", "--", self.name]).stdout.splitlines()
        )
        return {ref.removeprefix("refs/heads/"): sha for sha, ref in rows}

    def prepare(self, updates: Sequence[Update]) -> None:
        """Run the pre-push hook, and upload large files, for updates that have not had that yet.

        `push` does so by itself. A command that writes something else before it pushes calls this
        first, so that a refusal comes before its first write.
        """
        due = [u for u in updates if u.old != u.new and u not in self._prepared]
        if due:
            self._run_pre_push(due)
            self._upload_large_files(due)
            self._prepared.update(due)

    def push(self, updates: Sequence[Update]) -> None:
        """Push the updates atomically, with a lease on each, and try again if the server fumbles.

        Where the repository caps the refs of one push, they go in several, a change's branches
        together. It first checks the scope, and runs `prepare` for the hook and the large files.
        """
        self._scope.check_updates(updates, self._fork)
        self._check_push_url()
        self.prepare(updates)
        pending = list(updates)
        failures = 0
        while pending:
            chunk = next(_chunks(pending, self._max_refs))
            outcome = self._push(chunk)
            said = outcome.stdout + outcome.stderr
            if not self._repo.frontend.wants_tracking_refs and self.name != self._url:
                self.untrack(update.branch for update in chunk)
            if not outcome.status:
                pending = pending[len(chunk) :]
            elif (cap := _CAP.search(said)) and int(cap[1]) < len(chunk):
                self._max_refs = int(cap[1])
            elif self._may_pass(said) and (failures := failures + 1) < _ATTEMPTS:
                why = "The server failed" if _FUMBLE.search(said) else "The push was cut off"
                self._progress.wait(0.2 * 4 ** (failures - 1), why)
                pending = self._unapplied(pending)
            elif _FUMBLE.search(said):
                raise PushFumbled(outcome)
            else:
                raise self._denial(outcome) or self._blame(_explain(outcome), chunk)

    def untrack(self, branches: Iterable[str]) -> None:
        """Delete the remote-tracking refs of those of `branches` that stacktool made."""
        refs = (self.tracking_ref(branch) for branch in branches if Slot.of(branch))
        self._repo.git.attempt(
            "update-ref", "--stdin", stdin="".join(f"delete {r}\n" for r in refs)
        )

    @property
    def _uses_lfs(self) -> bool:
        return "filter.lfs.clean" in self._repo.config

    def _run_pre_push(self, updates: Sequence[Update]) -> None:
        """Run the user's pre-push hook for these updates, and raise if it refuses."""
        hooks = self._repo.hooks
        if not hooks.will_run("pre-push"):
            return
        # The hook of Git LFS has no token to upload with, so we upload in its place.
        env = {"GIT_LFS_SKIP_PUSH": "1"} if self._uses_lfs else {}
        url = self._push_url() or self._url
        if not hooks.run("pre-push", self.name, url, stdin=_pre_push_input(updates), env=env):
            outcome = "That push was not made" if self._prepared else "Nothing was pushed"
            raise HookRefused(
                "the pre-push hook refused the push",
                hint=f"{outcome}. Fix what it reports and run the same command again, "
                "or skip the hook with `--no-verify`.",
            )

    def _upload_large_files(self, updates: Sequence[Update]) -> None:
        """Upload the Git LFS files that the updates need.

        A pointer is useless without its file, so this also runs under `--no-verify`.
        """
        repo = self._repo
        store = repo.common_dir / repo.config.get("lfs.storage", "lfs") / "objects"
        lines = _pre_push_input([update for update in updates if update.new])
        if not (lines and self._uses_lfs and store.is_dir()):
            return
        outcome = self._contact("lfs", ["pre-push", self.name], lines)
        if outcome.status:
            raise StacktoolError(
                "Git LFS could not upload the stack's large files",
                details=(outcome.stdout + outcome.stderr).strip().splitlines(),
                rerun="Nothing was pushed. Fix what it reports, and run the same command again.",
            )

    def _may_pass(self, said: str) -> bool:
        """Return whether git's messages tell of a failure that another try may not meet.

        That includes a refused App token, which GitHub can reject for some seconds after it was
        made.
        """
        is_too_new = _SIGNED_OUT.search(said) and (self._token() or "").startswith("ghs_")
        return bool(is_too_new or _TRANSIENT.search(said) or _FUMBLE.search(said))

    def _denial(self, outcome: Outcome) -> PushDenied | None:
        """Return an error that names the token, if a push failed for lack of its permissions.

        The user's own git credential may well do, so they have to learn that a token was used.
        """
        if not self._credentials()[0]:
            return None
        if said := _WORKFLOW.findall(outcome.stdout):
            error = self._deny("push a change to .github/workflows", said, "workflows=write")
        elif "returned error: 403" in outcome.stderr and not self._fork:
            said = _remarks(outcome) or ["HTTP 403"]
            error = self._deny(f"push to {self.name}", said, "contents=write")
        else:
            return None
        return PushDenied(error.message, details=dict.fromkeys(error.details), hint=error.hint)

    def _blame(self, error: StacktoolError, updates: Sequence[Update]) -> StacktoolError:
        """Return the true cause of a refused push, after a look at the remote's refs.

        Servers word a lost race, a clash of branch names and a rule's refusal much alike.
        """
        if not isinstance(error, PushRejected | BranchMoved):
            return error
        new = [update.ref for update in updates if not update.old]
        folders = {str(folder) for ref in new for folder in PurePosixPath(ref).parents[:-3]}
        tips = self.tips([*(update.ref for update in updates), *folders, *(f"{r}/*" for r in new)])
        for wanted, existing in product(new, tips):
            if wanted.startswith(f"{existing}/") or existing.startswith(f"{wanted}/"):
                return BranchInTheWay(*(r.removeprefix("refs/heads/") for r in (existing, wanted)))
        if isinstance(error, BranchMoved):
            return error
        moved = [update.branch for update in updates if tips.get(update.ref) != update.old]
        return BranchMoved(moved) if moved else error

    def _unapplied(self, updates: Sequence[Update]) -> list[Update]:
        """Return the updates that the remote does not have yet, after a push that was cut off."""
        tips = self.tips(update.ref for update in updates)
        return [update for update in updates if tips.get(update.ref) != update.new]

    def _push(self, updates: Sequence[Update]) -> Outcome:
        """Run one atomic, leased `git push`, and return its outcome."""
        args = [
            *("--porcelain", "--atomic"),
            *("--no-follow-tags", "--recurse-submodules=no", "--no-verify"),
            *(f"--force-with-lease={u.ref}:{u.old or ''}" for u in updates),
            *("--", self.name, *(f"{u.new or ''}:{u.ref}" for u in updates)),
        ]
        return self._contact("push", args, settings=[f"remote.{self.name}.mirror=false"])

    def _fetch(self, refspecs: Sequence[str], *options: str) -> None:
        """Run `git fetch` for exactly these refspecs, with no tags, pruning or submodules."""
        only = ("--no-tags", "--no-prune", "--no-write-fetch-head", "--no-auto-gc")
        self._retrying(
            "fetch",
            [*only, "--no-recurse-submodules", *options, "--stdin", "--", self.name],
            stdin="".join(f"{refspec}\n" for refspec in refspecs),
        )

    def _retrying(self, command: str, args: Sequence[str], stdin: str = "") -> Outcome:
        """Run a git command that reads from the server, and try again after a passing failure."""
        for attempt in range(_ATTEMPTS):
            if attempt:
                self._progress.wait(0.2 * 4 ** (attempt - 1), "The connection was cut off")
            # Only version 2 of the protocol lets every server hand out a commit by its id.
            outcome = self._contact(command, args, stdin, ["protocol.version=2"])
            if not outcome.status:
                return outcome
            if not self._may_pass(outcome.stderr):
                break
        raise GitFailed(command, outcome)

    def _contact(
        self, command: str, args: Sequence[str], stdin: str = "", settings: Sequence[str] = ()
    ) -> Outcome:
        """Run a git command that talks to the server. Raises if the server stops answering."""
        repo, (lending, env) = self._repo, self._credentials()
        url = self._push_url() if command in ("push", "lfs") else ""
        meter = ["--progress"] if command in ("fetch", "push") else []
        verb = "Fetching" if command == "fetch" else "Pushing"
        outcome = run_transfer(
            repo.git,
            repo.config,
            [*lending, *as_options(*settings), command, *meter, *args],
            stdin=stdin,
            env=env,
            is_http=(url or self._url).startswith(("http://", "https://")),
            show=lambda progress: self._progress.step(f"{verb}: {progress}"),
        )
        if outcome is None:
            raise Stalled(command)
        return outcome

    def _is_cut_off(self, tips: set[str], trunk: str) -> bool:
        """Return whether the clone is too shallow to tell where `tips` meet `trunk`."""
        cuts = set((self._repo.common_dir / "shallow").read_text(encoding="ascii").split())
        return any(
            sha in cuts or not self._repo.objects.commit(sha).parents
            for sha in self._repo.history.between([trunk], tips)
        )

    def _credentials(self) -> tuple[list[str], dict[str, str]]:
        """Return the options and variables that lend git the token, for this remote's host only.

        A header in the environment stays out of argument lists and, unlike the answer of a
        credential helper, is never handed to other helpers to be stored. The variables also turn
        off every hook, which would otherwise inherit the header.
        """
        url = urlsplit(self._url)
        token = self._token() if url.scheme in ("http", "https") and not url.password else None
        if not token:
            return [], {}
        key = f"http.{url.scheme}://{url.netloc.rpartition('@')[2]}/.extraHeader"
        secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        headers = [
            *self._repo.config.every("http.extraheader"),
            *self._repo.config.every(key.lower()),
        ]
        kept = [header for header in headers if not header.lower().startswith("authorization:")]
        values = [*filter(None, kept), f"Authorization: Basic {secret}"]
        env = {f"STACKTOOL_HEADER_{index}": value for index, value in enumerate(values)}
        # The empty value resets the list: a second Authorization header would be refused.
        options = ["-c", f"{key}=", *(f"--config-env={key}={name}" for name in env)]
        return options, env | self._repo.hooks.disabling_env()

    def _push_url(self) -> str:
        """Return the URL that git's settings give for pushes, or an empty text for none."""
        if not any(key.endswith((".pushurl", ".pushinsteadof")) for key in self._repo.config):
            return ""
        return self._repo.git.attempt("remote", "get-url", "--push", "--", self.name).stdout.strip()

    def _check_push_url(self) -> None:
        """Refuse a remote that pushes to another repository than the one it fetches from."""
        url = self._push_url()
        if url and _repository_in(url) != _repository_in(self._url):
            raise UsageError(
                f"the remote {self.name} fetches from {_repository_in(self._url)}, "
                f"but pushes to {_repository_in(url)}",
                hint="Give each repository a remote of its own. If one is your fork, name it with "
                "`git config stacktool.pushRemote NAME`.",
            )


def _repository_in(url: str) -> str:
    """Return the `owner/name` at the end of a clone URL, in lower case."""
    return "/".join(re.split("[/:]", url.rstrip("/").removesuffix(".git").lower())[-2:])


def _pre_push_input(updates: Sequence[Update]) -> str:
    """Return a pre-push hook's input: a local ref and its id, then the remote's."""
    lines = []
    for update in updates:
        nothing = "0" * len(update.new or update.old or "")
        local = f"{update.new or '(delete)'} {update.new or nothing}"
        lines.append(f"{local} {update.ref} {update.old or nothing}\n")
    return "".join(lines)


def _chunks(updates: Sequence[Update], most: int) -> Iterator[list[Update]]:
    """Divide updates into pushes of at most `most` refs, with each change's branches in one.

    If a change's branches cannot fit in one push, its last ones stay together.
    """
    chunk: list[Update] = []
    for _, grouped in groupby(updates, lambda update: update.branch.rpartition("/")[0]):
        group = list(grouped)
        if chunk and len(chunk) + len(group) > most:
            yield chunk
            chunk = []
        while len(group) > most:
            size = len(group) % most or most
            yield group[:size]
            group = group[size:]
        chunk += group
    yield chunk


def _rejected(outcome: Outcome) -> dict[str, str]:
    """Return each branch that a push did not update, with git's reason."""
    rows = filter(None, map(_PORCELAIN.fullmatch, outcome.stdout.splitlines()))
    return {row[2].removeprefix("refs/heads/"): row[3] for row in rows if row[1] == "!"}


def _remarks(outcome: Outcome) -> list[str]:
    """Return what the server said, which git prints after `remote:`."""
    lines = (line for line in outcome.stderr.splitlines() if line.startswith("remote:"))
    return [text for line in lines if (text := line.removeprefix("remote:").strip())]


def _explain(outcome: Outcome) -> StacktoolError:
    """Return the error for a failed push, from git's output alone."""
    failed, said = _rejected(outcome), _remarks(outcome)
    if raced := [branch for branch, why in failed.items() if _RACE.search(why)]:
        return BranchMoved(raced)
    # A rule blames a ref. A ref that moved while the pack was on its way fails them all alike.
    is_unblamed = not said and all("atomic transaction failed" in why for why in failed.values())
    if failed and (is_unblamed or any(map(_RACE.search, said))):
        return BranchMoved(list(failed))
    if failed:
        return PushRejected(
            "the server refused the push",
            details=said or [f"{branch}: {why}" for branch, why in failed.items()],
            hint="That push changed nothing. Meet the rule that it names, and try again.",
        )
    return GitFailed("push", outcome)


def remote_url(repo: Repository, remote: str) -> str:
    """Return a remote's URL as git would use it, after `insteadOf`. Refuse an unknown remote."""
    urls = repo.config.every(f"remote.{remote}.url")
    if len(urls) == 1 and urls[0] and not any(key.endswith(".insteadof") for key in repo.config):
        return urls[0]
    found = repo.git.attempt("remote", "get-url", "--", remote)
    if found.status:
        raise UsageError(
            f"this repository has no remote named {remote}",
            hint=f"Run `git remote add {quote(remote)} URL`, or choose another with "
            "`git config stacktool.remote NAME`.",
        )
    return found.stdout.strip()
