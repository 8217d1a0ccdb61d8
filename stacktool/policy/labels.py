"""The rules that give a change labels, from its own patch and title."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from stacktool.errors import UsageError
from stacktool.policy.bot_config import ChoresPolicy
from stacktool.policy.config import POLICY_PATH
from stacktool.policy.files import broken
from stacktool.values import Value


class Subject(Value, frozen=True):
    paths: Sequence[str]
    title: str = ""
    head: str = ""
    trunk: str = ""


LabelTest = Callable[[Subject], bool]
LabelRule = tuple[str, LabelTest]


def configured_rules(
    policy: ChoresPolicy, complain: Callable[[UsageError], None]
) -> list[LabelRule]:
    rules: list[LabelRule] = []
    for label, globs in policy.labels.items():
        try:
            rules.append((label, _path_test(globs)))
        except ValueError as error:
            complain(broken(POLICY_PATH, None, str(error)))
    titles = policy.title_labels.items()
    return [*rules, *((label, partial(_is_titled, words)) for label, words in titles)]


@lru_cache(maxsize=4096)
def path_glob(pattern: str) -> Callable[[str], bool]:
    """A glob as actions/labeler reads it. Raises `ValueError` for one that expands too far."""
    from wcmatch import glob

    if pattern.startswith("!") and not pattern.startswith("!("):
        positive = path_glob(pattern[1:])
        return lambda path: not positive(path)
    flags = glob.GLOBSTAR | glob.BRACE | glob.EXTGLOB | glob.DOTGLOB | glob.FORCEUNIX
    try:
        return glob.compile(pattern, flags=flags).match
    except Exception as error:  # The library does not export the class of its own error.
        raise ValueError(f"`{pattern}` cannot be used as a glob: {error}") from None


def _path_test(patterns: Sequence[str]) -> LabelTest:
    """Here `!` takes paths away from the other globs, and a folder stands for all in it."""

    def glob(pattern: str) -> Callable[[str], bool]:
        return path_glob(re.sub(r"^\.?/", "", re.sub(r"/$", "/**", pattern)))

    wanted = [glob(pattern) for pattern in patterns if not pattern.startswith("!")]
    unwanted = [glob(pattern[1:]) for pattern in patterns if pattern.startswith("!")]
    return lambda subject: any(
        any(fits(path) for fits in wanted) and not any(fits(path) for fits in unwanted)
        for path in subject.paths
    )


def _is_titled(patterns: Sequence[str], subject: Subject) -> bool:
    return any(re.search(pattern, subject.title, re.IGNORECASE) for pattern in patterns)
