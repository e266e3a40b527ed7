"""The `pypto-op` command.

Command `x` is the module `pypto_op.cli.x`, with `add_arguments(parser)` and `run(args) -> int`.
Only the chosen one is imported, which keeps `--help` and `lint` quick.
"""

import argparse
import contextlib
import importlib
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType

from pypto_op import __version__
from pypto_op.errors import UserError, suggestion

COMMANDS = {
    "new": "generate an operator",
    "adopt": "add the missing files to an operator that has only a golden and an impl",
    "update": "move this workspace to a newer template and toolkit",
    "verify": "compare a kernel with its golden",
    "watch": "verify again on every save",
    "lint": "find execution-constraint violations without running anything",
    "stage": "start the next stage of a complex operator",
    "status": "print an operator's status, and what is left to do",
    "bisect": "find the first value that drifts from the golden",
    "bench": "verify an operator, then time it",
    "tune": "search for the best verified block and tile sizes",
    "package": "build a wheel of torch operators",
    "catalog": "write a static site of the workspace's operators",
    "run": "run an existing PyPTO script on the CPU, unchanged",
    "doctor": "say what this host has and lacks",
    "chips": "print the ids of idle chips",
    "build": "install PyPTO, or build it from your checkout",
    "explain": "give the cause and fix for a PyPTO or CANN error, or for a rule",
}


def main(argv: Sequence[str] | None = None) -> int:
    args = _parse(sys.argv[1:] if argv is None else argv)
    return guarded(lambda: _module(args.command).run(args))


def check_arguments() -> int:
    """Run nothing. A workspace calls this before it downloads torch, so that a slip is told at once."""
    from pypto_op.spec.folder import find_operator

    def find_operators() -> int:
        for name in filter(None, [getattr(args, "operator", None), *getattr(args, "operators", ())]):
            find_operator(name)
        return 0

    args = _parse(sys.argv[1:])
    return guarded(find_operators)


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="pypto-op", description="Write PyPTO operators and verify them.")
    parser.add_argument("--version", action="version", version=f"pypto-op {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    first = next(iter(arguments), "-")
    for name in [first] if first in COMMANDS else COMMANDS:
        command_parser = commands.add_parser(name, help=COMMANDS[name], description=COMMANDS[name])
        if name == first:
            _module(name).add_arguments(command_parser)
    if first not in COMMANDS and not first.startswith("-") and (hint := suggestion(first, COMMANDS)):
        parser.error(f"there is no command {first!r}.{hint}")
    return parser.parse_args(arguments)


def _module(command: str) -> ModuleType:
    return importlib.import_module(f"pypto_op.cli.{command}")


def guarded(action: Callable[[], int]) -> int:
    """Run one of the toolkit's entry points. Exit code 1 means a wrong result, so no exception may cause it."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with _interruptible():
            code = action()
        sys.stdout.flush()
        return code
    except KeyboardInterrupt as interruption:
        print("interrupted", file=sys.stderr)
        return 128 + int(next(iter(interruption.args), signal.SIGINT))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
    except Exception:
        import traceback

        traceback.print_exc()
        print("error: this is a fault in pypto-op; please report it with `pypto-op doctor --json`", file=sys.stderr)
    return 2


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """SIGTERM and a closed terminal unwind as Ctrl-C does, so that children end and scratch folders go."""

    def interrupt(number: int, frame: object) -> None:
        if commands := sys.modules.get("pypto_op.commands"):  # slow to import, and idle unless it has been
            commands.interrupt()
        raise KeyboardInterrupt(number)

    before = {}
    with contextlib.suppress(ValueError):  # only the main thread gets signals
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                before[number] = signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
