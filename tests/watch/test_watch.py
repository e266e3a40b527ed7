"""`pypto-op watch` as a user runs it. One process serves many saves, since each start imports torch."""

import contextlib
import os
import py_compile
import queue
import shutil
import signal
import subprocess
import sys
import threading

import pytest
from editing import edit
from standins.ascend import wait_until, write

pytestmark = pytest.mark.slow

PASS, FAIL, NO_VERDICT = "[PRECISION_PASS]", "[PRECISION_FAIL]", "error: no verdict"


class Watch:
    def __init__(self, process):
        self.process, self._lines = process, queue.Queue()
        threading.Thread(target=lambda: [*map(self._lines.put, process.stdout)], daemon=True).start()

    def until(self, *words):
        """What it prints, up to a line with one of the words."""
        seen = [self._lines.get(timeout=120)]
        while not any(word in seen[-1] for word in words):
            seen.append(self._lines.get(timeout=120))
        return "".join(seen)

    def verdict(self):
        return self.until(PASS, FAIL, NO_VERDICT).splitlines()[-1]


@contextlib.contextmanager
def watching(op):
    command = [sys.executable, "-m", "pypto_op", "watch", op, "--levels", "0", "--run_mode", "cpu"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield Watch(process)
        finally:
            process.kill()


def save(path, text):
    """By rename, as many editors do, and with the old file's time, as two saves in one second may have."""
    old = path.stat()
    draft = write(path.with_name(f".{path.name}.swp"), text)
    os.utime(draft, ns=(old.st_atime_ns, old.st_mtime_ns))
    draft.replace(path)


@pytest.fixture
def op(runner, new_op):
    return new_op()


def test_each_save_gets_a_verdict_on_the_fresh_code(op, tmp_path, tmp_path_factory):
    impl, library = op / "demo_impl.py", tmp_path_factory.mktemp("library")
    write(tmp_path / "shared/__init__.py", "from .inner import SCALE\n")
    helpers = [write(path, "SCALE = 1.0\n") for path in (op / "near.py", tmp_path / "shared/inner.py")]
    helpers.append(write(library / "far.py", "SCALE = 1.0\n"))
    imports = f"import sys\nsys.path.append({str(library)!r})\nimport near, shared, far\n"
    edit(impl, "N = 128\n", f"{imports}N = 128\nSCALE = near.SCALE * shared.SCALE * far.SCALE\n")
    edit(impl, "weights / row_sum", "weights / row_sum * SCALE")
    for helper in helpers:
        py_compile.compile(helper, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    right, memory = impl.read_text(), (op / "MEMORY.md").read_text()

    with watching(op) as watch:
        assert PASS in watch.verdict()
        save(impl, right.replace("scores - row_max", "scores * row_max"))
        assert FAIL in watch.verdict()
        save(impl, right + "def broken(:\n")
        assert f"demo_impl.py:{right.count(chr(10)) + 1}" in (line := watch.verdict()) and NO_VERDICT in line
        impl.unlink()
        assert "demo_impl.py is missing" in watch.verdict()
        impl.write_text(right)
        assert PASS in watch.verdict()
        for helper in helpers:
            save(helper, "SCALE = 2.0\n")
            assert FAIL in watch.verdict(), helper
            save(helper, "SCALE = 1.0\n")
            assert PASS in watch.verdict(), helper

        cases = op / "eval/test_cases.json"
        save(cases, "," + cases.read_text())
        assert "not valid JSON" in watch.verdict()
        save(cases, cases.read_text()[1:].replace("L0_smoke", "L0_renamed"))
        assert "pass     L0_renamed" in watch.until(PASS)

        watch.process.send_signal(signal.SIGINT)
        assert "Traceback" not in watch.until("interrupted")
        assert watch.process.wait(60) == 130
    assert (op / "MEMORY.md").read_text() == memory


def test_a_save_during_a_run_voids_it_and_a_hang_is_not_waited_for(op, tmp_path):
    impl, started, go_on = op / "demo_impl.py", tmp_path / "started", tmp_path / "go on"
    right = impl.read_text()
    pause = f"import os, time\nos.makedirs({str(started)!r}, exist_ok=True)\n"
    pause += f"while not os.path.exists({str(go_on)!r}):\n    time.sleep(0.01)\n"
    impl.write_text(right + pause)
    with watching(op) as watch:
        wait_until(started.exists)
        save(impl, right.replace("weights / row_sum", "weights"))
        go_on.touch()
        assert FAIL in watch.verdict()  # never the pass of the code that is gone

        go_on.unlink()
        started.rmdir()
        save(impl, right + pause)
        wait_until(started.exists)
        save(impl, right)
        seen = watch.until(PASS, FAIL, NO_VERDICT)
        assert "starting afresh" in seen and PASS in seen


def test_saves_are_seen_after_the_folder_was_replaced(op, tmp_path_factory):
    away = tmp_path_factory.mktemp("away") / "demo"
    with watching(op) as watch:
        assert PASS in watch.verdict()
        op.rename(away)
        assert NO_VERDICT in watch.verdict()
        shutil.copytree(away, op.with_name("copy")).rename(op)
        watch.until(PASS)
        edit(op / "demo_impl.py", "scores - row_max", "scores * row_max")
        watch.until(FAIL)


def test_only_the_stages_that_rest_on_a_saved_file_run_again(runner, new_op):
    op = new_op("attention")
    first, production = op / "modules/demo_module1_impl.py", op / "demo_impl.py"

    def after_saving(path, text):
        save(path, text)
        return watch.until("waiting for a save")

    with watching(op) as watch:
        assert "not run again" not in watch.until("waiting for a save")
        said = after_saving(production, production.read_text() + "\nEDIT = 1\n")
        assert PASS in said and "not run again: demo_module1, demo_module12" in said
        after_saving(production, production.read_text() + "\nimport demo_module1_impl\n")
        said = after_saving(first, first.read_text() + "\nEDIT = 1\n")
        assert PASS in said and "not run again: demo_module12" in said and ", demo\n" not in said
        golden = op / "demo_golden.py"
        assert "not run again" not in after_saving(golden, golden.read_text() + "\nEDIT = 1\n")
        assert FAIL in after_saving(first, first.read_text().replace("d**-0.5", "d**-0.4"))
