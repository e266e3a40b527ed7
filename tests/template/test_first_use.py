"""From cookiecutter to a verdict on a machine that has nothing else, for each place that the template can come from."""

import re
import shutil
import zipfile

import pytest
from editing import edit
from standins.ascend import Host, package
from template.machines import FAIL, PASS, contents, pin_of

pytestmark = pytest.mark.slow

STORE = "pypto.assemble(probabilities, [start, 0], y)"


def assert_commits_are_linted(machine, repo):
    impl = repo / "custom/softmax/softmax_impl.py"
    machine.run("make", "setup", cwd=repo)
    edit(impl, STORE, "y = probabilities")
    blocked = machine.commit(repo, expect=1)
    assert "output-rebind" in blocked.stdout + blocked.stderr
    edit(impl, "y = probabilities", STORE)
    machine.commit(repo)


def test_from_a_git_url(newcomer, published, repo, tmp_path):
    newcomer.cookiecutter(f"git+{published.as_uri()}", "op=softmax", "kind=reduction", cwd=repo)
    assert pin_of(repo)["source"] == f"git+{published.as_uri()}"
    assert pin_of(repo)["commit"] == newcomer.head(published)
    assert newcomer.head(published) in (repo / ".pre-commit-config.yaml").read_text()
    generated = contents(repo).keys()

    for slip in ("verify", "sofmax"), ("verfy",), ("bisect", "softmax", "--csae=L0_smoke"):
        said = newcomer.run("scripts/pypto-op", *slip, cwd=repo, expect=2).stderr
        assert "torch" not in said and ("id you mean" in said or "--csae" in said)
    assert PASS in newcomer.run("make", "verify", "OP=softmax", cwd=repo).stdout
    again = newcomer.run("python", repo / "custom/softmax/test_softmax.py", cwd=tmp_path)
    assert PASS in again.stdout and "installing" not in again.stderr
    assert contents(repo).keys() == generated
    assert_commits_are_linted(newcomer, repo)


def test_from_a_path(newcomer, published, repo):
    newcomer.cookiecutter(published, "op=add", cwd=repo)
    assert pin_of(repo)["commit"] == newcomer.head(published)
    assert PASS in newcomer.run("python", "custom/add/test_add.py", cwd=repo).stdout

    edit(repo / "custom/add/add_impl.py", "* alpha", "* 2.0")
    failed = newcomer.run("make", "verify", "LEVELS=0", cwd=repo, expect=2)
    replay = re.search("replay: (.*)", failed.stdout + failed.stderr)[1]
    assert FAIL in newcomer.run("sh", "-c", replay, cwd=repo, expect=1).stderr


def test_from_a_zip_that_is_then_deleted(newcomer, published, repo, tmp_path):
    archive = tmp_path / "download.zip"
    newcomer.run("git", "archive", "--prefix=pypto-op-main/", "--output", archive, "HEAD", cwd=published)
    newcomer.cookiecutter("../download.zip", "op=add", cwd=repo)
    archive.unlink()
    newcomer.run("make", "lint", cwd=repo)


def test_from_a_wheel_built_from_the_sdist(newcomer, developer, published, repo, tmp_path):
    developer.run("python", "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", cwd=published)
    (wheel,) = tmp_path.glob("dist/*.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".pyc")]
    newcomer.run("python", "-m", "venv", "--without-pip", tmp_path / "tool", cwd=tmp_path)
    newcomer.run("pip", "--python", tmp_path / "tool/bin/python", "install", "--quiet", wheel, cwd=tmp_path)
    newcomer.run(tmp_path / "tool/bin/pypto-op", "new", "softmax", "--kind", "reduction", "--dtype", "fp32", cwd=repo)

    # A colleague has only the repository.
    for folder in ("dist", "tool"):
        shutil.rmtree(tmp_path / folder)
    assert PASS in newcomer.run("make", "verify", cwd=repo).stdout
    assert_commits_are_linted(newcomer, repo)


def test_an_npu_host_keeps_its_python_as_it_is(newcomer, published, repo, tmp_path):
    newcomer.cookiecutter(published, "op=add", cwd=repo)
    host = Host(tmp_path)
    host.npu_smi("a2_all_idle")
    theirs = tmp_path / "npu python"
    newcomer.run("python", "-m", "venv", "--without-pip", theirs, cwd=tmp_path)
    for name, version in {"torch": "2.7.1", "torch_npu": "2.7.1.post4"}.items():
        package(next(theirs.glob("lib/*/site-packages")), name, version)
    before = contents(theirs)

    other_python = shutil.which("python", path=newcomer.env["PATH"])
    on_host = newcomer.where(PATH=f"{theirs}/bin:{host.root}/bin:{newcomer.env['PATH']}")
    report = on_host.run(other_python, "scripts/pypto-op", "doctor", cwd=repo, expect=None).stdout
    assert f"{theirs}/bin/python" in report and "2.7.1.post4" in report
    assert on_host.run("bash", "scripts/list_idle_chip_ids.sh", cwd=repo).stdout.split()[0] == "0"
    assert contents(theirs) == before


@pytest.mark.parametrize("command", [["scripts/pypto-op", "verify"], ["custom/add/test_add.py"]])
def test_a_source_that_is_gone_is_no_verdict(command, newcomer, published, repo):
    newcomer.cookiecutter(published, "op=add", cwd=repo)
    done = newcomer.where(PYPTO_OP_SOURCE="no such.whl").run("python", *command, cwd=repo, expect=2)
    assert "PYPTO_OP_SOURCE" in done.stderr and "Traceback" not in done.stderr
