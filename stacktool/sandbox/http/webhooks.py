"""Delivers signed webhooks to Apps: from one thread, once each, and only to loopback."""

import hashlib
import hmac
import http.client
import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from stacktool.sandbox.model.apps import App
from stacktool.sandbox.model.site import Happening, Site
from stacktool.sandbox.rest.payloads import webhook_payload


@dataclass
class Delivery:
    app: App = field(repr=False)
    event: str
    payload: dict[str, Any] = field(repr=False)
    guid: str = field(default_factory=lambda: str(uuid.uuid4()))
    status: int | None = None
    """The receiver's answer, if there was one."""


class Webhooks:
    def __init__(self, site: Site) -> None:
        self.deliveries: list[Delivery] = []
        self._site = site
        self._courier = ThreadPoolExecutor(1, "sandbox-webhooks")
        site.listeners.append(self._report)

    def wait(self) -> None:
        """Returns once all that has happened so far has been delivered."""
        self._courier.submit(lambda: None).result()

    def deliver(self, delivery: Delivery) -> None:
        """Sends a delivery, or sends it again under the same id."""
        url = urlsplit(delivery.app.webhook_url or "")
        if url.scheme != "http" or url.hostname not in ("127.0.0.1", "localhost", "::1"):
            raise ValueError("The sandbox delivers webhooks only to an http URL on loopback.")
        self.deliveries.append(delivery)
        self._courier.submit(_post, delivery, url.netloc, url.path or "/")

    def close(self) -> None:
        self._courier.shutdown(cancel_futures=True)

    def _report(self, happening: Happening) -> None:
        for app in self._site.apps:
            if app.webhook_url and (installation := app.installation_on(happening.repo)):
                self.deliver(
                    Delivery(app, happening.event, webhook_payload(happening, installation))
                )


def _post(delivery: Delivery, address: str, path: str) -> None:
    content = json.dumps(delivery.payload).encode()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "GitHub-Hookshot/sandbox",
        "X-GitHub-Event": delivery.event,
        "X-GitHub-Delivery": delivery.guid,
    }
    if secret := delivery.app.webhook_secret:
        digest = hmac.new(secret.encode(), content, hashlib.sha256).hexdigest()
        headers["X-Hub-Signature-256"] = f"sha256={digest}"
    connection = http.client.HTTPConnection(address, timeout=10)
    try:
        connection.request("POST", path, content, headers)
        delivery.status = connection.getresponse().status
    except (OSError, http.client.HTTPException):
        delivery.status = None
    finally:
        connection.close()
