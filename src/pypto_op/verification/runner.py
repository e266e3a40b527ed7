"""Running an operator's cases, declared and derived, on a backend."""

import dataclasses
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from pypto_op.errors import UserError
from pypto_op.files import content_digest, shown
from pypto_op.records.cases import CaseRequest, CaseRun, Profile
from pypto_op.records.outcome import Failure
from pypto_op.records.reasons import Reason
from pypto_op.records.run import CaseResult, Category, TargetResult
from pypto_op.report.sentences import put_into_words
from pypto_op.runtime.backend import Backend
from pypto_op.spec.cases import Case
from pypto_op.spec.chip_families import DEFAULT_CHIP, architecture
from pypto_op.spec.device_rules import HAZARDS
from pypto_op.spec.folder import Operator, Target
from pypto_op.spec.stages import stage_script
from pypto_op.spec.variations import Variation
from pypto_op.spec.winners import winners_cases
from pypto_op.verification.derived import MAX_FAMILIES, families, other_dtypes
from pypto_op.verification.exploration import Exploration, not_run
from pypto_op.verification.selection import Selection
from pypto_op.worker import jobs

_CATEGORIES: dict[str, Category] = {
    "input": "other",
    "signature": "structural",
    "device_limit": "structural",
    "cannot_judge": "infra",
    "host": "infra",
    "unknown_pypto": "infra",
}

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Runner:
    """Use it in a `with` block. Keyword arguments are those of `Backend`."""

    def __init__(self, run_mode: str = "auto", *, verbose: bool = False, **backend: Any) -> None:
        self.backend = Backend(run_mode, **backend)
        self.on_progress: Callable[[int, int], None] = lambda done, planned: None
        self._verbose = verbose
        self._done = self._planned = 0
        self._counting = threading.Lock()

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *exception: object) -> None:
        self.backend.__exit__(*exception)

    def parallel(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        """Map in threads, in order. The backend limits how many children run at once."""
        if self.backend.options.terminal:  # nothing may start once the user has left the debugger
            return list(map(work, items))
        pool = ThreadPoolExecutor(self.backend.jobs)
        try:
            return list(pool.map(work, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # after Ctrl-C, closing the backend ends the rest

    def verify_target(self, operator: Operator, target: Target, selection: Selection) -> TargetResult:
        before = operator.evidence_hash(target, []), operator.spec_hash()
        chosen = selection.choose(operator)
        cases = _TargetRun(self, operator, target, selection)
        runs = cases.run_all(chosen)
        usual = operator.cases if operator.cases_file.exists() else selection.declared(operator)
        if len(chosen) >= len(usual) and not target.module:
            _refuse_copies(runs)
        results = [run.result for run in runs]
        is_complete = not selection.suite and sum(not change for _, change in chosen) == len(operator.cases)
        options, stated = self.backend.options, operator.manifest.chips
        chips = [options.host_chip] if self.backend.mode == "npu" else options.chips_for(stated)
        if selection.full and self.backend.mode != "sim":
            results += cases.derive(chosen, runs)
        if not target.module and all(run.result.status == "pass" for run in runs):
            results += cases.with_tuned_sizes(chosen, runs, (chips[0] or DEFAULT_CHIP) if is_complete else None)
        _refuse_empty(results)
        is_complete &= {*map(architecture, stated)} <= {*map(architecture, options.chips_for(stated))}
        command = selection.command(operator, self.backend.mode, cases.script, options.flags)
        loaded = operator.further_files(target, {path for run in cases.finished for path in run.loaded})
        evidence = operator.evidence_hash(target, loaded)
        _refuse_edits(operator, target, before, cases.finished)
        file = next((run.stand_in for run in runs if run.stand_in), target.impl)
        result = TargetResult(target.name, shown(file), evidence, command, results, is_complete, target.module)
        result.loaded, result.spec_evidence = loaded, operator.spec_hash()
        result.chips = list(filter(None, chips))
        return result

    def run_case(self, request: CaseRequest) -> CaseRun:
        case, variation = request.case, request.variation
        outcome = self.backend.run(jobs.run_case, request)
        if self.backend.options.terminal and outcome.failure and "BdbQuit" in str(outcome.failure):
            raise UserError("you left the debugger")
        run = outcome.value or CaseRun(_stopped(case, variation, outcome.failure))
        result = run.result
        if result.status == "fail" and result.category == "precision" and run.limits:
            limit = run.limits[0]
            result = run.result = _stopped(case, variation, Failure("cannot_judge", str(limit), limit.site))
        result.derived = bool(variation)
        result.level = variation.level if variation else case.level
        result.seconds, result.chip = round(outcome.seconds, 3), outcome.chip
        result.files = str(outcome.files or "")
        result.output = outcome.output if self._verbose else ""
        run.failure = outcome.failure
        put_into_words(result)
        return run

    def count(self, done: int = 0, planned: int = 0) -> None:
        with self._counting:
            self._done += done
            self._planned += planned
            self.on_progress(self._done, self._planned)


@dataclasses.dataclass
class _TargetRun:
    runner: Runner
    operator: Operator
    target: Target
    selection: Selection
    finished: list[CaseRun] = dataclasses.field(default_factory=list)

    @property
    def script(self) -> Path | None:
        """A stage is replayed through its own test script."""
        script = stage_script(self.target)
        return script if self.target.module and script.exists() else None

    def run_all(self, cases: Sequence[tuple[Case, Variation]]) -> list[CaseRun]:
        self.runner.count(planned=len(cases))
        return self.runner.parallel(lambda each: self._run(*each), cases)

    def with_tuned_sizes(
        self, chosen: list[tuple[Case, Variation]], runs: list[CaseRun], chip: str | None
    ) -> list[CaseResult]:
        """Each case that a winner serves. With `chip`, also each of its winners on the declared cases."""
        cases = [
            (case, dataclasses.replace(change, partition=run.tuned_sizes, level=run.result.level))
            for (case, change), run in zip(chosen, runs, strict=True)
            if run.tuned_sizes
        ]
        cases += winners_cases(self.operator, chip) if chip else []
        distinct = {change.case_id(case): (case, change) for case, change in cases}
        results = [run.result for run in self.run_all(list(distinct.values()))]
        for result in results:
            if result.status != "pass":
                result.advice = Reason.of("tuned_sizes", file=shown(self.operator.tuning))
        return results

    def derive(self, chosen: list[tuple[Case, Variation]], runs: list[CaseRun]) -> list[CaseResult]:
        if any(run.result.status != "pass" for run in runs):
            return [not_run("derived cases", Reason("declared_cases_failed"))]
        if not runs:  # --levels chose none of the declared cases, but the kernel must be traced
            chosen = [(self.selection.declared(self.operator)[0], Variation())]
            runs = self.run_all(chosen)
            if runs[0].result.status != "pass":
                return [runs[0].result]
        profiles: list[tuple[Case, Profile]] = [
            (change.apply(case), run.profile) for (case, change), run in zip(chosen, runs, strict=True) if run.profile
        ]
        manifest, uncovered = self.operator.manifest, self.selection.uncovered(self.operator)
        dtypes = other_dtypes(manifest, profiles)
        stated = {"opcheck": manifest.inputs, "backward": manifest.backward}
        checks = [check for check in stated if stated[check] and not self.target.module]
        results, found = [], families(manifest, profiles)
        for family in found[:MAX_FAMILIES]:
            typical = [sizes for sizes in uncovered if sizes.keys() <= family.case.dims.keys()]
            results += Exploration(family, typical, dtypes, checks, self.run_all, self.selection.includes).results()
            dtypes, checks = [], []  # once is enough
        return results + [not_run(f"{each.case.id}@...", Reason("too_many_families")) for each in found[MAX_FAMILIES:]]

    def _run(self, case: Case, variation: Variation) -> CaseRun:
        run = self.runner.run_case(CaseRequest(self.operator, self.target, case, variation, self.selection.full))
        if run.result.status in ("fail", "error"):
            alone, backend = self.selection.only(run.result.id), self.runner.backend
            run.result.replay = alone.command(self.operator, backend.mode, self.script, backend.options.flags)
        self.finished.append(run)
        self.runner.count(done=1)
        return run


def _stopped(case: Case, variation: Variation, failure: Failure | None) -> CaseResult:
    assert failure
    result = CaseResult(variation.case_id(case), case.level, "error", category=_CATEGORIES.get(failure.kind, "runtime"))
    result.reason = Reason.of(
        "stopped", message=failure.message, exception=failure.exception, error_code=failure.error_code
    )
    result.site, result.step = failure.site, failure.step
    result.explanation, result.log = failure.explanation, str(failure.log or "")
    if any(finding.severity == "error" for finding in failure.findings):
        result.findings = [finding for finding in failure.findings if finding.severity != "warning"]
    if fault := next((each for each in result.findings if each.severity == "error" and each.rule in HAZARDS), None):
        # Whether the interpreter then stops or wraps into the next row is chance; the kernel is wrong either way.
        result.status, result.category, result.reason = "fail", "structural", Reason.of("sanitizer", finding=fault)
        result.site = result.explanation = None
    return result


def _refuse_edits(operator: Operator, target: Target, before: tuple[str, str], runs: list[CaseRun]) -> None:
    """The verdict would be of no one state of the files."""
    read = {pair for run in runs for pair in run.loaded.items()}
    saved = sorted(shown(path) for path, digest in read if content_digest(path) != digest)
    now = dataclasses.replace(operator)  # which reads SPEC.md and the cases again
    if saved or (now.evidence_hash(target, []), now.spec_hash()) != before:
        name = saved[0] if saved else f"a file of {operator.name}"
        raise UserError(f"{name} was saved during the run, so the run is void; verify again")


def _refuse_empty(results: list[CaseResult]) -> None:
    """An empty batch is a fair case, but a run of nothing else has compared no value."""
    passed = [result for result in results if result.status == "pass"]
    if not any(leaf.elements for result in passed for leaf in result.leaves):
        for result in passed:
            result.status, result.category, result.reason = "error", "other", Reason("all_empty")
            put_into_words(result)


def _refuse_copies(runs: list[CaseRun]) -> None:
    """In one case a kernel may leave its input as it is, as a clamp does. In all of them, torch did the work."""
    passed = [run for run in runs if run.result.status == "pass" and any(leaf.elements for leaf in run.result.leaves)]
    copied = [name for run in passed for name in run.only_copied if all(name in each.only_copied for each in passed)]
    for result in (run.result for run in passed if copied):
        result.status, result.category = "error", "structural"
        result.reason = Reason.of("only_copied", output=copied[0])
        put_into_words(result)
