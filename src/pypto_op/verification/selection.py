"""Which cases a run covers."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pypto_op.errors import UserError
from pypto_op.files import own_command, shown
from pypto_op.spec.cases import Case, read_level
from pypto_op.spec.folder import Operator
from pypto_op.spec.layout import workspace_root
from pypto_op.spec.variations import Variation, find_case

Levels = int | str | Iterable[int | str] | None


@dataclass(frozen=True)
class Selection:
    case_ids: tuple[str, ...] = ()
    levels: tuple[int, ...] = ()
    full: bool = False
    suite: Path | None = None  # a file of cases to use in place of the operator's

    @classmethod
    def parse(cls, case: str | Iterable[str], levels: Levels, full: bool, suite: str | Path | None) -> "Selection":
        """From the options as a user gives them."""
        written = str(levels).split(",") if isinstance(levels, str | int) else levels or ()
        numbers = sorted({read_level(level, "--levels") for level in written})
        ids = [case] if isinstance(case, str | int) else case or ()
        return cls(tuple(map(str, ids)), tuple(numbers), full, Path(suite) if suite else None)

    def only(self, case_id: str) -> "Selection":
        """One case of the same file, which may be a derived one."""
        return Selection(case_ids=(case_id,), suite=self.suite)

    def declared(self, operator: Operator) -> list[Case]:
        if self.suite and not self.suite.exists():
            raise UserError(f"--suite: there is no file {shown(self.suite)}")
        return operator.read_cases(self.suite) if self.suite else operator.cases

    def choose(self, operator: Operator) -> list[tuple[Case, Variation]]:
        cases = self.declared(operator)
        inputs = {*operator.vocabulary, *operator.manifest.inputs}
        named = [find_case(case_id, cases, operator.name, inputs) for case_id in dict.fromkeys(self.case_ids)]
        chosen = named or [(case, Variation()) for case in cases]
        kept = [(case, change) for case, change in chosen if change or self.includes(case.level)]
        if named and len(kept) < len(named):
            raise UserError("--levels leaves out a case that --case names")
        if not kept and not self.full:
            levels = sorted({case.level for case in cases})
            raise UserError(f"{operator.name} has no case at level {_joined(self.levels)}; it has {_joined(levels)}")
        return kept

    def uncovered(self, operator: Operator) -> list[dict[str, int]]:
        """The sizes of each of SPEC.md's P0 shapes that no declared case has."""
        cases = [case for case in self.declared(operator) if case.dims]
        sizes = [each for each in operator.manifest.typical_sizes() if cases and each.keys() <= cases[0].dims.keys()]
        return [each for each in sizes if not any(each.items() <= case.dims.items() for case in cases)]

    def includes(self, level: int) -> bool:
        return not self.levels or level in self.levels

    def command(self, operator: Operator, mode: str = "", script: Path | None = None, flags: Iterable[str] = ()) -> str:
        """The command that repeats this run."""
        in_workspace = operator.path == (workspace_root() / "custom" / operator.path.name).resolve()
        words = [own_command(), "verify", operator.path.name if in_workspace else shown(operator.path)]
        words = ["python3", shown(script)] if script else words
        words += [word for case_id in self.case_ids for word in ("--case", case_id)]
        words += ["--levels", _joined(self.levels)] if self.levels else []
        words += ["--suite", shown(self.suite)] if self.suite else []
        words += ["--full"] if self.full else []
        words += flags
        return shlex.join([*words, "--run_mode", mode] if mode else words)


def _joined(levels: list[int] | tuple[int, ...]) -> str:
    return ",".join(map(str, levels))
