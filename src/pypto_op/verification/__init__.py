"""Which cases to run, stages, the verdict, and the evidence in MEMORY.md."""
