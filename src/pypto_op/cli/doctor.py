"""`pypto-op doctor`: what this host has, what it lacks, and the command that fixes each lack."""

import argparse
import json
import os
import platform
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from pypto_op import __version__
from pypto_op.errors import UserError
from pypto_op.host import cann, chips, matrix, packages, pto_isa, readiness, toolchain
from pypto_op.host.allocation import AllBusyError
from pypto_op.host.checks import Check, pip_install, require
from pypto_op.host.versions import PYPTO_WHEEL, release
from pypto_op.records.outcome import Failure
from pypto_op.runtime.backend import Backend
from pypto_op.worker import jobs

# Only these go into a bug report; the rest of the environment can hold secrets.
_REPORTED_VARIABLES = (
    cann.HOME,
    "ASCEND_RT_VISIBLE_DEVICES",
    "ASCEND_VISIBLE_DEVICES",
    "TILE_FWK_DEVICE_ID",
    pto_isa.VARIABLE,
    "PYTHONPATH",
)


@dataclass
class DoctorReport:
    """What `pypto-op doctor --json` prints."""

    pypto_op: str
    platform: str
    python: str
    run_mode: str
    ready: bool
    checks: list[Check]
    environment: dict[str, str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, fit to paste in a bug report")
    parser.add_argument("--npu", action="store_true", help="check only whether kernels can run on an NPU")
    parser.add_argument(
        "--conformance",
        action="store_true",
        help="also compare each operation with its documented values, on the CPU and on an NPU if there is one",
    )
    parser.add_argument(
        "--report",
        type=Path,
        metavar="FILE",
        help="with --conformance, write its Markdown report here (default on an NPU host: conformance-TIME.md)",
    )
    parser.add_argument("--wait", action="store_true", help="with --conformance, queue for a chip when all are busy")
    parser.add_argument(
        "--clone-pto-isa",
        nargs="?",
        const=os.environ.get("PYPTO_OP_PTO_ISA_URL") or pto_isa.DEFAULT_URL,
        metavar="URL",
        help=f"clone pto-isa if it is missing (default: $PYPTO_OP_PTO_ISA_URL, or {pto_isa.DEFAULT_URL})",
    )


def run(args: argparse.Namespace) -> int:
    if args.report and not args.conformance:
        raise UserError("--report is that of --conformance; add that flag")
    if args.clone_pto_isa:
        _clone_pto_isa(args.clone_pto_isa)
    mode = "npu" if args.npu or chips.has_npu() else "cpu"
    checks = _gate() if args.npu else _npu_host() if mode == "npu" else _cpu_host()
    ready = all(check.status != "fail" for check in checks)
    if args.conformance and ready:
        from pypto_op.cli.conformance import run_suite

        checks += [_advisory(_cpu_mode())] if args.npu else []
        has_cpu_mode = any(check.name == "cpu mode" and check.status == "ok" for check in checks)
        modes = ["cpu", "npu"] if mode == "npu" and has_cpu_mode else [mode]
        checks += run_suite(modes, args.wait, args.report)
    differs = ready and any(check.status == "fail" for check in checks)
    if args.json:
        print(_as_json(checks, mode, ready))
    elif args.npu and not ready:
        require(checks, "run kernels on an NPU (`make verify RUN_MODE=cpu` checks values without one)")
    else:
        ending = f"{'Ready' if ready else 'Not ready'} for {mode} mode{', but some values differ' if differs else ''}."
        print(*map(_as_text, checks), f"\n{ending}", sep="\n")
    return 1 if differs else 0 if ready else 2


def _clone_pto_isa(url: str) -> None:
    present = pto_isa.find(cann.find().home if cann.is_installed() else None, os.environ)
    if present and not pto_isa.missing_headers(present):
        print(f"pto-isa is already at {present}", file=sys.stderr)
    else:
        print(f"cloned pto-isa to {pto_isa.clone(url)}", file=sys.stderr)


def _gate() -> list[Check]:
    """What must hold before a run. The real import, not the table of versions, decides whether packages fit."""
    if not chips.has_npu():
        return [Check("driver", "fail", chips.NO_NPU, "run on an Ascend host, or use `make verify` here")]
    checks = [_advisory(check) if check.name == matrix.VERSIONS else check for check in readiness.npu_checks()]
    return [*checks, *_kernel(checks)]


def _npu_host() -> list[Check]:
    checks = readiness.npu_checks()
    return [*checks, *_kernel(checks), _advisory(_cpu_mode())]


def _kernel(earlier: list[Check]) -> list[Check]:
    """Claim a chip, and run a kernel whose answer is known."""
    if any(check.status == "fail" for check in earlier):
        return []
    try:
        with Backend("npu", notify=lambda message: None) as backend:
            backend.prepare()
    except AllBusyError:
        return [Check("kernel", "warn", "none was launched, since no chip is idle", "pypto-op chips --verbose")]
    except UserError as error:
        return [Check("kernel", "fail", " ".join(str(error).split()), "pypto-op explain LOG, with the log above")]
    if faults := backend.chip_faults:
        return [Check("kernel", "warn", f"it runs, but not on every chip: {'; '.join(faults)}", "npu-smi info")]
    return [Check("kernel", "ok", "the canary kernel gives the right values on a chip")]


def _cpu_host() -> list[Check]:
    checks = [toolchain.python(), toolchain.pypto(), toolchain.torch(), toolchain.compilers(toolchain.CALCULATOR_TOOLS)]
    failed = any(check.status == "fail" for check in checks)
    checks.append(Check("cpu mode", "skip", "the canary needs the lines above") if failed else _cpu_mode())
    checks.append(Check("driver", "skip", f"{chips.NO_NPU}, so CANN is not needed"))
    if os.environ.get(cann.HOME) or cann.is_installed():
        shown = {check.name for check in checks}
        checks += [_advisory(check) for check in readiness.npu_checks() if check.name not in shown]
    return checks


def _cpu_mode() -> Check:
    """Run the canary now, whatever an earlier run found."""
    compilers = toolchain.compilers(toolchain.CALCULATOR_TOOLS)
    try:
        with Backend("cpu") as backend:
            backend.run(jobs.run_canary).result()
    except (UserError, Failure) as error:
        found = packages.find("pypto")
        # Any other PyPTO came with CANN or from source, and the wheel would be a step back.
        is_wheel = not found or found.release == release(PYPTO_WHEEL)
        repair = ("--force-reinstall", f"pypto=={PYPTO_WHEEL}") if is_wheel else ("--upgrade", "pypto-op")
        fix = compilers.fix or pip_install(*repair)
        return Check("cpu mode", "fail", " ".join(str(error).split()), fix)
    return Check("cpu mode", "ok", "the canary kernel gives the right values")


def _advisory(check: Check) -> Check:
    return replace(check, status="warn") if check.status == "fail" else check


def _as_text(check: Check) -> str:
    status = check.status.upper() if check.status == "fail" else check.status
    line = f"{status:<6}{check.name:<17}{check.detail}"
    return f"{line}\n{'':<23}fix: {check.fix}" if check.fix else line


def _as_json(checks: list[Check], mode: str, ready: bool) -> str:
    environment = {name: os.environ[name] for name in _REPORTED_VARIABLES if name in os.environ}
    report = DoctorReport(__version__, platform.platform(), platform.python_version(), mode, ready, checks, environment)
    return json.dumps(asdict(report), indent=2, ensure_ascii=False)
