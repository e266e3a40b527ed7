import types

import pytest

from pypto_op.cli.main import main


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    """`pypto-op bench` in this test's workspace."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        code = main(["bench", *map(str, arguments), "--run_mode", "cpu", "--traces", "traces"])
        out, err = capsys.readouterr()
        return types.SimpleNamespace(code=code, out=out, err=err)

    return run
