"""Admission and conversion webhooks, and their certificates. A `Manager` declares and serves them."""

from volumectl.webhooks._request import AdmissionRequest, Denied, User

__all__ = ["AdmissionRequest", "Denied", "User"]
