import shutil
import subprocess
import sys

import pytest
from filelock import FileLock
from template.machines import CHECKOUT, Machine

from pypto_op.files import cache_dir


@pytest.fixture(scope="session")
def shared(tmp_path_factory, worker_id):
    """`shared(name, build)` is a folder that is built once, however many workers ask for it."""
    base = tmp_path_factory.getbasetemp()
    root = base if worker_id == "master" else base.parent

    def once(name, build):
        with FileLock(root / f"{name}.lock"):
            if not (root / f"{name}.ready").exists():
                shutil.rmtree(root / name, ignore_errors=True)
                (root / name).mkdir()
                build(root / name)
                (root / f"{name}.ready").touch()
        return root / name

    return once


@pytest.fixture
def developer(tmp_path):
    """A machine whose Python already has the toolkit, torch and PyPTO."""
    return Machine.with_python(sys.executable, tmp_path / "home", cache_dir())


@pytest.fixture
def newcomer(shared, tmp_path):
    """A machine with cookiecutter and nothing else. What the entry points install on it is kept for the session."""

    def build(folder):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", "cookiecutter"], check=True)

    def lend_calculator(cache):  # it is slow to build
        for library in cache_dir().glob("*.so"):
            shutil.copy(library, cache)

    python = shared("only-cookiecutter", build) / "bin/python"
    machine = Machine.with_python(python, tmp_path / "home", shared("newcomer-cache", lend_calculator))
    return machine.where(PIP_COMPILE=0, PYTHONDONTWRITEBYTECODE="")  # compile only the part of torch that is imported


@pytest.fixture
def published(shared, developer):
    """The working tree as a git repository, so that changes are tested before they are committed."""

    def build(folder):
        listing = developer.run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT)
        for name in listing.stdout.split("\0"):
            if (CHECKOUT / name).is_file() and not name.startswith("tests/"):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(CHECKOUT / name, folder / name)
        developer.run("git", "init", cwd=folder)
        developer.commit(folder)

    return shared("pypto-op", build)


@pytest.fixture
def repo(tmp_path, developer):
    """The user's empty git repository."""
    folder = tmp_path / "我的 kernels"
    folder.mkdir()
    developer.run("git", "init", cwd=folder)
    return folder
