import hashlib
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            content = self.rfile.read(int(self.headers["content-length"]))
            server.received.append((self.headers, content))
            self.send_response_only(202)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_jwt_buys_a_token_that_expires(sandbox, origin, visit):
    app, other = sandbox.add_app("merger"), sandbox.add_app("other")
    path = f"/app/installations/{app.install(origin)}/access_tokens"

    def buy(key, lifetime):
        now = int(sandbox.clock.now())
        claims = {"iss": str(app.id), "iat": now - 60, "exp": now + lifetime}
        return visit(token=jwt.encode(claims, key, "RS256")).rest("POST", path)

    assert buy(other.private_key, 500).status_code == 401
    assert "too far in the future" in buy(app.private_key, 700).text
    bot = visit(token=buy(app.private_key, 500).json()["token"])
    assert bot.rest("POST", "R/issues", {"title": "Hi"}).json()["user"]["login"] == "merger[bot]"
    author = bot.read("issue(number: 1) { author { __typename login } }")["issue"]["author"]
    assert author == {"__typename": "Bot", "login": "merger"}
    assert bot.rest("GET", "/user").status_code == 403
    sandbox.clock.advance(3600)
    assert bot.rest("GET", "R").status_code == 401


def test_webhooks_are_signed(sandbox, origin, chain, receiver):
    app = sandbox.add_app("listener", f"http://127.0.0.1:{receiver.server_port}/hook", "secret")
    installation = app.install(origin)
    origin.comment(1, "bob", "@stacktool merge")
    origin.review(1, "bob")
    origin.report_status("one", "lint")
    origin.report_check("one", "test")
    origin.open_issue("bob", "Freeze", labels=["freeze"])
    origin.merge(1, "bob")
    sandbox.webhooks.wait()

    for headers, content in receiver.received:
        digest = hmac.new(b"secret", content, hashlib.sha256).hexdigest()
        assert headers["x-hub-signature-256"] == f"sha256={digest}"
        assert json.loads(content)["installation"]["id"] == installation
    events = " ".join(dict.fromkeys(headers["x-github-event"] for headers, _ in receiver.received))
    assert events == (
        "issue_comment pull_request_review status check_run check_suite workflow_run "
        "issues pull_request push"
    )
    assert {delivery.status for delivery in sandbox.webhooks.deliveries} == {202}
