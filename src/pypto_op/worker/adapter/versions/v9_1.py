"""PyPTO 9.1. It has the front end of 0.2.0, with native scalars and checked annotations."""

import ast
from collections.abc import Collection, Mapping
from typing import Any

import pypto

from pypto_op.worker.adapter.versions.v0_2 import BF16_IN_FP32, BF16_ON_A5, JIT, Pypto02


class Pypto91(Pypto02):
    hooks: tuple[str, ...] = (*Pypto02.hooks, f"{JIT}._check_input_defs_match_tensors")
    widened: Mapping[str, Collection[str]] = {"DT_BF16": BF16_IN_FP32, "DT_FP16": {"Add", "Sub", "Mul", "Fmod"}}
    version = "9.1.0"
    runs_probes_last = True
    reorders_stores = True
    reinfers_valid_shapes = False

    def compile_for_a5(self) -> None:
        pypto.platform.npuarch = "DAV_3510"
        self.widened = {"DT_BF16": BF16_IN_FP32 - BF16_ON_A5, "DT_FP16": {"Add", "Sub", "Mul"}}

    def observe_front_end(self) -> None:
        super().observe_front_end()
        # This version refuses breakpoint(). A kernel that has one still gets no verdict, except under --pdb.
        evaluator = pypto.frontend.parser.evaluator.ExprEvaluator
        is_safe = evaluator._is_safe_expression
        evaluator._is_safe_expression = staticmethod(lambda node: is_safe(node) or ast.unparse(node) == "breakpoint()")

    def annotated_dtype(self, definition: Any) -> Any:
        return definition.explicit_dtype

    def accepts(self, kernel: Any, tensor: Any, definition: Any) -> bool:
        try:
            kernel._check_input_defs_match_tensors([tensor], [definition])
        except pypto.error.PyptoError:
            return False
        return True

    def scalar(self, value: Any) -> Any:
        return value if isinstance(value, pypto.SymbolicScalar) else pypto.SymbolicScalar(int(value))

    def native_scalar(self, value: Any) -> Any:
        return self.scalar(value)
