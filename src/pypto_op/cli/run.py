"""`pypto-op run`."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from pypto_op.cli.options import add_device_flags, positive
from pypto_op.errors import UserError, closest
from pypto_op.records.outcome import Failure
from pypto_op.records.script import ScriptResult
from pypto_op.report.text import cause_and_fix, counted, printable
from pypto_op.runtime.script import run_script


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False
    parser.add_argument(
        "--timeout", type=positive(float), metavar="SECONDS", help="the time limit for the script (default: none)"
    )
    parser.add_argument(
        "--memory",
        type=positive(float),
        metavar="GIB",
        help="the memory limit for the script (default: most of what is free)",
    )
    add_device_flags(parser)
    parser.add_argument("--sanitize", action="store_true", help="also trace each view and assemble, as verify does")
    parser.add_argument(
        "-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does; its own arguments follow"
    )
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="SCRIPT", help="a Python file, then its arguments")


def run(args: argparse.Namespace) -> int:
    script = args.words[1:] if args.words[:1] == ["--"] else args.words
    command = ["-m", *args.module, *args.words] if args.module else script
    if not command:
        raise UserError("name a script, as in `pypto-op run example.py`, or a module after -m")
    if not args.module:
        _check_readable(Path(command[0]))
    result = run_script(
        command, args.timeout, args.sanitize, memory_gib=args.memory, chip=args.chips, strict=args.strict
    )
    print(printable("\n".join(f"pypto-op run: {line}" for line in _summary_lines(result))), file=sys.stderr)
    return result.exit_code


def _check_readable(script: Path) -> None:
    if script.is_dir():
        raise UserError(f"{script} is a folder; name a Python file, or use `pypto-op verify` for an operator")
    if not script.exists():
        meant = closest(script.name, [file.name for file in script.parent.glob("*.py")])
        raise UserError(
            f"there is no script {script}." + (f" Did you mean {script.with_name(meant)}?" if meant else "")
        )


def _summary_lines(result: ScriptResult) -> list[str]:
    lines = _failure_lines(result.failure) if result.failure else []
    lines += [f"the script called {name}, which is not supported on the CPU" for name in result.unsupported]
    for limit in dict.fromkeys(limit for launch in result.launches for limit in launch.limits):
        lines.append(f"note: {limit.site}: {limit}" if limit.site else f"note: {limit}")
    found = {(each.rule, each.site): each for launch in result.launches for each in launch.findings}
    findings = [each for each in found.values() if each.severity != "hint"]
    lines += [f"{finding.severity}: {finding}" for finding in findings]
    if not all(launch.was_tiled for launch in result.launches):
        lines.append("note: kernels in a `pypto.function` block are interpreted without the compiler's tiling checks")
    if any(launch.asked_for_sim for launch in result.launches):
        lines.append("note: the script asked for sim mode, in which most scripts skip their comparisons")
    count, names = len(result.launches), list(dict.fromkeys(launch.kernel for launch in result.launches))
    tally = Counter(finding.severity for finding in findings)
    ending = "".join(f"{counted(n, severity)}; " for severity, n in tally.items()) + f"exit code {result.exit_code}"
    if not count:
        return [*lines, f"0 kernels ran on the CPU, so nothing was proved about any kernel; {ending}"]
    listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
    return [
        *lines,
        f"{counted(count, 'kernel')} ran on PyPTO's CPU interpreter ({listed}); {ending}",
        "this is CPU evidence, judged only by the script's own checks; not yet run on an NPU",
    ]


def _failure_lines(failure: Failure) -> list[str]:
    lines = f"error: {failure}".splitlines()
    # The first finding of a broken limit is the failure's own message.
    further = failure.findings[1:] if failure.kind == "device_limit" else failure.findings
    lines += [f"error: {each}" for each in further if each.severity == "error"]
    lines += cause_and_fix(failure.explanation)
    return lines + ([f"log: {failure.log}"] if failure.log else [])
