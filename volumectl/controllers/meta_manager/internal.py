"""What `volumectl volumes --orphaned` must know of the keys that the meta manager leaves on a volume."""

from volumectl.controllers.meta_manager._keys import CLAIM_NAMESPACE, POD_NAME, is_reserved

__all__ = ["CLAIM_NAMESPACE", "POD_NAME", "is_reserved"]
