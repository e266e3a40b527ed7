"""`breakpoint()` under `verify --pdb`, and printing a kernel's values."""

import subprocess
import sys

import pytest
from editing import edit

pytestmark = pytest.mark.slow


def debug(folder, typed, *flags):
    command = [sys.executable, "-m", "pypto_op", "verify", folder, "--run_mode", "cpu", "--pdb", *flags]
    return subprocess.run(command, input=typed, capture_output=True, text=True, check=False)


def test_it_stops_in_the_golden_the_wrapper_and_the_kernel(new_op):
    folder = new_op()
    edit(folder / "demo_golden.py", "    return", "    breakpoint()\n    return")
    edit(folder / "demo_impl.py", "    demo_kernel(", "    breakpoint()\n    demo_kernel(")
    edit(folder / "demo_impl.py", "    m = x.shape[0]\n", "    m = x.shape[0]\n    breakpoint()\n")
    before = (folder / "MEMORY.md").read_text()
    typed = "p 'golden', row_sum.shape\nc\np 'wrapper', block + 1\nc\np 'kernel', x.shape[1], block\nc\n"
    done = debug(folder, typed, "--case", "L0_smoke")
    for said in ("('golden', torch.Size([5, 1]))", "('wrapper', 17)", "('kernel', 128, 16)", "demo_impl.py(22)"):
        assert said in done.stdout, done.stdout + done.stderr
    assert done.returncode == 0
    assert (folder / "MEMORY.md").read_text() == before

    done = debug(folder, "q\n")
    assert (done.returncode, done.stdout.count("(Pdb)")) == (2, 1)
    assert "you left the debugger" in done.stderr


def test_without_the_flag_a_breakpoint_names_it(new_op, command):
    folder = new_op()
    edit(folder / "demo_impl.py", "    demo_kernel(", "    breakpoint()\n    demo_kernel(")
    code, output = command("verify", folder, "--run_mode", "cpu")
    assert code == 2 and "demo_impl.py:43: breakpoint() has no terminal here; run `pypto-op verify --pdb`" in output


def test_a_kernel_prints_its_values(new_op, command):
    folder = new_op()
    printing = '        pypto.pass_verify_print("sums", row_sum * 0.0 + 7.5, cond=(i == 0))\n'
    edit(folder / "demo_impl.py", "        probabilities =", printing + "        probabilities =")
    code, output = command("verify", folder, "--run_mode", "cpu", "--case", "L0_smoke", "-v")
    assert code == 0 and "sums" in output and output.count("7.5") == 5
