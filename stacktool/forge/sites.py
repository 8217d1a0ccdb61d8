"""Web servers, as URLs name them. A token belongs to one site, so they are compared strictly."""

import ipaddress
import re
from urllib.parse import urlsplit

from stacktool.values import Value

_DEFAULT_PORTS = {"http": 80, "https": 443}
HOST = re.compile(r"\w[\w-]{0,62}(\.[\w-]{1,63})*\.?|[0-9a-f:.]*:[0-9a-f:.]*")


class Site(Value, frozen=True):
    """A web server. The port is None when it is the scheme's own."""

    scheme: str
    host: str
    port: int | None = None

    @property
    def authority(self) -> str:
        """The host, and the port unless that is the scheme's own."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"

    @property
    def origin(self) -> str:
        """The URL of the site, without a path."""
        return f"{self.scheme}://{self.authority}"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


def site_of(url: str) -> Site | None:
    """Return the server in an http or https URL, or None for any other text."""
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").rstrip("."), parts.port
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not HOST.fullmatch(host) or "\\" in parts.netloc:
        return None
    return Site(parts.scheme, host, None if port == _DEFAULT_PORTS[parts.scheme] else port)
