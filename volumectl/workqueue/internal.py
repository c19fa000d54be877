"""What this package offers the layers above it, beyond its public names. It is no promise to users."""

from volumectl.workqueue._queue import ControllerQueue, QueueStatistics

__all__ = ["ControllerQueue", "QueueStatistics"]
