#!/usr/bin/env python3
"""Validate a _debug/snapshot_manifest.yaml."""

import pypto_op_entry

if __name__ == "__main__":
    pypto_op_entry.call("pypto_op.cli.snapshot:validate_main")
