"""SPEC.md's shapes, dtypes and constraints, as lines of Python."""

import ast
import re
from collections.abc import Collection, Sequence

from pypto_op.errors import UserError
from pypto_op.records.registration import WrapperParameter
from pypto_op.spec.cases import ANY_TENSOR
from pypto_op.spec.expressions import Shape, evaluate, parse
from pypto_op.spec.manifest import Manifest
from pypto_op.spec.tensors import TensorSpec

MATH_NAMES = ("ceil", "floor", "log2", "sqrt")
_FUNCTIONS = {*MATH_NAMES, "min", "max", "abs", "ceildiv", "math", "torch"}
_TRUE_DIVISION = re.compile(r"(?<!/)/(?!/)")  # which gives a float


class Sizes:
    """Where the value of each dimension's name comes from."""

    def __init__(self, manifest: Manifest, parameters: Sequence[WrapperParameter]) -> None:
        self._manifest, self._parameters = manifest, {each.name: each for each in parameters}
        self._specs = {each.name: manifest.inputs[each.name] for each in parameters if each.type == "Tensor"}
        self._scalars = self._parameters.keys() - self._specs.keys()
        self._sources: dict[str, tuple[str, str]] = {}  # the tensor that gives each, and how
        required = {name: spec for name, spec in self._specs.items() if not self._parameters[name].is_optional}
        for is_plain in (True, False):  # an axis written `N` is a better source than one written `N + 1`
            for name, spec in required.items():
                for axis, written in enumerate(spec.shape or []):
                    found = _solved(str(written), f"{name}.shape[{axis}]")
                    if found and found[0] not in self._scalars and is_plain == str(written).isidentifier():
                        self._sources.setdefault(found[0], (name, found[1]))
        constants = {name: value for name, value in manifest.default_params.items() if type(value) is int}
        for name, value in (constants | manifest.fixed_dims).items():
            if name not in self._scalars:
                self._sources.setdefault(name, ("", str(value)))
        for name in self._sources.keys() & self._specs.keys():
            raise UserError(f"SPEC.md: {name} names both an input and a dimension")

    @property
    def unchecked(self) -> list[str]:
        """The constraints that are prose, or that name something which no argument gives."""
        return [rule for rule in self._manifest.shape_constraints if not self._is_computable(rule)]

    def checks(self, check: str) -> list[str]:
        givers = dict.fromkeys(name for name, _ in self._sources.values() if name)
        lines = [
            f'{check}.rank("{name}", "{stated(self._specs[name].shape)}", {len(self._specs[name].shape or [])})'
            for name in givers
        ]
        later = [line for name in self._specs for line in self._checks_of(check, name)]
        ranges = [
            f"{low:.0f} <= {axis}" + f" <= {high:.0f}" * (high < 2**62)
            for axis, (low, high) in self._manifest.dynamic_axes_ranges.items()
        ]
        rules = [rule for rule in [*self._manifest.shape_constraints, *ranges] if self._is_computable(rule)]
        for rule in rules:
            tensors = dict.fromkeys(self._sources.get(name, ("", ""))[0] for name in _names(rule))
            arguments = [_code(rule), f'"{ast.unparse(parse(rule, ""))}"', *(f'"{name}"' for name in tensors if name)]
            arguments += [f"{name}={name}" for name in dict.fromkeys(_names(rule)) if name in self._scalars]
            later.append(f"{check}.holds({', '.join(arguments)})")
        shapes = [axis for spec in self._specs.values() for axis in spec.shape or []]
        return [*lines, *self.assignments([*shapes, *rules]), *later]

    def assignments(self, formulas: Collection[int | str]) -> list[str]:
        """Of the dimensions that the formulas name."""
        needed = [name for name in self._sources if any(name in _names(str(each)) for each in formulas)]
        return [f"{name} = {self._sources[name][1]}" for name in needed]

    def allocation(self, name: str, spec: TensorSpec) -> str:
        if spec.shape is None or not all(self._is_computable(str(axis)) for axis in spec.shape):
            raise UserError(f"SPEC.md must give the shape of the output {name}, over the dimensions of the inputs")
        if not (spec.dtype or spec.same_as):
            raise UserError(f"SPEC.md must give the dtype of the output {name}")
        first = next(each for each in self._specs if not self._parameters[each].is_optional)
        follows = spec.same_as or self._leader(name, spec)
        dtype = "" if follows else f", dtype=torch.{spec.dtype}"
        return f"{follows or first}.new_empty({_shape(spec.shape)}{dtype})"

    def dtypes(self, name: str, spec: TensorSpec) -> list[str]:
        """Those that a case may give it."""
        claimed = [{ANY_TENSOR: each} for each in self._manifest.claimed_dtypes] or [{}]
        found = spec.dtypes or [self._manifest.dtype_of(name, spec, each) for each in claimed]
        return list(dict.fromkeys(found)) if spec.dtype or self._manifest.claimed_dtypes else []

    def _leader(self, name: str, spec: TensorSpec) -> str:
        """The first input whose dtype changes with this one's, where SPEC.md does not say `same as`."""
        own = self.dtypes(name, spec)
        alike = (
            other
            for other, each in self._specs.items()
            if self.dtypes(other, each) == own and not self._parameters[other].is_optional
        )
        return next(alike, "") if len(own) > 1 and not spec.dtypes else ""

    def _checks_of(self, check: str, name: str) -> list[str]:
        spec, lines = self._specs[name], []
        is_all_free = all(self._sources.get(str(axis), ("",))[0] == name for axis in spec.shape or [])
        if spec.shape is not None and not (is_all_free and len(set(spec.shape)) == len(spec.shape) > 0):
            known = [
                axis if self._is_computable(str(axis)) else f"{name}.shape[{at}]" for at, axis in enumerate(spec.shape)
            ]
            lines += [f'{check}.rank("{name}", "{stated(spec.shape)}", {len(known)})'] * (known != spec.shape)
            lines.append(f'{check}.shape("{name}", "{stated(spec.shape)}", {_shape(known)})')
        if (leader := spec.same_as or self._leader(name, spec)) not in ("", name):
            lines.append(f'{check}.dtype("{name}", {leader}.dtype, same_as="{leader}")')
        elif dtypes := self.dtypes(name, spec):
            lines.append(f'{check}.dtype("{name}", {", ".join(f"torch.{each}" for each in dtypes)})')
        if lines and self._parameters[name].is_optional:
            lines = [f"if {name} is not None:", *(f"    {line}" for line in lines)]
        return lines

    def _is_computable(self, formula: str) -> bool:
        """Only what the parser of SPEC.md's expressions accepts becomes code."""
        try:
            evaluate(formula, dict.fromkeys([*self._sources, *self._scalars], 64), "")
        except UserError:
            return False
        return True


def stated(shape: Shape | str | None) -> str:
    return "[" + ", ".join(re.sub(r"[^\w +*/%(),.-]", "", str(axis)) for axis in shape or []) + "]"


def _solved(written: str, size: str) -> tuple[str, str] | None:
    """The name in `N`, `N + 1` or `2 * N`, and its value."""
    if written.isidentifier():
        return written, size
    if found := re.fullmatch(r"([^\W\d]\w*) *([-+]) *(\d+)", written):
        return found[1], f"{size} {'-' if found[2] == '+' else '+'} {found[3]}"
    number_first = "*".join(sorted(map(str.strip, written.split("*"))))
    found = re.fullmatch(r"(?P<by>\d+)\*(?P<name>[^\W\d]\w*)", number_first)
    return (found["name"], f"{size} // {found['by']}") if found else None


def _names(formula: str) -> list[str]:
    return [name for name in re.findall(r"[^\W\d]\w*", formula) if name not in _FUNCTIONS]


def _code(formula: str) -> str:
    plain = re.sub(r"\b(math|torch)\.", "", ast.unparse(parse(formula, "SPEC.md")))
    return re.sub(r"\bceildiv\(", "_checks.ceildiv(", plain)


def _shape(shape: Shape | str) -> str:
    codes = (_code(str(axis)) for axis in shape)
    sizes = (f"torch.sym_int({each})" if _TRUE_DIVISION.search(each) else each for each in codes)
    return f"[{', '.join(sizes)}]"
