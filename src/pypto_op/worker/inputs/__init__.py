"""Making the inputs of a case."""
