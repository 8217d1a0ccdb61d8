"""Drafts: the commits that a plan means to write. They have nothing to do with draft pull requests.

A draft has a stand-in id and takes its place in the graph, so a plan can check every merge base
before anything is signed or pushed.
"""

from collections.abc import Sequence

from stacktool.stack import trailers
from stacktool.stack.commits import Commit, Identity
from stacktool.stack.credits import credits_in
from stacktool.stack.graph import Graph
from stacktool.stack.revisions import Record
from stacktool.stack.slots import Layout
from stacktool.values import Value, replace

SIGN_OFF = "signed-off-by"
COMMITTER = Identity("", "", "")
"""A blank author, which stands for whoever applies the plan."""


class SignOffs(Value, frozen=True):
    """The sign-offs that a change's generated commits need in order to pass a DCO check."""

    signers: tuple[str, ...] = ()
    author: Identity = COMMITTER
    """The author for them, without a date. The check wants a sign-off by author or committer."""

    @classmethod
    def of(cls, commit: Commit) -> "SignOffs":
        """Return the sign-offs in the message of `commit`, with its author."""
        signers = tuple(v for key, v in credits_in(commit.text) if key.lower() == SIGN_OFF)
        return cls(signers, replace(commit.readable_author, date="")) if signers else cls()

    def under(self, message: str) -> str:
        """Return `message` with a `Signed-off-by` trailer for each signer."""
        return trailers.append(message, [("Signed-off-by", signer) for signer in self.signers])


class Drafts:
    """The commits that a plan has drafted so far, and a copy of the graph that includes them."""

    def __init__(self, graph: Graph, reusable: Sequence[Commit] = ()) -> None:
        """Start with no drafts. One that would only repeat a `reusable` commit is that commit."""
        self.graph = graph.copy()
        self._reusable = reusable
        self.commits: list[Commit] = []

    def add(
        self,
        tree: str,
        parents: Sequence[str],
        message: str,
        author: Identity = COMMITTER,
        encoding: str | None = None,
    ) -> str:
        """Draft a commit, and return its stand-in id, or the id of an equal reusable commit."""
        for old in self._reusable:
            is_alike = (old.tree, old.parents, old.message) == (tree, tuple(parents), message)
            # A draft without a date gets its author only when it is written.
            if is_alike and (old.author == author or not author.date):
                return old.sha
        sha = f"{len(self.commits) + 1:0{len(tree)}x}"
        self.commits.append(Commit(sha, tree, tuple(parents), author, message, encoding))
        self.graph.add(self.commits[-1])
        return sha

    def generate(self, tree: str, parents: Sequence[str], message: str, sign_offs: SignOffs) -> str:
        """Draft a generated commit with these sign-offs, and return its stand-in id."""
        return self.add(tree, parents, sign_offs.under(message), sign_offs.author)

    def revise(
        self,
        head: str | None,
        tree: str,
        record: Record,
        note: str,
        layout: Layout,
        sign_offs: SignOffs,
    ) -> str:
        """Draft a revision with `tree`, on `head` if there is one, and return its stand-in id.

        It merges the base that `record` names, unless `head` has that already.
        """
        parents = [head] if head else []
        if not head or not self.graph.reaches(head, record.base):
            parents.append(record.base)
        message = record.message(note, poisoned=layout == "isolated")
        return self.generate(tree, parents, message, sign_offs)
