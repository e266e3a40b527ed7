"""The one tolerance policy: how far a kernel's output may be from its golden, and why."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch

from pypto_op.records.reasons import Reason
from pypto_op.spec.cases import Case
from pypto_op.spec.fields import StatedTolerance
from pypto_op.spec.manifest import Manifest
from pypto_op.spec.variations import Variation
from pypto_op.worker.numerics.compare import Comparison

# Who chose the inputs: the author, or the toolkit by changing the shape, the values, or by making terms cancel.
Basis = Literal["declared", "shape", "values", "zeros", "cancellation"]

LOW_PRECISION_MATMUL = 1e-2
DERIVED_HEADROOM = 2  # the author sized the tolerance on a few cases, and dozens more will find its tail
CONTROL_FACTOR = 0.9  # a check that passes a result scaled by this, or zeros, is too weak
OWN_SCALE_BOUNDS = (1e-3, 2e-2)
NOISE_FACTOR = 4
NOISE_LIMIT = 0.02  # the most that noise excuses, as a share of the element or of the output's scale
LOOSE_FACTOR, LOOSE_FLOOR = 4, 5e-3  # far looser than usual is beyond both: the dtype's own bound times 4, and 5e-3
FEW_ELEMENTS = 32
FP8_STEP_SHARE = 0.2
UNROUNDED = 1e-3  # for a float32 value inside a kernel whose output has 16 bits

_BY_DTYPE = {torch.float64: 1e-7, torch.float32: 1e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3}


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float


@dataclass(frozen=True)
class Leniency:
    """What the golden itself shows about how well this output can be computed."""

    noise: torch.Tensor | None  # how far rounding alone moves each element
    growth: float = 1.0  # the output's scale, against its scale in the declared case


@dataclass
class Judgement:
    comparison: Comparison
    remarks: list[Reason] = field(default_factory=list)
    is_meaningless: bool = False  # only more of the golden's own noise than may be excused makes it match

    @property
    def is_off_the_golden(self) -> bool:
        """Whether values differ, also if the golden's noise excuses that."""
        is_comparable = self.comparison.shape_match and self.comparison.dtype_match
        return is_comparable and (not self.comparison or any(each.code == "golden_noise" for each in self.remarks))

    def remarks_on(self, output: str) -> list[Reason]:
        return [Reason.of(remark.code, output=output, **remark.fields) for remark in self.remarks]


@dataclass(frozen=True)
class Policy:
    stated: Sequence[StatedTolerance]  # the nearest statement wins: the case's, then SPEC.md's
    input_dtypes: Iterable[torch.dtype] = ()
    multiplies_matrices: bool = False
    basis: Basis = "declared"
    quantises: bool = False  # some output is an integer
    is_for_intermediates: bool = False  # the tolerance was stated for values inside the kernel, not for its outputs

    def tolerance(self, dtype: torch.dtype) -> Tolerance:
        default = _default(dtype)
        if default and self.multiplies_matrices and self._coarsest(dtype) > _BY_DTYPE[torch.float32]:
            default = max(default, LOW_PRECISION_MATMUL)
        rtol = next((source.rtol for source in self.stated if source.rtol is not None), default)
        atol = next((source.atol for source in self.stated if source.atol is not None), default)
        if not default:
            return Tolerance(0.0, atol)
        # An atol of one step is meant for the quantised output, not for the scale beside it.
        return Tolerance(rtol, default if self.quantises and atol >= 1 else atol)

    def for_intermediate(self, dtypes: Collection[torch.dtype], was_rounded: bool = True) -> "Policy":
        """For a value inside the kernel. One that passed through bfloat16 is only as good as bfloat16.

        `self.input_dtypes` holds all that the kernel computes in, and `dtypes` those of the value and of the golden's.
        """
        if not was_rounded and self._coarsest(torch.float32) > _BY_DTYPE[torch.float32]:
            # The tolerance of a 16-bit output would hide where the error starts.
            unrounded = Policy([StatedTolerance(UNROUNDED, UNROUNDED)], (), self.multiplies_matrices)
            return unrounded.for_intermediate(dtypes)
        every = {*dtypes, *self.input_dtypes}
        unstated = Policy((), every, self.multiplies_matrices)
        usual = max(unstated.tolerance(dtype).rtol for dtype in every) if any(map(_default, dtypes)) else 0.0
        stated = Policy([*self.stated, StatedTolerance(usual, usual)], every)
        if self.is_for_intermediates or not usual:
            return stated
        given = stated.tolerance(torch.float32)
        return Policy([StatedTolerance(max(given.rtol, usual), max(given.atol, usual))], every, basis="shape")

    def judge(
        self, actual: torch.Tensor, expected: torch.Tensor, leniency: Callable[[], Leniency] = lambda: Leniency(None)
    ) -> Judgement:
        """`leniency` takes further runs of the golden, so it is asked for only after a mismatch."""
        if self._limits_steps(actual, expected):
            exact = Comparison(actual, expected, 0.0, 0.0)
            if exact["out_of_tolerance_ratio"] > FP8_STEP_SHARE:
                return Judgement(exact)
        judgement = self._judge(actual, expected, Leniency(None))
        first = judgement.comparison
        is_exact = self.tolerance(expected.dtype) == Tolerance(0, 0) and _default(expected.dtype)
        if first.all_close or is_exact or not (first.shape_match and first.dtype_match):
            return judgement
        second = self._judge(actual, expected, leniency())
        return second if second.comparison.all_close or self.basis != "declared" else judgement

    def looseness(self, comparison: Comparison, expected: torch.Tensor) -> Reason | None:
        """A remark, if a stated tolerance that is far looser than usual was applied."""
        usual = dataclasses.replace(self, stated=()).tolerance(expected.dtype).rtol
        limit = max(LOOSE_FACTOR * max(usual, self._coarsest(expected.dtype)), LOOSE_FLOOR) if usual else 1
        if comparison.rtol <= limit and comparison.atol <= limit * (max(scale_of(expected), 1) if usual else 1):
            return None
        reason = next((" ".join(source.reason.split()) for source in self.stated if source.reason.strip()), "")
        code = "loose_tolerance" if reason else "loose_without_reason"
        return Reason.of(code, rtol=comparison.rtol, atol=comparison.atol, usual=usual, reason=reason)

    def _limits_steps(self, actual: torch.Tensor, expected: torch.Tensor) -> bool:
        """A step of fp8 is up to a quarter of the value. Rounding noise costs only a few elements such a step."""
        is_fp8 = expected.is_floating_point() and expected.element_size() == 1 and actual.dtype == expected.dtype
        is_stated = any(source.rtol is not None or source.atol is not None for source in self.stated)
        return is_fp8 and not is_stated and actual.shape == expected.shape and expected.numel() >= FEW_ELEMENTS

    def _judge(self, actual: torch.Tensor, expected: torch.Tensor, leniency: Leniency) -> Judgement:
        given = self.tolerance(expected.dtype)
        is_float = _default(expected.dtype) > 0
        if is_float and self.basis in ("shape", "values", "zeros"):
            given = Tolerance(given.rtol * DERIVED_HEADROOM, given.atol * DERIVED_HEADROOM * max(leniency.growth, 1))
        scale = scale_of(expected)
        if self.basis == "shape" and expected.numel() < FEW_ELEMENTS and 0 < leniency.growth < 1:
            scale /= leniency.growth  # so few sums may all be near zero by chance
        tolerance, remarks = self._controlled(expected, given, scale)
        slack = self._slack(leniency.noise, is_float)
        if slack is not None and self.basis == "declared" and any(source.atol is not None for source in self.stated):
            slack = slack.clamp(max=given.atol - tolerance.atol)  # never looser than the author said
        comparison = Comparison(actual, expected, tolerance.rtol, tolerance.atol, slack)
        if slack is None or not slack.any() or not comparison.all_close:
            return Judgement(comparison, remarks)
        if slack.isfinite().all():
            remarks.append(Reason.of("golden_noise", slack=float(slack.max())))
        # Made-up values often give exact zeros; in the author's case, zeros with noise mean that all was rounded away.
        is_meaningless = float(slack.median()) > scale and (scale > 0 or self.basis == "declared")
        if self.basis != "cancellation":  # where the author asked for a result that rounding dominates
            # Infinite noise marks an index among ties. Other integers may be one step off.
            limit = (
                NOISE_LIMIT * _wide(expected).abs().nan_to_num(0.0).clamp(min=scale) if is_float else slack.isfinite()
            )
            fair = slack.minimum(limit.to(slack.dtype)) if scale or not is_float else slack
            is_meaningless |= not Comparison(actual, expected, tolerance.rtol, tolerance.atol, fair)
        return Judgement(comparison, remarks, is_meaningless)

    def _controlled(self, expected: torch.Tensor, given: Tolerance, scale: float) -> tuple[Tolerance, list[Reason]]:
        """The negative control: a tolerance that would pass a plainly wrong result gives way to a tighter one."""
        if not scale:
            return given, []
        wide = _wide(expected) if _default(expected.dtype) else expected.long()
        wrong = {"passes_zeros": torch.zeros_like(wide)}
        if _default(expected.dtype):
            wrong = {"passes_zeros": torch.where(wide.isfinite(), 0, wide), "passes_scaled": wide * CONTROL_FACTOR}
        passing = (code for code, result in wrong.items() if Comparison(result, wide, given.rtol, given.atol))
        code = next(passing, None)
        if code is None or (own := self._own_scale(expected.dtype, given, scale)) == given:
            return given, []
        return own, [Reason.of(code, rtol=given.rtol, atol=given.atol, scale=scale, factor=CONTROL_FACTOR)]

    def _own_scale(self, dtype: torch.dtype, given: Tolerance, scale: float) -> Tolerance:
        if not _default(dtype):
            return dataclasses.replace(given, atol=0.0)
        lowest, highest = OWN_SCALE_BOUNDS
        relative = max(min(max(given.rtol, given.atol, lowest), highest), DERIVED_HEADROOM * self._coarsest(dtype))
        # One step of the format near zero. Made-up values also get a few steps near one: tanh may use exp(2x) - 1.
        # Zeros do not, since what a golden makes of them is a floor that it set on purpose.
        floor = torch.finfo(dtype).smallest_normal * torch.finfo(dtype).eps
        if self.basis == "values":
            floor += NOISE_FACTOR * max(torch.finfo(each).eps for each in self._float_dtypes(dtype))
        return Tolerance(min(given.rtol, relative), min(given.atol, relative * scale + floor))

    def _slack(self, noise: torch.Tensor | None, is_float: bool) -> torch.Tensor | None:
        if noise is None or not noise.numel():
            return None
        if not is_float:  # only elements that sit on a tie may differ, and only in cases that the toolkit made
            return None if self.basis == "declared" else noise
        typical = float(noise.max())
        if self.basis not in ("values", "zeros"):
            # One element on a step of the function must not excuse all the others.
            typical = min(typical, 30 * float(noise.flatten().kthvalue(max(1, int(0.9 * noise.numel()))).values))
        return NOISE_FACTOR * noise.clamp(min=typical)

    def _coarsest(self, dtype: torch.dtype) -> float:
        return max(map(_default, self._float_dtypes(dtype)))

    def _float_dtypes(self, dtype: torch.dtype) -> list[torch.dtype]:
        return [dtype, *(each for each in self.input_dtypes if each in (torch.float16, torch.bfloat16))]


def stated_for(
    manifest: Manifest, case: Case, variation: Variation | None = None, output: str = "", dtype: str = ""
) -> list[StatedTolerance]:
    """What the case and SPEC.md state for an output of this name and dtype, the nearest first."""
    main = manifest.main_dtype((variation.apply(case) if variation else case).inputs.dtypes)
    dtypes = [main] if dtype in ("", *manifest.claimed_dtypes) else [dtype, main]
    stated = [(case.tolerance, False), *manifest.tolerances.of(output, dtype, dtypes)]
    if main == manifest.main_dtype(case.inputs.dtypes):
        return [each for each, _ in stated]
    least = _default(getattr(torch, main))  # a bound that was sized for float32 says nothing of float16

    def usable(bound: float | None) -> float | None:
        return bound if bound is None or bound >= least else None

    return [
        each if names_dtype else StatedTolerance(usable(each.rtol), usable(each.atol), each.reason)
        for each, names_dtype in stated
    ]


def scale_of(tensor: torch.Tensor) -> float:
    """The root mean square of the finite elements that are not zero."""
    values = _wide(tensor).abs().double()
    values = values[values.isfinite() & (values > 0)]
    return float(values.square().mean().sqrt()) if values.numel() else 0.0


def _default(dtype: torch.dtype) -> float:
    if dtype.is_complex:
        return _BY_DTYPE.get(dtype.to_real(), 1e-3)
    return _BY_DTYPE.get(dtype, torch.finfo(dtype).eps) if dtype.is_floating_point else 0.0


def _wide(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor.is_complex() or tensor.dtype == torch.float64 else tensor.float()
