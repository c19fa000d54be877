"""The SMB controller's resources."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from volumectl import Column, Condition, CustomResource, LabelSelector, ListKeys, Model, Quantity, Rule
from volumectl.controllers.smb._contract import (
    ADDRESS,
    DNS_NAME,
    RESERVED_SHARES,
    SHARE_PUNCTUATION,
    USER_NAME,
)
from volumectl.controllers.smb._placement import Affinity, Toleration

__all__ = [
    "SMB",
    "ActiveDirectory",
    "Group",
    "Login",
    "Resources",
    "RunAs",
    "SMBClass",
    "SMBClassSpec",
    "SMBSpec",
    "SMBStatus",
    "ServiceType",
    "Share",
    "ShareStatus",
]

ServiceType = Literal["ClusterIP", "NodePort", "LoadBalancer"]


def _matching(pattern: str, message: str) -> Any:
    """A rule and not a `pattern`, whose refusal would show the user only a regular expression."""
    return Rule(f'self.matches(r"^{pattern}$")', message)


_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_ObjectName = Annotated[str, Meta(max_length=253, pattern=rf"^{_LABEL}(\.{_LABEL})*$")]
_UserName = Annotated[str, Meta(max_length=64, pattern=f"^{USER_NAME}$")]
_ShareName = Annotated[
    str,
    Meta(max_length=80),
    _matching(
        rf"[\pL\pN_]( ?[\pL\pM\pN{SHARE_PUNCTUATION}])*\$?",
        f"must be letters, digits, single spaces and {SHARE_PUNCTUATION}, start with a letter, digit or _, "
        "and have $ only at the end",
    ),
    Rule(f"!(self.lowerAscii().replace(' ', '') in {list(RESERVED_SHARES)})", "is reserved by Samba"),
]
_SubPath = Annotated[
    str,
    Meta(max_length=1024),
    Rule(
        r'!self.matches(r"^/|(^|/)\.\.(/|$)|\pC")',
        "must be a relative path, with no .. and no control character",
    ),
]
_GroupName = Annotated[
    str,
    Meta(max_length=256),
    _matching(
        r"[\pL\pN_]( ?[\pL\pM\pN_.()&'$!#@-])*", "must be letters, digits, single spaces and _.()&'$!#@-"
    ),
]
_Id = Annotated[int, Meta(ge=0, le=2**31 - 1)]


class RunAs(Model):
    """A user and a group, by number."""

    user: _Id
    """As the application's runAsUser."""
    group: _Id
    """As its fsGroup, or else its runAsGroup."""


class Group(Model):
    """Some of the Secret's users."""

    name: _GroupName
    """What the shares call it."""
    members: Annotated[list[_UserName], Meta(max_length=1000)] = []
    """Keys of the Secret."""


class Login(Model):
    """Another name that a user can log in by."""

    email: Annotated[str, Meta(max_length=254, pattern=f"^{ADDRESS}$")]
    """The address, which a Secret cannot have as a key."""
    user: _UserName
    """The key of the Secret that has its password."""


class Share(Model):
    """One directory on the network."""

    name: _ShareName
    """What clients call it. A name that ends in $ is hidden from Windows' lists."""
    claim_name: _ObjectName
    """A PersistentVolumeClaim in the SMB's namespace."""
    sub_path: _SubPath = ""
    """A directory in the volume, to share instead of all of it. It is made if it is missing."""
    read_only: bool = False
    """Refuse every write."""
    users: Annotated[list[_UserName], Meta(min_length=1, max_length=1000)] | None = None
    """Who may connect. Without this and groups, every user."""
    groups: Annotated[list[_GroupName], Meta(min_length=1, max_length=64)] | None = None
    """Groups whose members may connect: the SMB's own, or the domain's."""
    read_only_users: Annotated[list[_UserName], Meta(max_length=1000)] = []
    """Users who may connect, and may not write."""
    read_only_groups: Annotated[list[_GroupName], Meta(max_length=64)] = []
    """Groups whose members may connect, and may not write."""
    run_as: RunAs | None = None
    """Whom clients act as. Without it, the owner of the share's top directory."""
    file_names: Literal["Mapped", "Short"] | None = None
    """How names that Windows forbids are shown. Without it, Mapped if a search shows that to hide nothing."""
    recycle_bin: bool | None = None
    """Move what clients delete to the share's directory .recycle."""


class Resources(Model):
    """CPU and memory for the server's container."""

    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] = {}


class SMBSpec(Model, rules=[Rule("has(self.usersSecret) || has(self.className)", "usersSecret is required")]):
    """What to share, and with whom."""

    shares: Annotated[
        list[Share],
        Meta(min_length=1, max_length=64),
        ListKeys("name"),
        Rule(
            "self.all(a, self.exists_one(b,"
            " a.name.lowerAscii().replace(' ', '') == b.name.lowerAscii().replace(' ', '')))",
            "names must differ in more than case and spaces",
        ),
    ]
    """The shares."""
    users_secret: _ObjectName | None = None
    """A Secret in this namespace. Its keys are user names, and its values their passwords.
    An SMB whose class has activeDirectory has none."""
    groups: Annotated[list[Group], Meta(max_length=256), ListKeys("name")] = []
    """Groups of the Secret's users."""
    logins: Annotated[list[Login], Meta(max_length=1000), ListKeys("email")] = []
    """E-mail addresses that users can log in by."""
    audit_log: bool | None = None
    """Log who wrote, renamed or deleted what."""
    class_name: _ObjectName | None = None
    """The SMBClass. Without one the server has the manager's --smb-image, a ClusterIP Service and no
    annotations."""
    service_type: ServiceType = "ClusterIP"
    """The Service's type. The class must allow any other than ClusterIP."""
    resources: Resources | None = None
    """Replaces the resources of the class."""
    annotations: dict[str, str] = {}
    """Annotations for the pod. The class must allow each key."""
    service_annotations: dict[str, str] = {}
    """Annotations for the Service. The class must allow each key."""


class ShareStatus(Model):
    """Where to reach a share."""

    name: str
    """The share's name."""
    address: str
    """//host/share."""


class SMBStatus(Model):
    """Whether the server works, and where."""

    observed_generation: int | None = None
    """The generation that this describes."""
    shares: list[ShareStatus] = []
    """The shares that the server has."""
    kerberos_host: str | None = None
    """In a domain, the name that clients must reach the server by to use Kerberos."""
    conditions: list[Condition] = []
    """Ready, which says what is wrong while it is False."""


class SMB(
    CustomResource,
    api_version="volumectl.io/v1alpha1",
    plural="smbs",
    categories=["volumectl"],
    columns=[
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
        Column("Address", ".status.shares[0].address"),
        Column("Class", ".spec.className"),
        Column("Message", '.status.conditions[?(@.type=="Ready")].message', wide=True),
    ],
    rules=[
        Rule(
            "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')",
            "the name is also a Service's: at most 63 of a-z, 0-9 and -, starting with a letter",
        )
    ],
):
    """A Samba server that shares PersistentVolumeClaims over the network."""

    spec: SMBSpec
    """What to share, and with whom."""
    status: SMBStatus = field(default_factory=SMBStatus)
    """Whether the server works, and where."""


class ActiveDirectory(Model):
    """A domain that each server joins."""

    realm: Annotated[str, Meta(max_length=253, pattern=f"^{DNS_NAME}$")]
    """Its DNS name, such as corp.example.com."""
    name_servers: Annotated[
        list[Annotated[str, Meta(max_length=45, pattern="^[0-9a-fA-F.:]+$")]],
        Meta(min_length=1, max_length=3),
    ]
    """The IP addresses of name servers that know it."""
    join_secret: _ObjectName
    """A Secret in each SMB's namespace, with the username and password of an account that may join."""
    organizational_unit: Annotated[str, Meta(max_length=1024, pattern=r"^\w[-\w ./]*$")] | None = None
    """Where the servers' accounts are made, from the top down, as Servers/Files."""
    computer_prefix: Annotated[str, Meta(pattern="^[A-Z][A-Z0-9]{0,2}$")] = "SMB"
    """The start of each account's name. Give each cluster in one domain its own."""


class SMBClassSpec(Model):
    """How servers run, and what their owners may ask for."""

    image: Annotated[str, Meta(max_length=1024, pattern="^[!-~]+$")] | None = None
    """The server image. Without it, the manager's --smb-image."""
    node_selector: dict[str, str] = {}
    """As in a pod."""
    affinity: Affinity | None = None
    """As in a pod."""
    tolerations: list[Toleration] = []
    """As in a pod."""
    resources: Resources | None = None
    """For an SMB that has none of its own."""
    host_network: bool = False
    """Listen on port 445 of the node. The baseline Pod Security level forbids it."""
    time_zone: Annotated[str, Meta(max_length=64, pattern=r"^[A-Z][-+\w]*(/[-+\w]+)*$")] | None = None
    """The server's time zone, such as Europe/Paris. Without it, UTC."""
    namespace_selector: LabelSelector | None = None
    """The namespaces that may use this class. Without it, all."""
    allowed_service_types: Annotated[list[ServiceType], ListKeys()] = []
    """The service types that an SMB may ask for. ClusterIP is always allowed."""
    allowed_annotations: Annotated[list[str], ListKeys()] = []
    """The keys of the pod annotations that an SMB may set."""
    service_annotations: dict[str, str] = {}
    """Annotations for each Service. An SMB's own replace them, where it may set that key."""
    allowed_service_annotations: Annotated[list[str], ListKeys()] = []
    """The keys of the Service annotations that an SMB may set."""
    external_traffic_policy: Literal["Cluster", "Local"] | None = None
    """For a NodePort or a LoadBalancer. With Local, the server sees its clients' own addresses."""
    image_pull_secrets: Annotated[list[_ObjectName], ListKeys()] = []
    """Secrets in each SMB's namespace, to pull the image with."""
    active_directory: ActiveDirectory | None = None
    """Admit the users and groups of this domain, in place of a Secret's."""


class SMBClass(
    CustomResource,
    api_version="volumectl.io/v1alpha1",
    plural="smbclasses",
    namespaced=False,
    categories=["volumectl"],
    columns=[
        Column("Image", ".spec.image"),
        Column("Host network", ".spec.hostNetwork", type="boolean"),
        Column("Service types", ".spec.allowedServiceTypes"),
    ],
):
    """An administrator's settings for the SMBs that name it. A change rolls their servers."""

    spec: SMBClassSpec = field(default_factory=SMBClassSpec)
    """How servers run, and what their owners may ask for."""
