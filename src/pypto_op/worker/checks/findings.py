"""What the user has said about findings: suppression comments, and --strict."""

import contextlib
import dataclasses
import functools
import linecache
from collections.abc import Iterable
from pathlib import Path

from pypto_op.errors import UserError
from pypto_op.records.outcome import SanitizerFinding, Site
from pypto_op.spec.python_source import PythonSource


def reported(findings: Iterable[SanitizerFinding], strict: bool) -> list[SanitizerFinding]:
    kept = [each for each in dict.fromkeys(findings) if not (each.site and _is_suppressed(each.rule, each.site))]
    return [
        dataclasses.replace(each, severity="error") if strict and each.severity == "warning" else each for each in kept
    ]


@functools.cache
def _is_suppressed(rule: str, site: Site) -> bool:
    with contextlib.suppress(UserError):  # the file has been edited since it was loaded
        return PythonSource(Path(site.file), "".join(linecache.getlines(site.file))).suppresses(rule, site.line)
    return False
