"""Which toolkit a workspace uses: the one whose template wrote it. scripts/pypto_op_env.py reads the pin."""

import contextlib
import io
import json
import re
import runpy
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from pypto_op import __version__, commands
from pypto_op.errors import UserError
from pypto_op.scaffold.answers import PACKAGE, TEMPLATE

STATE = Path(".pypto-op")
PIN_FILE = STATE / "pin.json"
NOT_INSTALLED = {"tests", "docs", "benchmarks", "examples", "dist"}
INSTALLER_NOTES = {"INSTALLER", "REQUESTED", "RECORD", "direct_url.json"}


@dataclass(frozen=True)
class Pin:
    """A `git+` URL and a commit, a checkout, or an archive that the workspace keeps."""

    source: str
    commit: str = ""
    archive: bytes = b""  # the content of `source`, for a toolkit that cannot be fetched again

    @property
    def repository(self) -> str | None:
        return self.source.removeprefix("git+") if self.commit else None

    def text(self) -> str:
        fields = {"source": self.source, "commit": self.commit, "version": __version__, "fingerprint": fingerprint()}
        return json.dumps({key: value for key, value in fields.items() if value}, indent=2) + "\n"


def fingerprint() -> str:
    return str(runpy.run_path(str(TEMPLATE / "scripts" / "pypto_op_env.py"))["fingerprint"](PACKAGE))


def own_pin() -> Pin:
    """The pin for the toolkit that is running."""
    if TEMPLATE.parent != PACKAGE:
        return _checkout(TEMPLATE)
    distribution = next(iter(metadata.distributions(name="pypto-op", path=[str(PACKAGE.parent)])))
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if origin.get("vcs_info", {}).get("vcs") == "git":
        return Pin(_pip_url(origin["url"]), origin["vcs_info"]["commit_id"])
    # Never by name: on a package index that name could be anybody's.
    return Pin(str(STATE / f"pypto_op-{__version__}-py3-none-any.whl"), archive=_wheel(distribution))


def template_pin(template: str, start: Path) -> Pin:
    """The pin for the template that cookiecutter, started in `start`, was given."""
    if template.lower().endswith(".zip"):
        return Pin(str(STATE / "pypto-op.zip"), archive=_source_archive())
    origin = None if (start / template).resolve() == TEMPLATE else git(TEMPLATE, "config", "remote.origin.url")
    commit = git(TEMPLATE, "rev-parse", "HEAD")
    return Pin(_pip_url(origin), commit) if origin and commit else own_pin()


def git(folder: Path, *arguments: str) -> str | None:
    """What a git command prints, or None if it fails."""
    with contextlib.suppress(UserError):
        done = commands.git(folder, *arguments)
        return None if done.code else done.stdout.strip()
    return None


def _checkout(root: Path) -> Pin:
    """No commit describes a checkout that has changes, so the pin is then the folder itself."""
    clean = (root / ".git").exists() and git(root, "status", "--porcelain") == ""
    commit = git(root, "rev-parse", "HEAD") if clean else None
    return Pin(_pip_url(str(root)), commit) if commit else Pin(str(root))


def _pip_url(remote: str) -> str:
    if remote.startswith("/"):
        return f"git+{Path(remote).as_uri()}"
    if "://" not in remote:  # git@host:org/repo
        return "git+ssh://" + remote.replace(":", "/", 1)
    return "git+" + re.sub(r"^(https?://)[^/]*@", r"\1", remote)  # the pin is committed, so it holds no token


def _wheel(distribution: metadata.Distribution) -> bytes:
    """The installed package, packed again: the file that it came from may be gone."""
    listed = distribution.files or []
    kept = [f for f in listed if f.parts[0] not in ("..", "bin") and f.suffix != ".pyc"]
    files = {str(file): file.read_binary() for file in kept if file.name not in INSTALLER_NOTES}
    record = next(str(file) for file in listed if file.name == "RECORD")
    rows = [f"{f},{f.hash.mode}={f.hash.value},{f.size}\n" for f in kept if str(f) in files and f.hash]
    return _zipped({**files, record: "".join([*rows, f"{record},,\n"]).encode()})


def _source_archive() -> bytes:
    tops = [top for top in TEMPLATE.iterdir() if top.is_file() or not (top.name in NOT_INSTALLED or top.name[0] == ".")]
    paths = [path for top in tops for path in (top, *top.rglob("*")) if path.is_file() and path.suffix != ".pyc"]
    return _zipped({f"pypto-op/{path.relative_to(TEMPLATE)}": path.read_bytes() for path in paths})


def _zipped(files: Mapping[str, bytes]) -> bytes:
    """The same files always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
