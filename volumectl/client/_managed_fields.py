"""Where an apply would not do what it was asked, and what the server's record of owners says to do.

The record is a tree for each writer: `f:NAME` is a field, `k:{"type":"Ready"}` an item of a keyed list,
`.` the node itself, and an empty node a value that is owned whole.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from volumectl.api.internal import ABSENT, Path, codec, dotted
from volumectl.client._bodies import Body, step

Tree = dict[str, Any]
# A field manager, and then its former names.
Writer = Sequence[str]


def entries_of(content: Body) -> list[Body]:
    return content["metadata"].get("managedFields") or []


def is_by(writer: Writer, operation: str, subresource: str = "") -> Callable[[Body], bool]:
    return lambda entry: (
        entry.get("manager") in writer
        and (entry.get("operation"), entry.get("subresource", "")) == (operation, subresource)
    )


def union(trees: Iterable[Tree]) -> Tree:
    def add(tree: Tree, more: Tree) -> None:
        for name, below in more.items():
            add(tree.setdefault(name, {}), below)

    whole: Tree = {}
    for each in trees:
        add(whole, each)
    return whole


def fields_of(entry: Body) -> Tree:
    return entry.get("fieldsV1") or {}


def owned(content: Body, by: Callable[[Body], bool]) -> Tree:
    trees = [fields_of(entry) for entry in entries_of(content) if by(entry)]
    return trees[0] if len(trees) == 1 else union(trees)


def taking_over(
    content: Body, writer: Writer, subresource: str, part_of: Callable[[Body], Tree]
) -> list[Body]:
    """The record with those top-level fields of each entry moved to the writer, as if it had applied them."""
    is_ours, taken, record = is_by(writer, "Apply", subresource), [], []
    for entry in entries_of(content):
        taken.append(part := fields_of(entry) if is_ours(entry) else part_of(entry))
        if rest := {name: below for name, below in fields_of(entry).items() if name not in part}:
            record.append({**entry, "fieldsV1": rest})
    ours = {"manager": writer[0], "operation": "Apply", "subresource": subresource, "fieldsV1": union(taken)}
    return [*record, {**ours, "apiVersion": content["apiVersion"], "fieldsType": "FieldsV1"}]


def keyed(tree: Tree) -> list[tuple[Body, Tree]]:
    return [(codec.decode(name[2:]), below) for name, below in tree.items() if name.startswith("k:")]


def has_key(item: Any, key: Body) -> bool:
    # A part of a key that an item lacks is one that the server defaults, such as a port's protocol.
    return isinstance(item, dict) and all(item.get(name, value) == value for name, value in key.items())


def handed_to_apply(applied: Body, manager: str) -> list[Body] | None:
    """The record without this manager's second hold on what it applied, if it has one.

    The server counts a manager's creates and patches as another writer's. A field that both set would
    outlive the apply that drops it.
    """

    def without(tree: Tree, taken: Tree) -> Tree:
        rest = {name: without(below, taken[name]) if name in taken else below for name, below in tree.items()}
        return {name: below for name, below in rest.items() if below or name not in taken}

    ours, record = owned(applied, is_by([manager], "Apply")), []
    for entry in entries_of(applied):
        if not is_by([manager], "Update")(entry):
            record.append(entry)
        elif rest := without(fields_of(entry), ours):
            record.append({**entry, "fieldsV1": rest})
    return None if record == entries_of(applied) else record


def emptying_steps(
    body: Body, live: Body, refused: Collection[str], writer: Writer, subresource: str
) -> list[Body]:
    """Patch steps that empty the `refused` fields as `body` asks.

    An apply that takes the last key out of a map leaves null there, which the schema then refuses.
    """
    is_ours = is_by(writer, "Apply", subresource)
    fields = {_without_indexes(each) for each in refused}

    def walk(wanted: Any, held: Any, theirs: Tree, anyones: Tree, path: Path) -> Iterator[Body]:
        if isinstance(wanted, dict) and isinstance(held, dict):
            if _without_indexes(dotted(path)) in fields and theirs.keys() <= {"."}:
                yield step("add", path, wanted)
                return
            for name in wanted.keys() & held.keys():
                trees = theirs.get(f"f:{name}", {}), anyones.get(f"f:{name}", {})
                yield from walk(wanted[name], held[name], *trees, (*path, name))
        elif isinstance(wanted, list) and isinstance(held, list):
            for key, below in keyed(anyones):
                item = next((each for each in wanted if has_key(each, key)), None)
                others = next((tree for each, tree in keyed(theirs) if each == key), {})
                for index in (index for index, each in enumerate(held) if has_key(each, key)):
                    yield from walk(item, held[index], others, below, (*path, index))

    return list(walk(body, live, owned(live, lambda entry: not is_ours(entry)), owned(live, bool), ()))


def _without_indexes(field: str) -> str:
    return re.sub(r"\[\d+]", "", field)


def own_status(
    status: Body, held: Body, live: Body, writer: Writer, read_items: Mapping[str, list[Any]] | None
) -> Body:
    """`status`, less what it merely carries over from `held` and is another writer's.

    What it carries over and is ours takes its `live` value. `read_items` has the items of each list that
    are carried over. None means the whole status was read, and all that is unchanged in it is.
    """

    def own(sent: Body, was: Body, now: Body, ours: Tree, anyones: Tree) -> Body:
        kept: Body = {}
        for name, value in sent.items():
            before, current = was.get(name, ABSENT), now.get(name, ABSENT)
            mine, owners = ours.get(f"f:{name}"), anyones.get(f"f:{name}", {})
            carried = (before or []) if read_items is None else read_items.get(name)
            if isinstance(value, list) and carried and (keyed(owners) or name == "conditions"):
                kept[name] = _own_items(value, carried, before or [], current or [], mine or {}, owners)
            elif read_items is not None:
                kept[name] = value
            elif isinstance(value, dict) and isinstance(before, dict) and owners:
                if (inner := own(value, before, current or {}, mine or {}, owners)) or value != before:
                    kept[name] = inner
            elif value != before:
                kept[name] = value
            elif mine is not None and current is not ABSENT:
                kept[name] = current
        return kept

    ours, anyones = owned(live, is_by(writer, "Apply", "status")), owned(live, bool)
    return own(status, held, live.get("status") or {}, ours.get("f:status", {}), anyones.get("f:status", {}))


def _own_items(
    sent: list[Any], carried: list[Any], held: list[Any], live: list[Any], ours: Tree, anyones: Tree
) -> list[Any]:
    keys = keyed(anyones)
    names = sorted(keys[0][0]) if keys else ["type"]

    def key_of(item: Body) -> tuple[Any, ...]:
        return tuple(item.get(name) for name in names)

    current, mine = {key_of(item): item for item in live}, {key_of(key) for key, _ in keyed(ours)}
    kept = []
    for item in sent:
        if item not in carried:
            kept.append(item)
        elif key_of(item) in current and (not keys or key_of(item) in mine):
            kept.append(current[key_of(item)])
    # A list with no keys is replaced whole, so it must bring along what others have added.
    known = {key_of(item) for item in [*sent, *held]}
    return kept if keys else kept + [item for key, item in current.items() if key not in known]
