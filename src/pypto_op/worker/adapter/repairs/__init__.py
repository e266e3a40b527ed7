"""Where PyPTO's interpreter computes something else than a device does."""
