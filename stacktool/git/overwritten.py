"""Copies of the files that hold more than git stores, made before they are overwritten.

A clean filter may strip a notebook's outputs, and git knows no mode but executable or not. So a
tree does not bring such a file back. Its copy is filed under its path and its blob, and takes the
place of git's version when that blob is next checked out there. That is what makes `abort`, `undo`
and the way back from a lower change exact.
"""

import filecmp
import hashlib
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from stacktool.git.objects import Objects
from stacktool.git.runner import Git
from stacktool.progress import Progress
from stacktool.stack.commits import readable
from stacktool.values import Value

KEPT_DAYS = 30
_FILE_MODES = ("100644", "100755")
_SHARED = stat.S_IRWXG | stat.S_IRWXO
_LFS_POINTER = b"version https://git-lfs"


class FileUpdate(Value, frozen=True):
    """One path that differs between two trees."""

    path: str
    old_mode: str
    new_mode: str
    old: str
    new: str
    """Like `old`, the id of a blob, or zeros where there is no such path."""


class Overwritten:
    """The store of copies of one worktree, in `stacktool/overwritten` of its git directory."""

    def __init__(
        self, git: Git, objects: Objects, root: Path, git_dir: Path, progress: Progress
    ) -> None:
        self._git, self._objects, self._root = git, objects, root
        self._folder = git_dir / "stacktool" / "overwritten"
        self._progress = progress
        self._unannounced: dict[str, Path] = {}

    def save(self, updates: Sequence[FileUpdate], env: Mapping[str, str]) -> dict[str, int]:
        """Copy the files whose content or mode these updates would lose.

        The index that `env` names must hold their old blobs. Returns each mode that git would not
        have given by itself, for `keep_modes`.
        """
        files = [one for one in updates if one.old_mode in _FILE_MODES and self._is_file(one.path)]
        if not files:
            return {}
        with tempfile.TemporaryDirectory(dir=Path(env["GIT_INDEX_FILE"]).parent) as scratch:
            modes = self._own_modes(files, Path(scratch))
            private = self._private_folders(files, Path(scratch))
            richer = self._richer(files, Path(scratch), env)
        stamp = time.time_ns()
        for one in files:
            is_gone = one.new_mode not in _FILE_MODES
            folders = private.intersection(_folders_above(one.path))
            if one.path in richer or (is_gone and (one.path in modes or folders)):
                shelf = self._folder / f"{stamp}-{one.old[:12]}"
                (copy := shelf / one.path).parent.mkdir(parents=True, exist_ok=True)
                for folder in folders:
                    shutil.copymode(self._root / folder, shelf / folder)
                shutil.copy(self._root / one.path, copy)
                self._unannounced |= {one.path: copy} if one.path in richer else {}
        return modes

    def put_back(self, updates: Sequence[FileUpdate]) -> list[str]:
        """Replace files that git has just written by their saved copies, and return those paths.

        Those copies are then deleted.
        """
        shelves, restored = self._shelves(), []
        for one in self._written(updates):
            holding = (s for s in shelves.get(one.new[:12], ()) if (s / one.path).is_file())
            if shelf := next(holding, None):
                for folder in _folders_above(one.path):
                    _narrow_mode(self._root / folder, shelf / folder)
                file, copy = self._root / one.path, shelf / one.path
                file.unlink()
                shutil.copyfile(copy, file)
                file.chmod(_with_gits_bit(stat.S_IMODE(copy.stat().st_mode), one.new_mode))
                copy.unlink()
                restored.append(one.path)
        return restored

    def keep_modes(self, updates: Sequence[FileUpdate], modes: Mapping[str, int]) -> None:
        """Give the files that git has just written the modes that `save` returned.

        So a file that only its owner could read stays so, with new content or under a new name.
        """
        moved = {one.old: modes[one.path] for one in updates if one.path in modes}
        for one in self._written(updates if modes else ()):
            is_new = one.old_mode not in _FILE_MODES
            if mode := moved.get(one.new) if is_new else modes.get(one.path):
                is_same_kind = one.old_mode == one.new_mode
                (self._root / one.path).chmod(
                    mode if is_same_kind else _with_gits_bit(mode, one.new_mode)
                )

    def announce(self) -> None:
        """Tell the user of each file that this command has copied and not put back."""
        while self._unannounced:
            path, copy = self._unannounced.popitem()
            if copy.exists():
                self._progress.notice(
                    f"{readable(path)} held more than git stores, as with a clean filter. That is "
                    "put back when stacktool returns to the old version, as `undo` does. "
                    f"Until then it is kept as {readable(str(copy))}."
                )

    def _written(self, updates: Iterable[FileUpdate]) -> Iterator[FileUpdate]:
        """Yield the updates that have left a regular file on disk."""
        return (one for one in updates if one.new_mode in _FILE_MODES and self._is_file(one.path))

    def _is_file(self, path: str) -> bool:
        file = self._root / path
        return file.is_file() and not file.is_symlink()

    def _own_modes(self, files: Sequence[FileUpdate], scratch: Path) -> dict[str, int]:
        """Return the mode of each file that has another mode than git would give it.

        The umask and the file system decide what git gives, so two probe files are made in
        `scratch`.
        """
        usual = {}
        for kind, wanted in zip(_FILE_MODES, (0o666, 0o777), strict=True):
            (probe := scratch / kind).touch(wanted)
            usual[kind] = stat.S_IMODE(probe.stat().st_mode)
        found = ((one, stat.S_IMODE((self._root / one.path).stat().st_mode)) for one in files)
        return {one.path: mode for one, mode in found if mode != usual[one.old_mode]}

    def _private_folders(self, files: Sequence[FileUpdate], scratch: Path) -> set[Path]:
        """Return the folders above these files that are less open than git would make them anew."""
        (probe := scratch / "folder").mkdir()
        usual = probe.stat().st_mode & _SHARED
        folders = {folder for one in files for folder in _folders_above(one.path)}
        return {folder for folder in folders if usual & ~(self._root / folder).stat().st_mode}

    def _richer(
        self, files: Sequence[FileUpdate], scratch: Path, env: Mapping[str, str]
    ) -> set[str]:
        """Return the files that a checkout of their blobs would not give back byte for byte."""
        converted = [one.path for one in files if self._may_lose(one)]
        if converted:
            options = (f"--prefix={scratch.as_posix()}/files/", "-z", "--stdin")
            names = "".join(f"{path}\0" for path in converted)
            self._git.attempt("checkout-index", *options, stdin=names, env=env)
        same, *_ = filecmp.cmpfiles(self._root, scratch / "files", converted, shallow=False)
        return {*converted} - {*same}

    def _may_lose(self, update: FileUpdate) -> bool:
        """Return whether a file differs from its blob, and so may hold more than git stores.

        A file of Git LFS does not count, since LFS has its content, which may be very large.
        """
        file = self._root / update.path
        header = b"blob %d\0" % file.stat().st_size
        name = "sha1" if len(update.old) == 40 else "sha256"
        with file.open("rb") as data:
            digest = hashlib.file_digest(data, lambda: hashlib.new(name, header))
        if digest.hexdigest() == update.old:
            return False
        return not (self._objects.read(update.old, "blob") or b"").startswith(_LFS_POINTER)

    def _shelves(self) -> dict[str, list[Path]]:
        """Return the folders of copies, newest first, by the start of their blob's id.

        Those that are older than `KEPT_DAYS` are deleted.
        """
        found: dict[str, list[Path]] = {}
        for shelf in sorted(self._folder.glob("*-*"), reverse=True):
            stamp, _, blob = shelf.name.partition("-")
            with suppress(ValueError):
                if time.time() - int(stamp) / 1e9 > KEPT_DAYS * 86_400:
                    shutil.rmtree(shelf, ignore_errors=True)
                else:
                    found.setdefault(blob, []).append(shelf)
        return found


def _folders_above(path: str) -> Sequence[Path]:
    return Path(path).parents[:-1]


def _narrow_mode(folder: Path, model: Path) -> None:
    """Take from `folder` each permission of the group and of others that `model` lacks."""
    if excess := folder.stat().st_mode & ~model.stat().st_mode & _SHARED:
        folder.chmod(stat.S_IMODE(folder.stat().st_mode) & ~excess)


def _with_gits_bit(mode: int, kind: str) -> int:
    """Return `mode`, made executable or not as git's mode `kind` says."""
    if bool(mode & stat.S_IXUSR) == (kind == "100755"):
        return mode
    return mode & 0o666 | ((mode & 0o444) >> 2 if kind == "100755" else 0)
