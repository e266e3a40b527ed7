"""`pypto_op.interpret`."""

import contextlib
import os
import sys
import threading
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator

from pypto_op.errors import KernelError, KernelWarning
from pypto_op.records.outcome import DeviceSetup, Failure, Options, Outcome, Site
from pypto_op.records.script import InterpretedLaunch
from pypto_op.report.text import cause_and_fix
from pypto_op.runtime import backend
from pypto_op.runtime.forking import Fork
from pypto_op.runtime.workers import available_memory
from pypto_op.spec.chip_families import read_chips
from pypto_op.worker import jobs

_MOST_FORKS = 8


@contextlib.contextmanager
def interpret(*, chip: str | Iterable[str] | None = None, strict: bool = False) -> Iterator[None]:
    """Make every PyPTO launch in this block compute real values on the CPU, for CPU tensors.

    A launch gets the checks of `verify`. If it does not compile, breaks a rule of the device or crashes, it raises
    `KernelError`, and this process stays usable. What is only likely to go wrong on a device is a `KernelWarning`.

    Args:
        chip: Whose rules apply: `A2`, `A3`, `A5`, or several. By default A2.
        strict: Make each warning about the device a `KernelError`.
    """
    options = Options(chips=read_chips(chip), strict=strict)
    patch = backend.ready_for_forks()
    forks = _Forks(DeviceSetup("cpu", None, options, int(0.8 * available_memory()), os.getcwd()))
    with contextlib.closing(forks), jobs.redirect_launches(patch, forks.launch):
        yield


class _Forks:
    """A failed compile leaves its process unusable, so each kernel has one of its own for each set of shapes."""

    def __init__(self, setup: DeviceSetup) -> None:
        self._setup, self._lock = setup, threading.Lock()
        self._forks: dict[Hashable, Fork] = {}  # the latest last

    def launch(
        self, key: Hashable, job: Callable[..., InterpretedLaunch], contents: list[bytes], site: Site
    ) -> InterpretedLaunch:
        key = key, threading.current_thread()  # a fork ends with the thread that made it
        with self._lock:
            fork = self._forks.pop(key, None)
            if fork and not fork.is_waiting:
                fork.close()
                fork = None
            self._forks[key] = fork = fork or Fork(self._setup, job)
            if len(self._forks) > _MOST_FORKS:
                self._forks.pop(next(iter(self._forks))).close()
            return _reported(fork.ask(contents), site)

    def close(self) -> None:
        while self._forks:
            self._forks.popitem()[1].close()


def _reported(outcome: Outcome[InterpretedLaunch], kernel_site: Site) -> InterpretedLaunch:
    if failure := outcome.failure:
        backend.add_cause(failure, outcome.output, None)
        raise _error(failure, kernel_site)
    launch = outcome.result()
    sys.stdout.write(launch.printed)
    for finding in (each for each in launch.findings if each.severity == "error"):
        raise _error(Failure("kernel", f"{finding.message} [{finding.rule}]", finding.site), kernel_site)
    remarks = [(f"{each.message} [{each.rule}]", each.site) for each in launch.findings if each.severity == "warning"]
    remarks += [(str(limit), limit.site) for limit in launch.limits]
    for text, own_site in remarks:
        site = own_site or kernel_site
        warnings.warn_explicit(text, KernelWarning, site.file, site.line)
    return launch


def _error(failure: Failure, kernel_site: Site) -> KernelError:
    site = failure.site or kernel_site
    lines = [f"{site}: {failure.message}"]
    lines += [str(each) for each in failure.findings if each.severity == "error" and each.message not in lines[0]]
    lines += cause_and_fix(failure.explanation)
    lines += [f"log: {failure.log}"] if failure.log else []
    return KernelError("\n".join(lines), site.file, site.line)
