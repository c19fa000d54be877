"""Plumbing for every layer. It knows nothing of Kubernetes."""
