"""Finding the cluster, and checking what is said of it. All of this blocks, so run it in a thread."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

from yarl import URL

from volumectl.client import _kubeconfig
from volumectl.client._borrowed import Borrowed
from volumectl.client._errors import ConfigError
from volumectl.client._kubeconfig import Cluster, Content, Entry, User, inline_or_file
from volumectl.client._proxy import checked_url, proxy_for
from volumectl.client._request import Send

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# YAML, JSON or base64, where a path belongs.
_LIKE_CONTENT = re.compile(r"\n|^\W*\{|^[A-Za-z0-9+/=]{100,}$")
_QUOTED = re.compile(r"""(?<= )('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


@dataclass(frozen=True, slots=True)
class InProcess:
    """A server that is a function, such as a fake. It stands in for the transport and the credentials."""

    send: Send

    @property
    def config(self) -> "Config":
        return Config(URL("http://in-process.invalid"), "default", Cluster(), User())


# A path, the content, or the official client's configuration.
_Described = str | os.PathLike[str] | Content | Borrowed
Kubeconfig = _Described | InProcess


@dataclass(frozen=True, slots=True, repr=False)
class Config:
    server: URL
    namespace: str
    cluster: Cluster
    user: User
    authority: bytes = b""
    proxy: URL | None = None
    impersonation: list[tuple[str, str]] = field(default_factory=list)
    # Where the user is written, for tokens that go back there.
    user_entry: Entry | None = None
    # Where the user comes from, each time that the credentials are renewed.
    borrowed: Borrowed | None = None


def load_config(kubeconfig: _Described | None, context: str | None, trusted: bool = False) -> Config:
    """From `kubeconfig`, else KUBECONFIG, else ~/.kube/config, else the pod's service account."""
    if isinstance(kubeconfig, Borrowed):
        return _from_official(kubeconfig)
    # Empty content is an error too: to fall back would be to write to another cluster than was meant.
    if isinstance(kubeconfig, bytes | Mapping):
        return _from_content(kubeconfig, context, trusted)
    if isinstance(kubeconfig, str) and _LIKE_CONTENT.search(kubeconfig) and not os.path.exists(kubeconfig):
        raise ConfigError(
            "a str is the path of a kubeconfig, and no file has this one: pass content as bytes"
        )
    listed = [Path(path) for path in os.environ.get("KUBECONFIG", "").split(os.pathsep) if path]
    candidates = listed or [Path(os.path.expanduser("~/.kube/config"))]
    paths = [Path(kubeconfig)] if kubeconfig else [path for path in candidates if os.path.exists(path)]
    if paths:
        return _checked(*_kubeconfig.select(paths, context))
    if os.environ.get("KUBERNETES_SERVICE_HOST") and not context:
        return _checked(*_in_cluster())
    raise ConfigError(
        f"no kubeconfig at {' or '.join(map(str, candidates))}, and this is not a pod: "
        "pass --kubeconfig or set KUBECONFIG"
    )


def _from_content(content: Content, context: str | None, trusted: bool) -> Config:
    try:
        return _checked(*_kubeconfig.select_in(content, context, trusted))
    except ConfigError as error:
        # It may be a Secret's, and one slip in YAML makes a token part of a name.
        problem = _QUOTED.sub("(not shown)", str(error))
    raise ConfigError(problem)


def _from_official(borrowed: Borrowed) -> Config:
    config = _checked(borrowed.cluster(), borrowed.user(), "")
    return replace(
        config,
        # It has looked at the environment already.
        proxy=config.proxy if config.cluster.proxy_url else None,
        borrowed=borrowed if config.server.scheme == "https" else None,
    )


def _in_cluster() -> tuple[Cluster, User, str]:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    try:
        namespace = (_SERVICE_ACCOUNT / "namespace").read_text().strip()
    except OSError:
        raise ConfigError(
            f"this pod has no service-account token in {_SERVICE_ACCOUNT}: "
            "set automountServiceAccountToken, or pass --kubeconfig"
        ) from None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server=server, certificate_authority=str(_SERVICE_ACCOUNT / "ca.crt"))
    return cluster, User(token_file=str(_SERVICE_ACCOUNT / "token")), namespace


def _checked(cluster: Cluster, user: User, namespace: str, user_entry: Entry | None = None) -> Config:
    authority = inline_or_file(
        cluster.certificate_authority_data, cluster.certificate_authority, "certificate-authority"
    )
    if authority and cluster.insecure_skip_tls_verify:
        raise ConfigError("the kubeconfig has both a certificate authority and insecure-skip-tls-verify")
    if user.auth_provider and user.auth_provider.name != "oidc":
        raise ConfigError(
            f"the kubeconfig uses the auth-provider {user.auth_provider.name!r}: use an exec plugin instead"
        )
    if user.auth_provider and user.exec:
        raise ConfigError("the kubeconfig's user has both an auth-provider and an exec plugin: keep one")
    # Like kubectl, take a server with no scheme for plain HTTP, and send no credentials over that.
    server = checked_url(cluster.server if "://" in cluster.server else f"http://{cluster.server}", "server")
    if server.scheme != "https":
        user = User(as_user=user.as_user, as_uid=user.as_uid, as_groups=user.as_groups)
    if name := cluster.tls_server_name:
        try:
            name.replace("\0", "..").encode("idna")
        except UnicodeError:
            raise ConfigError(f"the tls-server-name {name!r} is not a host name") from None
    return Config(
        server=server.with_user(None),
        namespace=namespace or "default",
        cluster=cluster,
        user=user,
        authority=authority,
        proxy=proxy_for(server, cluster.proxy_url),
        impersonation=_impersonation(user),
        user_entry=user_entry,
    )


def _impersonation(user: User) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for name, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(name, safe='')}", value) for value in values]
    if any(re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value) for _, value in headers):
        raise ConfigError("a name to impersonate holds a character that a header cannot carry")
    return [header for header in headers if header[1]]
