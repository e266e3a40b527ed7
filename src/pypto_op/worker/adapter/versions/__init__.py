"""What differs between versions of PyPTO. They are told apart by their features, since several share a number."""

from pypto_op.worker.adapter.versions.interface import Internals
from pypto_op.worker.adapter.versions.v0_2 import Pypto02

internals: Internals = Pypto02()


scalar, native_scalar, identity = internals.scalar, internals.native_scalar, internals.identity
