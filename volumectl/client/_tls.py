"""TLS contexts, and the true cause when OpenSSL refuses something. Nothing here lowers its security level."""

import contextlib
import os
import re
import ssl
import tempfile

from volumectl.client._errors import ConfigError

_MISMATCH = "the client key does not belong to the client certificate"
_PAIR_PROBLEMS = {
    "KEY_VALUES_MISMATCH": _MISMATCH,
    "KEY_TYPE_MISMATCH": _MISMATCH,
    "NO_CERTIFICATE_ASSIGNED": _MISMATCH,
    "EE_KEY_TOO_SMALL": "the client key is too small for OpenSSL: issue one of 2048 bits or more",
    "CA_KEY_TOO_SMALL": "a key in the client certificate's chain is too small for OpenSSL",
    "CA_MD_TOO_WEAK": "the client certificate's signature is too weak for OpenSSL: it needs SHA-256",
}
# X509_V_ERR_INVALID_PURPOSE. Go ignores nsCertType, so kubectl may accept the same server.
_INVALID_PURPOSE = 26


def new_context(authority: bytes, *, verify: bool = True, what: str = "the cluster's") -> ssl.SSLContext:
    """A context that trusts `authority`, or without one the system's authorities. This blocks."""
    # Not create_default_context: from Python 3.13 that refuses cluster CAs that kubectl accepts.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif not authority:
        context.load_default_certs()
    else:
        # Like Go, skip the blocks of a bundle that are no certificates.
        for block in re.split("(?=-----BEGIN )", authority.decode("ascii", "ignore")):
            with contextlib.suppress(ssl.SSLError, ValueError):
                context.load_verify_locations(cadata=block)
        if not context.cert_store_stats()["x509"]:
            raise ConfigError(f"{what} certificate authority is not a PEM certificate")
    return context


def load_pair(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    """Have a context present a client certificate. This blocks."""

    def password() -> str:
        raise ConfigError("the client key is encrypted: store it without a passphrase")

    # ssl reads keys only from a path. A memory file keeps the key off the disk, which may be read-only.
    in_memory = hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd")
    with open(os.memfd_create("key"), "wb") if in_memory else tempfile.NamedTemporaryFile() as file:
        file.write(certificate + b"\n" + key)
        file.flush()
        try:
            context.load_cert_chain(
                f"/proc/self/fd/{file.fileno()}" if in_memory else file.name, password=password
            )
        except ssl.SSLError as error:
            raise ConfigError(_pair_problem(error, certificate)) from None


def check_pair(certificate: bytes, key: bytes) -> None:
    load_pair(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), certificate, key)


def _pair_problem(error: ssl.SSLError, certificate: bytes) -> str:
    if error.reason in _PAIR_PROBLEMS:
        return _PAIR_PROBLEMS[error.reason]
    if error.reason and error.reason != "PEM_LIB":
        return f"OpenSSL refuses the client certificate or its key: {_in_words(error.reason)}"
    # OpenSSL does not say which of the two it could not read.
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(
            cadata=certificate.decode("ascii", "ignore")
        )
    except (ssl.SSLError, ValueError):
        return "the client certificate is not a PEM certificate"
    return "the client key is not a PEM private key"


def tls_cause(error: BaseException | None) -> str:
    """What TLS refused, if that is behind a failed connection, or else nothing."""
    while error and not (isinstance(error, ssl.SSLError) and getattr(error, "reason", None)):
        error = error.__cause__
    if not isinstance(error, ssl.SSLError):
        return ""
    if isinstance(error, ssl.SSLCertVerificationError):
        hint = " (see its extendedKeyUsage, keyUsage and nsCertType)" * (
            error.verify_code == _INVALID_PURPOSE
        )
        return f"TLS: the server's certificate is refused: {error.verify_message}{hint}"
    if alert := error.reason.partition("_ALERT_")[2]:
        return f"TLS: the server refused the connection: {_in_words(alert)}"
    return f"TLS: {_in_words(error.reason)}"


def _in_words(reason: str) -> str:
    return reason.lower().replace("_", " ")
