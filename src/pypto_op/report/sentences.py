"""The wording of each reason in a record."""

from pypto_op.records.reasons import Reason, Region, Span
from pypto_op.records.run import CaseResult

_ILL_CONDITIONED = "the golden is ill-conditioned here: rounding alone moves it too far to judge by"
_NOT_EQUAL = "Not equal to tolerance rtol={rtol:.3g}, atol={atol:.3g}: {count:,} of {total:,} elements differ"
_PROVES_NOTHING = (
    "so a match proves nothing. Choose other inputs, or, if that is meant, give the output `constant: true` in SPEC.md"
)
_LOOSE = "{output}: rtol={rtol:.3g}, atol={atol:.3g} is far looser than the usual {usual:.3g}"

WORDING = {
    # A wrong result.
    "wrong_output": "{output}: {mismatch}",
    "wrong_structure": "{detail}",
    "sanitizer": "the sanitizer found a fault: {finding}",
    "cached_result": "a second call launched no kernel, and gave an earlier result",
    "second_call_differs": "{output} is not bit for bit as with a first call on the same inputs: {mismatch}",
    "partition_differs": "{output} is not bit for bit as with the default partition: {mismatch}",
    "opcheck_failed": "as a torch operator it fails torch.library.opcheck's {test}: {cause}",
    # No verdict.
    "not_registered": "{cause}",
    "stopped": "{message}",
    "compiled_only": "compiled; values not checked",
    "no_kernel": "no kernel was launched: the wrapper never called a @pypto.frontend.jit function",
    "torch_maths": "{output} is computed with {maths}, not by a PyPTO kernel alone; move that into the kernel",
    "bypassed_kernel": "{output} does not come from a PyPTO kernel: no launch wrote it",
    "only_copied": "{output} is arranged by torch: in every case the kernel only copies what it is given. "
    "Move the work into the kernel, or add a case in which it has some",
    "golden_constant": "{output}: the golden is {value} everywhere, within the tolerance, in every case, "
    + _PROVES_NOTHING,
    "golden_never_finite": "{output}: the golden is nowhere finite, in any case, " + _PROVES_NOTHING,
    "golden_all_nan": "the golden gives only NaNs for this case, so it would prove nothing",
    "golden_too_noisy": f"{{output}}: {_ILL_CONDITIONED}, so it would prove nothing. "
    "Compute the golden in float64, or choose other inputs",
    "dropped_by_hook": "{output}: prepare_outputs gives the same whatever this output holds, so nothing checks it",
    "all_empty": "every output is empty, so no value was compared",
    # A derived case that does not apply.
    "too_many_families": "only four sets of dtypes and parameters are varied in one run; name this case with --case",
    "declared_cases_failed": "the declared cases must pass first",
    "other_sizes_failed": "the other sizes must pass first",
    "no_dynamic_axis": "no dimension of the cases is dynamic in SPEC.md or in the kernel",
    "no_large_size": "no such size is within SPEC.md's ranges and the size limit",
    "no_block_keyword": "the wrapper has no keyword such as `block=16`",
    "size_ignored": "the inputs ignore this size",
    "values_fit_no_input": "these values suit none of the inputs",
    "no_other_layout": "no input of this shape has such a layout",
    "ties_not_allowed": "{output} differs only in which of several equal values it picks; `kind: indices` allows that",
    "inputs_refuse": "the inputs do not allow it",
    "golden_refuses": "the golden does not allow it",
    "operator_refuses": "the operator refuses it: {cause}",
    "block_does_not_compile": "the kernel does not compile with this block size: {cause}",
    "golden_not_finite": "the golden is not finite here",
    "golden_undefined": "the golden makes integers from values that are not finite here",
    "ill_conditioned": _ILL_CONDITIONED,
    # Advice, for a derived case that fails.
    "tuned_sizes": "these sizes are a winner in {file}; fix the kernel, or delete that winner and tune again",
    "backward_differs": "these are the gradients of SPEC.md's `backward`, against autograd through this golden",
    "mind_strides": "`.contiguous()` gives a copy of such a tensor, and what a kernel writes there is lost: "
    "copy it back, or raise an error",
    "state_lengths": "if {name} never holds such values, say so with its `kind` and `range` in SPEC.md",
    "dtype_is_claimed": "SPEC.md claims {dtype}: make it work, or take it out",
    "state_size": "the kernel leaves {name} open; if it has one size only, fix it in the annotation or in SPEC.md",
    "state_least_size": "if the batch is never empty, say so in SPEC.md's `dynamic_axes_ranges`",
    "state_range": "the kernel holds that constant; if no input goes past it, give the inputs a `range` in SPEC.md",
    # Remarks.
    "passes_zeros": "{output}: rtol={rtol:.3g}, atol={atol:.3g} would pass all zeros, "
    "so it is judged against its own scale, {scale:.2g}",
    "passes_scaled": "{output}: rtol={rtol:.3g}, atol={atol:.3g} would pass {factor} times the golden, "
    "so it is judged against its own scale, {scale:.2g}",
    "loose_tolerance": _LOOSE + "; the reason given: {reason}",
    "loose_without_reason": _LOOSE + ", and has no `reason` beside it",
    "ties_broken_alike": "{output}: some of the values that it picks are ties. The kernel breaks them as the golden "
    "does, which PyPTO does not promise; `kind: indices` in SPEC.md allows any order",
    "stand_in": "the test script loads a function of {file}, so this is no evidence for {own}",
    "reaches_nobody": "{name!r} is stated, but neither the inputs, the golden nor the wrapper use it",
    "golden_noise": "{output}: judged by what the golden's own precision allows here: up to {slack:.2g} more",
    "gap_reached": "{expression} cancels to a gap of {gap:.1e}, within the {wanted:g} asked for",
    "gap_missed": "{expression} cancels to a gap of {gap:.1e}, short of the {wanted:g} asked for",
    "order_may_differ": "not compared bit for bit with the default partition: {why}",
    "untraced": "a launch was not traced",
    "matmul_order": "a matrix product may sum in another order",
    "carried_state": "blocks build on each other",
    "reduction_across_blocks": "a reduction runs across the blocks",
    # How two tensors differ.
    "shapes_differ": "the shapes differ: {actual} against {expected}",
    "dtypes_differ": "the dtypes differ: {actual} against {expected}",
    "values_differ": _NOT_EQUAL + ", by up to {largest:.3g}",
    "values_not_finite": _NOT_EQUAL + ", some not finite",
    "never_written": "{region} {were} never written",
    "outlier": "{index}: {actual:{digits}}, golden {expected:{digits}}",
    # Clues. None holds a value of the golden.
    "poisoned": "{region} {were} never written, or computed from memory that was never written",
    "not_finite": "{region} {are} NaN or infinite: look for an overflow, 0/0 or inf-inf",
    "zero": "{region} {are} zero: perhaps never written, or an underflow",
    "wrong": "{region} {are} wrong",
    "off_by_one": "{region} {are} wrong, but only by one: check the rounding mode, "
    "or state `atol: 1` if a tie may round either way",
    "one_step": "{region} {are} wrong, but within one {dtype} step: rounding, or too tight a tolerance",
    "negated": "{region} {are} wrong, all with the opposite sign",
    "scaled": "{region} {are} wrong, all off by a factor of {factor:.4g}",
    "offset": "{region} {are} wrong, all off by {offset:+.4g}",
    "transposed": "{region} {are} wrong, and transposed",
    "shifted": "{region} {are} wrong, and shifted by {shift} along axis {axis}",
    "rows_scaled": "{region} {are} wrong, each row by a factor of its own: look at the normalisation",
    "coarser_rounding": "{region} {are} wrong, by no more than {dtype} rounding would cause: "
    "look for a low-precision step or a small constant",
    "ties": "{tied:,} of the {wrong:,} are ties: they pick the same values as the golden's indices do. "
    "If any of them will do, give {name} `kind: indices` in SPEC.md",
    "ranking_unknown": "ties were not allowed for, since it is unclear what {name} picks from: add `into: INPUT`",
    "swapped": "it matches the golden's {output}: look at the order of the outputs",
}


def sentence(reason: Reason | None) -> str:
    if reason is None:
        return ""
    fields = {name: sentence(value) if isinstance(value, Reason) else value for name, value in reason.fields.items()}
    if reason.code == "outlier":
        fields["digits"] = "d" if all(isinstance(fields[name], int) for name in ("actual", "expected")) else ".7g"
    if "region" in fields:
        place, is_plural = _place(reason.fields["region"])
        fields.update(region=place, are="are" if is_plural else "is", were="were" if is_plural else "was")
    return WORDING[reason.code].format(**fields)


def put_into_words(case: CaseResult) -> CaseResult:
    """Fill in the text that the record carries beside its codes."""
    case.message, case.notes = sentence(case.reason), list(map(sentence, case.remarks))
    for leaf in case.leaves:
        is_structural = leaf.mismatch and leaf.mismatch.code in ("shapes_differ", "dtypes_differ")
        leaf.problem = sentence(leaf.mismatch) + (" in the golden" if is_structural else "")
        leaf.diagnosis, leaf.worst = list(map(sentence, leaf.clues)), list(map(sentence, leaf.outliers))
    if case.reason and case.reason.code == "wrong_output":
        case.message = next(f"{leaf.name}: {leaf.problem}" for leaf in case.leaves if leaf.mismatch)
    return case


def _place(region: Region) -> tuple[str, bool]:
    """The start of a sentence, as in "rows 32 to 36, the last block,", and whether it is plural."""
    if region.count == region.total:
        return "every element", False
    if region.count == 1:
        return f"element {region.first}", False
    share = region.count / region.total
    if not region.spans and share > 0.9:
        return "nearly every element", False
    if not region.spans:
        return f"{region.count:,} scattered elements ({share:.1%})", True
    place = " and ".join(_span(span, region.rank) for span in region.spans)
    if not region.fills_spans:
        return f"{region.count:,} elements in {place}", True
    return place, len(region.spans) > 1 or region.spans[0].first != region.spans[0].last


def _span(span: Span, rank: int) -> str:
    first, last, block = span.first, span.last, span.block
    nouns = {0: "row{}", rank - 1: "column{}"} if rank > 1 else {0: "element{}"}
    noun = nouns.get(span.axis, "position{}").format("" if first == last else "s")
    axis = "" if span.axis in nouns else f" on axis {span.axis}"
    if span.listed:
        return f"{noun} {', '.join(map(str, span.listed))}{axis}"
    if span.step > 1:
        return f"{noun} {first}, {first + span.step}, ... {last}{axis}, one in every {span.step},"
    text = f"{noun} {first}{axis}" if first == last else f"{noun} {first} to {last}{axis}"
    if not block:
        return text
    if last == span.length - 1:
        return f"{text}, {'the last block' if span.length - first <= block else f'from block {first // block} on'},"
    return f"{text}, {'the first block' if first == 0 else f'block {first // block}'},"
