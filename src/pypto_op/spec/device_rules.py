"""The rules that a kernel is held to while it runs on the CPU, by the names that findings carry."""

from typing import NamedTuple


class DeviceRule(NamedTuple):
    summary: str  # what goes wrong on a device
    fix: str
    source: str  # in hicann/pypto


GOLDEN_RULE = "low-precision-golden"

_PAGE = "the operation's page, pypto-<name>.md under docs/"
_PAGES = f"{_PAGE}, and its checks in framework/src/interface/operation"
_REPORTS = "users' reports (commit ef159c53a, experience_classified)"
_SUBMIT = "Give the later loop `submit_before_loop=True`"

# A kernel that breaks one of these would not compile for the chip, so it gets no verdict.
LIMITS = {
    "unsupported-operation": DeviceRule(
        "The chip lacks the operation. PyPTO's interpreter computes it all the same.",
        "Build it from other operations, or name the right chip with `--chip` or in SPEC.md's `chips`.",
        _PAGES,
    ),
    "unsupported-dtype": DeviceRule(
        "The chip has no instruction for the operation on this dtype. PyPTO's interpreter computes it all the same.",
        "Cast to a dtype that the operation takes, and cast the result back.",
        _PAGES,
    ),
    "unsupported-cast": DeviceRule(
        "The chip cannot cast between the two dtypes in one step. The kernel fails to compile, or gives garbage.",
        "Cast through a third dtype, usually DT_FP16 or DT_FP32.",
        "pypto-cast.md, and CheckCastTypeSupport",
    ),
    "unsupported-rank": DeviceRule(
        "The operation has no tile code for an operand with this many axes.",
        "Reshape the operand, and reshape the result back.",
        _PAGES,
    ),
    "tile-limit": DeviceRule(
        "The vector tile is too large for the operation, or is not aligned as the operation needs.",
        "Call `pypto.set_vec_tile_shapes` with other sizes before the operation.",
        _PAGE,
    ),
}

HAZARDS = {
    "out-of-bounds": DeviceRule(
        "A view or an assemble leaves its tensor. A device reads or overwrites whatever lies beside it.",
        "Give the last block a `valid_shape`, and check the offsets.",
        "pypto-view.md, and the FAQ on AI Core exceptions",
    ),
    "scalar-out-of-bounds": DeviceRule(
        "An element that is read as a scalar, as in `ends[b - 1]`, lies outside its tensor. The device may fault, "
        "even if the value is then multiplied by zero.",
        "Clamp the index, as in `ends[(b - 1).max(0)]`.",
        "commit d1de097a2",
    ),
    "bad-index": DeviceRule(
        "An index tensor holds a value outside its axis. A device does not check it, and does not count a negative "
        "index from the end as torch does.",
        "Clamp the indices, and mask the result.",
        _PAGE,
    ),
    "uninitialized-read": DeviceRule(
        "Memory is read that nothing has written. It is zero in PyPTO's interpreter, and stale on a device.",
        "Write it first, or keep to the written part with `valid_shape`.",
        "the FAQ on uninitialised tensors",
    ),
    "unwritten-output": DeviceRule(
        "A part of an output is never written. This explains a wrong result, and is not reported by itself.",
        "Check the loop's bounds and the offsets of the last block.",
        "the FAQ on outputs that are not written back",
    ),
    "store-mismatch": DeviceRule(
        "A result is stored in an output of another dtype or shape. PyPTO's interpreter converts it; a device "
        "stores its bytes as they are.",
        "Cast or reshape the result first. For a bool, use `pypto.where(condition, 1.0, 0.0)`.",
        "TensorSlotManager, which gives the result the output's address",
    ),
    "inplace-reshape-of-view": DeviceRule(
        "A view is reshaped with `inplace=True`. A device drops the view's offset and strides.",
        "Leave out `inplace=True`, or reshape the whole tensor and then take the view.",
        "pypto-reshape.md",
    ),
    "unordered-read": DeviceRule(
        "A read is not ordered after the write that it should see, so it may see the old value.",
        f"{_SUBMIT}. In place of `index_put_`, use `cache.move(pypto.scatter_update(...))`.",
        f"pypto-loop.md, and {_REPORTS}",
    ),
    "unordered-write": DeviceRule(
        "A write is not ordered after a read of the old value, so that read may see the new one.",
        f"Write to another tensor. Or else: {_SUBMIT.lower()}.",
        "pypto-loop.md",
    ),
    "overlapping-writes": DeviceRule(
        "Two writes to the same elements are not ordered, so either may be the one that stays.",
        "Let each iteration, or each index, write elements of its own.",
        "pypto-assemble.md, pypto-index_put_.md and pypto-scatter_.md",
    ),
    "parallel-dependency": DeviceRule(
        "One iteration of a loop with `parallel=True` uses what another one writes.",
        "Leave out `parallel=True`, or move the state into the loop.",
        "pypto-loop.md",
    ),
    "shared-temporary": DeviceRule(
        "A tensor of an outer loop is filled by one inner loop and read by another. The outer iterations run at the "
        "same time, and may all be given the same memory for it.",
        f"{_SUBMIT}.",
        "the manual's known issues (commit eac690488, issue.md)",
    ),
    "small-matmul": DeviceRule(
        "A matrix product sums over a single element. The cube works on at least 16, and has crashed on this.",
        "Multiply the column and the row with `pypto.mul`, which broadcasts them.",
        _REPORTS,
    ),
    "inexact-range": DeviceRule(
        "A device takes the remainder of integers in fp32, so the result may be wrong beyond 2**24.",
        "Keep both operands within 2**24.",
        "pypto-remainder.md",
    ),
    "annotation-mismatch": DeviceRule(
        "A tensor differs from its annotation in dtype, shape or format. PyPTO 0.2.0 takes its bytes as they are, "
        "and later versions may refuse it.",
        "Make the tensor and the annotation agree.",
        "the jit's own checks, from 9.1 on",
    ),
    GOLDEN_RULE: DeviceRule(
        "The golden rounds to 16 bits on the way, and the kernel does not. The kernel agrees with the same golden "
        "in float64, so the difference is the golden's.",
        "Widen the golden's inputs first, as in `x.float() @ w.float()`. If that rounding is meant, add it to the "
        "kernel.",
        _REPORTS,
    ),
}

DEVICE_RULES = LIMITS | HAZARDS


def suppression(rule: str) -> str:
    return f"# pypto-op: ignore[{rule}]"
