"""Run a command in the development environment, .venv-dev/, which is rebuilt whenever pyproject.toml changes."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "scripts"))

import pypto_op_env as env  # noqa: E402
from pypto_op_entry import reported  # noqa: E402

with reported():
    env.check_system()
    python = env.cpu_python(needs_torch=True)
    state = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()[:12]
    folder = ROOT / ".venv-dev" / state
    for outdated in folder.parent.glob("*/"):
        if outdated != folder:
            shutil.rmtree(outdated, ignore_errors=True)
    torch = re.findall(r'"(torch==[\d.]+)"', (ROOT / "pyproject.toml").read_text())
    is_new = not (folder / "ready").exists()
    env.venv(python, folder, "the development environment", [*torch, "--editable", f"{ROOT}[cpu,dev]"])
    # The tests start hundreds of processes, and each would compile its imports anew if bytecode is never written.
    large = r"/site-packages/(torch|sympy|networkx|mypyc?|fontTools|numpy|.*/tests)/"  # and mostly unused
    sources = [ROOT / "src", folder / "lib"] if is_new else [ROOT / "src"]
    subprocess.run([folder / "bin/python", "-m", "compileall", "-qq", "-x", large, *sources], check=False)
    os.environ["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    os.execvp(sys.argv[1], sys.argv[1:])
