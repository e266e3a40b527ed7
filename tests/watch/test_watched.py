import os

from standins.ascend import write

from pypto_op.spec.folder import find_operator
from pypto_op.verification.watched import Watched


def test_an_edit_that_was_undone_counts_but_an_editors_own_files_do_not(new_op):
    op = new_op()
    watched = Watched(find_operator(op))
    for name in (".#demo_impl.py", "demo_impl.py~", "_debug/probe.py", "README.md"):
        write(op / name, "x")
    watched.accept()
    write(op / "_debug/probe.py", "y")
    write(op / ".#demo_impl.py", "y")
    assert watched.changed() == []
    os.utime(op / "demo_golden.py", (1, 1))
    assert watched.wait() == [op / "demo_golden.py"]


def test_a_module_that_was_missing_is_noticed_when_it_is_written(new_op, tmp_path):
    op = new_op()
    write(op / "demo_impl.py", "import later\n")
    watched = Watched(find_operator(op))
    assert watched.changed() == []
    later = write(tmp_path / "custom/later.py")
    assert watched.wait() == [later]
