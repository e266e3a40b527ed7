"""The manifest, the generator and the report of snapshots."""

import json
import sys

import pytest
from editing import edit
from schema_check import checked
from standins.ascend import Host
from style_bugs import write_style

from pypto_op.cli.snapshot import bisect_main, generate_main, validate_main
from pypto_op.files import cache_dir

pytestmark = pytest.mark.slow

TAIL_BUG = ("load(gate, start,", "load(gate, start.min(2 * chunk),")


@pytest.fixture
def manifest(new_op):
    return new_op("scan") / "_debug/snapshot_manifest.yaml"


def results(manifest, mode="cpu"):
    report = checked(manifest.with_name("snapshot_report.json").read_text(), "snapshot_report")
    return {name: entry["per_mode"][mode] for name, entry in report["intermediates"].items()}


def onsets(manifest, mode="cpu"):
    return {name: each["drift_onset"] for name, each in results(manifest, mode).items() if each["status"] != "PASS"}


def markers(point, indent):
    return "".join(f"{' ' * indent}# {arrows} SNAPSHOT:{point}\n" for arrows in ("<<<", ">>>"))


def test_the_worked_manifest_passes_as_generated(manifest, call):
    impl = manifest.parents[1] / "demo_impl.py"
    before = impl.read_bytes()
    assert [call(main, manifest)[0] for main in (validate_main, generate_main, bisect_main)] == [0, 0, 0]
    assert onsets(manifest) == {}
    assert [len(each["per_iter"]) for each in results(manifest).values()] == [4] * 7 + [1]
    assert impl.read_bytes() == before


@pytest.mark.parametrize("file", ["demo_impl.py", "modules/demo_module123_impl.py"])
def test_an_edit_after_generating_is_seen_and_each_onset_is_reported(manifest, call, file):
    call(generate_main, manifest)
    edit(manifest.parents[1] / file, *TAIL_BUG)
    code, text = call(bisect_main, manifest)
    assert (code, f"first drift: decay_to_end at custom/demo/{file}:74" in text) == (1, True)
    assert onsets(manifest) == dict.fromkeys(list(results(manifest))[1:], 3) | {"state": 0}


def test_the_script_runs_the_same_buffers_on_a_stand_in_npu(manifest, call, tmp_path):
    edit(manifest.parents[1] / "demo_impl.py", *TAIL_BUG)
    edit(manifest, "module: 3", "module: M3\nmodes: [npu]")
    call(generate_main, manifest)
    (tmp_path / "host").mkdir()
    host = Host(tmp_path / "host")
    host.npu_smi("a2_all_idle")
    host.cann()
    host.torch_npu()
    variables = {"PYPTO_OP_CACHE": str(cache_dir()), "PYTHON": sys.executable, "PYPTO_OP_PYTHON": sys.executable}
    result = host.run(manifest.with_name("run_snapshot_bisect.sh"), **variables)
    assert result.returncode == 1, result.stderr
    assert (onsets(manifest, "npu")["delta"], results(manifest, "npu")["k_unit"]["status"]) == (3, "PASS")


def test_markers_in_a_helper_with_an_expression_and_many_iterations(tmp_path, call):
    folder = write_style(tmp_path, "backscan")
    edit(folder / "test_cases.json", "[2, 80, 32]", "[2, 160, 32]")
    impl, line = folder / "backscan_impl.py", "            gated = carry * piece\n"
    edit(impl, line, line + "            twice = mixed * 2.0\n" + markers("inside_nt_loop", 12))
    edit(impl, "    backscan_core(x", markers("CALL_IMPL", 4) + "    backscan_core(x")
    manifest = folder / "_debug/snapshot_manifest.yaml"
    manifest.parent.mkdir()
    entries = [
        {"name": "twice", "shape": ["C", "D"], "probe_point": "inside_nt_loop", "golden_expression": "2 * piece @ w"},
        {"name": "carry", "shape": [16, 32], "probe_point": "inside_nt_loop"},
    ]
    manifest.write_text(json.dumps({"op": "backscan", "module": 1, "case": "only", "intermediates": entries}))
    assert call(bisect_main, manifest)[0] == 0
    assert [len(each["per_iter"]) for each in results(manifest).values()] == [10, 10]
    edit(
        impl,
        "carry[:] = decayed",
        "if pypto.cond(step == 8):\n                decayed = decayed * 0.5\n            carry[:] = decayed",
    )
    assert (call(bisect_main, manifest)[0], onsets(manifest)) == (1, {"carry": 8})


def test_a_snapshot_that_the_golden_lacks_is_no_pass(manifest, call):
    edit(manifest, "name: k_unit", "name: row")
    code, text = call(bisect_main, manifest)
    assert (code, results(manifest)["row"]["status"], "no drift" in text) == (2, "ERROR", False)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("after_nt_loop", "after_loop", "Did you mean 'after_nt_loop'"),
        ("case:", "cases:", "Did you mean 'case'"),
        ("name: delta", "name: inverse", "listed twice"),
        ("name: delta", "name: 'delta); import os'", "must be a variable"),
        ("name: delta", "name: delta, golden_expression: 'x; import os'", "is not an expression"),
        ("name: delta", "name: detla", "Did you mean 'delta'"),
        ("name: delta", "name: delta, golden_expression: 'nothing + 1'", "no function assigns"),
        ("L1_typical", "L1_typcal", "Did you mean 'L1_typical'"),
        ("module: 3", "module: 4", "has no module 4"),
    ],
)
def test_a_mistake_in_the_manifest_is_named_and_nothing_is_written(manifest, call, old, new, words):
    edit(manifest, old, new)
    code, text = call(generate_main, manifest)
    assert (code, words in text, list(manifest.parent.iterdir())) == (2, True, [manifest]), text


def test_a_users_file_is_not_overwritten(manifest, call):
    script = manifest.with_name("run_snapshot_bisect.sh")
    script.write_text("mine")
    assert (call(generate_main, manifest)[0], script.read_text()) == (2, "mine")
