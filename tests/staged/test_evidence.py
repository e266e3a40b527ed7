"""The per-module log, the verified modules, the status report, and folders in older forms."""

import shutil

import pytest
from editing import edit

from pypto_op.spec.folder import find_operator
from pypto_op.spec.memory import DEBUG_LOG, Memory
from pypto_op.verification import evidence

pytestmark = pytest.mark.slow


def verified(folder):
    listed = Memory(folder / "MEMORY.md").status["modules_pypto_verified"]
    return {entry["id"]: entry["detailed_tensor_compare_ok"] for entry in listed}


def unmet(command, folder):
    code, text = command("status", folder)
    assert code == 0
    return text.partition("## Unmet success criteria\n")[2].splitlines()


def test_a_new_operator_has_a_whole_report_and_claims_nothing(new_op, command):
    folder = new_op("scan")
    _, text = command("status", folder)
    assert [line[3:] for line in text.splitlines() if line.startswith("## ")] == [
        *("Golden summary", "Module map", "Status of each module", "Frozen checkpoints", "Architecture decision"),
        *("Integrated result", "Optimisation status", "Known limits", "Command to run", "Unmet success criteria"),
    ]
    assert "module 2 (state_update): not verified" in text
    assert len(unmet(command, folder)) == 5  # the goldens, three stages and the NPU
    assert command("status", folder, "--check")[0] == 2


def test_a_pass_freezes_each_stage_and_an_edit_makes_only_that_one_stale(small_op, verify_op, command):
    folder = small_op("attention")
    assert verify_op(folder).status == "pass"
    rows = Memory(folder / "MEMORY.md").log_rows()
    assert [row.split(" | ")[1:4:2] for row in rows] == [
        ["1", "scores"],
        ["2", "row_max, row_sum"],
        ["3", "out"],
        ["all", "out"],
    ]
    assert verified(folder) == {"M1": True, "M2": True, "M3": True}
    assert unmet(command, folder) == ["- demo_impl.py passes on an NPU, on every output: it has passed only on the CPU"]

    edit(folder / "modules/demo_module12_impl.py", "+ pypto.sum(weights", "- pypto.sum(weights")
    stale, _ = unmet(command, folder)
    assert "demo_module12: stale" in stale
    (result,) = verify_op(folder).operators
    assert "the evidence was stale after an edit, for: demo_module12" in result.notes
    memory = Memory(folder / "MEMORY.md")
    assert verified(folder) == {"M1": True, "M2": False, "M3": True}
    assert (memory.status["active_module"], memory.status["correctness"]) == ("M2", "golden_ok")
    assert memory.log_rows()[:4] == rows
    assert "| false |" in memory.log_rows()[4]

    edit(folder / "demo_reference.py", "** -0.5", "** -0.4")
    assert "The goldens agree: stale" in unmet(command, folder)[0]


def test_evidence_from_an_npu_completes_the_operator_and_outlasts_a_cpu_run(small_op, verify_op, command):
    folder = small_op("reduction")
    (result,) = verify_op(folder).operators
    evidence.record(find_operator(folder), result, "npu")
    verify_op(folder)
    code, text = command("status", folder, "--check")
    assert code == 0
    assert "demo_impl.py: passed in npu mode" in text
    assert text.endswith("- None: the operator is done.\n")


def test_some_of_the_cases_freeze_nothing(new_op, verify_op):
    folder = new_op("attention")
    assert verify_op(folder, levels=(0,)).status == "pass"
    assert verified(folder) == {}
    assert "goldens_evidence" not in Memory(folder / "MEMORY.md").status


def test_what_the_user_wrote_in_the_status_stays(small_op, verify_op):
    folder = small_op("attention")
    own = "modules_pypto_verified:\n  - {id: M1, evidence: 910B 上通过, by: night run}"
    edit(folder / "MEMORY.md", "modules_pypto_verified: []", own)
    edit(folder / "MEMORY.md", "make verify OP=demo", "ask about the mask")
    verify_op(folder)
    status = Memory(folder / "MEMORY.md").status
    assert status["next_mandatory_step"] == "ask about the mask"
    assert status["modules_pypto_verified"][0] == {
        "id": "M1",
        "evidence": "910B 上通过",
        "by": "night run",
        "detailed_tensor_compare_ok": True,
    }


def test_a_folder_in_disorder_still_gets_its_report(new_op, command):
    folder = new_op("attention")
    (folder / "modules/demo_module12_impl.py").unlink()
    edit(folder / "demo_impl.py", "def rows_of", "@pypto.frontend.jit\ndef rows_of")
    edit(folder / "MEMORY.md", "blockers: []", "blockers: [no chip]")
    text = "\n".join(unmet(command, folder))
    for criterion in ("demo_module12 is missing", "one jit kernel: it has 2", "The last stage equals", "no chip"):
        assert criterion in text


def test_an_older_folder_with_no_count_and_no_modules_verifies_end_to_end(small_op, verify_op):
    folder = small_op("reduction")
    edit(folder / "MEMORY.md", "module_count: 1\n", "")
    for _ in range(2):
        (result,) = verify_op(folder).operators
        assert (result.status, [target.name for target in result.targets]) == ("pass", ["demo"])
    assert Memory(folder / "MEMORY.md").section(DEBUG_LOG).count("module_count is missing") == 1


def test_older_stages_of_one_file_are_verified_with_no_count_and_no_interfaces(small_op, verify_op, command):
    folder = small_op("attention")
    edit(folder / "MEMORY.md", "module_count: 3\n", "")
    (folder / "eval/module_interfaces.yaml").unlink()
    for name in ("demo_module1", "demo_module12", "demo_module123"):
        impl, golden = ((folder / f"modules/{name}_{role}.py").read_text() for role in ("impl", "golden"))
        test = f"\n\ndef main():\n    print({name}_golden)\n\n\nif __name__ == '__main__':\n    main()\n"
        (folder / f"{name}.py").write_text(f"{impl}\n\nBLOCK = 64\n\n\n{golden[golden.index('def ') :]}{test}")
    shutil.rmtree(folder / "modules")
    (result,) = verify_op(folder).operators
    assert (result.status, [target.module for target in result.targets]) == ("pass", [1, 2, 3, None])

    assert command("stage", folder, "--finish")[0] == 0
    finished = (folder / "demo_impl.py").read_text()
    assert "def demo_wrapper" in finished
    assert "def demo_golden" not in finished
    assert "main" not in finished

    edit(folder / "demo_module12.py", "+ pypto.sum(weights", "- pypto.sum(weights")
    assert verify_op(folder).operators[0].failing_module_boundary == 2
