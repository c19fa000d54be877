"""The condition that claims and pools share."""

from volumectl import Condition, with_condition, without_condition

CLASS_MISSING = "StorageClassMissing"


def class_missing(name: str | None) -> str:
    return f"There is no StorageClass {name}, so claims bind to its volumes before their pods are placed."


def with_class_condition(
    conditions: list[Condition], name: str | None, lacks_class: bool | None, generation: int | None
) -> list[Condition]:
    """It is there only while the class is missing, and is left as it is while that is not known."""
    if lacks_class is None:
        return conditions
    if not lacks_class:
        return without_condition(conditions, CLASS_MISSING)
    return with_condition(
        conditions,
        CLASS_MISSING,
        True,
        reason="NotFound",
        message=class_missing(name),
        observed_generation=generation,
    )
