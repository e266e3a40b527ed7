"""The comparator and the tolerance policy."""
