"""In a child process: one case, from its inputs to its result."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import torch

from pypto_op.records.cases import CaseRun
from pypto_op.records.outcome import SanitizerFinding, Severity
from pypto_op.records.reasons import Reason
from pypto_op.records.run import CaseResult, Category, Status
from pypto_op.spec.cases import Case
from pypto_op.spec.device_rules import GOLDEN_RULE
from pypto_op.spec.variations import Variation
from pypto_op.worker import debugger
from pypto_op.worker.checks import poison
from pypto_op.worker.checks.declarations import check_all_taken, check_outputs
from pypto_op.worker.checks.findings import reported
from pypto_op.worker.checks.provenance import DataSource
from pypto_op.worker.device import Execution
from pypto_op.worker.loaded_operator import LoadedOperator
from pypto_op.worker.numerics import precision
from pypto_op.worker.numerics.compare import Comparison, dtype_name
from pypto_op.worker.numerics.leaves import StructureMismatch, leaves, tensors
from pypto_op.worker.numerics.tolerance import Basis, Judgement, Leniency, Policy, scale_of, stated_for
from pypto_op.worker.verification import invariance, outputs, proof
from pypto_op.worker.verification.indices import IndexOutputs
from pypto_op.worker.verification.leaf_result import leaf_result
from pypto_op.worker.verification.outputs import Pair, Reference
from pypto_op.worker.verification.preparation import Preparation


@dataclass
class Stop(Exception):
    status: Status
    reason: Reason
    category: Category | None = None


class CaseCheck:
    def __init__(self, loaded: LoadedOperator, case: Case, variation: Variation) -> None:
        self.loaded, self.case, self.variation = loaded, case, variation
        self.preparation = Preparation(loaded, variation.apply(case))
        self.manifest = self.preparation.manifest
        self.result = CaseResult(variation.case_id(case), case.level, "error", remarks=loaded.remarks)
        self.case_run = CaseRun(self.result)

    def run(self) -> CaseRun:
        try:
            self._check()
            self.result.status = "pass"
        except StructureMismatch as mismatch:
            self.result.status, self.result.category = "fail", "structural"
            self.result.reason = Reason.of("wrong_structure", detail=str(mismatch))
        except Stop as stop:
            self.result.status, self.result.category, self.result.reason = stop.status, stop.category, stop.reason
        self.result.findings = list(filter(self._is_relevant, self.result.findings))
        self.case_run.loaded, self.case_run.stand_in = self.loaded.files.digests, self.loaded.stand_in
        return self.case_run

    def _is_relevant(self, finding: SanitizerFinding) -> bool:
        """A hint must explain a failure. Poisoned padding shows as NaN, and not as floats that are wrong but finite."""
        if finding.severity != "hint":
            return True
        wrong = [leaf for leaf in self.result.leaves if not leaf.all_close]
        shows_poison = any(leaf.max_abs_diff is None or "float" not in leaf.dtype for leaf in wrong)
        return self.result.status == "fail" and (finding.kind != "uninitialised_read" or shows_poison)

    def _check(self) -> None:
        inputs = self._inputs()
        self.result.input_shapes = {name: list(value.shape) for name, value in inputs.items() if torch.is_tensor(value)}
        if not self.loaded.target.module and not self.variation:
            self.result.remarks += check_all_taken(self.loaded.operator, self.case, inputs, self.loaded.taken(inputs))
        self.reference = Reference(inputs, *self.loaded.run_golden(inputs))
        self._check_golden()
        earlier = self._earlier_execution(inputs)
        execution = self._execute(inputs)
        if self.loaded.device.mode == "sim":
            self._stop_at_errors()
            raise Stop("unchecked", Reason("compiled_only"))
        plain = outputs.pair_up(execution, self.reference, self.manifest)
        self.case_run.profile = invariance.profile(execution, self.loaded, plain)
        self.case_run.tuned_sizes = {} if self.variation.partition else self.loaded.tuned_sizes(inputs)
        if not self.loaded.target.module and not self.variation:
            check_outputs(self.loaded.operator, self.case, self.reference.outputs, self.reference.inputs_after)
        if refusal := outputs.torch_maths(execution, plain):
            raise Stop("error", refusal, "structural")
        pairs = self._pairs(execution)
        inconclusive = self._compare(execution, pairs, plain)
        if refusal := outputs.bypassed_kernel(execution, plain, self.reference):
            raise Stop("error", refusal, "structural")
        if not self.variation:
            self._check_proof(execution, pairs, plain)
        if earlier and self.variation.rerun != "fresh_seed":
            self._compare_runs(earlier, execution, pairs)
        if inconclusive:
            raise Stop("not_run", inconclusive)

    def _check_proof(self, execution: Execution, pairs: list[Pair], plain: list[Pair]) -> None:
        if refusal := proof.number_from_torch(self.loaded, execution, plain, self.reference, self.manifest):
            raise Stop("error", refusal, "structural")
        if dropped := self.preparation.dropped_output(self.reference, plain):
            raise Stop("error", Reason.of("dropped_by_hook", output=dropped), "other")
        origins = {pair.path: execution.provenance.origin(pair.actual) for pair in plain}
        incidental = [path for path, origin in origins.items() if DataSource.KERNEL not in origin.sources]
        if refusal := proof.constant_golden(self.loaded, self.case, pairs, self.result.leaves, incidental):
            raise Stop("error", refusal, "other")
        self.case_run.only_copied = outputs.only_copied(execution, plain, self.reference)

    def _inputs(self) -> dict[str, Any]:
        inputs = self.loaded.varied_inputs(self.case, self.variation)
        if inputs is None:
            raise Stop("not_run", Reason("no_other_layout" if self.variation.layouts else "values_fit_no_input"))
        return inputs

    def _check_golden(self) -> None:
        filled = [tensor for path, tensor in self._results.items() if path.startswith("output") and tensor.numel()]
        floats = [tensor.float() for tensor in filled if tensor.is_floating_point()]
        if not self.variation:
            is_meant = any(spec.constant for spec in self.manifest.outputs.values())
            is_all_nan = len(floats) == len(filled) and all(tensor.isnan().all() for tensor in floats)
            if floats and is_all_nan and not is_meant:
                raise Stop("error", Reason("golden_all_nan"), "other")
        elif any(tensor.isnan().any() for tensor in floats) or (self.variation.values and self._overflows(floats)):
            raise Stop("not_run", Reason("golden_not_finite"))
        elif len(floats) < len(filled) and precision.is_undefined(self.loaded.call_golden, self.reference.inputs):
            raise Stop("not_run", Reason("golden_undefined"))

    def _overflows(self, floats: list[torch.Tensor]) -> bool:
        """Infinities count against made-up values only if the declared case has none, as a masked one does."""
        if not any(tensor.isinf().any() for tensor in floats):
            return False
        return not any(leaf.float().isinf().any() for leaf in self._declared_results.values())

    def _earlier_execution(self, inputs: dict[str, Any]) -> Execution | None:
        """A first call in the same process, for a case that is about the second."""
        if self.variation.rerun == "fresh_seed":
            return self.loaded.run_wrapper(self.loaded.inputs(self.variation.apply(self.case)))
        if self.variation.rerun or self.variation.partition:
            return self.loaded.run_wrapper(inputs).copy()
        return None

    def _execute(self, inputs: dict[str, Any]) -> Execution:
        execution = self.loaded.run_wrapper(inputs, self.variation)
        debugger.ignore_breakpoints()  # in the runs that only check this one
        launches = execution.launches
        self.result.kernels = list(dict.fromkeys(launch.kernel for launch in launches))
        self.result.findings = list(dict.fromkeys(finding for launch in launches for finding in launch.findings))
        self.case_run.limits = [limit for launch in launches for limit in launch.limits]
        has_work = any(not torch.is_tensor(leaf) or leaf.numel() for leaf in leaves(self.reference.outputs).values())
        if not launches and (has_work or self.reference.outputs is None):
            if self.variation.rerun:
                raise Stop("fail", Reason("cached_result"), "structural")
            raise Stop("error", Reason("no_kernel"), "structural")
        return execution

    def _compare(self, execution: Execution, pairs: list[Pair], plain: list[Pair]) -> Reason | None:
        """Returns why a derived case that shows no fault is no evidence either. `plain` are the unprepared pairs."""
        blocks = self.case_run.profile.blocks_by_length() if self.case_run.profile else {}
        judgements, policies, inconclusive = [], [], None
        for pair, unwritten in zip(pairs, self._unwritten(execution, pairs, plain), strict=True):
            policy = self._policy(execution, pair, pairs)
            is_allowed, tied = self._indices.allows_ties(pair), self._indices.resolved(pair)
            count = 0 if tied is pair.actual else int((tied != pair.actual).sum())
            # The toolkit's own values must not fail a kernel for ties that the author's never had.
            judged = dataclasses.replace(pair, actual=tied) if count and self.variation else pair
            inconclusive = inconclusive if judged is pair else Reason.of("ties_not_allowed", output=pair.name)
            leniency = functools.partial(Leniency, None) if is_allowed else functools.partial(self._leniency, pair)
            judgements.append(judgement := policy.judge(judged.actual, pair.expected, leniency))
            policies.append(policy)
            self.result.leaves.append(leaf := leaf_result(judged, judgement.comparison, unwritten, blocks, pairs))
            if leaf.mismatch and count and judged is pair:
                leaf.clues.insert(0, Reason.of("ties", tied=count, wrong=leaf.wrong_elements, name=pair.name))
            elif leaf.mismatch and is_allowed and not self._indices.is_explained(pair):
                leaf.clues.insert(0, Reason.of("ranking_unknown", name=pair.name))
            elif not (leaf.mismatch or is_allowed or self.variation) and self._indices.rests_on_ties(pair):
                judgement.remarks.append(Reason("ties_broken_alike"))
            if not self.variation and (loose := policy.looseness(judgement.comparison, pair.expected)):
                judgement.remarks.append(loose)
            self.result.remarks += judgement.remarks_on(pair.name)
        if not self.variation:
            self._blame_golden(pairs, judgements, policies)
        for leaf, judgement in zip(self.result.leaves, judgements, strict=True):
            if leaf.mismatch:
                in_values = judgement.comparison.shape_match and judgement.comparison.dtype_match
                reason = Reason.of("wrong_output", output=leaf.name, mismatch=leaf.mismatch)
                raise Stop("fail", reason, "precision" if in_values else "structural")
        self._stop_at_errors()
        unproven = [pair.name for pair, judgement in zip(pairs, judgements, strict=True) if judgement.is_meaningless]
        if unproven and not self.variation:
            raise Stop("error", Reason.of("golden_too_noisy", output=unproven[0]), "other")
        return inconclusive or (Reason("ill_conditioned") if unproven else None)

    def _pairs(self, execution: Execution) -> list[Pair]:
        """What the comparator sees: ties that SPEC.md allows are broken alike, and then both sides are prepared."""
        if any(spec.kind for spec in self.manifest.outputs.values()):
            execution = execution.copy()
            for pair in filter(self._indices.allows_ties, outputs.pair_up(execution, self.reference, self.manifest)):
                pair.actual.copy_(self._indices.resolved(pair, any_order=bool(self.loaded.prepare_outputs)))
        return self.preparation.pairs(execution, self.reference)

    @functools.cached_property
    def _indices(self) -> IndexOutputs:
        return IndexOutputs(self.loaded, self.manifest, self.reference.inputs)

    def _policy(self, execution: Execution, pair: Pair, pairs: list[Pair]) -> Policy:
        stated = stated_for(self.manifest, self.case, self.variation, pair.declared_name, dtype_name(pair.expected))
        dtypes = {tensor.dtype for tensor in tensors(self.reference.inputs)}
        quantises = not all(each.expected.is_floating_point() for each in pairs)
        return Policy(stated, dtypes, self._multiplies_matrices(execution), self._basis, quantises)

    def _stop_at_errors(self) -> None:
        for finding in self.result.findings:
            if finding.severity == "error":
                raise Stop("fail", Reason.of("sanitizer", finding=finding), "structural")

    def _blame_golden(self, pairs: list[Pair], judgements: list[Judgement], policies: list[Policy]) -> None:
        """Where the kernel is off the golden as it was written, but agrees with the same golden in float64."""
        judged = zip(pairs, judgements, policies, strict=True)
        off = [(p, policy) for p, each, policy in judged if each.is_off_the_golden and p.expected.is_floating_point()]
        if not off or not (rounding := precision.rounding_in(self._golden, self.reference.inputs)):
            return
        exact = precision.in_full_precision(self._golden, self.reference.inputs)
        for pair, policy in off:
            wanted = exact.get(pair.path)
            if wanted is None or not policy.judge(pair.actual, wanted.to(pair.expected.dtype)).comparison:
                return
        message = f"the golden rounds to {rounding.dtype} here, and the kernel agrees with the same golden in float64"
        message += "; widen the golden's inputs first, or, if the rounding is meant, add it to the kernel"
        severity: Severity = "warning" if all(each.comparison for each in judgements) else "hint"
        finding = SanitizerFinding.of(GOLDEN_RULE, severity, message, rounding.site)
        self.result.findings += reported([finding], self.loaded.device.setup.options.strict)

    def _golden(self, inputs: dict[str, Any]) -> dict[str, torch.Tensor]:
        return self.preparation.results(self.loaded.call_golden(inputs), inputs)

    def _multiplies_matrices(self, execution: Execution) -> bool:
        return execution.multiplies_matrices

    def _unwritten(self, execution: Execution, pairs: list[Pair], plain: list[Pair]) -> list[torch.Tensor | None]:
        """Where each output still holds the poison. An integer could hold it by right, so a second run decides."""
        poisoned = {each.path: DataSource.POISON in execution.provenance.origin(each.actual).sources for each in plain}
        suspects = [poisoned.get(pair.path, any(poisoned.values())) for pair in pairs]
        again = None
        if execution.provenance.poison_is_ambiguous and any(suspects):
            second = self.loaded.run_wrapper(self.reference.inputs, self.variation, other_poison=True)
            again = self._pairs(second)
        masks: list[torch.Tensor | None] = []
        for index, pair in enumerate(pairs):
            if not suspects[index]:
                masks.append(None)
            elif again and not pair.actual.is_floating_point():
                masks.append(pair.actual != again[index].actual)
            else:
                masks.append(poison.find(pair.actual) if poison.is_exact(pair.actual.dtype) else None)
        return masks

    def _compare_runs(self, earlier: Execution, execution: Execution, pairs: list[Pair]) -> None:
        if self.variation.partition and (reason := invariance.why_order_may_differ(earlier, execution)):
            self.result.remarks.append(Reason.of("order_may_differ", why=reason))
            return
        code = "partition_differs" if self.variation.partition else "second_call_differs"
        for first, second in zip(self._pairs(earlier), pairs, strict=True):
            if mismatch := Comparison(second.actual, first.actual, 0, 0).mismatch:
                raise Stop("fail", Reason.of(code, output=second.name, mismatch=mismatch), "precision")

    @property
    def _basis(self) -> Basis:
        if self.case.cancellation:
            return "cancellation"
        if self.variation.values == "zeros":
            return "zeros"
        return "values" if self.variation.values else "shape" if self.variation else "declared"

    def _leniency(self, pair: Pair) -> Leniency:
        declared = self._declared_results.get(pair.path) if self.variation else None
        usual = 0 if declared is None else scale_of(declared)
        return Leniency(self._noise.get(pair.path), scale_of(pair.expected) / usual if usual else 1.0)

    @functools.cached_property
    def _noise(self) -> dict[str, torch.Tensor]:
        nudge = {"declared": None, "values": "input", "zeros": "input"}.get(self._basis, "float32")
        return precision.noise(self._golden, self.reference.inputs, self._results, nudge)

    @functools.cached_property
    def _declared_results(self) -> dict[str, torch.Tensor]:
        return Preparation(self.loaded, self.case).golden_results()

    @functools.cached_property
    def _results(self) -> dict[str, torch.Tensor]:
        return self.preparation.results(self.reference.outputs, self.reference.inputs_after)


class ValuesCheck(CaseCheck):
    """Compares values only, however they were computed: for a baseline, or a torch operator."""

    def __init__(self, loaded: LoadedOperator, case: Case, variation: Variation, has_matmul: bool = False) -> None:
        super().__init__(loaded, case, variation)
        self._has_matmul = has_matmul

    def _multiplies_matrices(self, execution: Execution) -> bool:
        return self._has_matmul or execution.multiplies_matrices

    def _check(self) -> None:
        inputs = self._inputs()
        self.reference = Reference(inputs, *self.loaded.run_golden(inputs))
        execution = self.loaded.run_wrapper(inputs)
        plain = outputs.pair_up(execution, self.reference, self.manifest)
        self._compare(execution, self._pairs(execution), plain)
