"""An API server in memory, for tests on virtual time.

    _cluster   FakeCluster, which a client or a manager takes in place of a transport
    _requests  from a request to a read or a write, and the rights that it needs
    _writes    what the server does around each write: versions, status, finalizers, garbage
    _owners    server-side apply, and the record of who set each field
    _schemas   defaults and validation, with `_built_in` for what Go's types do
    _kinds     which kinds there are
    _store     the objects, their history, and watches. FakeListWatch is this alone.

It answers as the real server does, or raises `NotImplementedError`. docs/testing.md lists the exceptions.
"""

from volumectl.testing._fake._cluster import FakeCluster
from volumectl.testing._fake._store import FakeListWatch

__all__ = ["FakeCluster", "FakeListWatch"]
