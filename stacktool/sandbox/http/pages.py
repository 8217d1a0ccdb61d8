"""Plain pages for a browser. They need no login: the server listens on loopback only."""

import re
from html import escape

from stacktool.sandbox.http.exchange import Reply
from stacktool.sandbox.model.records import Issue, Pull
from stacktool.sandbox.model.site import Site
from stacktool.sandbox.model.state import RepositoryState

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }
pre { white-space: pre-wrap; border: 1px solid #8886; border-radius: 6px; padding: 1em }
ins, del { text-decoration: none } ins { color: #1a7f37 } del { color: #cf222e }
"""
_HEADERS = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'",
}


def render(site: Site, name: str, path: str) -> Reply:
    """Return the HTML page for a repository's pull requests, or for one of them."""
    with site.lock:
        repo = site.repositories.get(name.lower())
        if repo and path in ("", "/", "/pulls"):
            return _page(200, repo.full_name, _listing(repo))
        match = re.fullmatch(r"/(?:pull|issues)/(\d{1,9})(?:/.*)?", path)
        if repo and match and (issue := repo.numbered(int(match[1]))):
            return _page(200, f"{issue.title} #{issue.number}", _conversation(issue))
    return _page(404, "Not found", "")


def _page(status: int, title: str, content: str) -> Reply:
    head = f"<!doctype html><title>{escape(title)}</title><style>{_STYLE}</style>"
    page = f"{head}<h1>{escape(title)}</h1>{content}"
    return Reply(status, page.encode(errors="replace"), _HEADERS)


def _listing(repo: RepositoryState) -> str:
    rows = (
        f'<li><a href="{escape(pull.url)}">#{number} {escape(pull.title)}</a> ({pull.state})'
        for number, pull in reversed(repo.pulls.items())
    )
    return f"<ul>{''.join(rows)}</ul>"


def _conversation(issue: Issue) -> str:
    facts = [issue.state, f"by {issue.author}", *issue.labels]
    if isinstance(issue, Pull):
        facts += ["draft"] * issue.draft + [f"{issue.head} into {issue.base}"]
        facts += [f"{review.author}: {review.state.lower()}" for review in issue.reviews]
    parts = [f"<p>{escape(' · '.join(facts))}</p>", _text(issue, issue.body)]
    for comment in issue.comments:
        parts += [f'<h3 id="issuecomment-{comment.id}">{escape(comment.author)}</h3>']
        parts += [_text(issue, comment.body)]
    if isinstance(issue, Pull):
        for thread in issue.threads:
            for remark in thread.seen_by(None):
                title = f"{remark.author} on {thread.path}:{thread.line or ''}"
                parts += [f'<h3 id="discussion_r{remark.id}">{escape(title)}</h3>']
                parts += [_text(issue, remark.body)]
        parts += ["<h2>Diff</h2><pre>", *map(_diff_line, issue.diff().split("\n")), "</pre>"]
    return "".join(parts)


def _text(issue: Issue, text: str) -> str:
    """Return a comment's text as HTML, with each `#12` made a link."""

    def link(match: re.Match[str]) -> str:
        other = issue.repo.numbered(int(match[1]))
        return f'<a href="{escape(other.url)}">{match[0]}</a>' if other else match[0]

    linked = re.sub(r"(?<!\w)#(\d{1,9})\b", link, escape(text, quote=False))
    return f"<pre>{linked}</pre>"


def _diff_line(line: str) -> str:
    tag = {"+": "ins", "-": "del"}.get(line[:1], "span")
    return f"<{tag}>{escape(line)}</{tag}>\n"
