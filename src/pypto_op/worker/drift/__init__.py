"""Comparing the values inside a kernel with those inside its golden."""
