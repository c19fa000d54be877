"""A real, throwaway Kubernetes control plane."""

import asyncio
import base64
import contextlib
import hashlib
import json
import os
import secrets
import socket
import ssl
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar

import aiohttp

from . import _binaries, _servers
from ._discovery import AGGREGATED, has_caught_up
from ._errors import ControlPlaneError
from ._servers import API_SERVER, CONTROLLER_MANAGER, ETCD
from ._supervisor import Supervisor

_START_TIMEOUT = 120  # a start takes seconds, but many times that on a busy machine
_PROBE_TIMEOUT = 5
_PROBE_INTERVAL = 0.05
_LONGEST_PROBE_INTERVAL = 0.3  # each probe takes a TLS handshake from a server that is busy starting
_PORT_ATTEMPTS = 5
_DISCOVERY_TIMEOUT = 30
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

_P = ParamSpec("_P")
_T = TypeVar("_T")


class ControlPlane:
    """etcd, kube-apiserver and kube-controller-manager on loopback, for the length of an `async with`.

    No node runs pods here. The API server enforces RBAC and the permissions for owner references. As in
    any cluster, garbage collection reaches a new CRD's objects within about 30 s. The controllers that
    evict the pods of silent or missing nodes are off.

    `version` is like "1.34" or "1.34.3"; the default is VOLUMECTL_KUBERNETES_VERSION, or else 1.34. The
    programs are fetched once into the user's cache, unless KUBEBUILDER_ASSETS names a folder that has
    them: then `version` is not used. `etcd` is the path of another etcd to run. The two lists of flags
    come after the plane's own, and so override them.

    A plane belongs to no event loop or thread: it may be entered on one, and used and left on others.
    It leaves no process or file behind, even if this process is killed, and a terminal's Ctrl-C does
    not reach its servers. Every failure is a `ControlPlaneError`.
    """

    def __init__(
        self,
        *,
        version: str | None = None,
        controller_manager: bool = True,
        api_server_flags: Sequence[str] = (),
        controller_manager_flags: Sequence[str] = (),
        etcd: str | os.PathLike[str] | None = None,
    ) -> None:
        if isinstance(api_server_flags, str) or isinstance(controller_manager_flags, str):
            raise TypeError("flags are a list of strings, not one string")
        self._version = version
        self._wants_controller_manager = controller_manager
        self._api_server_flags = list(api_server_flags)
        self._controller_manager_flags = list(controller_manager_flags)
        self._etcd = None if etcd is None else Path(etcd).absolute()
        self._token = secrets.token_hex(16)
        self._controller_token = secrets.token_hex(16)
        self._last_probe = ""
        self._supervisor: Supervisor | None = None
        self._reservation: socket.socket | None = None
        self._api_server_wanted = False

    async def __aenter__(self) -> Self:
        if self._supervisor is not None:
            raise ControlPlaneError("this control plane is already running")
        self._programs = await _binaries.locate(self._version)
        self.binary(ETCD)
        self.binary(API_SERVER)
        try:
            self._supervisor = Supervisor()
            await self._start()
        except BaseException as error:
            await self.__aexit__()
            if isinstance(error, OSError):
                raise ControlPlaneError(f"cannot start the control plane: {error}") from error
            raise
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        supervisor, self._supervisor = self._supervisor, None
        self._release_port()
        if supervisor is not None:
            await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, supervisor.close))

    @property
    def kubeconfig(self) -> Path:
        """A kubeconfig for the administrator, which only this user can read."""
        self._running()
        return self._kubeconfig

    @property
    def port(self) -> int:
        """The API server's port."""
        self._running()
        return self._port

    @property
    def url(self) -> str:
        """The API server's address."""
        return f"https://127.0.0.1:{self.port}"

    @property
    def has_controller_manager(self) -> bool:
        """False if it was turned off or KUBEBUILDER_ASSETS lacks it: then nothing binds or collects."""
        self._running()
        return self._wants_controller_manager and (self._programs / CONTROLLER_MANAGER).is_file()

    def binary(self, name: str) -> Path:
        """The path of a program that came with the plane, such as "kubectl" or "kubelet"."""
        if not hasattr(self, "_programs"):
            self._running()
        path = self._etcd if name == ETCD and self._etcd else self._programs / name
        if not path.is_file():
            from_assets = path != self._etcd and os.environ.get("KUBEBUILDER_ASSETS")
            origin = " (from KUBEBUILDER_ASSETS)" if from_assets else ""
            raise ControlPlaneError(f"there is no {name} at {path}{origin}")
        return path

    def write_kubeconfig(
        self,
        *,
        server: str | None = None,
        token: str | None = None,
        user: Mapping[str, object] | None = None,
        namespace: str | None = None,
    ) -> Path:
        """Write a new kubeconfig, which lasts as long as the plane.

        `server` is another URL, such as a proxy's. The credentials are a bearer `token`, or a whole
        `user` entry (`tokenFile`, `exec`, a client certificate), or else the administrator's.
        """
        self._running()
        if token is not None and user is not None:
            raise ValueError("give a token or a user, not both")
        if user is None:
            user = {"token": self._token if token is None else token}
        authority = base64.b64encode(_servers.certificate(self._directory).read_bytes()).decode()
        cluster = {"server": server or self.url, "certificate-authority-data": authority}
        context = {"cluster": "volumectl", "user": "volumectl"} | (
            {"namespace": namespace} if namespace else {}
        )
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "volumectl", "cluster": cluster}],
            "users": [{"name": "volumectl", "user": dict(user)}],
            "contexts": [{"name": "volumectl", "context": context}],
            "current-context": "volumectl",
        }
        descriptor, path = tempfile.mkstemp(prefix="kubeconfig-", dir=self._directory)
        with open(descriptor, "w") as file:
            json.dump(config, file, indent=2, default=os.fspath)
        return Path(path)

    async def kubectl(
        self, *args: str | os.PathLike[str], input: str | None = None, timeout: float = 60
    ) -> str:
        """Run kubectl as the administrator and return its output. A failure's error holds its stderr.

        It knows the kinds of every CRD that was made before the call, however shortly before.
        """
        # kubectl trusts its discovery cache for hours, so each state of the CRDs gets a cache of its own.
        crds = [] if "--raw" in args else await self._discoverable_crds()
        state = hashlib.sha256(json.dumps([crd["spec"] for crd in crds]).encode()).hexdigest()[:16]
        private = {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self._directory / "kubectl-cache" / state),
            "KUBERC": "off",  # the user's aliases and default flags
        }
        return await self._run("kubectl", args, env=os.environ | private, input=input, timeout=timeout)

    async def stop_api_server(self) -> None:
        """Kill the API server, as a crash would. Its port refuses connections, and its data stays."""
        self._api_server_wanted = False
        await self._supervise(self._running().kill, API_SERVER)

    async def start_api_server(self) -> None:
        """Start a stopped API server on the same port, and wait until it is ready."""
        flags = _servers.api_server_flags(self._directory, self.port, self._api_server_flags)
        if not self._api_server_wanted:
            await self._launch(API_SERVER, flags)
            self._api_server_wanted = True
        try:
            await self._wait_for(API_SERVER, lambda: self._serves("/readyz", "/api/v1/namespaces/default"))
        except ControlPlaneError:
            await self.stop_api_server()
            raise

    def _running(self) -> Supervisor:
        if self._supervisor is None:
            raise ControlPlaneError("this control plane is not running: enter it with `async with`")
        return self._supervisor

    async def _start(self) -> None:
        self._api_server_wanted = False
        self._directory = await self._supervise(self._running().directory)
        _servers.write_credentials(self._directory, self._token, self._controller_token)
        version = await self._run(API_SERVER, ["--version"], timeout=_START_TIMEOUT)
        await self._launch(ETCD, _servers.etcd_flags(), self._directory, _servers.etcd_environment(version))
        await self._wait_for(ETCD, lambda: asyncio.to_thread((self._directory / _servers.ETCD_SOCKET).exists))
        await self._start_api_server_on_free_port()
        self._kubeconfig = self.write_kubeconfig().rename(self._directory / "kubeconfig")
        if self.has_controller_manager:
            await self._start_controller_manager()

    async def _start_api_server_on_free_port(self) -> None:
        for attempt in range(1, _PORT_ATTEMPTS + 1):
            self._reserve_port()
            try:
                await self.start_api_server()
                return
            except ControlPlaneError as error:
                if "address already in use" not in str(error) or attempt == _PORT_ATTEMPTS:
                    raise

    def _reserve_port(self) -> None:
        # Linux lets the server listen on a port that we keep bound, and meanwhile gives it to nobody who
        # asks for any free port. So it is still ours after the server has been down for a while.
        self._release_port()
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self._port: int = self._reservation.getsockname()[1]
        if sys.platform != "linux":
            self._release_port()

    def _release_port(self) -> None:
        if self._reservation is not None:
            self._reservation.close()
            self._reservation = None

    async def _start_controller_manager(self) -> None:
        kubeconfig = self.write_kubeconfig(token=self._controller_token)
        flags = _servers.controller_manager_flags(self._directory, kubeconfig, self._controller_manager_flags)
        await self._launch(CONTROLLER_MANAGER, flags)
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        await self._wait_for(CONTROLLER_MANAGER, lambda: self._serves(account))

    async def _run(
        self,
        name: str,
        args: Sequence[str | os.PathLike[str]],
        *,
        timeout: float,
        env: Mapping[str, str] | None = None,
        input: str | None = None,
    ) -> str:
        try:
            process = await asyncio.create_subprocess_exec(
                self.binary(name),
                *args,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                env=env,
                process_group=self._running().process_group,
            )
        except OSError as error:
            raise ControlPlaneError(f"cannot run {name}: {error}") from error
        try:
            async with asyncio.timeout(timeout):
                output, errors = await process.communicate((input or "").encode())
        except TimeoutError:
            raise ControlPlaneError(f"{name} did not finish in {timeout:g} s") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
                await process.communicate()
        if process.returncode:
            raise ControlPlaneError(
                f"{name} exited with {process.returncode}: {errors.decode(errors='replace')}"
            )
        return output.decode(errors="replace")

    async def _launch(
        self, name: str, flags: Sequence[str], cwd: Path | None = None, env: Mapping[str, str] = os.environ
    ) -> None:
        argv = [str(self.binary(name)), *flags]
        await self._supervise(self._running().start, name, argv, cwd=cwd, env=env)

    @staticmethod
    async def _supervise(request: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        try:
            return await asyncio.to_thread(request, *args, **kwargs)
        except OSError as error:
            raise ControlPlaneError(f"cannot run the control plane: {error}") from error

    async def _wait_for(self, name: str, ready: Callable[[], Awaitable[bool]]) -> None:
        deadline, pause = time.monotonic() + _START_TIMEOUT, _PROBE_INTERVAL
        while not await ready():
            for server, status in (await self._supervise(self._running().exited)).items():
                if server in (name, ETCD):
                    raise ControlPlaneError(f"{server} exited with {status}: {self._cause(server)}")
            if time.monotonic() > deadline:
                cause = f"{self._last_probe}, and its log says: {self._cause(name)}"
                raise ControlPlaneError(f"{name} was not ready in {_START_TIMEOUT} s: {cause}")
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, _LONGEST_PROBE_INTERVAL)

    def _cause(self, name: str) -> str:
        return _servers.cause_in_log(self._directory / f"{name}.log")

    async def _discoverable_crds(self) -> list[dict[str, Any]]:
        """The CRDs, once discovery has caught up with them. If the server fails, kubectl will say how."""
        self._running()
        with contextlib.suppress(OSError, aiohttp.ClientError):
            async with asyncio.timeout(_DISCOVERY_TIMEOUT):
                while True:
                    crds = await self._items(_CRDS, "application/json")
                    if not crds or has_caught_up(await self._items("/apis", AGGREGATED), crds):
                        return crds
                    await asyncio.sleep(_PROBE_INTERVAL)
        return []

    async def _items(self, path: str, accept: str) -> list[dict[str, Any]]:
        async with self._session() as session, session.get(path, headers={"Accept": accept}) as response:
            response.raise_for_status()
            return (await response.json()).get("items") or []

    def _session(self) -> aiohttp.ClientSession:
        # Until the server has written its certificate, this fails like a refused connection.
        trust = ssl.create_default_context(cafile=_servers.certificate(self._directory))
        return aiohttp.ClientSession(
            self.url,
            connector=aiohttp.TCPConnector(ssl=trust),
            headers={"Authorization": f"Bearer {self._token}"},
        )

    async def _serves(self, *paths: str) -> bool:
        try:
            async with self._session() as session:
                for path in paths:
                    async with asyncio.timeout(_PROBE_TIMEOUT), session.get(path) as response:
                        checks = (await response.text(errors="replace")).splitlines()
                    if not response.ok:
                        failing = " ".join(check for check in checks if check.startswith("[-]"))
                        self._last_probe = f"{path} answered {response.status} {failing}".strip()
                        return False
        except (OSError, aiohttp.ClientError) as error:
            self._last_probe = f"the last probe ended in {type(error).__name__}"
            return False
        return True
