"""How fast the lint command starts, and how its time grows with the size of a file.

The figures are CPU time. The command has one thread, so on an idle host that is also the time that a user waits.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from pypto_op.scaffold.generate import generate

KINDS = ("elementwise", "reduction", "matmul", "attention", "scan")
LINT = ("-m", "pypto_op", "lint")


def measure() -> list[tuple[str, str, str, bool]]:
    """Rows of what was measured, the figure, the target, and whether it was met."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        operators = [generate(kind, kind, "float32", workspace=scratch) for kind in KINDS]
        files = [_kernels(operators, scratch, lines) for lines in (0, 5_000, 40_000)]
        python, cold = _best([("-c", "pass"), (*LINT, str(operators[1]))], scratch, repeats=15)
        commands = [*((*LINT, str(file)) for file in files), ("-m", "py_compile", str(files[-1]))]
        empty, small, large, compiling = _best(commands, scratch, repeats=9)
        _, few, many = (file.read_text().count("\n") for file in files)
    start, speed, growth = cold / python, large / compiling, ((large - empty) / many) / ((small - empty) / few)
    return [
        ("Lint one operator from a cold start / `python -c pass`", f"{start:.1f}", "at most 12", start <= 12),
        ("Lint 40,000 lines of kernels / `py_compile` on them", f"{speed:.1f}", "at most 4", speed <= 4),
        ("Lint time a line, 40,000 against 5,000 lines", f"{growth:.2f}x", "at most 1.5x", growth <= 1.5),
    ]


def _kernels(operators: list[Path], scratch: Path, lines: int) -> Path:
    """One file that repeats every generated impl, each time under new names."""
    impls = [(folder.name, (folder / f"{folder.name}_impl.py").read_text()) for folder in operators]
    rounds = -(-lines // sum(text.count("\n") for _, text in impls))
    path = scratch / f"kernels{lines}.py"
    path.write_text("".join(text.replace(f"{op}_", f"{op}{copy}_") for copy in range(rounds) for op, text in impls))
    return path


def _best(commands: list[tuple[str, ...]], scratch: Path, repeats: int) -> list[float]:
    """Each command's least time. They take turns, so that a busy moment does not favour one."""
    # An installed package has its bytecode, which a checkout may not; the first run writes it.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    rounds = [[_cpu_time(command, env) for command in commands] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def _cpu_time(arguments: tuple[str, ...], env: dict[str, str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run([sys.executable, *arguments], env=env, check=True, capture_output=True, text=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if output and not output.startswith("No findings"):  # giving up on part of a file would flatter the figure
        raise RuntimeError(f"the benchmark's source should lint clean:\n{output[:500]}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
