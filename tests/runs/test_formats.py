"""Folders that a release wrote open whole in every later one. formats/ keeps one for each format."""

import shutil
from pathlib import Path

import pytest

from launcher.runs.records import FORMAT


@pytest.mark.parametrize("written_as", range(1, FORMAT + 1))
def test_a_saved_sweep_opens(cli, written_as):
    folder = shutil.copytree(Path(__file__).parent / f"formats/{written_as}", cli.folder / "saved")
    done, refused = cli.runs("rerun", folder)
    assert (done["status"], refused["status"]) == ("succeeded", "refused")
    assert Path(done["outputs"][0]).is_file() and (folder / "report.html").is_file()
    (again,) = cli.runs("rerun", folder / "0000", "--dry-run")
    assert (again["spec"]["rehearse"], again["spec"]["image"]["height"]) == (True, 16)
    assert "matches one process" in cli("runs", folder / "0000").stdout
