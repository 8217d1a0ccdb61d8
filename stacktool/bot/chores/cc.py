"""The chore that ends a description with a `cc` line, to ping those who subscribe to its labels.

Names are only ever added. Nothing tells one that a person typed from one that a label brought.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from stacktool.policy.globs import names
from stacktool.stack import markdown
from stacktool.stack.descriptions import CC_LINE
from stacktool.stack.limits import MAX_BODY


def subscribers(labels: Sequence[str], table: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the `@names` that the policy's table subscribes to any of these labels."""
    return [
        f"@{name.removeprefix('@')}"
        for pattern, people in table.items()
        if any(names(pattern.casefold(), label.casefold()) for label in labels)
        for name in people
    ]


def with_cc(body: str, wanted: Iterable[str]) -> str:
    """Return the description with one `cc` line at its end, with `wanted` added.

    It is returned unchanged if it would grow too long.
    """
    lines = body.rstrip().split("\n")
    starts = {line.start() for line in markdown.find(CC_LINE, body)}
    offsets = accumulate((len(line) + 1 for line in lines[:-1]), initial=0)
    found = [index for index, offset in enumerate(offsets) if offset in starts]
    present = [name for index in found for name in re.findall(r"@[^\s,]+", lines[index])]
    everyone: dict[str, str] = {}
    for name in (*present, *wanted):
        everyone.setdefault(name.casefold(), name)
    if not everyone or (found == [len(lines) - 1] and len(everyone) == len(present)):
        return body
    for index in reversed(found):
        is_paragraph = index > 0 and not "".join(lines[index - 1 : index + 2 : 2]).strip()
        del lines[index - is_paragraph : index + 1]
    parts = "\n".join(lines).strip("\n"), " ".join(["cc", *everyone.values()])
    rewritten = "\n\n".join(filter(None, parts))
    return rewritten if len(rewritten) <= MAX_BODY else body
