"""`pypto_op.interpret`."""

import contextlib
import functools
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pypto_op.errors import KernelError, KernelWarning
from pypto_op.records.outcome import DeviceSetup, Failure, Options, SanitizerFinding, Site
from pypto_op.records.script import InterpretedLaunch
from pypto_op.runtime import backend, forking
from pypto_op.runtime.workers import ResourceLimits, available_memory
from pypto_op.spec.chip_families import read_chips
from pypto_op.worker import jobs


@contextlib.contextmanager
def interpret(*, chip: str | Iterable[str] | None = None, strict: bool = False) -> Iterator[None]:
    """Make every PyPTO launch in this block compute real values on the CPU, for CPU tensors.

    A launch gets the checks of `verify`. If it does not compile, breaks a rule of the device or crashes, it raises
    `KernelError`, and this process stays usable. What is only likely to go wrong on a device is a `KernelWarning`.
    """
    options = Options(chips=read_chips(chip), strict=strict)
    with jobs.redirect_launches(backend.ready_for_forks(), functools.partial(_launch, options)):
        yield


def _launch(options: Options, job: Callable[..., InterpretedLaunch], kernel_site: Site) -> InterpretedLaunch:
    """A failed compile leaves its process unusable, so each launch has one of its own."""
    limits = ResourceLimits(math.inf, int(0.8 * available_memory()))
    setup = DeviceSetup("cpu", None, options, limits.memory_bytes, os.getcwd())
    outcome = forking.run_in_fork(functools.partial(jobs.on_device, setup, job), limits)
    if failure := outcome.failure:
        backend.add_cause(failure, outcome.output, None)
        raise _error(failure, kernel_site)
    launch = outcome.result()
    sys.stdout.write(launch.printed)
    for finding in (each for each in launch.findings if each.severity == "error"):
        raise _error(Failure("kernel", f"{finding.message} [{finding.rule}]", finding.site), kernel_site)
    remarks: list[Any] = [*(each for each in launch.findings if each.severity == "warning"), *launch.limits]
    for remark in remarks:
        site = remark.site or kernel_site
        text = f"{remark.message} [{remark.rule}]" if isinstance(remark, SanitizerFinding) else str(remark)
        warnings.warn_explicit(text, KernelWarning, site.file, site.line)
    return launch


def _error(failure: Failure, kernel_site: Site) -> KernelError:
    site = failure.site or kernel_site
    lines = [f"{site}: {failure.message}"]
    lines += [str(each) for each in failure.findings if each.severity == "error" and each.message not in lines[0]]
    if failure.explanation:
        lines += [f"likely cause: {failure.explanation.cause}", f"fix: {failure.explanation.fix}"]
    lines += [f"log: {failure.log}"] if failure.log else []
    return KernelError("\n".join(lines), site.file, site.line)
