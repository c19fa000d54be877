"""Owner references."""

from typing import Any

from volumectl.api._object import OwnerReference, metadata_of, resource_of


def controller_of(obj: object) -> OwnerReference | None:
    """The owner that manages `obj`, if it has one."""
    return next((owner for owner in metadata_of(obj).owner_references if owner.controller), None)


def is_controlled_by(obj: object, owner: object) -> bool:
    """Whether this very `owner`, and not an earlier one of its name, is the controller of `obj`."""
    controller = controller_of(obj)
    return controller is not None and controller.uid == metadata_of(owner).uid


def owner_reference(owner: object, *, controller: bool = True) -> OwnerReference:
    """A reference to an object that was read from the server.

    It leaves `blockOwnerDeletion` unset, which would need the right to update the owner's finalizers.
    """
    named = reference_to(owner)
    return OwnerReference(api_version=named.pop("apiVersion"), **named, controller=controller or None)


def reference_to(owner: object) -> dict[str, Any]:
    resource, metadata = resource_of(type(owner)), metadata_of(owner)
    if not metadata.uid:
        raise ValueError(f"the owner {resource.kind} {metadata.name!r} has no UID: read it from the server")
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "name": metadata.name,
        "uid": metadata.uid,
    }
