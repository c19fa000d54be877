"""The meta manager: labels and annotations from pod to claim to volume."""

from volumectl.controllers.meta_manager._setup import setup
from volumectl.controllers.meta_manager._source import LabelSource
from volumectl.controllers.meta_manager._sync import Change, FakeSyncer, Syncer

__all__ = ["Change", "FakeSyncer", "LabelSource", "Syncer", "setup"]
