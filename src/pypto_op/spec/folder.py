"""Where an operator's files are."""

import ast
import contextlib
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pypto_op.errors import UserError, suggestion
from pypto_op.files import plain_bytes, shown
from pypto_op.spec.cases import Case, read_cases
from pypto_op.spec.layout import OPERATORS, enclosing_folders, file_in, operator_name, path_of, workspace_root
from pypto_op.spec.manifest import Manifest, read_manifest
from pypto_op.spec.python_source import PythonSource, read_source
from pypto_op.spec.signature import signature_of

_MAX_NESTING = 5  # of folders that group operators


@dataclass(frozen=True)
class Target:
    """A wrapper and the golden that judges it: the operator's own, or a stage's."""

    name: str  # <op>, or <op>_module12
    impl: Path
    golden: Path
    script: Path | None = None  # a test script whose `loader` function returns the golden and the wrapper
    loader: str = ""
    module: int | None = None  # of a stage: the last module that it holds
    outputs: tuple[str, ...] = ()  # of a stage: the names of its boundary tensors


@dataclass(frozen=True)
class Operator:
    name: str
    path: Path

    @property
    def impl(self) -> Path:
        return file_in(self.path, f"{self.name}_impl.py", f"src/{self.name}_impl.py")

    @property
    def golden(self) -> Path:
        return file_in(self.path, f"{self.name}_golden.py", f"golden/{self.name}_golden.py")

    @property
    def script(self) -> Path:
        return self.path / f"test_{self.name}.py"

    @property
    def spec(self) -> Path:
        return file_in(self.path, "SPEC.md")

    @property
    def design(self) -> Path:
        return file_in(self.path, "DESIGN.md")

    @property
    def memory(self) -> Path:
        return file_in(self.path, "MEMORY.md")

    @property
    def cases_file(self) -> Path:
        return file_in(self.path, "eval/test_cases.json", "test_cases.json", "eval/adversarial_suite.json")

    @property
    def workload_file(self) -> Path:
        return file_in(self.path, "eval/bench_cases.json", "bench_cases.json")

    @property
    def tuning(self) -> Path:
        return self.impl.with_name(f"{self.name}_tuning.py")

    @property
    def inputs_file(self) -> Path:
        return file_in(self.path, "eval/test_inputs.py", "test_inputs.py")

    @property
    def target(self) -> Target:
        return Target(self.name, self.impl, self.golden)

    @cached_property
    def manifest(self) -> Manifest:
        return read_manifest(self.spec)

    @cached_property
    def cases(self) -> list[Case]:
        return self.read_cases(self.cases_file)

    def read_cases(self, path: Path) -> list[Case]:
        if not path.exists():
            raise UserError(f"{shown(path)} is missing; `pypto-op adopt {shown(self.path)}` writes the missing files")
        return read_cases(path, self.vocabulary, self.manifest.fixed_dims)

    @cached_property
    def vocabulary(self) -> set[str]:
        """The parameters of the golden and the wrapper, and the keys that the operator's code could look up."""
        words = {str(string.value) for source in _readable(self.inputs_file) for string in source.strings}
        for source in _readable(self.golden, self.impl):
            for node in ast.walk(source.tree):
                if isinstance(node, ast.FunctionDef) and node.name.endswith(("_golden", "_wrapper")):
                    words.update(signature_of(node.args).names)
                    words.update(str(string.value) for string in source.strings if node.args.kwarg)
        return words

    def evidence_hash(self, target: Target | None = None, loaded: Sequence[str] | None = None) -> str:
        """A digest of all that a verdict rests on, so that an edit makes the evidence stale.

        `loaded` is what `further_files` gave for the run.
        """
        import hashlib  # slow to import, and lint never needs it

        own = self._own_files(target or self.target)
        sources = self.sources(own) if loaded is None else [*own, *(self.path / name for name in loaded)]
        digest = hashlib.sha256(b"" if loaded is None else repr(list(loaded)).encode())
        for path in [*sources, self.cases_file]:
            if path.is_file():
                digest.update(plain_bytes(path) + b"\0")
        digest.update(_promise(self.manifest).encode())
        with contextlib.suppress(UserError):  # cases that cannot be read have no evidence
            inherited = {name: size for case in self.cases for name, size in case.inherited.items()}
            digest.update(",".join(f"{name}={size}" for name, size in inherited.items()).encode())
        return digest.hexdigest()[:12]

    def further_files(self, target: Target, loaded: Collection[Path]) -> list[str] | None:
        """The names of those that a run loaded beside the target's own. None if reading the imports finds just them."""
        own = {path.resolve() for path in self._own_files(target)}
        imported = {path.resolve() for path in self.sources(self._own_files(target))}
        if not loaded or {*own, *(path.resolve() for path in loaded)} == imported:
            return None
        return sorted(os.path.relpath(path, self.path.resolve()) for path in loaded if path.resolve() not in own)

    def spec_hash(self) -> str:
        """A digest of the claims in SPEC.md that `evidence_hash` leaves out."""
        import hashlib

        manifest = self.manifest
        outputs = [(name, spec.shape, spec.dtype, spec.range, spec.constant) for name, spec in manifest.outputs.items()]
        sizes = [manifest.dynamic_axes, manifest.dynamic_axes_ranges, manifest.shape_constraints]
        claims = repr([outputs, sizes, manifest.supported_dtypes, manifest.chips])
        return hashlib.sha256(claims.encode()).hexdigest()[:6]

    def _own_files(self, target: Target) -> list[Path]:
        return [target.impl, target.golden, self.inputs_file, *([] if target.module else [self.tuning])]

    def import_path(self) -> list[Path]:
        """The folders from which the operator's files may import, nearest first."""
        own = [self.path, self.impl.parent, self.golden.parent, self.inputs_file.parent, self.path / "modules"]
        above = self.path.parents[:_MAX_NESTING]
        shared = next((self.path.parents[: n + 2] for n, each in enumerate(above) if each.name == OPERATORS), ())
        return list(dict.fromkeys([*own, *shared]))

    def sources(self, files: Iterable[Path]) -> list[Path]:
        """`files`, and the user's own modules that they import, however indirectly."""
        found, roots = list(dict.fromkeys(files)), self.import_path()
        for path in found:
            for module in _imports(path):
                stem = module.replace(".", "/")
                candidates = (root / name for root in roots for name in (f"{stem}.py", f"{stem}/__init__.py"))
                local = next((candidate for candidate in candidates if candidate.is_file()), None)
                if local and local not in found:
                    found.append(local)
        return found


def operator_at(folder: Path) -> Operator | None:
    """The operator whose folder this is, or one of whose subfolders."""
    names = ((operator_name(each), each) for each in enclosing_folders(folder.resolve()))
    return next((Operator(name, each) for name, each in names if name), None)


def all_operators(root: Path | None = None) -> list[Operator]:
    """Every operator under custom/. One that has lost its impl or golden is listed, so that it fails."""
    return list(_operators_under(workspace_root(root) / OPERATORS, _MAX_NESTING))


def _operators_under(parent: Path, depth: int) -> Iterator[Operator]:
    begun = ("*_impl.py", "*_golden.py", "SPEC.md", "test_cases.json", "eval/test_cases.json")
    for folder in sorted(path for path in parent.glob("[!._]*") if path.is_dir()):
        if operator := operator_at(folder):
            yield operator
        elif any(any(folder.glob(pattern)) for pattern in begun):
            yield Operator(folder.name, folder.resolve())
        elif depth > 1:
            yield from _operators_under(folder, depth - 1)


def find_operator(name_or_path: str | Path) -> Operator:
    given = path_of(name_or_path)
    folder = given.parent if given.is_file() else given
    if folder.is_dir():
        if operator := operator_at(folder):
            return operator
        name = folder.resolve().name
        raise UserError(f"{shown(folder)} holds neither {name}_impl.py nor {name}_golden.py")
    operators = all_operators()
    if grouped := [operator for operator in operators if operator.path.name == str(name_or_path)]:
        if len(grouped) == 1:
            return grouped[0]
        raise UserError(f"{str(name_or_path)!r} could be {' or '.join(shown(each.path) for each in grouped)}")
    hint = suggestion(given.name, [operator.path.name for operator in operators])
    raise UserError(f"there is no operator {str(name_or_path)!r} in custom/.{hint or ' Make one with `pypto-op new`.'}")


def _promise(manifest: Manifest) -> str:
    """What SPEC.md adds to the evidence. Stored hashes rest on this very text, so it must never change."""
    inputs = ", ".join(
        f"{name!r}: TensorSpec(shape={spec.shape!r}, dtype={spec.dtype!r}, range={spec.range!r}, "
        f"inplace={spec.inplace!r}, description={spec.description!r})"
        for name, spec in manifest.inputs.items()
    )
    general = manifest.tolerances.general
    later = [  # nothing for a SPEC.md that uses none of these keys
        (name, *keys)
        for name, spec in [*manifest.inputs.items(), *manifest.outputs.items()]
        if any(keys := (spec.kind, spec.optional, spec.dtypes, spec.same_as, spec.into, spec.valid_shape))
    ]
    first = f"({general.rtol!r}, {general.atol!r}, {manifest.default_params!r}, {{{inputs}}})"
    return first + "".join(map(repr, [*later, *manifest.tolerances.particular, *filter(None, [manifest.backward])]))


def _readable(*paths: Path) -> Iterator[PythonSource]:
    for path in paths:
        with contextlib.suppress(UserError):  # importing the file reports this, with its line
            yield read_source(path)


def _imports(path: Path) -> Iterator[str]:
    for node in (node for source in _readable(path) for node in source.statements()):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = f"{node.module}." if node.module else ""
            yield from [package.rstrip("."), *(package + alias.name for alias in node.names)]
