"""From an exception to its true cause and the user's line, without PyPTO's native backtrace.

Nothing here imports torch or PyPTO.
"""

import re
import traceback

from pypto_op.errors import UserError
from pypto_op.host.sites import is_users
from pypto_op.records.outcome import Failure, Site

_BACKTRACE = re.compile(
    r"\S+\(.*\+0x[0-9a-f]+\)|frame #\d|Exception raised from|.*\[0x[0-9a-f]+\]$|.*(!\d{5} |MEM_UNKNOWN)"
    r"|location: \?\?"
)
_CPP_PLACE = re.compile(r",? func \S+, file \S+, line \d+")
_QUOTED_SITE = re.compile(r"/\* (.+?):(\d+)(?::\d+)? \*/")
_FAILED_OPERATION = re.compile(r".*\d, (\w+)OpError(\n(func|filename|lineno): .*)*")
_MAX_LINES = 6
_LOG_LINE = re.compile(r"^\[(ERROR|WARN|WARNING|INFO|EVENT|DEBUG) *\] .*\n", re.MULTILINE)
# The interpreter compares each result with a placeholder, and logs the difference as an error.
_PLACEHOLDER_MISMATCH = re.compile(r"^.*ErrCode: FB4001! tensor_graph Verify.*\n", re.MULTILINE)


def describe_exception(error: BaseException) -> Failure:
    if isinstance(error, UserError):
        return Failure("input", str(error))
    if isinstance(error, SyntaxError) and error.filename:
        return Failure(
            "exception", f"SyntaxError: {error.msg}", Site(error.filename, error.lineno or 1), exception="SyntaxError"
        )
    if isinstance(error, SystemExit):
        return Failure("exception", f"called sys.exit({error.code!r}) before there was a result", site_of(error))
    text = ": ".join(filter(None, [type(error).__name__, plain_text(error)]))
    return Failure("exception", text, site_of(error), deliberate=_is_deliberate(error), exception=type(error).__name__)


def _is_deliberate(error: BaseException) -> bool:
    """Whether the user's own code raised or asserted it."""
    frames = traceback.extract_tb(error.__traceback__)
    if not frames or not is_users(frames[-1].filename):
        return False
    return isinstance(error, AssertionError) or (frames[-1].line or "").startswith("raise")


def chain(error: BaseException) -> list[BaseException]:
    """The exceptions that led to `error`, earliest first. PyPTO often masks the first with a later one."""
    errors = [error]
    while (earlier := errors[0].__cause__ or errors[0].__context__) and earlier not in errors:
        errors.insert(0, earlier)
    return errors


def site_of(error: BaseException) -> Site | None:
    """The innermost line of the user's code that `error` passed through."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    return Site(frames[-1].filename, frames[-1].lineno or 1) if frames else None


def quoted_site(text: str) -> Site | None:
    """The user's line, where PyPTO's message names the operation at fault."""
    return next((Site(file, int(line)) for file, line in _QUOTED_SITE.findall(text) if is_users(file)), None)


def plain_text(error: BaseException) -> str:
    lines = [" ".join(_CPP_PLACE.sub("", line).split()) for line in str(error).splitlines()]
    kept = [line[:400] for line in lines if line and not _BACKTRACE.match(line) and not _QUOTED_SITE.fullmatch(line)]
    text = re.sub(r"(Errcode: \w+)!\n", r"\1 ", "\n".join(kept[:_MAX_LINES]))
    return _FAILED_OPERATION.sub(r"PyPTO's interpreter failed on \1:", text)


def without_false_errors(log: str) -> str:
    return _PLACEHOLDER_MISMATCH.sub("", log)


def without_logs(printed: str) -> str:
    return _LOG_LINE.sub("", printed)
