"""The permission that each route asks of a token."""

import re

_PLACES = (
    (r"/orgs/.*", "members"),
    (r"R/branches/.*/protection", "administration"),
    (r"R/(statuses/.*|commits/.*/status(es)?)", "statuses"),
    (r"R/(commits/.*/)?check-runs.*", "checks"),
    (r"R/actions/(organization-)?secrets", "secrets"),
    (r"R/environments/.*/(secrets|variables)", "environments"),
    (r"R/(actions/|environments).*", "actions"),
    (r"R/pulls/.*/merge(-async.*)?", "contents"),
    (r"R/(pulls.*|stacks.*|commits/.*/pulls)", "pull_requests"),
    (r"R/issues(/comments/.*/reactions)?", "issues"),
    (r"R/(issues|labels).*", "issues pull_requests"),
    (r"R/(activity|branches|codeowners|commits|compare|contents|git).*", "contents"),
)


def need(method: str, template: str) -> str | None:
    """Return the token permission that a route needs, or None if any token may use it."""
    path = template.replace("/repos/{owner}/{repo}", "R")
    names = next((names for place, names in _PLACES if re.fullmatch(place, path)), "")
    if method != "GET" and path.startswith("R/environments"):
        names = "administration"
    level = "read" if method == "GET" else "write"
    return "; ".join(f"{name}={level}" for name in names.split()) or None
