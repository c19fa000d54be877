"""Informers, listers, a workqueue and a manager for Kubernetes, on asyncio."""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from volumectl.api import (
        Column,
        Condition,
        CustomResource,
        DecodeError,
        Error,
        Key,
        LabelSelector,
        LabelSelectorRequirement,
        ListKeys,
        Model,
        NotOwned,
        Object,
        ObjectMeta,
        OwnerReference,
        Quantity,
        Rule,
        Selector,
        Unstructured,
        controller_of,
        find_condition,
        format_quantity,
        from_json,
        is_controlled_by,
        is_label_key,
        is_label_value,
        owner_reference,
        parse_quantity,
        to_json,
        with_condition,
        without_condition,
    )
    from volumectl.client import (
        AlreadyExists,
        ApiError,
        BadRequest,
        Client,
        ConfigError,
        Conflict,
        CredentialError,
        Forbidden,
        Gone,
        Invalid,
        NotFound,
        RequestTimeout,
        ServerError,
        TooManyRequests,
        TransportError,
        Unauthorized,
        retry_on_conflict,
    )
    from volumectl.informers import (
        AddEvent,
        DeleteEvent,
        Event,
        Informer,
        Lister,
        NotSynced,
        Registration,
        SharedInformerFactory,
        UpdateEvent,
    )
    from volumectl.runtime import (
        Controller,
        EventRecorder,
        LeadershipLost,
        Manager,
        Permission,
        Result,
        TerminalError,
        Watch,
        changed,
        generation_changed,
    )

__all__ = [
    "AddEvent",
    "AlreadyExists",
    "ApiError",
    "BadRequest",
    "Client",
    "Column",
    "Condition",
    "ConfigError",
    "Conflict",
    "Controller",
    "CredentialError",
    "CustomResource",
    "DecodeError",
    "DeleteEvent",
    "Error",
    "Event",
    "EventRecorder",
    "Forbidden",
    "Gone",
    "Informer",
    "Invalid",
    "Key",
    "LabelSelector",
    "LabelSelectorRequirement",
    "LeadershipLost",
    "ListKeys",
    "Lister",
    "Manager",
    "Model",
    "NotFound",
    "NotOwned",
    "NotSynced",
    "Object",
    "ObjectMeta",
    "OwnerReference",
    "Permission",
    "Quantity",
    "Registration",
    "RequestTimeout",
    "Result",
    "Rule",
    "Selector",
    "ServerError",
    "SharedInformerFactory",
    "TerminalError",
    "TooManyRequests",
    "TransportError",
    "Unauthorized",
    "Unstructured",
    "UpdateEvent",
    "Watch",
    "changed",
    "controller_of",
    "find_condition",
    "format_quantity",
    "from_json",
    "generation_changed",
    "is_controlled_by",
    "is_label_key",
    "is_label_value",
    "owner_reference",
    "parse_quantity",
    "retry_on_conflict",
    "to_json",
    "with_condition",
    "without_condition",
]

if not _typing.TYPE_CHECKING:
    # Layers load on first use, lowest first: a program pays only for those that it needs, and pytest
    # pays nothing for the plugin.
    def __getattr__(name: str) -> object:
        if name in __all__:
            for layer in ("api", "client", "informers", "runtime"):
                module = _importlib.import_module(f"{__name__}.{layer}")
                if name in module.__all__:
                    globals()[name] = getattr(module, name)
                    return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
