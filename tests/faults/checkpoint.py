"""Winds a repository on the sandbox and a clone back, which is cheaper than building them again."""

import copy
import shutil

from stacktool.sandbox.model.records import Record


class Checkpoint:
    def __init__(self, developer, store):
        self._origin = origin = developer.origin
        # The server's objects stay, since its caches name them. Nothing reaches them any more.
        self._folders = {developer.path: store / "clone", origin.path / "refs": store / "refs"}
        for folder, saved in self._folders.items():
            shutil.copytree(folder, saved)
        self._state, _ = self._copy((vars(origin), origin.bare.refs))

    def restore(self):
        origin = self._origin
        with origin.site.lock:
            for folder, saved in self._folders.items():
                shutil.rmtree(folder)
                shutil.copytree(saved, folder)
            (fields, origin.bare.refs), made = self._copy(self._state)
            vars(origin).update(fields)
            origin.site.nodes |= {one.node_id: one for one in made if isinstance(one, Record)}

    def _copy(self, state):
        origin = self._origin
        memo = {id(kept): kept for kept in (origin, origin.site, origin.history, origin.bare)}
        return copy.deepcopy(state, memo), memo.values()
