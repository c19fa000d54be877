"""Kubeconfig files, read and merged as kubectl does.

Only the context in use, its cluster and its user are checked: a file often holds entries long out of use.
"""

import base64
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from volumectl.client import _documents
from volumectl.client._errors import ConfigError

# Go also reads these letters as booleans. Where text belongs, they stay text.
_Flag = bool | Literal["y", "Y", "n", "N"]
_YES = (True, "y", "Y")
# Stands where a file's path would, in messages. Paths in such a kubeconfig start at the working directory.
_IN_MEMORY = Path("given in memory")

Content = bytes | Mapping[str, Any]


class _Section(msgspec.Struct, rename="kebab"):
    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # Sections hold secrets.


S = TypeVar("S", bound=_Section)


class Cluster(_Section):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: _Flag = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[dict[str, Any]] = []

    def __post_init__(self) -> None:
        self.insecure_skip_tls_verify = self.insecure_skip_tls_verify in _YES


class Variable(_Section):
    name: str
    value: str = ""


class Exec(_Section, rename="camel"):
    command: str
    api_version: str
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    interactive_mode: str = ""
    provide_cluster_info: _Flag = False

    def __post_init__(self) -> None:
        self.provide_cluster_info = self.provide_cluster_info in _YES


class AuthProvider(_Section):
    name: str = ""
    config: dict[str, str] = {}


class User(_Section):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class _Context(_Section):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _File(_Section):
    kind: str = "Config"
    current_context: str = ""
    clusters: list[Any] = []
    users: list[Any] = []
    contexts: list[Any] = []


class Entry(_Section):
    """A named cluster, user or context, still unchecked, and the file that it is in."""

    path: Path
    section: str
    name: str
    content: Any

    def read(self, kind: type[S], depth: int = 4) -> S:
        try:
            return _documents.convert(self.content, kind, depth)
        except msgspec.ValidationError as error:
            raise ConfigError(
                f"the {self.section} {self.name!r} in the kubeconfig {self.path} is malformed: {error}"
            ) from None

    def resolved(self, path: str) -> str:
        return str(self.path.absolute().parent / path) if path else ""


def select(paths: Sequence[Path], context: str | None) -> tuple[Cluster, User, str, Entry | None]:
    """A context's cluster, user and namespace, and the user's entry. The first file that has a name wins."""
    return _select({path: _read(path) for path in paths}, context)


def select_in(content: Content, context: str | None, trusted: bool) -> tuple[Cluster, User, str]:
    """The same, from a kubeconfig's content. Whoever wrote that need not have any right to this machine."""
    cluster, user, namespace, _ = _select({_IN_MEMORY: _parsed(content, _IN_MEMORY)}, context)
    local = {
        "exec": user.exec,
        "auth-provider": user.auth_provider,
        "certificate-authority": cluster.certificate_authority,
        "client-certificate": user.client_certificate,
        "client-key": user.client_key,
        "tokenFile": user.token_file,
    }
    if not trusted and (used := [name for name, value in local.items() if value]):
        raise ConfigError(
            f"a kubeconfig {_IN_MEMORY} may not run programs or name files, and this one has "
            f"{', '.join(used)}: put the credentials inline, or pass trust_kubeconfig=True"
        )
    return cluster, user, namespace


def _select(files: dict[Path, _File], context: str | None) -> tuple[Cluster, User, str, Entry | None]:
    source = os.pathsep.join(map(str, files))
    name = context or next((file.current_context for file in files.values() if file.current_context), "")
    if not name:
        raise ConfigError(f"the kubeconfig {source} has no current-context: set one, or pass --context")
    chosen = _find(files, "context", name).read(_Context)
    entry = _find(files, "cluster", chosen.cluster)
    # An extension goes to a plugin as it is, nulls included.
    cluster = entry.read(Cluster, depth=3)
    if not cluster.server:
        raise ConfigError(f"the cluster {chosen.cluster!r} in the kubeconfig {source} has no server")
    cluster.certificate_authority = entry.resolved(cluster.certificate_authority)
    if not chosen.user:
        return cluster, User(), chosen.namespace, None
    entry = _find(files, "user", chosen.user)
    return cluster, _user(entry), chosen.namespace, entry


def user_in(path: Path, name: str) -> User:
    """A user as that file has it now."""
    return _user(_find({path: _read(path)}, "user", name))


def inline_or_file(data: str, path: str, what: str) -> bytes:
    if data and path:
        raise ConfigError(f"the kubeconfig has both {what} and {what}-data: keep one")
    try:
        return Path(path).read_bytes() if path else base64.b64decode("".join(data.split()), validate=True)
    except OSError as error:
        raise ConfigError(f"cannot read the {what} {path}: {error.strerror}") from None
    except ValueError:
        problem = f"{what} is not a path" if path else f"{what}-data is not base64"
        raise ConfigError(f"the kubeconfig's {problem}") from None


def _read(path: Path) -> _File:
    try:
        with path.open("rb") as stream:
            return _parsed(stream.read(_documents.MAX_BYTES + 1), path)
    except OSError as error:
        raise ConfigError(f"cannot read the kubeconfig {path}: {error.strerror}") from None
    except ValueError as error:
        raise ConfigError(f"the kubeconfig {path} {error}") from None


def _parsed(content: Content, path: Path) -> _File:
    what = f"what was {path}" if path is _IN_MEMORY else path
    try:
        values = _documents.parse(content)[0] if isinstance(content, bytes) else _documents.copied(content)
        file = _documents.convert(values or {}, _File, depth=1)
    except msgspec.ValidationError as error:
        hint = " (is it still in base64?)" * isinstance(values, str)
        raise ConfigError(f"{what} is not a kubeconfig: {error}{hint}") from None
    except ValueError as error:
        raise ConfigError(f"the kubeconfig {path} {error}") from None
    if file.kind not in ("Config", ""):
        raise ConfigError(f"{what} is not a kubeconfig: its kind is {file.kind!r}, not Config")
    for section in ("cluster", "user", "context"):
        names = [name for name, _ in _entries(file, section)]
        if len(set(names)) != len(names):
            raise ConfigError(f"the kubeconfig {path} has two {section}s of one name")
    return file


def _entries(file: _File, section: str) -> list[tuple[str, Any]]:
    entries = [each for each in getattr(file, f"{section}s") if isinstance(each, dict)]
    named = [("" if each.get("name") is None else each["name"], each.get(section)) for each in entries]
    return [(name, content) for name, content in named if isinstance(name, str)]


def _find(files: dict[Path, _File], section: str, name: str) -> Entry:
    for path, file in files.items():
        if name in (entries := dict(_entries(file, section))):
            return Entry(path if path is _IN_MEMORY else path.absolute(), section, name, entries[name])
    raise ConfigError(f"the kubeconfig {os.pathsep.join(map(str, files))} has no {section} named {name!r}")


def _user(entry: Entry) -> User:
    user = entry.read(User)
    user.token_file = entry.resolved(user.token_file)
    user.client_certificate = entry.resolved(user.client_certificate)
    user.client_key = entry.resolved(user.client_key)
    # A bare command is looked up on PATH.
    if user.exec and os.sep in user.exec.command:
        user.exec.command = entry.resolved(user.exec.command)
    return user
