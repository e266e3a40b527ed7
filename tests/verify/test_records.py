"""MEMORY.md and the reports, as views of one run."""

import json
import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from editing import edit

from pypto_op.cli.main import main
from pypto_op.errors import UserError
from pypto_op.report.formats import as_json, as_junit
from pypto_op.report.page import as_html
from pypto_op.spec.folder import all_operators, find_operator
from pypto_op.spec.memory import Memory
from pypto_op.verification import evidence
from pypto_op.verification.changes import changed_operators
from pypto_op.verification.contradictions import note_contradictions

NASTY = '<script>alert("x")</script> | & 中文 \x1b[0m'


@pytest.fixture
def folder(new_op):
    """Softmax with one case."""
    folder = new_op()
    case = {"id": "one", "shape": {"M": 20, "N": 128}, "dtype": "float32"}
    (folder / "eval/test_cases.json").write_text(json.dumps({"test_cases": [case]}))
    return folder


def state(folder):
    memory = Memory(folder / "MEMORY.md")
    return memory.status["correctness"], len(memory.log_rows())


def test_rows_are_added_only_when_something_changed_and_failures_stay(folder, verify_op):
    assert state(folder) == ("not_started", 0)
    verify_op(folder)
    recorded = (folder / "MEMORY.md").read_bytes()
    verify_op(folder)
    assert (folder / "MEMORY.md").read_bytes() == recorded
    assert state(folder) == ("cpu_ok", 1)
    edit(folder / "demo_impl.py", "weights / row_sum", "weights * row_sum")
    verify_op(folder)
    assert state(folder) == ("golden_ok", 2)
    edit(folder / "demo_impl.py", "weights * row_sum", "weights / row_sum")
    verify_op(folder)
    assert state(folder) == ("cpu_ok", 3)


def test_some_cases_do_not_make_an_operator_ok(new_op, verify_op):
    folder = new_op()
    verify_op(folder, levels=(0,))
    assert state(folder) == ("golden_ok", 1)


def test_a_cpu_pass_replaces_only_stale_npu_evidence(folder, verify_op):
    evidence.record(find_operator(folder), verify_op(folder).operators[0], "npu")
    verify_op(folder)
    assert state(folder)[0] == "npu_ok"
    edit(folder / "demo_golden.py", "import torch", "import torch  # edited")
    verify_op(folder)
    assert state(folder)[0] == "cpu_ok"


def test_users_text_stays_text_in_every_view(folder, verify_op):
    edit(folder / "eval/test_cases.json", '"one"', json.dumps(NASTY))
    edit(folder / "demo_impl.py", "(m + block - 1) // block", "m // block")
    run = verify_op(folder)

    assert json.loads(as_json(run))["operators"][0]["targets"][0]["cases"][0]["id"] == NASTY
    (test,) = ElementTree.fromstring(as_junit(run)).iter("testcase")
    assert test.get("name").startswith(NASTY[:-4])
    assert "rows 16 to 19" in test.find("failure").text

    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(as_html(run))
    assert not [tag for tag, attributes in tags if tag == "script" or attributes.keys() & {"src", "href"}]
    assert [attributes["d"] for tag, attributes in tags if tag == "path"] == [
        "".join(f"M0 {row}h128v1h-128z" for row in range(16, 20))
    ]

    (row,) = Memory(folder / "MEMORY.md").log_rows()
    assert row.replace("\\|", "").count("|") == 10
    assert "<script>" not in row


def test_a_report_replaces_only_a_report(folder, tmp_path, capsys):
    assert main(["verify", str(folder), "--json", str(folder / "eval/test_cases.json")]) == 2
    assert "is not an earlier report" in capsys.readouterr().err

    report = tmp_path / "report.json"
    assert main(["verify", str(folder), "--json", str(report)]) == 0
    assert main(["verify", str(folder), "--json", str(report), "--case", "absent"]) == 2
    assert json.loads(report.read_text())["status"] == "error"


def test_changed_picks_what_a_change_touches(new_op, tmp_path):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@t", *words], cwd=tmp_path, check=True)

    def changed(ref="HEAD"):
        return [operator.name for operator in changed_operators(all_operators(tmp_path), ref)]

    first, second, third = (new_op(name=name) for name in ("first", "second", "third"))
    (tmp_path / "custom/shared.py").write_text("A = 1\n")
    edit(second / "second_impl.py", "import torch\n", "import torch\nfrom shared import A\n")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "start"]):
        git(*words)
    edit(third / "MEMORY.md", "not_started", "cpu_ok")
    assert changed() == []
    (tmp_path / "custom/shared.py").write_text("A = 2\n")
    assert changed() == ["second"]
    (tmp_path / "custom/shared.py").unlink()
    (first / "新.py").write_text("")
    assert changed() == ["first", "second"]
    with pytest.raises(UserError, match="no git revision"):
        changed("--output=x")


def test_a_stage_that_an_npu_contradicts_is_kept_before_the_production_kernel_exists(new_op, verify_op):
    folder = new_op("attention")
    for path in [folder / "demo_impl.py", *folder.glob("modules/*module12*")]:
        path.unlink()
    (result,) = verify_op(folder, levels=(0,)).operators
    result.cases[0].status = "fail"  # as an NPU might have found it
    note_contradictions(find_operator(folder), result)
    kept = re.search(r"demo_module1 passed there.* are in (.*?); please", result.notes[-1])[1]
    assert [path.name for path in Path(kept).iterdir()] == ["demo_module1_impl.py"]
