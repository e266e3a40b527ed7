"""What the adapter needs from a version of PyPTO. To support another version, implement this."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable
from types import FrameType
from typing import Any

from pypto_op.records.outcome import Site

Rewrite = Callable[[ast.AST, str], object]  # changes a kernel's syntax tree in place; the text is its file


class Internals(ABC):
    jit_class: Any  # of a jit function. Every launch passes through its `_execute_kernel(tensors, definitions)`.
    native: Any  # the extension module
    dump_folders: str  # a pattern for the folders that the verifier writes, under PyPTO's output folder

    @abstractmethod
    def has_annotated_dtype(self, definition: Any) -> bool: ...

    @abstractmethod
    def scalar(self, value: Any) -> Any:
        """An integer or a native symbol as a `pypto.SymbolicScalar`."""

    @abstractmethod
    def native_scalar(self, value: Any) -> Any:
        """An integer or a symbol as the extension module takes it."""

    @abstractmethod
    def observe_front_end(self) -> None:
        """From now on, tell the observers of each kernel and each loop that is recorded."""

    @abstractmethod
    def statement_site(self, frame: FrameType) -> Site | None:
        """The user's line, if `frame` is the front end recording one. A jit body has no frame of its own."""

    @abstractmethod
    def identity(self, tensor: Any) -> int:
        """The same for all the native objects that stand for one tensor of a kernel."""

    @abstractmethod
    def rewrite_kernels(self, rewrite: Rewrite) -> None:
        """From now on, apply `rewrite` to each kernel before it is recorded."""

    @abstractmethod
    def silence_diagnostics(self) -> None:
        """Stop the front end from printing each error that it is about to raise."""
