"""What the template is told about one operator, and where the template lives."""

import keyword
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pypto_op.errors import UserError, suggestion

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the template inside the package; a checkout has it at the top.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
OPERATOR_FOLDER = "{{cookiecutter.op}}"
KINDS_FOLDER = TEMPLATE / "templates" / "kinds"

LONGEST_NAME = 64
MODULES_IN_USE = {"torch", "torch_npu", "numpy", "pypto", "pypto_op", "detailed_tensor_compare"}


@dataclass(frozen=True)
class Dtype:
    torch: str
    short: str
    size: int
    rtol: float
    atol: float

    @property
    def pypto(self) -> str:
        return f"pypto.DT_{self.short.upper()}"


# The tolerances allow one rounding step of the result, as kernel and golden both compute in fp32.
DTYPES = (
    Dtype("float32", "fp32", 4, 1e-5, 1e-5),
    Dtype("float16", "fp16", 2, 1e-3, 1e-4),
    Dtype("bfloat16", "bf16", 2, 2**-7, 1e-4),
)


@dataclass(frozen=True)
class Answers:
    """The template's four questions, checked."""

    op: str
    kind: str
    dtype: Dtype
    description: str

    @classmethod
    def parse(cls, raw: Mapping[str, Any]) -> "Answers":
        description = "".join(c if c.isprintable() else " " for c in str(raw["description"] or ""))
        return cls(checked_name(raw["op"]), _checked_kind(raw["kind"]), _dtype(raw["dtype"]), description.strip())


def kinds() -> list[str]:
    return sorted(path.parent.name for path in KINDS_FOLDER.glob("*/kind.yaml"))


def checked_name(op: str | None) -> str:
    if not op:
        raise UserError("the operator needs a name: pass op=NAME, such as op=softmax")
    if fault := _name_fault(op):
        raise UserError(f"{op!r} cannot name an operator: {fault}")
    return op


def _name_fault(op: str) -> str | None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", op):
        return "start with a letter, then use ASCII letters, digits and underscores, as in rms_norm"
    if len(op) > LONGEST_NAME:
        return f"it is longer than {LONGEST_NAME} characters"
    if keyword.iskeyword(op):
        return "it is a Python keyword"
    if op in MODULES_IN_USE:
        return "it is the name of a module that the operator imports"
    if re.fullmatch(r"test|test_.*|inputs|.*_module\d+", op):
        return "its files would be taken for a test, eval/test_inputs.py or a stage"
    return None


def _checked_kind(kind: str) -> str:
    """Cookiecutter would refuse a bad choice with a traceback, so its menu is plain text, and is read here."""
    menu: dict[str, str] = dict(re.findall(r"(\d) - (\w+):", (TEMPLATE / "cookiecutter.json").read_text("utf-8")))
    kind = menu.get(kind, kind)
    if kind not in kinds():
        raise UserError(f"there is no kind {kind!r}.{suggestion(kind, kinds())}")
    return kind


def _dtype(name: str) -> Dtype:
    for dtype in DTYPES:
        if name.lower().removeprefix("torch.") in (dtype.torch, dtype.short):
            return dtype
    raise UserError(f"there is no template for dtype {name!r}. Choose from: {', '.join(d.torch for d in DTYPES)}.")
