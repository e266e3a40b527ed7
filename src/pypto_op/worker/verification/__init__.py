"""Running one case: a kernel against its golden, or the goldens against each other."""
