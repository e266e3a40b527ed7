"""Lists, tuples, dicts and objects.

A container belongs to the region in which it was made. A change from another region, such as a branch, may or may not
happen, so the container then keeps only what holds either way.
"""

from pypto_op.lint.analysis.events import Lookup
from pypto_op.lint.analysis.machine import Machine
from pypto_op.lint.analysis.merging import join, join_all
from pypto_op.lint.analysis.scalars import MAX_ITEMS
from pypto_op.lint.analysis.values import (
    NONE,
    STATIC,
    UNKNOWN,
    Arguments,
    Const,
    Instance,
    Items,
    Node,
    Slice,
    Static,
    Symbol,
    Table,
    Value,
    integer,
    is_none,
)


def as_items(value: Value) -> Items | None:
    """What iterating over `value` yields."""
    if isinstance(value, Items):
        value.opened = True
        return value
    if isinstance(value, Table) and value.complete:
        return Items([Const(key) for key in value.entries])
    if isinstance(value, Instance) and value.of and value.of.is_named_tuple:
        return Items([value.attributes.entries.get(field, UNKNOWN) for field in value.of.fields])
    return None


def get_item(m: Machine, container: Value, key: Value, node: Node) -> Value:
    if isinstance(key, Symbol) or (isinstance(key, Slice) and Symbol in (type(key.start), type(key.stop))):
        m.emit(Lookup(node, m.where))
    if isinstance(container, Table):
        return _entry(m, container, key, UNKNOWN)
    items = as_items(container)
    if items is None:
        return UNKNOWN
    if isinstance(key, Slice):
        return _sliced(m, items, key)
    position = integer(key)
    if position is None:
        return join_all(m.run, items.known) if items.complete and isinstance(key, Static) else m.unseen(*items.known)
    lowest = -len(items.known) if items.complete else 0
    return items.known[position] if lowest <= position < len(items.known) else UNKNOWN


def set_item(m: Machine, container: Value, key: Value, value: Value) -> None:
    position = integer(key)
    if isinstance(container, Table) and isinstance(key, Const):
        set_entry(m, container, key.value, value)
    elif (
        isinstance(container, Items)
        and container.complete
        and position is not None
        and -len(container.known) <= position < len(container.known)
    ):
        is_sure = container.region == m.where.region
        container.known[position] = value if is_sure else join(m.run, container.known[position], value)
    else:
        m.unseen(container, value)


def set_entry(m: Machine, table: Table, key: object, value: Value) -> None:
    if table.region != m.where.region:
        value = join(m.run, table.entries.get(key, UNKNOWN), value)
        table.complete &= key in table.entries
    table.entries[key] = value


def extend(m: Machine, items: Items, more: Value) -> None:
    is_sure = items.complete and items.region == m.where.region and len(items.known) < MAX_ITEMS
    if is_sure and isinstance(more, Items):
        items.known, items.complete = items.known + more.known, more.complete
    else:
        items.complete = False
        m.unseen(*more.known if isinstance(more, Items) else [more])


def call_method(m: Machine, container: Items | Table, name: str, arguments: Arguments) -> Value:
    given = arguments.positional
    if isinstance(container, Items):
        if name in ("append", "extend") and len(given) == 1:
            extend(m, container, Items(given) if name == "append" else given[0])
            return NONE
        if name == "copy":
            return Items(list(container.known), container.complete, region=m.where.region)
    elif name == "get" and given:
        return _entry(m, container, given[0], given[1] if len(given) > 1 else NONE)
    elif name in ("keys", "values", "items") and container.complete:
        keys: list[Value] = [Const(key) for key in container.entries]
        values = list(container.entries.values())
        pairs: list[Value] = [Items(list(pair), kind="tuple") for pair in zip(keys, values, strict=True)]
        return Items({"keys": keys, "values": values, "items": pairs}[name], kind="iterator")
    return m.unseen(container, *arguments.values)


def _entry(m: Machine, table: Table, key: Value, default: Value) -> Value:
    if isinstance(key, Const):
        return table.entries.get(key.value, default if table.complete else UNKNOWN)
    return m.unseen(*table.entries.values(), default)


def _sliced(m: Machine, items: Items, key: Slice) -> Value:
    parts = (key.start, key.stop, key.step)
    start, stop, step = (integer(part) for part in parts)
    if any(integer(part) is None and not is_none(part) for part in parts) or step == 0:
        return m.unseen(*items.known)
    if items.complete:
        return Items(items.known[start:stop:step], True, items.kind, m.where.region)
    if step is None and (start or 0) >= 0 and stop is not None and 0 <= stop <= len(items.known):
        return Items(items.known[start:stop], True, items.kind, m.where.region)
    return m.unseen(*items.known)


def contains(container: Value, item: Value) -> Value:
    """`item in container`."""
    items = as_items(container)
    if items and items.complete and isinstance(item, Const):
        options = [option.value for option in items.known if isinstance(option, Const)]
        if len(options) == len(items.known):
            return Const(item.value in options)
    return STATIC
