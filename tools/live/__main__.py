"""Tries the forge contract, the week and the assumptions on a repository that you can spare.

It takes its tokens from LIVE_TOKEN and LIVE_SECOND_TOKEN. See docs/contributing/live.md.
"""

import argparse
import os
import re
import signal
import sys
import tempfile
import textwrap
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from stacktool.forge.connect import detect_forge
from stacktool.forge.registry import kind_hosting
from stacktool.forge.remote import Remote
from stacktool.forge.sites import site_of
from stacktool.forge.urls import locate
from tools.harness.hosts import Recorder
from tools.live import contract, experiments, ownership, settings, week
from tools.live.account import Account
from tools.live.clone import GitFailed
from tools.live.environment import isolate
from tools.live.recording import Recording
from tools.live.repository import Repository
from tools.live.verdicts import Stop, Trial, judge

TRIALS = [*contract.TRIALS, *week.TRIALS, *experiments.TRIALS]
_STOPS = [signal.SIGINT, signal.SIGTERM]
if sys.platform != "win32":
    _STOPS.append(signal.SIGHUP)
_VARIABLES = ("LIVE_TOKEN", "LIVE_SECOND_TOKEN")


def main() -> int:
    parser = argparse.ArgumentParser("python -m tools.live", description=__doc__)
    parser.add_argument("url", help="an empty repository, or one that only this has used")
    parser.add_argument("--only", nargs="+", default=[""], help="starts of the trials' names")
    parser.add_argument("--size", choices=("full", "small"), default="full")
    parser.add_argument("--out", type=Path, help="a new folder for the traffic and the report")
    options = parser.parse_args()
    for start in options.only:
        if not any(trial.name.startswith(start) for trial in TRIALS):
            parser.error(f"no trial starts with {start}; docs/contributing/live.md has their names")
    trials = [trial for trial in TRIALS if trial.name.startswith(tuple(options.only))]
    folder = (options.out or Path("recordings", time.strftime("%Y-%m-%d-%H%M%S"))).resolve()
    for stop in _STOPS:
        signal.signal(stop, signal.default_int_handler)
    try:
        with ExitStack() as stack:
            if folder.exists():
                raise Stop(f"{folder} exists. Name a new folder.")
            repo = _connect(stack, options.url, small=options.size == "small")
            ownership.claim(repo)
            return _run(repo, trials, folder)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except (Stop, GitFailed, AssertionError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


def _tokens() -> dict[str, str]:
    tokens = {name: token for name in _VARIABLES if (token := os.environ.get(name, "").strip())}
    if "LIVE_TOKEN" not in tokens:
        raise Stop("Set LIVE_TOKEN to a token of the repository's admin. No other token is used.")
    for name, token in tokens.items():
        if not re.fullmatch(r"[!-~]+", token):
            raise Stop(f"{name} has a character that no token has. Copy it again.")
    return tokens


def _remote(url: str, scratch: Path) -> Remote:
    if not site_of(url) or "@" in url:
        raise Stop("Give the repository as https://HOST/OWNER/NAME, with no password in it.")
    try:
        address = locate(url)
        address.split_path()
        kind = kind_hosting(address.site) or detect_forge(address.site, scratch, Recorder())
    except Exception as error:
        raise Stop(f"{error}\nGive the repository as https://HOST/OWNER/NAME.") from None
    return kind.remote.parse(address)


def _connect(stack: ExitStack, url: str, *, small: bool) -> Repository:
    tokens = _tokens()
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stacktool-live-")))
    isolate(scratch)
    remote = _remote(url, scratch)
    recording = Recording(
        list(tokens.values()), scratch, paced=remote.forge == "github" and not remote.is_loopback
    )
    stack.enter_context(recording.listening())
    accounts = [
        stack.enter_context(closing(Account(remote, index, name, token)))
        for index, (name, token) in enumerate(tokens.items())
    ]
    if accounts[0].role == "read" or accounts[0].is_app:
        raise Stop("LIVE_TOKEN must be that of a user who can write there, best of an admin.")
    if len({account.login for account in accounts}) < len(accounts):
        raise Stop("Both tokens are one account's. Unset LIVE_SECOND_TOKEN, or use another's.")
    return Repository(accounts, recording, scratch, small=small)


def _run(repo: Repository, trials: list[Trial], folder: Path) -> int:
    recording, tally = repo.recording, Counter[str]()
    header = {
        "forge": repo.remote.forge,
        "url": repo.url,
        "name": repo.facts["full_name"],
        "private": repo.facts["private"],
        "free_plan": settings.is_free_plan(repo),
        "trunk": repo.default_branch,
        "refs": repo.refs(),
        "accounts": [
            {"login": one.login, "role": one.role, "scopes": one.scopes} for one in repo.accounts
        ],
    }
    folder.mkdir(parents=True)
    with recording.saving(folder, header), (folder / "report.txt").open("w") as report:

        def say(text: str) -> None:
            for stream in (report, sys.stdout):
                print(recording.without_secrets(text), file=stream, flush=True)

        try:
            for trial in trials:
                recording.add(kind="trial", name=trial.name)
                verdict = judge(trial, repo)
                tally[verdict.outcome] += 1
                notes = "\n".join(filter(None, (trial.claim, verdict.detail)))
                say(f"{verdict.outcome:8} {trial.name}\n{textwrap.indent(notes, ' ' * 9)}".strip())
                if recording.events[-1]["kind"] != "trial":
                    _clean(repo)
        except ownership.Intruded:
            raise
        except BaseException:
            _clean_after_failure(repo)
            raise
        finally:
            repo.save_objects(folder)
        counts = ", ".join(f"{tally[one]} {one}" for one in ("held", "broken", "skipped"))
        say(f"\n{counts}. The traffic is in {folder}")
    return 1 if tally["broken"] else 0


def _clean(repo: Repository) -> None:
    repo.recording.add(kind="trial", name=None)
    ownership.clean(repo)


def _clean_after_failure(repo: Repository) -> None:
    # Make passes on a signal that the terminal has sent to this process too.
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_IGN)
    repo.recording.interrupted.set()
    print("Cleaning up.", file=sys.stderr)
    try:
        _clean(repo)
    except (Stop, GitFailed, AssertionError) as error:
        raise Stop(f"{error}\nThe next run removes what this one has left.") from None


if __name__ == "__main__":
    sys.exit(main())
