#!/usr/bin/env python3
"""Find the iteration at which each snapshot starts to drift."""

import pypto_op_entry

if __name__ == "__main__":
    pypto_op_entry.call("pypto_op.cli.snapshot:bisect_main")
