"""A run as JSON and as JUnit XML."""

from typing import Any
from xml.etree import ElementTree

import msgspec

from pypto_op.records.reasons import Reason
from pypto_op.records.run import CaseResult, RunResult
from pypto_op.report.text import case_details, printable


def as_json(record: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(_encodable(msgspec.to_builtins(record))), indent=2) + b"\n"


def _encodable(value: Any) -> Any:
    """A file name that is not UTF-8 holds characters that JSON cannot."""
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_encodable, value))
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def as_junit(run: RunResult) -> bytes:
    """A case whose values were not checked is `skipped`, never a pass."""
    root = ElementTree.Element("testsuites", name="pypto-op")
    problems = [("pypto-op", run.error), *((operator.op, operator.error) for operator in run.operators)]
    stopped = [
        (name, [CaseResult("set-up", 0, "error", reason=Reason("stopped"), message=error)])
        for name, error in problems
        if error
    ]
    ran = [(target.name, target.cases) for operator in run.operators for target in operator.targets]
    tags = {"fail": "failure", "error": "error", "not_run": "skipped", "unchecked": "skipped"}
    for name, cases in [*ran, *stopped]:
        found = [tags.get(case.status) for case in cases]
        counts = {"failures": found.count("failure"), "errors": found.count("error"), "skipped": found.count("skipped")}
        suite = ElementTree.SubElement(root, "testsuite", {key: str(n) for key, n in counts.items()})
        suite.attrib.update(name=printable(name), tests=str(len(cases)))
        properties = ElementTree.SubElement(suite, "properties")
        for key, value in {"run_mode": run.run_mode, **run.versions}.items():
            ElementTree.SubElement(properties, "property", name=key, value=value)
        for case, tag in zip(cases, found, strict=True):
            test = ElementTree.SubElement(suite, "testcase", classname=printable(name), name=printable(case.id))
            test.set("time", f"{case.seconds:.3f}")
            if tag:
                outcome = ElementTree.SubElement(test, tag, message=printable(case.headline))
                outcome.text = printable("\n".join(case_details(case)))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
