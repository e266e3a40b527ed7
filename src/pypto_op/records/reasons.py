"""Why a case ended as it did, as a code and its fields. `report/sentences.py` has the wording of each code."""

from typing import Any

import msgspec


class Reason(msgspec.Struct, frozen=True):
    code: str
    fields: dict[str, Any] = {}

    @classmethod
    def of(cls, code: str, **fields: Any) -> "Reason":
        return cls(code, fields)


class Span(msgspec.Struct, frozen=True):
    """Some of the positions on one axis: evenly spaced from `first` to `last`, or else `listed`."""

    axis: int
    length: int
    first: int
    last: int
    step: int = 1
    listed: list[int] = []
    block: int = 0  # the size of the kernel's block, if the span starts where one does


class Region(msgspec.Struct, frozen=True):
    """Where some of a tensor's elements lie."""

    rank: int
    count: int
    total: int
    first: list[int]  # the index of the first
    spans: list[Span] = []
    fills_spans: bool = False
