"""Mapping the NPU in the Python processes that a script starts. They load this first, so it must not import torch."""

import importlib
import os
import pickle
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from pypto_op.records.outcome import DeviceSetup
from pypto_op.worker import forkserver

_SITECUSTOMIZE = """
import os, sys

if sys.prefix == {prefix!r}:
    from pypto_op.worker import subprocesses

    subprocesses.map_on_import({request!r})
sys.path.remove(os.path.dirname(__file__))
ours = sys.modules.pop("sitecustomize")
try:
    import sitecustomize  # the installation's own
except ImportError:
    sys.modules["sitecustomize"] = ours
"""


def map_in_future(setup: DeviceSetup, journal: str) -> None:
    folder = forkserver.job_folder()
    (folder / "site").mkdir()
    text = _SITECUSTOMIZE.format(prefix=sys.prefix, request=pickle.dumps((setup, journal, folder)))
    (folder / "site/sitecustomize.py").write_text(text, encoding="utf-8")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")]))


def map_on_import(request: bytes) -> None:
    """Many processes never import torch, and should not wait for it."""
    sys.meta_path.insert(0, _FirstImport(*pickle.loads(request)))


class _FirstImport:
    def __init__(self, setup: DeviceSetup, journal: str, folder: Path) -> None:
        self._request = setup, journal, folder

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in ("torch", "torch_npu", "pypto") else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        sys.meta_path.remove(self)
        del sys.modules[placeholder.__name__]
        importlib.import_module("pypto_op.worker.script").join(*self._request)
        importlib.import_module(placeholder.__name__)
