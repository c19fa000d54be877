"""The certificates in the replicas' shared Secret, and the next step for them. No I/O.

Each certificate has an authority of its own, whose key is thrown away. A rotation is three writes, and each
waits until the last has been in force for a while: add the next pair and trust its authority; serve it; stop
trusting the old one. So at every moment the server trusts whatever any replica may serve.

Serial numbers count up, so a replica can tell that an old Secret was restored without trusting any clock.
"""

import contextlib
import ipaddress
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

Data = Mapping[str, bytes]

BUNDLE = "ca.crt"
# If our clock is ahead by more than this, the server refuses every call.
_BACKDATED = timedelta(days=3650)
_RENEW_AFTER = 2 / 3
_PEM = serialization.Encoding.PEM


class Pair(NamedTuple):
    # The certificate, and then its authority.
    chain: bytes
    key: bytes
    authority: bytes
    hosts: frozenset[str]
    serial: int
    made: datetime
    expires: datetime

    def as_data(self, prefix: str) -> dict[str, bytes]:
        return {f"{prefix}.crt": self.chain, f"{prefix}.key": self.key}

    def is_due(self, now: datetime, lifetime: float) -> bool:
        return now >= self.made + min(self.expires - self.made, timedelta(seconds=lifetime)) * _RENEW_AFTER


def pair_in(data: Data, prefix: str, now: datetime) -> Pair | None:
    """None unless it is whole and has not expired."""
    with contextlib.suppress(KeyError, ValueError, TypeError, UnsupportedAlgorithm, x509.ExtensionNotFound):
        chain, key = data[f"{prefix}.crt"], data[f"{prefix}.key"]
        leaf, authority = x509.load_pem_x509_certificates(chain)
        names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        matches = serialization.load_pem_private_key(key, None).public_key() == leaf.public_key()
        if matches and now < leaf.not_valid_after_utc:
            hosts, made = frozenset(str(each.value) for each in names), leaf.not_valid_before_utc + _BACKDATED
            trusted = authority.public_bytes(_PEM)
            return Pair(chain, key, trusted, hosts, leaf.serial_number, made, leaf.not_valid_after_utc)
    return None


def to_serve(stored: Data, served: Pair | None, now: datetime) -> Pair | None:
    """The Secret's pair, unless it is older than ours: the server no longer trusts that."""
    pair = pair_in(stored, "tls", now)
    return None if pair and served and pair.serial < served.serial and now < served.expires else pair


def next_step(
    stored: Data, served: Pair | None, host: str, lifetime: float, now: datetime, has_settled: bool
) -> Data | None:
    """What the Secret should hold next, or None for no change. `served` is this replica's own pair."""
    current, following = to_serve(stored, served, now), pair_in(stored, "next", now)
    # Replicas of two releases may have different hosts, and must not undo each other.
    hosts = frozenset({host}).union(*(each.hosts for each in (current or served, following) if each))

    def rotating(old: Pair | None) -> Data:
        new = _issue(
            hosts, 1 + max((each.serial for each in (old, served) if each), default=0), now, lifetime
        )
        if old is None:
            return new.as_data("tls") | {BUNDLE: new.authority}
        return old.as_data("tls") | new.as_data("next") | {BUNDLE: old.authority + new.authority}

    if current is None:
        # A Secret that was deleted, spoilt or restored is a rotation too, from what is being served.
        return rotating(served if served and now < served.expires else None)
    if following and host in following.hosts:
        both = current.authority + following.authority
        if stored.get(BUNDLE) != both:
            return {**stored, BUNDLE: both}
        return following.as_data("tls") | {BUNDLE: both} if has_settled else None
    if current.authority not in stored.get(BUNDLE, b""):
        return current.as_data("tls") | {BUNDLE: current.authority}
    if stored[BUNDLE] != current.authority:
        return current.as_data("tls") | {BUNDLE: current.authority} if has_settled else None
    return rotating(current) if host not in current.hosts or current.is_due(now, lifetime) else None


def _issue(hosts: frozenset[str], serial: int, now: datetime, lifetime: float) -> Pair:
    authority_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer = _name(f"volumectl webhooks {x509.random_serial_number():x}"[:40])
    authority_id = x509.SubjectKeyIdentifier.from_public_key(authority_key.public_key())

    start, end = (each.replace(tzinfo=None) for each in (now - _BACKDATED, now + timedelta(seconds=lifetime)))

    def signed(subject: x509.Name, of: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> bytes:
        number = x509.random_serial_number() if subject is issuer else serial
        builder = x509.CertificateBuilder(issuer, subject, of.public_key(), number, start, end)
        for each in extensions:
            builder = builder.add_extension(each, critical=isinstance(each, x509.BasicConstraints))
        return builder.sign(authority_key, hashes.SHA256()).public_bytes(_PEM)

    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    authority = signed(
        issuer, authority_key, x509.BasicConstraints(True, 0), authority_id, signs_certificates
    )
    leaf = signed(
        _name("webhooks"),
        key,
        x509.SubjectAlternativeName([_alternative(each) for each in sorted(hosts)]),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(authority_id),
    )
    secret = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Pair(leaf + authority, secret, authority, hosts, serial, now, now + timedelta(seconds=lifetime))


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _alternative(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
