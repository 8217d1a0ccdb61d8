"""The way to the host: proxies, certificates, redirects, and servers that are no GitHub."""

import contextlib
import select
import socket
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from stacktool.errors import StacktoolError, UsageError
from stacktool.forge.github.client import GitHub
from stacktool.forge.network import proxy_for
from stacktool.forge.protocol import Query
from stacktool.forge.remote import Site, parse_remote
from stacktool.forge.tokens import Token
from stacktool.sandbox import Fault, Sandbox
from tools.harness.hosts import SandboxHost


class Relay(socketserver.BaseRequestHandler):
    """A proxy that takes every host for the sandbox, so that no name is ever looked up."""

    def handle(self):
        head = self.request.recv(65536)
        self.server.heads.append(head)
        with socket.create_connection(self.server.target) as upstream:
            if head.startswith(b"CONNECT"):
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                upstream.sendall(head.replace(b"http://ghe.test", b"", 1))
            other = {self.request: upstream, upstream: self.request}
            with contextlib.suppress(ConnectionError):
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data.replace(b"POST http://ghe.test", b"POST "))


@contextlib.contextmanager
def proxy_to(sandbox):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads, server.heads = True, []
        server.target = ("127.0.0.1", int(sandbox.host.rpartition(":")[2]))
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def secure(tmp_path):
    with Sandbox(tmp_path / "secure", tls=True) as sandbox:
        host = SandboxHost(sandbox, "acme/app")
        yield host
        host.close()


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize("source", ["http_proxy", "ALL_PROXY", "ghstackrc"])
def test_requests_share_one_connection_through_the_proxy(github, monkeypatch, source):
    with proxy_to(github.sandbox) as proxy:
        if source == "ghstackrc":
            (Path.home() / ".ghstackrc").write_text(f"[ghstack]\nproxy = {proxy.address}\n")
        else:
            monkeypatch.setenv(source, f"http://{proxy.address}")
        forge = github.forge(url=f"http://ghe.test/{github.name}", allowhttp="true")
        assert [forge.read(Query()).viewer for _ in range(2)] == ["ann", "ann"]
        assert github.forge().read(Query()).viewer == "ann"
    [head] = proxy.heads
    assert head.startswith(b"POST http://ghe.test/api/graphql")


def test_a_proxy_that_is_broken_is_named_without_its_password(github, monkeypatch, closed_port):
    for port, cause in ((closed_port, "through the proxy"), ("port", "not a valid URL")):
        monkeypatch.setenv("HTTP_PROXY", f"http://ann:secret@127.0.0.1:{port}")
        with pytest.raises(StacktoolError, match=cause) as caught:
            github.forge(url="http://ghe.test/acme/app", allowhttp="true").read(Query())
        assert "secret" not in repr(vars(caught.value))


def test_no_proxy_exempts_a_host(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", "other.test, .corp.test")
    assert proxy_for(Site("https", "ghe.corp.test", 8443)) is None
    assert proxy_for(Site("https", "ghe.test")) == "http://proxy.test:3128"


def test_a_certificate_must_come_from_a_trusted_authority(secure, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    with pytest.raises(UsageError, match="not trusted") as caught:
        secure.forge().read(Query())
    assert "SSL_CERT_FILE" in caught.value.hint
    monkeypatch.setenv("SSL_CERT_FILE", "missing.pem")
    with pytest.raises(UsageError, match=r"missing\.pem"):
        secure.forge().read(Query())
    monkeypatch.setenv("SSL_CERT_FILE", str(secure.sandbox.ca_file))
    assert secure.forge().read(Query()).viewer == "ann"


def test_a_proxy_cannot_pass_one_host_off_as_another(secure, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(secure.sandbox.ca_file))
    with proxy_to(secure.sandbox) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://ann:pw@{proxy.address}")
        with pytest.raises(UsageError, match="not trusted"):
            secure.forge(url="https://ghe.test/acme/app").read(Query())
    [head] = proxy.heads
    assert head.startswith(b"CONNECT ghe.test:443")
    assert b"Proxy-Authorization: Basic YW5uOnB3" in head
    assert b"Bearer" not in head


def test_an_unreachable_host_fails_at_once(github, closed_port):
    with pytest.raises(StacktoolError, match=f"cannot reach 127.0.0.1:{closed_port}"):
        github.forge(url=f"http://127.0.0.1:{closed_port}/acme/app").read(Query())
    assert github.progress.waits == []


def test_a_redirect_to_another_host_is_not_followed(github):
    with proxy_to(github.sandbox) as elsewhere:
        github.sandbox.trap(Fault(307, {}, {"location": f"http://{elsewhere.address}/api/graphql"}))
        with pytest.raises(UsageError, match="will not send your token"):
            github.forge().read(Query())
    assert elsewhere.heads == []


def test_redirects_have_an_end(github):
    github.sandbox.trap(Fault(307, {}, {"location": "/api/graphql"}), times=99)
    with pytest.raises(StacktoolError, match="circle"):
        github.forge().read(Query())


@pytest.mark.parametrize(
    "reply",
    [
        Fault(404, {"message": "Not found"}),
        Fault(200, {"status": "ok"}),
        Fault(200, ["ok"]),
        Fault(401, {}, {"x-gitlab-meta": "{}"}),
        Fault(200, {"errors": [{"message": "Field 'viewer' doesn't exist on type 'Query'"}]}),
    ],
)
def test_a_server_that_is_no_github_is_called_that(github, reply):
    github.sandbox.trap(reply)
    with pytest.raises(UsageError, match="does not answer like a GitHub"):
        github.forge().read(Query())


def test_the_token_is_asked_for_anew_with_each_request(github):
    tokens = [Token(github.sandbox.add_user(login).token, "a test") for login in ("ann", "bob")]
    with contextlib.closing(GitHub(parse_remote(github.url), tokens.pop, github.progress)) as forge:
        assert [forge.read(Query()).viewer for _ in range(2)] == ["bob", "ann"]
    headers = github.sandbox.traffic.requests[0].headers
    assert headers["x-github-api-version"] == "2022-11-28"
    assert headers["user-agent"].startswith("stacktool/")


def test_httpx_is_imported_late(github):
    script = """if True:
        import sys
        from stacktool.forge.connect import connect
        from stacktool.progress import Silent
        url, token = sys.argv[1], input()
        forge = connect(url, settings={}, credential=lambda _: token, progress=Silent()).forge
        assert "httpx" not in sys.modules
        assert forge.permission("ann") == "write"
        assert "truststore" not in sys.modules
    """
    token = github.sandbox.add_user("ann").token
    subprocess.run([sys.executable, "-c", script, github.url], input=token, text=True, check=True)
