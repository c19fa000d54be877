"""What the verbs that go through a pod's kubelet have in common."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from volumectl.api import Key
from volumectl.api.internal import metadata_of
from volumectl.client._errors import ApiError
from volumectl.client._exchanges import read_again
from volumectl.client._request import Request, Socket, Target
from volumectl.client._session import Session


def pod_target(pod: object) -> Target:
    if isinstance(pod, Key):
        raise TypeError("this takes the pod itself, not its Key")
    target = Target.of(pod)
    if (target.resource.api_version, target.resource.plural) != ("v1", "pods"):
        raise TypeError(f"this takes a Pod, not a {target.resource.kind}")
    return target


async def require_same(session: Session, pod: object) -> None:
    """The server takes no UID with these verbs, so only a read keeps them from a successor of the pod."""
    if uid := metadata_of(pod).uid:
        await read_again(session, Target.of(pod), uid)


@asynccontextmanager
async def connected(session: Session, pod: object, request: Request) -> AsyncIterator[Socket]:
    await require_same(session, pod)
    socket = (await session.send(request)).socket
    assert socket
    try:
        if not socket.protocol:
            raise ApiError(f"the server speaks none of {', '.join(request.protocols)}")
        yield socket
    finally:
        await socket.close()
