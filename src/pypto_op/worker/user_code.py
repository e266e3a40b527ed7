"""Importing an operator's files as they are now, and calling their functions with a case's inputs."""

import ast
import dis
import importlib.util
import inspect
import linecache
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import machinery
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from pypto_op.errors import UserError, suggestion
from pypto_op.files import shown
from pypto_op.spec.folder import Operator
from pypto_op.spec.python_source import python_text

# Each takes the syntax tree and the path of a file that is being imported, and returns the tree to compile.
rewriters: list[Callable[[Any, str], Any]] = []

entered: dict[Operator, Operator] = {}  # each as the front process sent it, with the files that it has read


class _FromSource(machinery.SourceFileLoader):
    """Cached bytecode goes by size and by the second, so it can miss a quick edit."""

    def get_code(self, fullname: str) -> CodeType:
        text = python_text(Path(self.path))
        tree = ast.parse(text, self.path)
        for rewrite in rewriters:
            tree = rewrite(tree, self.path)
        name = self.path.encode(errors="backslashreplace").decode()  # PyPTO takes only file names that are UTF-8
        if name != self.path:
            linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
        return self.source_to_code(tree, name)


def enter(operator: Operator) -> None:
    """Let the operator's files import each other, with no bytecode read or left behind."""
    entered[operator] = operator
    sys.dont_write_bytecode = True
    folders = operator.import_path()
    own = [str(folder) for folder in folders if folder.is_relative_to(operator.path)]
    finder = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES), (_FromSource, machinery.SOURCE_SUFFIXES)
    )

    def hook(entry: str) -> Any:
        if (
            not any(Path(entry).is_relative_to(folder) for folder in folders)
            or "-packages" in entry
            or entry.startswith(sys.base_prefix + "/lib")
        ):
            raise ImportError(entry)
        return finder(entry)

    sys.path_hooks.insert(0, hook)
    for folder in folders:
        sys.path_importer_cache.pop(str(folder), None)
    # The shared folders come last, so that nothing in the user's repo shadows a library.
    sys.path[:] = [*own, *sys.path, *(str(folder) for folder in folders if str(folder) not in own)]


def load_module(path: Path) -> ModuleType:
    loaded = sys.modules.get(path.stem)
    if loaded and getattr(loaded, "__file__", None) == str(path):
        return loaded
    if not path.is_file():
        raise UserError(f"{shown(path)} is missing")
    spec = importlib.util.spec_from_file_location(path.stem, path, loader=_FromSource(path.stem, str(path)))
    assert spec and spec.loader
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load_function(path: Path, name: str) -> Callable[..., Any]:
    module = load_module(path)
    function = getattr(module, name, None)
    if not callable(function):
        defined = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        raise UserError(f"{shown(path)} has no function {name}.{suggestion(name, defined)}")
    return function  # type: ignore[no-any-return]


def parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The function's named parameters."""
    every = inspect.signature(function).parameters
    return {name: each for name, each in every.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}


def bind(function: Callable[..., Any], order: Sequence[str], inputs: Mapping[str, Any]) -> dict[str, str]:
    """For each parameter that gets a value, the name of its input: the same name, or else the next in `order`."""
    known = parameters(function)
    spare = iter([name for name in order if name not in known and name in inputs])
    binding = {}
    for name, parameter in known.items():
        if name in inputs:
            binding[name] = name
        elif parameter.default is parameter.empty:
            binding[name] = next(spare, "")
            if not binding[name]:
                title = getattr(function, "__name__", "the function")
                raise UserError(f"{title} needs {name!r}, but the inputs are: {', '.join(inputs) or 'none'}")
    if known and _uses_keywords(function):
        binding |= {name: name for name in spare}
    return binding


def inputs_taken(function: Callable[..., Any], inputs: Mapping[str, Any]) -> set[str]:
    return set(bind(function, list(inputs), inputs).values() if parameters(function) else inputs)


def _uses_keywords(function: Callable[..., Any]) -> bool:
    """Whether it has **keywords, and looks at them."""
    names = {name for name, each in inspect.signature(function).parameters.items() if each.kind is each.VAR_KEYWORD}
    code = getattr(inspect.unwrap(function), "__code__", None)
    if not names or code is None:
        return bool(names)
    used = (each.argval if isinstance(each.argval, tuple) else (each.argval,) for each in dis.get_instructions(code))
    return any(name in values for values in used for name in names)


def call_with(function: Callable[..., Any], order: Sequence[str], inputs: Mapping[str, Any]) -> Any:
    binding = bind(function, order, inputs)
    known = parameters(function)
    args = [inputs[binding.pop(name)] for name in known if name in binding and _is_positional(known[name])]
    if not known:  # def wrapper(*inputs)
        args = [inputs[name] for name in order if name in inputs]
    return function(*args, **{name: inputs[source] for name, source in binding.items()})


def _is_positional(parameter: inspect.Parameter) -> bool:
    return parameter.kind is parameter.POSITIONAL_ONLY
