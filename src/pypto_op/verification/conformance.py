"""Running the conformance suite in one mode."""

from collections.abc import Sequence

from pypto_op.host.checks import Check
from pypto_op.spec.chip_families import DEFAULT_CHIP, architecture
from pypto_op.spec.conformance import ConformanceCase
from pypto_op.verification.runner import Runner
from pypto_op.worker import jobs

_CASES_A_PROCESS = 10  # on an NPU, where importing and opening the device take longer than a case does


def check_conformance(runner: Runner, cases: Sequence[ConformanceCase]) -> list[Check]:
    """On the CPU, each case is run for the chip that it names. On an NPU, they spread over the idle chips."""
    backend = runner.backend
    chip = architecture(backend.options.host_chip or DEFAULT_CHIP)

    def check(batch: list[ConformanceCase]) -> list[Check]:
        outcome = backend.run(jobs.check_conformance, batch)
        if outcome.failure and len(batch) > 1:  # which has ended its process, so each gets one of its own
            return [found for case in batch for found in check([case])]
        runner.count(done=len(batch))
        return [Check(batch[0].name, "fail", outcome.failure.headline)] if outcome.failure else outcome.result()

    on_npu = backend.mode == "npu"
    chosen = [case for case in cases if not on_npu or case.chip in ("", chip)]
    size = _CASES_A_PROCESS if on_npu else 1
    batches = [chosen[start : start + size] for start in range(0, len(chosen), size)]
    backend.prepare()
    backend.spread(len(batches))
    runner.count(planned=len(chosen))
    found = {each.name: each for checks in runner.parallel(check, batches) for each in checks}
    return [found.get(case.name) or Check(case.name, "skip", f"it is for an {case.chip}") for case in cases]
