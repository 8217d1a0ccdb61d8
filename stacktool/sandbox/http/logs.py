"""The storage that a job's log redirects to. Its address is its credential, for a minute."""

import hmac
import secrets

from stacktool.sandbox.http.exchange import Incoming, Reply
from stacktool.sandbox.model.checks import PASSING, Check
from stacktool.sandbox.model.clock import timestamp
from stacktool.sandbox.model.site import Site

PREFIX = "/_storage/logs/"
_KEY = secrets.token_bytes(16)


def address(site: Site, job: Check) -> str:
    """Return a signed URL from which a job's log can be read for one minute."""
    until = str(int(site.clock.now()) + 60)
    return f"{site.url}{PREFIX}{job.id}?se={until}&sig={_signature(str(job.id), until)}"


def serve(site: Site, incoming: Incoming) -> Reply:
    """Answer a request for a job's log, if its URL is signed and it sends no token."""
    job, until = incoming.path.removeprefix(PREFIX), incoming.query.get("se", "")
    if "authorization" in incoming.headers:
        return Reply(401, b"InvalidAuthenticationInfo")
    if incoming.query.get("sig") != _signature(job, until) or site.clock.now() > int(until):
        return Reply(403, b"AuthenticationFailed")
    with site.lock:
        return Reply(200, _text(site.node(f"CR_{job}", Check)), {"content-type": "text/plain"})


def _text(job: Check) -> bytes:
    """Return a job's log as Actions writes it, with timestamps and the runner's own lines."""
    failure = [] if job.conclusion in PASSING else ["##[error]Process completed with exit code 1."]
    lines = [f"##[group]Run {job.name}", "##[endgroup]", *(job.log or "").splitlines(), *failure]
    lines += ["Post job cleanup.", "Cleaning up orphan processes"]
    time = str(timestamp(job.created_at)).replace("Z", ".0000000Z")
    return "".join(f"{time} {line}\n" for line in lines).encode("utf-8-sig")


def _signature(job: str, until: str) -> str:
    return hmac.new(_KEY, f"{job} {until}".encode(), "sha256").hexdigest()
