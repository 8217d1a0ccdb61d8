"""The Git LFS batch API with basic transfers. Objects are kept where git-lfs would keep them."""

import hashlib
import re
from pathlib import Path
from typing import Any

from stacktool.sandbox.http.exchange import Exchange, Incoming, Reply, at_once
from stacktool.sandbox.http.smart_git import admit
from stacktool.sandbox.model.refusals import Refusal
from stacktool.sandbox.model.site import Site
from stacktool.sandbox.model.state import RepositoryState

_JSON = {"content-type": "application/vnd.git-lfs+json"}


def receive(site: Site, incoming: Incoming, name: str, path: str) -> Exchange:
    """Prepare the answer to a Git LFS request for the repository `name`."""
    batch = incoming.json() if path == "objects/batch" else None
    uploading = incoming.method == "PUT" or bool(batch and batch.get("operation") == "upload")
    admitted = admit(site, incoming, name, write=uploading)
    if isinstance(admitted, Reply):
        return at_once(admitted)
    repo, who = admitted

    def answer() -> Reply:
        if batch:
            offers = [_offer(repo, incoming, item, uploading) for item in batch.get("objects", [])]
            return Reply(200, {"transfer": "basic", "objects": offers}, _JSON)
        if path == "locks/verify":
            return Reply(200, {"ours": [], "theirs": []}, _JSON)
        return _transfer(repo, incoming, path.removeprefix("objects/"))

    return Exchange(incoming.call("lfs", user=who, repository=repo.full_name, body=batch), answer)


def stored(repo: RepositoryState, oid: str) -> Path | None:
    """Return the path at which an LFS object is kept, or None if its id is malformed."""
    if not re.fullmatch(r"[0-9a-f]{64}", oid):
        return None
    return repo.objects.directory.parent / "lfs/objects" / oid[:2] / oid[2:4] / oid


def _offer(
    repo: RepositoryState, incoming: Incoming, item: dict[str, Any], uploading: bool
) -> dict[str, Any]:
    """Return one object's entry in a batch reply: where to transfer it, or an error."""
    file = stored(repo, str(item.get("oid")))
    if file is None or not (uploading or file.exists()):
        return {**item, "error": {"code": 404, "message": "Object does not exist on the server"}}
    if uploading and file.exists():
        return item
    action = {
        "href": f"{repo.clone_url}/info/lfs/objects/{file.name}",
        "header": {"Authorization": incoming.headers["authorization"]} if incoming.token else {},
    }
    return {**item, "actions": {"upload" if uploading else "download": action}}


def _transfer(repo: RepositoryState, incoming: Incoming, oid: str) -> Reply:
    """Store an uploaded LFS object, or send one that is asked for."""
    file = stored(repo, oid)
    if file and incoming.method == "PUT":
        if hashlib.sha256(incoming.content).hexdigest() != oid:
            return Reply(422, Refusal(422, "The content does not match its id.").body, _JSON)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(incoming.content)
        return Reply(200)
    if file and file.exists():
        return Reply(200, file.read_bytes())
    return Reply(404, {"message": "Not Found"}, _JSON)
