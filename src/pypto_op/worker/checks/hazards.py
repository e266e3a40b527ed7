"""The faults that show in a kernel's operations as they were recorded, before any value is computed."""

import math
from collections.abc import Iterator, Sequence

from pypto_op.records.outcome import SanitizerFinding, brief
from pypto_op.spec import device_limits
from pypto_op.spec.device_limits import ITEM_SIZES, TensorType
from pypto_op.worker.checks.ordering import Ordering
from pypto_op.worker.checks.trace import Buffer, Operation, Trace

_WRITE_UNSEEN = {"IndexPut_", "IndexAdd_", "AtomicRMW", "ScatterUpdate"}


def broken_limits(launch: Trace, chips: Sequence[str], version: str) -> list[SanitizerFinding]:
    return [
        SanitizerFinding.of(each.rule, "error", f"{each.problem}; {each.legal_form}", site or launch.site)
        for call, site in dict.fromkeys((operation.call, operation.site) for operation in launch.operations)
        for each in device_limits.violations(call, chips, version)
    ]


def hazards(launch: Trace) -> list[SanitizerFinding]:
    ordering = Ordering(launch.loops)
    return [
        *_stores(launch),
        *(finding for operation in launch.operations for finding in _on_its_own(operation)),
        *_reads_after_unseen_writes(launch, ordering),
        *_shared_between_iterations(launch, ordering),
    ]


def _on_its_own(operation: Operation) -> Iterator[SanitizerFinding]:
    call = operation.call
    if operation.is_in_place and operation.reads[0].is_view:
        message = "a view is reshaped in place, so a device loses its offset and strides; leave out inplace=True"
        yield SanitizerFinding.of("inplace-reshape-of-view", "error", message, operation.site)
    if call.name == "matmul" and call.data and (shape := call.data[0].shape) and shape[call.axis :][:1] == (1,):
        message = "this product has K = 1, and the cube's least size is 16; use pypto.mul, which broadcasts"
        yield SanitizerFinding.of("small-matmul", "warning", message, operation.site)


def _stores(launch: Trace) -> Iterator[SanitizerFinding]:
    """The last value that is moved into an argument is computed at the argument's address."""
    last_moves = {each.writes: each for each in launch.operations if each.name == "Move" and each.site}
    for buffer, declared in launch.parameters.items():
        if (move := last_moves.get(buffer)) and (problem := _misfit(move.call.data[0], declared)):
            message = f"{problem[0]} is stored in {buffer.name}, which is {problem[1]}, and a device stores its bytes"
            yield SanitizerFinding.of("store-mismatch", "error", f"{message} as they are; {problem[2]}", move.site)


def _misfit(value: TensorType, output: TensorType) -> tuple[str, str, str] | None:
    """What each of the two is, and the legal form."""
    if value.dtype != output.dtype and _bytes_of(value.dtype) != _bytes_of(output.dtype):
        form = "use pypto.where(condition, 1.0, 0.0) first" if value.dtype == "BOOL" else "cast it first"
        return f"DT_{value.dtype}", f"DT_{output.dtype}", form
    shapes = [[size for size in each.shape or () if size != 1] for each in (value, output)]
    sizes = [math.prod(size or 0 for size in shape) for shape in shapes]
    if all(sizes) and sizes[0] > sizes[1]:
        return f"a block of {list(value.shape or ())}", str(list(output.shape or ())), "take a view of it first"
    return None


def _bytes_of(dtype: str | None) -> object:
    """The same for two dtypes that give a small whole number the same bytes."""
    integer = "INT8" if dtype == "BOOL" else (dtype or "").removeprefix("U")
    return ITEM_SIZES.get(integer) if integer.startswith("INT") else dtype


def _reads_after_unseen_writes(launch: Trace, ordering: Ordering) -> Iterator[SanitizerFinding]:
    """A scatter's result that is moved back into its tensor is in the graph. Other writes in place are not."""
    memory: dict[Buffer, Buffer] = {}  # by each name that an in-place reshape has given it
    unseen: dict[Buffer, Operation] = {}
    for operation in launch.operations:
        if operation.is_in_place and operation.result:
            memory[operation.result] = memory.get(operation.reads[0], operation.reads[0])
            continue
        if operation.name == "Move":
            unseen = {key: write for key, write in unseen.items() if write.result is not operation.reads[0]}
        for buffer in (memory.get(each, each) for each in operation.reads):
            if (write := unseen.get(buffer)) and not ordering.has_barrier(write, operation):
                message = (
                    f"nothing orders this read of {buffer.name} after the {write.call.name} at {brief(write.site)}, "
                    "so a device may read the old values; read in a later loop, with submit_before_loop=True"
                )
                yield SanitizerFinding.of("unordered-read", "warning", message, operation.site)
        written = operation.writes and memory.get(operation.writes, operation.writes)
        if written and written.argument is not None and operation.name in _WRITE_UNSEEN:
            unseen[written] = operation


def _shared_between_iterations(launch: Trace, ordering: Ordering) -> Iterator[SanitizerFinding]:
    writes: dict[Buffer, list[Operation]] = {}
    for operation in launch.operations:
        for buffer in operation.reads:
            if writer := next((w for w in writes.get(buffer, ()) if _shares(buffer, w, operation, ordering)), None):
                filling, site = (each.loops[len(buffer.loops)].site for each in (writer, operation))
                message = (
                    f"{buffer.name} is filled by the loop at {brief(filling)} and read by this one, and iterations "
                    "of the loop around them may share its memory; give this loop submit_before_loop=True"
                )
                yield SanitizerFinding.of("shared-temporary", "warning", message, site)
        if operation.writes:
            writes.setdefault(operation.writes, []).append(operation)
            yield from _carried_in_parallel(launch, operation, operation.writes)


def _shares(buffer: Buffer, write: Operation, read: Operation, ordering: Ordering) -> bool:
    depth = len(buffer.loops)
    in_two_loops = min(len(write.loops), len(read.loops)) > depth and write.loops[depth].site != read.loops[depth].site
    return in_two_loops and any(loop.trips != 1 and not ordering.is_serial(loop) for loop in buffer.loops)


def _carried_in_parallel(launch: Trace, write: Operation, buffer: Buffer) -> Iterator[SanitizerFinding]:
    """A move replaces the whole tensor, so every iteration depends on every other."""
    for loop in write.loops[len(buffer.loops) :] if write.name == "Move" else ():
        readers = (each for each in launch.operations if buffer in each.reads and loop in each.loops)
        if loop.is_parallel and loop.trips != 1 and any(readers):
            message = f"{buffer.name} is carried from one iteration to the next of a loop with parallel=True"
            yield SanitizerFinding.of("parallel-dependency", "error", message, write.site)


def spilled_tails(recorded: Trace, repaired: Trace) -> list[SanitizerFinding]:
    """On 0.2.0, a whole block times a tail is recorded as whole and inferred to be a tail.

    Where the compiler passes it through memory, as between the tiles of a reduction, the reader takes the recorded one.
    """
    message = (
        "this reduces a tail that was the right operand of a whole block, as in `sigmoid`, and a device may take in "
        "its padding; view it again with valid_shape"
    )
    pairs = zip(recorded.operations, repaired.operations, strict=False)
    sites = [after.site for before, after in pairs if after.reduces_split_tail and not before.reduces_split_tail]
    return [SanitizerFinding.of("uninitialized-read", "warning", message, site) for site in dict.fromkeys(sites)]
