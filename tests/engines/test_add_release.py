"""scripts/add_release.py, on the source of the installed releases."""

import json
import re
import shutil
from importlib import import_module

import pytest

from launcher.core.tables import CONF, TABLES


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(CONF.parent / "scripts")
    return import_module("add_release")


def source_of(engine):
    return next(engine.python.parent.parent.glob("lib/*/site-packages/vllm"))


def contents(folder):
    return {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.*")}


@pytest.mark.thorough
def test_a_release_that_was_taken_out_comes_back_as_shipped(script, engines, tmp_path):
    folder = shutil.copytree(TABLES / "vllm", tmp_path / "vllm")
    flags = json.loads((folder / "flags.json").read_bytes())
    flags["releases"].remove("0.35.0")
    rows = (row for row in flags["flags"] if not row["versions"].startswith("vllm>=0.35.0"))
    flags["flags"] = [row | {"versions": row["versions"].removesuffix(",<0.35.0")} for row in rows]
    (folder / "flags.json").write_text(json.dumps(flags))
    for path in (folder / "architectures.json", folder / "releases.yaml"):
        path.write_text(re.sub(r'(?m),<0\.35\.0|^  "0\.35\.0".*\n', "", path.read_text()))
    assert sum(text != contents(TABLES / "vllm")[name] for name, text in contents(folder).items()) == 3

    script.update_tables(folder, "vllm", "0.35.0", source_of(engines["vllm-0.35"]))
    assert contents(folder) == contents(TABLES / "vllm")


def test_it_lists_the_mirrors_whose_source_has_changed(script, engines):
    old, new = (source_of(engines[name]) for name in ("vllm-0.30", "vllm-0.35"))
    listed = script.mirrors_to_read(old, new)
    assert "config/vllm.py" in listed["flag-conflict"] and "tp-heads" not in listed
    assert script.mirrors_to_read(new, new) == {}
