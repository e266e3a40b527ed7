"""Pairing the leaves of nested results."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import torch


class StructureMismatch(AssertionError):
    """Two results differ in their nesting, length or keys."""


def tensor_leaf_pairs(actual: Any, expected: Any, path: str = "output") -> list[tuple[str, Any, Any]]:
    """(path, actual, expected) for every leaf. Tuples and lists count as alike, and None must meet None."""
    ours, theirs = _children(actual), _children(expected)
    if _outline(actual) != _outline(expected):
        raise StructureMismatch(f"{path} is {_outline(actual)}, but the golden gives {_outline(expected)}")
    if ours is None or theirs is None:
        return [] if expected is None else [(path, actual, expected)]
    return [pair for key in theirs for pair in tensor_leaf_pairs(ours[key], theirs[key], path + key)]


def leaves(value: Any, path: str = "output") -> dict[str, Any]:
    return {name: leaf for name, leaf, _ in tensor_leaf_pairs(value, value, path)}


def positional_outputs(returned: Any, count: int) -> dict[str, Any]:
    """By path, to pair with `count` declared outputs. A None or a list is one output, if that gives the count."""
    found = leaves(returned)
    if isinstance(returned, tuple | list) and len(returned) == count != len(found):
        return {f"output[{index}]": item for index, item in enumerate(returned)}
    return found


def tensors(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves(value).values() if isinstance(leaf, torch.Tensor)]


def flatten(result: Any, found: list[torch.Tensor]) -> str:
    """Collect the tensors of a result, and return its source with {} in place of each."""
    if isinstance(result, torch.Tensor):
        found.append(result)
        return "{}"
    if isinstance(result, dict):
        keys = [json.dumps(key, ensure_ascii=False).replace("{", "{{").replace("}", "}}") for key in result]
        items = [f"{key}: {flatten(value, found)}" for key, value in zip(keys, result.values(), strict=True)]
        return "{{" + ", ".join(items) + "}}"
    if isinstance(result, tuple | list):
        parts = ", ".join(flatten(item, found) for item in result)
        return f"[{parts}]" if isinstance(result, list) else f"({parts}{',' * (len(result) == 1)})"
    if result is None:
        return "None"
    raise TypeError(f"it returns a {type(result).__name__}, where a kernel can only give tensors")


def _children(value: Any) -> dict[str, Any] | None:
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {f"[{key!r}]": item for key, item in value.items()}
    if isinstance(value, tuple | list):
        return {f"[{index}]": item for index, item in enumerate(value)}
    return None


def _outline(value: Any) -> str:
    children = _children(value)
    if children is None:
        return "None" if value is None else "one value"
    if isinstance(value, tuple | list):
        return f"a sequence of {len(value)}"
    return "a mapping with the keys " + ", ".join(sorted(key[1:-1] for key in children))
