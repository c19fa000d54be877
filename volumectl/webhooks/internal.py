"""What this package offers the layers above it, beyond its public names. It is no promise to users."""

from volumectl.webhooks._admission import Hook
from volumectl.webhooks._conversion import Converters
from volumectl.webhooks._installation import PORT, Installation, Secret
from volumectl.webhooks._serving import CallStatistics, Serving

__all__ = ["PORT", "CallStatistics", "Converters", "Hook", "Installation", "Secret", "Serving"]
