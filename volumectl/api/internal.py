"""What this package offers the layers above it, beyond its public names. It is no promise to users."""

from volumectl.api import _codec as codec
from volumectl.api import _wire as wire
from volumectl.api._crd import definition_of
from volumectl.api._fields import Fields, FieldSelector
from volumectl.api._known_fields import has_field
from volumectl.api._layout import part_at
from volumectl.api._object import MetadataOnly, metadata_of, resource_of
from volumectl.api._official_schema import FREE_FORM, Schema, official_schema
from volumectl.api._origin import ABSENT, Document, Path, document_of, value_at, was_read
from volumectl.api._ownership import reference_to
from volumectl.api._protobuf import NeedsJson, has_protobuf, protobuf_format, status_as_json
from volumectl.api._quantity import QUANTITY_LIMITS
from volumectl.api._reading import convert
from volumectl.api._resource import Resource, describe_official
from volumectl.api._selectors import Labels, label_filter, requirements_of
from volumectl.api._writing import Destination, dotted, plain

__all__ = [
    "ABSENT",
    "FREE_FORM",
    "QUANTITY_LIMITS",
    "Destination",
    "Document",
    "FieldSelector",
    "Fields",
    "Labels",
    "MetadataOnly",
    "NeedsJson",
    "Path",
    "Resource",
    "Schema",
    "codec",
    "convert",
    "definition_of",
    "describe_official",
    "document_of",
    "dotted",
    "has_field",
    "has_protobuf",
    "label_filter",
    "metadata_of",
    "official_schema",
    "part_at",
    "plain",
    "protobuf_format",
    "reference_to",
    "requirements_of",
    "resource_of",
    "status_as_json",
    "value_at",
    "was_read",
    "wire",
]
