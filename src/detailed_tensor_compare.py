"""The comparator, under the module name that PyPTO's users import."""

from pypto_op.worker.numerics.compare import detailed_tensor_compare
from pypto_op.worker.numerics.leaves import tensor_leaf_pairs

__all__ = ["detailed_tensor_compare", "tensor_leaf_pairs"]
