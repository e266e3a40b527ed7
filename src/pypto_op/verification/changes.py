"""The operators that a change touches."""

import os
from collections.abc import Sequence
from pathlib import Path

from pypto_op import commands
from pypto_op.errors import UserError
from pypto_op.spec.folder import Operator

_NO_EFFECT = ("MEMORY.md", "README.md", "evaluation_report.json")


def changed_operators(operators: Sequence[Operator], ref: str) -> list[Operator]:
    """Those with a file, or an imported module, that has changed since this branch left `ref`, committed or not."""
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
    # A deleted module is in nobody's imports any more, though its importers now fail.
    lost = [path.stem for path in changed if path.suffix == ".py" and not path.exists()]

    def is_touched(operator: Operator) -> bool:
        sources = operator.sources(operator.path.rglob("*.py"))
        if any(path.is_relative_to(operator.path) or path in sources for path in changed):
            return True
        return any(os.fsencode(stem) in source.read_bytes() for stem in lost for source in sources)

    return list(filter(is_touched, operators))


def _git(folder: Path, *arguments: str, problem: str = "") -> str:
    done = commands.git(folder, *arguments)
    if done.code:
        raise UserError(f"--changed: {problem or done.stderr.strip()}")
    return done.stdout
