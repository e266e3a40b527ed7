"""The result of a `concat` counts as whole, unless it is only stored: then each operand is stored in its place."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pypto_op.worker.adapter.tracing.tails import Shape, Tails, within
from pypto_op.worker.adapter.versions import native_scalar, scalar
from pypto_op.worker.checks.trace import Buffer, Trace


@dataclass
class Piece:
    block: Sequence[int]
    valid: Shape
    offsets: Sequence[int]  # in the tensor that it is a piece of
    concat: int | None  # by its place among the kernel's concats

    def offsets_from(self, origin: Sequence[Any]) -> list[Any]:
        return [native_scalar(scalar(start) + offset) for start, offset in zip(origin, self.offsets, strict=True)]

    def only_if(self, condition: Any) -> "Piece":
        return replace(self, valid=[condition * scalar(self.valid[0]), *self.valid[1:]])


@dataclass
class _ConcatsOnPath:
    """One way through the branches."""

    pieces: dict[Buffer, list[Piece]] = field(default_factory=dict)
    spent: set[int] = field(default_factory=set)  # the concats that were stored, or are of an earlier body

    def copy(self) -> "_ConcatsOnPath":
        return _ConcatsOnPath(dict(self.pieces), set(self.spent))


class Concats:
    """The first recording finds which are only stored, and the second splits those."""

    def __init__(self, launch: Trace, tails: Tails, buffer: Callable[[Any], Buffer]) -> None:
        self._launch, self._tails, self._buffer = launch, tails, buffer
        self._path = _ConcatsOnPath()
        self._open_ifs: list[tuple[_ConcatsOnPath, list[tuple[_ConcatsOnPath, dict[str, list[Piece]]]]]] = []

    @property
    def is_next_only_stored(self) -> bool:
        return len(self._launch.are_concats_only_stored) in self._launch.concats_to_split

    def pieces_stored_for(self, tensor: Any) -> list[Piece]:
        """Empty if it is stored as one block."""
        pieces = self._path.pieces.get(self._buffer(tensor), [])
        return pieces if any(piece.block != tensor.GetShape() for piece in pieces) else []

    def add(self, result: Any, operands: Sequence[Any], axis: int) -> None:
        is_split = self.is_next_only_stored and any(map(self._tails.is_tail, operands))
        pieces, offsets = [], [0] * result.Dim()
        for each in operands if is_split else [result]:
            pieces.append(self._piece(each, list(offsets), len(self._launch.are_concats_only_stored)))
            offsets[axis] += each.GetShape()[axis]
        self._path.pieces[self._buffer(result)] = pieces
        self._launch.are_concats_only_stored.append(True)

    def use(self, tensor: Any) -> None:
        for number in self._numbers(tensor):
            self._launch.are_concats_only_stored[number] = False

    def store(self, tensor: Any) -> None:
        if self._numbers(tensor) & self._path.spent:
            self.use(tensor)
        self._path.spent |= self._numbers(tensor)

    def move(self, target: Any, source: Any, is_target_local: bool) -> None:
        if not is_target_local:
            self.use(source)
        self._path.pieces[self._buffer(target)] = self._path.pieces.get(self._buffer(source), [])

    def change_body(self) -> None:
        self._path.spent = set(range(len(self._launch.are_concats_only_stored)))

    def enter_if(self) -> None:
        self._open_ifs.append((self._path.copy(), []))

    def end_branch(self, assigned: Mapping[str, Any]) -> None:
        before, branches = self._open_ifs[-1]
        pieces = {
            name: self._path.pieces.get(self._buffer(tensor)) or [self._piece(tensor, [0] * tensor.Dim(), None)]
            for name, tensor in assigned.items()
            if not tensor.IsEmpty()
        }
        branches.append((self._path, pieces))
        self._path = before.copy()

    def leave_if(self, condition: Any, assigned: Mapping[str, Any]) -> None:
        _, ((first_path, first), (second_path, second)) = self._open_ifs.pop()
        self._path.spent = first_path.spent | second_path.spent
        for name, tensor in assigned.items():
            pieces = [piece.only_if(condition != 0) for piece in first.get(name, ())]
            pieces += [piece.only_if(condition == 0) for piece in second.get(name, ())]
            has_concat = any(piece.concat is not None for piece in pieces)
            self._path.pieces[self._buffer(tensor)] = pieces if has_concat else []

    def _piece(self, tensor: Any, offsets: Sequence[int], concat: int | None) -> Piece:
        return Piece(tensor.GetShape(), within(self._tails.stored_shape(tensor), tensor.GetShape()), offsets, concat)

    def _numbers(self, tensor: Any) -> set[int]:
        return {piece.concat for piece in self._path.pieces.get(self._buffer(tensor), ()) if piece.concat is not None}
