"""`pypto-op lint` as a user meets it: output, exit codes, settings and awkward files."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from lint.linting import HERE, lint, rules, write
from schema_check import checked
from versions import PYPTO

from pypto_op.cli.main import main
from pypto_op.lint import examples
from pypto_op.lint.rules import RULES
from pypto_op.spec.python_source import PythonSource

BAD = RULES["discarded-result"].bad["demo_impl.py"]
LINE = BAD.split("\n").index("    y.add(1.0)") + 1


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, files=None):
        write(tmp_path, files or {})
        code = main(["lint", *arguments])
        return code, *capsys.readouterr()

    return run


def test_text_gives_the_place_the_line_the_effect_and_the_fix(command):
    code, out, _ = command(files={"demo_impl.py": BAD})
    assert code == 1
    assert out.splitlines()[:4] == [
        f"demo_impl.py:{LINE}:5: error discarded-result: the result is dropped, and the operands are unchanged",
        "    y.add(1.0)",
        "    ^",
        "    fix: Assign the result: `y = y.add(1.0)`.",
    ]
    assert out.splitlines()[-1].startswith("1 error and 0 warnings in 1 file.")


def test_json(command):
    code, out, _ = command("--format", "json", files={"算子 一/demo_impl.py": BAD})
    (record,) = checked(out, "lint_report")
    assert "Assign the result" in record.pop("message")
    assert record == {
        "path": "算子 一/demo_impl.py",
        "line": LINE,
        "column": 5,
        "rule": "discarded-result",
        "severity": "error",
    }
    assert code == 1


def test_github_escapes_the_path(command):
    _, out, _ = command("--format", "github", files={"a,b:c%/demo_impl.py": BAD})
    assert out.startswith(
        f"::error file=a%2Cb%3Ac%25/demo_impl.py,line={LINE},col=5,title=discarded-result::the result"
    )


def test_warnings_and_clean_files_exit_with_0(command):
    assert command("--format", "json", files=examples.impl())[:2] == (0, "[]\n")
    code, out, _ = command(files=RULES["tail-block"].bad)
    assert (code, "warning tail-block" in out) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "settings", "words"),
    [
        (["nowhere.py"], "", "nowhere.py does not exist"),
        (["--explain", "tailblock"], "", "Did you mean 'tail-block'?"),
        (["--select", "tail-block,nonsense"], "", "no lint rule 'nonsense'"),
        (["--target-version", "new"], "", "neither a release"),
        (["--target-version", "0.1.3"], "", "too old"),
        ([], 'ignore = ["tail-blok"]', "Did you mean 'tail-block'?"),
        ([], 'ingore = ["tail-block"]', "Did you mean 'ignore'?"),
        ([], "target-version = 0.2", "Expected `str`"),
        ([], "ignore = [", "not valid TOML"),
    ],
)
def test_what_cannot_run_exits_with_2(arguments, settings, words, command):
    code, _, err = command(*arguments, files={"pyproject.toml": f"[tool.pypto-op.lint]\n{settings}", "a.py": BAD})
    assert (code, words in err, "Traceback" in err) == (2, True, False)


def test_explain_shows_both_examples(command):
    code, out, _ = command("--explain", "output-rebind")
    assert code == 0
    assert out.index("Bad") < out.index("    out = x + 1.0") < out.index("Good") < out.index("    out[:] = x + 1.0")


@pytest.mark.parametrize(
    ("settings", "arguments", "expected"),
    [
        ("", [], {"unknown-api", "tail-block"}),
        ('ignore = ["tail-block"]', [], {"unknown-api"}),
        ('select = ["unroll-missing"]', [], {"unroll-missing"}),
        ('extend-select = ["unroll-missing"]', [], {"unknown-api", "tail-block", "unroll-missing"}),
        ('target-version = "master"', [], {"tail-block"}),
        ('target-version = "master"', ["--target-version", "0.2.0"], {"unknown-api", "tail-block"}),
    ],
)
def test_settings_come_from_the_files_own_workspace(settings, arguments, expected, command):
    source = RULES["tail-block"].bad["demo_impl.py"].replace("block + 1.0", "pypto.tanh(block)")
    if PYPTO != "0.2.0" and not arguments:  # the installed PyPTO is the default target, and this one has tanh
        expected = expected - {"unknown-api"}
    files = {"other/pyproject.toml": f"[tool.pypto-op.lint]\n{settings}", "other/deep/demo_impl.py": source}
    _, out, _ = command("--format", "json", *arguments, files=files)
    assert {record["rule"] for record in json.loads(out)} == expected


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("y.add(1.0)  # pypto-op: ignore[discarded-result]", []),
        ("y.add(\n        1.0\n    )  # why; # pypto-op: ignore[tail-block, discarded-result]", []),
        ("y.move(\n        pypto.no_such(y)\n    )  # pypto-op: ignore[unknown-api]", []),
        ("y.add(1.0)  # pypto-op: ignore[tail-block]", ["discarded-result"]),
        ("if True:  # pypto-op: ignore[discarded-result]\n        y.add(1.0)", ["discarded-result"]),
        ("y.add(1.0)  # pypto-op: ignore", ["discarded-result", "bad-suppression"]),
        ('y.add(1.0); "# pypto-op: ignore[discarded-result]"', ["discarded-result"]),
    ],
)
def test_suppression(statement, expected, tmp_path):
    assert rules(lint(tmp_path, {"demo_impl.py": BAD.replace("y.add(1.0)", statement)})) == expected


@pytest.mark.parametrize("commented", [1, 3, 5])
def test_a_suppression_in_a_match_statement_reaches_its_own_line_alone(commented):
    lines = ["match mode:", "    case 0:", "        first()", "    case _:", "        second()"]
    lines[commented - 1] += "  # pypto-op: ignore[bad-call]"
    source = PythonSource(Path("demo_impl.py"), "\n".join(lines))
    assert [line for line in range(1, 6) if source.suppresses("bad-call", line)] == [commented]


CHINESE = BAD.replace("y.add(1.0)", '"加一"; y.add(1.0)  # 注释')


@pytest.mark.parametrize(
    "data",
    [
        f"#\n{CHINESE}".encode("utf-8-sig"),
        f"#\n{CHINESE}".replace("\n", "\r\n").encode(),
        f"#\n{CHINESE}".replace("\n", "\r").encode(),
        f"#\f\u2028\n{CHINESE}".encode(),
        f"# -*- coding: gbk -*-\n{CHINESE}".encode("gbk"),
        f"#\n{CHINESE}".replace("    ", "\t" * 4).encode(),
    ],
    ids=["bom", "crlf", "cr", "odd separators", "gbk", "tabs"],
)
def test_the_way_a_file_was_saved_makes_no_difference(data, tmp_path):
    (found,) = lint(tmp_path, {"demo_impl.py": data})
    assert (found.line, found.column, found.rule) == (LINE + 1, 11, "discarded-result")
    assert found.source_line.strip() == '"加一"; y.add(1.0)  # 注释'


@pytest.mark.parametrize(
    ("data", "line"),
    [(b"x = 1\ndef f(:\n", 2), (f"x = 1\n\n{'中'!r}".encode("gbk"), 3), (b"x = \0", 1), (b"# coding: nonsense\n", 1)],
)
def test_what_python_cannot_read_is_a_finding(data, line, tmp_path):
    (found,) = lint(tmp_path, {"demo_impl.py": data})
    assert (found.rule, found.severity, found.line) == ("syntax-error", "error", line)


def test_environments_and_hidden_folders_are_skipped_unless_named(command):
    files = {".cache/a.py": BAD, "env/pyvenv.cfg": "", "env/a.py": BAD, "notes.txt": "pypto ("}
    assert command(files=files)[0] == 0
    assert command("notes.txt")[0] == 0
    assert command(".cache/a.py")[0] == 1


def test_an_operator_may_be_named(command, new_op):
    (new_op() / "demo_impl.py").write_text(BAD)
    assert "custom/demo/demo_impl.py" in command("demo")[1]


def test_it_runs_nothing_and_loads_neither_torch_nor_pypto(new_op, tmp_path):
    impl = new_op() / "demo_impl.py"
    impl.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n{impl.read_text()}")
    script = "import sys; from pypto_op.cli.main import main; main(['lint']); print(*sys.modules)"
    out = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    assert out.startswith("No findings")
    assert not {"torch", "pypto", "numpy", "rich"} & set(out.split())
    assert not (tmp_path / "ran").exists()


def test_the_published_hook_is_valid():
    manifest = HERE.parents[1] / ".pre-commit-hooks.yaml"
    subprocess.run([sys.executable, "-m", "pre_commit", "validate-manifest", manifest], check=True)
    assert [hook["entry"] for hook in yaml.safe_load(manifest.read_text())] == ["pypto-op lint"]


@pytest.mark.parametrize("arguments", [[], ["old[1]/legacy/a.py", "old[1]/b_old.py", "old[1]/kept.py"]])
def test_excluded_files_are_skipped_even_when_pre_commit_names_them(arguments, command):
    files = dict.fromkeys(["old[1]/legacy/a.py", "old[1]/b_old.py", "old[1]/kept.py"], BAD)
    files["old[1]/pyproject.toml"] = '[tool.pypto-op.lint]\nexclude = ["legacy/", "*_old.py"]'
    _, out, _ = command("--format", "json", *arguments, files=files)
    assert {record["path"] for record in json.loads(out)} == {"old[1]/kept.py"}


@pytest.mark.parametrize(
    ("files", "arguments", "expected"),
    [
        ({}, [], ["warning"]),
        ({}, ["--chip", "A3"], ["error"]),
        ({"SPEC.md": "---\nchips: [A5]\n---\n"}, [], []),
        ({"SPEC.md": "---\nchips: [A2, A5]\n---\n"}, [], ["error"]),
        ({"SPEC.md": "---\nchips: [A5]\n---\n"}, ["--chip", "A2"], ["error"]),
        ({"pyproject.toml": '[tool.pypto-op.lint]\nchips = ["A5"]'}, [], []),
    ],
)
def test_a_limit_is_certain_only_for_a_stated_chip(files, arguments, expected, command):
    narrowing = "pypto.cast(pypto.cast(pypto.cast(x, pypto.DT_BF16), pypto.DT_FP16), pypto.DT_FP32)"  # only an A5 can
    files = {**files, "demo_impl.py": BAD.replace("y.add(1.0)", f"y = {narrowing}")}
    _, output, _ = command("--format", "json", "--select", "unsupported-cast", *arguments, files=files)
    assert [found["severity"] for found in json.loads(output)] == expected
