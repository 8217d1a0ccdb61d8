"""One branch update of a push."""

from stacktool.values import Value


class Update(Value, frozen=True):
    branch: str
    """A branch's short name, or a full name that starts with `refs/`."""
    old: str | None
    """The lease: where the branch must be now. None if it must not exist."""
    new: str | None
    """None deletes the branch."""
    leased: bool = True
    """Without a lease the push is a plain one, which git makes only as a fast-forward."""

    @property
    def ref(self) -> str:
        return self.branch if self.branch.startswith("refs/") else f"refs/heads/{self.branch}"
