"""What the three snapshot scripts call."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from pypto_op.cli import options
from pypto_op.cli.main import guarded
from pypto_op.debug.snapshot_copies import write_copies
from pypto_op.debug.snapshot_run import run_snapshots, summarise
from pypto_op.errors import UserError
from pypto_op.files import shown
from pypto_op.records.drift import BisectReport
from pypto_op.records.outcome import Mode
from pypto_op.report import formats
from pypto_op.report.drift import print_report
from pypto_op.report.saving import saver
from pypto_op.report.text import printable
from pypto_op.runtime.backend import resolve_mode
from pypto_op.spec.snapshots import Snapshots, read_manifest, read_snapshots


def validate_main(argv: Sequence[str] | None = None) -> int:
    return _main(_parser("snapshot_manifest_schema.py", "Check a snapshot manifest's fields."), argv, _validate)


def generate_main(argv: Sequence[str] | None = None) -> int:
    return _main(_parser("snapshot_generator.py", "Write the instrumented copies of a manifest."), argv, _generate)


def bisect_main(argv: Sequence[str] | None = None) -> int:
    parser = _parser("snapshot_bisect.py", "Find the iteration at which each snapshot starts to drift.")
    options.add_run_flags(parser, can_be_verbose=False, modes="one mode, in place of the manifest's `modes`")
    parser.set_defaults(run_mode=None)  # the manifest's modes
    return _main(parser, argv, _bisect)


def _parser(script: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=script, description=description)
    parser.add_argument(
        "manifest", type=Path, metavar="MANIFEST", help="the manifest, as in custom/OP/_debug/snapshot_manifest.yaml"
    )
    return parser


def _main(parser: argparse.ArgumentParser, argv: Sequence[str] | None, run: Callable[[argparse.Namespace], int]) -> int:
    args = parser.parse_args(argv)
    return guarded(lambda: run(args))


def _validate(args: argparse.Namespace) -> int:
    names = [entry.name for entry in read_manifest(args.manifest).intermediates]
    print(printable(f"{shown(args.manifest)} is valid: {', '.join(names)}"))
    return 0


def _generate(args: argparse.Namespace) -> int:
    for path in write_copies(read_snapshots(args.manifest)):
        print(printable(f"wrote {shown(path)}"))
    return 0


def _bisect(args: argparse.Namespace) -> int:
    snapshots = read_snapshots(args.manifest)
    path = snapshots.folder / "snapshot_report.json"
    save = saver(path, "snapshots", formats.as_json)
    path.unlink(missing_ok=True)  # it must not go on showing an earlier result
    asked: Sequence[str] = [args.run_mode] if args.run_mode else snapshots.manifest.modes
    modes = dict.fromkeys(map(resolve_mode, asked or ["auto"]))
    by_mode: dict[str, BisectReport] = {mode: _run(snapshots, args, mode) for mode in modes}
    save(summarise(snapshots, by_mode))
    print(printable(f"wrote {shown(path)}"))
    # sim mode compares nothing, so it decides the outcome only when it is alone.
    codes = {report.exit_code for mode, report in by_mode.items() if mode != "sim"} or {2}
    return 1 if 1 in codes else max(codes)


def _run(snapshots: Snapshots, args: argparse.Namespace, mode: Mode) -> BisectReport:
    args.run_mode = mode
    try:
        with options.start_runner(args) as runner:
            report = run_snapshots(runner, snapshots)
    except UserError as error:
        report = BisectReport(status="error", op=snapshots.operator.name, message=f"{mode} mode: {error}")
    print_report(report)
    return report
