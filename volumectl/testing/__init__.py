"""The test kit: a real local control plane, a proxy that breaks connections, and a fake cluster."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._control_plane import ControlPlane
    from ._conversions import check_conversions
    from ._errors import ControlPlaneError
    from ._eventually import eventually
    from ._fake import FakeCluster, FakeListWatch
    from ._fault_proxy import FaultProxy
    from ._operator import RunManager, install_operator

__all__ = [
    "ControlPlane",
    "ControlPlaneError",
    "FakeCluster",
    "FakeListWatch",
    "FaultProxy",
    "RunManager",
    "check_conversions",
    "eventually",
    "install_operator",
]

# pytest imports this package in every run, for its plugin, so each name loads on first use.
_MODULES = {
    "ControlPlane": "._control_plane",
    "ControlPlaneError": "._errors",
    "FakeCluster": "._fake",
    "FakeListWatch": "._fake",
    "FaultProxy": "._fault_proxy",
    "RunManager": "._operator",
    "check_conversions": "._conversions",
    "eventually": "._eventually",
    "install_operator": "._operator",
}

if not TYPE_CHECKING:  # a type checker that saw __getattr__ would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})
