"""What differs between versions of PyPTO. They are told apart by their features, since several share a number."""

import sys

import pypto

from pypto_op.worker.adapter.versions.interface import Internals
from pypto_op.worker.adapter.versions.v0_2 import Pypto02
from pypto_op.worker.adapter.versions.v9_1 import Pypto91
from pypto_op.worker.adapter.versions.v9_2 import Pypto92


def _installed() -> Internals:
    """The likeliest. It has touched nothing yet, and its `missing_hook` says whether it fits."""
    if hasattr(getattr(pypto, "SymbolicScalar", None), "from_base"):
        return Pypto02()
    return Pypto92() if "pypto.pil.compile_pipeline" in sys.modules else Pypto91()


internals = _installed()
scalar, native_scalar, identity = internals.scalar, internals.native_scalar, internals.identity
