"""`pypto-op stage` and `pypto-op stage --finish`."""

import runpy
import subprocess
import sys

import pytest
from editing import edit

from pypto_op.scaffold.interfaces import with_further_module
from pypto_op.spec.folder import find_operator
from pypto_op.spec.interfaces import read_interfaces
from pypto_op.spec.memory import Memory
from pypto_op.spec.stages import read_staging
from pypto_op.spec.winners import lines_to_use

pytestmark = pytest.mark.slow


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(command, folder, complaint, *flags):
    before = contents(folder)
    code, text = command("stage", folder, *flags)
    assert code == 2
    assert complaint in text
    assert contents(folder) == before


def test_from_one_module_through_two_stages_to_a_new_production_kernel(small_op, verify_op, command):
    folder = small_op("reduction")
    original = (folder / "demo_impl.py").read_bytes()
    assert_refused(command, folder, "has no stages", "--finish")
    assert command("stage", folder)[0] == 0
    status = Memory(folder / "MEMORY.md").status
    assert (status["decomposition_level"], status["module_count"], status["active_module"]) == ("L1", 2, "M1")
    assert_refused(command, folder, "demo_module1 must pass first (not verified")

    assert verify_op(folder).status == "pass"
    assert_refused(command, folder, "only 1 of 2 stages", "--finish")
    edit(folder / "modules/demo_module1_impl.py", "m: int = 8", "m: int = 4")
    assert_refused(command, folder, "must pass first (stale")
    script = folder / "modules/test_demo_module1.py"
    ran = subprocess.run([sys.executable, script, "--run_mode", "cpu"], capture_output=True, text=True)
    assert "[PRECISION_PASS]" in ran.stdout, ran.stderr

    assert command("stage", folder)[0] == 0
    assert "m: int = 4" in (folder / "modules/demo_module12_impl.py").read_text()
    assert_refused(command, folder, "demo_module12 must pass first", "--finish")
    assert verify_op(folder).status == "pass"
    assert "The last stage equals the impl" in command("status", folder)[1]

    (folder / "demo_impl.py.bak").write_text("an earlier backup")
    code, text = command("stage", folder, "--finish")
    assert (code, "demo_impl.py.bak1" in text) == (0, True)
    assert (folder / "demo_impl.py.bak").read_text() == "an earlier backup"
    assert (folder / "demo_impl.py.bak1").read_bytes() == original
    assert (folder / "demo_impl.py").read_bytes() == original.replace(b"m: int = 8", b"m: int = 4")
    assert "demo_impl.py: stale" in command("status", folder)[1]
    assert "already equals" in command("stage", folder, "--finish")[1]


def test_sim_mode_compiles_a_stage_on_one_case_and_names_it(new_op, command):
    folder = new_op("attention")
    edit(folder / "modules/demo_module1_impl.py", "    pypto.set_vec_tile_shapes(vec_tile_m, vec_tile_n)\n", "")
    code, text = command("verify", folder, "--run_mode", "sim")
    assert (code, "L0_smoke" in text, "L1_typical" in text) == (2, True, False)
    assert "the first boundary that fails is module 1 (scores)" in text


def test_a_failed_stage_is_not_followed(small_op, verify_op, command):
    folder = small_op("reduction")
    command("stage", folder)
    edit(folder / "modules/demo_module1_impl.py", "weights / row_sum", "weights * row_sum")
    assert verify_op(folder).status == "fail"
    assert_refused(command, folder, "must pass first (failed in cpu mode)")


def test_stages_alone_are_no_pass(small_op, verify_op, command):
    folder = small_op("attention")
    impl = (folder / "demo_impl.py").read_bytes()
    (folder / "demo_impl.py").unlink()
    run = verify_op(folder)
    assert run.exit_code == 2
    assert "`pypto-op stage --finish` makes it" in run.operators[0].error
    assert command("stage", folder, "--finish")[0] == 0
    assert (folder / "demo_impl.py").read_bytes() == impl


def test_a_stage_past_the_count_adds_a_module_and_keeps_the_users_files(small_op, verify_op, command):
    folder = small_op("scan")
    verify_op(folder)
    golden = folder / "modules/demo_module1234_golden.py"
    written_ahead = "from demo_golden import demo_golden as demo_module1234_golden\n"
    golden.write_text(written_ahead)
    assert command("stage", folder)[0] == 0
    assert golden.read_text() == written_ahead
    assert read_staging(find_operator(folder)).module_count == 4
    (result,) = verify_op(folder).operators
    assert (result.status, len(result.targets)) == ("pass", 5), result.error


def test_an_operator_named_like_a_function_keeps_its_calls(new_op, command):
    folder = new_op("reduction", name="exp")
    edit(folder / "exp_impl.py", "import torch\n", "import torch\nimport log_sum_exp_impl\n")
    command("stage", folder)
    source = (folder / "modules/exp_module1_impl.py").read_text()
    assert "pypto.exp(" in source
    assert "import log_sum_exp_impl\n" in source
    assert "def exp_module1_wrapper" in source


def test_a_stage_of_an_impl_that_was_tuned_as_advised_can_be_loaded(new_op, command):
    folder = new_op("reduction")
    (folder / "demo_tuning.py").write_text("def tuned(wrapper):\n    return 'tuned'\n")
    (folder / "demo_impl.py").write_text(f"demo_wrapper = 'plain'\n{lines_to_use(find_operator(folder))}\n")
    assert command("stage", folder)[0] == 0
    assert runpy.run_path(str(folder / "demo_impl.py"))["demo_wrapper"] == "tuned"
    assert runpy.run_path(str(folder / "modules/demo_module1_impl.py"))["demo_module1_wrapper"] == "plain"


def test_a_folder_with_no_signature_can_be_staged(small_op, verify_op, command):
    folder = small_op("reduction")
    (folder / "SPEC.md").unlink()
    (folder / "eval/test_inputs.py").write_text("import torch\nmake_inputs = lambda case: {'x': torch.randn(5, 128)}\n")
    assert command("stage", folder)[0] == 0
    (result,) = verify_op(folder).operators
    assert result.status == "pass"
    assert any("declares no outputs for module 1" in note for note in result.notes)


@pytest.mark.parametrize("ending", ["", "\n", "\n\n# 备注\nop: demo\n"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("indent", ["", "  "])
def test_adding_a_module_keeps_the_rest_of_the_file(tmp_path, indent, newline, ending):
    path = tmp_path / "module_interfaces.yaml"
    head = "\ufefffinal_outputs: [{name: y, source: module_1}]\nmodules:  # mine\n"
    text = f"{head}{indent}- id: 1\n{indent}  outputs: [y]{ending}".replace("\n", newline)
    path.write_bytes(text.encode())
    path.write_bytes(with_further_module(path, read_interfaces(path, "demo")))
    assert [port.source for port in read_interfaces(path, "demo").modules[1].inputs] == [1]
    assert set(text.splitlines()) <= set(path.read_bytes().decode().splitlines())
