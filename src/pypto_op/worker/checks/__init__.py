"""Checks that need no golden: unwritten memory, where outputs come from, and a launch's accesses."""
