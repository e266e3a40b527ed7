import subprocess
import sys
from pathlib import Path

import pytest
from versions import PYPTO, by_version

from pypto_op.cli.main import main
from pypto_op.host.explain import explain
from pypto_op.spec.device_rules import DEVICE_RULES

# For each fault in provoke.py: the code, and words of the cause or fix.
PROVOKED = {
    "no_vector_tile": ("F21004", "set_vec_tile_shapes before the first op"),
    "vector_tile_over_ub": ("FFFFFF", "exceeds MEM_UB size [196608]"),
    "tile_of_other_rank": ("FFFFFF", "tile's rank differs"),
    "reduction_tile_misaligned": ("FC1001", "32 bytes"),
    "no_cube_tile": ("FC4000", "No cube tile was set"),
    "cube_tile_misaligned": ("FC4001", "multiple of 16"),
    "cube_l1_not_a_multiple": ("FC4000", "kL0=32, kL1a=48"),
    "cube_tile_over_buffer": ("FFFFFF", "exceeds MEM_L1"),
    "matmul_k_mismatch": ("", "disagree on K"),
    "mixed_dtypes": ("FC0000", "different dtypes"),
    "unsupported_dtype": ("FC0001", "does not support this dtype"),
    "view_of_other_rank": ("F21004", "shape and offsets differ in rank"),
    "whole_dynamic_tensor": ("FFFFFF", "dynamic axis"),
    "returns_a_value": ("", "output argument"),
    "symbolic_shape": ("", "constant shape"),
    "with_block": ("", "syntax"),
    "assemble_into_computed": ("F21005", "that an op computed"),
    "cycle": ("F21001", "dependency cycle"),
    "typo_after_an_op": ("", "has no attribute 'exponential'"),
    "option_out_of_range": ("F21004", "outside the range"),
    "unknown_keyword": ("", "keyword"),
    "not_contiguous": ("", ".contiguous()"),
    "bad_run_mode": ("", "RunMode"),
}
# Later versions have other codes for most of these, and differ in the following.
NO_LONGER_FAULTS = by_version([], ["reduction_tile_misaligned"], ["reduction_tile_misaligned", "view_of_other_rank"])
LATER_WORDS = {"assemble_into_computed": "dependency cycle"}


def blames_chip(text):
    return any(found.blames_chip for found in explain(text))


def words(explanation):
    return f"{explanation.cause} {explanation.fix}"


def test_every_error_that_the_real_pypto_can_raise_here(tmp_path):
    subprocess.run([sys.executable, Path(__file__).with_name("provoke.py"), tmp_path], check=True)
    texts = {file.stem: file.read_text() for file in tmp_path.glob("*.txt")}
    assert texts.keys() == PROVOKED.keys()
    assert not any(map(blames_chip, texts.values()))
    for name, (code, expected) in PROVOKED.items():
        if PYPTO == "0.2.0":
            for version in ("0.2.0", None):
                (only,) = explain(texts[name], version)
                assert (only.code, expected in words(only)) == (code, True), f"{name}: {only}"
        elif name in NO_LONGER_FAULTS:
            assert "Traceback" not in texts[name]
        elif name == "typo_after_an_op":  # only 0.2.0 hides it behind another error
            assert expected in texts[name]
        else:
            assert LATER_WORDS.get(name, expected) in words(explain(texts[name], "0.2.1")[0]), name


@pytest.mark.parametrize(
    ("code", "version", "component", "expected"),
    [
        ("FFFFFF", "0.2.0", "compiler", "log"),
        ("F4FFFF", "0.3.0", "compiler", "log"),
        ("F40005", "0.3.0", "pass", "too large"),
        ("F21004", "0.2.0", "function", "vector tile"),
        ("F21003", "0.2.0", "function", "wrong type"),
        ("F21003", "0.3.0", "function", "vector tile"),
        ("F21002", "0.3.0", "function", "wrong type"),
        ("F21008", "0.3.0", "function", "dynamic axis"),
        ("F21008", "0.2.0", "function", "not in pypto-op's table"),
        ("F21009", "0.3.0", "function", "cycle"),
        ("F00001", None, "front end", "keyword"),
        ("F00002", None, "front end", "returns a value"),
        ("F00003", None, "front end", "inner code"),
        ("F00005", None, "front end", "syntax"),
        ("FC0000", None, "vector", "rank"),
        ("FC4000", None, "matmul", "set_cube_tile_shapes"),
        ("F0F619", None, "codegen", "compiler failed"),
        ("F63001", None, "codegen", "compiler failed"),
        ("F0F61B", None, "codegen", "pto-isa headers were not found"),
        ("F63003", None, "codegen", "pto-isa headers were not found"),
        ("F71008", None, "machine", "Another process"),
        ("F72002", None, "machine", "handshake"),
        ("F7B007", None, "machine", "set_device"),
        ("F76005", None, "machine", "Merge"),
        ("F7400B", None, "machine", "workspace"),
        ("507015", None, "CANN runtime", "AICore fault"),
        ("507018", None, "CANN runtime", "AICPU fault"),
        ("507099", None, "CANN runtime", "not in pypto-op's table"),
        ("FC6101", None, "conv", "not in pypto-op's table"),
        ("F0F231", None, "codegen", "calls it F62001"),
    ],
)
def test_codes(code, version, component, expected):
    for text in (code, f"RuntimeError: Errcode: {code}!", f"x\nErrCode: {code.lower()}, Enum: Y"):
        (only,) = explain(text, version)
        assert (only.code, only.component) == (code, component)
        assert expected in words(only)


@pytest.mark.parametrize("version", [None, "0.2.1"])
def test_gives_both_meanings_when_the_version_does_not_tell(version):
    old, new = explain("F21003", version)
    assert "wrong type" in old.cause and "Up to CANN 9.1" in old.cause
    assert "vector tile" in new.cause and "After CANN 9.1" in new.cause


def test_the_message_outranks_the_version():
    (only,) = explain("ErrCode: F21003! Enum: INVALID_VAL. op [ADD]tile shape not set", "0.2.0")
    assert "vector tile" in only.cause


def test_a_torch_for_another_accelerator():
    (only,) = explain("RuntimeError: Two accelerators cannot be used at the same time")
    assert (only.component, "Install the CPU build" in only.fix) == ("CANN", True)


def test_a_wrapping_code_comes_last_and_twin_codes_come_together():
    found = explain("ErrCode: F00003, failed\nErrcode: F7B007! rtStreamGetCaptureInfo, ret=107003")
    assert [item.code for item in found] == ["F7B007, 107003", "F00003"]


def test_a_vague_code_quotes_the_log():
    log = "[ERROR] PYPTO(7):2026-01-02 03:04:05.678 [a.cpp:1][PASS]:[B.C]:Something new.\nErrcode: FFFFFF!"
    assert '"Something new."' in explain(log)[0].cause


@pytest.mark.parametrize(
    "text",
    ["", "colour FFFFFF", "[INFO] PYPTO(507015): fine", "pid 507015", "size [107001]", "error 0.507015", "15070150"],
)
def test_other_numbers_are_not_codes(text):
    assert explain(text) == []


def test_only_a_taken_or_dead_chip_is_blamed():
    assert blames_chip("ErrCode: F71008! Map reg addr fail")
    assert blames_chip("aclrtSetDevice(0), error code is 507033")
    assert not blames_chip("error code is 507015")


def test_command_reads_codes_files_and_folders(tmp_path, capsys):
    log = tmp_path / "日志 folder/debug/plog/pypto-log-1.log"
    log.parent.mkdir(parents=True)
    log.write_bytes(b"\xff\x00\n[ERROR] Alloc tensor [9] size [262144] exceeds MEM_UB size [196608]!\n")
    for source in (log, log.parents[2]):
        assert main(["explain", "ffffff", str(source)]) == 0
        assert capsys.readouterr().out.startswith("FFFFFF (pass)\n  Cause: A tile is too large")


def test_command_reads_standard_input():
    command = [sys.executable, "-m", "pypto_op", "explain"]
    assert "AICore" in subprocess.check_output(command, input="error code is 507015", text=True)


@pytest.mark.parametrize(("source", "complaint"), [("logs/gone.log", "no such file"), ("all is well", "found no")])
def test_command_with_nothing_to_explain(source, complaint, capsys):
    assert main(["explain", source]) == 2
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize("rule", [*DEVICE_RULES, "[shared-temporary]", "tail-block"])
def test_command_knows_each_rule(rule, command):
    code, output = command("explain", rule)
    assert (code, rule.strip("[]") in output.splitlines()[0]) == (0, True), output


def test_a_mistyped_rule_gets_the_right_name(command):
    code, output = command("explain", "shared-temporaries")
    assert (code, "shared-temporary" in output) == (2, True)
