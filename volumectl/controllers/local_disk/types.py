"""The resources of local disks, and the tie between a published volume and its disk."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, field

from volumectl import Column, Condition, CustomResource, LabelSelector, Model, Quantity, Rule
from volumectl.api.views import PersistentVolume

__all__ = [
    "DISK_ANNOTATION",
    "Adoption",
    "ClaimReference",
    "ClaimState",
    "DiskClaimSpec",
    "DiskClaimStatus",
    "DiskCount",
    "DiskPoolSpec",
    "DiskPoolStatus",
    "DiskSelector",
    "DiskSpec",
    "DiskStatus",
    "DiskType",
    "Holder",
    "Imprint",
    "LocalDisk",
    "LocalDiskClaim",
    "LocalDiskPool",
    "Reclaim",
    "Tenancy",
    "VolumeUse",
    "VolumeUser",
    "WipeRequest",
    "WipeStatus",
    "published_disk",
]

DISK_ANNOTATION = "volumectl.io/local-disk"
"""On a PersistentVolume that volumectl published: the name of its LocalDisk."""

ClaimState = Literal["Unclaimed", "Claimed", "Released", "InUse"]
DiskType = Literal["HDD", "SSD", "NVMe"]

_Name = Annotated[
    str, Meta(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$")
]
_NodeName = Annotated[_Name, Rule("self == oldSelf", "nodeName cannot be changed")]
_Uid = Annotated[str, Meta(max_length=64, pattern=r"^[-a-z0-9]*$")]
_Capacity = Annotated[Quantity, Rule("!string(self).startsWith('-')", "a capacity cannot be negative")]
_FsType = Annotated[str, Meta(pattern=r"^[a-z0-9]+$", max_length=32)]
_VolumeMode = Literal["Filesystem", "Block"]
_FS_TYPE_RULE = Rule(
    "!has(self.fsType) || self.volumeMode == 'Filesystem'", "fsType needs the volumeMode Filesystem"
)


def published_disk(volume: PersistentVolume) -> str | None:
    """The name of the LocalDisk behind a volume that volumectl published, and None for any other.

    A volume made by hand is on a disk if it is on that disk's node, and its path is in `status.paths`.
    """
    return volume.metadata.annotations.get(DISK_ANNOTATION) if volume.spec.local else None


class ClaimReference(Model):
    """Names a LocalDiskClaim."""

    name: Annotated[str, Meta(min_length=1, max_length=253)]
    """The claim's name."""
    uid: _Uid = ""
    """The claim's UID."""


class Adoption(Model):
    """Asks for a disk to be given, with its data, to one PersistentVolumeClaim."""

    disk_uid: _Uid
    """The UID of this LocalDisk, so that a copy from a backup asks for nothing."""
    namespace: _Name
    """The namespace of the PersistentVolumeClaim, which need not exist yet."""
    name: _Name
    """Its name."""
    storage_class_name: _Name
    """The class of the volume."""
    uid: _Uid = ""
    """The UID of the PersistentVolumeClaim, if it exists."""
    volume_name: _Name | None = None
    """The name that the volume must have, if the PersistentVolumeClaim names one."""
    volume_mode: _VolumeMode = "Filesystem"
    """The mode of the volume. Filesystem needs a filesystem on the disk."""


class DiskSpec(Model):
    """Where the disk is, and what is asked of it."""

    node_name: _NodeName
    """The node that has the disk."""
    claim_ref: ClaimReference | None = None
    """The claim that took the disk. Changing it never frees the disk: only a wipe does."""
    reserved: bool = False
    """True keeps pools and new claims from taking the disk, and its pool from wiping it."""
    wipe: _Uid = ""
    """Set this to status.holder.uid to have the whole disk zeroed once that claim has released it.

    The request is void if a volume of the disk binds to another PersistentVolumeClaim first.
    """
    release: _Uid = ""
    """Set this to status.holder.uid to have the disk's volume deleted and the disk Released, with its data.

    It is removed if the volume is bound. For a disk with no holder, set it to the LocalDisk's own UID.
    """
    adopt: Adoption | None = None
    """What `volumectl disks adopt` asks for. The manager removes it once it is done or refused."""


class Holder(Model):
    """Whose data may be on the disk."""

    name: str
    """The name of a LocalDiskClaim, or pool/NAME, or pvc/NAMESPACE/NAME for an adopted disk with neither."""
    uid: str
    """What spec.wipe must repeat. It is a claim's UID at first, and another after each wipe."""
    manual: bool = False
    """True if spec.claimRef named no LocalDiskClaim. Removing it then releases the disk."""
    claim_uid: str = ""
    """The UID of the LocalDiskClaim, where that is not `uid`."""


class VolumeUse(Model):
    """A PersistentVolume that names the disk, and who has it."""

    name: str
    """The volume's name."""
    uid: str
    """The volume's UID."""
    tenant: str = ""
    """The UID of the PersistentVolumeClaim that it is bound to, or was released by."""
    free_since: str = ""
    """If it has no tenant, a mark that changes when it has had one."""


class VolumeUser(Model):
    """A PersistentVolumeClaim that has or had the disk."""

    namespace: str
    """Its namespace."""
    name: str
    """Its name."""
    uid: str = ""
    """Its UID. Empty while the volume is only reserved for it."""
    volume_name: str = ""
    """The PersistentVolume through which it had the disk."""
    labels: dict[str, str] = {}
    """The labels of that volume."""
    released_at: datetime | None = None
    """When it let go of the volume."""


class Reclaim(Model):
    """The manager's record that a volume was in service under a pool whose policy is Wipe."""

    disk_uid: str
    """The UID of the LocalDisk that this was written on. A restored copy has another."""
    volume_name: str
    """The PersistentVolume."""
    volume_uid: str
    """Its UID."""
    delay_seconds: int
    """The pool's delay at the time, or the longest that it has had since."""
    tenant: str = ""
    """The UID of the deleted PersistentVolumeClaim whose data is to be erased."""
    wipe_at: datetime | None = None
    """When the delay ends. Until then the data can be rescued."""


class Tenancy(Model):
    """What the manager last saw of a held disk's users. A wipe request is judged against it."""

    disk_uid: str
    """The UID of the LocalDisk that this was written on. A restored copy has another."""
    generation: int
    """That LocalDisk's generation at the time."""
    volumes: list[VolumeUse] = []
    """The PersistentVolumes that name the disk."""
    spent_wipe: str = ""
    """The spec.wipe that erased an earlier holder's data. It may be left in place."""
    user: VolumeUser | None = None
    """The PersistentVolumeClaim that one of those volumes is bound to, or reserved for."""
    unused: bool = False
    """True while it is certain that nothing has been bound to the disk since it was found blank."""


class WipeRequest(Model):
    """What the manager makes of a spec.wipe that names the holder."""

    phase: Literal["Armed", "Void"]
    """Armed: the disk is erased once it is released and unused. Void: this request erases nothing."""
    message: str = ""
    """Why it is void, and how to ask again."""


class WipeStatus(Model):
    """The agent's account of the latest wipe."""

    uid: str
    """The spec.wipe that this is about."""
    phase: Literal["Waiting", "Wiping", "Done"]
    """Waiting for the manager's approval or for the device, then Wiping, then Done."""
    message: str = ""
    """What it waits for, or how far it is."""
    request: str = ""
    """A token that the manager must repeat in wipeApproval before this attempt starts."""
    percent: int = 0
    """How much of the disk this attempt has zeroed, while it is Wiping."""


class Imprint(Model):
    """What tells a disk that is known only by its place from another that is put there."""

    marks: list[str] = []
    """The signatures on it, with their UUIDs. "data" stands for data with no signature."""
    attachment: str = ""
    """A mark that changes when the node boots or the disk is plugged in."""


class DiskStatus(Model):
    """What the agent found, and what the manager made of it."""

    state: Literal["Active", "Inactive"] | None = None
    """Inactive while the agent does not find the disk. The other findings are then the last known."""
    device_path: str = ""
    """The kernel's name for the disk, which can change."""
    links: list[str] = []
    """Other paths that lead to the whole disk, such as those in /dev/disk/by-id."""
    partitions: list[str] = []
    """The paths that lead to its partitions."""
    capacity_bytes: int = 0
    """The size of the device."""
    type: DiskType | None = None
    """The kind of device. Unset if it does not tell, as with a USB stick."""
    removable: bool = False
    """True for a disk on USB, a memory card, and whatever else the kernel calls removable."""
    model: str = ""
    """The model that the device reports."""
    serial: str = ""
    """The serial number that the device reports."""
    identity: str = ""
    """What the disk is known by across renames: its WWN, serial, bus path or backing file."""
    identity_problem: str = ""
    """Why the disk cannot be told from others. Such a disk is never offered, linked or wiped."""
    imprint: Imprint | None = None
    """Set if the identity names only a place. While the disk is held, another in its place is refused."""
    signatures: list[str] = []
    """The filesystems, partition tables and other signatures on it."""
    contents: list[str] = []
    """A line for each signature on the disk or its partitions, with its label and UUID."""
    read_error: str = ""
    """Why the latest read of the disk failed. It is then not blank, and its contents are the last known."""
    blank: bool = False
    """True if it has no signature, its first and last MiB are zeros, and nothing holds it."""
    usage: str = ""
    """Why it is not blank."""
    health: Literal["Passed", "Failed", "Unknown"] | None = None
    """What smartctl says. Unknown without smartctl, or for a device that has no SMART."""
    probe_answer: str = ""
    """The probeRequest that the agent had seen before it made these findings."""
    look_answer: str = ""
    """The annotation volumectl.io/look that the agent had seen before it made these findings."""
    wipe: WipeStatus | None = None
    """The agent's account of the latest wipe, until the disk is claimed again."""

    claim_state: ClaimState | None = None
    """Unclaimed, Claimed, or Released until it is wiped. InUse if no claim has had it and it is not free."""
    holder: Holder | None = None
    """The claim whose data may be on the disk, from Claimed until the end of a wipe."""
    volume_name: str = ""
    """The PersistentVolume that was published for the holder."""
    message: str = ""
    """Why the disk is not offered, published or wiped."""
    probe_request: str = ""
    """A token by which the manager asks the agent for a fresh look, before it publishes the disk."""
    wipe_approval: str = ""
    """The wipe.request that the manager had seen before it found that no PersistentVolume names the disk."""
    wipe_request: WipeRequest | None = None
    """Whether spec.wipe is armed or void, while it names the holder."""
    tenancy: Tenancy | None = None
    """What the manager last saw of the disk's users, while it has a holder."""
    last_user: VolumeUser | None = None
    """The latest PersistentVolumeClaim to let go of the disk, until the disk is wiped."""
    reclaim: Reclaim | None = None
    """Set if the disk's pool is to wipe it once its PersistentVolumeClaim is deleted."""

    @property
    def paths(self) -> list[str]:
        """Every path that is known to lead to the whole disk."""
        return [path for path in (self.device_path, *self.links) if path]


class LocalDisk(
    CustomResource,
    api_version="volumectl.io/v1alpha1",
    namespaced=False,
    short_names=["ld"],
    categories=["volumectl"],
    columns=[
        Column("Node", ".spec.nodeName"),
        Column("Device", ".status.devicePath"),
        Column("Bytes", ".status.capacityBytes", type="integer"),
        Column("Type", ".status.type"),
        Column("State", ".status.state"),
        Column("ClaimState", ".status.claimState"),
        Column("Claim", ".status.holder.name"),
        Column("PVC", ".status.tenancy.user.name"),
        Column("WipeRequest", ".status.wipeRequest.phase"),
        Column("Health", ".status.health", wide=True),
        Column("Reserved", ".spec.reserved", type="boolean", wide=True),
        Column("Wipe", ".status.wipe.phase", wide=True),
        Column("Message", ".status.message", wide=True),
    ],
):
    """A whole disk of a node. The disk agent makes one for each disk that it is told to look at."""

    spec: DiskSpec
    """Where the disk is, and what is asked of it."""
    status: DiskStatus = field(default_factory=DiskStatus)
    """What the agent found, and what the manager made of it."""


class DiskClaimSpec(Model, rules=[_FS_TYPE_RULE]):
    """Which disks are wanted. It cannot be changed once the claim is Bound."""

    node_name: _NodeName
    """The node whose disks are wanted."""
    count: Annotated[int, Meta(ge=1, le=256)] = 1
    """How many disks. The claim gets all of them or none."""
    min_capacity: _Capacity | None = None
    """The least size of each disk, such as 500Gi."""
    disk_type: DiskType | None = None
    """The kind of disk. Any, if unset."""
    storage_class_name: _Name | None = None
    """If set, each disk is published as a local PersistentVolume of this class."""
    volume_mode: _VolumeMode = "Filesystem"
    """The mode of those volumes. Kubelet formats a Filesystem volume at its first use."""
    fs_type: _FsType | None = None
    """The filesystem that kubelet makes, such as xfs. Its own default is ext4."""


class DiskClaimStatus(Model):
    """What the claim got."""

    phase: Literal["Pending", "Bound"] | None = None
    """Pending until it has all its disks."""
    message: str = ""
    """Why each disk was refused, or what a bound claim waits for."""
    disks: list[str] = []
    """The names of its LocalDisks."""
    volumes: list[str] = []
    """The names of the PersistentVolumes that are published for them."""
    conditions: list[Condition] = []
    """Ready, once it is bound, its disks are active, and any volumes are published. StorageClassMissing."""


class LocalDiskClaim(
    CustomResource,
    api_version="volumectl.io/v1alpha1",
    namespaced=False,
    short_names=["ldc"],
    categories=["volumectl"],
    columns=[
        Column("Node", ".spec.nodeName"),
        Column("Phase", ".status.phase"),
        Column("Disks", ".status.disks"),
        Column("Class", ".spec.storageClassName"),
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Volumes", ".status.volumes", wide=True),
        Column("Message", ".status.message", wide=True),
    ],
    rules=[
        Rule(
            "!has(oldSelf.status) || !has(oldSelf.status.phase) || oldSelf.status.phase != 'Bound'"
            " || self.spec == oldSelf.spec",
            "the spec of a Bound claim cannot be changed: make another claim",
        )
    ],
):
    """Asks for whole blank disks of one node, and can have them published as PersistentVolumes."""

    spec: DiskClaimSpec
    """Which disks are wanted."""
    status: DiskClaimStatus = field(default_factory=DiskClaimStatus)
    """What the claim got."""


class DiskSelector(Model):
    """Selects disks. Every part must match, so an empty selector matches all but removable disks."""

    min_capacity: _Capacity | None = None
    """The least size, such as 500Gi."""
    max_capacity: _Capacity | None = None
    """The greatest size."""
    types: Annotated[list[DiskType], Meta(max_length=3)] = []
    """The kinds of disk. Any, if empty."""
    models: Annotated[list[Annotated[str, Meta(min_length=1, max_length=128)]], Meta(max_length=64)] = []
    """Patterns such as "Samsung*", one of which must match the whole model, in any case. Any, if empty."""
    allow_removable: bool = False
    """True lets removable media match too, such as USB sticks."""


class DiskPoolSpec(Model, rules=[_FS_TYPE_RULE]):
    """Which disks are published, and how. An edit never erases a disk, or takes one from its user."""

    storage_class_name: _Name
    """Each disk is published as a local PersistentVolume of this class."""
    node_selector: LabelSelector | None = None
    """Selects nodes by their labels. Every node, if unset."""
    disk_selector: DiskSelector | None = None
    """Selects among the blank disks of those nodes. All but removable ones, if unset."""
    volume_mode: _VolumeMode = "Filesystem"
    """The mode of the volumes. Kubelet formats a Filesystem volume at its first use."""
    fs_type: _FsType | None = None
    """The filesystem that kubelet makes, such as xfs. Its own default is ext4."""
    reclaim_policy: Literal["Retain", "Wipe"] = "Retain"
    """Once a disk's PersistentVolumeClaim is deleted: keep its data, or erase it and publish it again."""
    wipe_delay_seconds: Annotated[int, Meta(ge=0, le=366 * 86400)] = 3600
    """With Wipe, for how long the data can still be rescued."""


class DiskCount(Model):
    """A number of disks, and their size together."""

    disks: int
    """How many."""
    bytes: int
    """Their size."""


class DiskPoolStatus(Model):
    """The pool's disks. Each counts once."""

    free: DiskCount | None = None
    """Those that are published, and have no PersistentVolumeClaim."""
    bound: DiskCount | None = None
    """Those that a PersistentVolumeClaim has."""
    released: DiskCount | None = None
    """Those that keep the data of a deleted PersistentVolumeClaim, or are being wiped."""
    failed: DiskCount | None = None
    """Those that are missing, unreadable or failing, or whose node is gone, bound or not."""
    pending: DiskCount | None = None
    """Those that are not published yet."""
    conditions: list[Condition] = []
    """Ready, if the pool is valid, has disks and can publish them. StorageClassMissing."""


class LocalDiskPool(
    CustomResource,
    api_version="volumectl.io/v1alpha1",
    namespaced=False,
    short_names=["ldp"],
    categories=["volumectl"],
    columns=[
        Column("Class", ".spec.storageClassName"),
        Column("Reclaim", ".spec.reclaimPolicy"),
        Column("Free", ".status.free.disks", type="integer"),
        Column("Bound", ".status.bound.disks", type="integer"),
        Column("Released", ".status.released.disks", type="integer"),
        Column("Failed", ".status.failed.disks", type="integer"),
        Column("Pending", ".status.pending.disks", type="integer"),
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Message", '.status.conditions[?(@.type=="Ready")].message', wide=True),
    ],
):
    """Publishes every blank disk that fits, on every node that matches, now and later."""

    spec: DiskPoolSpec
    """Which disks are published, and how."""
    status: DiskPoolStatus = field(default_factory=DiskPoolStatus)
    """The pool's disks."""
