"""How a wrapper is called and what it returns, as one run of it showed."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class WrapperParameter:
    name: str  # as SPEC.md and the golden have it
    in_wrapper: str
    type: str  # in the terms of torch's schemas: Tensor, float, int, bool, str or int[]
    is_optional: bool = False  # it may be None
    is_required: bool = True
    default: Any = None
    is_updated: bool = False


@dataclass(frozen=True)
class Result:
    """One tensor of what the wrapper returns."""

    path: str  # such as "[0]", or "" if it is the whole
    updated_input: str = ""  # it is this input, which was updated in place
    is_shared: bool = False  # its memory is an input's or another result's


@dataclass(frozen=True)
class WrapperInterface:
    parameters: list[WrapperParameter]
    results: list[Result]
    structure: str  # what it returns, as source, with {} for each tensor
    docstring: str
