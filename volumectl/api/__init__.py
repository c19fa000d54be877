"""Objects, metadata, selectors, quantities, conditions and CRD schemas. Nothing here does I/O."""

from volumectl.api._codec import from_json
from volumectl.api._conditions import Condition, find_condition, with_condition, without_condition
from volumectl.api._crd import Column, CustomResource, Scale
from volumectl.api._errors import DecodeError, Error, NotKept, NotOwned
from volumectl.api._model import Model
from volumectl.api._object import Key, Object, ObjectMeta, OwnerReference, Unstructured
from volumectl.api._ownership import controller_of, is_controlled_by, owner_reference
from volumectl.api._quantity import Quantity, format_quantity, parse_quantity
from volumectl.api._schema import ListKeys, Rule
from volumectl.api._selectors import (
    LabelSelector,
    LabelSelectorRequirement,
    Selector,
    is_label_key,
    is_label_value,
)
from volumectl.api._versions import merge_crds
from volumectl.api._writing import to_json

__all__ = [
    "Column",
    "Condition",
    "CustomResource",
    "DecodeError",
    "Error",
    "Key",
    "LabelSelector",
    "LabelSelectorRequirement",
    "ListKeys",
    "Model",
    "NotKept",
    "NotOwned",
    "Object",
    "ObjectMeta",
    "OwnerReference",
    "Quantity",
    "Rule",
    "Scale",
    "Selector",
    "Unstructured",
    "controller_of",
    "find_condition",
    "format_quantity",
    "from_json",
    "is_controlled_by",
    "is_label_key",
    "is_label_value",
    "merge_crds",
    "owner_reference",
    "parse_quantity",
    "to_json",
    "with_condition",
    "without_condition",
]
