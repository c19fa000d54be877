"""The cluster and the credentials of a `kubernetes.client.Configuration`. All of this blocks."""

import base64
from dataclasses import dataclass
from typing import Any

from volumectl.client._errors import ConfigError, CredentialError
from volumectl.client._kubeconfig import Cluster, User


@dataclass(frozen=True, slots=True, repr=False)
class Borrowed:
    configuration: Any

    def cluster(self) -> Cluster:
        from kubernetes.client import Configuration, rest

        given = self.configuration
        if not isinstance(given, Configuration):
            raise TypeError(f"this takes a kubernetes.client.Configuration, not a {type(given).__name__}")
        if given.host in ("", None, "http://localhost"):
            raise ConfigError("the Configuration has no host: load a kubeconfig into it first")
        for name in ("proxy_headers", "proxy_ssl_context"):
            if getattr(given, name):
                raise ConfigError(f"a Configuration's {name} is not supported")
        expected: object = given.assert_hostname
        if expected is False and given.verify_ssl:
            raise ConfigError("a Configuration's assert_hostname=False is not supported: set tls_server_name")
        data = given.ca_cert_data or b""
        cluster = Cluster(
            server=given.host,
            insecure_skip_tls_verify=not given.verify_ssl,
            tls_server_name=given.tls_server_name or (expected if isinstance(expected, str) else ""),
        )
        if given.verify_ssl:
            cluster.certificate_authority = str(given.ssl_ca_cert or "")
            cluster.certificate_authority_data = base64.b64encode(
                data.encode() if isinstance(data, str) else data
            ).decode()
        if given.proxy and not rest.should_bypass_proxies(given.host, given.no_proxy or ""):
            cluster.proxy_url = given.proxy
        return cluster

    def user(self) -> User:
        """As it is now. This calls its `refresh_api_key_hook`, which may also replace the certificate."""
        given = self.configuration
        try:
            header = given.get_api_key_with_prefix("BearerToken", alias="authorization") or ""
        except Exception as error:
            # Its text may quote a token.
            raise CredentialError(f"the Configuration's refresh hook raised {type(error).__name__}") from None
        # As in urllib3, the key may be in the certificate's file.
        certificate = str(given.cert_file or "")
        user = User(client_certificate=certificate, client_key=str(given.key_file or certificate))
        scheme, _, value = header.strip().partition(" ")
        if scheme.lower() == "bearer":
            user.token = value
        elif header:
            raise ConfigError(
                'the Configuration\'s api_key is no bearer token: set its api_key_prefix to "Bearer"'
            )
        return user
