"""Finding CANN, and the environment that a process needs in order to use it."""

import functools
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pypto_op import commands
from pypto_op.errors import UserError
from pypto_op.host import pto_isa
from pypto_op.host.versions import OLDEST_CANN, Release, release

HOME = "ASCEND_HOME_PATH"

_SYSTEM_PREFIX = Path("/usr/local/Ascend")
_SET_ENV_SECONDS = 30
_MARK = "\0--\0"
_SHELL_VARIABLES = ("_", "SHLVL", "PWD", "OLDPWD")


@dataclass(frozen=True)
class Cann:
    home: Path
    script: Path | None  # set_env.sh

    @property
    def version(self) -> str | None:
        named = re.fullmatch(r"cann-(\d.*)", self.home.resolve().name)
        return (
            _version_in(self.home, "*-linux/ascend_toolkit_install.info", "ascend_toolkit_install.info")
            or _version_in(self.home, "opp/version.info")
            or (named[1] if named else None)
        )

    @property
    def series(self) -> Release:
        """Major and minor version; empty when unknown."""
        return release(self.version)[:2]

    @property
    def has_ops(self) -> bool:
        signs = ("*-linux/ascend_ops_install.info", "ascend_ops_install.info", "lib64/libhccl.so")
        return any(any(self.home.glob(sign)) for sign in signs)

    @property
    def prefix(self) -> Path:
        return self.home.parent.parent if self.home.parent.name == "ascend-toolkit" else self.home.parent

    @property
    def driver(self) -> Path | None:
        return next(filter(os.path.isdir, (self.prefix / "driver", _SYSTEM_PREFIX / "driver")), None)

    @property
    def driver_version(self) -> str | None:
        return _version_in(self.driver, "version.info") if self.driver else None


def find() -> Cann:
    """The CANN that ASCEND_HOME_PATH names, or else the first supported one in the usual places."""
    if chosen := os.environ.get(HOME):
        return _at(Path(chosen).absolute())
    installed = list(_installed())
    if not installed:
        raise UserError(f"CANN was not found under {' or '.join(map(str, _prefixes()))}, and {HOME} is not set")
    return next((cann for cann in installed if cann.series >= OLDEST_CANN), installed[0])


def is_installed() -> bool:
    try:
        find()
    except UserError:
        return False
    return True


def environment() -> dict[str, str]:
    """The environment for a process that uses the NPU: set_env.sh loaded, and pto-isa's path absolute."""
    cann = find()
    env = dict(os.environ)
    if cann.script and not _is_loaded(cann, env):
        env = dict(_sourced(cann.script, tuple(env.items())))
    env[HOME] = os.path.abspath(env.get(HOME) or cann.home)
    if cann.driver:
        libraries = [str(cann.driver / folder) for folder in ("lib64", "lib64/common", "lib64/driver")]
        paths = [*env.get("LD_LIBRARY_PATH", "").split(os.pathsep), *filter(os.path.isdir, libraries)]
        env["LD_LIBRARY_PATH"] = os.pathsep.join(dict.fromkeys(filter(None, paths)))
    if (headers := pto_isa.find(cann.home, env)) and (headers != cann.home or pto_isa.VARIABLE in env):
        env[pto_isa.VARIABLE] = str(headers)
    return env


def _prefixes() -> list[Path]:
    return list(dict.fromkeys([Path(os.path.expanduser("~/Ascend")), _SYSTEM_PREFIX, Path("/home/developer/Ascend")]))


def _installed() -> Iterator[Cann]:
    for prefix in filter(os.path.isdir, _prefixes()):
        by_version = sorted(prefix.glob("cann-*"), key=lambda home: release(home.name[len("cann-") :]), reverse=True)
        for home in (prefix / "cann", *by_version):
            if os.path.isfile(home / "set_env.sh"):
                yield Cann(home.resolve(), home / "set_env.sh")
        if os.path.isfile(script := prefix / "ascend-toolkit/set_env.sh"):
            yield Cann(script.with_name("latest"), script)


def _at(home: Path) -> Cann:
    scripts = [home / "set_env.sh", home.parent / "set_env.sh"]
    if (old_place := home.parent / "ascend-toolkit/latest").resolve() == home.resolve():
        scripts.append(old_place.with_name("set_env.sh"))
    cann = Cann(home, next(filter(os.path.isfile, scripts), None))
    if not os.path.isdir(home) or not (cann.script or cann.version):
        raise UserError(f"{HOME} is {home}, which holds no CANN")
    return cann


def _is_loaded(cann: Cann, env: Mapping[str, str]) -> bool:
    """Loading the script twice would undo the order that the user has since given to PYTHONPATH and PATH."""
    libraries = filter(None, env.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    return bool(env.get(HOME)) and any(Path(path).resolve().is_relative_to(cann.home.resolve()) for path in libraries)


@functools.cache
def _sourced(script: Path, before: tuple[tuple[str, str], ...]) -> dict[str, str]:
    program = r'script=$1; shift; source "$script"; printf "\0--\0"; /usr/bin/env -0'
    env = dict(before)
    answer = commands.run(
        ["bash", "-c", program, "bash", str(script)], seconds=_SET_ENV_SECONDS, name=str(script), env=env
    )
    chatter, _, listing = answer.stdout.partition(_MARK)
    after = dict(entry.split("=", 1) for entry in listing.split("\0") if "=" in entry)
    if not after.get(HOME):
        raise UserError(f"{script} did not set {HOME}: {replace(answer, stdout=chatter).last_lines}")
    for name in _SHELL_VARIABLES:
        after.pop(name, None)
    return after | {name: env[name] for name in _SHELL_VARIABLES if name in env}


def _version_in(folder: Path, *patterns: str) -> str | None:
    """The `version` key of a key=value file; `innerversion` and `compatible_version` are other things."""
    for file in (file for pattern in patterns for file in folder.glob(pattern) if os.access(file, os.R_OK)):
        if found := re.search(r"^\s*version\s*=\s*\"?([^\s\"]+)", file.read_text(errors="replace"), re.I | re.M):
            return found[1]
    return None
