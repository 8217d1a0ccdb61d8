"""Finds which version of the pull request template a description holds."""

from stacktool.git.repository import Repository
from stacktool.git.versions import versions
from stacktool.policy.files import file_text
from stacktool.stack.descriptions import commit_text, read_body, same_words
from stacktool.stack.model import Stack, Submitted

_PATHS = [f":(top,icase){f}pull_request_template*" for f in ("", ".github/", ".gitea/", "docs/")]


def template_of(repo: Repository, stack: Stack, change: Submitted) -> str | None:
    """Return the pull request template that the description of `change` was opened with.

    That is trunk's present one, unless the description has an older one without markers around it.
    """
    body, present = change.pull.body, stack.view.template
    description, part = read_body(body, present)
    own = commit_text(change.orig).description if change.orig else ""
    if part or not change.revisions or same_words(description, own):
        return present
    first = change.revisions[0].sha
    since = stack.graph.merge_base_with_trunk(first) or first
    past = map(file_text, versions(repo, since, stack.trunk_tip, _PATHS))
    return next((template for template in past if read_body(body, template)[1]), present)
