"""git over HTTP, served by `git http-backend`.

A push's commands are read here first, so that the rules need no hook: git is handed only the
commands that pass, and the refusals are added to its report.
"""

import gzip
from dataclasses import dataclass
from functools import cache

from stacktool.sandbox.http.exchange import Exchange, Incoming, Reply, at_once
from stacktool.sandbox.model import refs
from stacktool.sandbox.model.refs import Rejection
from stacktool.sandbox.model.refusals import Refusal
from stacktool.sandbox.model.site import Site
from stacktool.sandbox.model.state import RepositoryState
from stacktool.sandbox.model.tokens import Access

_FLUSH = b"0000"
_TEXT = {"content-type": "text/plain"}


@dataclass(frozen=True)
class Push:
    shallow: list[bytes]
    commands: dict[str, tuple[str, str]]
    """The old and the new id of each ref."""
    capabilities: list[bytes]
    pack: bytes


def admit(
    site: Site, incoming: Incoming, name: str, *, write: bool
) -> tuple[RepositoryState, str | None] | Reply:
    """Return the repository and the caller's login, or the reply that denies them access."""
    challenge = {**_TEXT, "www-authenticate": 'Basic realm="GitHub"'}
    with site.lock:
        try:
            viewer, access = incoming.viewer(site), site.access(incoming.token)
            repo = site.find_repository(name, viewer, access)
        except Refusal as refusal:
            if refusal.status == 404 and incoming.token:
                return Reply(404, b"Repository not found.\n", _TEXT)
            return Reply(401, b"Invalid username or token.\n", challenge)
        if viewer is None:
            return Reply(401, b"No anonymous write access.\n", challenge) if write else (repo, None)
        need = "contents=write" if write else "contents=read"
        if not access.allows(need, private=repo.settings.private):
            return Reply(403, b"Write access to repository not granted.\n", _TEXT)
        if write and not refs.may_push(repo, viewer.login):
            denial = f"Permission to {repo.full_name}.git denied to {viewer.login}.\n"
            return Reply(403, denial.encode(), _TEXT)
        return repo, viewer.login


def receive(site: Site, incoming: Incoming, name: str, path: str) -> Exchange:
    """Prepare the answer to one HTTP request of a fetch or a push."""
    pushing = "git-receive-pack" in (path[1:], incoming.query.get("service"))
    admitted = admit(site, incoming, name, write=pushing)
    if isinstance(admitted, Reply):
        return at_once(admitted)
    repo, who = admitted
    if path == "/info/refs":
        kind = "handshake" if pushing else "fetch"
        call = incoming.call(kind, user=who, repository=repo.full_name)
        service, protocol = incoming.query.get("service", ""), _protocol(incoming)
        if service == "git-upload-pack" and protocol == "version=2":
            return Exchange(call, lambda: _capabilities(repo))
        return Exchange(call, lambda: _backend(repo, path, service=service, protocol=protocol))
    zipped = incoming.headers.get("content-encoding") == "gzip"
    content = gzip.decompress(incoming.content) if zipped else incoming.content
    # Before a large push, git sends an empty one to try its credentials.
    if not (pushing and who) or content == _FLUSH:
        return Exchange(None, lambda: _backend(repo, path, content, protocol=_protocol(incoming)))
    push = _parse(content)
    names = tuple(push.commands)
    call = incoming.call("push", user=who, repository=repo.full_name, writes=1, names=names)
    return Exchange(call, lambda: _apply(repo, who, site.access(incoming.token), push))


def _protocol(incoming: Incoming) -> str:
    return incoming.headers.get("git-protocol", "")


@cache
def _capabilities(repo: RepositoryState) -> Reply:
    """Return the greeting of git's protocol 2, which lists no refs and so can be cached."""
    return _backend(repo, "/info/refs", service="git-upload-pack", protocol="version=2")


def _backend(
    repo: RepositoryState, path: str, content: bytes = b"", *, service: str = "", protocol: str = ""
) -> Reply:
    """Pass a request to `git http-backend`, and return its reply."""
    environment = {
        "GIT_OBJECT_DIRECTORY": str(repo.objects.directory),
        "GIT_PROJECT_ROOT": str(repo.path.parent),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": protocol,
        "PATH_INFO": f"/{repo.path.name}{path}",
        "QUERY_STRING": f"service={service}" if service else "",
        "REQUEST_METHOD": "GET" if path == "/info/refs" else "POST",
        "CONTENT_TYPE": f"application/x-{path[1:]}-request",
        "CONTENT_LENGTH": str(len(content)),
    }
    result = repo.objects.git.run("http-backend", env=environment, stdin=content, check=False)
    head, _, body = result.stdout.partition(b"\r\n\r\n")
    lines = (line.partition(": ") for line in head.decode().splitlines())
    headers = {name.lower(): value for name, _, value in lines}
    return Reply(int(headers.pop("status", "200")[:3]), body, headers)


def _apply(repo: RepositoryState, who: str, access: Access, push: Push) -> Reply:
    """Carry out the ref updates of a push that the rules allow, and report on each ref."""
    with repo.site.lock:
        rejections = _judge(repo, who, access, push)
        outcomes = {ref: f"ng {ref} {rejection.reason}" for ref, rejection in rejections.items()}
        passing = [ref for ref in push.commands if ref not in rejections]
        unpacked = "unpack ok"
        if rejections and b"atomic" in push.capabilities:
            outcomes |= {ref: f"ng {ref} atomic transaction failed" for ref in passing}
        elif passing:
            unpacked, *lines = _forward(repo, push, passing)
            outcomes |= {line.split()[1]: line for line in lines}
        done = [ref for ref, outcome in outcomes.items() if outcome.startswith("ok ")]
        refs.adopt(repo, who, {ref: _target(push, ref) for ref in done})
    remarks = "".join(dict.fromkeys(rejection.explanation for rejection in rejections.values()))
    has_bands = b"side-band-64k" in push.capabilities
    return push_report([unpacked, *outcomes.values()], remarks if has_bands else None)


def push_report(lines: list[str], remarks: str | None) -> Reply:
    """Return the reply to a push. git prints `remarks` after `remote:`.

    For a client without side bands, `remarks` is None.
    """
    report = b"".join(_packet(f"{line}\n".encode()) for line in lines) + _FLUSH
    if remarks is not None:
        report = _band(b"\2", remarks.encode()) + _band(b"\1", report) + _FLUSH
    return Reply(200, report, {"content-type": "application/x-git-receive-pack-result"})


def _judge(repo: RepositoryState, who: str, access: Access, push: Push) -> dict[str, Rejection]:
    """Return the rejection for each ref of a push that permissions or rules forbid."""
    cap = repo.settings.max_refs_per_push
    counted = [ref for ref in push.commands if ref.startswith(("refs/heads/", "refs/tags/"))]
    if cap is not None and len(counted) > cap:
        explanation = (
            f"error: GH013: Repository rule violations found for {counted[0]}.\n\n"
            f"- Pushes can not update more than {cap} branches or tags.\n"
        )
        return dict.fromkeys(push.commands, Rejection(refs.RULE_VIOLATION, explanation))
    denied = [ref for ref in push.commands if not refs.may_push(repo, who, ref)]
    rejections = dict.fromkeys(denied, Rejection("permission denied"))
    guarded = [ref for ref in push.commands if refs.is_guarded(repo, access, ref)]
    if guarded and push.pack:
        repo.objects.run("unpack-objects", "-q", stdin=push.pack, check=False)
    for ref in guarded:
        new = _target(push, ref)
        if new and repo.objects.kind(new) != "commit":
            rejections[ref] = Rejection("missing necessary objects")
        elif rejection := refs.judge(repo, refs.describe(repo, who, ref, new), access):
            rejections[ref] = rejection
    return rejections


def _forward(repo: RepositoryState, push: Push, passing: list[str]) -> list[str]:
    """Have git receive a push of only the `passing` refs, and return its report's lines."""
    kept = [c for c in push.capabilities if c == b"atomic" or c.startswith(b"object-format=")]
    lines = [" ".join([*push.commands[ref], ref]).encode() for ref in passing]
    lines[0] += b"\0" + b" ".join([b"report-status", *kept])
    content = b"".join(map(_packet, push.shallow + lines)) + _FLUSH + push.pack
    report, _ = _packets(_backend(repo, "/git-receive-pack", content).body)
    return [line.decode().rstrip("\n") for line in report] or ["unpack failed"]


def _target(push: Push, ref: str) -> str | None:
    """Return the id that a push gives a ref, or None if it deletes the ref."""
    new = push.commands[ref][1]
    return new if new.strip("0") else None


def _parse(content: bytes) -> Push:
    lines, rest = _packets(content)
    shallow = [line for line in lines if line.startswith(b"shallow ")]
    commands, capabilities = {}, []
    for line in lines[len(shallow) :]:
        command, _, offered = line.partition(b"\0")
        old, new, ref = command.decode().split()
        commands[ref] = old, new
        capabilities += offered.split()
    if b"push-options" in capabilities:
        _, rest = _packets(rest)
    return Push(shallow, commands, capabilities, rest)


def _packets(content: bytes) -> tuple[list[bytes], bytes]:
    """Split pkt-line data into the lines before the first flush, and the bytes after it."""
    lines, start = [], 0
    while length := int(content[start : start + 4] or _FLUSH, 16):
        lines.append(content[start + 4 : start + length])
        start += length
    return lines, content[start + 4 :]


def _packet(content: bytes) -> bytes:
    return b"%04x%s" % (len(content) + 4, content)


def _band(band: bytes, content: bytes) -> bytes:
    """Encode bytes as pkt-lines on one of git's side bands."""
    size = 65000
    return b"".join(_packet(band + content[i : i + size]) for i in range(0, len(content), size))
