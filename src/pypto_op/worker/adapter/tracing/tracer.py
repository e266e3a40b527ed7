"""Filling in a Trace while PyPTO records the kernel, and planting probes that print each access as it runs."""

import functools
import linecache
import operator
import re
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import pypto
from pypto import pypto_impl

from pypto_op.worker.adapter.tracing.calls import describe_call, operand
from pypto_op.worker.adapter.tracing.concats import Concats
from pypto_op.worker.adapter.tracing.hooks import current_site
from pypto_op.worker.adapter.tracing.observers import Observer
from pypto_op.worker.adapter.tracing.order import in_source_order
from pypto_op.worker.adapter.tracing.tails import Tails, valid_shape, within
from pypto_op.worker.adapter.versions import identity, internals, native_scalar, scalar
from pypto_op.worker.checks.trace import Access, AccessEvent, Buffer, KernelLoop, Operation, Trace

PROBE = re.compile(r"@pypto-op((?: -?\d+)+)\n")

REDUCTIONS = {"Sum", "Amax", "Amin", "Prod", "Var", "cumsum"}
_WRITES_IN_PLACE = re.compile("Scatter|Axpy|IndexAdd|IndexPut|SetTensorData|Inplace|FillPad|Shmem|Atomic")
# The position of the tensor that each operation writes in place.
_WRITTEN = {"SetTensorData": 2, "IndexPut_": 0, "IndexAdd_": 0, "ScatterUpdate": 0, "AtomicRMW": 2, "Move": 0}
_UNKNOWN_FOOTPRINT = re.compile(
    "scatter|axpy|index|gather|settensordata|reshape|squeeze|assign|shmem|nop|fillpad", re.I
)


class MatmulFinder(Observer):
    """All that is traced on a device."""

    def __init__(self, launch: Trace) -> None:
        self.launch = launch

    def before_operation(self, name: str, arguments: Sequence[Any]) -> None:
        self.launch.multiplies_matrices |= "Matmul" in name


class Tracer(MatmulFinder):
    def __init__(self, launch: Trace, probing: bool) -> None:
        super().__init__(launch)
        self.probing = probing
        self.loops: list[KernelLoop] = []
        self.indices: list[Any] = []  # the symbolic index of each open loop
        self._buffers: dict[int, Buffer] = {}  # by identity
        self.tails = Tails(self.buffer)
        self.concats = Concats(launch, self.tails, self.buffer)
        self._variables: dict[Buffer, str] = {}  # the new front end does not name a workspace after its variable
        self.last_stores: list[Access] = []  # of the last `assemble`
        self._recording = False
        self.body = 0
        self._fed_by = 0  # of the operation that is being recorded

    def buffer(self, tensor: Any) -> Buffer:
        return self._buffers.get(identity(tensor)) or self._register(tensor, Buffer(_name(tensor) or "a block"))

    def begin_kernel(self, arguments: Sequence[Any]) -> None:
        self._recording = True
        for index, tensor in enumerate(arguments):
            self.launch.buffers.append(self._register(tensor, Buffer(tensor.GetName(), argument=index)))
            if not tensor.IsEmpty():
                self.launch.parameters[self.launch.buffers[-1]] = operand(tensor)

    def declare(self, tensor: Any) -> None:
        if self._recording:
            buffer = self._register(tensor, Buffer("", is_workspace=True, loops=tuple(self.loops)))
            if variable := _in_current_line(r"^\s*(\w+) *="):
                self._variables[buffer] = variable

    def enter_loop(self, bounds: Sequence[Any], options: dict[str, Any]) -> None:
        name = _in_current_line(r"for \(?(\w+)") or options.get("idx_name", "index")
        submits, is_parallel = bool(options.get("submit_before_loop")), bool(options.get("parallel"))
        trips, outer = self._trips(bounds, options), tuple(self.loops)
        is_unrolled = _unroll_factor(options) > 1
        self.loops.append(KernelLoop(name, trips, submits, is_parallel, outer, self.body, current_site(), is_unrolled))
        self.launch.loops.append(self.loops[-1])
        self.indices.append(None)

    def begin_body(self, index: Any) -> None:
        self.indices[-1] = index
        self._change_body()

    def leave_loop(self) -> None:
        self.loops.pop()
        self.indices.pop()
        self._change_body()

    def enter_if(self) -> None:
        self.tails.enter_if()
        self.concats.enter_if()

    def end_branch(self, tensors: Mapping[str, Any], scalars: Mapping[str, Any]) -> None:
        self.concats.end_branch(tensors)  # which asks for the tails of this branch
        self.tails.end_branch(tensors)

    def leave_if(self, condition: Any, tensors: Mapping[str, Any], scalars: dict[str, Any]) -> None:
        self.tails.leave_if(condition, tensors)
        self.concats.leave_if(condition, tensors)

    def move(self, target: Any, source: Any) -> None:
        buffer = self._use(target)
        buffer.replaced, buffer.is_view = True, False
        buffer.fed_by |= self.buffer(source).fed_by
        if self._recording and not source.IsEmpty():
            self._note("Move", (target, source), [source])
        self.tails.move(target, source)
        self.concats.move(target, source, buffer.argument is None and buffer.loops == tuple(self.loops))

    def change_scope(self) -> None:
        self.tails.computed_here.clear()

    def after_operation(self, name: str, arguments: Sequence[Any], result: Any) -> None:
        for buffer in map(self.buffer, tensors_in([result])):
            buffer.loops = buffer.loops or tuple(self.loops)
            buffer.fed_by |= self._fed_by
            buffer.is_view = name == "View" and len(arguments) > 2
            if self.launch.operations and self.launch.operations[-1].name == name:
                self.launch.operations[-1].result = buffer
            self.tails.add_result(buffer, arguments[2] if name == "View" and len(arguments) == 4 else None)
        if name == "Cat":
            self.concats.add(result, *arguments)

    def before_operation(self, name: str, arguments: Sequence[Any]) -> None:
        super().before_operation(name, arguments)
        tensors = tensors_in(arguments)
        if not self._recording or not (tensors or name in ("Full", "Range")):
            return
        self._note(name, arguments, tensors)
        self.launch.writes_in_place |= bool(_WRITES_IN_PLACE.search(name))
        for tensor in [assembled(arguments)[1]] if name == "Assemble" else tensors:
            self.concats.use(tensor)
        is_affected = name == "Assemble" or (internals.reinfers_valid_shapes and name != "View")
        if is_affected and any(map(self.tails.has_lost_valid_shape, tensors)):
            self.launch.lost_valid_shape = self.launch.lost_valid_shape or current_site()
        if name == "View" and len(arguments) > 2:
            self._view(*arguments)
        elif name == "Assemble":
            self._assemble(*assembled(arguments), is_chained=isinstance(arguments[0], list) and not arguments[2])
        elif name == "GetTensorData":
            element = [1] * tensors[0].Dim()
            self._access(tensors[0], False, element, arguments[1], element, is_scalar=True)
        elif name == "View" or _UNKNOWN_FOOTPRINT.search(name):
            for tensor in tensors:
                self._use(tensor).opaque = True
        else:
            for tensor in tensors:
                self._read_whole(tensor)
        if name in REDUCTIONS and tensors[0].GetShape():
            if not pypto.get_vec_tile_shapes():  # PyPTO would end the process with SIGSEGV
                raise RuntimeError(f"tile shape not set: call pypto.set_vec_tile_shapes before {name.lower()}")
            shape = tensors[0].GetShape()
            axis = (arguments[1] if isinstance(arguments[1], int) else -1) % len(shape)
            self.launch.reductions.add((axis - len(shape), shape[axis]))
            is_split = any(tile < shape[axis] for tile in pypto.get_vec_tile_shapes()[axis : axis + 1])
            is_tail = str(valid_shape(tensors[0])[axis]) != str(shape[axis])
            self.launch.operations[-1].reduces_split_tail = is_split and is_tail

    def read_events(self, printed: str) -> None:
        events = []
        for probe in PROBE.finditer(printed):
            index, *numbers = map(int, probe[1].split())
            access = self.launch.accesses[index]
            depth, rank = len(access.loops), len(access.block)
            offsets, valid, extent = (numbers[depth + part * rank : depth + (part + 1) * rank] for part in range(3))
            events.append((index, numbers[:depth], AccessEvent(access, numbers[:depth], offsets, valid, extent)))
        self.launch.events += in_source_order(events) if internals.runs_probes_last else [event for *_, event in events]

    def refused_operation(self, name: str, arguments: Sequence[Any]) -> None:
        self._note(name, arguments, tensors_in(arguments))

    def _change_body(self) -> None:
        self.body += 1
        self.tails.change_body()
        self.concats.change_body()

    def _note(self, name: str, arguments: Sequence[Any], tensors: Sequence[Any]) -> None:
        target = written_by(name, arguments)
        reads = [self.buffer(tensor) for tensor in tensors if tensor is not target]
        call = describe_call(name, arguments, tensors)
        operation = Operation(name, call, current_site(), tuple(self.loops), self.body, reads)
        operation.writes = None if target is None else self.buffer(target)
        operation.is_in_place = name == "Reshape" and arguments[-1] is True
        self.launch.operations.append(operation)
        self._fed_by = functools.reduce(operator.or_, (buffer.fed_by for buffer in reads), 0)

    def _register(self, tensor: Any, buffer: Buffer) -> Buffer:
        """The tensor is not held: PyPTO visits each live one at every operation, and stores it at a body's end."""
        self._buffers[identity(tensor)] = buffer
        if identity(tensor) == id(tensor):
            weakref.finalize(tensor, self._buffers.pop, id(tensor), None).atexit = False
        return buffer

    def _use(self, tensor: Any) -> Buffer:
        buffer = self.buffer(tensor)
        if buffer.is_workspace and not buffer.name:  # it is named only after it is made
            buffer.name = _name(tensor) or self._variables.get(buffer, "a pypto.tensor")
            self.launch.buffers.append(buffer)
        return buffer

    def _view(self, source: Any, block: Sequence[int], *rest: Any) -> None:
        offsets = rest[-1]
        if not len(block) == len(offsets) == source.Dim() or not all(isinstance(size, int) for size in block):
            return  # PyPTO is about to refuse this
        left = [(have - scalar(at)).max(0) for have, at in zip(valid_shape(source), offsets, strict=True)]
        self._access(source, False, block, offsets, within(rest[0] if len(rest) == 2 else left, block))

    def _assemble(self, pieces: Sequence[Any], target: Any, is_chained: bool) -> None:
        given, earlier = self._fed_by, len(self.launch.accesses)
        for source, offsets in pieces:
            self._fed_by = given  # one piece's data does not flow into the next
            self._read_whole(source)
            self.concats.store(source)
            split = [
                (each.block, each.offsets_from(offsets), each.valid) for each in self.concats.pieces_stored_for(source)
            ]
            for block, at, valid in split or [(source.GetShape(), offsets, self.tails.stored_shape(source))]:
                self._access(target, True, block, at, valid, is_chained=is_chained)
            self.buffer(target).fed_by |= self._fed_by
        self.last_stores = [access for access in self.launch.accesses[earlier:] if access.writes]

    def _read_whole(self, tensor: Any) -> None:
        buffer = self._use(tensor)
        if buffer.is_workspace and not buffer.replaced and not tensor.IsEmpty():
            self._access(tensor, False, tensor.GetShape(), [0] * tensor.Dim(), valid_shape(tensor))

    def _access(
        self,
        tensor: Any,
        writes: bool,
        block: Sequence[int],
        offsets: Any,
        valid: Sequence[Any],
        is_scalar: bool = False,
        is_chained: bool = False,
    ) -> None:
        if tensor.IsEmpty() or not len(block) == len(offsets) == len(valid) == tensor.Dim():
            return
        access = Access(
            self._use(tensor), writes, list(block), tuple(self.loops), current_site(), self.body, is_scalar, is_chained
        )
        access.bit, access.fed_by = 1 << len(self.launch.accesses), self._fed_by
        self._fed_by |= access.bit
        self.launch.accesses.append(access)
        if self.probing:
            numbers = [native_scalar(value) for value in (*self.indices, *offsets, *valid, *self._extent(tensor))]
            text = f"@pypto-op {len(self.launch.accesses) - 1}" + " {S}" * len(numbers)
            pypto_impl.PrintIf(native_scalar(1), text, [], numbers)

    def _extent(self, tensor: Any) -> list[Any]:
        argument = self.buffer(tensor).argument
        given = [] if argument is None or not self.launch.arguments else self.launch.arguments[argument].shape
        dynamic = given if len(given) == tensor.Dim() else valid_shape(tensor)
        return [size if size >= 0 else real for size, real in zip(tensor.GetShape(), dynamic, strict=True)]

    def _trips(self, bounds: Sequence[Any], options: dict[str, Any]) -> int | None:
        shapes = {f"ARG_{argument.name}": argument.shape for argument in self.launch.arguments}
        names = {"RUNTIME_GetInputShapeDim": lambda shape, axis: shape[axis], "RUNTIME_Min": min, "RUNTIME_Max": max}
        try:  # the text is PyPTO's own rendering of a symbolic integer
            limits = [eval(str(bound).replace("/", "//"), {"__builtins__": {}}, names | shapes) for bound in bounds]
            return -(-len(range(*limits)) // _unroll_factor(options))
        except (NameError, SyntaxError, TypeError, ValueError, LookupError, ArithmeticError):
            return None


def _unroll_factor(options: dict[str, Any]) -> int:
    return int(max(options.get("unroll_list") or [1]))


def _name(tensor: Any) -> str:
    """An optional operand that was left out is an empty tensor, which has no name to ask for."""
    return "" if tensor.IsEmpty() else tensor.GetName()


def _in_current_line(pattern: str) -> str | None:
    site = current_site()
    found = site and re.search(pattern, linecache.getline(site.file, site.line))
    return found[1] if found else None


def written_by(name: str, arguments: Sequence[Any]) -> Any:
    """The existing tensor that an operation writes, if it has one."""
    if name == "Assemble":
        return assembled(arguments)[1]
    return arguments[_WRITTEN[name]] if name in _WRITTEN else None


def assembled(arguments: Sequence[Any]) -> tuple[Sequence[Any], Any]:
    """Of either form of Assemble: each source with its offsets, and the target."""
    return (arguments[0], arguments[1]) if isinstance(arguments[0], list) else ([arguments[:2]], arguments[2])


def tensors_in(values: Sequence[Any]) -> list[Any]:
    nested = [tensor for value in values if isinstance(value, list | tuple) for tensor in tensors_in(value)]
    return [value for value in values if isinstance(value, pypto_impl.Tensor)] + nested
