"""What this package offers the layers above it, beyond its public names. It is no promise to users."""

from volumectl.runtime._command import Parser, add_switch, apply_flags, run_until_signalled
from volumectl.runtime._controller_run import ControllerStatistics
from volumectl.runtime._logging import configure_logging
from volumectl.runtime._manifests import to_yaml
from volumectl.runtime._settings import instance_name, require_name, select_controllers

__all__ = [
    "ControllerStatistics",
    "Parser",
    "add_switch",
    "apply_flags",
    "configure_logging",
    "instance_name",
    "require_name",
    "run_until_signalled",
    "select_controllers",
    "to_yaml",
]
