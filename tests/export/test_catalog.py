"""`pypto-op catalog`."""

import re
import shutil
import subprocess
import sys

import pytest
from editing import edit

SCRIPT = "<script>alert(1)</script>"


@pytest.mark.slow
def test_the_site_shows_each_operator_and_its_evidence(new_op, command, verify_op, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    current, stale, broken = (new_op(name=name) for name in ("current", "stale", "broken"))
    edit(current / "SPEC.md", "y[i, j] =", SCRIPT)
    assert verify_op(current, stale).passed
    assert command("bench", "current", "--levels", "1", "--json", "times.json", "--run_mode", "cpu")[0] == 0
    edit(stale / "stale_impl.py", "N = 128", "N = 128  # edited")
    edit(broken / "SPEC.md", "dynamic_axes:", "dynamic_axis:")

    code = "import sys; from pypto_op.cli.main import main; main(['catalog']); assert 'torch' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "warning: broken: custom/broken/SPEC.md" in done.stdout
    index, page = ((tmp_path / "site" / name).read_text() for name in ("index.html", "operators/current.html"))
    assert re.findall('data-status="(.*?)"', index) == ["unverified", "current, CPU", "stale, CPU"]
    for part in (
        "&lt;script&gt;alert(1)",
        "current(x: torch.Tensor",
        "L3_one_row",
        "N == 128",
        "data:image/svg",
        "estimates",
    ):
        assert part in page
    assert SCRIPT not in page and not re.search("(src|href)=.http", index + page) and str(tmp_path) not in page


def test_only_our_own_pages_are_replaced_or_removed(new_op, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new_op(name="kept")
    gone = new_op(name="gone")
    assert command("catalog")[0] == 0
    shutil.rmtree(gone)
    (tmp_path / "site/operators/mine.html").write_text("mine")
    assert command("catalog")[0] == 0
    assert sorted(path.name for path in tmp_path.glob("site/operators/*")) == ["kept.html", "mine.html"]

    (tmp_path / "site/index.html").write_text("mine")
    code, output = command("catalog")
    assert code == 2 and "is not from pypto-op" in output
    assert (tmp_path / "site/index.html").read_text() == "mine"
