"""What this package offers the layers above it, beyond its public names. It is no promise to users."""

from volumectl.informers._cache import Cache
from volumectl.informers._entry import Transform
from volumectl.informers._reflector import Reflector
from volumectl.informers._registry import CacheStatistics
from volumectl.informers._view import View

__all__ = ["Cache", "CacheStatistics", "Reflector", "Transform", "View"]
