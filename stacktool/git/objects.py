"""Reads and writes commits, and replays patches, without an index or a working tree.

Writing an object changes nothing that anyone can see, so even a dry run may do it.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from stacktool.errors import StacktoolError, UsageError
from stacktool.git.config import Config
from stacktool.git.conversation import Conversation
from stacktool.git.isolation import as_options, isolated
from stacktool.git.runner import Git, GitFailed, Outcome
from stacktool.git.trees import Trees
from stacktool.stack.commits import Commit, Identity, decode, encode, is_id
from stacktool.values import Value, replace

_SCRATCH_AUTHOR = Identity("stacktool", "stacktool@localhost", "1 +0000")
_MAX_CONVERSATIONS = 8


class Conflict(Value, frozen=True):
    """The result of a merge that git could not finish, with the paths that conflict."""

    paths: tuple[str, ...]
    tree: str = ""
    """The merge as far as it went, with markers in those paths."""


class Objects:
    """The object store of one repository. It keeps the commits that it has read, and its merges."""

    def __init__(
        self, git: Git, config: Config, folder: Path, *, writes_copies: bool = False
    ) -> None:
        """`writes_copies` says that jj manages the commits, so a rewritten one is only a copy."""
        self._writes_copies = writes_copies
        self._folder = folder
        self._git = git
        self._config = config
        self._commits: dict[str, Commit] = {}
        self._present: set[str] = set()
        self._merges: dict[tuple[str, str, str], str | Conflict] = {}
        self._made: dict[Commit, str] = {}
        self._reader = Conversation(git, ["cat-file", "--batch-command"])
        self._conversations: dict[tuple[str, ...], Conversation] = {}
        self.trees = Trees(self.read, self._write)
        self._resources = ExitStack()

    def close(self) -> None:
        """End the long-lived git processes. The next read or write starts new ones."""
        for conversation in (self._reader, *self._conversations.values()):
            conversation.close()
        self._resources.close()
        vars(self).pop("_scratch_file", None)

    def commit(self, sha: str) -> Commit:
        """Return the commit with this id, or raise if the clone lacks it."""
        if sha not in self._commits:
            data = self.read(sha, "commit")
            if data is None:
                raise StacktoolError(
                    f"this clone lacks the commit {sha}",
                    hint="Run `git fetch` (with `--unshallow` in a shallow clone), and try again.",
                )
            self._commits[sha] = Commit.parse(sha, data)
        return self._commits[sha]

    def tree(self, sha: str) -> str:
        """Return the id of a commit's tree."""
        return self.commit(sha).tree

    def file(self, sha: str, path: str, *, most: int | None = None) -> bytes | None:
        """Return the content of a file in a commit or tree, or None if it has no such file.

        A file of more than `most` bytes is not read, and comes back empty.
        """
        name = f"{sha}:{path}"
        if "\n" in path or "\r" in path:
            # The reader takes one name to a line.
            name = self._git.attempt("rev-parse", "--verify", "--quiet", name).stdout.strip()
        if name and most and self.size(name) > most:
            return b""
        return self.read(name, "blob") if name else None

    def files_in(self, sha: str, folder: str) -> dict[str, str]:
        """Return the id of each file and folder that a commit has directly in `folder`, by path."""
        return self.trees.listing(self.tree(sha), folder)

    def all_paths(self, sha: str) -> list[str]:
        """Return the path of every file in a commit."""
        listing = self._git.run("ls-tree", "-r", "-z", "--name-only", "--full-tree", sha)
        return listing.split("\0")[:-1]

    def has_jj_conflict(self, sha: str) -> bool:
        """Return whether the commit holds a conflict that Jujutsu has recorded.

        Jujutsu marks those with a header and with special folders. A rewrite by git drops the
        header, but keeps the folders.
        """
        commit = self.commit(sha)
        return "jj:trees" in dict(commit.headers) or any(
            name.startswith(b".jjconflict-") for name in self.trees.names(commit.tree)
        )

    def missing(self, shas: Iterable[str]) -> set[str]:
        """Return those of these commits that the clone lacks."""
        unknown = set(shas) - self._commits.keys() - self._present
        if unknown and self._is_partial:
            # `git cat-file` would fetch them, one by one, to answer.
            options = ("--no-walk", "--missing=allow-any", "--ignore-missing", "--stdin")
            listed = self._git.run("rev-list", *options, stdin="\n".join(unknown) + "\n")
            self._present.update(listed.split())
        else:
            self._present.update(s for s in unknown if is_id(s) and self._info(s)[1] == "commit")
        return unknown - self._present

    @cached_property
    def me(self) -> Identity:
        """The user's name and e-mail address as git knows them, with the present time."""
        outcome = self._git.attempt("var", "GIT_COMMITTER_IDENT")
        if outcome.status:
            raise UsageError(
                "git does not know who you are",
                hint="Run `git config --global user.name NAME` and "
                "`git config --global user.email ADDRESS`.",
            )
        return Identity.parse(outcome.stdout.strip())

    @property
    def signs(self) -> bool:
        """Whether git's settings ask for new commits to be signed."""
        return self._config.flag("commit.gpgsign")

    def create(
        self,
        tree: str,
        parents: Sequence[str],
        message: str,
        *,
        author: Identity | None = None,
        encoding: str | None = None,
    ) -> str:
        """Write a new commit and return its id. It is signed if git's settings ask for that."""
        return self._commit(Commit("", tree, tuple(parents), author or self.me, message, encoding))

    def recreate(self, commit: Commit, tree: str, parents: Sequence[str]) -> str:
        """Write a copy of `commit` with another tree and other parents, and return its id.

        The copy keeps the author, the message and the headers that other tools have added.
        """
        # Jujutsu would show the trees that its own headers name, in place of the new one.
        headers = (h for h in commit.headers if tree == commit.tree or not h[0].startswith("jj:"))
        draft = replace(
            commit,
            tree=tree,
            parents=tuple(parents),
            headers=() if self._writes_copies else tuple(headers),
        )
        # Two branches that shared a commit go on sharing it, although each signature differs.
        if draft not in self._made:
            self._made[draft] = self._commit(draft)
        return self._made[draft]

    def draft(self, commit: Commit, tree: str, parents: Sequence[str]) -> str:
        """Write an unsigned stand-in for what `recreate` would write, and return its id.

        Plans and dry runs use these, since signing can ask for a passphrase or a touch of the key.
        """
        return self._store(replace(commit, tree=tree, parents=tuple(parents)), _SCRATCH_AUTHOR)

    def rewrite(
        self,
        commit: Commit,
        *,
        tree: str | None = None,
        parents: Sequence[str] | None = None,
        message: str | None = None,
    ) -> str:
        """Return the id of `commit` with these parts replaced, which is its own if none differs."""
        tree = tree or commit.tree
        parents = commit.parents if parents is None else tuple(parents)
        message = commit.message if message is None else message
        is_same = (tree, parents, message) == (commit.tree, commit.parents, commit.message)
        if is_same and not self._writes_copies:
            return commit.sha
        return self.recreate(replace(commit, message=message), tree, parents)

    def scratch(self, tree: str, *parents: str, message: str = "") -> str:
        """Write an unsigned throwaway commit, for the git commands that will not take a tree."""
        draft = Commit("", tree, parents, _SCRATCH_AUTHOR, f"{message}\n")
        return self._store(draft, _SCRATCH_AUTHOR)

    def replay(self, base: str, head: str, onto: str) -> str | Conflict:
        """Apply the patch from `base` to `head` to the commit `onto`.

        Return the tree, or a conflict.
        """
        return self.merge(self.tree(base), self.tree(onto), self.tree(head))

    def same_patch(self, old: tuple[str, str], new: tuple[str, str]) -> bool:
        """Return whether the (base, head) pair `new` is only the pair `old` on another base.

        `git patch-id` will not do, since it ignores indentation.
        """
        return self.replay(*old, onto=new[0]) == self.tree(new[1])

    def merge(self, base: str, ours: str, theirs: str) -> str | Conflict:
        """Merge three trees, and return the new tree or the conflict.

        The result is the same in every clone, since only the attributes that `ours` holds count.
        """
        if base == ours or ours == theirs:
            return theirs
        if base == theirs:
            return ours
        if (base, ours, theirs) not in self._merges:
            disjoint = self.trees.merge_disjoint(base, ours, theirs)
            self._merges[base, ours, theirs] = disjoint or self._merge(base, ours, theirs)
        return self._merges[base, ours, theirs]

    def merge_favouring_ours(self, base: str, ours: str, theirs: str) -> str:
        """Merge three trees, and let `ours` win where lines conflict.

        `git merge-tree -X ours` would do that, but only from git 2.43.
        """
        driver = "merge.favour.driver=git merge-file -q --ours %A %O %B || true"
        tree = self._merge(base, ours, theirs, "merge.default=favour", driver)
        return tree.tree if isinstance(tree, Conflict) else tree

    def changed_paths(self, base: str, head: str) -> list[str]:
        """Return the paths that differ between two commits or trees, both of a rename too."""
        return self.differences(base, head, "--name-only", "--ignore-submodules=none")

    def differences(self, old: str, new: str, *options: str) -> list[str]:
        """Run `git diff-tree -z` on two commits or trees, and return the fields that it prints."""
        # `git diff-tree` would read the whole index, and has no use for it.
        no_index = {"GIT_INDEX_FILE": str(self._folder / "no-index")}
        lines = self.diff(old, new, ["-r", "-z", "--no-renames", *options], env=no_index)
        return decode(b"".join(lines)).split("\0")[:-1]

    def diff(
        self,
        old: str,
        new: str,
        options: Sequence[str],
        *,
        settings: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> Iterator[bytes]:
        """Yield the lines that `git diff-tree` prints for two commits or trees.

        All diffs with the same options share one process. `settings` are git's, as `key=value`.
        """
        trees = " ".join(self._info(f"{name}^{{tree}}")[0] or name for name in (old, new))
        # git repeats a line that names no object, which marks the end of the diff.
        end = f"end-{os.urandom(16).hex()}"
        command = (*as_options(*settings), "diff-tree", "--stdin", *options)
        with self._conversation(command, env).asking(f"{trees}\n{end}") as answer:
            if answer.line() != encode(f"{trees}\n"):
                raise GitFailed("diff-tree", Outcome(1, "", f"cannot read {old} or {new}"))
            mark = encode(f"{end}\n")
            while not (line := answer.line()).endswith(mark):
                yield line
        if rest := line.removesuffix(mark):
            yield rest

    def _merge(self, base: str, ours: str, theirs: str, *settings: str) -> str | Conflict:
        """Have `git merge-tree` merge three trees, with no settings but `settings`."""
        # Before git 2.40 there is no `--merge-base`, so the sides get a common parent instead.
        root = self.scratch(base)
        command = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages")
        sides = self.scratch(ours, root), self.scratch(theirs, root)
        self._download_for(*command, *sides)
        with isolated(self._git, self._folder, root) as repository:
            # Before git 2.41 there is no `GIT_ATTR_SOURCE`, and attributes come from files.
            repository.write(dict(self.trees.attributes(ours, theirs)))
            outcome = repository.attempt(
                *as_options(*settings, *self._settings("core.sharedrepository")),
                *command,
                *sides,
                env={"GIT_ATTR_SOURCE": ours},
            )
        tree, *paths = outcome.stdout.rstrip("\0").split("\0")
        if outcome.status > 1 or not tree:
            raise GitFailed("merge-tree", outcome, "stacktool needs git 2.38 or newer.")
        return Conflict(tuple(dict.fromkeys(paths)), tree) if outcome.status else tree

    def _download_for(self, *merge: str) -> None:
        """In a partial clone, fetch the blobs that a merge will read, by running that merge here.

        The isolated repository in which the real merge runs cannot fetch anything.
        """
        config = self._config
        if self._is_partial:
            drivers = (f"{key}=true" for key in config if re.fullmatch(r"merge\..+\.driver", key))
            renames = ("merge.renames=true", "merge.directoryRenames=conflict")
            outcome = self._git.attempt(*as_options(*renames, *drivers), *merge)
            if outcome.status > 1:
                raise GitFailed("merge-tree", outcome)

    def _settings(self, *prefixes: str) -> list[str]:
        """Return the clone's git settings whose keys start with these prefixes, as `key=value`."""
        return [f"{key}={value}" for key, value in self._config.items() if key.startswith(prefixes)]

    def read(self, name: str, kind: str) -> bytes | None:
        """Return an object's bytes, or None unless it is of that kind, such as `blob`."""
        with self._reader.asking(f"contents {name}") as answer:
            sha, found, size = _header(decode(answer.line()[:-1]))
            if not sha:
                return None
            data = answer.read(size)
            answer.line()
        return data if found == kind else None

    def size(self, name: str) -> int:
        """Return an object's size in bytes without reading it, or 0 if there is no such object."""
        return self._info(name)[2]

    def tip_of(self, name: str) -> str | None:
        """Return the commit that a ref points at now, or that an id names. None if there is none.

        A revision such as `main@{9}` could end `git cat-file`, and is for `Repository.resolve`.
        """
        return self._info(f"{name}^{{commit}}")[0] or None

    def _info(self, name: str) -> tuple[str, str, int]:
        """Return an object's id, kind and size, which are all empty if there is no such object."""
        return _header(self._reader.ask(f"info {name}"))

    def _commit(self, draft: Commit) -> str:
        """Write a commit with the user as its committer, signed if git's settings ask for that."""
        return self._sign(draft) if self.signs else self._store(draft, self.me)

    def _store(self, draft: Commit, committer: Identity) -> str:
        """Write a commit byte for byte and unsigned, and return its id."""
        # `commit-tree` would tidy the author's name and recode a message that is not UTF-8.
        header = [f"tree {draft.tree}", *(f"parent {parent}" for parent in draft.parents)]
        header += [f"author {draft.author}", f"committer {committer}"]
        if draft.encoding:
            header.append(f"encoding {draft.encoding}")
        header += [f"{name} {value}" for name, value in draft.headers]
        data = encode("\n".join([*header, "", draft.message]))
        sha = self._write("commit", data)
        self._commits[sha] = Commit.parse(sha, data)
        return sha

    def _write(self, kind: str, data: bytes) -> str:
        """Store `data` as an object of that kind, and return its id."""
        writer = self._conversation(
            ("hash-object", "-w", "-t", kind, "--no-filters", "--stdin-paths")
        )
        # ext4 sends a file to the disk at once if it was written over.
        self._scratch_file.unlink(missing_ok=True)
        self._scratch_file.write_bytes(data)
        return writer.ask(str(self._scratch_file))

    def _sign(self, draft: Commit) -> str:
        """Have git write and sign a commit, and return its id."""
        encoding = ("-c", f"i18n.commitEncoding={draft.encoding or 'UTF-8'}")
        if draft.headers:
            outcome = self._sign_by_amending(draft, *encoding)
        else:
            parents = (arg for parent in draft.parents for arg in ("-p", parent))
            command = (*encoding, "commit-tree", "-S", *parents, draft.tree)
            outcome = self._git.attempt(
                *command, stdin=draft.message, env=draft.author.env("AUTHOR")
            )
        if outcome.status:
            raise StacktoolError(
                "git could not sign a commit",
                details=outcome.stderr.strip().splitlines(),
                rerun="Check that `git commit -S` works, and run the same command again.",
            )
        return outcome.stdout.strip()

    def _sign_by_amending(self, draft: Commit, *options: str) -> Outcome:
        """Sign a commit that has other tools' headers. The outcome's stdout is the new id.

        Of git's commands that sign, only `commit --amend` keeps such headers.
        """
        settings = self._settings("user.", "gpg.", "core.sharedrepository")
        # A key can be a path from the top of the clone, or itself, and too long for a path.
        key = self._git.directory / self._config.get("user.signingkey", "")
        if os.path.isfile(key):  # noqa: PTH113
            settings.append(f"user.signingkey={key}")
        amend = (
            *(*options, *as_options(*settings), "commit", "--amend", "-S", "--quiet", "--file=-"),
            *("--cleanup=verbatim", "--allow-empty", "--allow-empty-message", "--no-post-rewrite"),
        )
        with isolated(self._git, self._folder, self._store(draft, self.me)) as repository:
            outcome = repository.attempt("read-tree", "HEAD")
            if not outcome.status:
                committer = self.me.env("COMMITTER")
                outcome = repository.attempt(*amend, stdin=draft.message, env=committer)
            return outcome if outcome.status else repository.attempt("rev-parse", "HEAD")

    def _conversation(
        self, command: tuple[str, ...], env: Mapping[str, str] | None = None
    ) -> Conversation:
        """Return the long-lived git for a command. Of too many, the longest unused one is ended."""
        running = self._conversations
        found = (
            running.pop(command) if command in running else Conversation(self._git, command, env)
        )
        running[command] = found
        if len(running) > _MAX_CONVERSATIONS:
            running.pop(next(iter(running))).close()
        return found

    @cached_property
    def _is_partial(self) -> bool:
        """Whether this is a partial clone, in which git fetches any object that it misses."""
        pattern = r"remote\..+\.promisor|extensions\.partialclone"
        return any(re.fullmatch(pattern, key) for key in self._config)

    @cached_property
    def _scratch_file(self) -> Path:
        """The temporary file through which data reaches `git hash-object`."""
        folder = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="stacktool-"))
        return Path(folder, "object")


def _header(line: str) -> tuple[str, str, int]:
    """Parse the id, kind and size in an answer of `git cat-file`. All are empty for "missing"."""
    fields = line.rsplit(" ", 2)
    return (fields[0], fields[1], int(fields[2])) if fields[-1].isdecimal() else ("", "", 0)
