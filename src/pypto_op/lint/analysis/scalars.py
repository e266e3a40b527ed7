"""Arithmetic on constants and symbolic scalars."""

import operator
from collections.abc import Callable, Hashable
from typing import Any

from pypto_op.lint.analysis.values import STATIC, UNKNOWN, Axis, Const, Items, Static, Symbol, Value, integer

MAX_ITEMS = 256
_MAX_NUMBER = 1 << 128
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor")
_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {"min": min, "max": max} | {
    name: getattr(operator, f"__{name}__") for name in _ARITHMETIC + _COMPARISONS
}


def fresh_symbol(atom: Hashable) -> Symbol:
    return Symbol(frozenset([atom]), {atom: 1})


def combine(operation: str, left: Value, right: Value) -> Value:
    """`left <operation> right`, named as in the operator module, for anything but tensors."""
    if type(left) is Const and type(right) is Const:
        return _fold(operation, left, right)
    if type(left) is Items or type(right) is Items:
        return _combine_items(operation, left, right)
    if type(left) is Symbol or type(right) is Symbol:
        result = _combine_symbols(operation, left, right)
        may_cancel = operation == "sub" and isinstance(left, Symbol) and isinstance(right, Symbol)
        return UNKNOWN if may_cancel and not _stays_symbolic(result, left, right) else result
    return STATIC if isinstance(left, Const | Static) and isinstance(right, Const | Static) else UNKNOWN


def slice_length(start: Value, stop: Value) -> Value:
    """`stop - start` after PyPTO has simplified it. It is a Symbol only if the symbols certainly do not cancel."""
    if not isinstance(start, Symbol) and not isinstance(stop, Symbol):
        difference = combine("sub", stop, start)
        return difference if isinstance(difference, Const) else STATIC
    symbol = _combine_symbols("sub", stop, start)
    if _stays_symbolic(symbol, stop, start):
        return symbol
    is_known = symbol.terms is not None and symbol.constant is not None and None not in symbol.terms.values()
    return Const(symbol.constant) if is_known else STATIC


def _stays_symbolic(difference: Symbol, left: Value, right: Value) -> bool:
    shared = (_form(left)[0] or {}).keys() & (_form(right)[0] or {}).keys()
    terms = (difference.terms or {}).items()
    return any(coefficient or (coefficient is None and term not in shared) for term, coefficient in terms)


def _fold(operation: str, left: Const, right: Const) -> Value:
    numbers = isinstance(left.value, int | float) and isinstance(right.value, int | float)
    if operation not in _OPERATIONS or not (numbers or operation in _COMPARISONS):
        return STATIC
    if operation in ("pow", "lshift") and abs(right.value) > 128:
        return STATIC
    try:
        value = _OPERATIONS[operation](left.value, right.value)
    except (ArithmeticError, TypeError, ValueError):
        return STATIC
    if isinstance(value, int) and abs(value) > _MAX_NUMBER:
        return STATIC
    size_of = left.size_of or right.size_of
    return Const(value, size_of, left.rounded_up or (size_of is not None and operation == "add"))


def _combine_items(operation: str, left: Value, right: Value) -> Value:
    if operation == "add" and isinstance(left, Items):
        rest = right if isinstance(right, Items) and left.complete else Items([], False)
        if len(left.known) + len(rest.known) <= MAX_ITEMS:
            return Items(left.known + rest.known, left.complete and rest.complete, left.kind)
    if operation == "mul":
        items, count = (left, integer(right)) if isinstance(left, Items) else (right, integer(left))
        if (
            isinstance(items, Items)
            and items.complete
            and count is not None
            and abs(count) * (len(items.known) or 1) <= MAX_ITEMS
        ):
            return Items(items.known * count, True, items.kind)
    return UNKNOWN


def _form(value: Value) -> tuple[dict[Hashable, int | None] | None, int | None]:
    if type(value) is Symbol:
        return value.terms, value.constant
    return ({}, integer(value)) if isinstance(value, Const | Static) else (None, None)


def _combine_symbols(operation: str, left: Value, right: Value) -> Symbol:
    symbols = [value for value in (left, right) if isinstance(value, Symbol)]
    atoms = symbols[0].atoms | symbols[-1].atoms
    if operation == "mul" and len(symbols) == 1:
        return _scaled(symbols[0], integer(right if left is symbols[0] else left))
    (left_terms, left_constant), (right_terms, right_constant) = _form(left), _form(right)
    if operation in ("floordiv", "truediv") and integer(right) == 1:
        return Symbol(atoms, left_terms, left_constant)
    if left_terms is None or right_terms is None:
        return Symbol(atoms)
    if operation in ("add", "sub"):
        sign, terms = 1 if operation == "add" else -1, dict(left_terms)
        for term, coefficient in right_terms.items():
            terms[term] = _plus(terms.get(term, 0), sign, coefficient)
        return Symbol(atoms, terms, _plus(left_constant, sign, right_constant))
    # Not linear, so a term of its own. Terms that may be equal get one name and no coefficient.
    result = Symbol(atoms, {("product" if operation == "mul" else operation, atoms): None})
    if operation in ("floordiv", "truediv") and not isinstance(right, Symbol):
        result.drops_remainder = left_constant == 0 and all(isinstance(term, Axis) for term in left_terms)
    return result


def _scaled(symbol: Symbol, factor: int | None) -> Symbol:
    if symbol.terms is None:
        return Symbol(symbol.atoms)
    terms = {term: _times(coefficient, factor) for term, coefficient in symbol.terms.items()}
    return Symbol(symbol.atoms, terms, _times(symbol.constant, factor))


def _plus(left: int | None, sign: int, right: int | None) -> int | None:
    return None if left is None or right is None else left + sign * right


def _times(left: int | None, right: int | None) -> int | None:
    if left == 0 or right == 0:
        return 0
    return None if left is None or right is None or abs(left) > _MAX_NUMBER else left * right
