"""The command line, where no kernel has to run."""

import argparse
import importlib
from pathlib import Path

import pytest

from pypto_op.cli.main import COMMANDS
from pypto_op.records.benchmark import BenchReport, CaseReport, Entry
from pypto_op.report.formats import as_json


@pytest.mark.parametrize("name", COMMANDS)
def test_each_argument_has_help_beyond_its_default(name):
    parser = argparse.ArgumentParser()
    importlib.import_module(f"pypto_op.cli.{name}").add_arguments(parser)
    assert [each.dest for each in parser._actions if not each.help or each.help.startswith("default")] == []
    assert parser.format_help()


def test_an_empty_timeout_variable_is_as_good_as_none(new_op, command, monkeypatch):
    monkeypatch.setenv("PYPTO_OP_TIMEOUT", "")
    assert command("verify", new_op(), "--list")[0] == 0


@pytest.mark.parametrize(("kernel_time", "said"), [(2.0, "kernels on the device"), (None, "launch included")])
def test_a_roofline_says_which_time_it_shows(command, tmp_path, monkeypatch, kernel_time, said):
    monkeypatch.chdir(tmp_path)
    entry = Entry("demo", "operator", "timed", microseconds=50.0, kernel_microseconds=kernel_time)
    case = CaseReport("only", {}, "float32", "vector", [entry], flops=1e4, bytes=1e4)
    Path("times.json").write_bytes(as_json(BenchReport("device", "demo", "timed", "npu", cases=[case])))
    assert command("bench", "--from", "times.json", "--chip", "910B1", "--plot", "plot.svg")[0] == 0
    assert said in Path("plot.svg").read_text()
