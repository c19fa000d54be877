"""`Model`, the base of every typed part of an object.

A write must tell a field that holds its default from one that was never set. So a model notes, beside its
fields, which of them were set, and where it was read from. Every way to copy one keeps those notes, but
for msgspec's own functions, which call no hook: what they make has no `ORIGIN`, and a write knows that.
"""

import copy
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

import msgspec

from volumectl.api._origin import ORIGIN, detached

GIVEN = "_given"


class ModelMeta(msgspec.StructMeta):
    """Makes fields keyword-only, and notes which ones a constructor was given."""

    def __new__(mcs, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **options: Any) -> Any:
        namespace["_rules"] = tuple(options.pop("rules", ()))
        return super().__new__(mcs, name, bases, namespace, **{"kw_only": True, **options})

    if not TYPE_CHECKING:

        def __call__(cls, *args, **fields):
            model = super().__call__(*args, **fields)
            model.__dict__[ORIGIN] = None
            _note_given(model, *cls.__struct_fields__[: len(args)], *fields)
            return model


@dataclass_transform(kw_only_default=True, field_specifiers=(msgspec.field,))
class Model(msgspec.Struct, metaclass=ModelMeta, rename="camel", dict=True, repr_omit_defaults=True):
    """A part of an object, such as its spec. Declare only the fields that you need, in snake_case.

    A write sends each field that you set, even to `0`, `False` or `[]`, and each that was there when the
    model was read, declared or not. The class keyword `rules` takes `Rule`s for a custom resource's schema.
    """

    # True where the server is known to treat "", [] and {} as it does a missing field.
    __empty_is_absent__: ClassVar[bool] = False
    # Fields that describe one stored object, and must not travel with a model that was read.
    __left_behind__: ClassVar[tuple[str, ...]] = ()

    if not TYPE_CHECKING:

        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            _note_given(self, name)

        def __copy__(self):
            return _with_notes(super().__copy__(), self.__dict__)

        def __deepcopy__(self, memo):
            twin = memo[id(self)] = self.__copy__()
            for name in self.__struct_fields__:
                msgspec.structs.force_setattr(twin, name, copy.deepcopy(getattr(self, name), memo))
            return _with_notes(twin, copy.deepcopy(self.__dict__, memo))

        def __replace__(self, **changes):
            kept = {name: note for name, note in self.__dict__.items() if name in (ORIGIN, GIVEN)}
            twin = _with_notes(msgspec.structs.replace(self, **changes), kept)
            _note_given(twin, *changes)
            return twin

        def __reduce__(self):
            notes = {name: detached(note) if name == ORIGIN else note for name, note in vars(self).items()}
            return _unpickled, (type(self), msgspec.structs.asdict(self), notes)


def _note_given(model: Model, *names: str) -> None:
    notes = model.__dict__
    notes[GIVEN] = notes[GIVEN].union(names) if GIVEN in notes else frozenset(names)


def _with_notes(model: Model, notes: dict[str, Any]) -> Model:
    model.__dict__.update(notes)
    return model


def _unpickled(kind: type[Model], fields: dict[str, Any], notes: dict[str, Any]) -> Model:
    model = kind(**fields)
    model.__dict__.clear()
    return _with_notes(model, notes)
