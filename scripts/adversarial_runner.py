#!/usr/bin/env python3
"""Evaluate a kernel and write eval/evaluation_report.json, which reveals nothing of the golden."""

import pypto_op_entry

if __name__ == "__main__":
    pypto_op_entry.call("pypto_op.cli.adversarial:main")
