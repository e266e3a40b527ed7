"""Where the toolkit keeps its own files, and how it replaces a file without ever leaving half of one."""

import os
import re
import time
from pathlib import Path

from pypto_op.errors import UserError


def cache_dir() -> Path:
    """The per-user cache; `PYPTO_OP_CACHE` moves it."""
    import platformdirs  # slow to import, and lint never needs it

    path = Path(os.environ.get("PYPTO_OP_CACHE") or platformdirs.user_cache_dir("pypto-op")).absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot use {path} as the cache ({error.strerror}); set PYPTO_OP_CACHE") from None
    return path


def new_folder(parent: Path, title: str, keep: int | None = None) -> Path:
    """A folder named after the time, so that nothing is overwritten. With `keep`, only that many older ones stay."""
    import shutil  # these are slow to import, and lint never needs them
    import tempfile

    for old in sorted(parent.glob("*"))[:-keep] if keep else ():
        shutil.rmtree(old, ignore_errors=True)
    parent.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=f"{time.strftime('%Y%m%d-%H%M%S')}-{title}-", dir=parent)).absolute()


def write_atomically(path: Path, content: str | bytes, executable: bool = False) -> None:
    """Replace `path` in one step, keeping its permissions and any link that points to it."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # /dev/stdout, a pipe
            path.write_bytes(data)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(target)
        draft = target.with_name(f".{target.name}.{os.getpid()}.{os.urandom(4).hex()}.tmp")
        try:
            draft.write_bytes(data)
            mode = (target if target.exists() else draft).stat().st_mode
            if executable or target.exists():
                draft.chmod(mode | (mode & 0o444) >> 2 if executable else mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


def _remove_abandoned_drafts(target: Path) -> None:
    """Those of a process that was killed while it wrote."""
    for name in os.listdir(target.parent):
        draft = re.fullmatch(rf"\.{re.escape(target.name)}\.(\d+)\.[0-9a-f]{{8}}\.tmp", name)
        if draft and not os.path.exists(f"/proc/{draft[1]}"):
            target.with_name(name).unlink(missing_ok=True)


def plain_bytes(path: Path) -> bytes:
    """A file's content, the same whichever system checked it out."""
    return path.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


def content_digest(path: Path) -> str:
    """Empty for a file that is gone."""
    import hashlib  # slow to import, and lint never needs it

    return hashlib.sha256(plain_bytes(path)).hexdigest() if path.is_file() else ""


def shown(path: Path | str) -> str:
    """A path as a user would type it from here."""
    try:
        return str(Path(path).absolute().relative_to(Path.cwd()))
    except ValueError:
        return str(path)


def own_command() -> str:
    """`pypto-op` as a user would type it from here. A workspace's entry point says so when it is the only way in."""
    return shown(os.environ.get("PYPTO_OP_COMMAND") or os.environ.get("PYPTO_OP_DOOR") or "pypto-op")
