#!/usr/bin/env python3
"""Write the instrumented kernel and golden that a snapshot manifest describes."""

import pypto_op_entry

if __name__ == "__main__":
    pypto_op_entry.call("pypto_op.cli.snapshot:generate_main")
