"""The native libraries of CPU mode, built once and cached: PyPTO's calculator, our hooks in it, and our patch.

The front process builds them, so nothing here imports torch or PyPTO until `load_pypto`.
"""

import contextlib
import ctypes
import functools
import hashlib
import importlib
import importlib.util
import os
import platform
import shlex
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pypto_op import commands
from pypto_op.errors import UserError
from pypto_op.files import cache_dir, write_atomically

PATCH_VARIABLE = "PYPTO_OP_INTERPRETER_PATCH_LIBRARY"
_SWITCH_VARIABLES = ("PYPTO_OP_INTERPRETER_PATCH", "PYPTO_OP_ACCELERATOR")  # the second is its earlier name

_INTERPRETER = "lib/libtile_fwk_interface.so"
_PATCH = Path(__file__).with_name("interpreter_patch.cpp")
_HOOKS = Path(__file__).with_name("calculator_hooks.cpp")
_CHECKSUM_BYTES = 32
_USED_OF_TORCH = ("types", "nn/functional/embedding", "nn/functional/padding")  # torch.h takes twice as long to parse

Notify = Callable[[str], None]


@functools.cache
def _calculator_name() -> str:
    sources = sorted(path for path in _calculator_source().rglob("*") if path.is_file())
    return f"calculator-{_digest([_package('torch') / 'version.py', *sources])}.so"


def calculator_path() -> Path:
    return cache_dir() / _calculator_name()


def _patch_path() -> Path:
    return cache_dir() / f"interpreter-patch-{_digest([_PATCH])}.so"


def hooks_path() -> Path:
    return calculator_path().with_suffix(f".hooks-{_digest([_HOOKS])}.so")


def discard_damaged() -> None:
    """Call this before anything loads the cached libraries: a short one kills the process that maps it."""
    with contextlib.suppress(UserError, OSError):  # without a calculator, or a cache, there is nothing to discard
        for library in (_patch_path(), calculator_path(), hooks_path()):
            content = library.read_bytes() if library.exists() else None
            if content is not None and content != _with_checksum(content[:-_CHECKSUM_BYTES]):
                library.unlink()


def ensure_calculator(torch_build: tuple[str, str, bool], notify: Notify) -> None:
    version, torch_root, new_abi = torch_build

    def build(folder: Path) -> Path:
        notify("Building PyPTO's calculator, once for this torch and PyPTO")
        # Links, because PyPTO's CMake files do not quote these paths.
        (folder / "torch").symlink_to(torch_root)
        (folder / "lib").symlink_to(_package("pypto") / "lib")
        source = folder / "lib" / _calculator_source().relative_to(_package("pypto") / "lib")
        settings = {"VERSION": version, "ROOT_PATH": folder / "torch", "C_GLIBCXX_USE_CXX11_ABI": int(new_abi)}
        defines = [f"-DPY3_MOD_TORCH_{name}={value}" for name, value in settings.items()]
        # torch does the arithmetic, so more optimisation would only slow the build.
        defines += ["-DCMAKE_BUILD_TYPE=None", f"-DCMAKE_CXX_FLAGS=-O1 -DNDEBUG -I{shlex.quote(str(folder / 'lean'))}"]
        _run(["cmake", "-S", str(source), "-B", "build", *defines], folder, notify)
        compiling = ["cmake", "--build", "build", "-j", str(min(4, len(os.sched_getaffinity(0))))]
        header = folder / "lean/torch/torch.h"
        write_atomically(header, "".join(f"#include <torch/{name}.h>\n" for name in _USED_OF_TORCH))
        try:
            _run(compiling, folder, notify)
        except UserError:  # another PyPTO may use more of torch
            header.unlink()
            _run(compiling, folder, notify)
        return next((folder / "build").rglob("libtile_fwk_calculator.so"))

    def build_hooks(folder: Path) -> Path:
        headers = [next((_package("pypto") / "lib").rglob(name)) for name in ("calc_api.h", "securec.h")]
        includes = [f"-I{each}" for header in headers for each in (header.parent, *header.parents[2].glob("include"))]
        return _compiler(_HOOKS, "-D__DEVICE__", *includes)(folder)

    _build_once(calculator_path(), build, notify)
    _build_once(hooks_path(), build_hooks, notify)


def ensure_patch() -> Path | None:
    """None when it is switched off, does not fit this build, or will not compile."""
    interpreter = _package("pypto") / _INTERPRETER
    switch = next(filter(None, map(os.environ.get, _SWITCH_VARIABLES)), "")
    if switch.lower() in ("0", "off", "false", "no") or not interpreter.exists():
        return None
    if patch_refusal().exists():
        return None
    library = _patch_path()
    with contextlib.suppress(UserError):
        _build_once(library, _compiler(_PATCH, "-ldl"), lambda _: None)
    return library if library.exists() else None


def canary_stamp(is_patched: bool) -> Path:
    """A file that exists once the canary has passed on exactly this installation and this adapter."""
    pypto = _package("pypto")
    files = [*pypto.rglob("*.so"), *pypto.rglob("*.py"), calculator_path(), _PATCH, _HOOKS]
    files += Path(__file__).parent.rglob("*.py")
    state = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(files)]
    return cache_dir() / "canary" / hashlib.sha256(repr((state, is_patched)).encode()).hexdigest()[:16]


def patch_refusal() -> Path:
    """A file that exists if the canary passed on this build only without the patch."""
    library = (_package("pypto") / _INTERPRETER).stat()
    return cache_dir() / "canary" / f"unpatched-{library.st_size}-{library.st_mtime_ns}-{_digest([_PATCH])}"


def load_pypto() -> None:
    """Import PyPTO, after the patch if there is one."""
    importlib.import_module("torch")
    library = patch()
    importlib.import_module("pypto")
    if library:
        library.patch_bind(os.fsencode(_package("pypto") / _INTERPRETER))
    with contextlib.suppress(OSError, UserError):  # if it is still being built, each child loads it
        load_calculator()


def stop_compiler_threads() -> None:
    """A fork would wait for them for ever. PyPTO starts them again when it next compiles."""
    library = ctypes.CDLL(str(_package("pypto") / _INTERPRETER))
    with contextlib.suppress(AttributeError):
        instance = library["_ZN3npu8tile_fwk11HostMachine11GetInstanceEv"]
        instance.restype = ctypes.c_void_p
        library["_ZN3npu8tile_fwk11HostMachine13DestroyThreadEv"](ctypes.c_void_p(instance()))


@functools.cache
def patch() -> ctypes.CDLL | None:
    path = os.environ.get(PATCH_VARIABLE)
    return ctypes.CDLL(path, ctypes.RTLD_GLOBAL) if path else None


@functools.cache
def load_calculator() -> ctypes.CDLL:
    """Returns our hooks."""
    ctypes.CDLL(str(calculator_path()), ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(str(hooks_path()))


def _compiler(source: Path, *flags: str) -> Callable[[Path], Path]:
    def build(folder: Path) -> Path:
        command = ["g++", "-std=c++17", "-O1", "-shared", "-fPIC", str(source), *flags, "-o", "built.so"]
        _run(command, folder, lambda _: None)
        return folder / "built.so"

    return build


def _package(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise UserError(f"{name} is not installed; run `pypto-op doctor`")
    return Path(spec.origin).parent


def _calculator_source() -> Path:
    for project in (_package("pypto") / "lib").glob("**/calculator/CMakeLists.txt"):
        return project.parent
    raise UserError(f"the PyPTO in {_package('pypto')} has no calculator, so CPU mode cannot use it")


def _digest(files: Iterable[Path]) -> str:
    digest = hashlib.sha256(repr((platform.machine(), os.confstr("CS_GNU_LIBC_VERSION"))).encode())
    for path in files:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _with_checksum(library: bytes) -> bytes:
    """The loader ignores what follows a library."""
    return library + hashlib.sha256(library).digest()


def _build_once(library: Path, build: Callable[[Path], Path], notify: Notify) -> None:
    """The lock dies with its holder, and the library appears whole or not at all."""
    if library.exists():
        return
    import tempfile

    import filelock  # slow to import, and needed only on the first run

    lock = filelock.FileLock(library.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        notify("Waiting for another run to finish building PyPTO's calculator")
        while not lock.is_locked:
            commands.stop_if_interrupted()
            with contextlib.suppress(filelock.Timeout):
                lock.acquire(timeout=0.2)
    try:
        if not library.exists():
            with tempfile.TemporaryDirectory(prefix="pypto-op-build-") as folder:
                write_atomically(library, _with_checksum(build(Path(folder)).read_bytes()), executable=True)
    finally:
        lock.release()


def _run(command: Sequence[str], folder: Path, notify: Notify) -> None:
    # Under `make -j` the parent's job server would be inherited, without its descriptors.
    env = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")}
    env["TMPDIR"] = str(folder)  # a compiler that is killed leaves its own files
    done = commands.run(command, env=env, cwd=folder, on_wait=lambda seconds: notify(f"  still compiling, {seconds} s"))
    if done.code:
        lines = done.output.splitlines()
        errors = [line for line in lines if "error" in line.lower()][:5] or lines[-5:]
        raise UserError("\n".join([f"{command[0]} could not build PyPTO's calculator:", *errors]))
