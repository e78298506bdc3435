import pytest

from deploytool.reports.files import write_reports
from deploytool.reports.terminal import show


@pytest.fixture
def shown(capsys, monkeypatch):
    """What the terminal shows of a result, with its wrapping undone."""
    monkeypatch.setenv("COLUMNS", "120")

    def text(result):
        show(result)
        return " ".join(capsys.readouterr().out.split())

    return text


@pytest.fixture
def written(tmp_path):
    def folder(result):
        write_reports(result, tmp_path)
        return tmp_path

    return folder
