"""How many seeded bugs `verify --full` catches, beside the customary check of one round shape."""

import sys
import tempfile
from pathlib import Path

from corpus_bugs import BUGS
from corpus_operators import OPERATORS
from customary import customary_check

from pypto_op.report.console import first_problem
from pypto_op.spec.folder import find_operator
from pypto_op.verification.runner import Runner
from pypto_op.verification.selection import Selection
from pypto_op.verification.verdict import verify_operator


def measure(only=""):
    with Runner("cpu") as runner, tempfile.TemporaryDirectory() as scratch:

        def judge(entries):
            for name, entry in entries.items():
                if only in name:
                    operator = find_operator(entry.write(Path(tempfile.mkdtemp(dir=scratch))))
                    result = verify_operator(runner, operator, Selection(full=True))
                    print(f"  {result.status:5} {name}: {first_problem(result)[:170]}", file=sys.stderr)
                    yield result.status, bool(runner.backend.run(customary_check, operator).value)

        twins, bugs = list(judge(OPERATORS)), list(judge(BUGS))
    caught = sum(status == "fail" for status, _ in bugs)
    alarms = sum(status != "pass" for status, _ in twins)
    customary = sum(not passed for _, passed in bugs)
    return [
        ("Bugs caught by --full", f"{caught} of {len(bugs)}", "all", caught == len(bugs)),
        ("Bugs caught by one round shape", f"{customary} of {len(bugs)}", "", True),
        ("False alarms of --full", f"{alarms} of {len(twins)}", "none", alarms == 0),
    ]


if __name__ == "__main__":
    print(*measure(*sys.argv[1:]), sep="\n")
