"""The little of PyPTO's jit that every mode needs. A kernel on an NPU needs nothing else of PyPTO's internals."""

from importlib import metadata
from typing import Any

import pypto

from pypto_op.records.outcome import Failure


def unknown_pypto(mode: str, hook: str) -> Failure:
    version = next((each.version for each in metadata.distributions(name="pypto")), "of no known version")
    hint = "" if mode == "npu" else " `--run_mode npu` needs fewer of its internals, and may work."
    return Failure(
        "unknown_pypto",
        f"pypto-op does not know this PyPTO ({version}, in {pypto.__path__[0]}): it has no {hook}, which {mode} mode "
        f"needs. Nothing is wrong with your kernel or with PyPTO; update pypto-op.{hint}",
    )


def _no_kernel():  # type: ignore[no-untyped-def]  # PyPTO refuses a return annotation
    pass


_example = pypto.frontend.jit(runtime_options={"run_mode": pypto.RunMode.SIM})(_no_kernel)
jit_class: Any = type(_example)
stock_execute: Any = getattr(jit_class, "_execute_kernel", None)  # every launch passes through it


def missing_hook() -> str | None:
    names = ("_execute_kernel", "_original_func", "_runtime_options")
    return next((f"{jit_class.__name__}.{name}" for name in names if not hasattr(_example, name)), None)
