"""Verify rms_norm against its golden.

Usage: python test_rms_norm.py [CASE] [--list] [--run_mode auto|npu|cpu|sim] [--full]
"""

import runpy
import sys
from pathlib import Path

if __name__ == "__main__":  # Continue in the workspace's environment, which is set up on first use.
    for script in Path(__file__).resolve().parents[2].glob("scripts/pypto_op_entry.py"):
        runpy.run_path(str(script))["enter"]()

from pypto_op.cli.script import check, main


def load():
    """Import what needs torch. This runs in the worker process, so --list stays quick."""
    from detailed_tensor_compare import detailed_tensor_compare
    from rms_norm_golden import rms_norm_golden
    from rms_norm_impl import rms_norm_wrapper

    return rms_norm_golden, rms_norm_wrapper, detailed_tensor_compare


def test_rms_norm_l0():
    check(load, level=0)


def test_rms_norm_l1():
    check(load, level=1)


if __name__ == "__main__":
    sys.exit(main(load))
