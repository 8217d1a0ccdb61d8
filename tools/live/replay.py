"""Sends a recording's requests and pushes to a new sandbox, and prints where the replies differ.

The two forges name things differently, so the sandbox's ids are learned from the replies as they
come. Before a push, each commit that the forge made takes the place of the sandbox's own, since
the push may build on it.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx

from stacktool.sandbox import Sandbox
from tools.live.recording import OBJECTS, TRAFFIC, VERSION, Json

_IDS = {"id", "node_id", "databaseId", "fullDatabaseId", "uuid", "endCursor", "ruleset_id"}
_VOLATILE = re.compile(
    r".*(_at|At|Date|_url|Url)|at|date|timestamp|url|permalink|_links|rateLimit|payload|signature"
)
# REST repeats whole accounts and repositories, of which the sandbox models little.
_OUTLINES = {"login", "full_name", "default_branch", "private", "type", "delete_branch_on_merge"}
_ID_IN_PATH = re.compile(r"(/(?:rulesets|comments|reviews|merge-async|runs|check-runs)/)([\w-]+)")
_SHA = re.compile(r"[0-9a-f]{40}")


class _Replay:
    def __init__(self, sandbox: Sandbox, client: httpx.Client, start: Json, pack: Path) -> None:
        self._sandbox, self._client, self._url = sandbox, client, start["url"]
        self._repo = sandbox.add_repository(
            start["name"], start["trunk"], {}, private=start["private"], native_stacks=True
        )
        self._repo.settings.free_plan = start["free_plan"]
        self._tokens = [_token(sandbox, one) for one in start["accounts"]]
        for one in start["accounts"]:
            self._repo.grant(one["login"], one["role"])
        self._ids: dict[Any, Any] = {}
        self._twins: dict[str, str] = {}
        self._git("init", "-q", "--bare")
        self._git("index-pack", "--stdin", stdin=pack.read_bytes())
        self._known = self._git("cat-file", "--batch-all-objects", "--batch-check").stdout.decode()

    def push(self, who: int, refs: dict[str, str]) -> Iterator[str]:
        self._swap_twins()
        specs = [f"+{sha}:{ref}" if sha.strip("0") else f":{ref}" for ref, sha in refs.items()]
        url = self._repo.clone_url.replace("://", f"://x-access-token:{self._tokens[who]}@")
        done = self._git("push", "-q", "--atomic", url, *specs)
        if done.returncode:
            yield f"the sandbox refuses the push of {', '.join(refs)}: {done.stderr.decode()}"

    def _is_twin(self, theirs: str, ours: str) -> bool:
        """Whether a commit that the sandbox made stands for the one that the forge made."""
        repo = self._repo
        if theirs in self._known:
            if not repo.objects.kind(theirs):
                self._git("push", "-q", str(repo.path), f"{theirs}:refs/replayed/{theirs}")
            if repo.history.tree(ours) != repo.history.tree(theirs):
                return False
            self._twins[ours] = theirs
        if ours in repo.branches().values():
            self._ids[theirs] = ours
        return True

    def _swap_twins(self) -> None:
        repo = self._repo
        for branch, ours in repo.branches().items():
            if theirs := self._twins.get(ours):
                self._ids.pop(theirs, None)
                if branch == repo.default_branch:
                    repo.bare.write(f"refs/heads/{branch}", theirs)
                else:
                    repo.set_branch(branch, "octocat", theirs)

    def request(self, event: Json) -> Iterator[str]:
        path, body, recorded = event["path"], self._translated(event["body"]), event["reply"]
        path = _ID_IN_PATH.sub(lambda m: f"{m[1]}{self._ids.get(m[2], m[2])}", path)
        is_graphql = path == "/graphql"
        if is_graphql and "createPullRequest(" in body["query"]:
            # The repository may have had pull requests before the recording began.
            numbers = map(int, re.findall(r'"number": (\d+)', json.dumps(recorded)))
            self._repo.last_number = max(self._repo.last_number, min(numbers, default=0) - 1)
        token = "unknown" if event["who"] is None else self._tokens[event["who"]]
        url = self._sandbox.graphql_url if is_graphql else self._sandbox.api_url + path
        headers = {"Authorization": f"Bearer {token}"}
        reply = self._client.request(event["method"], url, json=body, headers=headers)
        where = f"{event['method']} {event['path']}"
        # The replay runs at another time, and one request after another.
        is_comparable = not (event.get("raced") or "since=" in path)
        if reply.status_code != event["status"]:
            yield f"{where}: recorded status {event['status']}, sandbox {reply.status_code}"
        elif reply.content and is_comparable:
            for line in self._compare(recorded, reply.json(), "", strict=is_graphql):
                yield f"{where} {line}"

    def _translated(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._translated(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._translated(item) for item in value]
        return (
            self._ids.get(value, value)
            if isinstance(value, str) and not value.isdecimal()
            else value
        )

    def _compare(self, theirs: Any, ours: Any, place: str, *, strict: bool) -> Iterator[str]:
        """GraphQL has only what was asked for. Of REST, the sandbox serves a part."""
        key = place.rpartition(".")[2]
        if _VOLATILE.fullmatch(key):
            return
        if isinstance(theirs, dict) and isinstance(ours, dict):
            names = theirs.keys() | ours.keys() if strict else theirs.keys() & ours.keys()
            if not strict and names & {"avatar_url", "full_name"}:
                names &= _OUTLINES
            for name in sorted(names - {"extensions", "locations"}):
                pair = theirs.get(name), ours.get(name)
                yield from self._compare(*pair, f"{place}.{name}", strict=strict)
        elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
            for index, pair in enumerate(zip(theirs, ours, strict=True)):
                yield from self._compare(*pair, f"{place}[{index}]", strict=strict)
        elif key in _IDS and theirs and ours:
            self._ids[str(theirs)] = ours
        elif not self._is_alike(theirs, ours):
            yield f"{place}: recorded {_short(theirs)}, sandbox {_short(ours)}"

    def _is_alike(self, theirs: Any, ours: Any) -> bool:
        if isinstance(theirs, str) and isinstance(ours, str):
            if _SHA.fullmatch(theirs) and _SHA.fullmatch(ours) and ours not in self._known:
                return self._is_twin(theirs, ours)
            return theirs.replace(self._url, self._repo.url) == ours.replace(
                self._url, self._repo.url
            )
        return bool(theirs == ours)

    def _git(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        folder = str(self._sandbox.root / "recorded")
        env = {"PATH": os.environ["PATH"], "GIT_DIR": folder, "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.run(["git", *args], env=env, input=stdin, capture_output=True)


def _token(sandbox: Sandbox, account: Json) -> str:
    """GitHub tells a classic token's scopes, but not what any other kind may do."""
    if account["scopes"] is None:
        return sandbox.add_user(account["login"]).token
    return sandbox.classic_token(account["login"], re.findall(r"[\w:]+", account["scopes"]))


def _short(value: Any) -> str:
    return f"a list of {len(value)}" if isinstance(value, list) else f"{json.dumps(value):.200}"


def differences(folder: Path) -> dict[str, list[str]]:
    """By trial. What the clean-ups between them asked is sent, and not compared."""
    start, *events = map(json.loads, (folder / TRAFFIC).read_text().splitlines())
    if (start["version"], start["forge"]) != (VERSION, "github"):
        raise ValueError(f"the sandbox replays only recordings of GitHub, in version {VERSION}")
    found: dict[str, list[str]] = {}
    with (
        tempfile.TemporaryDirectory() as root,
        Sandbox(root) as sandbox,
        httpx.Client(trust_env=False, timeout=60) as client,
    ):
        replay, trial = _Replay(sandbox, client, start, folder / OBJECTS), None
        for event in [{"kind": "push", "who": 0, "refs": start["refs"]}, *events]:
            if event["kind"] == "trial":
                trial = event["name"]
                continue
            if event.get("path") == "/version":  # The question whether the host is a Gitea.
                continue
            is_push = event["kind"] == "push"
            lines = list(
                replay.push(event["who"], event["refs"]) if is_push else replay.request(event)
            )
            if trial and lines:
                found.setdefault(trial, []).extend(lines)
    return found


def main() -> int:
    parser = argparse.ArgumentParser("python -m tools.live.replay", description=__doc__)
    parser.add_argument("folder", type=Path, help="what `make live` saved")
    try:
        found = differences(parser.parse_args().folder)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    for trial, lines in found.items():
        print(trial, *dict.fromkeys(lines), sep="\n    ")
    print(f"Trials in which the sandbox differs: {len(found)}")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
