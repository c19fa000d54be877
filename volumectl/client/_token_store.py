"""The OIDC tokens in a kubeconfig, which we share with kubectl and with other clients."""

import asyncio
import contextlib
import errno
import os
import stat
import tempfile
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import tenacity

from volumectl._util.threads import in_thread
from volumectl.client import _documents
from volumectl.client._errors import ConfigError
from volumectl.client._kubeconfig import Entry, user_in

_POLL = 0.05
# kubectl holds its lock for one write. One that stays longer was left by a crash.
_LOCK_TIMEOUT = 2.0


def tokens_of(settings: Mapping[str, Any]) -> dict[str, str]:
    found = {name: settings.get(name) for name in ("id-token", "refresh-token")}
    return {name: value for name, value in found.items() if value and isinstance(value, str)}


@contextlib.asynccontextmanager
async def turn(path: Path, timeout: float) -> AsyncIterator[None]:
    """Wait until no other client of ours is refreshing. Where locks do not work, go ahead as kubectl does."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            # The folder, since each write replaces the file.
            folder = await in_thread(lambda: os.open(path.resolve().parent, os.O_RDONLY))
            stack.callback(os.close, folder)
            import fcntl  # Not at the top: Windows has none, and cannot open a folder either.

            waiting = tenacity.AsyncRetrying(sleep=asyncio.sleep, **_while(BlockingIOError, timeout))
            async for attempt in waiting:
                with attempt:
                    fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def read(entry: Entry, settings: Mapping[str, str]) -> dict[str, str]:
    """The tokens that the file has now, if they are still for the same provider and client. This blocks."""
    # Opening a pipe, as from `--kubeconfig <(...)`, a second time could block for good.
    if not os.path.isfile(entry.path):
        raise ConfigError(f"the kubeconfig {entry.path} is gone, or is not a regular file")
    provider = user_in(entry.path, entry.name).auth_provider
    if not provider or any(
        provider.config.get(key) != settings[key] for key in ("idp-issuer-url", "client-id")
    ):
        raise ConfigError(f"the user {entry.name!r} in the kubeconfig {entry.path} now has another provider")
    return tokens_of(provider.config)


def write(entry: Entry, settings: Mapping[str, str], tokens: Mapping[str, str]) -> None:
    """Change those tokens and no other value, under the lock that kubectl takes. This blocks."""
    lock = Path(f"{entry.path}.lock")
    try:
        tenacity.Retrying(**_while(FileExistsError, _LOCK_TIMEOUT))(lock.touch, exist_ok=False)
        try:
            read(entry, settings)
            _replace(entry.path.resolve(), _edited(entry.path.read_bytes(), entry.name, tokens))
        finally:
            lock.unlink()
    except OSError as error:
        raise ConfigError(f"cannot write {error.filename or entry.path}: {error.strerror}") from None
    except ValueError as error:
        raise ConfigError(f"cannot rewrite the kubeconfig {entry.path}: {error}") from None


def _while(busy: type[OSError], timeout: float) -> dict[str, Any]:
    return {
        "retry": tenacity.retry_if_exception_type(busy),
        "wait": tenacity.wait_fixed(_POLL),
        "stop": tenacity.stop_after_attempt(round(timeout / _POLL)),
        "reraise": True,
    }


def _edited(data: bytes, user: str, tokens: Mapping[str, str]) -> bytes:
    content, is_json = _documents.parse(data)
    if not is_json:
        from volumectl.client import _yaml

        return _yaml.with_provider_settings(data, user, tokens)
    [entry] = [each for each in content["users"] if isinstance(each, dict) and each.get("name") == user]
    entry["user"]["auth-provider"]["config"].update(tokens)
    return msgspec.json.format(msgspec.json.encode(content)) + b"\n"


def _replace(path: Path, data: bytes) -> None:
    """All or nothing, since the file holds the keys to other clusters too."""
    old = path.stat()
    if not old.st_mode & stat.S_IWUSR:
        raise OSError(errno.EACCES, "it is read-only", str(path))
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            os.fchown(descriptor, old.st_uid, old.st_gid)
            os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(name, path)
    finally:
        Path(name).unlink(missing_ok=True)
