"""Bugs seeded in the attention and scan kinds, with where each first shows in case L1_typical."""

from typing import NamedTuple


class Bug(NamedTuple):
    kind: str
    module: int
    old: str
    new: str
    variable: str
    iteration: int  # of the innermost loop


# Among them are bugs in a tail, in a reverse scan, and from a late iteration on.
BUGS = {
    "wrong scale": Bug("attention", 1, "d**-0.5", "d**-0.49", "scores", 0),
    "key tail dropped": Bug("attention", 1, "(n + block - 1) // block", "n // block", "k_block", 2),
    "key tail one short": Bug(
        "attention", 1, "(n - j * block).min(block)", "(n - 1 - j * block).min(block)", "k_block", 2
    ),
    "sum not rescaled": Bug("attention", 2, "old_sum * rescale", "old_sum", "row_sum", 1),
    "maximum not carried": Bug("attention", 2, "row_max[:] = new_max", "row_max[:] = old_max + 0.0", "row_max", 0),
    "accumulator not rescaled": Bug("attention", 3, "old_acc * rescale", "old_acc", "acc", 1),
    "values of the third block": Bug(
        "attention", 3, "rows_of(v, j * block,", "rows_of(v, j.min(1) * block,", "v_block", 2
    ),
    "norm without a root": Bug("scan", 1, "x / pypto.sqrt(", "x / pypto.abs(", "q_unit", 0),
    "reverse scan includes the token": Bug("scan", 2, "ones - causal", "ones - earlier", "decay_to_end", 0),
    "state does not decay": Bug("scan", 2, "state * pypto.expand_clone(chunk_decay, [d, 1])", "state", "new_state", 1),
    "gates of the tail": Bug("scan", 2, "load(gate, start,", "load(gate, start.min(2 * chunk),", "gate_chunk", 3),
    "inverse stops early": Bug("scan", 2, "- 1).bit_length()", "- 1).bit_length() - 1", "inverse", 0),
    "state left out of the readout": Bug("scan", 3, "readout = recalled + ", "readout = ", "readout", 1),
}
