"""Tail blocks: the valid shape that each is recorded with, and the one that the compiled kernel gives it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pypto_op.worker.adapter.versions import scalar
from pypto_op.worker.checks.trace import Buffer

Shape = Sequence[Any]


@dataclass
class _Path:
    """What a loop's body has done so far, on one way through its branches."""

    computed: set[Buffer] = field(default_factory=set)
    joined: dict[int, tuple[Any, Shape]] = field(default_factory=dict)  # by id; each holds its tensor and valid shape

    def __and__(self, other: "_Path") -> "_Path":
        return _Path(
            self.computed & other.computed, {key: self.joined[key] for key in self.joined & other.joined.keys()}
        )

    def copy(self) -> "_Path":
        return _Path(set(self.computed), dict(self.joined))


@dataclass
class _Branch:
    path: _Path
    shapes: dict[str, Shape]  # as compiled, by variable
    lost: set[str]


class Tails:
    def __init__(self, buffer: Callable[[Any], Buffer]) -> None:
        self._buffer = buffer
        self.computed_here: set[Buffer] = set()  # since the last change of scope
        self._path = _Path()
        self._open_ifs: list[tuple[_Path, list[_Branch]]] = []  # the path before each, and its branches so far
        self._stated: dict[Buffer, Shape] = {}  # the valid shapes of views

    def is_tail(self, tensor: Any) -> bool:
        return self._is_block(tensor) and (not is_whole(tensor) or self.depends_on_branch(tensor))

    def is_from_elsewhere(self, tensor: Any) -> bool:
        return self.is_tail(tensor) and self._buffer(tensor) not in self.computed_here

    def has_lost_valid_shape(self, tensor: Any) -> bool:
        """The compiler takes a tail block for whole if another loop's body computed it."""
        is_from_this_body = self._buffer(tensor) in self._path.computed or self.depends_on_branch(tensor)
        return self.is_from_elsewhere(tensor) and not is_from_this_body

    def depends_on_branch(self, tensor: Any) -> bool:
        return id(tensor) in self._path.joined

    def stored_shape(self, tensor: Any) -> Shape:
        """A view that is stored as it is goes through no tile, so nothing cuts its valid shape to its block."""
        if self.depends_on_branch(tensor):
            return self._path.joined[id(tensor)][1]
        if self.has_lost_valid_shape(tensor):
            return tensor.GetShape()  # type: ignore[no-any-return]
        buffer = self._buffer(tensor)
        return (not buffer.replaced and self._stated.get(buffer)) or valid_shape(tensor)

    def filled_shape(self, tensor: Any) -> Shape:
        """The part that holds values."""
        if self.depends_on_branch(tensor):
            return within(self.stored_shape(tensor), tensor.GetShape())
        return valid_shape(tensor)

    def add_result(self, buffer: Buffer, stated: Shape | None) -> None:
        self.computed_here.add(buffer)
        self._path.computed.add(buffer)
        if stated:
            self._stated[buffer] = stated

    def move(self, target: Any, source: Any) -> None:
        for computed in (self.computed_here, self._path.computed):
            (computed.add if self._buffer(source) in computed else computed.discard)(self._buffer(target))
        if self.depends_on_branch(source):
            self._path.joined[id(target)] = target, self.stored_shape(source)
        else:
            self._path.joined.pop(id(target), None)

    def change_body(self) -> None:
        self._path = _Path()

    def enter_if(self) -> None:
        self._open_ifs.append((self._path.copy(), []))

    def end_branch(self, assigned: Mapping[str, Any]) -> None:
        before, branches = self._open_ifs[-1]
        blocks = {name: tensor for name, tensor in assigned.items() if self._is_block(tensor)}
        lost = {name for name, tensor in blocks.items() if self.has_lost_valid_shape(tensor)}
        branches.append(_Branch(self._path, {name: self.stored_shape(each) for name, each in blocks.items()}, lost))
        self._path = before.copy()

    def leave_if(self, condition: Any, assigned: Mapping[str, Any]) -> None:
        """A variable is recorded with its first branch's valid shape. The compiler gives it each branch's own."""
        _, branches = self._open_ifs.pop()
        self._path = branches[0].path & branches[1].path
        for name, tensor in assigned.items():
            defining = [branch for branch in branches if name in branch.shapes]
            if all(name in branch.lost for branch in defining):
                continue
            sizes = zip(defining[0].shapes[name], defining[-1].shapes[name], strict=True)
            shape = [either(condition, scalar(first), scalar(second)) for first, second in sizes]
            if list(map(str, shape)) == list(map(str, valid_shape(tensor))):
                self._path.computed.add(self._buffer(tensor))
            else:
                self._path.joined[id(tensor)] = tensor, shape

    def _is_block(self, tensor: Any) -> bool:
        return self._buffer(tensor).argument is None and not tensor.IsEmpty() and min(tensor.GetShape()) > 0


def either(condition: Any, if_true: Any, if_false: Any) -> Any:
    return if_true if str(if_true) == str(if_false) else (condition != 0) * if_true + (condition == 0) * if_false


def valid_shape(tensor: Any) -> list[Any]:
    return [] if tensor.IsEmpty() else [scalar(size) for size in tensor.GetValidShape() or tensor.GetShape()]


def within(valid: Shape, block: Sequence[int]) -> Shape:
    """An operation is compiled tile by tile over the block, so it uses no more of a valid shape than that."""

    def cut(size: Any, most: int) -> Any:
        is_cut = most < 0 or re.fullmatch(rf"RUNTIME_Min\(({most}, .*|.*, {most})\)", str(size))
        return size if is_cut else scalar(size).min(most)

    return list(map(cut, valid, block)) if len(valid) == len(block) else valid


def is_whole(tensor: Any) -> bool:
    return list(map(str, valid_shape(tensor))) == list(map(str, tensor.GetShape()))
