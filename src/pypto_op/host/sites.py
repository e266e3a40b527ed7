"""Telling the user's code from libraries and from the toolkit."""

import functools
import importlib.util
import os
import sys
import sysconfig


@functools.cache
def is_users(file: str) -> bool:
    return os.path.isabs(file) and not file.startswith(_library_folders())


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    folders += [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    for package in ("pypto_op", "pypto", "torch_npu"):  # any of these may be a checkout
        if (spec := importlib.util.find_spec(package)) and spec.origin:
            folders.append(os.path.dirname(spec.origin))
    return tuple(os.path.join(folder, "") for folder in folders)
