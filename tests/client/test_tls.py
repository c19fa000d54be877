"""Authorities and client certificates that are replaced as we run, and what is said when TLS refuses one."""

import asyncio
import contextlib
import shutil
import ssl

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.support.kubeconfigs import WhoAmI, certify, new_authority, save
from tests.support.managers import process
from volumectl import Client, ConfigError, TransportError
from volumectl.testing import eventually

LEAF = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
LOOPBACK = ["-addext", "subjectAltName=IP:127.0.0.1"]


@pytest.fixture
def later(monkeypatch):
    """Moves the loop's clock on by a minute."""

    def move():
        loop = asyncio.get_running_loop()
        before = loop.time
        monkeypatch.setattr(loop, "time", lambda: before() + 61)

    return move


@contextlib.asynccontextmanager
async def serving(folder, *extensions, clients=None):
    """A server that answers with the client's name, and closes each connection."""

    async def answer(request):
        subject = (request.get_extra_info("peercert") or {}).get("subject", [[("", "nobody")]])
        response = web.json_response({"metadata": {"name": subject[0][0][1]}})
        response.force_close()
        return response

    await certify(folder, "server", "server", *LEAF, *extensions)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    if clients:
        tls.verify_mode = ssl.CERT_REQUIRED
        tls.load_verify_locations(clients / "ca.crt")
    server = RawTestServer(answer, host="127.0.0.1")
    await server.start_server(ssl=tls)
    try:
        yield str(server.make_url("")), tls
    finally:
        await server.close()


def kubeconfig(folder, url, **user):
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": url, "certificate-authority": "ca.crt"}}],
        "users": [{"name": "u", "user": {f"client-{name}": value for name, value in user.items()}}],
    }
    return save(folder / "config", config)


async def who(client):
    return (await client.create(WhoAmI()))["metadata"]["name"]


async def test_a_new_authority_is_trusted_at_once_and_an_old_one_no_longer(tmp_path, later):
    old, new = await new_authority(tmp_path / "old"), await new_authority(tmp_path / "new")
    await certify(new, "server", "server", *LEAF, *LOOPBACK)
    async with serving(old, *LOOPBACK) as (url, tls), Client(kubeconfig=kubeconfig(old, url)) as client:
        for halfway in (b"", (new / "ca.crt").read_bytes()[:200]):
            (old / "ca.crt").write_bytes(halfway)
            later()
            assert await who(client) == "nobody"
        tls.load_cert_chain(new / "server.crt", new / "server.key")
        with pytest.raises(TransportError, match="unable to get local issuer"):
            await who(client)
        damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
        (old / "ca.crt").write_text(damaged + (new / "ca.crt").read_text())
        assert await asyncio.gather(*(who(client) for _ in range(5))) == ["nobody"] * 5
        shutil.copy(await new_authority(tmp_path / "third") / "ca.crt", old)
        later()
        with pytest.raises(TransportError, match="unable to get local issuer"):
            await who(client)


@pytest.mark.parametrize("order", [("crt", "key"), ("key", "crt")])
async def test_the_working_pair_is_kept_until_the_new_one_is_whole(tmp_path, later, order):
    folder = await new_authority(tmp_path / "ca")
    await certify(folder, "client", "first", *LEAF)
    await certify(folder, "next", "second", *LEAF)
    async with (
        serving(folder, *LOOPBACK, clients=folder) as (url, _),
        Client(kubeconfig=kubeconfig(folder, url, certificate="client.crt", key="client.key")) as client,
    ):
        for part in order:
            for content in (b"", (folder / f"next.{part}").read_bytes()):
                later()
                assert await who(client) == "first"
                (folder / f"client.{part}").write_bytes(content)
        later()
        assert await who(client) == "second"


async def test_a_client_certificate_that_cannot_be_used_is_named_with_its_cause(tmp_path):
    folder = await new_authority(tmp_path / "ca")
    await certify(folder, "good", "good", *LEAF)
    await certify(folder, "small", "small", *LEAF, bits=1024)
    await certify(folder, "sha1", "sha1", *LEAF, "-sha1")
    encrypt = ["openssl", "pkey", "-in", "good.key", "-aes128", "-passout", "pass:abcd", "-out", "locked.key"]
    async with process(*encrypt, cwd=folder) as openssl:
        assert await openssl.wait() == 0
    try:
        # Later versions of OpenSSL leave it to the server to judge the signature.
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(folder / "sha1.crt", folder / "sha1.key")
        weak = []
    except ssl.SSLError:
        weak = [("sha1.crt", "sha1.key", "signature is too weak")]
    for certificate, key, cause in [
        ("small.crt", "small.key", "key is too small"),
        *weak,
        ("good.crt", "ca.key", "does not belong"),
        ("good.crt", "small.key", "does not belong"),
        ("good.crt", "locked.key", "is encrypted"),
        ("good.crt", "good.crt", "key is not a PEM private key"),
        ("good.key", "good.key", "certificate is not a PEM certificate"),
    ]:
        config = kubeconfig(folder, "https://127.0.0.1", certificate=certificate, key=key)
        with pytest.raises(ConfigError, match=cause):
            await Client(kubeconfig=config).__aenter__()


@pytest.mark.parametrize(
    ("extensions", "cause"),
    [
        ([*LOOPBACK, "-addext", "nsCertType=client"], "certificate purpose .* nsCertType"),
        (["-addext", "subjectAltName=DNS:elsewhere"], "not valid for '127.0.0.1'"),
    ],
)
async def test_a_servers_certificate_that_is_refused_is_named_with_its_cause(tmp_path, extensions, cause):
    folder = await new_authority(tmp_path / "ca")
    async with serving(folder, *extensions) as (url, _), Client(kubeconfig=kubeconfig(folder, url)) as client:
        with pytest.raises(TransportError, match=cause) as raised:
            await who(client)
    assert not raised.value.sent


async def test_a_server_that_refuses_our_certificate_is_quoted(tmp_path):
    folder = await new_authority(tmp_path / "ca")
    await certify(folder, "server", "server", *LEAF, *LOOPBACK)
    # Not asyncio's server, which closes without sending its alert.
    server = ["openssl", "s_server", "-accept", "127.0.0.1:0", "-cert", "server.crt", "-key", "server.key"]
    async with process(*server, "-Verify", "1", "-www", cwd=folder) as running:
        address = (await running.prints(r"127\.0\.0\.1:\d+"))[0]
        async with Client(kubeconfig=kubeconfig(folder, f"https://{address}")) as client:
            # A reset can overtake the alert.
            async def complaint():
                with pytest.raises(TransportError) as raised:
                    await who(client)
                return str(raised.value)

            await eventually(complaint, lambda text: "refused the connection: certificate required" in text)
