"""A rehearsal hands vLLM-Omni a snapshot without weights, since it fetches all of a hub id."""

import json
import subprocess

from helpers import dry, plan_of
from huggingface_hub.utils import filter_repo_objects

HUB = """import json
def snapshot_download(model, **options):
    print(json.dumps([model, options]))
    return "/snapshot"
"""
SMALL_FILES = [
    "config.json",
    "merges.txt",
    "model.safetensors.index.json",
    "speech_tokenizer/model.safetensors",
]


def test_the_engine_gets_a_snapshot_without_weights_and_keeps_its_name(tmp_path):
    plan = plan_of(dry("model=qwen3-omni platform=cuda +engine.args.revision=v2", rehearse=True))
    engine = {"huggingface_hub.py": HUB, "vllm_omni/entrypoints/cli/main.py": "import sys; print(*sys.argv)"}
    for name, text in (plan.files | engine).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    fetched, started = subprocess.check_output(plan.processes[0].argv, cwd=tmp_path, text=True).splitlines()
    model, options = json.loads(fetched)
    files = [*SMALL_FILES, "model-00001-of-00015.safetensors"]
    assert list(filter_repo_objects(files, ignore_patterns=options["ignore_patterns"])) == SMALL_FILES
    assert (model, options["revision"]) == (plan.server.model, "v2")
    assert "serve /snapshot --omni" in started and f"--served-model-name {model}" in started


def test_a_real_run_starts_the_engine_itself():
    assert (
        "vllm_omni.entrypoints.cli.main" in plan_of(dry("model=qwen3-omni platform=cuda")).processes[0].argv
    )
