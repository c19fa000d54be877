"""Which proxy leads to a server, by Go's rules, and connections through a SOCKS proxy."""

import asyncio
import importlib.util
import ipaddress
import os
import re
import socket
import ssl
from functools import partial
from typing import Any, cast

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from volumectl._util.threads import in_thread
from volumectl.client._errors import ConfigError, TransportError
from volumectl.client._lean_tls import LeanConnector

_SOCKS = ("socks5", "socks5h")
_SOCKS_PORT = 1080
_HOST_AND_PORT = re.compile(r"\[(.*)\]:(.*)|([^:]*):([^:]*)")


def checked_url(text: str, what: str, schemes: tuple[str, ...] = ("http", "https")) -> URL:
    try:
        url = URL(text)
        if url.scheme in schemes and url.host and url.port != 0:
            return url
    except ValueError:
        pass
    forms = " or ".join(f"{scheme}://" for scheme in schemes)
    raise ConfigError(f"the {what} {text.rpartition('@')[2]!r} is not an {forms} URL")


def proxy_for(server: URL, configured: str = "") -> URL | None:
    """The `configured` proxy, or else the one that the environment names for this server."""
    if not (text := configured or _from_environment(server)):
        return None
    proxy = checked_url(text, "proxy", ("http", "https", *_SOCKS))
    if proxy.scheme in _SOCKS and not importlib.util.find_spec("python_socks"):
        raise ConfigError("a SOCKS proxy needs the extra `socks`: pip install 'volumectl[socks]'")
    return proxy


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _from_environment(server: URL) -> str:
    proxy, host = _variable(f"{server.scheme}_proxy"), server.raw_host or ""
    if server.scheme == "http" and "REQUEST_METHOD" in os.environ:
        # Under CGI, whoever sends a Proxy header sets HTTP_PROXY.
        proxy = os.environ.get("http_proxy", "")
    exempt = ["127.0.0.0/8", "::1", *_variable("no_proxy").lower().split(",")]
    if not proxy or host == "localhost" or any(_covers(each.strip(), host, server.port) for each in exempt):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, host: str, port: int | None) -> bool:
    """Whether one entry of NO_PROXY exempts a server."""
    if entry == "*":
        return True
    if match := _HOST_AND_PORT.fullmatch(entry):
        entry, wanted = (part for part in match.groups() if part is not None)
        if wanted not in ("", str(port)):
            return False
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        domain = ".".join(map(_punycode, re.sub(r"^\*\.", ".", entry).split(".")))
        return bool(domain) and (host == domain or host.endswith("." + domain.removeprefix(".")))
    try:
        return (getattr(address, "ipv4_mapped", None) or address) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return False


def _punycode(label: str) -> str:
    return label if label.isascii() else "xn--" + label.encode("punycode").decode()


def _for_aiohttp(proxy: URL) -> URL:
    """Go sends the credentials in UTF-8. aiohttp sends Latin-1, and takes no colon in the name."""
    if not (proxy.user or proxy.password):
        return proxy
    user, _, password = f"{proxy.user or ''}:{proxy.password or ''}".encode().decode("latin-1").partition(":")
    return proxy.with_user(user).with_password(password)


class _LookUps:
    """All that aiohttp's resolver needs of a loop. Users' calls may have filled the default executor."""

    getaddrinfo = staticmethod(partial(in_thread, socket.getaddrinfo))
    getnameinfo = staticmethod(partial(in_thread, socket.getnameinfo))


class Connector(LeanConnector):
    """Connects directly or through a SOCKS proxy. An HTTP proxy, `http_proxy`, is left to the session."""

    def __init__(self, tls: ssl.SSLContext, proxy: URL | None, **options: Any) -> None:
        resolver = aiohttp.ThreadedResolver(cast("asyncio.AbstractEventLoop", _LookUps()))
        super().__init__(ssl=tls, resolver=resolver, **options)
        self._tls = tls
        self._socks = proxy if proxy and proxy.scheme in _SOCKS else None
        self.http_proxy = None if self._socks or not proxy else _for_aiohttp(proxy)

    async def _create_connection(self, req: aiohttp.ClientRequest, *args: Any, **options: Any) -> Any:
        if not self._socks:
            return await super()._create_connection(req, *args, **options)
        # Not aiohttp-socks, whose connector ignores `server_hostname`, and so a tls-server-name.
        loop, host = asyncio.get_running_loop(), req.url.raw_host or ""
        tunnel = await _tunnel(self._socks, host, req.url.port or 0)
        tls: dict[str, Any] = {"ssl": self._tls, "server_hostname": (req.server_hostname or host).rstrip(".")}
        try:
            _, protocol = await loop.create_connection(
                partial(ResponseHandler, loop), sock=tunnel, **(tls if req.is_ssl() else {})
            )
        except OSError as error:
            raise aiohttp.ClientConnectorError(req.connection_key, error) from error
        return protocol


async def _tunnel(proxy: URL, host: str, port: int) -> socket.socket:
    from python_socks import ProxyError, ProxyType
    from python_socks.async_.asyncio import Proxy

    proxy_port, problem = proxy.port or _SOCKS_PORT, ""
    try:
        for *_, address in await in_thread(
            socket.getaddrinfo, proxy.host, proxy_port, type=socket.SOCK_STREAM
        ):
            # As in Go, the proxy looks the server's name up: often only it can.
            via = Proxy(ProxyType.SOCKS5, str(address[0]), proxy_port, proxy.user, proxy.password, rdns=True)
            try:
                return await via.connect(host, port)
            except OSError as error:
                problem = os.strerror(error.errno) if error.errno else "no answer"
    except socket.gaierror as error:
        problem = str(error.strerror)
    except ProxyError as error:
        problem = str(error)
    raise TransportError(
        f"cannot reach {host}:{port} through the SOCKS proxy {proxy.host}:{proxy_port}: {problem}", sent=False
    )
