"""The name under which the snapshot generator's copies import their buffers. It is released, so it stays."""

from pypto_op.worker.adapter.capturing.buffers import store, supplied, use

__all__ = ["store", "supplied", "use"]
