"""The operators that a change touches."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pypto_op import commands
from pypto_op.errors import UserError
from pypto_op.spec.folder import Operator
from pypto_op.spec.memory import Memory
from pypto_op.verification.evidence import LogRow, current_rows, entries
from pypto_op.verification.runner import Runner
from pypto_op.worker import jobs

_NO_EFFECT = ("MEMORY.md", "README.md", "evaluation_report.json")


def changed_operators(operators: Sequence[Operator], ref: str) -> list[Operator]:
    """Those with a file, or a file that they load, that has changed since this branch left `ref`, committed or not."""
    here = operators[0].path
    root = Path(_git(here, "rev-parse", "--show-toplevel").rstrip("\n"))
    commit = _git(
        root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", problem=f"{ref!r} is no git revision"
    )
    base = _git(
        root, "merge-base", commit.strip(), "HEAD", problem=f"HEAD shares no history with {ref!r}; fetch more of it"
    )
    names = _git(root, "diff", "--name-only", "--no-renames", "-z", base.strip())
    names += _git(root, "ls-files", "--others", "--exclude-standard", "-z")
    changed = {root / name for name in names.split("\0") if name and Path(name).name not in _NO_EFFECT}
    changed |= {path.resolve() for path in changed}  # a link that now points elsewhere
    # A deleted module is in nobody's imports any more, though its importers now fail.
    lost = [path.stem for path in changed if path.suffix == ".py" and not path.exists()]

    def is_touched(operator: Operator) -> bool:
        sources = operator.sources(operator.path.rglob("*.py"))
        if any(path.is_relative_to(operator.path) or path in sources for path in changed):
            return True
        if any(os.fsencode(stem) in source.read_bytes() for stem in lost for source in sources):
            return True
        return bool(changed) and not changed.isdisjoint(_loaded_files(operator))

    return list(filter(is_touched, operators))


def _loaded_files(operator: Operator) -> Iterator[Path]:
    """What the log says that its runs loaded. Then, without a row for the operator as it is now, what it imports."""
    logged: list[LogRow] = []
    is_known = False
    with contextlib.suppress(UserError):  # there may be no MEMORY.md
        logged = entries(Memory(operator.memory), operator.impl.name)
        is_known = any(row.spec and row.status == "pass" for row in current_rows(operator, operator.target, logged))
    yield from {(operator.path / name).resolve() for row in logged for name in row.loaded or ()}
    if not is_known:  # this takes a worker, so it comes last
        with Runner("sim") as runner:
            imported = runner.backend.run(jobs.imported_files, operator).value
        yield from imported or []


def _git(folder: Path, *arguments: str, problem: str = "") -> str:
    done = commands.git(folder, *arguments)
    if done.code:
        raise UserError(f"--changed: {problem or done.stderr.strip()}")
    return done.stdout
