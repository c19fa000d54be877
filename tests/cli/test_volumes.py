"""`volumectl volumes`. No manager runs: the tests write the runtimes, to get states that one would mend."""

import asyncio
import contextlib
import io
import json
import os
import pty
import re
import shlex
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
import yaml

from tests.support.docs import blocks
from tests.support.managers import process
from tests.support.objects import claim, create, pod
from volumectl import Client, Key, Manager, ObjectMeta, Unstructured
from volumectl.api.views import Namespace, PersistentVolumeClaim
from volumectl.cli import main
from volumectl.cli._listing import parse_duration
from volumectl.cli._volumes_output import Table
from volumectl.cli._volumes_rows import Row
from volumectl.controllers import node_collector
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.controllers.node_collector.types import RuntimeStatus
from volumectl.testing import eventually, install_operator

GiB = 2**30
NOW = datetime.now(UTC).replace(microsecond=0)
HOSTILE = "\x1b]0;title\x07 [bold]a\nb\x9b\u202e"
COMMAND = [sys.executable, "-m", "volumectl", "volumes"]


def unused(**time):
    return {"phase": "Available", "unusedSince": NOW - timedelta(**time)}


def usage(used, available, **more):
    return {"usedBytes": used * GiB, "availableBytes": available * GiB, "observedAt": NOW, **more}


def workload(kind, name):
    return {"apiVersion": "apps/v1", "kind": kind, "name": name, "pods": 1, "readOnly": False}


SHOP = {
    ("orders-db", "20Gi"): {
        "phase": "InUse",
        "mountedNodes": ["node-a"],
        "workloads": [workload("StatefulSet", "orders")],
        "workloadCount": 1,
        "usage": usage(17, 3, inodesUsed=1, inodesFree=9),
    },
    ("images", "100Gi"): {
        "phase": "InUse",
        "mountedNodes": ["node-b", "node-c", "node-d"],
        "workloads": [workload("Deployment", "web")],
        "workloadCount": 70,
        "usage": usage(600, 400, sharedFilesystem=True),
    },
    ("old-backup", "1Ti"): {**unused(days=30), "usage": usage(0, 1000), "attachedNodes": ["node-a"]},
    ("scratch", "536870912000"): unused(hours=3),
}


async def add_claim(client, namespace, name, status=None, size="1Gi", labels=None):
    fields = claim(namespace, name, size, storageClassName="none")
    fields["metadata"]["labels"] = labels or {}
    made = await create(client, fields)
    if status:
        await add_runtime(client, Key(namespace, name), status, owner=made)
    return made


async def add_runtime(client, key, status, owner=None):
    runtime = Runtime(metadata=ObjectMeta(namespace=key.namespace, name=key.name))
    await set_status(client, (await client.create(runtime, owner=owner)).key, status)


async def set_status(client, key, status):
    kind = await client.discover("volumectl.io/v1alpha1", "PersistentVolumeClaimRuntime")
    await client.patch_status(await client.get(kind, key), status)


@pytest.fixture(scope="module")
def shop(control_plane):
    """A namespace with the claims of SHOP, and a kubeconfig whose context is in it."""

    async def make():
        manager = Manager("volumectl")
        node_collector.setup(manager)
        await install_operator(control_plane, manager)
        async with Client(kubeconfig=control_plane.kubeconfig) as client:
            namespace = (
                await client.create(Namespace(metadata=ObjectMeta(generate_name="shop-")))
            ).metadata.name
            for (name, size), status in SHOP.items():
                labels = {"shop": namespace} | ({"tier": "db"} if name == "orders-db" else {})
                await add_claim(client, namespace, name, status, size, labels)
        return namespace

    namespace = asyncio.run(make())
    yield SimpleNamespace(name=namespace, kubeconfig=control_plane.write_kubeconfig(namespace=namespace))
    asyncio.run(control_plane.kubectl("delete", "namespace", namespace, "--wait=false"))


@pytest.fixture
def volumes(shop, capsys, monkeypatch):
    """Runs the command in this process, which saves an interpreter's start for each call."""
    monkeypatch.setenv("KUBECONFIG", str(shop.kubeconfig))

    def run(*argv):
        capsys.readouterr()
        try:
            main(["volumes", *map(str, argv)])
            status = 0
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        cells = [line.split() for line in out.splitlines() if line]
        return SimpleNamespace(
            status=status, out=out, err=err, cells=cells, names=[row[0] for row in cells[1:]]
        )

    return run


def test_the_table_is_of_the_contexts_namespace_and_plain_when_piped(volumes, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "40")
    result = volumes()
    assert (result.status, result.err) == (0, "")
    assert result.out == (
        "NAME        PHASE       SIZE  USED  USAGE       USE%  NODES             WORKLOADS       UNUSED\n"
        "images      InUse      100Gi     -  ######....  60%*  node-b,node-c,+1  deploy/web,+69  -\n"
        "old-backup  Available    1Ti     0  ..........    0%  -                 -               30d\n"
        "orders-db   InUse       20Gi  17Gi  #########.   85%  node-a            sts/orders      -\n"
        "scratch     Available  500Gi     -  -              -  -                 -               3h\n"
    )
    assert volumes("--no-headers").cells == result.cells[1:]


def test_wide_has_whole_lists_and_more_columns(volumes):
    heading, *rows = volumes("-owide").cells
    images, backup, orders, _ = (dict(zip(heading, row, strict=True)) for row in rows)
    assert (images["NODES"], images["WORKLOADS"]) == ("node-b,node-c,node-d", "deployment/web,+69")
    assert (orders["AVAILABLE"], orders["INODES"], orders["CLASS"]) == ("3.0Gi", "10%", "none")
    assert (backup["ATTACHED"], backup["INODES"]) == ("node-a", "-")


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("-l tier=db", "orders-db"),
        ("--selector '!tier' --node=node-a", "old-backup"),
        ("--node node-d", "images"),
        ("--unused", "old-backup scratch"),
        ("--unused=7d", "old-backup"),
        ("--unused 2h59m", "old-backup scratch"),
        ("-n ''", "images old-backup orders-db scratch"),
        ("--sort-by=size", "orders-db images scratch old-backup"),
        ("--sort-by={.spec.resources.requests.storage}", "orders-db images scratch old-backup"),
        ("--sort-by=USE%", "scratch old-backup images orders-db"),
        ("--sort-by=used", "images scratch old-backup orders-db"),
        ("--sort-by=.status.usage.usedBytes", "scratch old-backup orders-db images"),
        ("--sort-by=unused", "images orders-db scratch old-backup"),
        ("--sort-by=workloads", "old-backup scratch images orders-db"),
    ],
)
def test_filters_and_orders(volumes, flags, names):
    assert volumes(*shlex.split(flags)).names == names.split()


def test_namespaces_and_contexts(volumes, shop, tmp_path):
    everywhere = volumes("-A", "-n", "absent", "-l", f"shop={shop.name},tier")
    assert [row[:2] for row in everywhere.cells] == [["NAMESPACE", "NAME"], [shop.name, "orders-db"]]
    config = json.loads(shop.kubeconfig.read_text())
    config["contexts"].append(
        {"name": "b", "context": config["contexts"][0]["context"] | {"namespace": "absent"}}
    )
    (tmp_path / "config").write_text(json.dumps(config))
    other = ["--kubeconfig", tmp_path / "config", "--context=b"]
    empty = volumes(*other)
    assert (empty.status, empty.out) == (0, "")
    assert empty.err == "volumectl volumes: there are no claims in the namespace absent\n"
    assert len(volumes(*other, "-n", shop.name).names) == len(SHOP)
    assert "no claim in the namespace" in volumes("--unused=9w").err


def test_json_and_yaml_say_the_same(volumes):
    listed = json.loads(volumes("-o", "json").out)
    assert yaml.safe_load(volumes("-o=yaml").out) == listed
    _, backup, orders, scratch = listed["items"]
    assert (orders["metadata"]["name"], orders["spec"]["resources"]) == (
        "orders-db",
        {"requests": {"storage": "20Gi"}},
    )
    assert orders["status"]["workloads"] == [workload("StatefulSet", "orders")]
    assert (backup["status"]["usage"]["usedBytes"], scratch["status"].get("usage")) == (0, None)
    assert json.loads(volumes("-ojson", "-n", "absent").out) == {"items": []}


async def test_only_a_claims_own_runtime_can_call_it_unused(volumes, kube_client, kube_namespace):
    long_unused = unused(days=30)
    await add_claim(kube_client, kube_namespace, "idle", long_unused)
    await add_claim(kube_client, kube_namespace, "missing")
    await add_claim(
        kube_client, kube_namespace, "garbled", {**long_unused, "unusedSince": "0000-01-01T00:00:00Z"}
    )
    await add_runtime(
        kube_client, Key.of(await add_claim(kube_client, kube_namespace, "foreign")), long_unused
    )
    await add_claim(kube_client, kube_namespace, "used", long_unused)
    await create(kube_client, pod(kube_namespace, "app", "used"))
    await create(kube_client, {**pod(kube_namespace, "done", "idle"), "status": {"phase": "Succeeded"}})

    stale = await add_claim(kube_client, kube_namespace, "stale", long_unused)
    runtime = await kube_client.get(Runtime, Key.of(stale))
    earlier = msgspec.structs.replace(runtime.metadata.owner_references[0], uid="an-earlier-claim")
    # The finalizer keeps the garbage collector from winning the race.
    await kube_client.patch(
        runtime, {"metadata": {"ownerReferences": [earlier], "finalizers": ["example.com/hold"]}}
    )

    result = await asyncio.to_thread(volumes, "-n", kube_namespace, "--unused")
    everything = await asyncio.to_thread(volumes, "-n", kube_namespace)
    await kube_client.patch(runtime, {"metadata": {"finalizers": None}})
    assert result.names == ["idle"]
    assert "left out 1 claim" in result.err and "the use of 4 claims is unknown" in result.err
    unknown = [row[0] for row in everything.cells if (row[1], row[-1]) == ("Unknown", "-")]
    assert unknown == ["foreign", "garbled", "missing", "stale"]


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["-l", "a in (b"], 2, "malformed"),
        (["--unused=7"], 2, "not a duration"),
        (["--unused="], 2, "not a duration"),
        (["--unused=-1d"], 2, "not a duration"),
        ([f"--unused={'9' * 5000}d"], 2, "not a duration"),
        (["--sort-by=colour"], 2, "cannot sort by 'colour'"),
        (["--node="], 2, "empty"),
        (["-o", "xml"], 2, "invalid choice"),
        ([HOSTILE], 2, "unrecognized"),
        (["-n", "../x"], 1, "namespace"),
        (["--kubeconfig=/absent"], 1, "/absent"),
        (["--context=absent"], 1, "absent"),
    ],
)
def test_bad_input_gets_one_line(volumes, flags, status, words):
    result = volumes(*flags)
    assert (result.status, result.out) == (status, "")
    assert words in result.err and result.err.removesuffix("\n").isprintable()


@pytest.mark.parametrize("mode", [[], ["-w"]])
def test_a_cluster_that_cannot_be_read_gets_one_line(volumes, shop, control_plane, monkeypatch, mode):
    def error(*flags):
        result = volumes(*mode, *flags)
        assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
        return result.err

    assert "credentials" in error("--kubeconfig", control_plane.write_kubeconfig(token="expired"))
    nobody = control_plane.write_kubeconfig(token=token_of(control_plane, shop.name, f"nobody{len(mode)}"))
    assert 'cannot list resource "persistentvolumeclaims"' in error("--kubeconfig", nobody)
    # Other tests need the real CRD, so ask the server for one that it lacks.
    monkeypatch.setattr("volumectl.cli._volumes.Runtime", Unstructured.of("absent.example.com/v1", "Runtime"))
    assert "no PersistentVolumeClaimRuntime CRD" in error()


def token_of(plane, namespace, name, resources=""):
    async def make():
        await plane.kubectl("-n", namespace, "create", "serviceaccount", name)
        if resources:
            await plane.kubectl(
                "-n", namespace, "create", "role", name, "--verb=list", f"--resource={resources}"
            )
            account = f"--serviceaccount={namespace}:{name}"
            await plane.kubectl("-n", namespace, "create", "rolebinding", name, f"--role={name}", account)
        return (await plane.kubectl("-n", namespace, "create", "token", name)).strip()

    return asyncio.run(make())


def test_the_right_to_list_is_enough_but_for_a_watch(volumes, shop, control_plane):
    resources = "persistentvolumeclaims,persistentvolumeclaimruntimes.volumectl.io"
    token = token_of(control_plane, shop.name, "viewer", resources)
    flags = ["--kubeconfig", control_plane.write_kubeconfig(token=token, namespace=shop.name), "--unused=1w"]
    result = asyncio.run(eventually(lambda: asyncio.to_thread(volumes, *flags), lambda it: it.status == 0))
    assert result.names == ["old-backup"] and "you may not list pods" in result.err
    watch = volumes(*flags, "-w")
    assert (watch.status, watch.err.count("\n")) == (1, 1)
    assert "you may not watch persistentvolumeclaims" in watch.err


async def test_a_watch_prints_each_change_once(shop, kube_client, kube_namespace):
    data = await add_claim(kube_client, kube_namespace, "data", unused(days=3))
    flags = ["--kubeconfig", shop.kubeconfig, "-n", kube_namespace, "-w"]
    async with process(*COMMAND, *flags) as table, process(*COMMAND, *flags, "-oyaml") as stream:
        await table.prints("data +Available")
        await stream.prints("Available")
        await kube_client.patch(data, {"metadata": {"annotations": {"shown": "nowhere"}}})
        await set_status(kube_client, Key.of(data), {"phase": "InUse", "unusedSince": None})
        await table.prints("data +InUse")
        await stream.prints("InUse")
        await kube_client.delete(data)
        await table.prints("data +Deleted")
        await stream.prints("Deleted")
        table.signal(2)
        assert await table.wait() == 130
    assert [line.split()[1] for line in table.output.splitlines()][:3] == ["PHASE", "Available", "InUse"]
    assert table.output.count("PHASE") == 1 and "Traceback" not in table.output
    phases = [each["status"]["phase"] for each in yaml.safe_load_all(stream.output)]
    assert (phases[:2], phases[-1]) == (["Available", "InUse"], "Deleted")


async def test_a_watch_of_unused_claims_follows_the_clock_and_the_pods(shop, kube_client, kube_namespace):
    await add_claim(kube_client, kube_namespace, "old", unused(days=3))
    young = await add_claim(kube_client, kube_namespace, "young", unused(hours=1))
    flags = ["--kubeconfig", shop.kubeconfig, "-n", kube_namespace, "-w", "--unused=1d"]
    async with process(*COMMAND, *flags) as table:
        await table.prints("old +Available")
        app = await create(kube_client, pod(kube_namespace, "app", "old"))
        await table.prints("/old no longer matches")
        await kube_client.delete(app)
        assert "young" not in table.output
        nearly = datetime.now(UTC) - timedelta(days=1, seconds=-1.5)
        await set_status(kube_client, Key.of(young), {"unusedSince": nearly})
        await table.prints("young +Available")
    assert len(re.findall("old +Available", table.output)) == 1


@pytest.mark.parametrize("page", ["docs/volumes.md", "docs/controllers/node-collector.md"])
def test_the_manuals_commands_run(shop, control_plane, tmp_path, page):
    folders = [Path(sys.executable).parent, control_plane.binary("kubectl").parent, os.environ["PATH"]]
    env = {
        "PATH": os.pathsep.join(map(str, folders)),
        "KUBECONFIG": str(shop.kubeconfig),
        "HOME": str(tmp_path),
    }
    [script] = blocks(page, "sh")
    done = subprocess.run(["sh", "-e"], input=script, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "orders-db" in done.stdout and "old-backup" in done.stdout


def test_a_real_terminal_gets_colour_and_a_table_that_fits(shop):
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm", "COLUMNS": "80", "LANG": "C.UTF-8"}
    subprocess.run(
        [*COMMAND, "--kubeconfig", shop.kubeconfig], stdout=theirs, env=env, check=True, timeout=120
    )
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as screen:
        while part := screen.read(4096):
            shown += part
    lines = re.sub(r"\x1b\[[0-9;]*m", "", shown.decode()).splitlines()
    assert b"\x1b[33m" in shown and max(map(len, lines)) <= 80
    assert "████░" in lines[3] and lines[-1].startswith("* of a larger filesystem")


def on_screen(monkeypatch, columns, status, name="data", encoding="utf-8", **options):
    screen = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    screen.isatty = lambda: True
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("TERM", "xterm")
    row = Row(
        msgspec.convert(claim("shop", name), PersistentVolumeClaim),
        "InUse",
        msgspec.convert(status, RuntimeStatus),
    )
    with contextlib.redirect_stdout(screen):
        Table(**{"namespaces": False, "wide": False, "headers": True, "stream": False, **options}).print(
            [row], NOW
        )
    screen.seek(0)
    return re.sub(r"\x1b\[[0-9;]*m", "", screen.read()).splitlines()


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
@pytest.mark.parametrize("columns", [80, 90, 100, 160])
def test_long_lists_are_cut_to_fit_but_not_names_or_counts(monkeypatch, columns, encoding):
    nodes = [f"ip-10-0-0-{number}.eu-west-1.compute.internal" for number in range(9)]
    status = {"mountedNodes": nodes, "workloads": [workload("Deployment", "w" * 60)], "usage": usage(1, 1)}
    heading, line = on_screen(monkeypatch, columns, status, "data-postgres-primary-0", encoding)
    assert len(heading) == columns and len(line) <= columns
    assert line.startswith("data-postgres-primary-0 ") and ",+7 " in line and "50%" in line


@pytest.mark.parametrize("wide", [False, True])
def test_users_text_is_inert(monkeypatch, wide):
    status = {"mountedNodes": [HOSTILE], "workloads": [workload(HOSTILE, HOSTILE)]}
    heading, line = on_screen(monkeypatch, 500, status, wide=wide)
    assert line.isascii() and line.isprintable() and len(line.split()) == len(heading.split())
    assert r"\x1b]0;title\x07\x20[bold]a\x0ab\x9b\u202e" in line


async def test_users_text_is_inert_in_documents(volumes, kube_client, kube_namespace):
    await add_claim(kube_client, kube_namespace, "data", {"phase": "InUse", "mountedNodes": [HOSTILE]})
    for language in ("json", "yaml"):
        out = (await asyncio.to_thread(volumes, "-n", kube_namespace, "-o", language)).out
        assert out.replace("\n", "").isprintable()
        assert yaml.safe_load(out)["items"][0]["status"]["mountedNodes"] == [HOSTILE]


def test_the_help_says_what_unused_cannot_know(volumes):
    assert "while no manager ran" in " ".join(volumes("--help").out.split())


@pytest.mark.parametrize(
    ("text", "hours"), [("0", 0), ("90m", 1.5), ("1.5h", 1.5), ("1d12h", 36), ("2w", 336)]
)
def test_durations(text, hours):
    assert parse_duration(text) == timedelta(hours=hours)
