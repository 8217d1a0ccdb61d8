"""Reads files from trunk on Gitea, and remembers them for as long as their folder is unchanged."""

import msgspec

from stacktool.forge.gitea.api import Api
from stacktool.forge.http import steps
from stacktool.policy.files import file_text


class _Entry(msgspec.Struct):
    path: str
    sha: str


class _Tree(msgspec.Struct):
    tree: list[_Entry] | None = None
    truncated: bool = False


class Files:
    """A cache of files' texts, by the id of the entry at the top of the tree that holds them.

    One listing of a commit's top folder thus answers for every file that it lacks or has not
    changed. No method retries.
    """

    def __init__(self, api: Api) -> None:
        self._api = api
        self._tops: dict[str, _Tree] = {}
        self._texts: dict[tuple[str, str], str | None] = {}

    def list_top(self, commit: str) -> None:
        """Read the top folder of a commit, unless it is known. `text` needs that first."""
        if commit not in self._tops:
            found = self._api.find(f"git/trees/{commit}", _Tree, "list the files of trunk")
            self._tops[commit] = found or _Tree(truncated=True)

    def text(self, commit: str, path: str) -> str | None:
        """Return the text of a file at a commit, or None if it has no such file."""
        top, name = self._tops[commit], path.partition("/")[0]
        holder = next((entry.sha for entry in top.tree or () if entry.path == name), None)
        if not (holder or top.truncated):
            return None
        key = holder or commit, path
        if key not in self._texts:
            response = self._api.send("GET", f"raw/{steps(path)}?ref={commit}")
            if response.status != 404:
                self._api.check(response, f"read {path}")
            self._texts[key] = None if response.status == 404 else file_text(response.body)
        return self._texts[key]
