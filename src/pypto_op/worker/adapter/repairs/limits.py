"""What no repair reaches. Such a kernel gets no verdict."""

import re

from pypto_op.records.outcome import Failure, InterpreterLimit, Site
from pypto_op.worker.checks.trace import Trace

_ON_AN_NPU = "verify this kernel with `--run_mode npu`"
_MISSING = {"Conv": "convolution", "Maxpool": "max pooling", "Shmem": "distributed operations"}
_NOT_IMPLEMENTED = re.compile(r"[Uu]nsupported op|[Oo]pcode.*not (support|implement)|UNSUPPORTED_OPCODE")


def refusal(launch: Trace) -> Failure | None:
    for operation in launch.operations:
        if what := next((what for prefix, what in _MISSING.items() if prefix in operation.name), None):
            limit = InterpreterLimit(f"{what}, which PyPTO's interpreter lacks", _ON_AN_NPU, operation.site)
            return Failure("cannot_judge", str(limit), operation.site)
    if site := launch.chosen_valid_shape:
        pattern = "arithmetic on a block whose valid_shape an `if` chose, which PyPTO compiles for the wrong branch"
        limit = InterpreterLimit(pattern, "compute the size without an `if`, as with `.min()`", site)
        return Failure("cannot_judge", str(limit), site)
    return None


def limit_behind(error_text: str, launch: Trace, site: Site | None) -> InterpreterLimit | None:
    """The limit that may have made the interpreter raise this error."""
    if _NOT_IMPLEMENTED.search(error_text):
        return InterpreterLimit("an operation that PyPTO's interpreter lacks", _ON_AN_NPU, site)
    return next(iter(launch.limits), None)


def failed_repair(failure: Failure) -> InterpreterLimit:
    pattern = f"this kernel, which compiles: preparing it for the interpreter failed ({failure.headline})"
    return InterpreterLimit(pattern, f"{_ON_AN_NPU}, and report this to pypto-op", failure.site)


def packed_cast(dtype: str, site: Site | None) -> Failure:
    limit = InterpreterLimit(f"a cast to or from {dtype}, which torch lacks", _ON_AN_NPU, site)
    return Failure("cannot_judge", str(limit), site)


def scaled_matmul(site: Site | None) -> Failure:
    limit = InterpreterLimit("a matmul that scales other than from int8 to fp16, which it ignores", _ON_AN_NPU, site)
    return Failure("cannot_judge", str(limit), site)


def alias_in_loop(site: Site | None) -> InterpreterLimit:
    pattern = "a loop that uses a tensor, and then writes to it through `reshape(inplace=True)`"
    return InterpreterLimit(pattern, "use one of the two names throughout the loop", site)


def unordered_stores(site: Site | None) -> InterpreterLimit:
    pattern = "two stores that partly overlap in one loop body, unrolled or not, which it runs in either order"
    return InterpreterLimit(pattern, "store each element once", site)
