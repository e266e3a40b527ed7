"""The one way to run code against PyPTO: a run mode, made ready once, that takes jobs."""

import contextlib
import dataclasses
import functools
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from pypto_op import __version__, commands
from pypto_op.errors import UserError
from pypto_op.files import cache_dir, new_folder, write_atomically
from pypto_op.host import cann, chips, explain, first_import, readiness, toolchain
from pypto_op.records.outcome import DeviceSetup, Failure, Mode, Options, Outcome
from pypto_op.runtime.chip_pool import ChipPool
from pypto_op.runtime.workers import ResourceLimits, Workers, available_memory
from pypto_op.spec.chip_families import families_in, read_chips
from pypto_op.worker import jobs as worker_jobs
from pypto_op.worker.adapter import native
from pypto_op.worker.adapter.errors import without_false_errors

if TYPE_CHECKING:
    from pypto_op.worker.device import Device

RUN_MODES = ("auto", "npu", "cpu", "sim")
DEFAULT_SECONDS = {"cpu": 60, "sim": 300, "npu": 600}

_DEFAULT_OPTIONS = Options()
_PROBE_SECONDS = 300
_SURVEY_SECONDS = 5
_KEPT_LOGS = 200
# torch would load torch_npu by itself, and a device's runtime does not survive a fork.
_NO_AUTOLOAD = {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
Job = Callable[Concatenate["Device", _Arguments], _Result]  # a function of worker/jobs.py


def resolve_mode(requested: str) -> Mode:
    """`auto` is `npu` wherever there is a trace of one: a busy or broken NPU must never become a CPU pass."""
    modes: dict[str, Mode] = {"npu": "npu", "cpu": "cpu", "sim": "sim"}
    return modes.get(requested) or ("npu" if chips.has_npu() else "cpu")


class Backend:
    """Use it in a `with` block. `wait_flag` is what the user would type in order to `wait`."""

    def __init__(
        self,
        run_mode: str = "auto",
        *,
        jobs: int | None = None,
        seconds: float | None = None,
        memory_gib: float | None = None,
        wait: bool = False,
        wait_flag: str = "--wait",
        chip: str | Iterable[str] | None = None,
        strict: bool = False,
        pdb: bool = False,
        pass_fds: Sequence[int] = (),
        variables: Mapping[str, str] | None = None,
        notify: Callable[[str], None] = lambda message: print(message, file=sys.stderr, flush=True),
    ) -> None:
        commands.resume()
        self.mode = resolve_mode(run_mode)
        self.jobs = 1 if pdb else jobs or len(os.sched_getaffinity(0))
        self.notify = notify
        self.options = _options(self.mode, read_chips(chip), strict)
        if pdb:
            self.options = dataclasses.replace(self.options, terminal=(os.dup(0), os.dup(1)))
            seconds, pass_fds = math.inf, [*pass_fds, *self.options.terminal]
        memory_bytes = memory_gib * 2**30 if memory_gib else 0.8 * available_memory() / min(self.jobs, 4)
        self.limits = ResourceLimits(seconds or DEFAULT_SECONDS[self.mode], int(memory_bytes))
        self._setup_limits = ResourceLimits(max(self.limits.seconds, 300), available_memory())
        self.versions: dict[str, str] = {}
        self._readying = threading.Lock()
        self._slots = threading.Semaphore(self.jobs)
        self._jobs_were_chosen = jobs is not None
        self._chips: ChipPool | None = None
        if self.mode == "npu":
            env = readiness.require_npu_mode()
            first_import.finish(env | _NO_AUTOLOAD, notify)
            self._chips = ChipPool(self._probe, wait, wait_flag, notify)
        else:
            toolchain.require_cpu_mode(building=False)
            native.discard_damaged()
            env = _cpu_environment(self.mode)
            first_import.finish(env | _NO_AUTOLOAD, notify)
        self._env, self._pass_fds = {**env, **_NO_AUTOLOAD, **(variables or {})}, pass_fds
        self._workers = Workers.start(self._env, self.mode != "npu", pass_fds)

    def __enter__(self) -> "Backend":
        return self

    def __exit__(self, error: object = None, *details: object) -> None:
        if isinstance(error, type) and issubclass(error, KeyboardInterrupt):
            commands.interrupt()
        self.close(keep_server=not error)  # after an error, jobs may still be running

    def close(self, keep_server: bool = False) -> None:
        (self._workers.release if keep_server else self._workers.close)()
        if self._chips:
            self._chips.close()
        for descriptor in self.options.terminal:
            os.close(descriptor)

    def prepare(self) -> dict[str, str]:
        """Make the mode ready, or raise UserError. Returns the versions of what runs."""
        with self._readying:
            if not self.versions:
                versions = self._chips.prepare() if self._chips else self._prepare_host()
                self.versions = {"pypto-op": __version__, **versions}
            return self.versions

    def spread(self, operators: int) -> None:
        """Use up to a chip for each operator, or for each job if their number was chosen. Others need chips too."""
        if self._chips:
            self._chips.capacity = self.jobs if self._jobs_were_chosen else operators

    @property
    def chip_faults(self) -> list[str]:
        return self._chips.faults if self._chips else []

    def release_chips(self) -> None:
        """While there is nothing to run."""
        if self._chips:
            self._chips.release()

    @contextlib.contextmanager
    def using(self, **changes: Any) -> Iterator[None]:
        """Change the options of every run inside the block."""
        before, self.options = self.options, dataclasses.replace(self.options, **changes)
        try:
            yield
        finally:
            self.options = before

    @contextlib.contextmanager
    def limited_to(self, seconds: float) -> Iterator[None]:
        before, self.limits = self.limits, dataclasses.replace(self.limits, seconds=seconds)
        try:
            yield
        finally:
            self.limits = before

    def run(
        self, job: Job[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Outcome[_Result]:
        """Call `job` in a new child, with a `Device` and then the arguments."""
        self.prepare()
        options = self.options

        def attempt(chip: int | None) -> Outcome[_Result]:
            outcome = self._run(job, self.limits, chip, options, *args, **kwargs)
            failure = outcome.failure
            if failure and failure.traced and not any(finding.severity == "error" for finding in failure.findings):
                # The sanitizer's own probes must never be what fails a kernel.
                plain = self._run(job, self.limits, chip, dataclasses.replace(options, sanitize=False), *args, **kwargs)
                if plain.failure:
                    plain.failure.findings += failure.findings
                return plain
            return outcome

        with self._slots:
            outcome = self._chips.lend(attempt) if self._chips else attempt(None)
        if outcome.failure:
            self.add_cause(outcome.failure, outcome.output)
        return outcome

    def _run(
        self,
        job: Callable[..., _Result],
        limits: ResourceLimits,
        chip: int | None = None,
        options: Options = _DEFAULT_OPTIONS,
        /,
        *args: Any,
        **kwargs: Any,
    ) -> Outcome[_Result]:
        setup = DeviceSetup(self.mode, chip, options, limits.memory_bytes, os.getcwd())
        call = functools.partial(worker_jobs.on_device, setup, job, *args, **kwargs)
        keep_in = None if chip is None else new_folder(cache_dir() / "npu-runs", job.__name__, _KEPT_LOGS)
        return dataclasses.replace(self._workers.run(call, limits, keep_in), chip=chip)

    def _probe(self, chip: int) -> Outcome[dict[str, str]]:
        limits = ResourceLimits(_probe_seconds(), self._setup_limits.memory_bytes)
        outcome = self._run(worker_jobs.run_canary, limits, chip)
        if outcome.failure:
            self.add_cause(outcome.failure, outcome.output)
        return outcome

    def _prepare_host(self) -> dict[str, str]:
        versions, torch_build = self._set_up(worker_jobs.describe)
        if self.mode == "cpu":
            native.ensure_calculator(torch_build, self.notify)
            if not native.canary_stamp(native.PATCH_VARIABLE in self._env).exists():
                self._run_canary()
                write_atomically(native.canary_stamp(native.PATCH_VARIABLE in self._env), "")
        return versions

    def _run_canary(self) -> None:
        try:
            self._set_up(worker_jobs.run_canary)
        except UserError:
            if not self._env.pop(native.PATCH_VARIABLE, None):
                raise
            self._workers.close()
            self._workers = Workers.start(self._env, True, self._pass_fds)
            self._set_up(worker_jobs.run_canary)
            write_atomically(native.patch_refusal(), "")

    def _set_up(self, job: Job[[], _Result]) -> _Result:
        outcome = self._run(job, self._setup_limits)
        if outcome.failure and outcome.failure.kind == "unknown_pypto":
            raise UserError(outcome.failure.message)
        if outcome.failure:
            raise UserError(
                f"{self.mode} mode does not work on this installation: {outcome.failure.message}"
                f"\nThe log is {keep_log(outcome.output)}; `pypto-op doctor` checks the host."
            )
        return outcome.result()

    def add_cause(self, failure: Failure, output: str) -> None:
        """Complete `failure` from what its child printed and logged."""
        add_cause(failure, output, self.versions.get("pypto"))


def add_cause(failure: Failure, output: str, pypto_version: str | None) -> None:
    output = without_false_errors(output)
    if failure.kind in ("kernel", "crash", "exception", "host", "timeout"):
        is_pythons = failure.kind == "kernel" and not (failure.error_code or failure.reason_is_logged)
        found = explain.explain(f"{failure.message}\n{output}", pypto_version, is_error_shown=is_pythons)
        failure.explanation = found[0] if found else None
        if failure.reason_is_logged or failure.kind == "crash":
            failure.message = "\n".join([failure.message, *explain.logged_errors(output)[:2]])
    if failure.kind != "input" and output.strip():
        failure.log = keep_log(output)


@functools.cache
def ready_for_forks() -> str | None:
    """Build what CPU mode needs, and prove it once. Returns the interpreter patch, if that may be loaded."""
    native.discard_damaged()
    is_built = native.calculator_path().exists() and native.hooks_path().exists()
    if not (is_built and native.canary_stamp(bool(native.ensure_patch())).exists()):
        backend = Backend("cpu", jobs=1)
        with contextlib.closing(backend):
            backend.prepare()
    patch = native.ensure_patch()
    return str(patch) if patch else None


def _probe_seconds() -> float:
    """Not --timeout, which may be too short for the imports and a first compile."""
    return commands.seconds_from("PYPTO_OP_PROBE_TIMEOUT", _PROBE_SECONDS)


def _options(mode: Mode, asked: tuple[str, ...], strict: bool) -> Options:
    host_chip = _host_chip()
    if mode == "npu" and host_chip and asked and asked != (host_chip,):
        raise UserError(f"--chip says {','.join(asked)}, but this host's NPUs are {host_chip}; add --run_mode cpu")
    return Options(chips=asked, host_chip=host_chip, strict=strict)


def _host_chip() -> str | None:
    with contextlib.suppress(UserError):  # a broken driver is reported where a chip is needed
        names = [device.chip.name for device in chips.survey(_SURVEY_SECONDS)] if chips.has_npu() else []
        return next((family for name in names for family in families_in(name)), None)
    return None


def run_without_device(job: Callable[[], _Result], seconds: float) -> Outcome[_Result]:
    """For a job that needs only torch, so that no calculator is built and no chip is claimed."""
    workers = Workers.start({**os.environ, **_ONE_THREAD, **_NO_AUTOLOAD}, with_pypto=False)
    outcome = workers.run(job, ResourceLimits(seconds, available_memory()))
    workers.release()
    return outcome


def keep_log(text: str) -> Path:
    """Save a child's output outside the user's tree. Only the newest logs are kept."""
    folder = cache_dir() / "logs"
    path = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}.log"
    write_atomically(path, text)
    for old in sorted(folder.glob("*.log"))[:-_KEPT_LOGS]:
        with contextlib.suppress(OSError):
            old.unlink()
    return path


def _cpu_environment(mode: Mode) -> dict[str, str]:
    # With CANN in sight PyPTO wants a device, or starts a simulator that overwrites the interpreter's results.
    hidden = (cann.HOME, native.PATCH_VARIABLE)
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    env.update(_ONE_THREAD, ASCEND_SLOG_PRINT_TO_STDOUT="1")
    if mode == "cpu":
        toolchain.require_cpu_mode(building=not native.calculator_path().exists())
        if patch := native.ensure_patch():
            env[native.PATCH_VARIABLE] = str(patch)
    return env
