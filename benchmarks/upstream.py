"""Run a PyPTO checkout's own tests, unchanged, through `pypto-op run`. Upstream runs them on real NPUs.

The PyPTO that is installed should be the checkout's version. Prints a table, the cause of each miss, and each
finding of the device's rules.
"""

import argparse
import collections
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import PYPTO_OP

SUITES = {"st": "python/tests/st", "models": "models", "examples": "examples"}
REPORT_VARIABLE = "UPSTREAM_REPORT"


# This file is also the pytest plugin that reports from inside each run.
def pytest_collection_finish(session):
    for item in session.items:
        _report(item.nodeid, "collected")


def pytest_collectreport(report):
    if report.failed:
        _report(report.nodeid, "failed", _cause(report))


def pytest_runtest_logstart(nodeid):
    _report(nodeid, "started")


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        _report(report.nodeid, report.outcome, _cause(report), report.duration)


def _cause(report):
    crash = getattr(report.longrepr, "reprcrash", None)
    return " ".join((crash.message if crash else report.longreprtext.strip().rpartition("\n")[2]).split())


def _report(test, outcome, cause="", seconds=0.0):
    with open(os.environ[REPORT_VARIABLE], "a") as file:
        file.write(json.dumps([test, outcome, cause, seconds]) + "\n")


class Checkout:
    def __init__(self, root, timeout):
        self.root, self.timeout = root.resolve(), timeout
        self.findings = set()

    def run(self, *words, **variables):
        """The exit code, and what `run` says of the script."""
        command = [PYPTO_OP, "run", "--sanitize", f"--timeout={self.timeout}", *map(str, words)]
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).resolve().parent)]))
        env = {**os.environ, "PYTHONPATH": path, **variables}
        done = subprocess.run(command, cwd=self.root, env=env, capture_output=True, text=True, errors="replace")
        self.findings.update(re.findall(r"^pypto-op run: ((?:error|warning): .* \[[a-z-]+\])$", done.stderr, re.M))
        errors = re.findall(r"^(?:pypto-op run: error: |[\w.]*(?:Error|Exception|Failure)\b).*", done.stderr, re.M)
        return done.returncode, (errors or [f"exit code {done.returncode}"])[-1]

    def pytest(self, *arguments):
        with tempfile.NamedTemporaryFile("r") as report:
            options = ["-p", "upstream", "-p", "no:cacheprovider", "-p", "no:pypto_op", "--tb=line", "-q"]
            _, ending = self.run("-m", "pytest", *options, *arguments, **{REPORT_VARIABLE: report.name})
            results = {test: rest for test, *rest in map(json.loads, report)}
        return {test: ("failed", ending, 0) if rest[0] == "started" else rest for test, rest in results.items()}

    def collect(self, suite):
        if suite == "st":
            return self.pytest("--collect-only", SUITES[suite])
        if suite == "models":  # by name, since upstream's settings leave some of them out
            files = [path for path in (self.root / "models").rglob("*.py") if "\ndef test_" in path.read_text()]
            each_alone = (self.pytest("--collect-only", path.relative_to(self.root)) for path in sorted(files))
            return {test: rest for found in each_alone for test, rest in found.items()}
        scripts = sorted((self.root / "examples").glob("*/**/*.py"))
        return {str(path.relative_to(self.root)): ("collected",) for path in scripts if "__main__" in path.read_text()}

    def run_tests(self, tests):
        """A failure can leave PyPTO unusable in its process, so the tests after one get another."""
        results = {}
        while tests := [test for test in tests if test not in results]:
            ran = {test: rest for test, rest in self.pytest("-x", *tests).items() if rest[0] != "collected"}
            results |= {test: ran[test] for test in tests if test in ran} or {tests[0]: ("failed", str(ran), 0)}
        return results

    def run_examples(self, scripts):
        (script,), started = scripts, time.monotonic()
        code, cause = self.run(script)
        return {script: ("failed" if code else "passed", cause, time.monotonic() - started)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--suite", action="append", choices=SUITES, help="all by default")
    parser.add_argument("--match", default="", metavar="REGEX", help="only the tests whose id has this")
    parser.add_argument("--timeout", type=float, default=600, metavar="SECONDS", help="for each process")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()
    checkout, misses = Checkout(args.checkout, args.timeout), []
    print("| Suite | Passed | Slowest |\n|---|---|---|")
    for suite in args.suite or SUITES:
        results = {test: rest for test, rest in checkout.collect(suite).items() if re.search(args.match, test)}
        by_file = collections.defaultdict(list)
        for test in (test for test, rest in results.items() if rest[0] == "collected"):
            by_file[test.partition("::")[0]].append(test)
        with ThreadPoolExecutor(args.jobs) as pool:
            for some in pool.map(
                checkout.run_examples if suite == "examples" else checkout.run_tests, by_file.values()
            ):
                results |= some
        counted = {test: rest for test, rest in results.items() if rest[0] != "skipped"}
        failed = [(test, rest[1]) for test, rest in counted.items() if rest[0] != "passed"]
        seconds, slowest = max(((rest[2], test) for test, rest in counted.items()), default=(0, ""))
        print(f"| `{SUITES[suite]}` | {len(counted) - len(failed)} of {len(counted)} | {seconds:.0f} s, {slowest} |")
        sys.stdout.flush()
        misses += failed
    print(*(f"\n- {test}: {cause[:300]}" for test, cause in misses), sep="")
    tally = collections.Counter(finding.partition(":")[0] for finding in checkout.findings)
    print(f"\nFindings: {tally['error']} errors, {tally['warning']} warnings", *sorted(checkout.findings), sep="\n- ")


if __name__ == "__main__":
    main()
