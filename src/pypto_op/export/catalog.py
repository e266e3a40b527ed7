"""`pypto-op catalog`: a static site of the workspace. It reads files, and runs nothing."""

import ast
import base64
import contextlib
import importlib.util
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import jinja2

from pypto_op.bench import roofline
from pypto_op.errors import UserError
from pypto_op.files import shown, write_atomically
from pypto_op.records.benchmark import BenchReport, read_report
from pypto_op.registration.sizes import stated
from pypto_op.report import roofline_plot
from pypto_op.report.bench_tables import efficiency_lines, timing_lines
from pypto_op.report.saving import is_report
from pypto_op.report.text import printable
from pypto_op.spec.cases import Case
from pypto_op.spec.chip_families import DEFAULT_CHIP
from pypto_op.spec.chip_profile import COST_MODEL_CHIP, ChipProfile, read_profile
from pypto_op.spec.folder import Operator
from pypto_op.spec.manifest import Manifest
from pypto_op.spec.memory import Memory
from pypto_op.spec.python_source import read_source
from pypto_op.verification.stage_status import EvidenceState, read_memory, state_of

_PAGES = "operators"


@dataclass
class _Benchmark:
    file: str
    lines: list[str]
    is_current: bool
    plot: str = ""  # as a data URL


@dataclass
class _Entry:
    name: str
    page: str  # the name of its file
    folder: str
    manifest: Manifest = field(default_factory=Manifest)
    evidence: EvidenceState = field(default_factory=lambda: EvidenceState("unverified"))
    summary: str = ""
    formula: str = ""
    call: str = ""
    docstring: str = ""
    cases: list[Case] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)
    benchmarks: list[_Benchmark] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def dtypes(self) -> list[str]:
        in_cases = [self.manifest.main_dtype(case.inputs.dtypes) for case in self.cases]
        return self.manifest.claimed_dtypes or list(dict.fromkeys(in_cases))

    @property
    def chips(self) -> Sequence[str]:
        return self.manifest.chips or [DEFAULT_CHIP]

    @property
    def status(self) -> str:
        state, mode = self.evidence.state, self.evidence.mode.upper()
        return f"{'current' if state == 'passed' else state}, {mode}" if mode else state


def write_catalog(operators: Sequence[Operator], workspace: Path, out: Path, profile: ChipProfile | None) -> list[str]:
    """Returns what could not be read. `profile` is of the chip on which saved times were measured."""
    saved = list(_benchmarks([workspace, workspace / "benchmarks"]))
    entries: dict[str, _Entry] = {}
    for operator in operators:
        page = quote(operator.path.name, safe="", errors="backslashreplace").replace("%", "-")
        while page.lower() in entries:
            page += "_"
        entries[page.lower()] = _entry(operator, f"{page}.html", saved, profile)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("site")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals.update(title=workspace.resolve().name, stated=stated)
    pages = {
        out / _PAGES / each.page: environment.get_template("operator.html").render(op=each) for each in entries.values()
    }
    pages[out / "index.html"] = environment.get_template("index.html").render(operators=list(entries.values()))
    earlier = {
        path: is_report(path.read_bytes(), "html") for path in [*out.glob("index.html"), *out.glob(f"{_PAGES}/*.html")]
    }
    for path in (path for path in pages if not earlier.get(path, True)):
        raise UserError(f"{shown(path)} exists and is not from pypto-op; remove it, or choose another --out")
    for path, text in pages.items():
        write_atomically(path, printable(text))
    for path in (path for path, is_ours in earlier.items() if is_ours and path not in pages):
        path.unlink()
    return [f"{each.name}: {problem}" for each in entries.values() for problem in each.problems]


def _entry(operator: Operator, page: str, saved: list[tuple[Path, BenchReport]], profile: ChipProfile | None) -> _Entry:
    entry = _Entry(operator.name, page, operator.path.name)

    @contextlib.contextmanager
    def noting_problems() -> Iterator[None]:
        """One file that cannot be read costs only its own part of the page."""
        try:
            yield
        except (UserError, OSError) as error:
            entry.problems = list(dict.fromkeys([*entry.problems, str(error)]))

    with noting_problems():
        entry.manifest, entry.cases = operator.manifest, operator.cases
    with noting_problems():
        memory = read_memory(operator)
        entry.evidence = state_of(operator, operator.target, memory)
        limits = (memory and memory.section("Known limit")) or ""
        entry.limits = [line.strip().removeprefix("- ") for line in limits.splitlines() if line.strip()]
    with noting_problems():
        spec = Memory(operator.spec) if operator.spec.exists() else None
        formula = spec and (spec.section("Formula") or spec.section("公式"))
        entry.formula = re.sub(r"(?m)^\s*(```|~~~).*\n?", "", formula or "").strip()
        opening = re.search(rf"(?m)^`{re.escape(operator.name)}`: (.+)", (spec and spec.section(operator.name)) or "")
        entry.summary = entry.manifest.description or (opening[1] if opening else "")
    with noting_problems():
        sources = {"wrapper": read_source(operator.impl), "golden": read_source(operator.golden)}
        found = [each for role, source in sources.items() if (each := source.functions.get(f"{operator.name}_{role}"))]
        entry.call = f"{operator.name}({ast.unparse(found[0].args)})" if found else ""
        docstrings = [*map(ast.get_docstring, found), ast.get_docstring(sources["wrapper"].tree)]
        entry.docstring = next(filter(None, docstrings), "")
        entry.summary = entry.summary or entry.docstring.partition("\n")[0]
    for path, report in [*_benchmarks([operator.path, operator.path / "eval"]), *saved]:
        if report.op == operator.name and report.status == "timed":
            is_current = entry.evidence.state == "passed" and report.evidence == entry.evidence.evidence
            entry.benchmarks.append(_benchmark(path, report, is_current, profile))
    return entry


def _benchmarks(folders: list[Path]) -> Iterator[tuple[Path, BenchReport]]:
    for path in sorted(path for folder in folders for path in folder.glob("*.json")):
        with contextlib.suppress(UserError, OSError):  # any other JSON file
            yield path, read_report(path)


def _benchmark(path: Path, report: BenchReport, is_current: bool, profile: ChipProfile | None) -> _Benchmark:
    for entry in (entry for case in report.cases for entry in case.entries):
        entry.traces, entry.log = [], ""  # paths on the author's machine
    found = _Benchmark(path.name, timing_lines(report), is_current)
    profile = profile if report.timing_method == "device" else read_profile(COST_MODEL_CHIP)
    try:
        if not profile:
            raise UserError("the roofline of measured times needs `catalog --chip`")
        points = roofline.points(report, profile)
        found.lines += efficiency_lines(report, profile, points)
        if not importlib.util.find_spec("matplotlib"):
            raise UserError("the plot needs matplotlib")
        image = roofline_plot.draw((report, profile, points), "svg")
        found.plot = f"data:image/svg+xml;base64,{base64.b64encode(image).decode()}"
    except UserError as error:
        found.lines.append(f"note: {error}")
    return found
