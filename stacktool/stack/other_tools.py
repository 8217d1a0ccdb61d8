"""The lists in which other stacking tools show a stack, and which our table replaces."""

from stacktool.stack import markdown


def _between(first: str, last: str) -> str:
    """Return the pattern for two HTML comments with these words, and all between them.

    It gives up at the next `first`, or a text that is full of those would be read once for each.
    """
    return rf"|^<!--{first}-->(?s:(?!<!--{first}-->).)*?<!--{last}-->"


_IN_DESCRIPTION = "".join(
    [
        # spr has a list and a warning, in either order with the description.
        r"^(?:---\n+)?\*\*Stack\*\*:(?:\n- .*#\d+.*)+"
        r"|^(?:---\n+)?[^\w\n]*Part of a stack created by \[spr\].*",
        # gh-stack
        _between("-GHSTACKOPEN", "-GHSTACKCLOSE"),
        # stack-pr follows its list with a rule, and repeats the title as a heading.
        r"|^Stacked PRs:(?:\n \* .*#\d+.*)+(?:\n+--- --- ---(?:\n+### .*)?)?"
        r"|^stack-info: PR: .*, branch: .*"
        # Sapling
        r"|^(?:---\n+)?\[//\]: # \(BEGIN SAPLING FOOTER\)(?:\n.*Sapling.*)?(?:\n\* .*#\d+.*)*"
        r"|^(?:---\n+)?Stack created with \[Sapling\].*(?:\n\* .*#\d+.*)+",
        # Git Town, git-machete and Aviator
        _between(" branch-stack-start ", " branch-stack-end "),
        _between(" start git-machete generated ", " end git-machete generated "),
        _between(" av pr stack begin ", " av pr stack end "),
    ]
)
_IN_COMMENT = (
    # Graphite
    r"^This stack of pull requests is managed by .*Graphite"
    # git-spice
    r"|^<!-- gs:navigation comment -->"
    # revup
    r"|\AReviews in this chain:"
)
REPLACED = "The stack is now listed in the description."


def without_lists(body: str) -> str:
    """Return a pull request's body without the stack lists that other tools have written in it."""
    rest = markdown.sub(_IN_DESCRIPTION, "", body)
    return body if rest == body else markdown.tidy(rest)


def is_list(comment: str) -> bool:
    """Return whether a comment is another stacking tool's list of the stack."""
    return any(markdown.find(_IN_COMMENT, comment.replace("\r\n", "\n")))
