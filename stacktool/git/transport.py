"""Fetches and pushes.

A fetch names commits, not branches, so it brings exactly what the forge reported. A push is
atomic and leased, so it either fits the snapshot that it was planned from or changes nothing.
"""

import base64
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, product
from pathlib import PurePosixPath
from shlex import quote
from urllib.parse import urlsplit

from stacktool.background import Background
from stacktool.errors import Denied, Refused, StacktoolError, UsageError
from stacktool.git.repository import Repository
from stacktool.git.runner import GitFailed, Outcome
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
    """A hook or one of the server's rules turned the push down."""


class PushFumbled(StacktoolError):
    """The server failed at every try. No rule is against the push, so a later one may pass."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(
            "the server failed to take the push",
            details=dict.fromkeys(_remarks(outcome) or _rejected(outcome).values()),
            rerun="Run the same command again later. It carries on where it stopped.",
        )


class BranchInTheWay(Refused):
    def __init__(self, existing: str, wanted: str) -> None:
        super().__init__(
            f"the remote's branch {existing} is in the way of {wanted}",
            details=["git cannot have a branch and a folder of branches under one name."],
            hint=f"Rename {existing} on the server or delete it, and run the same command again.",
        )


class PushDenied(Denied, PushRejected):
    """The token that git was lent may not make the push."""


class Transport:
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
        """`deny` makes the error from a forbidden action, the server's words and the permission.

        `fork` names the repository, if that is another person's.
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
        self._ahead: Background[None] | None = None

    def to_sibling(self, full_name: str) -> "Transport":
        """For another repository on the same server, such as a contributor's fork."""
        url = re.sub(r"[^/:]+/[^/]+/*$", lambda _: f"{full_name}.git", self._url)
        url = re.sub(r"^(https?://)[^/]*@", r"\1", url)
        return Transport(
            self._repo, url, url, self._token, self._deny, self._progress, self._scope, full_name
        )

    def tracking_ref(self, branch: str) -> str:
        return f"refs/remotes/{self.name}/{branch}"

    def fetch(self, shas: Iterable[str], track: Mapping[str, str] | None = None) -> None:
        """Get those commits that the clone lacks. `track` gives branches and their tips."""
        track = track or {}
        if self._ahead:
            self._ahead.finish()
        missing = self._repo.objects.missing([*shas, *track.values()])
        if not missing:
            return
        self._progress.step("Fetching")
        tracked = [f"+{sha}:{self.tracking_ref(branch)}" for branch, sha in track.items()]
        self._fetch([*sorted(missing - set(track.values())), *tracked])

    def receive(self, branch: str, tip: str, data: bytes) -> None:
        """Spares the fetch of a merge whose tree this command has worked out by itself."""
        if self._repo.objects.receive(tip, data):
            # Another git may hold its lock, and nothing here depends on it.
            ref = self.tracking_ref(branch)
            self._repo.git.attempt("update-ref", "-m", "stacktool fetch", ref, tip)

    def fetch_ahead(self, branch: str) -> Background[None]:
        """Start on a branch that is known to have moved. `fetch` makes up for any failure."""

        def attempt() -> None:
            with suppress(GitFailed):
                self._fetch([f"+refs/heads/{branch}:{self.tracking_ref(branch)}"])

        self._ahead = Background(attempt)
        return self._ahead

    def can_get(self, shas: Sequence[str]) -> bool:
        """Fetches commits that the server may have collected since."""
        try:
            self.fetch(shas)
        except GitFailed as failure:
            if "not our ref" not in failure.outcome.stderr:
                raise
        return not self._repo.objects.missing(shas)

    def graph(self, tips: Iterable[str], trunk: str) -> Graph:
        """The graph of `tips`, for which a shallow clone is deepened until they meet trunk."""
        tips = set(tips)
        depth = 64
        while self._repo.is_shallow and self._is_cut_off(tips, trunk):
            self._progress.step("Deepening this shallow clone")
            self._fetch([trunk, *tips], f"--deepen={depth}" if depth < 10_000 else "--unshallow")
            depth *= 8
        return self._repo.history.graph(tips, trunk)

    def tips(self, refs: Iterable[str]) -> dict[str, str]:
        """Where these full ref names point on the remote."""
        listing = self._retrying("ls-remote", ["--", self.name, *refs])
        return {ref: sha for sha, ref in map(str.split, listing.stdout.splitlines())}

    def rehearse(self, updates: Sequence[Update]) -> None:
        """Run the pre-push hook for a push that has to come after other writes."""
        if self._repo.has_hook("pre-push"):
            outcome = self._push(updates, "--dry-run", hook=True)
            if outcome.status:
                raise self._denial(outcome) or _explain(outcome)

    def push(self, updates: Sequence[Update], *, hook: bool = False) -> None:
        """Push all at once, or slot by slot where the repository caps the refs of a push."""
        self._scope.check_updates(updates, self._fork)
        self._check_push_url()
        pending = list(updates)
        failures = 0
        if hook and len(pending) > self._max_refs:
            self.rehearse(pending)
            hook = False
        while pending:
            chunk = next(_chunks(pending, self._max_refs))
            outcome = self._push(chunk, hook=hook)
            said = outcome.stdout + outcome.stderr
            if self._repo.jj and self.name != self._url:
                # jj would take these remote-tracking refs for bookmarks, and show them.
                self.untrack(update.branch for update in chunk)
            # What a hook prints is its own affair, however much it reads like a network fault.
            if hook and _is_hooks_refusal(outcome):
                raise _explain(outcome)
            # Git runs the hook once it has reached the server, and before it sends anything.
            hook = hook and "unable to access" in said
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
        """Deletes the remote-tracking refs of our own branches, which nothing here reads."""
        refs = (self.tracking_ref(branch) for branch in branches if Slot.of(branch))
        self._repo.git.attempt(
            "update-ref", "--stdin", stdin="".join(f"delete {r}\n" for r in refs)
        )

    def upload_large_files(self, updates: Sequence[Update], *, hook: bool) -> None:
        """Git LFS uploads from the pre-push hook, and a pointer is no use without its file."""
        repo = self._repo
        store = repo.common_dir / repo.config.get("lfs.storage", "lfs") / "objects"
        has_own_hook = (
            repo.has_hook("pre-push") and b"lfs" in (repo.hooks / "pre-push").read_bytes()
        )
        if not store.is_dir() or "filter.lfs.clean" not in repo.config or (hook and has_own_hook):
            return
        lines = [f"{u.new} {u.new} {u.ref} {u.old or '0' * len(u.new)}\n" for u in updates if u.new]
        lending, env = self._credentials()
        outcome = repo.git.attempt(
            *lending, "lfs", "pre-push", self.name, stdin="".join(lines), env=env
        )
        if outcome.status:
            raise StacktoolError(
                "Git LFS could not upload the stack's large files",
                details=(outcome.stdout + outcome.stderr).strip().splitlines(),
                rerun="Nothing was pushed. Fix what it reports, and run the same command again.",
            )

    def _may_pass(self, said: str) -> bool:
        """GitHub can refuse an App's token for some seconds after it was made."""
        is_too_new = _SIGNED_OUT.search(said) and (self._token() or "").startswith("ghs_")
        return bool(is_too_new or _TRANSIENT.search(said) or _FUMBLE.search(said))

    def _denial(self, outcome: Outcome) -> PushDenied | None:
        """git's own credential may well do, so the token has to be named."""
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
        """Servers word a lost race, a clash of names and a rule's refusal much alike."""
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
        tips = self.tips(update.ref for update in updates)
        return [update for update in updates if tips.get(update.ref) != update.new]

    def _push(self, updates: Sequence[Update], *options: str, hook: bool) -> Outcome:
        lending, env = self._credentials()
        args = [
            *lending,
            *("-c", f"remote.{self.name}.mirror=false", "push", "--porcelain", "--atomic"),
            *("--no-follow-tags", "--recurse-submodules=no", *options),
            *(() if hook else ("--no-verify",)),
            *(f"--force-with-lease={u.ref}:{u.old or ''}" for u in updates),
            *("--", self.name, *(f"{u.new or ''}:{u.ref}" for u in updates)),
        ]
        if hook and self._repo.has_hook("pre-push"):
            return self._repo.git.stream(*args, on_line=self._show, env=env)
        return self._repo.git.attempt(*args, env=env)

    def _show(self, line: str) -> None:
        if not (_PORCELAIN.fullmatch(line) or _is_gits_own(line)):
            self._progress.output(line)

    def _fetch(self, refspecs: Sequence[str], *options: str) -> None:
        quietly = ("--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-auto-gc")
        self._retrying(
            "fetch",
            [*quietly, "--no-recurse-submodules", *options, "--stdin", "--", self.name],
            stdin="".join(f"{refspec}\n" for refspec in refspecs),
        )

    def _retrying(self, command: str, args: Sequence[str], stdin: str = "") -> Outcome:
        for attempt in range(_ATTEMPTS):
            if attempt:
                self._progress.wait(0.2 * 4 ** (attempt - 1), "The connection was cut off")
            # Only version 2 of the protocol lets every server hand out a commit by its id.
            lending, env = self._credentials()
            outcome = self._repo.git.attempt(
                *lending, "-c", "protocol.version=2", command, *args, stdin=stdin, env=env
            )
            if not outcome.status:
                return outcome
            if not self._may_pass(outcome.stderr):
                break
        raise GitFailed(command, outcome)

    def _is_cut_off(self, tips: set[str], trunk: str) -> bool:
        """Whether a history ends before it meets trunk's, or runs on past where trunk's ends."""
        cuts = set((self._repo.common_dir / "shallow").read_text(encoding="ascii").split())
        return any(
            sha in cuts or not self._repo.objects.commit(sha).parents
            for sha in self._repo.history.between([trunk], tips)
        )

    def _credentials(self) -> tuple[list[str], dict[str, str]]:
        """The options and variables that lend git the token, for this remote's host only.

        A header in the environment stays out of argument lists and, unlike the answer of a
        credential helper, is never handed to other helpers to be stored.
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
        return ["-c", f"{key}=", *(f"--config-env={key}={name}" for name in env)], env

    def _check_push_url(self) -> None:
        """What was read from one repository says nothing of another's branches."""
        config = self._repo.config
        if not any(key.endswith((".pushurl", ".pushinsteadof")) for key in config):
            return
        url = self._repo.git.attempt("remote", "get-url", "--push", "--", self.name).stdout.strip()
        if url and _repository_in(url) != _repository_in(self._url):
            raise UsageError(
                f"the remote {self.name} fetches from {_repository_in(self._url)}, "
                f"but pushes to {_repository_in(url)}",
                hint="Give each repository a remote of its own. If one is your fork, name it with "
                "`git config stacktool.pushRemote NAME`.",
            )


def _repository_in(url: str) -> str:
    return "/".join(re.split("[/:]", url.rstrip("/").removesuffix(".git").lower())[-2:])


def _is_gits_own(line: str) -> bool:
    own = r"To \S+$|Done$|remote:|error: (failed to push|atomic push failed)|Pushing to \S+$"
    return re.match(own, line) is not None


def _chunks(updates: Sequence[Update], most: int) -> Iterator[list[Update]]:
    """Keep a slot's branches in one push. If they cannot fit, its last ones stay together."""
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


def _is_hooks_refusal(outcome: Outcome) -> bool:
    """git gave up without a word on any ref, and without a fault of the connection."""
    lines = outcome.stdout.splitlines()
    return (
        "error: failed to push some refs" in outcome.stderr
        and not any(line == "Done" or _PORCELAIN.fullmatch(line) for line in lines)
        and "send-pack: " not in outcome.stderr
    )


def _rejected(outcome: Outcome) -> dict[str, str]:
    """Each branch that a push did not update, with git's reason."""
    rows = filter(None, map(_PORCELAIN.fullmatch, outcome.stdout.splitlines()))
    return {row[2].removeprefix("refs/heads/"): row[3] for row in rows if row[1] == "!"}


def _remarks(outcome: Outcome) -> list[str]:
    """What the server said, which git prints after `remote:`."""
    lines = (line for line in outcome.stderr.splitlines() if line.startswith("remote:"))
    return [text for line in lines if (text := line.removeprefix("remote:").strip())]


def _explain(outcome: Outcome) -> StacktoolError:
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
    if _is_hooks_refusal(outcome):
        return PushRejected(
            "the pre-push hook refused the push",
            hint="Nothing was pushed. Fix what it reports, or skip it with `--no-verify`.",
        )
    return GitFailed("push", outcome)


def remote_url(repo: Repository, remote: str) -> str:
    """After `insteadOf`, as git itself would use it."""
    found = repo.git.attempt("remote", "get-url", "--", remote)
    if found.status:
        raise UsageError(
            f"this repository has no remote named {remote}",
            hint=f"Run `git remote add {quote(remote)} URL`, or choose another with "
            "`git config stacktool.remote NAME`.",
        )
    return found.stdout.strip()
