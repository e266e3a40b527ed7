"""`pypto_op.verify`. The command and the test scripts call it too."""

import contextlib
import math
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pypto_op.errors import UserError, suggestion
from pypto_op.records.run import RunResult, worst
from pypto_op.report.formats import as_json, as_junit
from pypto_op.report.page import as_html
from pypto_op.report.saving import UNFINISHED, saver
from pypto_op.runtime.backend import RUN_MODES, resolve_mode
from pypto_op.spec.chip_families import read_chips
from pypto_op.spec.folder import Operator, Target, all_operators, find_operator
from pypto_op.verification.changes import changed_operators
from pypto_op.verification.lint_advice import add_lint_advice
from pypto_op.verification.runner import Runner
from pypto_op.verification.selection import Levels, Selection
from pypto_op.verification.verdict import verify_operators


def verify(
    *operators: str | Path,
    all: bool = False,
    changed: str | None = None,
    case: str | Iterable[str] = (),
    levels: Levels = None,
    full: bool = False,
    suite: str | Path | None = None,
    run_mode: str = "auto",
    chip: str | Iterable[str] | None = None,
    strict: bool = False,
    jobs: int | None = None,
    timeout: float | None = None,
    memory: float | None = None,
    wait: bool = False,
    verbose: bool = False,
    pdb: bool = False,
    json: str | Path | None = None,
    junit: str | Path | None = None,
    html: str | Path | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    _target: Target | None = None,
) -> RunResult:
    """Compare each operator's kernel with its golden, record the verdict in its MEMORY.md, and return it.

    This is `pypto-op verify`. A wrong result or a crash is in the returned record, whose `passed` is then false.
    Kernels run in child processes, and a second call does not wait for torch to be imported again.

    Args:
        operators: Names under custom/, or folders.
        all: Verify every operator under custom/.
        changed: Verify only the operators that differ from this git revision.
        case: Run only the case with this id, or with one of these.
        levels: Run only the cases of these levels, as in `3`, `"L2,L3"` or `[2, 3]`.
        full: Also run derived cases: other sizes, values and block sizes, and second calls.
        suite: A file of cases to use in place of the operator's.
        run_mode: `npu`, `cpu`, `sim` (compiles, but checks no values) or `auto` (`npu` on an NPU host, else `cpu`).
        chip: Whose rules apply: `A2`, `A3`, `A5`, or several. By default SPEC.md's chips, else this host's, else A2.
        strict: Make each warning about the device an error.
        jobs: How many cases run at a time. By default every core is used, or a chip for each operator.
        timeout: Seconds for each case. By default $PYPTO_OP_TIMEOUT, else 60 on cpu, 300 in sim and 600 on npu.
        memory: GiB for each case. By default a share of what is free.
        wait: Queue for a chip when all are busy.
        verbose: Keep what each case printed, as its `output`.
        pdb: Stop in pdb at each `breakpoint()`, one case at a time. Such a run is not recorded.
        json: A file for the result as JSON.
        junit: A file for the result as JUnit XML.
        html: A file for a page that maps the errors of each output.
        on_progress: Called with the number of cases done, and the number planned.

    Raises:
        UserError: An argument is wrong, such as an operator that does not exist.
    """
    for value in (*operators, suite or "", json or "", junit or "", html or ""):
        if not isinstance(value, str | os.PathLike):
            raise UserError(f"an operator, a suite or a report is given as a name or a path, not as {value!r}")
    if (run_mode := str(run_mode).lower()) not in RUN_MODES:
        raise UserError(f"there is no run mode {run_mode!r}.{suggestion(run_mode, RUN_MODES)}")
    kinds = ((json, "verify", as_json), (junit, "junit", as_junit), (html, "html", as_html))
    reports = [(Path(path), kind, render) for path, kind, render in kinds if path]
    if len({path.resolve() for path, *_ in reports}) < len(reports):
        raise UserError("give each report a file of its own")
    unfinished = RunResult("error", resolve_mode(run_mode), {}, [], UNFINISHED)
    savers = [saver(path, kind, render, unfinished) for path, kind, render in reports]
    chosen = choose_operators(operators, all, changed)
    selection = Selection.parse(case, levels, full, suite)
    seconds = _positive("timeout", (os.environ.get("PYPTO_OP_TIMEOUT") or None) if timeout is None else timeout)
    at_once, memory_gib = _positive("jobs", jobs), _positive("memory", memory)
    chips = read_chips(chip)
    if not chosen:
        return _saved(RunResult("unchecked", resolve_mode(run_mode), {}, []), savers)
    try:
        with Runner(
            run_mode,
            jobs=math.ceil(at_once) if at_once else None,
            seconds=seconds,
            memory_gib=memory_gib,
            wait=wait,
            verbose=verbose,
            chip=chips,
            strict=strict,
            pdb=pdb,
        ) as runner:
            runner.on_progress = on_progress or runner.on_progress
            result = verify_operators(runner, chosen, selection, _target)
    except UserError as error:  # the reports must not go on showing an earlier pass
        result = RunResult("error", resolve_mode(run_mode), {}, [], str(error))
    add_lint_advice(result)
    return _saved(result, savers)


def _saved(result: RunResult, savers: Sequence[Callable[[RunResult], None]]) -> RunResult:
    for save in savers:
        try:
            save(result)
        except UserError as error:  # the disk may have filled up, and the cases must still be shown
            result.status, result.error = worst([result.status, "error"]), str(error)
            return _saved(result, [other for other in savers if other is not save])  # so that none says pass
    return result


def choose_operators(names: Sequence[str | Path], every: bool, changed: str | None) -> list[Operator]:
    """Empty only if none has changed."""
    if every and names:
        raise UserError("give operators or --all, not both")
    if not (names or every or changed):
        raise UserError("name an operator, as in `pypto-op verify softmax`, or give --all")
    operators = list(dict.fromkeys(map(find_operator, names))) or all_operators()
    if not operators:
        raise UserError("there is no operator under custom/; make one with `pypto-op new`")
    return changed_operators(operators, changed) if changed else operators


def _positive(name: str, value: float | str | None) -> float | None:
    if value is None:
        return None
    with contextlib.suppress(TypeError, ValueError):
        if 0 < float(value) < math.inf:
            return float(value)
    raise UserError(f"{name} must be a positive number, not {value!r}")
