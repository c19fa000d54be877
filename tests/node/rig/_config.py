"""Certificates, configuration files and command lines of a cluster's daemons.

Addresses, ports and the paths under /run and /var are private to a cluster, so they can be fixed.
"""

import json
from pathlib import Path
from typing import Any

from ._commands import run
from ._host import CNI_PLUGINS
from ._images import Images
from ._reader import proxy_socket

NODE_NAME = "node-1"
NODE_IP = "10.244.0.1"
POD_NETWORK = "10.244.0.0/24"
SERVICE_NETWORK = "10.96.0.0/16"
API_SERVICE_IP = "10.96.0.1"
BRIDGE = "pods0"
ETCD = "http://127.0.0.1:2379"


def write_files(state: Path) -> None:
    _issue(state, "ca", "/CN=volumectl-test")
    signed = ["-CA", f"{state}/ca.crt", "-CAkey", f"{state}/ca.key", "-addext", "basicConstraints=CA:FALSE"]
    names = f"IP:127.0.0.1,IP:{NODE_IP},IP:{API_SERVICE_IP},DNS:kubernetes.default.svc"
    _issue(state, "server", "/CN=kube-apiserver", *signed, "-addext", f"subjectAltName={names}")
    _issue(state, "admin", "/O=system:masters/CN=admin", *signed)
    run(["openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", state / "tokens.key"])
    (state / "cni").mkdir()
    (state / "cni/pods.conflist").write_text(json.dumps(_pod_network()))
    (state / "kubeconfig").write_text(json.dumps(_kubeconfig(state)))
    (state / "kubelet.json").write_text(json.dumps(_kubelet(state)))
    (state / "containerd.toml").write_text(_containerd(state))


def servers(state: Path) -> list[list[str]]:
    """The daemons that can start at once."""
    return [
        ["containerd", f"--config={state}/containerd.toml"],
        [
            "etcd",
            "--data-dir=/var/lib/etcd",
            f"--listen-client-urls={ETCD}",
            f"--advertise-client-urls={ETCD}",
            # A lone member has nobody to send heartbeats to.
            "--heartbeat-interval=500",
            "--election-timeout=2500",
        ],
        [
            "kube-apiserver",
            f"--etcd-servers={ETCD}",
            f"--advertise-address={NODE_IP}",
            f"--service-cluster-ip-range={SERVICE_NETWORK}",
            f"--tls-cert-file={state}/server.crt",
            f"--tls-private-key-file={state}/server.key",
            f"--client-ca-file={state}/ca.crt",
            f"--kubelet-client-certificate={state}/admin.crt",
            f"--kubelet-client-key={state}/admin.key",
            "--kubelet-preferred-address-types=InternalIP",
            f"--service-account-key-file={state}/tokens.key",
            f"--service-account-signing-key-file={state}/tokens.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--enable-priority-and-fairness=false",
            "--allow-privileged",
        ],
    ]


def clients(state: Path) -> list[list[str]]:
    """The daemons that would back off, or give up, if the servers were not ready."""
    kubeconfig = f"--kubeconfig={state}/kubeconfig"
    alone = [kubeconfig, "--leader-elect=false", "--secure-port=0"]
    return [
        [
            "kubelet",
            kubeconfig,
            f"--config={state}/kubelet.json",
            f"--node-ip={NODE_IP}",
        ],
        [
            "kube-controller-manager",
            *alone,
            f"--root-ca-file={state}/ca.crt",
            f"--service-account-private-key-file={state}/tokens.key",
            "--flex-volume-plugin-dir=/var/lib/volume-plugins",
            # A claim that is made just before its volume waits for this.
            "--pvclaimbinder-sync-period=2s",
            # On a starved machine the node must not be declared dead.
            "--node-monitor-grace-period=10m",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ],
        ["kube-scheduler", *alone],
        ["kubectl", "proxy", kubeconfig, f"--unix-socket={proxy_socket(state)}", "--reject-methods=^[^G]"],
        [
            "kube-proxy",
            kubeconfig,
            "--proxy-mode=iptables",
            f"--cluster-cidr={POD_NETWORK}",
            # Zero leaves each of these as the machine has it.
            "--conntrack-max-per-core=0",
            "--conntrack-tcp-timeout-close-wait=0",
            "--conntrack-tcp-timeout-established=0",
            "--oom-score-adj=0",
        ],
    ]


def _issue(state: Path, name: str, subject: str, *options: str) -> None:
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-noenc"]
    files = ["-keyout", f"{state}/{name}.key", "-out", f"{state}/{name}.crt"]
    run(["openssl", "req", "-x509", "-days", "7", "-subj", subject, *key, *files, *options])


def _kubeconfig(state: Path) -> dict[str, Any]:
    cluster = {"server": "https://127.0.0.1:6443", "certificate-authority": f"{state}/ca.crt"}
    user = {"client-certificate": f"{state}/admin.crt", "client-key": f"{state}/admin.key"}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "node", "cluster": cluster}],
        "users": [{"name": "admin", "user": user}],
        "contexts": [{"name": "node", "context": {"cluster": "node", "user": "admin"}}],
        "current-context": "node",
    }


def _pod_network() -> dict[str, Any]:
    # No default route: pods reach each other, the node and Services.
    addresses = {"type": "host-local", "subnet": POD_NETWORK, "routes": [{"dst": SERVICE_NETWORK}]}
    bridge = {"type": "bridge", "bridge": BRIDGE, "isGateway": True, "hairpinMode": True, "ipam": addresses}
    return {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}


def _kubelet(state: Path) -> dict[str, Any]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": f"{state}/ca.crt"}},
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "volumePluginDir": "/var/lib/volume-plugins",
        # Look-ups fail at once. With no server named, every pod would get Warning Events.
        "clusterDNS": ["127.0.0.1"],
        "resolvConf": "",
        # The node is a guest: it manages none of the machine's resources.
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "evictionHard": {"memory.available": "0%"},
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "oomScoreAdj": 0,
        # A collected image could not be pulled again.
        "imageGCHighThresholdPercent": 100,
        # Tests wait for these: changed Secrets and resizes, then usage. Both default to a minute.
        "syncFrequency": "5s",
        "volumeStatsAggPeriod": "5s",
    }


def _containerd(state: Path) -> str:
    # Any image that sleeps can hold a pod's namespaces. The `opt` plugin would write to /opt.
    return f"""\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{Images.workload}"
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{CNI_PLUGINS}"
conf_dir = "{state}/cni"
"""
