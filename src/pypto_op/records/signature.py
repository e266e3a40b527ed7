"""Guessed inputs for a golden, and what it did with the first that it accepted."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pypto_op.spec.folder import Operator
from pypto_op.spec.tensors import TensorSpec

Inputs = dict[str, TensorSpec]


@dataclass(frozen=True)
class GoldenProbe:
    operator: Operator
    file: Path
    function: str
    scalars: dict[str, Any]
    guesses: list[tuple[Inputs, list[dict[str, int]]]]  # each with the sizes of its axes: a base, then one changed
    wrapper: str = ""  # its name in the operator's impl


@dataclass(frozen=True)
class GoldenBehaviour:
    inputs: Inputs
    structure: str  # the golden's result as source, with {} for each tensor
    dtypes: list[str]
    shapes: list[list[list[int]]]  # for each set of sizes, for each output
    returned_inputs: list[str]  # for each output, the updated input that it is, or ""
