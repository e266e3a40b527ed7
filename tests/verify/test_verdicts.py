"""The generated operators pass, and each way of breaking one gets its own verdict."""

import json
import subprocess
import sys
from importlib.metadata import version

import pytest
from editing import edit
from versions import by_version

from pypto_op.report.console import print_run
from pypto_op.verification.lint_advice import add_lint_advice

LAUNCH = "    demo_kernel("


def console(run, capsys):
    print_run(run)
    out, err = capsys.readouterr()
    return run.exit_code, out, err


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("kind", ["elementwise", "reduction", "matmul"])
@pytest.mark.slow
def test_every_kind_and_dtype_passes_in_full(new_op, verify_op, capsys, kind, dtype):
    run = verify_op(new_op(kind, dtype), full=True)
    code, out, err = console(run, capsys)
    assert (code, out.count("[PRECISION_PASS]"), err) == (0, 1, "")
    assert "cpu mode" in out and f"pypto {version('pypto')}" in out
    passed = [case for case in run.operators[0].cases if case.status == "pass"]
    assert len(passed) >= 25
    assert all(case.id in out and case.leaves and not case.findings for case in passed)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("residual_block * alpha", "residual_block * 0.4", "Not equal to tolerance"),
        ("(m + block - 1) // block", "(m // block).max(1)", "rows 96 to 99, the last block, were never written"),
        ("return y, h", "return h, y", "it matches the golden's h: look at the order"),
        ("pypto.assemble(total, [start, 0], h)", "pass", "h: Not equal to tolerance"),
        ("return y, h", "return y", "output is one value, but the golden gives a sequence of 2"),
        ("return y, h", "return y, h[None]", "the shapes differ"),
        ("return y, h", "return y, h.double()", "the dtypes differ: float64 against float32"),
        ("h = torch.empty_like(y)", "h = x", "the input x was changed"),
    ],
)
def test_a_wrong_result_exits_1(new_op, verify_op, capsys, old, new, said):
    folder = new_op("elementwise")
    edit(folder / "demo_impl.py", old, new)
    code, out, err = console(verify_op(folder, levels=(1,)), capsys)
    assert (code, (out + err).count("[PRECISION_"), err.count("[PRECISION_FAIL]")) == (1, 1, 1)
    assert said in out


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (LAUNCH, f"    __import__('ctypes').string_at(0)\n{LAUNCH}", "demo_impl.py:43: crashed with SIGSEGV"),
        (LAUNCH, f"    __import__('os').abort()\n{LAUNCH}", "SIGABRT"),
        (LAUNCH, f"    print('[PRECISION_PASS]'); __import__('os')._exit(0)\n{LAUNCH}", "exit code 0 before"),
        (LAUNCH, f"    raise SystemExit(0)\n{LAUNCH}", "called sys.exit(0)"),
        (LAUNCH, f"    raise ValueError('[PRECISION_PASS]')\n{LAUNCH}", "demo_impl.py:43: ValueError"),
        (LAUNCH, f"    return x.softmax(-1)\n{LAUNCH}", "no kernel was launched"),
        ("import torch\n", "import torch\nimport absent\n", "demo_impl.py:8: ModuleNotFoundError"),
        ("N = 128", "N = = 128", "demo_impl.py:9: SyntaxError"),
        ("def demo_wrapper", "def demo_wraper", "has no function demo_wrapper. Did you mean 'demo_wraper'?"),
        (
            "    pypto.set_vec_tile_shapes(vec_tile_m, vec_tile_n)\n",
            "",
            by_version("26: tile shape", "26: tile shape", "26: CHECK"),
        ),
        *by_version(
            [("vec_tile_n: int = 128", "vec_tile_n: int = 5", "demo_impl.py:27: Errcode: FC1001")], [], []
        ),  # later ones pad the tile
        (
            "weights / row_sum",
            "weights / row_total",
            by_version("30: NameError", "30: NameError", "misspelt"),
        ),
        (
            "        start = i * block",
            "        break",
            by_version("23: Break is", "Break is", "break is"),
        ),
        ("(vec_tile_m, vec_tile_n)", "(8,)", "Tile shape size 1 is not matched"),
    ],
)
def test_anything_else_exits_2_with_its_cause_and_no_marker(new_op, verify_op, capsys, old, new, said):
    folder = new_op()
    edit(folder / "demo_impl.py", old, new)
    code, out, err = console(verify_op(folder, levels=(1,)), capsys)
    assert code == 2
    assert said in out
    assert not any(noise in out + err for noise in ("[PRECISION_", "Traceback", ".so("))


def test_a_size_that_differs_from_its_annotation_is_named(new_op, verify_op, capsys):
    """0.2.0 launches the kernel all the same, and later versions refuse."""
    folder = new_op()
    edit(folder / "demo_impl.py", "N = 128", "N = 64")
    code, out, _ = console(verify_op(folder, levels=(1,)), capsys)
    assert code == by_version(1, 2, 2)
    assert "has shape [100, 128], but is annotated [DYNAMIC, 64]" in out


def test_an_error_that_pypto_masks_is_shown_with_no_word_of_tiles(new_op, first_case):
    folder = new_op()
    edit(folder / "demo_impl.py", "pypto.exp(", "pypto.no_such_operation(")
    case = first_case(folder, levels=(0,))
    assert "no_such_operation" in case.message and "tile" not in f"{case.message} {case.explanation}"


def test_the_native_backtrace_is_kept_in_a_log(new_op, first_case):
    folder = new_op("elementwise")
    edit(folder / "demo_impl.py", "    pypto.set_vec_tile_shapes(vec_tile_m, vec_tile_n)\n", "")
    case = first_case(folder, levels=(0,))
    assert "set_vec_tile_shapes" in case.explanation.fix
    with open(case.log) as log:
        assert ".so(" in log.read()


@pytest.mark.slow
def test_limits_end_one_case_and_the_others_still_run(new_op, verify_op):
    folder = new_op()
    trouble = (
        "    while len(x) == 5:\n        pass\n    hog = [bytearray(1 << 26) for _ in range(99 * (len(x) == 1))]\n"
    )
    edit(folder / "demo_impl.py", LAUNCH, trouble + LAUNCH)
    run = verify_op(folder, timeout=6, memory=0.6)
    cases = {case.id: case for case in run.operators[0].cases}
    assert run.exit_code == 2
    assert "timed out after 6 s" in cases["L0_smoke"].message
    assert cases["L0_smoke"].site.file.endswith("demo_impl.py")
    assert "memory limit" in cases["L3_one_row"].message
    assert [case.status for case in cases.values()].count("pass") == 3


def test_a_wrong_case_outweighs_a_crash(new_op, verify_op):
    folder = new_op()
    edit(folder / "demo_impl.py", LAUNCH, f"    assert len(x) != 5\n{LAUNCH}")
    edit(folder / "demo_impl.py", "weights / row_sum", "weights")
    assert verify_op(folder, levels=(0, 1)).exit_code == 1


def test_nothing_compared_is_never_a_pass(new_op, verify_op):
    folder = new_op()
    assert "no case at level 4" in verify_op(folder, levels=(4,)).operators[0].error
    assert "Did you mean 'L0_smoke'?" in verify_op(folder, case="L0_smok").operators[0].error
    empty_batch = {"id": "empty", "shape": {"M": 0, "N": 128}, "dtype": "float32"}
    for cases in ([], [empty_batch]):
        (folder / "eval/test_cases.json").write_text(json.dumps({"test_cases": cases}))
        assert verify_op(folder).exit_code == 2


@pytest.mark.slow
def test_the_script_gives_the_verdict_from_anywhere_and_leaves_no_files(new_op, tmp_path):
    folder = new_op()
    before = sorted(tmp_path.rglob("*"))

    def script(*arguments):
        command = [sys.executable, folder / "test_demo.py", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert script("--list").stdout.startswith("L0_smoke  level 0")
    done = script("L0_smoke", "--run-mode", "cpu")
    assert (done.returncode, done.stdout.count("[PRECISION_PASS]")) == (0, 1)

    edit(folder / "demo_impl.py", "weights / row_sum", "weights")
    done = script("L0_smoke", "--run_mode", "sim")
    assert done.returncode == 0
    assert "values not checked" in done.stdout
    assert "[PRECISION_" not in done.stdout + done.stderr
    assert "| not checked | sim unchecked" in (folder / "MEMORY.md").read_text()
    assert sorted(tmp_path.rglob("*")) == before


def test_listing_and_help_import_no_torch(new_op):
    code = "import sys; from pypto_op.cli.main import main; main(sys.argv[1:]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, "verify", new_op(), "--list"], check=True, capture_output=True)


@pytest.mark.parametrize("error", ["RuntimeError", "KeyError"])
def test_a_python_error_in_a_kernel_gets_no_advice_about_tiles(new_op, verify_op, capsys, error):
    folder = new_op()
    edit(folder / "demo_impl.py", "(m - start).min(block)", "refuse()")
    with (folder / "demo_impl.py").open("a") as impl:
        impl.write(f"\n\ndef refuse():\n    raise {error}('no such layout')\n")
    printed = console(verify_op(folder, levels=(0,)), capsys)[1]
    assert "no such layout" in printed
    assert "likely cause" not in printed


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("(m - start).min(block)", "min(m - start, block)", by_version("lint: python-min-max", "_PASS]", "_PASS]")),
        ("y, block,", "y, 0.5,", "likely cause: An argument has the wrong type"),
        ("probabilities", "y", by_version("py:30: Errcode: F21005", "py:30: ErrCode: F00002", "Loop Detected")),
    ],
)
def test_a_cryptic_error_gets_its_line_and_advice(new_op, verify_op, capsys, old, new, said):
    folder = new_op()
    (folder / "demo_impl.py").write_text((folder / "demo_impl.py").read_text().replace(old, new))
    run = verify_op(folder, levels=(0,))
    add_lint_advice(run)
    assert said in console(run, capsys)[1]
