import pytest
from schema_check import checked


@pytest.fixture(autouse=True)
def in_the_workspace(tmp_path, monkeypatch):
    """A golden with checkpoints saves them in the working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def call(command):
    return lambda entry_point, *words: command(*words, entry_point=entry_point)


@pytest.fixture
def bisect(command, tmp_path):
    """The exit code, the text and the JSON report of `pypto-op bisect`."""

    def run(folder, *flags):
        report = tmp_path / "bisect.json"
        return *command("bisect", folder, "--json", report, *flags), checked(report.read_text(), "bisect_report")

    return run
