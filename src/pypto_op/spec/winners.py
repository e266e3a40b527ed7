"""<op>_tuning.py: the winners of `pypto-op tune`, and the few lines that hand them to the wrapper."""

import ast
import math
import re
from pathlib import Path

import msgspec

from pypto_op.errors import UserError
from pypto_op.files import shown, write_atomically
from pypto_op.spec.cases import ANY_TENSOR, Case
from pypto_op.spec.chip_families import DEFAULT_CHIP, architecture, families_in
from pypto_op.spec.folder import Operator
from pypto_op.spec.python_source import PythonSource, read_source
from pypto_op.spec.text import decode
from pypto_op.spec.variations import Variation

_NAME = "WINNERS"


class Winner(msgspec.Struct, forbid_unknown_fields=True):
    chip: str  # as torch.npu.get_device_name gives it
    is_estimate: bool
    dtype: str  # of the case
    tensors: dict[str, tuple[str, list[int]]]  # dtype and shape, by the wrapper's parameter
    serves: dict[str, list[tuple[int, int]]]  # the least and the greatest size of each of their axes
    sizes: dict[str, int]
    microseconds: float

    @property
    def architecture(self) -> str:
        return architecture(next(iter(families_in(self.chip)), DEFAULT_CHIP))

    def is_rival(self, other: "Winner") -> bool:
        """Whether the two are for the same calls."""
        is_same_chip = self.chip == other.chip or self.is_estimate or other.is_estimate
        return is_same_chip and (self.architecture, self.tensors) == (other.architecture, other.tensors)


def read_winners(operator: Operator) -> list[Winner]:
    if not operator.tuning.exists():
        return []
    try:
        return msgspec.convert(ast.literal_eval(_assigned(read_source(operator.tuning))), list[Winner])
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise UserError(f"{shown(operator.tuning)}: {_NAME} is not as `pypto-op tune` writes it: {error}") from None


def save_winner(operator: Operator, winner: Winner) -> bool:
    """False for an estimate that would replace a measurement."""
    winners = read_winners(operator)
    if winner.is_estimate and any(each.is_rival(winner) and not each.is_estimate for each in winners):
        return False
    if any(msgspec.structs.replace(each, microseconds=winner.microseconds) == winner for each in winners):
        return True  # a new time alone is not worth making the evidence stale
    path = operator.tuning if operator.tuning.exists() else Path(__file__).with_name("tuning.py.txt")
    (text, encoding), source = decode(path), read_source(path)
    listed, rows = _assigned(source), text.split("\n")

    def position(line: int | None, column: int | None) -> int:
        row = (line or 1) - 1
        from_end = len(source.lines[row].encode()[column:].decode())  # the first row may begin with a BOM
        return len("\n".join(rows[: row + 1]).removesuffix("\r")) - from_end

    for each, node in reversed(list(zip(winners, listed.elts, strict=True))):
        if each.is_rival(winner):  # only its own text goes, so that the user's comments stay
            start, end = position(node.lineno, node.col_offset), position(node.end_lineno, node.end_col_offset)
            before, after = text[:start], re.sub(r"^\s*,", "", text[end:])
            text = (before.rstrip() if after.startswith(("\r", "\n")) else before) + after
    at, newline = position(listed.lineno, listed.col_offset) + 1, "\r\n" if "\r\n" in text else "\n"
    added = newline + newline.join(_as_lines(winner)) + (newline if text[at:].startswith("]") else "")
    write_atomically(operator.tuning, (text[:at] + added + text[at:]).encode(encoding))
    return True


def stale_keywords(operator: Operator) -> list[str]:
    """Those that a winner names and the wrapper no longer has. The wrapper passes over such a winner."""
    return sorted({name for winner in read_winners(operator) for name in winner.sizes} - operator.vocabulary)


def is_used(operator: Operator) -> bool:
    """Whether the impl reads the file."""
    return any(operator.tuning.stem in line for line in read_source(operator.impl).lines)


def lines_to_use(operator: Operator) -> str:
    """They allow for a missing file, since a stage is a copy of the impl and has no winners."""
    wrapper = f"{operator.name}_wrapper"
    return (
        "import pathlib, runpy\n"
        f'if (_tuning := pathlib.Path(__file__).with_name("{operator.tuning.name}")).exists():\n'
        f'    {wrapper} = runpy.run_path(str(_tuning))["tuned"]({wrapper})'
    )


def dtype_of(operator: Operator, case: Case) -> str:
    return operator.manifest.main_dtype(case.inputs.dtypes)


def declared_cases_with(operator: Operator, dtype: str, sizes: dict[str, int]) -> list[tuple[Case, Variation]]:
    """Those of this dtype, or else all of them in it."""
    own = [case for case in operator.cases if dtype_of(operator, case) == dtype]
    dtypes = {} if own or not dtype else {ANY_TENSOR: dtype}
    return [(case, Variation(partition=sizes, dtypes=dtypes, level=case.level)) for case in own or operator.cases]


def winners_cases(operator: Operator, chip: str) -> list[tuple[Case, Variation]]:
    """What keeps an edit from breaking only the tuned sizes, which no declared case may be near enough to get."""
    if not (operator.tuning.exists() and is_used(operator)):
        return []
    return [
        pair
        for winner in read_winners(operator)
        if winner.architecture == architecture(chip) and winner.sizes.keys() <= operator.vocabulary
        for pair in declared_cases_with(operator, winner.dtype, winner.sizes)
    ]


def size_of(case: Case) -> int:
    literal = [math.prod(size for size in shape if type(size) is int) for shape in case.inputs.shapes.values()]
    return math.prod(case.dims.values()) * max(literal, default=1)


def _assigned(source: PythonSource) -> ast.List:
    for node in source.tree.body:
        match node:
            case ast.Assign([ast.Name(name)], ast.List() as value) | ast.AnnAssign(
                ast.Name(name), _, ast.List() as value
            ) if name == _NAME:
                return value
    raise UserError(
        f"{shown(source.path)} has no list {_NAME}, as `pypto-op tune` writes; if the file is your own, rename it"
    )


def _as_lines(winner: Winner) -> list[str]:
    return [
        "    {",
        *(f"        {key!r}: {value!r}," for key, value in msgspec.structs.asdict(winner).items()),
        "    },",
    ]
