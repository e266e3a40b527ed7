"""Getting at the values inside a kernel."""
