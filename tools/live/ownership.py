"""Telling what a run made from all else, and removing only that.

The evidence is in the repository itself, so a run can also clean up after one that was killed,
on another computer. Trunk is never force-pushed: a further commit puts its files back.
"""

import base64
from dataclasses import dataclass, field

from tools.live import settings
from tools.live.clone import EMAIL
from tools.live.repository import Repository, until
from tools.live.verdicts import Stop

README = "This repository belongs to stacktool's `make live`. Keep nothing else in it.\n"
_FOLDERS = ("refs/heads/gh/", "refs/heads/live/", "refs/heads/gh-readonly-queue/")


class Intruded(Stop):
    """The clean-up did all that it may, and found something that is not the run's."""


@dataclass
class _Contents:
    branches: dict[str, str] = field(default_factory=dict)
    """The run's own, with their tips."""
    pulls: list[int] = field(default_factory=list)
    foreign: list[str] = field(default_factory=list)


def claim(repo: Repository) -> None:
    """Refuses, before any write, a repository that holds anything of someone else's."""
    trunk, refs = repo.default_branch, repo.refs()
    foreign = [
        f"the ruleset {one['name']}"
        for one in settings.rulesets(repo)
        if one["name"] != settings.NAME
    ]
    if not refs:
        foreign += [f"#{issue['number']}" for issue in repo.ann.call("GET", "issues?state=all")]
    elif not _has_readme(repo):
        foreign += refs
    else:
        foreign += _survey(repo).foreign
        is_noted = f"refs/heads/{settings.PROTECTED}" in refs or settings.rulesets(repo)
        if not is_noted and repo.ann.call("GET", f"branches/{trunk}")["protected"]:
            foreign.append(f"protection of {trunk}")
    if foreign:
        raise Stop(
            f"{repo.url} holds what `make live` did not make: {_some(foreign)}\n"
            "Nothing was changed. Create a new repository, without even a README, and use that."
        )
    if not refs:
        repo.own.commit("Start the repository of `make live`", {"README.md": README})
        repo.own.git("push", "-q", "origin", f"HEAD:refs/heads/{trunk}")
        # Gitea goes on calling it empty for a moment, and has no pull requests until then.
        until(lambda: repo.ann.send("GET", "pulls").is_success, 60)
    clean(repo)


def clean(repo: Repository) -> None:
    own, trunk, contents = repo.own, repo.default_branch, _survey(repo)
    settings.restore(repo, set(contents.branches))
    for number in contents.pulls:
        repo.ann.call("PATCH", f"pulls/{number}", {"state": "closed"})
    # A merge queue removes its own branches, and lets nobody else.
    doomed = {n: sha for n, sha in contents.branches.items() if n.startswith(("gh/", "live/"))}
    if doomed:
        leases = (f"--force-with-lease=refs/heads/{name}:{sha}" for name, sha in doomed.items())
        own.git("push", "-q", *leases, "origin", *(f":refs/heads/{name}" for name in doomed))
    if tip := contents.branches.get(trunk):
        tree = own.tree(own.git("rev-list", "--max-parents=0", tip))
        if tree != own.tree(tip):
            cleaned = own.git("commit-tree", "-p", tip, "-m", "Clean up after `make live`", tree)
            own.git("push", "-q", "origin", f"{cleaned}:refs/heads/{trunk}")
    if contents.foreign:
        raise Intruded(
            f"Someone else has added to {repo.url}: {_some(contents.foreign)}\n"
            "That was left alone. Remove it, or use a new repository."
        )


def _has_readme(repo: Repository) -> bool:
    """This spares the fetch of a repository that was named by mistake."""
    reply = repo.ann.send("GET", "contents/README.md")
    return reply.is_success and base64.b64decode(reply.json()["content"]) == README.encode()


def _survey(repo: Repository) -> _Contents:
    own, contents = repo.own, _Contents()
    places = ("+refs/heads/*:refs/remotes/origin/*", "+refs/pull/*/head:refs/pulls/*")
    own.git("fetch", "-q", "--prune", "--prune-tags", "origin", *places)
    contents.foreign += [f"the tag {name}" for name in own.git("tag").split()]
    strangers = _strangers(repo)
    holding = [f"--contains={sha}" for sha in strangers]
    listing = ("for-each-ref", "--format=%(refname:lstrip=3) %(objectname)", "refs/remotes/origin")
    tainted = own.git(*listing, *holding).splitlines() if holding else []
    for line in own.git(*listing).splitlines():
        name, sha = line.split()
        is_named = name == repo.default_branch or f"refs/heads/{name}".startswith(_FOLDERS)
        if is_named and line not in tainted:
            contents.branches[name] = sha
        elif name != "HEAD":
            contents.foreign.append(f"a commit on {name}" if is_named else f"the branch {name}")
    logins, used = {account.login for account in repo.accounts}, set()
    for pull in repo.ann.items("pulls?state=open"):
        head, base = pull["head"]["ref"], pull["base"]["ref"]
        if pull["user"]["login"] in logins and head in contents.branches:
            contents.pulls.append(pull["number"])
        else:
            contents.foreign.append(f"#{pull['number']}")
            used |= {head, base}
    for name in used:
        contents.branches.pop(name, None)
    issues = repo.ann.items("issues?state=open" + ("" if repo.is_github else "&type=issues"))
    contents.foreign += [f"#{one['number']}" for one in issues if not one.get("pull_request")]
    return contents


def _strangers(repo: Repository) -> list[str]:
    """Other people's commits. The forge's squashes and rebases only repeat the run's own files."""
    options = ("--raw", "--no-abbrev", "--no-renames", "--diff-merges=combined", "--root")

    def commits(*revisions: str) -> list[tuple[str, str, set[str]]]:
        log = repo.own.git("log", "--format=%x00%H %ce", *options, *revisions)
        found = []
        for entry in log.split("\0")[1:]:
            first, *lines = entry.splitlines()
            blobs = {line.partition("\t")[0].split()[-2] for line in lines if line.startswith(":")}
            sha, _, email = first.partition(" ")
            found.append((sha, email, blobs))
        return found

    ours = [blobs for _, email, blobs in commits("--all") if email == EMAIL]
    made = {blob for blobs in ours for blob in blobs if blob.strip("0")}
    return [sha for sha, email, blobs in commits("--remotes") if email != EMAIL and blobs - made]


def _some(things: list[str]) -> str:
    return ", ".join(things[:5]) + (f" and {len(things) - 5} more" if things[5:] else "")
