"""Parses the rules that give a change labels: those in the team's policy, and in `labeler.yml`."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from stacktool.errors import UsageError
from stacktool.policy.config import (
    LABELER_PATH,
    POLICY_PATH,
    ChoresPolicy,
    expression_problem,
    label_problem,
)
from stacktool.policy.files import broken, read_yaml, unknown_key
from stacktool.values import Value


class Subject(Value, frozen=True):
    """What a rule for labels can look at in a change: its files, title, head branch and trunk."""

    paths: Sequence[str]
    title: str = ""
    head: str = ""
    trunk: str = ""


LabelTest = Callable[[Subject], bool]
LabelRule = tuple[str, LabelTest]


def configured_rules(
    policy: ChoresPolicy, complain: Callable[[UsageError], None]
) -> list[LabelRule]:
    """Return the rules of `[bot.labels]` and `[bot.title_labels]`, as labels with their tests.

    A rule with an unusable glob is left out, and its error is passed to `complain`.
    """
    rules: list[LabelRule] = []
    for label, globs in policy.labels.items():
        try:
            rules.append((label, partial(_touches, path_selector(globs))))
        except ValueError as error:
            complain(broken(POLICY_PATH, None, str(error)))
    titles = policy.title_labels.items()
    return [*rules, *((label, partial(_is_titled, words)) for label, words in titles)]


@lru_cache(maxsize=4096)
def path_glob(pattern: str) -> Callable[[str], bool]:
    """Compile a glob, as actions/labeler reads it, into a test of one path.

    Raises `ValueError` for a glob that expands too far.
    """
    from wcmatch import glob

    if pattern.startswith("!") and not pattern.startswith("!("):
        positive = path_glob(pattern[1:])
        return lambda path: not positive(path)
    flags = glob.GLOBSTAR | glob.BRACE | glob.EXTGLOB | glob.DOTGLOB | glob.FORCEUNIX
    try:
        return glob.compile(pattern, flags=flags).match
    except Exception as error:  # The library does not export the class of its own error.
        raise ValueError(f"`{pattern}` cannot be used as a glob: {error}") from None


def path_selector(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Return a test of whether a path is one that these globs of the team's policy select.

    Here `!` takes paths away from the other globs, and a folder stands for all that is in it.
    Raises `ValueError` for a glob that expands too far.
    """

    def glob(pattern: str) -> Callable[[str], bool]:
        """Compile a pattern from the repository's root, where a final slash means a folder."""
        return path_glob(re.sub(r"^\.?/", "", re.sub(r"/$", "/**", pattern)))

    wanted = [glob(pattern) for pattern in patterns if not pattern.startswith("!")]
    unwanted = [glob(pattern[1:]) for pattern in patterns if pattern.startswith("!")]
    return lambda path: any(f(path) for f in wanted) and not any(f(path) for f in unwanted)


def _touches(selects: Callable[[str], bool], subject: Subject) -> bool:
    """Tell whether the change touches a file that `selects` accepts."""
    return any(map(selects, subject.paths))


def _is_titled(patterns: Sequence[str], subject: Subject) -> bool:
    """Tell whether one of the regular expressions is found in the change's title, in any case."""
    return any(re.search(pattern, subject.title, re.IGNORECASE) for pattern in patterns)


# `.github/labeler.yml`, in both of the forms that actions/labeler has had.
#
# In the older form a label needs any one item of its list. In the newer it needs all of them, but
# an item without `any` or `all` joins the label's first `any`, or starts it if none came before.


_Quantifier = Callable[[Iterable[bool]], bool]

_GROUPS: dict[str, _Quantifier] = {"any": any, "all": all}
_MATCHERS = ("changed-files", "head-branch", "base-branch")
# For each kind of test: whether the outer loop is over the globs or over the files, and then the
# quantifiers of the outer and of the inner loop.
_FILE_TESTS: dict[str, tuple[bool, _Quantifier, _Quantifier]] = {
    "any-glob-to-any-file": (True, any, any),
    "any-glob-to-all-files": (True, any, all),
    "all-globs-to-any-file": (False, any, all),
    "all-globs-to-all-files": (False, all, all),
}
_OPTIONS = ("changed-files-labels-limit", "max-files-changed")
_DEEPEST = 3


def parse_labeler(text: str) -> list[LabelRule]:
    """Parse `.github/labeler.yml` into labels with their tests, or raise `UsageError`."""
    return _rules(read_yaml(text, LABELER_PATH))


def _rules(root: Node | None) -> list[LabelRule]:
    """Turn the root node of `labeler.yml` into labels with their tests."""
    if root is not None and not isinstance(root, MappingNode):
        raise _fault(root, "the file must give labels, each followed by a colon and its rules.")
    rules = []
    for key, value in root.value if root else ():
        if (label := _text(key)) in _OPTIONS:
            continue
        if problem := label_problem(label):
            raise _fault(key, problem)
        rules.append((label, _label_test(_items(value))))
    return rules


def _label_test(items: Sequence[Node]) -> LabelTest:
    """Turn the items under one label of `labeler.yml`, in either form, into its test."""
    globs = [item for item in items if isinstance(item, ScalarNode)]
    entries = [_entries(item, (*_GROUPS, *_MATCHERS)) for item in items if item not in globs]
    pairs = [pair for entry in entries for pair in entry]
    if all(key in _GROUPS and _is_plain(value) for key, value in pairs):
        older = [_combine(all, [_older_group(*pair) for pair in entry]) for entry in entries]
        return _combine(any, [_files_test("any-glob-to-any-file", globs), *older])
    if globs:
        raise _fault(
            globs[0], "in the newer form of this file, a glob belongs under `changed-files`."
        )
    tests: list[LabelTest] = []
    first_any: list[LabelTest] = []
    for key, value in pairs:
        if key not in _GROUPS:
            first_any.append(_matcher(key, value))
        elif key == "any" and not first_any:
            first_any.append(_group(key, value))
        else:
            tests.append(_group(key, value))
    return _combine(all, [*tests, _combine(any, first_any)] if first_any else tests)


def _older_group(key: str, globs: Node) -> LabelTest:
    """Turn an `any` or `all` list of globs, in the older form of `labeler.yml`, into a test."""
    kind = "all-globs-to-any-file" if key == "any" else "all-globs-to-all-files"
    return _files_test(kind, _items(globs))


def _group(key: str, node: Node) -> LabelTest:
    """Turn an `any` or `all` list of matchers, in the newer form of `labeler.yml`, into a test."""
    quantifier = _GROUPS[key]
    pairs = (pair for item in _items(node) for pair in _entries(item, _MATCHERS))
    return _combine(quantifier, [_matcher(*pair, quantifier) for pair in pairs])


def _matcher(key: str, node: Node, quantifier: _Quantifier = any) -> LabelTest:
    """Turn a `changed-files`, `head-branch` or `base-branch` entry into a test.

    `quantifier` says whether any or all of its items have to hold.
    """
    if key == "changed-files":
        pairs = (pair for item in _items(node) for pair in _entries(item, tuple(_FILE_TESTS)))
        return _combine(quantifier, [_files_test(kind, _items(globs)) for kind, globs in pairs])
    return _combine(quantifier, [_branch_test(key, item) for item in _items(node)])


def _branch_test(key: str, node: Node) -> LabelTest:
    """Return a test of whether a regular expression is found in the head or base branch's name."""
    if problem := expression_problem(pattern := _text(node)):
        raise _fault(node, problem)
    return lambda it: bool(re.search(pattern, it.head if key == "head-branch" else it.trunk))


def _files_test(kind: str, nodes: Sequence[Node]) -> LabelTest:
    """Return a test of the changed files against globs. `kind` is like `any-glob-to-any-file`."""
    by_glob, outer, inner = _FILE_TESTS[kind]
    globs = [_glob(node) for node in nodes]

    def test(subject: Subject) -> bool:
        """Tell whether the change's files match the globs in the way that `kind` asks for."""
        if not (globs and subject.paths):
            return False
        if by_glob:
            return outer(inner(map(glob, subject.paths)) for glob in globs)
        return outer(inner(glob(path) for glob in globs) for path in subject.paths)

    return test


def _combine(quantifier: _Quantifier, tests: Sequence[LabelTest]) -> LabelTest:
    """Return a test that holds if any, or all, of `tests` do. With no tests it never holds."""
    return lambda subject: bool(tests) and quantifier(test(subject) for test in tests)


def _glob(node: Node) -> Callable[[str], bool]:
    """Compile the glob in a YAML node into a test of one path, or raise an error with its line."""
    try:
        return path_glob(_text(node))
    except ValueError as error:
        raise _fault(node, str(error)) from None


def _entries(node: Node, keys: Sequence[str]) -> list[tuple[str, Node]]:
    """Return the keys and values of a YAML mapping, and refuse any key that is not among `keys`."""
    if not isinstance(node, MappingNode):
        raise _fault(node, f"one of {', '.join(keys)} belongs here.")
    for key, _ in node.value:
        if _text(key) not in keys:
            raise _fault(key, unknown_key(_text(key), keys))
    return [(_text(key), value) for key, value in node.value]


def _items(node: Node, depth: int = 0) -> list[Node]:
    """Return the items of a YAML list, with nested lists flattened. One value is a list of one."""
    if not isinstance(node, SequenceNode):
        return [] if node.tag.endswith(":null") else [node]
    if depth >= _DEEPEST:
        raise _fault(node, "these lists are nested too deeply.")
    return [inner for item in node.value for inner in _items(item, depth + 1)]


def _is_plain(node: Node) -> bool:
    """Tell whether a YAML node is a scalar, or a list of nothing but scalars."""
    return all(isinstance(item, ScalarNode) for item in _items(node))


def _text(node: Node) -> str:
    """Return the text of a YAML scalar, and raise an error for a blank one or any other node."""
    if not isinstance(node, ScalarNode) or not node.value.strip() or node.tag.startswith("!"):
        raise _fault(node, "a name or a pattern belongs here. Put it in quotes.")
    return str(node.value).strip()


def _fault(node: Node, problem: str) -> UsageError:
    """Return the error for a mistake in `labeler.yml`, at the line of `node`."""
    return broken(LABELER_PATH, node.start_mark.line + 1, problem)
