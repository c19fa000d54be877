"""The certificate: its steps as a state machine, and replicas behind one address on the real server."""

import asyncio
import contextlib
import itertools
import random
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

from tests.support.objects import config_map, get_or_none, unstructured
from tests.support.widgets import ConfigMap
from volumectl import ApiError, Denied, Key, Manager, Object, ObjectMeta
from volumectl.testing import eventually, install_operator
from volumectl.webhooks._certificates import next_step, pair_in

DAY = 86400


class Secret(Object, api_version="v1"):
    data: dict[str, bytes] = {}


@pytest.mark.parametrize("seed", range(5))
def test_whatever_may_be_served_is_always_trusted(seed):
    choose, now = random.Random(seed), datetime(2030, 1, 1, tzinfo=UTC)
    stored = next_step({}, None, "a.svc", 90 * DAY, now, False)
    served, keys, backups = pair_in(stored, "tls", now), set(), [stored]
    for _ in range(300):
        now += timedelta(days=choose.random() * 2)
        before, has_settled = stored, choose.random() < 0.7
        if choose.random() < 0.03:
            stored = choose.choice([{}, {**stored, "tls.key": b"spoilt"}, {**stored, "next.crt": b"spoilt"}])
        elif choose.random() < 0.03 and (
            older := [each for each in backups if each["tls.key"] != served.key]
        ):
            stored = choose.choice(older[-20:])
        stored = (
            next_step(stored, served, choose.choice(["a.svc", "::1"]), 90 * DAY, now, has_settled) or stored
        )
        previous, served = served, pair_in(stored, "tls", now)
        # The server may have either bundle, and a replica either pair.
        assert served.authority in before["ca.crt"]
        assert previous.authority in stored["ca.crt"]
        assert has_settled or served.key == previous.key
        keys.add(served.key)
        backups.append(stored)
    assert 4 <= len(keys) < 30
    assert served.hosts == {"a.svc", "::1"}


def test_a_clock_that_is_ahead_makes_a_certificate_that_others_accept():
    now = datetime.now(UTC)
    stored = next_step({}, None, "a.svc", 365 * DAY, now + timedelta(days=400), False)
    assert all(each.not_valid_before_utc < now for each in x509.load_pem_x509_certificates(stored["tls.crt"]))
    assert next_step(stored, None, "a.svc", 365 * DAY, now, True) is None


def test_a_shorter_lifetime_holds_for_the_present_certificate_too():
    now = datetime.now(UTC)
    stored = next_step({}, None, "a.svc", 365 * DAY, now, False)
    assert next_step(stored, None, "a.svc", 9 * DAY, now + timedelta(days=5), True) is None
    assert "next.crt" in next_step(stored, None, "a.svc", 9 * DAY, now + timedelta(days=7), True)


@contextlib.asynccontextmanager
async def balancer(replicas):
    """Gives each new connection to the next replica. Yields its URL, and a function that cuts them all."""
    turns, writers = itertools.count(), set()

    async def pump(reader, writer):
        with contextlib.suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        writers.add(writer)
        port = replicas[next(turns) % len(replicas)].internal.lifecycle.webhooks.port
        their_reader, their_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pump(reader, their_writer), pump(their_reader, writer))

    async def cut():
        while writers:
            writers.pop().close()
        await asyncio.sleep(0.3)

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}", cut
    finally:
        server.close()
        await cut()


class Site:
    def __init__(self, plane, client, namespace, url):
        self.plane, self.client, self.namespace, self.url = plane, client, namespace, url
        self.kubeconfig, self.entered, self.may_answer = None, asyncio.Event(), asyncio.Event()

    def replica(self, **options):
        manager = Manager(
            "keeper",
            kubeconfig=self.kubeconfig,
            namespaces=[self.namespace],
            webhook_url=self.url,
            webhook_namespace=self.namespace,
            webhook_bind_address="127.0.0.1:0",
            **options,
        )

        @manager.validator(ConfigMap, labels="judged", namespace_labels="", timeout=30)
        async def refuse(config, request):
            if config.metadata.name == "slow":
                self.entered.set()
                await self.may_answer.wait()
            raise Denied("judged")

        return manager

    async def answer(self, name="c"):
        try:
            await self.client.create(config_map(self.namespace, name, {"judged": ""}), dry_run=True)
        except ApiError as error:
            return "denied" if "denied the request: judged" in str(error) else str(error)
        return "allowed"


@pytest.fixture
async def replicas():
    return []


@pytest.fixture
async def site(control_plane, kube_client, kube_namespace, replicas):
    async with balancer(replicas) as (url, cut):
        site = Site(control_plane, kube_client, kube_namespace, url)
        site.kubeconfig, site.cut = await install_operator(control_plane, site.replica()), cut
        [site.configuration] = map(unstructured, site.replica().webhooks())
        site.key = Key(kube_namespace, site.configuration["metadata"]["name"])
        yield site
        await kube_client.delete(site.configuration)


async def test_replicas_agree_and_rotate_with_no_failed_call(site, replicas, monkeypatch):
    monkeypatch.setattr("volumectl.webhooks._keeper._LONGEST_SETTLE", 4)
    replicas += [site.replica() for _ in range(3)]
    async with contextlib.AsyncExitStack() as stack:
        await asyncio.gather(*map(stack.enter_async_context, replicas))
        await eventually(lambda: "--print-webhooks" in "".join(replicas[0].problems()), timeout=60)
        await site.client.apply(site.configuration)
        await eventually(lambda: not any(each.problems() for each in replicas), timeout=60)
        await eventually(site.answer, lambda it: it == "denied", timeout=60)
        first = await site.client.get(Secret, site.key)

        await site.client.delete(first)
        answers = []
        async with asyncio.timeout(120):
            while True:
                # Only a new connection has its certificate checked.
                await site.cut()
                answers.append(await site.answer())
                now = await get_or_none(site.client, Secret, site.key)
                if now and first.data["ca.crt"] not in now.data["ca.crt"]:
                    break
        for _ in replicas:
            await site.cut()
            answers.append(await site.answer())
        assert (set(answers), now.data["tls.key"] != first.data["tls.key"]) == ({"denied"}, True)

        await site.client.patch(now, {"data": first.data})
        restored = await eventually(
            lambda: site.client.get(Secret, site.key), lambda it: "next.key" in it.data, timeout=60
        )
        await site.cut()
        assert (restored.data["tls.key"] != first.data["tls.key"], await site.answer()) == (True, "denied")

        slow = asyncio.create_task(site.answer("slow"))
        await site.entered.wait()
        asyncio.get_running_loop().call_later(0.5, site.may_answer.set)
    assert await slow == "denied"


async def test_a_run_on_a_laptop_leaves_the_installed_operators_authority(site, caplog):
    theirs = next_step({}, None, "keeper.ops.svc", DAY, datetime.now(UTC), False)["ca.crt"]
    service = {"namespace": "ops", "name": "keeper"}
    site.configuration["webhooks"][0]["clientConfig"] = {"service": service, "caBundle": theirs}
    installed = await site.client.apply(site.configuration)
    async with site.replica() as manager:
        await eventually(lambda: not manager.problems(), timeout=60)
    assert "leads to keeper.ops.svc, not to 127.0.0.1" in caplog.text
    assert await site.client.get(type(installed), Key.of(installed)) == installed


async def test_a_secret_that_cannot_be_renewed_is_still_put_in_force(site, replicas):
    due = next_step({}, None, "127.0.0.1", 30 * DAY, datetime.now(UTC) - timedelta(days=25), False)
    labels = {"volumectl.io/webhooks-of": site.key.name.removesuffix("-webhooks")}
    secret = await site.client.create(
        Secret(metadata=ObjectMeta(**site.key._asdict(), labels=labels), data=due)
    )
    await site.client.patch(secret, {"immutable": True})
    await site.client.apply(site.configuration)
    replicas.append(site.replica())
    async with replicas[0] as manager:
        await eventually(lambda: "immutable" in "".join(manager.problems()), timeout=60)
        await eventually(site.answer, lambda it: it == "denied", timeout=60)


async def test_a_strangers_secret_is_left_and_a_mounted_one_is_reloaded(site, replicas, tmp_path):
    theirs = await site.client.create(Secret(metadata=ObjectMeta(**site.key._asdict()), data={"a": b"b"}))
    async with site.replica() as manager:
        await eventually(lambda: "is not this operator's" in "".join(manager.problems()), timeout=60)
    assert await site.client.get(Secret, site.key) == theirs

    old, new = (next_step({}, None, "127.0.0.1", DAY, datetime.now(UTC), False) for _ in range(2))

    async def trust(data):
        site.configuration["webhooks"][0]["clientConfig"]["caBundle"] = data["ca.crt"]
        await site.client.apply(site.configuration)
        await eventually(site.answer, lambda it: it == "denied", timeout=60)

    replicas.append(site.replica(webhook_cert_dir=tmp_path))
    async with replicas[0] as manager:
        await eventually(lambda: "tls.crt" in "".join(manager.problems()))
        for name, content in old.items():
            (tmp_path / name).write_bytes(content)
        await trust(old)
        (tmp_path / "tls.crt").write_bytes(new["tls.crt"])
        await asyncio.sleep(1.2)
        await site.cut()
        assert (await site.answer(), manager.problems()) == ("denied", [])
        (tmp_path / "tls.key").write_bytes(new["tls.key"])

        async def is_untrusted():
            await site.cut()
            return "x509" in await site.answer()

        await eventually(is_untrusted, timeout=60)
        await trust(new)
