"""What a generated commit says about itself.

The merge base stops defining a patch the moment the change below is squashed or the pull request
is retargeted, so each revision records its base. The record also names its own branch, because a
first-parent walk runs on into the revisions of the change below.
"""

import re

from stacktool.stack import trailers
from stacktool.values import Value

POISON = "[ghstack-poisoned]"
_SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class Record(Value, frozen=True):
    head: str
    """The branch that this is a revision of."""
    base: str
    below: str | None
    """The head branch of the change below."""
    trunk: str

    @classmethod
    def parse(cls, message: str) -> "Record | None":
        found = dict(trailers.read(message))
        head, base, trunk = (found.get(f"Stack-{key}") for key in ("Head", "Base", "Trunk"))
        if not (head and base and trunk and _SHA.fullmatch(base)):
            return None
        return cls(head, base, found.get("Stack-Below"), trunk)

    def message(self, note: str, *, poisoned: bool) -> str:
        lines = [f"Stack-Head: {self.head}", f"Stack-Base: {self.base}"]
        if self.below:
            lines.append(f"Stack-Below: {self.below}")
        lines.append(f"Stack-Trunk: {self.trunk}")
        return "\n\n".join([quiet(note), *([POISON] if poisoned else []), "\n".join(lines)]) + "\n"


def base_message(note: str) -> str:
    return f"{quiet(note)} (base update)\n\n{POISON}\n"


def is_generated(message: str) -> bool:
    return is_poisoned(message) or Record.parse(message) is not None


def is_poisoned(message: str) -> bool:
    """The marker counts only on a line of its own, so that a commit may talk about it."""
    return POISON in map(str.strip, message.split("\n"))


def quiet(note: str) -> str:
    """Take the sting out of mentions: older servers notify on every push that repeats one."""
    return re.sub(r"(?<![\w`])@(?=[A-Za-z0-9])", "", note.strip())
