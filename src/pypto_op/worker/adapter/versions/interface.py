"""What the adapter needs from a version of PyPTO. To support another version, implement this."""

import ast
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from types import FrameType
from typing import Any

from pypto_op.records.outcome import Site

Rewrite = Callable[[ast.AST, str], object]  # changes a kernel's syntax tree in place; the text is its file


class Internals(ABC):
    hooks: tuple[str, ...]  # all that we use and that PyPTO does not document, by its dotted name
    widened: Mapping[str, Collection[str]]  # by dtype, the operations that the compiler computes in fp32
    version: str  # the nearest of those that lint and the conformance suite know
    runs_probes_last: bool  # after all else in a loop's body, not where they were recorded
    reorders_stores: bool  # the interpreter sorts a body anew for each iteration, and the sort is not stable
    reinfers_valid_shapes: bool  # a result's comes from its operands' as compiled, not as recorded

    def missing_hook(self) -> str | None:
        for name in self.hooks:
            try:
                pkgutil.resolve_name(name)
            except (ImportError, AttributeError):
                return name.replace(":", ".")
        return None

    def storing_scatters(self) -> AbstractContextManager[object]:
        """While kernels are recorded in this block, a repair may move a scatter's result into its operand."""
        return nullcontext()

    @abstractmethod
    def compile_for_a5(self) -> None: ...

    @abstractmethod
    def annotated_dtype(self, definition: Any) -> Any:
        """None if the annotation names none."""

    @abstractmethod
    def accepts(self, kernel: Any, tensor: Any, definition: Any) -> bool:
        """Whether a launch on a device would take this torch tensor for this annotation."""

    @abstractmethod
    def skip_staging(self) -> None:
        """Stop the front end from building the calculator and giving the interpreter its inputs."""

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
    def in_own_scope(self, add_operations: Callable[[], object]) -> None:
        """Record some operations, unobserved, to run after all that came before and before all that follows."""

    @abstractmethod
    def statement_site(self, frame: FrameType) -> Site | None:
        """The user's line, if `frame` is the front end recording one. A jit body has no frame of its own."""

    @abstractmethod
    def variables_in(self, frame: FrameType) -> dict[str, Any]:
        """The kernel's, if `statement_site` knows the frame."""

    @abstractmethod
    def identity(self, tensor: Any) -> int:
        """The same for all the native objects that stand for one tensor of a kernel."""

    @abstractmethod
    def current(self, tensor: Any) -> Any:
        """The native object that now stands for `tensor`."""

    @abstractmethod
    def rewrite_kernels(self, rewrite: Rewrite) -> None:
        """From now on, apply `rewrite` to each kernel before it is recorded."""

    @abstractmethod
    def silence_diagnostics(self) -> None:
        """Stop the front end from printing each error that it is about to raise."""
