"""A template and toolkit for PyPTO operators. The names below are its interface; every other is private."""

TYPE_CHECKING = False  # `typing` is slow to import, and every run of pytest or of lint imports this package
if TYPE_CHECKING:
    from pypto_op.api import verify
    from pypto_op.errors import KernelError, KernelWarning, UserError
    from pypto_op.interpreting import interpret
    from pypto_op.records.run import RunResult
    from pypto_op.worker.inputs.from_spec import input_names, random_inputs
    from pypto_op.worker.numerics.assertion import assert_close

__version__ = "0.2.0"
__all__ = [
    "KernelError",
    "KernelWarning",
    "RunResult",
    "UserError",
    "assert_close",
    "input_names",
    "interpret",
    "random_inputs",
    "verify",
]

_MODULES = {
    "verify": "api",
    "RunResult": "records.run",
    "interpret": "interpreting",
    "UserError": "errors",
    "KernelError": "errors",
    "KernelWarning": "errors",
    "assert_close": "worker.numerics.assertion",
    "input_names": "worker.inputs.from_spec",
    "random_inputs": "worker.inputs.from_spec",
}


def __getattr__(name: str) -> object:
    """Each name is imported on first use, so that `import pypto_op` loads no torch."""
    import importlib

    if name not in _MODULES:
        raise AttributeError(f"module 'pypto_op' has no attribute {name!r}")
    return getattr(importlib.import_module(f"pypto_op.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
