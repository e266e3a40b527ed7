"""From an exception inside a launch to its first cause, and the user's line."""

import re
import traceback

from pypto_op.records.outcome import Failure, SanitizerFinding, Site
from pypto_op.worker.adapter import errors
from pypto_op.worker.adapter.interpreter import Interpretation
from pypto_op.worker.adapter.repairs import limits
from pypto_op.worker.adapter.tracing.hooks import site_in
from pypto_op.worker.checks.trace import Trace

_ERROR_CODE = re.compile(r"Errcode: (F[0-9A-F]{5})\b", re.IGNORECASE)
_INTERPRETER_CODES = "FB"
_FAILED_COPY = re.compile("(VIEW|ASSEMBLE)OpError")
_UNWRITTEN_READ = re.compile("FB1002|FB100E")


def kernel_failure(error: Exception, launch: Trace) -> Failure:
    chain = errors.chain(error)
    everything, text, exception = "\n".join(map(str, chain)), errors.plain_text(chain[0]), type(chain[0]).__name__
    in_pypto = isinstance(chain[0], RuntimeError) or type(chain[0]).__module__.startswith("pypto.")
    recording_site = next(filter(None, map(_recording_site, chain)), None)
    code = found[1] if (found := _ERROR_CODE.search(text)) else ""
    return Failure(
        "kernel",
        text if in_pypto else f"{exception}: {text}",
        errors.quoted_site(everything) or recording_site or _interpreted_site(everything, launch) or launch.site,
        deliberate="AssertionError" in exception + text or errors.describe_exception(chain[0]).deliberate,
        exception="" if in_pypto else exception,
        error_code=code,
        is_compile_error=bool(code) and not code.startswith(_INTERPRETER_CODES),
        reason_is_logged="Run pass failed" in text,
    )


def interpreter_failure(error: Exception, launch: Trace, interpretation: Interpretation, traced: bool) -> Failure:
    """The compiler has accepted the kernel by now, so only an operation that fails on its values is the kernel's."""
    if own := next((each for each in errors.chain(error) if isinstance(each, Failure)), None):
        return own
    failure = kernel_failure(interpretation.callbacks.error or error, launch)
    if limit := limits.limit_behind(str(error), launch, failure.site):
        return Failure("cannot_judge", str(limit), limit.site)
    is_compile_error = failure.is_compile_error and "OpError" not in str(error)
    if interpretation.callbacks.error or not interpretation.is_recorded or is_compile_error:
        failure = Failure("cannot_judge", str(limits.failed_repair(failure)), failure.site)
    elif (copy := _FAILED_COPY.search(str(error))) and "match" not in failure.message:  # 9.1 gives no reason
        message = f"the block of this {copy[1].lower()} lies outside its tensor, or its valid size needs .max(0)"
        failure.findings = [SanitizerFinding.of("out-of-bounds", "error", message, failure.site)]
    failure.traced = traced
    return failure


def _recording_site(error: BaseException) -> Site | None:
    """The user's line, if the error arose while a statement of the kernel was being recorded."""
    sites = (site_in(*step) for step in reversed(list(traceback.walk_tb(error.__traceback__))))
    return next(filter(None, sites), None)


def _interpreted_site(text: str, launch: Trace) -> Site | None:
    """The interpreter names only the kind of operation; that is enough when one line has it."""
    if _UNWRITTEN_READ.search(text):
        first_uses = {access.buffer: access for access in reversed(launch.accesses) if access.buffer.is_workspace}
        return next((access.site for access in first_uses.values() if not access.writes), None)
    opcode = re.search(r"(\w+)OpError", text)
    sites = {each.site for each in launch.operations if opcode and each.name.upper() == opcode[1]}
    return sites.pop() if len(sites) == 1 else None
