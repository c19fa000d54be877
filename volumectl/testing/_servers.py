"""How each server of a control plane is configured, and how to read why it failed."""

import base64
import os
import re
import secrets
from collections.abc import Sequence
from pathlib import Path

ETCD = "etcd"
API_SERVER = "kube-apiserver"
CONTROLLER_MANAGER = "kube-controller-manager"

# etcd has no authentication, so it listens only on sockets in the private directory. Version 3.4
# wants even those as host:port, which it takes as a file name in its working directory.
ETCD_SOCKET = "etcd:0"
_ETCD_PEER_URL = "unix://etcd-peer:0"
_LOG_TAIL = 64 * 1024
_CAUSE_LENGTH = 500


def etcd_environment(api_server_version: str) -> dict[str, str]:
    """Settings that only some versions know: etcd stops at an unknown flag, but not at a variable."""
    # It also stops when an inherited variable repeats a flag.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("ETCD_")}
    if os.uname().machine == "aarch64":
        variables["ETCD_UNSUPPORTED_ARCH"] = "arm64"  # version 3.4 asks for this consent
    # After 1.29, a watch with no resourceVersion waits up to 3 s for the server's cache to catch up with
    # etcd, and then fails. Of a quiet resource, etcd 3.4 tells that cache only by these notices.
    if "v1.29." not in api_server_version:
        variables["ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL"] = "1s"
    return variables


def certificate(directory: Path) -> Path:
    """The API server writes this at its first start: its own certificate, then the CA's."""
    return directory / "certs" / "apiserver.crt"


def write_credentials(directory: Path, admin_token: str, controller_token: str) -> None:
    (directory / "tokens.csv").write_text(
        f"{admin_token},admin,admin,system:masters\n"
        f"{controller_token},system:kube-controller-manager,kube-controller-manager,system:masters\n"
    )
    (directory / "service-account.key").write_text(_signing_key())


def _signing_key() -> str:
    """A P-256 key as in RFC 5915. It is only a random number in a fixed frame, so no library is needed."""
    scalar = (1 + secrets.randbits(255)).to_bytes(32)  # never zero, and below the curve's order
    der = bytes.fromhex("30310201010420") + scalar + bytes.fromhex("a00a06082a8648ce3d030107")
    return f"-----BEGIN EC PRIVATE KEY-----\n{base64.encodebytes(der).decode()}-----END EC PRIVATE KEY-----\n"


def etcd_flags() -> list[str]:
    return [
        "--data-dir=etcd-data",
        f"--listen-client-urls=unix://{ETCD_SOCKET}",
        f"--advertise-client-urls=unix://{ETCD_SOCKET}",
        f"--listen-peer-urls={_ETCD_PEER_URL}",
        f"--initial-advertise-peer-urls={_ETCD_PEER_URL}",
        f"--initial-cluster=default={_ETCD_PEER_URL}",
        "--enable-grpc-gateway=false",
        "--unsafe-no-fsync",
        # A lone member still waits out one election before it serves, and wakes for each heartbeat.
        "--heartbeat-interval=100",
        "--election-timeout=500",
    ]


def api_server_flags(directory: Path, port: int, extra: Sequence[str]) -> list[str]:
    flags = [
        f"--etcd-servers=unix://{directory / ETCD_SOCKET}",
        f"--cert-dir={certificate(directory).parent}",
        f"--secure-port={port}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",  # an Endpoints object may not hold a loopback address
        "--authorization-mode=RBAC",
        f"--token-auth-file={directory / 'tokens.csv'}",
        f"--service-account-key-file={directory / 'service-account.key'}",
        f"--service-account-signing-key-file={directory / 'service-account.key'}",
        "--service-account-issuer=https://localhost",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--allow-privileged=true",
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
    ]
    # This plugin refuses pods in a new namespace until a controller has made its default account.
    if not any("ServiceAccount" in re.split("[=,]", flag) for flag in extra):
        flags.append("--disable-admission-plugins=ServiceAccount")
    return [*flags, *extra]


def controller_manager_flags(directory: Path, kubeconfig: Path, extra: Sequence[str]) -> list[str]:
    # With no kubelet, these two would delete every pod that has a node within minutes.
    controllers = ["--controllers=*,-pod-garbage-collector-controller,-node-lifecycle-controller"]
    return [
        *([] if any(flag.startswith("--controllers") for flag in extra) else controllers),
        f"--kubeconfig={kubeconfig}",
        "--leader-elect=false",
        "--secure-port=0",
        f"--root-ca-file={certificate(directory)}",
        f"--service-account-private-key-file={directory / 'service-account.key'}",
        f"--flex-volume-plugin-dir={directory / 'flex-volumes'}",  # it would make one under /usr
        # At the default of 20 a second, collecting a test's garbage takes longer than the test.
        "--kube-api-qps=200",
        "--kube-api-burst=400",
        # The binder can see a claim before its volume, and would then wait 15 s to look again.
        "--pvclaimbinder-sync-period=1s",
        *extra,
    ]


def cause_in_log(log: Path) -> str:
    """The line of a server's log that best says why it stopped."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _LOG_TAIL))
        lines = [line for line in file.read().decode(errors="replace").splitlines() if line.strip()]
    # A usage text or a stack trace may follow the cause.
    fatal = re.compile(r"^(Error:|panic:|flag provided|[EF]\d{4} )| C \| |\"level\":\"fatal\"")
    causes = [line for line in lines if fatal.search(line)] or lines or ["its log is empty"]
    return re.sub(r"^[IWEF]\d{4} [^\]]*\] ", "", causes[-1])[:_CAUSE_LENGTH]
