"""Sets up httpx for a host: which proxy to use, and which certificates to trust.

httpx could read the environment itself, but would load the system's certificates once for each
proxy variable, also for plain http, and would send a password from `~/.netrc`.
"""

import os
import ssl
import urllib.request

import httpx

from stacktool.errors import UsageError
from stacktool.forge.ghstackrc import read_ghstackrc
from stacktool.forge.sites import Site

# GitHub ends a request after ten seconds of work; the rest is for a slow line.
_TIMEOUT = httpx.Timeout(30, connect=6)


def open_client(site: Site, proxy: str | None) -> httpx.Client:
    """Create an httpx client for the site, through `proxy` if one is given."""
    verify = _trust() if site.scheme == "https" else False
    try:
        via = None
        if proxy:
            is_secure = proxy.lower().startswith("https:")
            via = httpx.Proxy(proxy, ssl_context=_trust() if is_secure else None)
        transport = httpx.HTTPTransport(verify=verify, proxy=via, trust_env=False)
    except ImportError:
        raise UsageError(
            "a SOCKS proxy needs the Python package socksio",
            hint="Install it beside stacktool, or set HTTPS_PROXY to an http proxy.",
        ) from None
    except (ValueError, httpx.InvalidURL):
        raise UsageError(
            "the proxy's address is not a valid URL",
            hint="Set HTTPS_PROXY, or `proxy` in ~/.ghstackrc, to http://HOST:PORT.",
        ) from None
    return httpx.Client(transport=transport, timeout=_TIMEOUT, trust_env=False)


def proxy_for(site: Site) -> str | None:
    """Return the proxy for the site from the environment or ghstackrc, or None to go direct."""
    if site.is_loopback or urllib.request.proxy_bypass(site.authority):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(site.scheme) or proxies.get("all") or read_ghstackrc().proxy
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def _trust() -> ssl.SSLContext:
    """Return a TLS context that trusts SSL_CERT_FILE or SSL_CERT_DIR, or the system."""
    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if not file and not folder:
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return ssl.create_default_context(cafile=file or None, capath=folder or None)
    except OSError:
        raise UsageError(
            f"SSL_CERT_FILE names {file}, which is not a readable file of certificates",
            hint="Point it at a PEM file, or unset it to use the system's certificates.",
        ) from None
