"""Running the conformance suite in one mode."""

from collections.abc import Sequence

from pypto_op.host.checks import Check
from pypto_op.spec.chip_families import DEFAULT_CHIP, architecture
from pypto_op.spec.conformance import ConformanceCase
from pypto_op.verification.runner import Runner
from pypto_op.worker import jobs


def check_conformance(runner: Runner, cases: Sequence[ConformanceCase]) -> list[Check]:
    """On the CPU, each case is run for the chip that it names."""
    backend = runner.backend
    chip = architecture(backend.options.host_chip or DEFAULT_CHIP)

    def check(case: ConformanceCase) -> Check:
        if backend.mode == "npu" and case.chip not in ("", chip):
            return Check(case.name, "skip", f"it is for an {case.chip}")
        outcome = backend.run(jobs.check_conformance, case)
        runner.count(done=1)
        return Check(case.name, "fail", outcome.failure.headline) if outcome.failure else outcome.result()

    runner.count(planned=len(cases))
    return runner.parallel(check, cases)
