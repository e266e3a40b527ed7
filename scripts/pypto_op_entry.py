"""What make, nox, the other scripts and the operators' test scripts go through to reach the toolkit."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

sys.path.append(os.path.dirname(os.path.abspath(__file__)))  # test scripts load this file by its path

import pypto_op_env as env

WITH_TORCH = {"verify", "watch", "bisect", "bench", "tune", "package", "run", "adopt", "build"}
PYPTO_OP = "pypto_op.cli.main:main"
# Like a console script, this keeps the working directory off sys.path, where a folder could pass for a package.
CALL = "import sys; sys.path[:] = filter(None, sys.path); del sys.argv[0]; from {} import {} as main; sys.exit(main())"


def main() -> NoReturn:
    """`pypto-op` in this workspace's environment, and the three tasks that need more than one command."""
    arguments = sys.argv[1:]
    command = arguments[0] if arguments else "--help"
    with reported():
        if command in TASKS:
            TASKS[command](arguments[1:])
        if command == "verify":
            arguments.insert(1, "--or-all")
        runtime = env.runtime(env.current_pin(), _needs_torch(command, arguments), partial(_stop_at_a_slip, arguments))
        _become(runtime, _calling(PYPTO_OP, arguments))


def call(function: str) -> NoReturn:
    """Hand this script's arguments to `module:function` of the toolkit."""
    with reported():
        runtime = env.runtime(env.current_pin(), needs_torch=not _only_looks(sys.argv))
        _become(runtime, _calling(function, sys.argv[1:]))


def enter() -> None:
    """Return if the running script has all it needs; otherwise start it again where it does."""
    with reported():
        runtime = env.runtime(env.current_pin(), needs_torch=not _only_looks(sys.argv))
        if runtime.python != sys.executable or not set(runtime.paths) <= set(sys.path):
            _become(runtime, sys.argv)
        os.environ.update(runtime.environ())


def _setup(_: list[str]) -> NoReturn:
    runtime = env.runtime(env.current_pin(), needs_torch=True)
    print(f"The toolkit runs on {runtime.python}", flush=True)
    if subprocess.run(["git", "rev-parse"], cwd=env.WORKSPACE, capture_output=True).returncode:
        print("This is not a git repository, so there is no hook yet. Run `git init`, then `make setup` again.")
        sys.exit(0)
    pre_commit = ["pre-commit"] if shutil.which("pre-commit") else [env.pre_commit_python(), "-m", "pre_commit"]
    sys.exit(subprocess.call([*pre_commit, "install"], cwd=env.WORKSPACE) and 2)


def _npu(arguments: list[str]) -> NoReturn:
    runtime = env.runtime(env.current_pin(), needs_torch=False)
    if subprocess.call([runtime.python, *_calling(PYPTO_OP, ["doctor", "--npu"])], env=runtime.environ()):
        sys.exit(2)
    _become(runtime, _calling(PYPTO_OP, ["verify", "--or-all", *arguments, "--run_mode", "npu"]))


def _update(arguments: list[str]) -> NoReturn:
    """It is the newer toolkit that updates the workspace, since only it knows the newer files."""
    target = arguments[0] if arguments and not arguments[0].startswith("-") else ""
    runtime = env.runtime(_newer_pin(target), needs_torch=False)
    os.environ.pop("PYPTO_OP_SOURCE", None)
    os.chdir(env.WORKSPACE)
    _become(runtime, _calling(PYPTO_OP, ["update", *arguments[bool(target) :]]))


def _newer_pin(target: str) -> env.Pin:
    if os.path.exists(os.path.expanduser(target)) or ("://" in target and not target.startswith("git+")):
        return env.pin_from(target)
    if target.startswith("git+"):
        revision = urlsplit(target).path.partition("@")[2]
        source = target[: -len(revision) - 1] if revision else target
    else:
        source, revision = env.current_pin().source, target
    if source.startswith("git+"):
        return env.Pin(source, _commit(source[len("git+") :], revision or "HEAD"))
    if target:
        raise env.SetupError(f"{target} is not a wheel, a checkout or a git+ URL, and the pin is not to git")
    installed = env.this_python().modules.get("pypto_op")
    if installed and source.endswith(".whl") and not os.environ.get("PYPTO_OP_SOURCE"):
        return env.Pin(source, fingerprint=env.fingerprint(Path(installed)))
    return env.Pin(source)


def _commit(url: str, revision: str) -> str:
    listing = subprocess.run(["git", "ls-remote", url, revision, revision + "^{}"], stdout=subprocess.PIPE, text=True)
    if listing.returncode:
        raise env.SetupError(f"cannot reach {url}. Name a wheel or a checkout instead: make update TO=PATH")
    commits = {ref: commit for commit, ref in map(str.split, listing.stdout.splitlines())}
    refs = (revision, f"refs/tags/{revision}^{{}}", f"refs/tags/{revision}", f"refs/heads/{revision}")
    return next((commits[ref] for ref in refs if ref in commits), revision)  # no such branch or tag: a commit


TASKS = {"setup": _setup, "npu": _npu, "update": _update}


def _needs_torch(command: str, arguments: list[str]) -> bool:
    flags = {argument.partition("=")[0] for argument in arguments}
    if _only_looks(arguments) or (command == "bench" and "--from" in flags):
        return False
    return command in WITH_TORCH or (command == "new" and "--golden" in flags)


def _stop_at_a_slip(arguments: list[str], light: env.Runtime) -> None:
    command = [light.python, *_calling("pypto_op.cli.main:check_arguments", arguments)]
    checked = subprocess.run(command, env=light.environ(), capture_output=True)
    if checked.returncode == 2:  # an older toolkit has no such check, and fails otherwise
        sys.stderr.buffer.write(checked.stderr)
        sys.exit(2)


def _only_looks(arguments: list[str]) -> bool:
    return bool({"-h", "--help", "--list"} & set(arguments))


def _calling(function: str, arguments: list[str]) -> list[str]:
    return ["-c", CALL.format(*function.split(":")), sys.argv[0], *arguments]


def _become(runtime: env.Runtime, arguments: list[str]) -> NoReturn:
    """No process stays in between, so signals and the exit code are the toolkit's own."""
    os.execve(runtime.python, [runtime.python, *arguments], runtime.environ())


@contextmanager
def reported() -> Iterator[None]:
    """Exit code 1 means a wrong result, so a failure to set up must not end in a traceback."""
    try:
        yield
    except (env.SetupError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
