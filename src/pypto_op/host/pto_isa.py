"""pto-isa: the headers that PyPTO needs when it compiles a kernel for the device."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from pypto_op import commands
from pypto_op.errors import UserError
from pypto_op.files import cache_dir

VARIABLE = "PTO_TILE_LIB_CODE_PATH"
DEFAULT_URL = "https://gitcode.com/cann/pto-isa.git"

_HEADERS = ("include/pto/pto-inst.hpp", "include/pto/comm/pto_comm_inst.hpp")
_CLONE_SECONDS = 600


def find(cann_home: Path | None, env: Mapping[str, str]) -> Path | None:
    """The absolute path to use. As in PyPTO, a variable that is set allows no fallback, even if it is empty."""
    if VARIABLE in env:
        return Path(os.path.abspath(os.path.expanduser(env[VARIABLE]))) if env[VARIABLE] else None
    bundled = [cann_home, *sorted(cann_home.glob("*-linux"))] if cann_home else []
    present = [root for root in (*bundled, _our_clone()) if os.path.isdir(root / "include/pto")]
    return min(present, key=lambda root: len(missing_headers(root)), default=None)


def missing_headers(root: Path) -> list[str]:
    return [header for header in _HEADERS if not os.path.isfile(root / header)]


def predates_exp_algorithm(root: Path) -> bool:
    """PyPTO after 0.2.0 needs this type, which pto-isa gained in April 2026."""
    types = root / "include/pto/common/type.hpp"
    return not (os.path.isfile(types) and b"ExpAlgorithm" in types.read_bytes())


def clone(url: str) -> Path:
    """Clone into the cache, where `find` looks last. A clone that fails leaves nothing behind."""
    target = _our_clone()
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch, "new")
        command = ["git", "clone", "--quiet", "--depth=1", "--", url, str(draft)]
        answer = commands.run(
            command, seconds=_CLONE_SECONDS, name="git clone", env=os.environ | {"GIT_TERMINAL_PROMPT": "0"}
        )
        if answer.code:
            raise UserError(f"cannot clone pto-isa from {url}: {answer.last_lines}")
        if missing := missing_headers(draft):
            raise UserError(f"{url} is not pto-isa: it has no {missing[0]}")
        if target.exists():
            target.rename(Path(scratch, "old"))
        draft.rename(target)
    return target


def _our_clone() -> Path:
    return cache_dir() / "pto-isa"
