"""What a change closes by a keyword once it is on the default branch.

GitHub and Gitea obey `Fixes #12` in a description and in a commit, for pull requests too.
"""

import re

from stacktool.stack.changes import Change
from stacktool.stack.pulls import Project

_KEYWORD = r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+"
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)


def closing(change: Change, project: Project) -> list[int]:
    """The numbers of those issues and pull requests."""
    texts = [change.pull.title, _COMMENT.sub("", change.pull.body)]
    if not (change.slot or change.is_stacked_in_fork):
        # Only an ordinary pull request can land with its own commits.
        texts += [revision.commit.text for revision in change.revisions]
    name, url = re.escape(project.name), re.escape(project.url)
    reference = rf"{_KEYWORD}(?:(?:{name})?[#!]|{url}/(?:pulls?|issues)/)([0-9]{{1,9}})\b"
    found = (int(n) for text in texts for n in re.findall(reference, text, re.IGNORECASE))
    return [number for number in dict.fromkeys(found) if number != change.number]
