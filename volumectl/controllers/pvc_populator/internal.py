"""What `volumectl volumes` shares with the populator, so that both judge a claim alike."""

from volumectl.controllers.pvc_populator._claims import resize_failure
from volumectl.controllers.pvc_populator._statefulsets import StatefulSet, StatefulSetSpec, split, stems_of

__all__ = ["StatefulSet", "StatefulSetSpec", "resize_failure", "split", "stems_of"]
