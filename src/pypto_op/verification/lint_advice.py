"""PyPTO's own errors are often cryptic, and the linter can say what is wrong with that line."""

import contextlib
from pathlib import Path

from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.records.run import RunResult
from pypto_op.spec.device_rules import LIMITS


def add_lint_advice(run: RunResult) -> None:
    stopped = [
        (case, case.site) for each in run.operators for case in each.cases if case.status == "error" and case.site
    ]
    if not stopped:
        return
    from pypto_op.lint.linter import Linter  # a run that passes does not pay for this import

    with contextlib.suppress(UserError):  # the verdict matters more than a fault in lint's settings
        findings = Linter().lint({Path(site.file) for _, site in stopped if Path(site.file).is_file()})
        for case, site in stopped:
            case.lint = [
                f"{found.rule}: {found.message}. {found.fix}"
                for found in findings
                if found.severity == "error"
                and found.rule not in LIMITS
                and found.line == site.line
                and found.path == shown(site.file)
            ]
